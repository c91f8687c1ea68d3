"""Learning rates that change with the iteration or the epoch, both counted from 0."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any, TypeAlias

from symgraph.core.errors import InvalidArgumentError
from symgraph.training.settings import (
    Count,
    Finite,
    Fraction,
    NonNegative,
    Positive,
    Settings,
    count,
    non_negative,
    one_of,
)


class Schedule(Settings):
    """A learning rate that changes with time. A subclass declares its fields and defines `at`.

    Parameters
    ----------
    by
        Whether the time `t` counts updates ("iteration") or epochs ("epoch"). Both start at 0, and
        go on over all calls of `fit`.
    """

    by: Annotated[str, one_of("iteration", "epoch")] = field(default="iteration", kw_only=True)

    def at(self, time: int) -> float:
        """The rate after `time` iterations or epochs."""
        raise NotImplementedError

    def __call__(self, iteration: int, epoch: int) -> float:
        """The rate at this `iteration` and `epoch`, of which `by` picks one."""
        return self.at(epoch if self.by == "epoch" else iteration)


def _rate(value: object) -> float | Schedule:
    return value if isinstance(value, Schedule) else non_negative(value)


Rate: TypeAlias = Annotated[float | Schedule, _rate]


def rate_at(rate: float | Schedule, iteration: int, epoch: int) -> float:
    return rate(iteration, epoch) if isinstance(rate, Schedule) else rate


class FixedSchedule(Schedule):
    """The rate `value` at all times, whatever `by` counts."""

    value: NonNegative

    def at(self, time: int) -> float:
        return self.value


class ExponentialSchedule(Schedule):
    """`initial * gamma ** t`.

    Parameters
    ----------
    initial
        The first rate.
    gamma
        The factor for each unit of time.
    by
        Whether the time counts updates ("iteration") or epochs ("epoch"), from 0.

    Examples
    --------
    >>> sg.ExponentialSchedule(1.0, 0.5).at(2)
    0.25
    """

    initial: NonNegative
    gamma: Positive

    def at(self, time: int) -> float:
        return self.initial * self.gamma**time


class InverseSchedule(Schedule):
    """`initial / (1 + gamma * t) ** power`.

    Parameters
    ----------
    initial
        The first rate.
    gamma, power
        How soon and how steeply it falls.
    by
        Whether the time counts updates ("iteration") or epochs ("epoch"), from 0.
    """

    initial: NonNegative
    gamma: NonNegative
    power: NonNegative = 1.0

    def at(self, time: int) -> float:
        return self.initial * math.pow(1 + self.gamma * time, -self.power)


class StepSchedule(Schedule):
    """`initial * decay ** (t // step)`.

    Parameters
    ----------
    initial
        The first rate.
    decay
        The factor of each drop.
    step
        The time between drops.
    by
        Whether the time counts updates ("iteration") or epochs ("epoch"), from 0.
    """

    initial: NonNegative
    decay: Positive
    step: Count

    def at(self, time: int) -> float:
        return self.initial * self.decay ** (time // self.step)


class SigmoidSchedule(Schedule):
    """`initial / (1 + exp(-gamma * (t - step)))`, which falls if `gamma` is negative.

    Parameters
    ----------
    initial
        The upper limit of the rate.
    gamma
        The steepness.
    step
        The time at which the rate is half of `initial`.
    by
        Whether the time counts updates ("iteration") or epochs ("epoch"), from 0.
    """

    initial: NonNegative
    gamma: Finite
    step: Finite

    def at(self, time: int) -> float:
        exponent = self.gamma * (time - self.step)
        return self.initial * math.exp(min(exponent, 0)) / (1 + math.exp(-abs(exponent)))


class PolySchedule(Schedule):
    """`initial * (1 - t / length) ** power`, and 0 from `length` on.

    Parameters
    ----------
    initial
        The first rate.
    power
        The curve's exponent; 1 gives a straight line.
    length
        The time at which the rate reaches 0.
    by
        Whether the time counts updates ("iteration") or epochs ("epoch"), from 0.
    """

    initial: NonNegative
    power: Positive
    length: Count

    def at(self, time: int) -> float:
        return self.initial * math.pow(max(1 - time / self.length, 0), self.power)


def _changes(values: Any) -> tuple[tuple[int, float], ...]:
    rates = dict(values) if isinstance(values, Mapping | tuple) else {}
    if 0 not in rates:
        raise InvalidArgumentError("expected a dict from times to rates, with a rate for time 0")
    return tuple(sorted((count(t, "a time", 0), non_negative(rate)) for t, rate in rates.items()))


class MapSchedule(Schedule):
    """Rates that each hold from their time until the next.

    Parameters
    ----------
    values
        `{time: rate}`, with an entry for time 0.
    by
        Whether the time counts updates ("iteration") or epochs ("epoch"), from 0.

    Examples
    --------
    >>> sg.MapSchedule({0: 0.1, 10: 0.01}, by="epoch").at(12)
    0.01
    """

    values: Annotated[Any, _changes]

    def at(self, time: int) -> float:
        return float(self.values[bisect_right(self.values, (time, math.inf)) - 1][1])


class RampSchedule(Schedule):
    """A warm-up: `base`, a rate or a schedule, times `min(1, (t + 1) / length)`.

    Parameters
    ----------
    base
        The rate or schedule to warm up to. Its time also starts at 0.
    length
        How long the warm-up takes.
    by
        Whether the time counts updates ("iteration") or epochs ("epoch"), from 0.

    Examples
    --------
    >>> sg.RampSchedule(sg.CosineSchedule(1.0, 100), 4).at(0)
    0.25
    """

    base: Rate
    length: Count

    def at(self, time: int) -> float:
        return self(time, time)

    def __call__(self, iteration: int, epoch: int) -> float:
        time = epoch if self.by == "epoch" else iteration
        return rate_at(self.base, iteration, epoch) * min(1, (time + 1) / self.length)


def counts_epochs(rate: float | Schedule) -> bool:
    if isinstance(rate, RampSchedule) and counts_epochs(rate.base):
        return True
    return isinstance(rate, Schedule) and rate.by == "epoch"


class CosineSchedule(Schedule):
    """Half a cosine, from `initial` down to `final` at `length`, where it stays.

    Until then the rate is `final + (initial - final) * (1 + cos(pi * t / length)) / 2`.

    Parameters
    ----------
    initial, final
        The first rate and the last.
    length
        How long the fall takes.
    by
        Whether the time counts updates ("iteration") or epochs ("epoch"), from 0.
    """

    initial: NonNegative
    length: Count
    final: NonNegative = 0.0

    def at(self, time: int) -> float:
        share = (1 + math.cos(math.pi * min(time / self.length, 1))) / 2
        return self.final + (self.initial - self.final) * share


class CycleSchedule(Schedule):
    """Every `length`: straight up from `initial` to `maximum`, and down again.

    Parameters
    ----------
    initial, maximum
        The rates at a cycle's start and at its peak.
    length
        The time of one cycle.
    annealing
        The last share of each cycle, in which the rate falls on geometrically.
    decay
        That fall goes towards `initial * decay`.
    by
        Whether the time counts updates ("iteration") or epochs ("epoch"), from 0.
    """

    initial: NonNegative
    maximum: NonNegative
    length: Count
    annealing: Fraction = 0.1
    decay: Positive = 0.01

    def at(self, time: int) -> float:
        phase, turning = time % self.length / self.length, 1 - self.annealing
        if phase > turning:
            return self.initial * math.pow(self.decay, (phase - turning) / self.annealing)
        return self.maximum - (self.maximum - self.initial) * abs(2 * phase / turning - 1)
