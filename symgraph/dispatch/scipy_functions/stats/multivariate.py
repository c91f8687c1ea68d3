"""The distributions of vectors. Each function has the arguments of SciPy's method."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats
from scipy.special import gammaln

from symgraph.core.dtypes import FLOAT64, is_floating
from symgraph.core.errors import ShapeError
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    in_dtype,
    known,
    leaves,
    unsupported,
    variable,
)
from symgraph.dispatch.functions.linear_algebra import cholesky
from symgraph.dispatch.scipy_functions.stats.discrete import is_count
from symgraph.dispatch.scipy_functions.stats.values import (
    LOG_ROOT_TWO_PI,
    Value,
    as_values,
    both,
    either,
    exponential,
    if_valid,
    is_fixed,
    is_number,
    times_log,
    where,
)
from symgraph.ops.composites.expectations import expect_shape

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _shaped(sd: SameDiff, x: Value, shape: tuple[Any, ...], role: str) -> Value:
    return x if x.shape == shape else expect_shape(variable(sd, x), shape, role)


def _squeezed(x: SDVariable) -> SDVariable:
    ones = tuple(axis for axis, size in enumerate(x.shape) if isinstance(size, int) and size == 1)
    return x.squeeze(ones) if ones else x


def _whitened(sd: SameDiff, deviation: Value, cov: Value, size: Any) -> tuple[Value, Value]:
    """Deviations that have no covariance left, and half the logarithm of the determinant."""
    if cov.ndim < 2:
        cov = _shaped(sd, cov, (size,), "cov") if cov.ndim else cov
        logarithm = np.sum(np.log(cov)) if cov.ndim else size * np.log(cov)
        return deviation / np.sqrt(cov), logarithm / 2
    factor = cholesky(sd, expect_shape(cov, (size, size), "cov"))  # of the lower triangle
    deviation = variable(sd, deviation)
    columns = deviation[:, None] if deviation.ndim == 1 else deviation.mT
    return sd.linalg.triangular_solve(factor, columns).mT, np.sum(np.log(factor.diagonal()))


def _normal(
    sd: SameDiff, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False
) -> SDVariable:
    given = cov if isinstance(cov, stats.Covariance) else None
    cov = given.covariance if given else 1 if cov is None else cov
    dtype, (x, centre, cov) = as_values(sd, x, 0 if mean is None else mean, cov)
    if centre.ndim > 1 or cov.ndim > 2:
        raise ShapeError(
            f"mean must be a vector and cov a matrix, not {centre.shape} and {cov.shape}"
        )
    if mean is not None and not given:
        size = centre.shape[0] if centre.ndim else 1
    else:
        size = cov.shape[0] if cov.ndim == 2 else 1
    if x.ndim < 2 and isinstance(size, int) and size == 1:
        x = x[..., None]
    deviation = x if is_number(centre, 0) else x - centre
    deviation = _shaped(sd, deviation, (*deviation.shape[:-1], size), "x")
    if is_fixed(cov) and (cov.ndim == 2 or not np.all(cov > 0)):
        # SciPy factorises a fixed covariance, and so refuses the same ones.
        length = len(cov) if cov.ndim else 1
        frozen = stats.multivariate_normal(np.zeros(length), given or cov, allow_singular)
        if frozen.cov_object.rank < length:
            raise unsupported("a singular covariance", "add a small multiple of np.eye to it")
        whitening = frozen.cov_object.whiten(np.eye(length)).astype(dtype)
        white, half = deviation @ whitening, float(frozen.cov_object.log_pdet) / 2
    elif allow_singular and not is_fixed(cov):
        raise unsupported("allow_singular", "leave it out, and add a small multiple of np.eye")
    else:
        white, half = _whitened(sd, deviation, cov, size)
    result = -np.sum(white**2, axis=-1) / 2 - (half + size * LOG_ROOT_TWO_PI)
    return _squeezed(in_dtype(result, dtype))


def _misses_one(shares: Value, given: Any, axis: int) -> Value:
    """Whether the sum is further from 1 than rounding in the dtype that was given explains."""
    dtypes = [getattr(leaf, "dtype", FLOAT64) for leaf in leaves(given)]
    epsilon = max(np.finfo(dtype if is_floating(dtype) else FLOAT64).eps for dtype in dtypes)
    return abs(np.sum(shares, axis=axis) - 1) > max(1e-9, 100 * float(epsilon))


def _dirichlet(sd: SameDiff, x: Any, alpha: Any) -> SDVariable:
    dtype, (shares, alpha) = as_values(sd, x, alpha, in_float64=True)
    if alpha.ndim != 1 or shares.ndim not in (1, 2):
        raise ShapeError(
            f"alpha must be a vector, and x one or a matrix with one in each column, not "
            f"{alpha.shape} and {shares.shape}"
        )
    count = known(alpha.shape[0], "the length of alpha")
    if known(shares.shape[0], "the length of x") == count - 1:
        shares = np.concatenate([shares, 1 - np.sum(shares, axis=0, keepdims=True)])
    shares = _shaped(sd, shares, (count, *shares.shape[1:]), "x")
    powers = alpha - 1 if shares.ndim == 1 else (alpha - 1)[:, None]
    constant = gammaln(np.sum(alpha)) - np.sum(gammaln(alpha))
    result = np.sum(times_log(powers, shares), axis=0) + constant
    is_outside = either(np.any(shares < 0, axis=0), _misses_one(shares, x, 0))
    result = if_valid(np.all(alpha > 0), where(is_outside, -math.inf, result))
    return _squeezed(in_dtype(result, dtype))


def _multinomial(sd: SameDiff, x: Any, n: Any, p: Any, *, is_logarithm: bool) -> SDVariable:
    dtype, (x, n, shares) = as_values(sd, x, n, p, in_float64=True)
    if not x.ndim or not shares.ndim:
        raise ShapeError(f"x and p need an axis of classes, but are {x.shape} and {shares.shape}")
    x = _shaped(sd, x, (*x.shape[:-1], shares.shape[-1]), "x")
    constant = gammaln(n + 1) - np.sum(gammaln(x + 1), axis=-1)
    if is_logarithm:
        result = constant + np.sum(times_log(x, shares), axis=-1)
    else:
        # The logarithm would lose the slope by a share of 0 that is drawn once.
        is_apart = (x == 1) & (shares == 0)
        rest = constant + np.sum(times_log(x, np.where(is_apart, 1, shares)), axis=-1)
        result = exponential(rest) * np.prod(np.where(is_apart, shares, 1), axis=-1)
    is_outside = either(np.any((x < 0) | (np.floor(x) < x), axis=-1), np.sum(x, axis=-1) != n)
    is_valid = both(is_count(n), np.all(shares >= 0, axis=-1), ~_misses_one(shares, p, -1))
    result = where(is_outside, -math.inf if is_logarithm else 0.0, result)
    return in_dtype(if_valid(is_valid, result), dtype)


def _with_density(logpdf: Callable[..., SDVariable]) -> dict[str, Callable[..., Any]]:
    return {"logpdf": logpdf, "pdf": lambda *given, **named: exponential(logpdf(*given, **named))}


MULTIVARIATE: dict[str, dict[str, Callable[..., Any]]] = {
    "multivariate_normal": _with_density(_normal),
    "dirichlet": _with_density(_dirichlet),
    "multinomial": {
        "logpmf": lambda sd, x, n, p: _multinomial(sd, x, n, p, is_logarithm=True),
        "pmf": lambda sd, x, n, p: _multinomial(sd, x, n, p, is_logarithm=False),
    },
}
