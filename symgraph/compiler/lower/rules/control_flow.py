"""Loops and branches whose bodies are native. A body reads and writes its parent's memory."""

from collections.abc import Sequence
from typing import Any

from symgraph.compiler.ir.expressions import Access, Apply, Buffer, Expression, contiguous
from symgraph.compiler.ir.loops import Body, Cursor, LoopCall
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.lower.lowering import LazyArray, Lowering, form
from symgraph.compiler.lower.rules.loop_panels import with_panels
from symgraph.compiler.lower.rules.views import sliced
from symgraph.compiler.lower.support import can_lower
from symgraph.core import sizes
from symgraph.core.dtypes import BOOL
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.control_flow import IfCond, Scan, While
from symgraph.ops.primitives.elementwise import Where


def has_native_bodies(instruction: Instruction, program: Program) -> bool:
    bodies = instruction.op.bodies
    return all(can_lower(inner, body) for body in bodies for inner in body.instructions)


def _body(
    lowering: Lowering,
    program: Program,
    parameters: Sequence[Cursor | int],
    results: Sequence[Cursor | None],
    guard: tuple[Access, bool] | None = None,
) -> Body:
    """A parameter that is a number stands for that value of the parent, at every step."""
    inputs: dict[int, Cursor] = {}
    for number, given in zip(program.parameters, parameters, strict=True):
        if number in program.used:
            inputs[number] = Cursor(lowering.in_memory(given)) if isinstance(given, int) else given
    outputs = [(n, cursor) for n, cursor in zip(program.results, results, strict=True) if cursor]
    inner = lowering.nested(program, [*inputs], [number for number, _ in outputs])
    cursors = [*inputs.values(), *(cursor for _, cursor in outputs)]
    return Body(program, inner.statements, cursors, inner.extents, guard)


def _add_loop(
    lowering: Lowering,
    bodies: list[Body],
    length: Extent | None,
    writes: list[Access],
    parity: Access | None = None,
) -> None:
    reads = [cursor.start for body in bodies for cursor in body.cursors]
    reads += [body.guard[0] for body in bodies if body.guard]
    lowering.add_call(LoopCall(reads, writes, bodies, length, parity))


class _Carry:
    """Rows that each hold the carry: one for each step and one more, or two that take turns."""

    def __init__(
        self, lowering: Lowering, number: int, length: Extent | None = None, reverse: bool = False
    ) -> None:
        self.shape, formula = lowering[number]
        self.size = size = sizes.product(self.shape)
        self._buffer = Buffer(formula.dtype, size * (2 if length is None else length + 1))
        if length is None:
            self.before = Cursor(self.row(0), flip=size)
            self.after = Cursor(self.row(1), flip=-size)
        else:
            first, direction = (length, -1) if reverse else (0, 1)
            self.before = Cursor(self.row(first), direction * size)
            self.after = Cursor(self.row(first + direction), direction * size)
        lowering.write(Statement(self.shape, self.before.start, formula))

    def row(self, index: Extent, leading: Shape = ()) -> Access:
        """One row, or as many from there on as `leading` says."""
        strides = contiguous((*leading, *self.shape))
        return Access(self._buffer, strides, index * self.size, is_whole=False)


def _stepping(array: Access, shape: Shape, reverse: bool) -> Cursor:
    """Each row in turn of a contiguous array."""
    size = sizes.product(shape[1:])
    if reverse:
        return Cursor(array._replace(offset=array.offset + (shape[0] - 1) * size), -size)
    return Cursor(array, size)


def _sequence(lowering: Lowering, number: int, reverse: bool) -> Cursor:
    array = shape, formula = lowering[number]
    first = sliced(array, [0] * len(shape), [1] * len(shape), (1, *shape[1:]))
    if first == formula:  # all rows are the same, as in the gradient of a sum
        return Cursor(lowering.in_memory(LazyArray((1, *shape[1:]), formula)))
    return _stepping(lowering.in_memory(number), shape, reverse)


