"""The matrix exponential and its derivatives, by scaling and squaring, also for stiff matrices.

Each squaring doubles the error of a slow mode, which is lost if a fast one calls for many. So a
diagonal entry that is close to 1, and the sum of a row of rates, are carried as distances from 1.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from symgraph.core.dtypes import FLOAT64, Array

_EPSILON = float(np.finfo(FLOAT64).eps)
_TAYLOR = np.reshape([1 / math.factorial(k) for k in range(1, 21)], (5, 4))
"""The coefficients of `exp(x) - 1`, four powers at a time."""
_LARGEST_NORM = 1.4
"""Up to this, they are exact to rounding."""
_MILD_SQUARINGS = 6
"""So few lose next to nothing."""

Jet: TypeAlias = list[Array]
"""A batch of matrices and its mixed derivatives. Bit `i` of a position stands for direction `i`."""


def exponential(x: Array, directions: Sequence[Array]) -> Array:
    """The derivative along all the directions, for matrices that are finite and not empty."""
    shape, size = x.shape, x.shape[-1]
    x, *along = (array.reshape(-1, size, size) for array in (x, *directions))
    norms = np.einsum("bij->bj", abs(x) * (2.0**-32 / _LARGEST_NORM)).max(-1)  # cannot overflow
    counts = np.where(norms, np.maximum(np.frexp(norms)[1] + 32, 0), 0)
    jet = [x * np.ldexp(1.0, -counts)[:, None, None]]
    for direction in along:
        jet += [direction, *[np.zeros_like(x)] * (len(jet) - 1)]
    if counts.max() <= _MILD_SQUARINGS:
        return _by_squaring(jet, counts, is_stiff=False).reshape(shape)
    # Rates may add up along the columns instead, as in chemical kinetics.
    is_turned = ~_are_rates(jet[0])[:, None, None]
    jet = [np.where(is_turned, part.mT, part) for part in jet]
    result = _by_squaring(jet, counts, is_stiff=True)
    return np.where(is_turned, result.mT, result).reshape(shape)


def is_mild(x: Array) -> bool:
    """Whether plain scaling and squaring serves for this matrix."""
    return bool(abs(x).sum(0).max() <= _LARGEST_NORM * 2**_MILD_SQUARINGS)


def _by_squaring(scaled: Jet, counts: Array, *, is_stiff: bool) -> Array:
    jet = _series(scaled)
    diagonal = _diagonal(jet[0])
    distances = _Distances(scaled[0], diagonal) if is_stiff else None
    diagonal += 1
    for step in range(counts.max()):
        active: Any = slice(None) if step < counts.min() else counts > step
        root = [part[active] for part in jet]
        square = _product(root, root)
        if distances:
            distances.correct(square[0], root[0], active)
        for position, part in enumerate(square):
            # The directions were not scaled down, since that could underflow.
            jet[position][active] = part * 0.5 ** position.bit_count() if position else part
    return jet[-1]


def _series(x: Jet) -> Jet:
    """`exp(x) - 1`, by Horner's rule in the fourth power."""
    square = _product(x, x)
    fourth = _product(square, square)
    powers = np.array([x, square, _product(square, x), fourth])
    *groups, total = (_TAYLOR @ powers.reshape(4, -1)).reshape(-1, *powers.shape[1:])
    for group in reversed(groups):
        for part, term in zip(group, _product(fourth, [*total]), strict=True):
            part += term
        total = group
    return [*total.copy()]


def _product(left: Jet, right: Jet) -> Jet:
    """Leibniz's rule."""
    results = [left[0] @ part for part in right]
    for whole, result in enumerate(results):
        for some in range(1, whole + 1):
            if some & whole == some:
                result += left[some] @ right[whole - some]
    return results


def _diagonal(x: Array) -> Array:
    """A view that can be written to."""
    return np.einsum("bii->bi", x)  # type: ignore[no-any-return]


def _off_diagonal(x: Array) -> Array:
    result = x.copy()
    _diagonal(result)[...] = 0
    return result


def _row_sums(x: Array) -> Array:
    """Those within the rounding of the diagonal are 0, as they were meant to be."""
    sums = x.sum(-1)
    return np.where(abs(sums) <= 4 * _EPSILON * abs(_diagonal(x)), 0, sums)


def _are_rates(x: Array) -> Array:
    """Whether each row holds the rates from one state to the others, and perhaps a loss."""
    return np.asarray((_off_diagonal(x) >= 0).all((-2, -1)) & (_row_sums(x) <= 0).all(-1))


class _Distances:
    """By how much the diagonal of an exponential exceeds 1, and for rates, the sums of its rows."""

    def __init__(self, x: Array, diagonal: Array) -> None:
        self.of_diagonal, self.are_rates = diagonal.copy(), _are_rates(x)[:, None]
        sums = total = np.where(self.are_rates, _row_sums(x), 0)[..., None]
        for k in range(_TAYLOR.size, 1, -1) if sums.any() else ():
            total = sums + x @ total / k
        self.of_sums = total

    def correct(self, square: Array, root: Array, active: Any) -> None:
        """Move on from `root` to its `square`, and take the rounding errors out of that."""
        others, diagonal = _off_diagonal(root), _diagonal(square)
        distance = self.of_diagonal[active] * (1 + _diagonal(root))
        distance += np.einsum("bij,bji->bi", others, others)
        is_near = abs(distance) < 0.5
        np.copyto(diagonal, 1 + distance, where=is_near)
        distance = np.where(is_near, distance, diagonal - 1)
        if self.are_rates.any():
            self.of_sums[active] += root @ self.of_sums[active]
            excess = self.of_sums[active][..., 0]
            is_known = self.are_rates[active] & (excess > -0.5)
            square *= np.where(is_known, (1 + excess) / square.sum(-1), 1)[..., None]
            np.copyto(distance, excess - _off_diagonal(square).sum(-1), where=is_known)
        self.of_diagonal[active] = distance
