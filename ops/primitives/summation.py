"""Accurate sums in NumPy, which adds pairwise only along contiguous memory."""

from __future__ import annotations

import math

import numpy as np

from symgraph.core.dtypes import FLOAT16, FLOAT32, FLOAT64, Array

_BLOCK = 64  # how many float32 terms may be added in sequence without losing accuracy


def total(x: Array, axes: tuple[int, ...]) -> Array:
    """The sum over sorted `axes`, which are kept with size 1."""
    shape = x.shape
    count = math.prod([shape[axis] for axis in axes])
    if x.dtype != FLOAT16 and (x.dtype != FLOAT32 or count <= _BLOCK or x.size == 0):
        return np.add.reduce(x, axes, keepdims=True)
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    partial = x
    if x.dtype == FLOAT32 and x.flags.c_contiguous:
        first = axes[-1]  # becomes the start of the last run of adjacent reduced axes
        while first - 1 in axes:
            first -= 1
        length, after = math.prod(shape[first : axes[-1] + 1]), math.prod(shape[axes[-1] + 1 :])
        partial = _sum_middle(x.reshape(*shape[:first], length, after))
        axes = tuple(axis for axis in axes if axis <= first)
        if count == length == partial.shape[-2] * length:
            return partial.reshape(kept)
    wide = np.add.reduce(partial, axes, FLOAT64)
    return np.asarray(wide, x.dtype).reshape(kept)


def _sum_middle(x: Array) -> Array:
    """Partial sums over axis -2, of about `_BLOCK` terms each unless NumPy can add pairwise."""
    *before, length, after = x.shape
    if after == 1 or length <= _BLOCK:
        return np.add.reduce(x, -2, keepdims=True)
    rows = length // _BLOCK
    blocks = x[..., : rows * _BLOCK, :].reshape(*before, _BLOCK, rows, after)
    partial: Array = np.add.reduce(blocks, -3)
    if length % _BLOCK:
        partial[..., 0, :] += np.add.reduce(x[..., rows * _BLOCK :, :], -2)
    return partial