@form(Scan, accepts=has_native_bodies, is_last_resort=True)
def scan(lowering: Lowering, instruction: Instruction, program: Program) -> list[Expression | None]:
    op: Any = instruction.op
    _, inputs, outputs = instruction
    [body], count, length, reverse = op.bodies, op.carry_count, op.length, op.reverse
    # A stacked result that is a carry, before or after the step, is a view of that carry's rows.
    rows = {number: (p, not reverse) for p, number in enumerate(body.results[:count])}
    rows |= {number: (p, reverse) for p, number in enumerate(body.parameters[:count])}
    stacked = [
        *zip(outputs[count:], [*body.results[count:], *body.parameters[:count]], strict=True)
    ]
    kept = {rows[inner][0] for outer, inner in stacked if outer in program.used and inner in rows}
    carries = [
        _Carry(lowering, inputs[p], length if p in kept else None, reverse) for p in range(count)
    ]
    formulas: list[Expression | None] = [
        carry.row(length % 2 if p not in kept else 0 if reverse else length)
        for p, carry in enumerate(carries)
    ]
    results: list[Cursor | None] = [carry.after for carry in carries]
    for outer, inner in stacked:
        formula = cursor = None
        if outer in program.used and inner in rows:
            position, is_shifted = rows[inner]
            formula = carries[position].row(int(is_shifted), (length,))
        elif outer in program.used:
            formula = lowering.new_access(program.shapes[outer], program.dtypes[outer])
            cursor = _stepping(formula, program.shapes[outer], reverse)
        formulas.append(formula)
        results.append(cursor)
    parameters: list[Cursor | int] = [*(carry.before for carry in carries), *inputs[count:]]
    for position in op.sequence_positions:
        if body.parameters[position] in body.used:
            parameters[position] = _sequence(lowering, inputs[position], reverse)
    lowered = _body(lowering, body, parameters, results[: len(body.results)])
    lowered = with_panels(lowering, lowered, length)
    _add_loop(lowering, [lowered], length, [cursor.start for cursor in results if cursor])
    return formulas


@form(While, accepts=has_native_bodies, is_last_resort=True)
def while_loop(
    lowering: Lowering, instruction: Instruction, program: Program
) -> list[Expression | None]:
    """Only its last carries are used: its other outputs have a size that the run would find."""
    op: Any = instruction.op
    (test, body), count = op.bodies, op.carry_count
    carries = [_Carry(lowering, number) for number in instruction.inputs[:count]]
    parameters: list[Cursor | int] = [*(c.before for c in carries), *instruction.inputs[count:]]
    results = [*(carry.after for carry in carries), *[None] * (len(body.results) - count)]
    goes_on, is_odd = lowering.new_access((), BOOL), lowering.new_access((), BOOL)
    bodies = [
        _body(lowering, test, parameters, [Cursor(goes_on)]),
        _body(lowering, body, parameters, results, (goes_on, True)),
    ]
    _add_loop(lowering, bodies, None, [goes_on, is_odd, *(c.after.start for c in carries)], is_odd)
    last = [Apply(Where, c.row(0).dtype, (is_odd, c.row(1), c.row(0))) for c in carries]
    return [*last, *[None] * (len(instruction.outputs) - count)]


@form(IfCond, accepts=has_native_bodies, is_last_resort=True)
def if_cond(lowering: Lowering, instruction: Instruction, program: Program) -> list[Access]:
    op, (predicate, *captures), outputs = instruction
    results = [lowering.new_access(shape, dtype) for dtype, shape in program.types(outputs)]
    flag = lowering.in_memory(predicate)
    for branch, wanted in zip(op.bodies, (True, False), strict=True):
        body = _body(lowering, branch, captures, [*map(Cursor, results)], (flag, wanted))
        _add_loop(lowering, [body], 1, results)
    return results
