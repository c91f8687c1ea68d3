"""Reductions, running totals and matrix products."""

from collections.abc import Callable
from functools import partial
from typing import Any

from symgraph.core import sizes
from symgraph.core.dtypes import accumulator
from symgraph.core.shapes import normalize_axes, normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import extreme, mean, never_empty
from symgraph.interop.onnx.node import OPERATORS, OnnxNode, imports
from symgraph.interop.onnx.operators.shapes import are_fixed, by_axis, integers, squeezed
from symgraph.ops.expressions.matrices import transposed
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.views import flattened

Reduce = Callable[[SDVariable, tuple[int, ...], bool], SDVariable]

OPERATORS.update(
    MatMul=lambda node, a, b: a @ b,
    Det=lambda node, x: node.sd.linalg.matrix_determinant(x),
)


def _log_sum_exp(x: SDVariable, axes: tuple[int, ...], keepdims: bool) -> SDVariable:
    return x.sd.math.log_sum_exp(never_empty(x, axes, fills_low=True), axes, keepdims)


def _over_fed_axes(node: OnnxNode, reduce: Reduce, x: SDVariable, axes: list[Any]) -> SDVariable:
    """Moves the listed axes to the end by a gather, so that one fixed axis can be reduced."""
    sd, is_listed = node.sd, by_axis(node, [0] * x.ndim, axes, [1] * len(axes))
    kept, rows, columns = [], sd.range(1), sd.range(1)
    for axis, size in enumerate(x.shape):
        stride, flag = sizes.product(x.shape[axis + 1 :]), is_listed[axis].eq(1)
        length = sd.scalar(size, "int64")
        kept.append(as_size(sd.where(flag, 1, length)))
        reduced = as_size(sd.where(flag, length, 1))
        rows = flattened(rows[:, None] + sd.range(kept[-1]) * stride)
        columns = flattened(columns[:, None] + sd.range(reduced) * stride)
    return reduce(flattened(x)[rows[:, None] + columns], (1,), False).reshape(kept)


def _log_sum(x: SDVariable, axes: tuple[int, ...], keepdims: bool) -> SDVariable:
    return x.sd.math.log(x.sd.sum(cast(x, accumulator(x.dtype)), axes, keepdims))


def _sum_of_squares(x: SDVariable, axes: tuple[int, ...], keepdims: bool) -> SDVariable:
    is_real = x.dtype.kind == "f"  # a norm would round large integers
    return x.sd.squared_norm(x, axes, keepdims) if is_real else x.sd.sum(x * x, axes, keepdims)


_REDUCTIONS: dict[str, Reduce] = {
    "ReduceSum": lambda x, *rest: x.sd.sum(x, *rest),
    "ReduceMean": mean,
    "ReduceProd": lambda x, *rest: x.sd.prod(x, *rest),
    "ReduceL1": lambda x, *rest: x.sd.norm1(x, *rest) if x.dtype.kind == "f" else abs(x).sum(*rest),
    "ReduceL2": lambda x, *rest: x.sd.norm2(x, *rest),
    "ReduceSumSquare": _sum_of_squares,
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceLogSum": _log_sum,
    "ReduceMax": partial(extreme, True),
    "ReduceMin": partial(extreme, False),
}


@imports(*_REDUCTIONS)
def reduction(node: OnnxNode, x: SDVariable, given: SDVariable | None = None) -> SDVariable:
    reduce, keepdims = _REDUCTIONS[node.kind], bool(node.attribute("keepdims", 1))
    everything = [] if node.attribute("noop_with_empty_axes", 0) else list(range(x.ndim))
    axes = integers(node, "axes", given) or everything
    if are_fixed(axes):
        return reduce(x, normalize_axes(axes, x.ndim), keepdims)
    result = _over_fed_axes(node, reduce, x, axes)
    return result if keepdims else squeezed(node, result, axes)


@imports("ArgMax", "ArgMin")
def position_of_extreme(node: OnnxNode, x: SDVariable) -> SDVariable:
    find = node.sd.argmax if node.kind == "ArgMax" else node.sd.argmin
    axis = normalize_axis(node.attribute("axis", 0), x.ndim)
    keepdims = bool(node.attribute("keepdims", 1))
    if node.attribute("select_last_index", 0):
        return -find(node.sd.reverse(x, axis), axis, keepdims) + (x.shape[axis] - 1)
    return find(x, axis, keepdims)


@imports("CumSum", "CumProd")
def running_total(node: OnnxNode, x: SDVariable, given: SDVariable) -> SDVariable:
    total = partial(
        node.sd.cumsum if node.kind == "CumSum" else node.sd.cumprod,
        exclusive=bool(node.attribute("exclusive", 0)),
        reverse=bool(node.attribute("reverse", 0)),
    )
    [axis] = node.target.entries(given)
    if not isinstance(axis, SDVariable):
        return total(x, axis)
    chosen = CheckIndex.of(axis, x.ndim)
    x = cast(x, x.sum(()).dtype)  # totals widen integers, and the branches must agree
    for axis in range(x.ndim):
        x = node.sd.if_cond(chosen.eq(axis), partial(total, x, axis), partial(node.sd.identity, x))
    return x


@imports("Gemm")
def gemm(node: OnnxNode, a: SDVariable, b: SDVariable, c: SDVariable | None = None) -> SDVariable:
    alpha, beta = node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    a = transposed(a) if node.attribute("transA", 0) and a.ndim > 1 else a
    product = a @ (b.T if node.attribute("transB", 0) else b)
    product = product if alpha == 1 else product * alpha
    if c is None or beta == 0:
        return product
    total = product + (c if beta == 1 else c * beta)
    # A `c` that widens the product is refused.
    return total if total.shape == product.shape else node.sd.broadcast_to(total, product.shape)


@imports("Einsum")
def einsum(node: OnnxNode, *operands: SDVariable) -> SDVariable:
    return node.sd.einsum(node.attribute("equation").replace(" ", ""), *operands)
