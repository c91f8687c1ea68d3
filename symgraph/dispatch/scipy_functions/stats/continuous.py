"""The continuous distributions, by their names in SciPy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.special import (
    betaln,
    cosm1,
    erf,
    erfinv,
    expit,
    gammaln,
    i0e,
    log_expit,
    log_ndtr,
    logit,
    ndtr,
    ndtri,
)

from symgraph.dispatch.scipy_functions.stats.univariate import Continuous, Formula
from symgraph.dispatch.scipy_functions.stats.values import (
    LOG_ROOT_TWO_PI,
    Value,
    exponential,
    never,
    times_log,
    times_log_complement,
    where,
)

_HALF_LINE = 0.0, math.inf
_LOG_2, _LOG_PI, _ROOT_2 = math.log(2), math.log(math.pi), math.sqrt(2)


def _symmetric(cdf: Formula, logcdf: Formula | None = None) -> dict[str, Any]:
    logsf = logcdf and (lambda z: logcdf(-z))
    return {"cdf": cdf, "sf": lambda z: cdf(-z), "logcdf": logcdf, "logsf": logsf}


def _by_survival(logsf: Formula) -> dict[str, Any]:
    """The other tails of a distribution that is simplest in the logarithm of its upper one."""

    def cdf(*arguments: Value) -> Value:
        logarithm = logsf(*arguments)
        return where(logarithm == -math.inf, 1.0, -np.expm1(logarithm))

    return {"cdf": cdf, "sf": lambda *arguments: exponential(logsf(*arguments)), "logsf": logsf}


def _normal(z: Value) -> Value:
    return -(z**2) / 2 - LOG_ROOT_TWO_PI


def _log_normal_mass(a: Value, b: Value) -> Value:
    """`log(ndtr(b) - ndtr(a))`, mirrored into the left tail, where `log_ndtr` has its digits."""
    is_mirrored = a > -b
    a, b = where(is_mirrored, -b, a), where(is_mirrored, -a, b)
    # An infinite end is a constant, whatever it was computed from.
    a, b = where(a == -math.inf, -math.inf, a), where(b == math.inf, math.inf, b)
    upper = log_ndtr(b)
    return upper + np.log(-np.expm1(log_ndtr(a) - upper))


def _log_truncated_share(start: Value, stop: Value, a: Value, b: Value) -> Value:
    return _log_normal_mass(start, stop) - _log_normal_mass(a, b)


def _log_truncated_tail(own: Value, other: Value) -> Value:
    return np.where(own < -_LOG_2, own, np.log1p(-np.exp(other)))


def _truncated_below(z: Value, a: Value, b: Value) -> Value:
    return _log_truncated_share(a, z, a, b)


def _truncated_above(z: Value, a: Value, b: Value) -> Value:
    return _log_truncated_share(z, b, a, b)


def _student(z: Value, df: Value) -> Value:
    finite = -(df + 1) / 2 * np.log1p(z**2 / df) - (betaln(df / 2, 0.5) + np.log(df) / 2)
    return finite if never(df == math.inf) else where(df == math.inf, _normal(z), finite)


def _cauchy(z: Value) -> Value:
    # Far out the square would overflow, and the 1 no longer counts.
    is_far = abs(z) > 1e18
    logarithm = np.log1p(where(is_far, abs(z), z**2))
    return -where(is_far, 2 * logarithm, logarithm) - _LOG_PI


def _cauchy_quantile(q: Value) -> Value:
    tail = np.where(q < 0.5, -1 / np.tan(math.pi * q), 1 / np.tan(math.pi * (1 - q)))
    return np.where(abs(q - 0.5) < 0.25, np.tan(math.pi * (q - 0.5)), tail)


def _von_mises(z: Value, kappa: Value) -> Value:
    # `i0e` has a kink at 0, of which only the right side counts here.
    scaled = where(kappa == 0, -kappa, np.log(i0e(kappa)))
    return kappa * cosm1(z) - (scaled + 2 * LOG_ROOT_TWO_PI)


_MIRRORED_GUMBEL = _by_survival(lambda z: -np.exp(-z))

CONTINUOUS = {
    "norm": Continuous(_normal, **_symmetric(ndtr, log_ndtr), ppf=ndtri, has_tame_tails=True),
    "lognorm": Continuous(
        lambda z, log, s: _normal(log(1) / s) - log(1) - np.log(s),
        _HALF_LINE,
        takes_logarithm=True,
        is_open=True,
        cdf=lambda z, s: ndtr(np.log(z) / s),
        sf=lambda z, s: ndtr(-np.log(z) / s),
        logcdf=lambda z, s: log_ndtr(np.log(z) / s),
        logsf=lambda z, s: log_ndtr(-np.log(z) / s),
        ppf=lambda q, s: np.exp(s * ndtri(q)),
    ),
    "halfnorm": Continuous(
        lambda z: -(z**2) / 2 + (_LOG_2 - LOG_ROOT_TWO_PI),
        _HALF_LINE,
        cdf=lambda z: erf(z / _ROOT_2),
        sf=lambda z: 2 * ndtr(-z),
        logsf=lambda z: np.where(z < 1, np.log1p(-erf(z / _ROOT_2)), _LOG_2 + log_ndtr(-z)),
        ppf=lambda q: _ROOT_2 * erfinv(q),
    ),
    "truncnorm": Continuous(
        lambda z, a, b: _normal(z) - _log_normal_mass(a, b),
        lambda a, b: (a, b),
        lambda a, b: a < b,
        cdf=lambda *given: np.exp(_truncated_below(*given)),
        sf=lambda *given: np.exp(_truncated_above(*given)),
        logcdf=lambda *x: _log_truncated_tail(_truncated_below(*x), _truncated_above(*x)),
        logsf=lambda *x: _log_truncated_tail(_truncated_above(*x), _truncated_below(*x)),
        cancels=True,
    ),
    "expon": Continuous(
        lambda z: -z, _HALF_LINE, **_by_survival(lambda z: -z), ppf=lambda q: -np.log1p(-q)
    ),
    "gamma": Continuous(
        lambda z, log, a: log(a - 1) - z - gammaln(a),
        _HALF_LINE,
        takes_logarithm=True,
        cancels=True,
    ),
    "invgamma": Continuous(
        lambda z, log, a: -log(a + 1) - 1 / z - gammaln(a),
        _HALF_LINE,
        takes_logarithm=True,
        is_open=True,
        cancels=True,
    ),
    "chi2": Continuous(
        lambda z, log, df: log(df / 2 - 1) - z / 2 - (gammaln(df / 2) + df / 2 * _LOG_2),
        _HALF_LINE,
        takes_logarithm=True,
        cancels=True,
    ),
    "beta": Continuous(
        lambda z, a, b: times_log(a - 1, z) + times_log_complement(b - 1, z) - betaln(a, b),
        (0.0, 1.0),
        cancels=True,
    ),
    "t": Continuous(_student),
    "cauchy": Continuous(
        _cauchy, **_symmetric(lambda z: np.arctan2(1, -z) / math.pi), ppf=_cauchy_quantile
    ),
    "halfcauchy": Continuous(
        lambda z: (_LOG_2 - _LOG_PI) - np.log1p(z**2),
        _HALF_LINE,
        cdf=lambda z: np.arctan(z) * (2 / math.pi),
        sf=lambda z: np.arctan2(1, z) * (2 / math.pi),
        ppf=lambda q: np.sin(math.pi / 2 * q) / np.sin(math.pi / 2 * (1 - q)),
    ),
    "laplace": Continuous(
        lambda z: -abs(z) - _LOG_2,
        **_symmetric(
            lambda z: np.where(z > 0, 1 - np.exp(-z) / 2, np.exp(z) / 2),
            lambda z: np.where(z > 0, np.log1p(-np.exp(-z) / 2), z - _LOG_2),
        ),
        ppf=lambda q: np.where(q > 0.5, -np.log(2 * (1 - q)), np.log(2 * q)),
        has_tame_tails=True,
    ),
    "logistic": Continuous(
        lambda z: log_expit(z) + log_expit(-z),
        **_symmetric(expit, log_expit),
        ppf=logit,
        has_tame_tails=True,
    ),
    # The product keeps the point's shape, and its NaN.
    "uniform": Continuous(
        lambda z: 0 * z, (0.0, 1.0), cdf=lambda z: +z, sf=lambda z: 1 - z, ppf=lambda q: +q
    ),
    "weibull_min": Continuous(
        lambda z, log, c: np.log(c) + log(c - 1) - z**c,
        _HALF_LINE,
        takes_logarithm=True,
        **_by_survival(lambda z, c: -(z**c)),
        ppf=lambda q, c: (-np.log1p(-q)) ** (1 / c),
    ),
    "gumbel_r": Continuous(
        lambda z: -z - np.exp(-z),
        cdf=_MIRRORED_GUMBEL["sf"],
        sf=_MIRRORED_GUMBEL["cdf"],
        logcdf=_MIRRORED_GUMBEL["logsf"],
        ppf=lambda q: -np.log(-np.log(q)),
    ),
    "pareto": Continuous(
        lambda z, log, b: np.log(b) - log(b + 1),
        (1.0, math.inf),
        takes_logarithm=True,
        **_by_survival(lambda z, b: -b * np.log(z)),
        ppf=lambda q, b: np.exp(-np.log1p(-q) / b),
    ),
    "rayleigh": Continuous(
        lambda z, log: where(z == math.inf, -math.inf, log(1) - z**2 / 2),
        _HALF_LINE,
        takes_logarithm=True,
        is_open=True,
        **_by_survival(lambda z: -(z**2) / 2),
        ppf=lambda q: np.sqrt(-2 * np.log1p(-q)),
    ),
    "vonmises": Continuous(_von_mises, is_valid=lambda kappa: kappa >= 0),
}
