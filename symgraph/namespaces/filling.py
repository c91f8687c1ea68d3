"""Arrays made from a few numbers, as methods of `sd`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import sizes
from symgraph.core.dtypes import (
    FLOAT64,
    INT64,
    DType,
    as_dtype,
    floating,
    require_kind,
)
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import (
    as_extents,
    as_tuple,
)
from symgraph.core.sizes import Extent, Size
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.primitives.arithmetic import Ceil, Maximum
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.segments import size_to_hold
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.ops.primitives.views import (
    BroadcastTo,
    reshape,
)

Sizes = Sequence[Extent | str | SDVariable] | SDVariable


def as_sizes(values: Sizes) -> list[Extent]:
    """Sizes from a list that may hold integer variables, or from one integer vector."""
    if isinstance(values, SDVariable):
        count = values.shape[0] if values.ndim == 1 else None
        if not isinstance(count, int):
            raise ShapeError("sizes must come as a list, or as a vector of known length")
        values = [values[i] for i in range(count)]
    return as_extents([as_size(value) for value in as_tuple(values)])


class FillingOps(Namespace):
    """A size may be an integer, a named size or an integer scalar variable."""

    def fill(
        self,
        shape: Sizes,
        value: float | SDVariable,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """An array full of `value`. `dtype` defaults to a variable's own, and else to float32."""
        return self._add(BroadcastTo(self._numbers([value], dtype)[0], as_sizes(shape)), name)

    def range(
        self,
        start: float | Size | SDVariable,
        stop: float | Size | SDVariable | None = None,
        step: float | SDVariable = 1,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`start`, `start + step`, ... short of `stop`, like `np.arange`; `range(n)` is from 0."""
        bounds: list[Any] = [0, start, step] if stop is None else [start, stop, step]
        bounds = [bound.item() if isinstance(bound, np.generic) else bound for bound in bounds]
        is_real = any(
            np.dtype(getattr(bound, "dtype", type(bound))).kind == "f" for bound in bounds
        )
        dtype = self._dtype(bounds, INT64 if dtype is None and not is_real else dtype)
        first, last, stride = self._numbers(bounds, FLOAT64 if is_real else INT64)
        if any(isinstance(bound, SDVariable) for bound in bounds):
            steps = Ceil.of((last - first) / stride) if is_real else -((first - last) // stride)
            # A step of 0 gives a negative size, which the run refuses.
            count = as_size(cast(Where.of(stride.eq(0), -1, Maximum.of(steps, 0)), INT64))
        else:
            count = _range_length(*bounds)
        return self._named(
            cast(first + Arange.of(count, first.dtype, first.sd) * stride, dtype), name
        )

    def linspace(
        self,
        start: float | SDVariable,
        stop: float | SDVariable,
        count: Extent | SDVariable,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`count` evenly spaced numbers from the scalar `start` to the scalar `stop`, inclusive."""
        first, last = self._numbers([start, stop], FLOAT64)
        count = as_size(count)
        share = Arange.of(count, FLOAT64, first.sd) / sizes.maximum(count - 1, 1)
        dtype = floating(self._dtype([start, stop], None)) if dtype is None else as_dtype(dtype)
        result = Where.of(share.eq(1), last, first + share * (last - first))
        return self._named(cast(result, dtype), name)

    def sequence_mask(
        self,
        lengths: Operand,
        max_length: Extent | SDVariable | None = None,
        dtype: DTypeLike = "bool",
        *,
        name: str | None = None,
    ) -> SDVariable:
        """Whether each position on a new last axis, by default the longest, is below the length."""
        lengths = self._variable(lengths)
        require_kind(lengths.dtype, "iu", "the lengths")
        ends = cast(lengths, INT64)
        count = size_to_hold(ends.reshape((-1,)) - 1) if max_length is None else as_size(max_length)
        mask = Arange.of(count, INT64, ends.sd) < reshape(ends, (*ends.shape, 1))
        return self._named(cast(mask, as_dtype(dtype)), name)

    def _dtype(self, values: Sequence[Any], dtype: DTypeLike | None) -> DType:
        own = [value.dtype for value in values if isinstance(value, SDVariable)]
        if dtype is not None or not own:
            return as_dtype("float32" if dtype is None else dtype)
        return (
            floating(*own)
            if any(isinstance(value, float) for value in values)
            else np.result_type(*own)
        )

    def _numbers(self, values: Sequence[Any], dtype: DTypeLike | None) -> list[SDVariable]:
        dtype = self._dtype(values, dtype)
        numbers = [
            cast(self._variable(value), dtype)
            if isinstance(value, SDVariable)
            else self._add(Scalar(value, dtype), None)
            for value in values
        ]
        if any(number.ndim for number in numbers):
            raise ShapeError("takes scalars, not arrays")
        return numbers


def _range_length(start: Any, stop: Any, step: Any) -> Extent:
    if step == 0 or isinstance(step, Size):
        raise InvalidArgumentError("the step must be a number other than 0, or a variable")
    if not any(isinstance(bound, float) for bound in (start, stop, step)):
        distance = stop - start if step > 0 else start - stop
        return sizes.maximum((distance + abs(step) - 1) // abs(step), 0)
    if any(isinstance(bound, Size) or not math.isfinite(bound) for bound in (start, stop, step)):
        raise InvalidArgumentError("a range of floats needs finite numbers or variables")
    return max(math.ceil(float(stop - start) / float(step)), 0)
