"""What distributions of one number share: location, scale, support and invalid parameters."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from symgraph.dispatch.scipy_functions.stats.values import (
    Value,
    always,
    both,
    either,
    exponential,
    if_valid,
    is_fixed,
    is_number,
    times_log,
    where,
)

Formula: TypeAlias = Callable[..., Value]

# The values below and above the support.
_LIMITS = {
    "cdf": (0.0, 1.0),
    "sf": (1.0, 0.0),
    "logcdf": (-math.inf, 0.0),
    "logsf": (0.0, -math.inf),
}


def positive(*shapes: Value) -> Value:
    return both(*(shape > 0 for shape in shapes))


@dataclass(frozen=True)
class Univariate:
    """A distribution in standard form. A formula takes a point of the support, then the shapes."""

    log_density: Formula
    support: tuple[float, float] | Formula = (-math.inf, math.inf)
    is_valid: Formula = positive
    cdf: Formula | None = None
    sf: Formula | None = None
    logcdf: Formula | None = None
    logsf: Formula | None = None
    ppf: Formula | None = None
    cancels: bool = False
    """Whether its terms can be far larger than their sum, so that they need float64."""

    def _ends(self, shapes: list[Value]) -> tuple[Value, Value]:
        lower, upper = self.support(*shapes) if callable(self.support) else self.support
        return lower, upper

    def _tail(self, method: str, z: Value, shapes: list[Value]) -> Value:
        if formula := getattr(self, method):
            return formula(z, *shapes)
        # The logarithm of a probability near 1 needs the digits of its complement.
        names = ("cdf", "sf") if method == "logcdf" else ("sf", "cdf")
        own, other = (self._tail(name, z, shapes) for name in names)
        return np.where(own < 0.5, np.log(own), np.log1p(-other))


def _shifted(x: Value, loc: Value) -> Value:
    return x if is_number(loc, 0) else x - loc


def _standard(offset: Value, scale: Value) -> Value:
    return offset if is_number(scale, 1) else offset / scale


def _power_logarithm(offset: Value, scale: Value, z: Value, power: Value) -> Value:
    """`log(z ** power)`. The logarithm of fixed data is taken once, and not in every run."""
    if is_fixed(offset) and not is_fixed(scale) and np.all((offset > 0) & (offset < math.inf)):
        return power * (np.log(offset) - np.log(scale))
    return times_log(power, z)


@dataclass(frozen=True)
class Continuous(Univariate):
    is_open: bool = False
    """Whether the density is 0 at the lower end, where its formula has no value."""
    has_tame_tails: bool = False
    """Whether the formulas for `cdf` and the like have the right values and slopes at infinity."""
    takes_logarithm: bool = False
    """Whether `log_density` takes, after the point, a function from `p` to `log(point ** p)`."""

    def methods(self) -> list[str]:
        return ["logpdf", "pdf", *(_LIMITS if self.cdf else ()), *(["ppf"] if self.ppf else [])]

    def compute(self, method: str, x: Value, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        is_valid = self.is_valid(*shapes)
        if method in ("logpdf", "pdf"):
            result = if_valid(is_valid, self._logpdf(_shifted(x, loc), shapes, scale))
            return result if method == "logpdf" else exponential(result)
        formula = self._quantile if method == "ppf" else self._probability
        return if_valid(both(is_valid, scale > 0), formula(method, x, shapes, loc, scale))

    def _logpdf(self, offset: Value, shapes: list[Value], scale: Value) -> Value:
        z, (lower, upper) = _standard(offset, scale), self._ends(shapes)
        # The scale changes no sign, so fixed data can decide on an end at 0.
        point = offset if is_number(lower, 0) else z
        is_outside = either(
            not is_number(lower, -math.inf) and (point <= lower if self.is_open else point < lower),
            not is_number(upper, math.inf) and z > upper,
        )
        log = [partial(_power_logarithm, offset, scale, z)] if self.takes_logarithm else []
        result = where(is_outside, -math.inf, self.log_density(z, *log, *shapes))
        # A scale that is not positive needs no check, since this makes the result NaN.
        return result if is_number(scale, 1) else result - np.log(scale)

    def _probability(
        self, method: str, x: Value, shapes: list[Value], loc: Value, scale: Value
    ) -> Value:
        offset = _shifted(x, loc)
        z, (lower, upper) = _standard(offset, scale), self._ends(shapes)
        result = self._tail(method, z, shapes)
        if self.has_tame_tails and (is_fixed(scale) or always(is_fixed(x) and np.isfinite(x))):
            return result
        below, above = _LIMITS[method]
        is_above = (offset if is_number(upper, math.inf) else z) >= upper
        is_below = (offset if is_number(lower, 0) or is_number(lower, -math.inf) else z) <= lower
        return where(is_below, below, where(is_above, above, result))

    def _quantile(
        self, method: str, q: Value, shapes: list[Value], loc: Value, scale: Value
    ) -> Value:
        z, (lower, upper) = self._tail(method, q, shapes), self._ends(shapes)
        z = where(either(q < 0, q > 1), math.nan, where(q == 0, lower, where(q == 1, upper, z)))
        z = z if is_number(scale, 1) else z * scale
        return z if is_number(loc, 0) else z + loc


@dataclass(frozen=True)
class Discrete(Univariate):
    vanishing: Formula | None = None
    """The mass where a parameter at its limit makes it 0, and its logarithm loses the slope."""

    def methods(self) -> list[str]:
        return ["logpmf", "pmf", *(_LIMITS if self.cdf else ())]

    def compute(self, method: str, x: Value, *parameters: Value) -> Value:
        *shapes, loc = parameters
        k, (lower, upper) = _shifted(x, loc), self._ends(shapes)
        if method in _LIMITS:
            below, above = _LIMITS[method]
            result = self._tail(method, np.floor(k), shapes)
            result = where(k < lower, below, where(k >= upper, above, result))
        else:
            is_outside = either(
                k < lower, np.floor(k) < k, not is_number(upper, math.inf) and k > upper
            )
            result = self.log_density(k, *shapes)
            if method == "pmf":
                zero = self.vanishing(k, *shapes) if self.vanishing else 0.0
                result = where(result == -math.inf, zero, np.exp(result))
            result = where(is_outside, 0.0 if method == "pmf" else -math.inf, result)
        return if_valid(self.is_valid(*shapes), result)
