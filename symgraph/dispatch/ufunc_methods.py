"""`reduce`, `accumulate` and `outer` of a ufunc: one op where there is one, or else a scan."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import sizes
from symgraph.core.dtypes import DType, as_dtype
from symgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from symgraph.core.operands import as_variables
from symgraph.core.shapes import Axes, normalize_axes
from symgraph.core.variable import Operand, SDVariable
from symgraph.dispatch.ufuncs import Formula
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import broadcast_to, move_axis, permute, reshape

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

_REDUCTIONS: dict[Any, Formula] = {
    np.add: lambda sd: sd.sum,
    np.multiply: lambda sd: sd.prod,
    np.maximum: lambda sd: sd.max,
    np.minimum: lambda sd: sd.min,
    np.logical_and: lambda sd: sd.all,
    np.logical_or: lambda sd: sd.any,
    np.logaddexp: lambda sd: sd.math.log_sum_exp,
}
_ACCUMULATIONS: dict[Any, Formula] = {
    np.add: lambda sd: sd.cumsum,
    np.multiply: lambda sd: sd.cumprod,
    np.logaddexp: lambda sd: sd.math.logcumsumexp,
}
_EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)


def _result_dtype(method: Any, x: SDVariable, axis: Axes, dtype: DTypeLike | None) -> DType:
    """NumPy is asked, on one element. That also refuses whatever NumPy refuses."""
    try:
        return as_dtype(method(np.ones((1,) * x.ndim, x.dtype), axis, dtype).dtype)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(str(error)) from None


def _fold(sd: SameDiff, ufunc: Any, x: SDVariable, axis: int, start: SDVariable | None) -> Any:
    rows = move_axis(x, axis, 0)
    start, rows = (
        (rows[0], rows[1:]) if start is None else (broadcast_to(start, rows.shape[1:]), rows)
    )
    return sd.scan(lambda total, row: (ufunc(total, row), None), start, rows)[0]


def reduce(
    ufunc: Any,
    sd: SameDiff,
    array: Operand,
    axis: Axes = 0,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: Operand = True,
) -> SDVariable:
    [x] = as_variables(sd.graph, [array])
    axes = normalize_axes(axis, x.ndim) if x.ndim else ()
    dtype = _result_dtype(ufunc.reduce, x, axis, dtype)
    x = cast(x, dtype)
    start = None if initial is None else cast(as_variables(sd.graph, [initial, x])[0], dtype)
    neutral: Any = None if ufunc.identity is None else np.array(ufunc.identity).astype(dtype)
    if where is not True:
        filler = start if ufunc in _EXTREMES else neutral
        if filler is None:
            raise UnsupportedOperationError(
                "`where=` needs an identity, or an extreme's `initial=`"
            )
        x = sd.where(broadcast_to(as_variables(sd.graph, [where])[0], x.shape), x, filler)
    kept = [1 if position in axes else size for position, size in enumerate(x.shape)]
    # An extreme's op has no result for an empty axis, where `initial` is the answer.
    may_be_empty = not all(
        isinstance(x.shape[position], int) and x.shape[position] for position in axes
    )
    if ufunc in _REDUCTIONS and not (may_be_empty and start is not None and neutral is None):
        result = cast(_REDUCTIONS[ufunc](sd)(x, axes, keepdims), dtype)
        return result if start is None else cast(ufunc(start, result), dtype)
    if start is None and neutral is not None:
        [start] = as_variables(sd.graph, [neutral])
    # The reduced axes become one, so that `initial` counts once.
    others = [position for position in range(x.ndim) if position not in axes]
    if len(axes) != 1:
        count = sizes.product(x.shape[position] for position in axes)
        x = reshape(permute(x, [*axes, *others]), [count, *(x.shape[i] for i in others)])
    result = _fold(sd, ufunc, x, axes[0] if len(axes) == 1 else 0, start)
    return reshape(result, kept) if keepdims else result


def accumulate(
    ufunc: Any, sd: SameDiff, array: SDVariable, axis: int = 0, dtype: DTypeLike | None = None
) -> SDVariable:
    dtype = _result_dtype(ufunc.accumulate, array, axis, dtype)
    x, [axis] = cast(array, dtype), normalize_axes(axis, array.ndim)
    if ufunc in _ACCUMULATIONS:
        return cast(_ACCUMULATIONS[ufunc](sd)(x, axis), dtype)
    rows = move_axis(x, axis, 0)
    if isinstance(rows.shape[0], int) and rows.shape[0] < 2:
        return +x
    _, later = sd.scan(lambda total, row: (ufunc(total, row),) * 2, rows[0], rows[1:])
    return reshape(move_axis(sd.concat([rows[:1], later]), 0, axis), x.shape)


def outer(ufunc: Any, sd: SameDiff, a: Operand, b: Operand, dtype: DTypeLike | None = None) -> Any:
    x, y = as_variables(sd.graph, [a, b])
    return ufunc(reshape(x, (*x.shape, *[1] * y.ndim)), y, dtype=dtype)


METHODS: dict[str, Formula] = {"reduce": reduce, "accumulate": accumulate, "outer": outer}
