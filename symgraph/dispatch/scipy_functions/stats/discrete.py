"""The discrete distributions, by their names in SciPy."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import betaln, gammaln

from symgraph.dispatch.scipy_functions.stats.univariate import Discrete, positive
from symgraph.dispatch.scipy_functions.stats.values import (
    Value,
    both,
    times_log,
    times_log_complement,
    where,
)

_COUNTS = 0.0, math.inf


def _is_probability(p: Value) -> Value:
    return both(p >= 0, p <= 1)


def is_count(n: Value) -> Value:
    return both(n >= 0, np.floor(n) == n)


def _log_choose(n: Value, k: Value) -> Value:
    return -np.log1p(n) - betaln(n - k + 1, k + 1)


def _trials(successes: Value, failures: Value, p: Value) -> Value:
    return times_log(successes, p) + times_log_complement(failures, p)


def _one_impossible_trial(successes: Value, failures: Value, p: Value) -> Value:
    """The chance of these trials where it is 0. With two impossible ones, so is its slope."""
    return where((successes == 1) & (p == 0), p, where((failures == 1) & (p == 1), 1 - p, 0.0))


DISCRETE = {
    "bernoulli": Discrete(
        lambda k, p: _trials(k, 1 - k, p),
        (0.0, 1.0),
        _is_probability,
        # Only 0 lies between the ends. Adding it keeps the point's shape, and its NaN.
        cdf=lambda k, p: 1 - p + k,
        sf=lambda k, p: p + k,
        logcdf=lambda k, p: np.log1p(-p) + k,
        logsf=lambda k, p: np.log(p) + k,
        vanishing=lambda k, p: _one_impossible_trial(k, 1 - k, p),
    ),
    "binom": Discrete(
        lambda k, n, p: _log_choose(n, k) + _trials(k, n - k, p),
        lambda n, p: (0.0, n),
        lambda n, p: both(is_count(n), _is_probability(p)),
        vanishing=lambda k, n, p: n * _one_impossible_trial(k, n - k, p),
        cancels=True,
    ),
    "poisson": Discrete(
        lambda k, mu: times_log(k, mu) - mu - gammaln(k + 1),
        _COUNTS,
        lambda mu: mu >= 0,
        vanishing=lambda k, mu: where((k == 1) & (mu == 0), mu, 0.0),
        cancels=True,
    ),
    "nbinom": Discrete(
        lambda k, n, p: _trials(n, k, p) - (np.log(n + k) + betaln(n, k + 1)),
        _COUNTS,
        lambda n, p: both(positive(n, p), p <= 1),
        vanishing=lambda k, n, p: n * _one_impossible_trial(n, k, p),
        cancels=True,
    ),
    "geom": Discrete(
        lambda k, p: np.log(p) + times_log_complement(k - 1, p),
        (1.0, math.inf),
        lambda p: both(p > 0, p <= 1),
        # At `p = 1` only the power has the right slope, and for a small `p` only the logarithm.
        cdf=lambda k, p: where(p == 1, 1 - (1 - p) ** k, -np.expm1(k * np.log1p(-p))),
        sf=lambda k, p: where(p == 1, (1 - p) ** k, np.exp(k * np.log1p(-p))),
        logsf=lambda k, p: k * np.log1p(-p),
        vanishing=lambda k, p: _one_impossible_trial(1, k - 1, p),
    ),
    "betabinom": Discrete(
        lambda k, n, a, b: _log_choose(n, k) + betaln(k + a, n - k + b) - betaln(a, b),
        lambda n, a, b: (0.0, n),
        lambda n, a, b: both(is_count(n), positive(a, b)),
        cancels=True,
    ),
}
