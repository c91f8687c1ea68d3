"""The nearest way, for the functions that have no entry."""

from typing import Any

import numpy as np

from symgraph.dispatch.table import NEAREST

_WAYS: list[tuple[list[Any], str]] = [
    (
        [np.linalg.eig, np.linalg.eigvals, np.roots],
        "A graph has no complex dtype: for a symmetric matrix, use np.linalg.eigh.",
    ),
    (
        [np.fill_diagonal],
        "A variable cannot be written into: sd.linalg.set_diag gives a new one.",
    ),
    (
        [np.put, np.put_along_axis, np.putmask, np.place, np.copyto],
        "A variable cannot be written into: np.where or sd.scatter_update gives a new one.",
    ),
    ([np.apply_along_axis], "sd.vmap applies a function to each slice."),
    ([np.piecewise, np.choose], "Use np.select or np.where."),
    ([np.histogram], "Use np.bincount of np.digitize."),
    ([np.unique], "np.sort brings equal elements together, and np.bincount counts them."),
    ([np.logspace, np.geomspace], "Use np.exp of np.linspace."),
    ([np.nanargmax, np.nanargmin], "Use np.argmax or np.argmin of np.nan_to_num."),
    ([np.array_equal], "Use np.all(a == b)."),
    ([np.polymul], "Use np.convolve."),
]
NEAREST.update({function: way for functions, way in _WAYS for function in functions})
