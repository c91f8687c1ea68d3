"""Piecewise linear functions of one integer, which is what slicing and padding do to a size."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import NamedTuple


class Polyline(NamedTuple):
    """`offset + slope * t`, plus `change * max(t - knot, 0)` for each bend. The form is unique."""

    offset: int = 0
    slope: int = 1
    bends: tuple[tuple[int, int], ...] = ()

    def __call__(self, t: int) -> int:
        value = self.offset + self.slope * t
        for knot, change in self.bends:
            if t > knot:
                value += change * (t - knot)
        return value

    @property
    def knots(self) -> list[int]:
        return [knot for knot, _ in self.bends]

    @property
    def slopes(self) -> list[int]:
        return [*accumulate((change for _, change in self.bends), initial=self.slope)]

    @property
    def is_monotonic(self) -> bool:
        return min(self.slopes) >= 0 or max(self.slopes) <= 0

    def is_never_negative(self, from_zero: bool) -> bool:
        rises_outwards = self.slopes[-1] >= 0 and (from_zero or self.slope <= 0)
        return rises_outwards and all(self(t) >= 0 for t in (0, *self.knots))

    def preimage(self, low: int, high: int, from_zero: bool) -> range:
        """The arguments at which this monotonic function lies between `low` and `high`."""
        sign, domain = 1 if max(self.slopes) > 0 else -1, range(0 if from_zero else -(2**61), 2**61)
        ends = (low, high + 1) if sign > 0 else (-high, 1 - low)
        start, stop = (bisect_left(domain, end, key=lambda t: sign * self(t)) for end in ends)
        return domain[start:stop]


def fit(function: Callable[[int], int], knots: Iterable[int], from_zero: bool) -> Polyline:
    """A function that bends at most at `knots`. `from_zero` ignores negative arguments."""
    knots = sorted({knot for knot in knots if knot > 0 or not from_zero})
    changes = (function(knot + 1) - 2 * function(knot) + function(knot - 1) for knot in knots)
    bends = tuple(bend for bend in zip(knots, changes, strict=True) if bend[1])
    left = knots[0] - 1 if knots else 0
    slope = function(left + 1) - function(left)
    return Polyline(function(left) - slope * left, slope, bends)


def envelope(is_upper: bool, first: Polyline, second: Polyline, from_zero: bool) -> Polyline:
    """The maximum or the minimum of two polylines."""
    knots = [*first.knots, *second.knots]
    for start in knots[:] or [0]:
        gap = first(start) - second(start)
        for step in (-1, 1):
            if slope := step * (first(start + step) - second(start + step) - gap):
                crossing = start + -gap // slope  # rounded down, so its neighbour may bend too
                knots += [crossing, crossing + 1]
    choose = max if is_upper else min
    return fit(lambda t: choose(first(t), second(t)), knots, from_zero)
