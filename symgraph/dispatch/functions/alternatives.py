"""The nearest way, for the functions that have no entry."""

from typing import Any

import numpy as np

from symgraph.dispatch.table import NEAREST

_WAYS: list[tuple[list[Any], str]] = [
    (
        [np.linalg.eig, np.linalg.eigvals, np.roots],
        "No op finds complex eigenvalues: for a symmetric matrix, use np.linalg.eigh.",
    ),
    (
        [np.fill_diagonal],
        "A variable cannot be written into: sd.linalg.set_diag gives a new one.",
    ),
    (
        [np.put, np.put_along_axis, np.putmask, np.place],
        "A variable cannot be written into: np.where or sd.scatter_update gives a new one.",
    ),
    (
        [np.copyto],
        "A variable cannot be written into, nor an array filled with one, as by np.full: "
        "use np.broadcast_to(variable, shape) or np.where.",
    ),
    ([np.piecewise], "Use np.select or np.where."),
    ([np.histogram], "Use np.bincount of np.digitize."),
    ([np.unique], "np.sort brings equal elements together, and np.bincount counts them."),
    ([np.nanargmax], "Use np.argmax(np.where(np.isnan(x), -np.inf, x))."),
    ([np.nanargmin], "Use np.argmin(np.where(np.isnan(x), np.inf, x))."),
    ([np.emath.sqrt, np.emath.log, np.emath.power], "Use NumPy's own function of x + 0j."),
    ([np.polymul], "Use np.convolve."),
]
NEAREST.update({function: way for functions, way in _WAYS for function in functions})
