"""Linear interpolation in a table whose points need not be evenly spaced."""

import math

from symgraph.core.composite import Composite
from symgraph.core.dtypes import INT64, floating
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import Condition
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.arithmetic import Maximum, Minimum
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.indexing import TakeAlong
from symgraph.ops.primitives.logic import IsFinite
from symgraph.ops.primitives.views import flattened, full_like, reshape

_MOST_HALVINGS = 31


class FindInterval(Composite):
    """For each of the vector `x`, the last of the sorted `points` that is not above it, or 0.

    The bisection is written out in plain ops, so it compiles, batches and exports as they do.
    """

    opName = "find_interval"

    def __init__(self, x: Operand, points: Operand) -> None:
        super().__init__([x, points])

    def prepare(self) -> None:
        count = self.arg(1).shape[0]
        self.require(Condition(2**_MOST_HALVINGS, "be at least", count, "xp is too long"))

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x, points = inputs
        last = points.shape[0] - 1
        found = cast(full_like(x, 0), INT64)
        for power in reversed(
            range(last.bit_length() if isinstance(last, int) else _MOST_HALVINGS)
        ):
            trial = Minimum.of(found + 2**power, last)
            found = Where.of(TakeAlong.of(points, trial, 0) <= x, trial, found)
        return [found]


class PiecewiseLinear(Composite):
    opName = "interp"

    def __init__(self, x: Operand, xp: Operand, fp: Operand, left: Operand, right: Operand) -> None:
        super().__init__([x, xp, fp, left, right])

    def prepare(self) -> None:
        _, points, values, *limits = self.inputs
        if points.ndim != 1 or values.ndim != 1:
            raise ShapeError("xp and fp must be vectors")
        if any(limit.ndim for limit in limits):
            raise ShapeError("left and right must be scalars")
        count = self.unify(points.shape[0], values.shape[0], "xp and fp differ in length")
        self.require(Condition(count, "be at least", 1, "xp is empty"))

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = floating(*(variable.dtype for variable in inputs))
        x, points, values, left, right = (cast(variable, dtype) for variable in inputs)
        is_sorted = checked(points[:-1] <= points[1:], "xp must be in ascending order, without NaN")
        points = provided(points, is_sorted)
        x, last = flattened(x), points.shape[0] - 1
        upper = Minimum.of(FindInterval.of(x, points) + 1, last)
        ends = Maximum.of(upper - 1, 0), upper
        start, stop = (TakeAlong.of(points, end, 0) for end in ends)
        first, second = (TakeAlong.of(values, end, 0) for end in ends)
        # Measured from the far end, the last point is exact, and the first may be at -inf.
        is_from_stop = (x >= stop) | start.eq(-math.inf)
        origin, base = Where.of(is_from_stop, stop, start), Where.of(is_from_stop, second, first)
        width = Where.of(stop > start, stop - start, math.inf)
        fraction = (x - origin) / Where.of(x.neq(x), x, width)  # a NaN has no slope either
        # A value that is not finite fills the intervals beside it, but spares their other ends.
        is_plain = (IsFinite.of(first) & IsFinite.of(second)) | x.neq(x)
        filled = Where.of(x.eq(origin), base, first + second)
        inside = Where.of(is_plain, base + fraction * (second - first), filled)
        result = Where.of(x < points[0], left, Where.of(x > points[-1], right, inside))
        return [reshape(result, inputs[0].shape)]
