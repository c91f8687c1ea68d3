"""Keeping the products of one loop for a later one that would compute them again.

The gradient of a loop repeats each step from the carries that the step received. That needs the
least memory, and suits cheap ops. A matrix product is quicker to read back.
"""

import math
from collections import Counter
from dataclasses import replace

from symgraph.core.program import Instruction, Program
from symgraph.ops.control_flow import Scan
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.transforms.cost import elements
from symgraph.transforms.loops.stages import is_pure, is_tiny, room_for

# A sum of fewer terms takes less time than a trip to memory and back.
_SHORTEST_SUM = 16


def keep_products(program: Program) -> Program:
    """Earlier scans stack more results, which later ones take as sequences."""
    work, makers = list(program.instructions), dict[int, int]()
    dtypes, shapes = list(program.dtypes), list(program.shapes)
    for index, (op, inputs, _) in enumerate(program.instructions):
        if not isinstance(op, Scan) or op.bodies[0].found_sizes or is_tiny(op.bodies[0]):
            continue
        sequences = (inputs[position] for position in op.sequence_positions)
        for source in sorted({makers[number] for number in sequences if number in makers}):
            rows, stacks = {}, {own: n for n, own in _stacked_by(work[source]).items()}
            for number, original in _choose(work[source], work[index]).items():
                if original not in stacks:
                    stacks[original] = len(shapes)
                    dtypes.append(op.bodies[0].dtypes[number])
                    shapes.append((op.length, *op.bodies[0].shapes[number]))
                    work[source] = _stacking(work[source], original, stacks[original])
                rows[number] = stacks[original]
            work[index] = _reading(work[index], rows)
        makers |= dict.fromkeys(_stacked_by(work[index]), index)
    return replace(program, dtypes=dtypes, shapes=shapes, instructions=work)


def _scan(loop: Instruction) -> tuple[Scan, Program]:
    assert isinstance(loop.op, Scan)
    return loop.op, loop.op.bodies[0]


def _stacked_by(loop: Instruction) -> dict[int, int]:
    """From the outputs that span all steps to the values of the body that they hold."""
    op, body = _scan(loop)
    inner = (*body.results[op.carry_count :], *body.parameters[: op.carry_count])
    return dict(zip(loop.outputs[op.carry_count :], inner, strict=True))


def _given(loop: Instruction) -> list[tuple[tuple[int, bool], int]]:
    """Each sequence and capture, whether it is read by rows, and the parameter that it becomes."""
    op, body = _scan(loop)
    return [
        ((loop.inputs[position], position in op.sequence_positions), body.parameters[position])
        for position in range(op.carry_count, len(loop.inputs))
    ]


def _repeated(earlier: Instruction, later: Instruction) -> dict[int, int]:
    """The values of the later body that the earlier one has too, in the step for the same row."""
    first, second = _scan(earlier)[1], _scan(later)[1]
    sources = dict(_given(earlier)) | {(n, True): own for n, own in _stacked_by(earlier).items()}
    same = {number: sources[key] for key, number in _given(later) if key in sources}

    def constants(body: Program) -> list[tuple[object, int]]:
        return [((a.dtype, a.shape, a.tobytes()), n) for n, a in body.constants.items()]

    known = dict(constants(first))
    same |= {number: known[key] for key, number in constants(second) if key in known}
    computed = {item.op.identity(item.inputs): item for item in first.instructions if is_pure(item)}
    for op, inputs, outputs in second.instructions:
        if original := computed.get(op.identity(tuple(map(same.get, inputs)))):
            same.update(zip(outputs, original.outputs, strict=True))
    return same


def _choose(earlier: Instruction, later: Instruction) -> dict[int, int]:
    """The values of the later body to read back, each with its number in the earlier body."""
    (op, body), same = _scan(later), _repeated(earlier, later)
    uses = Counter([*body.results, *(n for item in body.instructions for n in set(item.inputs))])
    varying, chosen = set(body.parameters[: op.sequence_positions.stop]), list[int]()

    def size(number: int) -> int:
        return elements(body.shapes[number])

    for inner, inputs, (output, *_) in body.instructions:
        if output not in same or varying.isdisjoint(inputs):
            continue
        varying.add(output)
        if isinstance(inner, MatMul | Contract):
            multiplications = math.isqrt(math.prod(map(size, (*inputs, output))))
            chosen += [output] * (multiplications >= _SHORTEST_SUM * size(output))
        elif isinstance(inner, Elementwise):
            # It is better to keep the sum of two products and a bias than the products.
            spent = [n for n in inputs if n in chosen and uses[n] == 1 and size(n) == size(output)]
            chosen = [n for n in chosen if n not in spent] + [output] * bool(spent)
    first, _ = _scan(earlier)
    fits = sum(map(size, chosen)) <= room_for(first, range(first.carry_count))
    return {number: same[number] for number in chosen} if fits else {}


def _stacking(loop: Instruction, number: int, output: int) -> Instruction:
    """The loop with one more result, before its histories."""
    op, body = _scan(loop)
    end = len(body.results)
    op = op.twin(bodies=(replace(body, results=(*body.results, number)),))
    return Instruction(op, loop.inputs, (*loop.outputs[:end], output, *loop.outputs[end:]))


def _reading(loop: Instruction, rows: dict[int, int]) -> Instruction:
    """The loop with these values of its body taken from new sequences."""
    op, body = _scan(loop)
    end = op.sequence_positions.stop
    body = replace(
        body,
        parameters=(*body.parameters[:end], *rows, *body.parameters[end:]),
        instructions=[item for item in body.instructions if item.outputs[0] not in rows],
    )
    counts = [op.carry_count, op.sequence_count + len(rows), op.length]
    inputs = (*loop.inputs[:end], *rows.values(), *loop.inputs[end:])
    return Instruction(op.twin(bodies=(body.pruned(),), iArgs=counts), inputs, loop.outputs)
