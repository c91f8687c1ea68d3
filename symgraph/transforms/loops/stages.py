"""Choosing which instructions of a loop's body run before the loop, and which after it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Numbers, Program
from symgraph.core.sizes import Shape
from symgraph.ops.control_flow import Loop, Scan
from symgraph.ops.primitives.arithmetic import Power
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.reductions import ArgMax, Reduction, Unbroadcast
from symgraph.ops.primitives.sources import Source
from symgraph.ops.primitives.views import Concat, Pad, View
from symgraph.transforms.cost import elements, nominal
from symgraph.transforms.loops.sums import Term, sums_of_terms

_NEVER_FAILING = (Elementwise, View, Source, Concat, Pad, Reduction, Unbroadcast, MatMul, Contract)
# The compiler keeps a body whose values are all this small in registers, which nothing beats.
_TINY = 64
# For values up to this size, starting an op costs more than a pass over memory.
_SMALL = 256
# A step beyond this size, or of unknown size, runs at full speed and is better left in the cache,
# unless its weights are larger still.
_LARGE = 16384
# The guess for an unknown size, such as a batch's, when a step is compared with its weights.
_LIKELY_SIZE = 16
# New arrays over all steps may hold this many times the elements that the loop reads and writes,
# or else this many elements.
_MEMORY_FACTOR, _FREE_ELEMENTS = 4, 2**22


class Stages(NamedTuple):
    """A body in three parts, which keep its numbers."""

    before: list[Instruction]
    within: list[Instruction]
    after: list[Instruction]
    invariant: set[int]
    """The values that are the same at every step."""
    sums: dict[int, list[Term]]
    """The carries that become contractions or sums, by position. No part computes them."""
    carried: Numbers
    """The next values of the other carries."""
    stacked: Numbers
    """The values that are needed for all steps: results, and the factors in `sums`."""


def read_by(instructions: Iterable[Instruction]) -> list[int]:
    return [number for item in instructions for number in item.inputs]


def made_by(instructions: Iterable[Instruction]) -> set[int]:
    return {number for item in instructions for number in item.outputs}


def choose_stages(op: Loop, is_used: Sequence[bool]) -> Stages | None:
    """The most that is worth moving and fits in memory; None if that is nothing."""
    body, count = op.bodies[-1], op.carry_count
    has_conditions = body.conditions or any(item.op.conditions for item in body.instructions)
    if has_conditions or body.found_sizes or is_tiny(body):
        return None
    stages = _split(op, {}, 0)
    if isinstance(op, Scan):
        histories = [p for p in range(count) if is_used[len(body.results) + p]]
        sums = sums_of_terms(
            body, [p for p in range(count) if p not in histories], body.results[count:]
        )
        room = 0 if _is_large(op, histories) else room_for(op, histories)
        options = (_split(op, sums, limit) for limit in (room, room // 8, 0))
        stages = next((option for option in options if _memory(op, option) <= room), stages)
    moved = (item for item in (*stages.before, *stages.after) if not _is_free(item))
    return stages if stages.sums or any(moved) else None


def is_tiny(body: Program) -> bool:
    return all(elements(body.shapes[number]) <= _TINY for number in body.used)


def _streamed(op: Scan, histories: Sequence[int]) -> list[Shape]:
    """The shapes of the rows that a step reads from, or writes to, arrays that span all steps."""
    body = op.bodies[0]
    given = (body.parameters[position] for position in (*histories, *op.sequence_positions))
    return [body.shapes[number] for number in (*given, *body.results[op.carry_count :])]


def _is_large(op: Scan, histories: Sequence[int]) -> bool:
    body, streamed = op.bodies[0], _streamed(op, histories)
    fixed = [body.shapes[number] for number in body.parameters[op.sequence_positions.stop :]]

    def largest(shapes: list[Shape]) -> int:
        return max((elements(shape, _LIKELY_SIZE) for shape in shapes), default=0)

    is_beyond = any(elements(shape) > _LARGE for shape in streamed)
    return is_beyond and largest(streamed) > largest(fixed) // 2


def room_for(op: Scan, histories: Sequence[int]) -> int:
    """How many elements a step may add to the arrays that span all steps."""
    streamed = sum(map(elements, _streamed(op, histories)))
    return max(_MEMORY_FACTOR * streamed, _FREE_ELEMENTS // max(nominal(op.length), 1))


def _split(op: Loop, sums: dict[int, list[Term]], limit: int) -> Stages:
    """No value of more than `limit` elements a step is computed for all steps at once."""
    body, count = op.bodies[-1], op.carry_count
    carried = tuple(body.results[p] for p in range(count) if p not in sums)
    factors = read_by(term.instruction for terms in sums.values() for term in terms)
    stacked = (*body.results[count:], *factors)
    instructions = body.pruned((*carried, *stacked)).instructions

    def size(item: Instruction) -> int:
        return elements(body.shapes[item.outputs[0]])

    def may_batch(item: Instruction) -> bool:
        return _never_fails(item) and (_is_free(item) or size(item) <= limit)

    def pays(item: Instruction) -> bool:
        is_small = all(elements(body.shapes[n]) <= _SMALL for n in (*item.inputs, *item.outputs))
        return isinstance(item.op, MatMul | Contract) or (is_small and not _is_free(item))

    takes_a_step = isinstance(op, Scan) and isinstance(op.length, int) and op.length > 0
    invariant = {*body.parameters[op.sequence_positions.stop :], *body.constants}
    once = _reachable(instructions, invariant, is_pure if takes_a_step else _never_fails)
    invariant |= made_by(once)
    early: list[Instruction] = []
    late: list[Instruction] = []
    rest = [item for item in instructions if item.outputs[0] not in invariant]
    if isinstance(op, Scan):
        sequences = (body.parameters[p] for p in op.sequence_positions)
        early = _reachable(rest, {*invariant, *sequences}, may_batch)
        early = _needed(early, {*made_by(filter(pays, early)), *stacked})
        rest = _without(rest, early)
        fixed = {*carried, *made_by(item for item in rest if not may_batch(item))}
        late = _worth_delaying(_without(rest, _needed(rest, fixed)), pays)
        rest = _without(rest, late)
    # Views and literals cost nothing in the body, where the compiler sees through them.
    free = _needed([*filter(_is_free, once + early)], {*read_by(rest), *carried})
    kept = made_by(rest + free)
    within = [item for item in instructions if item.outputs[0] in kept]
    return Stages(once + early, within, late, invariant, sums, carried, stacked)


def _reachable(
    instructions: Iterable[Instruction], given: set[int], allows: Callable[[Instruction], bool]
) -> list[Instruction]:
    """The allowed instructions that need only the given values, and each other."""
    known, found = set(given), []
    for item in instructions:
        if known.issuperset(item.inputs) and allows(item):
            known.update(item.outputs)
            found.append(item)
    return found


def _needed(instructions: Sequence[Instruction], wanted: set[int]) -> list[Instruction]:
    wanted, found = set(wanted), []
    for item in reversed(instructions):
        if not wanted.isdisjoint(item.outputs):
            wanted.update(item.inputs)
            found.append(item)
    return found[::-1]


def _without(instructions: Iterable[Instruction], others: list[Instruction]) -> list[Instruction]:
    made = made_by(others)
    return [item for item in instructions if item.outputs[0] not in made]


def _worth_delaying(
    candidates: list[Instruction], pays: Callable[[Instruction], bool]
) -> list[Instruction]:
    """Those that pay and all that follows from them, with the views that only these read."""
    delayed: set[int] = set()
    staying = []
    for item in candidates:
        if pays(item) or not delayed.isdisjoint(item.inputs):
            delayed.update(item.outputs)
        elif not _is_free(item):
            staying.append(item)
    return _without(candidates, _needed(candidates, made_by(staying)))


def _memory(op: Loop, stages: Stages) -> int:
    """The elements a step that pass from part to part, and the largest temporary."""
    body = op.bodies[-1]
    moved = made_by(item for item in (*stages.before, *stages.after) if not _is_free(item))
    batched = moved - stages.invariant
    viewed = read_by(filter(_is_free, stages.before))
    passed = batched.intersection([*read_by(stages.within), *stages.carried, *viewed])
    passed |= {*read_by(stages.after), *stages.stacked} - stages.invariant
    passed -= {*body.parameters[op.carry_count :], *body.results[op.carry_count :]}
    passed -= made_by(filter(_is_free, (*stages.before, *stages.after)))
    largest = max((elements(body.shapes[number]) for number in batched - passed), default=0)
    return _elements(body, passed) + largest


def _elements(body: Program, numbers: Collection[int]) -> int:
    return sum(elements(body.shapes[number]) for number in numbers)


def _is_free(item: Instruction) -> bool:
    return isinstance(item.op, View | Source)


def is_pure(item: Instruction) -> bool:
    """A user's op may keep state."""
    return item.op.is_built_in and not item.op.bodies


def _never_fails(item: Instruction) -> bool:
    return never_fails(item.op)


def never_fails(op: DynamicCustomOp) -> bool:
    """Whether this primitive is known to raise no error, whatever its inputs hold."""
    is_whole_power = type(op) is Power and op.output.dtype.kind != "f"
    checks = is_whole_power or isinstance(op, CheckIndex | ArgMax)
    return op.is_built_in and isinstance(op, _NEVER_FAILING) and not checks
