"""`Program`: the one form of loop bodies, decompositions and plans, and its evaluator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from symgraph.core.dtypes import Array, DType
from symgraph.core.shapes import Condition, symbols_of
from symgraph.core.sizes import Extent, Shape

if TYPE_CHECKING:
    from symgraph.core.op import DynamicCustomOp

TensorType: TypeAlias = tuple[DType, Shape]
Numbers: TypeAlias = tuple[int, ...]
Value = TypeVar("Value")


class Instruction(NamedTuple):
    """The op gives the kernel and its settings. The op's own variables serve only messages."""

    op: DynamicCustomOp
    inputs: Numbers
    outputs: Numbers


@dataclass(frozen=True, eq=False)
class Program:
    """Instructions in order, over values that are numbered and have no names. It never changes.

    A pass keeps the numbers of the values that it keeps, so some numbers may be out of use.
    """

    dtypes: Sequence[DType]
    shapes: Sequence[Shape]
    parameters: Numbers
    instructions: Sequence[Instruction]
    results: Numbers
    constants: Mapping[int, Array] = field(default_factory=dict)
    conditions: Mapping[Condition, DynamicCustomOp] = field(default_factory=dict)
    """What each run must check, with the op to blame, which a pass may have removed."""
    steady: frozenset[int] = frozenset()
    """The parameters that are stored variables, and that a run does not give new values."""

    def types(self, numbers: Iterable[int]) -> list[TensorType]:
        return [(self.dtypes[number], self.shapes[number]) for number in numbers]

    @cached_property
    def kinds(self) -> set[type[DynamicCustomOp]]:
        """The classes of its ops, by which a pass can tell that it has nothing to do."""
        return set(map(type, map(itemgetter(0), self.instructions)))

    @cached_property
    def used(self) -> set[int]:
        """The values that are results, or inputs of an instruction."""
        return {*self.results, *chain.from_iterable(map(itemgetter(1), self.instructions))}

    @cached_property
    def last_uses(self) -> list[Numbers]:
        """For each instruction, its inputs and outputs that nothing later needs."""
        return self._needed(self.results, skips_dead=False)[1]

    def _needed(
        self, roots: Iterable[int], *, skips_dead: bool
    ) -> tuple[list[Instruction], list[Numbers], list[bool]]:
        """The instructions that `roots` need, the last uses in each, and which values are live."""
        is_live, kept, last_uses = [False] * len(self.shapes), [], []
        for number in roots:
            is_live[number] = True
        for instruction in reversed(self.instructions):
            dying: Numbers = ()
            for number in instruction[2]:
                if not is_live[number]:
                    dying += (number,)
            if dying and skips_dead and dying == instruction[2]:
                continue
            for number in instruction[1]:
                if not is_live[number]:
                    is_live[number] = True
                    dying += (number,)
            kept.append(instruction)
            last_uses.append(dying)
        return kept[::-1], last_uses[::-1], is_live

    @cached_property
    def found_sizes(self) -> dict[str, int]:
        """The symbols that become known only when an op has run, each with the value that tells."""
        found: dict[str, int] = {}
        if any(kind.may_find_sizes for kind in self.kinds):
            known = symbols_of(self.shapes[number] for number in self.parameters)
            for op, inputs, outputs in self.instructions:
                if op.may_find_sizes:
                    known |= op.symbols_in_use() | symbols_of(self.shapes[n] for n in inputs)
                    for number in outputs:
                        new = symbols_of([self.shapes[number]]) - known
                        found |= dict.fromkeys(sorted(new), number)
                        known |= new
        return found

    @cached_property
    def key(self) -> tuple[object, ...]:
        """Equal for programs that were traced from the same ops, and hold the same constants."""
        steps = (op.identity((inputs, outputs)) for op, inputs, outputs in self.instructions)
        constants = ((n, a.dtype, a.shape, a.tobytes()) for n, a in self.constants.items())
        ends = *self.types(self.parameters), self.parameters, self.results
        return *ends, *steps, *constants, *self.conditions

    def symbols(self, instructions: Sequence[Instruction] | None = None) -> set[str]:
        """The symbols that a run must know, to compute these instructions or else all."""
        chosen = self.instructions if instructions is None else instructions
        shapes = {id(s): s for s in [self.shapes[n] for item in chosen for n in item[2]]}
        in_settings = (op.symbols_in_use() for op, _, _ in chosen if op.iArgs or op.bodies)
        return symbols_of(shapes.values()).union(*in_settings)

    def ops(self) -> Iterator[DynamicCustomOp]:
        """Its ops, and those of the loops and branches within it."""
        for op, _, _ in self.instructions:
            yield op
            for body in op.bodies:
                yield from body.ops()

    def pruned(self, results: Iterable[int] | None = None) -> Program:
        """Only the instructions that its results need, or these results in their place."""
        wanted = self.results if results is None else tuple(results)
        roots = set(wanted)
        while True:
            kept, last_uses, is_live = self._needed(roots, skips_dead=True)
            # An op that needs a size depends on the op that finds it, even without its values.
            needed = self.found_sizes.keys() & self.symbols(kept) if self.found_sizes else ()
            if (finders := {self.found_sizes[symbol] for symbol in needed}) <= roots:
                break
            roots |= finders
        constants = {number: array for number, array in self.constants.items() if is_live[number]}
        program = replace(self, instructions=kept, results=wanted, constants=constants)
        vars(program)["last_uses"] = last_uses
        return program

    def changed(self, **fields: Any) -> Program:
        """With other parameters, constants or conditions. What it knows of its ops still holds."""
        program = replace(self, **fields)
        known = vars(self).keys() & {"kinds", "used", "last_uses"}
        vars(program).update({name: vars(self)[name] for name in known})
        return program

    def with_constants(self, arrays: Mapping[int, Array]) -> Program:
        """With these parameters fixed."""
        parameters = tuple(number for number in self.parameters if number not in arrays)
        return self.changed(parameters=parameters, constants={**self.constants, **arrays})

    def with_ops(self, change: Callable[[DynamicCustomOp], DynamicCustomOp]) -> Program:
        changed = [Instruction(change(op), *values) for op, *values in self.instructions]
        return replace(self, instructions=changed)

    def with_sizes(self, change: Callable[[Extent], Extent]) -> Program:
        """With `change` applied to every size: in shapes, settings, conditions and bodies."""
        reshaped = cache(lambda shape: tuple(map(change, shape)))
        return replace(
            self.with_ops(lambda op: op.resized(change)),
            shapes=[*map(reshaped, self.shapes)],
            conditions={c.with_sizes(change): op for c, op in self.conditions.items()},
        )


def evaluate(
    program: Program,
    arguments: Iterable[Value],
    apply: Callable[[Instruction, list[Value]], Iterable[Value]],
    constant: Callable[[Array], Value] | None = None,
) -> list[Value]:
    """The results, where `apply` gives an instruction's outputs from its inputs.

    Values may be arrays, variables, formulas or anything else; `constant` makes one of an array.
    Each is let go at its last use.
    """
    values: list[Any] = [None] * len(program.shapes)
    for number, array in program.constants.items():
        values[number] = constant(array) if constant else array
    for number, argument in zip(program.parameters, arguments, strict=True):
        values[number] = argument
    look_up = values.__getitem__
    for instruction, dying in zip(program.instructions, program.last_uses, strict=True):
        outputs = iter(apply(instruction, [*map(look_up, instruction[1])]))
        for number in instruction[2]:
            values[number] = next(outputs)
        del outputs
        for number in dying:
            values[number] = None
    return [*map(look_up, program.results)]
