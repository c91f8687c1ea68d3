"""Sources and elementwise ops. Their lowering rules give the formula for one element."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from symgraph.compiler.ir.expressions import Access, Buffer, Expression, Immediate, SizeValue
from symgraph.compiler.lower.lowering import LOWERING_RULES, LazyArray, Output
from symgraph.compiler.lower.rules import can_lower
from symgraph.compiler.registers.arrays import Tensor, constant, elements, shaped, small
from symgraph.compiler.registers.scalars import Node, Unsuitable
from symgraph.compiler.registers.tracing import Site, scalarises
from symgraph.core.dtypes import INT64, Array
from symgraph.core.sizes import Shape
from symgraph.ops.primitives.bounds import CheckRange
from symgraph.ops.primitives.elementwise import Cast, Elementwise
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.sources import Arange, Scalar


@dataclass
class _Operands:
    """Stands in for a `Lowering`, of which an elementwise rule asks only for its operands."""

    formulas: list[Expression]

    def __getitem__(self, position: int) -> LazyArray:
        return LazyArray((), self.formulas[position])

    def store(self, array: LazyArray) -> Expression:
        return array.formula

    def spread(self, position: int, shape: Shape) -> Expression:
        return self.formulas[position]


@scalarises(Scalar, CheckRange, *(kind for kind in LOWERING_RULES if issubclass(kind, Elementwise)))
def elementwise(site: Site, *inputs: Tensor) -> Array:
    if not can_lower(site.instruction, site.program):
        raise Unsuitable
    graph, shape = site.graph, small(site.shape)
    columns = [[*np.broadcast_to(elements(x), shape).flat] for x in inputs]
    count = len(columns[0]) if columns else 1

    def operand(position: int) -> Expression:
        first, *others = dict.fromkeys(columns[position])
        if first.constant is not None and not others:
            return Immediate.of(first.constant, first.dtype)
        return Access(Buffer(first.dtype, count, position=position), ())

    @cache
    def values(formula: Expression) -> list[Node]:
        if isinstance(formula, Access):
            return columns[formula.buffer.position]
        if isinstance(formula, Immediate):
            return [graph.constant(formula.value, formula.dtype)] * count
        if isinstance(formula, SizeValue):
            return [graph.size(formula.size)] * count
        rows = [*zip(*map(values, formula.operands), strict=True)]
        if formula.operation is Cast:
            return [x.cast(formula.dtype) for [x] in rows]
        if formula.operation is CheckIndex:
            return [checked(*row) for row in rows]
        return graph.apply_each(formula.operation, rows, formula.dtype)

    positions = range(len(inputs))
    operands, output = _Operands([*map(operand, positions)]), Output(shape, site.dtype)
    return shaped(
        values(LOWERING_RULES[type(site.op)](operands, site.op, output, *positions)), shape
    )


def checked(given: Node, lowest: Node, size: Node) -> Node:
    """The index counted from the front. A bad one becomes 0, since a load may precede the check."""
    index = given.cast(INT64)
    is_bad = (index < (lowest if given.dtype.kind == "i" else 0)) | (size <= index)
    given.graph.fail_if(is_bad)
    return is_bad.select(0, (index < 0).select(index + size, index))


@scalarises(Arange)
def arange(site: Site) -> Tensor:
    small(site.shape)
    return constant(site.graph, site.op.exec()[0])
