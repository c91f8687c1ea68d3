"""The primitives that are not one NumPy call. `to_python` copies those that a formula uses.

Each takes the op's inputs, then the settings that a formula shows. None may call another.
"""

from typing import Any

import numpy as np
from scipy import linalg, special


def array(values: Any, shape: Any) -> Any:
    return np.reshape(values, shape)


def reshape(x: Any, shape: Any) -> Any:
    return np.reshape(x, shape)


def cast(x: Any, dtype: str) -> Any:
    return np.asarray(x).astype(dtype)


def concat(*parts: Any, axis: int) -> Any:
    return np.concatenate(parts, axis)


def pad(x: Any, starts: Any, steps: Any, shape: Any, fill: float = 0) -> Any:
    result = np.full(shape, fill, np.result_type(x))
    grid = zip(starts, steps, np.shape(x), strict=True)
    result[np.ix_(*(start + step * np.arange(count) for start, step, count in grid))] = x
    return result


def check_index(x: Any, size: int, is_label: bool = False) -> Any:
    return np.where(x < 0, x + size, x)


def scatter_along_axis(x: Any, indices: Any, axis: int, size: int) -> Any:
    result = np.zeros((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)
    places = list(np.indices(x.shape, sparse=True))
    places[axis] = indices
    np.add.at(result, tuple(places), x)
    return result


def polygamma(x: Any, order: int = 0) -> Any:
    return special.polygamma(order, x)


def logdet(x: Any) -> Any:
    return np.linalg.slogdet(x)[1]


def triangular_solve(a: Any, b: Any, lower: bool = True) -> Any:
    return linalg.solve_triangular(a, b, lower=lower)
