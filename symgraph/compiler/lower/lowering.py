"""Lowering a region's instructions to statements.

A value stays an expression for as long as it can, so that its users compute it in registers. This
file decides which values are stored instead; `rules` says what each kind of op means.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from symgraph.compiler.convolution.rewriting import with_fast_convolutions
from symgraph.compiler.ir.calls import Call, RoutineCall
from symgraph.compiler.ir.expressions import (
    Access,
    Apply,
    Buffer,
    Expression,
    Immediate,
    Storage,
    accesses,
    aligned,
    contiguous,
    map_accesses,
    strided,
    walk,
)
from symgraph.compiler.ir.operations import cost, is_slow
from symgraph.compiler.ir.statements import Statement, merge_axes
from symgraph.compiler.llvm.function import IRFunction
from symgraph.core import sizes
from symgraph.core.dtypes import INT32, INT64, Array, DType
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program
from symgraph.core.registry import register_in
from symgraph.core.sizes import Extent, Shape

_LARGEST_FORMULA = 64  # nodes, counting repeats
_MOST_REPEATED_COST = 12
_LONGEST_POSITION_TABLE = 8192  # so short a table stays in cache, and beats computing indices


class LazyArray(NamedTuple):
    """A value of the plan, as the expression for one of its elements."""

    shape: Shape
    formula: Expression


class Output(NamedTuple):
    shape: Shape
    dtype: DType


@dataclass(frozen=True)
class LoweringRule:
    lower: Callable[..., Expression]
    """`lower(lowering, op, output, *inputs)`, where `lowering[input]` is an input's value."""
    accepts: Callable[[Any, list[DType]], bool] = lambda op, dtypes: True
    """Whether it handles an op whose inputs and output have these dtypes."""
    needs_memory: tuple[int, ...] = ()
    """The positions of the inputs that it reads by address."""
    is_relabelling: bool = False
    """Whether its output is its input's memory, all of it, under other strides."""

    def __call__(self, *arguments: Any) -> Expression:
        return self.lower(*arguments)


LOWERING_RULES: dict[type, LoweringRule] = {}


def lowers(*classes: type, **traits: Any) -> Callable[[Callable[..., Expression]], LoweringRule]:
    """Register a function as the rule for these op classes. `traits` are the other fields."""
    return lambda function: register_in(LOWERING_RULES, *classes)(LoweringRule(function, **traits))


class Form(NamedTuple):
    """A way to lower a whole instruction, which may have several outputs."""

    lower: Callable[["Lowering", Instruction, Program], Sequence[Expression | None]]
    """Gives a formula for each output, or None for one that the program does not use."""
    accepts: Callable[[Instruction, Program], bool]
    is_last_resort: bool


FORMS: dict[type, list[Form]] = defaultdict(list)


def form(
    *classes: type, accepts: Callable[[Instruction, Program], bool], is_last_resort: bool = False
) -> Callable[[Callable[..., Sequence[Expression | None]]], Form]:
    """Register a function as one of the forms of these op classes."""

    def register(function: Callable[..., Sequence[Expression | None]]) -> Form:
        new = Form(function, accepts, is_last_resort)
        for kind in classes:
            FORMS[kind] = sorted([*FORMS[kind], new], key=lambda item: item.is_last_resort)
        return new

    return register


def form_for(instruction: Instruction, program: Program) -> LoweringRule | Form | None:
    """The op's rule if that accepts the instruction, or else the first form that does."""
    op, inputs, outputs = instruction
    rule = LOWERING_RULES.get(type(op))
    if rule and rule.accepts(op, [program.dtypes[number] for number in (*inputs, *outputs)]):
        return rule
    return next((f for f in FORMS.get(type(op), ()) if f.accepts(instruction, program)), None)


def whole(buffer: Buffer, shape: Shape) -> Access:
    """All of a buffer, as a row-major array."""
    return Access(buffer, contiguous(shape))


def positions(shape: Shape, dtype: DType | None = None) -> Access:
    """0, 1, 2, ... over `shape`. By default, in an integer dtype that holds them."""
    count = sizes.product(shape)
    if dtype is None:
        dtype = INT32 if isinstance(count, int) and count < 2**31 else INT64
    if isinstance(count, int) and count <= _LONGEST_POSITION_TABLE:
        table = np.arange(count).astype(dtype)
        return whole(Buffer(dtype, count, Storage.TABLE, contents=table), shape)
    return whole(Buffer(dtype, count, Storage.POSITIONS), shape)


