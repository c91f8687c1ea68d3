"""Means, variances and the Euclidean norm: the reductions that are made of sums."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import FLOAT32, FLOAT64, DType, accumulator, as_dtype, floating
from symgraph.core.errors import DataTypeError
from symgraph.core.shapes import Axes
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import unify_shapes
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Relu, Sqrt
from symgraph.ops.primitives.logic import IsFinite
from symgraph.ops.primitives.reductions import First, OverAxes
from symgraph.ops.primitives.sources import scalar_like
from symgraph.ops.primitives.views import reshape

_ROUNDING = {FLOAT32: 2.0**-17, FLOAT64: 2.0**-40}  # more than the relative error of an average


class Statistics(NamedTuple):
    """A mean and a biased variance that keep the reduced axes, and `x - mean`."""

    mean: SDVariable
    variance: SDVariable
    deviations: SDVariable


def statistics(x: SDVariable, axes: tuple[int, ...]) -> Statistics:
    """Two passes, the second of which also measures the rounding error of the first.

    Subtracting the mean in two parts keeps the deviations accurate even where the spread is
    below the spacing of floats at the mean, and makes those of a constant exactly 0.
    """
    x = cast(x, accumulator(x.dtype))
    count = sizes.product(x.shape[axis] for axis in axes)
    average, first = x.sum(axes, keepdims=True) / count, First.of(x, axes)
    # If the first element is within rounding of the average, it is the better estimate: for huge
    # constant data, the sum or the square of its rounding error would overflow.
    rough = Where.of(abs(first - average) > abs(average) * _ROUNDING[x.dtype], average, first)
    residuals = x - rough
    correction = residuals.sum(axes, keepdims=True) / count
    squares = (residuals * residuals).sum(axes, keepdims=True) / count
    mean = Where.of(IsFinite.of(rough), rough + correction, average)
    return Statistics(mean, Relu.of(squares - correction * correction), residuals - correction)


class Moments(OverAxes, Composite):
    """The mean and the biased variance, in float32 or wider."""

    opName = "moments"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        mean, variance, _ = statistics(inputs[0], self.axes)
        shape = self.reduced_shape(inputs[0].shape)
        return [reshape(mean, shape), reshape(variance, shape)]


class Deviations(OverAxes, Composite):
    """`x` minus its mean."""

    opName = "deviations"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [statistics(inputs[0], self.axes).deviations]


class SufficientStatistics(OverAxes, Composite):
    """The count, and the sum and the sum of squares of `x - shift`."""

    opName = "sufficient_statistics"
    shift = Argument[float]("tArgs")

    def __init__(self, x: Operand, axis: Axes, shift: float = 0.0, keepdims: bool = False) -> None:
        super().__init__(x, axis, keepdims)
        self.addTArgument(shift)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x = cast(inputs[0], accumulator(inputs[0].dtype))
        shifted = x - self.shift if self.shift else x
        sums = (power.sum(self.axes, self.keepdims) for power in (shifted, shifted * shifted))
        return [scalar_like(x, self.count), *sums]


class NormalizeMoments(Composite):
    """The mean and variance from sufficient statistics. The variance is not clamped at 0."""

    opName = "normalize_moments"
    tensorflowNames = ("normalize_moments",)
    shift = Argument[float]("tArgs")

    def __init__(
        self, counts: Operand, mean_ss: Operand, variance_ss: Operand, shift: float = 0.0
    ) -> None:
        """`mean_ss` and `variance_ss` sum `x - shift` and its square over `counts` samples."""
        if isinstance(counts, int | float) and float(counts).is_integer():
            counts = np.array(int(counts))  # or it would take the sums' dtype, even float16
        super().__init__([counts, mean_ss, variance_ss], tArgs=[shift])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        if len(dtypes) != 3:
            raise DataTypeError(f"expected 3 input dtypes, but got {len(dtypes)}")
        return [floating(*map(as_dtype, dtypes))] * 2

    def prepare(self) -> None:
        _, sums, squares = self.inputs
        what = f"the sums {sums.name!r} and {squares.name!r} must have one shape"
        unify_shapes(self, sums.shape, squares.shape, what)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype, _ = self.calculateOutputDataTypes([variable.dtype for variable in inputs])
        counts, sums, squares = (cast(variable, accumulator(dtype)) for variable in inputs)
        shifted_mean = sums / counts
        mean = shifted_mean + self.shift if self.shift else shifted_mean
        return [cast(mean, dtype), cast(squares / counts - shifted_mean * shifted_mean, dtype)]


class Mean(OverAxes, Composite):
    opName = "reduce_mean"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = floating(inputs[0].dtype)
        total = cast(inputs[0], accumulator(dtype)).sum(self.axes, self.keepdims)
        return [cast(total / self.count, dtype)]


class Norm2(OverAxes, Composite):
    """The Euclidean norm."""

    opName = "norm2"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = floating(inputs[0].dtype)
        x = cast(inputs[0], FLOAT64)  # where no square of a narrower float overflows or vanishes
        return [cast(Sqrt.of((x * x).sum(self.axes, self.keepdims)), dtype)]
