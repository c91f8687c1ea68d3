"""Gradients of gathering and scattering. Taking and adding are each other's gradient."""

from symgraph.core.dtypes import FLOAT64, accumulator
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.gathering import ProductOfZeros
from symgraph.ops.expressions.widening import nonzero
from symgraph.ops.primitives.arithmetic import Maximum
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.indexing import (
    ScatterAlong,
    ScatterMax,
    ScatterMin,
    ScatterProd,
    ScatterReduce,
    TakeAlong,
)
from symgraph.ops.primitives.logic import IsNaN


@gradient(TakeAlong)
def take_along(op: TakeAlong, grad: SDVariable) -> Gradients:
    x, indices = op.inputs
    return [ScatterAlong.of(grad, indices, op.axis, x.shape[op.axis]), None]


@gradient(ScatterAlong)
def scatter_along(op: ScatterAlong, grad: SDVariable) -> Gradients:
    return [TakeAlong.of(grad, op.arg(1), op.axis), None]


def _total(op: ScatterReduce, values: SDVariable) -> SDVariable:
    return ScatterAlong.of(values, op.arg(1), op.axis, op.size)


def _spread(op: ScatterReduce, results: SDVariable) -> SDVariable:
    return TakeAlong.of(results, op.arg(1), op.axis)


@gradient(ScatterMax, ScatterMin)
def extreme(op: ScatterReduce, grad: SDVariable) -> Gradients:
    """Ties share the gradient equally. If the result is NaN, the NaNs take it."""
    x = op.arg()
    chosen = x.eq(_spread(op, op.output)) | IsNaN.of(x)
    ties = _total(op, cast(chosen, accumulator(grad.dtype)))
    return [gate(chosen, _spread(op, grad / Maximum.of(ties, 1)), 0), None]


@gradient(ScatterProd)
def prod(op: ScatterProd, grad: SDVariable) -> Gradients:
    """The product of the others, with the zeros kept apart so that nothing is divided by them."""
    x = cast(op.arg(), FLOAT64)
    is_zero = x.eq(0)
    factors, zeros, flags = nonzero(x), gate(is_zero, x, 0), cast(is_zero, FLOAT64)
    others = _spread(op, grad * ScatterProd.of(factors, op.arg(1), op.axis, op.size)) / factors
    count = _spread(op, _total(op, flags)) - flags
    # If just one other factor is 0, it stays as a variable: second derivatives depend on it.
    lone = gate(count.eq(1), _spread(op, _total(op, zeros)) - zeros, ProductOfZeros.of(zeros, 1))
    return [others * gate(count.eq(0), 1, lone), None]


@gradient(ProductOfZeros)
def product_of_zeros(op: ProductOfZeros, grad: SDVariable) -> Gradients:
    if op.known_orders < 1:
        raise UnsupportedOperationError(
            "segment_prod, scatter_mul and scatter_div have derivatives up to the second only"
        )
    return [grad * ProductOfZeros.of(op.arg(), op.known_orders - 1)]