def extents_of(
    program: Program, work: Sequence[Instruction], results: Sequence[int]
) -> set[Extent]:
    """The sizes that must not be 0. That of a loop's unused history may never be known."""
    numbers = [*results]
    for op, inputs, outputs in work:
        numbers += [*inputs, *(() if op.has_data_dependent_shape else outputs)]
    return {size for number in numbers for size in program.shapes[number]}


class Lowering:
    """The statements that compute `outputs` from `inputs`, and what rules use to write them."""

    def __init__(
        self,
        program: Program,
        work: Sequence[Instruction],
        inputs: Sequence[int],
        outputs: Sequence[int],
        size_of: Callable[[Extent], int],
    ) -> None:
        self.extents = extents_of(program, work, outputs)
        self._size_of = size_of
        self.guards: dict[tuple[Extent, Extent], bool] = {}
        """Pairs of sizes, such as may broadcast, and whether this code has them differ."""
        part = replace(program, instructions=work, results=tuple(outputs))
        program = with_fast_convolutions(part, lambda size: not self._differ(size, 1))
        work, outputs = program.instructions, program.results
        self.constants = program.constants
        self.array_count = len(inputs) + len(outputs)
        self._source: DynamicCustomOp | None = None
        self.statements: list[Statement | Call] = []
        self._arrays: dict[int, LazyArray] = {}
        for position, number in enumerate(inputs):
            shape = program.shapes[number]
            buffer = Buffer(program.dtypes[number], sizes.product(shape), Storage.ARRAY, position)
            self._arrays[number] = LazyArray(shape, whole(buffer, shape))
        uses = Counter(number for instruction in work for number in set(instruction.inputs))
        in_memory = set(outputs)
        rules = [(instruction, form_for(instruction, program)) for instruction in work]
        for (_, operands, numbers), rule in reversed(rules):
            if isinstance(rule, LoweringRule):
                in_memory.update(operands[position] for position in rule.needs_memory)
                if rule.is_relabelling and numbers[0] in in_memory:
                    in_memory.add(operands[0])
        for instruction, rule in rules:
            assert rule is not None
            self._source, operands, numbers = instruction
            if isinstance(rule, Form):
                formulas = rule.lower(self, instruction, program)
            else:
                output = Output(program.shapes[numbers[0]], program.dtypes[numbers[0]])
                formulas = [rule(self, instruction.op, output, *operands)]
            for number, formula in zip(numbers, formulas, strict=True):
                if formula is None:
                    continue
                self._arrays[number] = array = LazyArray(program.shapes[number], formula)
                if isinstance(formula, Apply) and (
                    number in in_memory or _is_worth_storing(array, uses[number])
                ):
                    self.stored(number)
        for position, number in enumerate(outputs, len(inputs)):
            self._deliver(self[number], position)

    def nested(self, body: Program, inputs: Sequence[int], outputs: Sequence[int]) -> "Lowering":
        """That of a loop's or a branch's body."""
        inner = Lowering(body, body.instructions, inputs, outputs, self._size_of)
        self.guards |= inner.guards
        return inner

    def _deliver(self, array: LazyArray, position: int) -> None:
        """Have a result written straight into the caller's array."""
        access = array.formula
        if not (
            isinstance(access, Access)
            and access.buffer.storage is Storage.TEMPORARY
            and access == whole(access.buffer, array.shape)
            and access.buffer.size == sizes.product(array.shape)  # not just its first row
        ):
            access = self.store(array)
        access.buffer.storage, access.buffer.position = Storage.ARRAY, position

    def __getitem__(self, number: int) -> LazyArray:
        if number not in self._arrays:
            self._arrays[number] = constant_array(self.constants[number])
        return self._arrays[number]

    def write(self, statement: Statement) -> None:
        statement.source = self._source
        self.statements += merge_axes([statement])

    def call(
        self,
        function: IRFunction | int,
        inputs: Sequence[int | LazyArray],
        outputs: Sequence[Output],
        *,
        extents: Sequence[Extent] = (),
        scratch: Sequence[Output] = (),
        units: Extent | None = None,
        shared: Collection[int] = (),
        cycles: Extent = 0,
        uses_blas: bool = False,
    ) -> list[Access]:
        """The outputs of a native routine. docs/compiler.md says what the routine receives."""

        def split(access: Access, shape: Shape) -> Access:
            step = 0 if units is None else sizes.exact_quotient(sizes.product(shape), units)
            assert step is not None
            return access._replace(step=step)

        reads = []
        for position, item in enumerate(inputs):
            access, shape = self.in_memory(item), (self[item] if isinstance(item, int) else item)[0]
            reads.append(access if position in shared else split(access, shape))
        results = [self.new_access(*output) for output in outputs]
        writes = [split(access, shape) for access, (shape, _) in zip(results, outputs, strict=True)]
        writes += [
            whole(Buffer(t, sizes.product(shape), Storage.PART), shape) for shape, t in scratch
        ]
        self.add_call(RoutineCall(reads, writes, function, [*extents], units, cycles, uses_blas))
        return results

    def add_call(self, call: Call) -> None:
        call.source = self._source
        self.statements.append(call)

    def in_memory(self, value: int | LazyArray) -> Access:
        """A value as contiguous elements at an address."""
        if isinstance(value, int):
            value = LazyArray(self[value].shape, self.stored(value, is_contiguous=True))
        shape, formula = value
        if (
            isinstance(formula, Access)
            and formula.indirect is None
            and formula.buffer.storage is not Storage.POSITIONS
            and aligned(formula.strides, len(shape)) == contiguous(shape)
        ):
            return formula
        return self.store(value)

    def new_access(self, shape: Shape, dtype: DType) -> Access:
        return whole(Buffer(dtype, sizes.product(shape)), shape)

    def store(self, array: LazyArray) -> Access:
        """A contiguous copy."""
        target = self.new_access(array.shape, array.formula.dtype)
        target.buffer.is_recomputable = True
        self.write(Statement(array.shape, target, array.formula))
        return target

    def stored(self, number: int, *, is_contiguous: bool = False) -> Access:
        """A value as strided memory. If that takes a copy, its later users read the copy too."""
        shape, formula = self[number]
        if isinstance(formula, Access) and formula.indirect is None:
            strides = aligned(formula.strides, len(shape))
            if not is_contiguous or strides == contiguous(shape):
                return formula._replace(strides=strides)
        access = self.store(self[number])
        self._arrays[number] = LazyArray(shape, access)
        return access

    def broadcasts(self, small: Extent, large: Extent) -> bool:
        """Whether an axis of size `small` is repeated to fill one of size `large`."""
        if small == large or isinstance(small, int):
            return small == 1 and large != 1
        return self._differ(small, large)

    def _differ(self, first: Extent, second: Extent) -> bool:
        return self.guards.setdefault(
            (first, second), self._size_of(first) != self._size_of(second)
        )

    def spread(self, number: int, shape: Shape) -> Expression:
        """A value's formula over a shape that it broadcasts to."""
        own, formula = self[number]
        if own == shape:
            return formula
        padded = (1,) * (len(shape) - len(own)) + own
        repeated = [self.broadcasts(*pair) for pair in zip(padded, shape, strict=True)]
        if any(repeated) and isinstance(formula, Apply) and accesses(formula):
            formula = self.stored(number)  # or each repeat would compute it again

        def pin(access: Access) -> Access:
            axes = zip(aligned(access.strides, len(shape)), repeated, strict=True)
            return strided(access, shape, [0 if is_repeated else s for s, is_repeated in axes])

        return map_accesses(formula, pin)  # type: ignore[no-any-return]


def constant_array(array: Array) -> LazyArray:
    axes = zip(array.strides, array.shape, strict=True)
    if not any(stride and size > 1 for stride, size in axes):  # one number, perhaps broadcast
        return LazyArray(array.shape, Immediate.of(array.flat[0], array.dtype))
    buffer = Buffer(array.dtype, array.size, Storage.TABLE, contents=np.ascontiguousarray(array))
    return LazyArray(array.shape, whole(buffer, array.shape))


def _is_worth_storing(array: LazyArray, uses: int) -> bool:
    """A cheap value is recomputed by each user, unless that would read more memory."""
    shape, formula = array
    if sum(1 for _ in walk(formula)) > _LARGEST_FORMULA:
        return True
    if uses < 2 or not (read := accesses(formula)):
        return False
    size = sizes.product(shape)
    large = {access.buffer for access in read if access.buffer.size == size}
    reads_more = len(large) > 2 or (len(large) == 2 and any(b.is_recomputable for b in large))
    return reads_more or is_slow(formula) or cost(formula) > _MOST_REPEATED_COST
