"""Functions that make arrays. NumPy has no protocol for them, so only `sd.call` reaches them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.dtypes import FLOAT64, INT64, as_dtype
from symgraph.core.size_formulas import SizeFormula
from symgraph.core.sizes import Size
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    entry,
    in_dtype,
    variable,
    variables,
    with_rank,
)
from symgraph.ops.expressions import ranges
from symgraph.ops.primitives.data_sizes import as_sizes
from symgraph.ops.primitives.sources import Arange

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.array)
def array(
    sd: SameDiff,
    object: Any,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: Any = None,
    ndmin: int = 0,
) -> SDVariable:
    x = in_dtype(variable(sd, object), dtype)
    x = x.copy() if copy and x is object else x
    return with_rank(x, ndmin) if ndmin > x.ndim else x


@entry(np.asarray, np.asanyarray, np.ascontiguousarray)
def asarray(sd: SameDiff, a: Any, dtype: DTypeLike | None = None, order: Any = None) -> SDVariable:
    return array(sd, a, dtype, copy=False)


@entry(np.full)
def full(
    sd: SameDiff, shape: Any, fill_value: Any, dtype: DTypeLike | None = None, order: Fixed = "C"
) -> SDVariable:
    return sd.broadcast_to(in_dtype(variable(sd, fill_value), dtype), as_sizes(shape))


def _filled(
    value: float, sd: SameDiff, shape: Any, dtype: DTypeLike | None = None, order: Fixed = "C"
) -> SDVariable:
    return sd.broadcast_to(sd.scalar(value, as_dtype(dtype or FLOAT64)), as_sizes(shape))


entry(np.zeros, np.empty)(partial(_filled, 0))
entry(np.ones)(partial(_filled, 1))


@entry(np.arange)
def arange(
    sd: SameDiff, start: Any, stop: Any = None, step: Any = 1, dtype: DTypeLike | None = None
) -> SDVariable:
    if isinstance(start, Size) and start.is_natural and (stop, step, dtype) == (None, 1, None):
        return Arange.of(start, INT64, sd.graph)
    bounds = [0, start, step] if stop is None else [start, stop, step]
    if not any(isinstance(x, float | SizeFormula) for x in bounds):
        return ranges.arange(sd.graph, bounds, dtype)
    # With whole bounds, the length is a formula of the sizes. With others, only a run tells it.
    bounds = [int(x) if isinstance(x, float) and x.is_integer() else x for x in bounds]
    if not all(isinstance(x, int | Size) for x in bounds):
        bounds = [*variables(sd, sd.scalar(0, FLOAT64), *bounds)[1:]]
    return ranges.arange(sd.graph, bounds, dtype or FLOAT64)


@entry(np.eye)
def eye(
    sd: SameDiff, N: Any, M: Any = None, k: int = 0, dtype: DTypeLike | None = None
) -> SDVariable:
    rows, columns = sd.range(N), sd.range(N if M is None else M)
    return in_dtype((rows[:, None] + k).eq(columns), dtype or FLOAT64)


@entry(np.identity)
def identity(sd: SameDiff, n: Any, dtype: DTypeLike | None = None) -> SDVariable:
    return eye(sd, n, dtype=dtype)


@entry(np.tri)
def tri(sd: SameDiff, N: Any, M: Any = None, k: int = 0, dtype: DTypeLike = FLOAT64) -> SDVariable:
    return in_dtype(sd.range(N)[:, None] + k >= sd.range(N if M is None else M), dtype)


@entry(np.diag_indices)
def diag_indices(sd: SameDiff, n: Any, ndim: int = 2) -> tuple[SDVariable, ...]:
    return (arange(sd, n),) * ndim


@entry(np.fft.rfftfreq)
def rfftfreq(sd: SameDiff, n: Any, d: Any = 1.0) -> SDVariable:
    return in_dtype(arange(sd, n // 2 + 1), FLOAT64) / n / d  # type: ignore[no-any-return]


@entry(np.fft.fftfreq)
def fftfreq(sd: SameDiff, n: Any, d: Any = 1.0) -> SDVariable:
    cycles = (arange(sd, n) + n // 2) % n - n // 2
    return in_dtype(cycles, FLOAT64) / n / d  # type: ignore[no-any-return]
