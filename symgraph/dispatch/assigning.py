"""What an array holds after `x[key] = value`, as a new variable."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.errors import ShapeError
from symgraph.core.variable import SDVariable
from symgraph.dispatch.complex_numbers.variable import ComplexVariable
from symgraph.dispatch.functions.arguments import in_dtype, variable, variables

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def as_node(sd: SameDiff, array: Any) -> SDVariable | ComplexVariable:
    if isinstance(array, np.ndarray) and array.dtype.kind == "c":
        return ComplexVariable(variable(sd, array.real), variable(sd, array.imag))
    return array if isinstance(array, ComplexVariable) else variable(sd, array)


def assigned(sd: SameDiff, array: Any, key: Any, value: Any) -> SDVariable | ComplexVariable:
    x = as_node(sd, array)
    if isinstance(x, SDVariable):
        return _assigned(sd, x, key, value)
    if isinstance(value, list | tuple):
        value = np.stack(value)
    real = _assigned(sd, x.real, key, np.real(value))
    return ComplexVariable(real, _assigned(sd, x.imag, key, np.imag(value)))


def _is_whole_axis(part: Any) -> bool:
    return isinstance(part, slice) and part.start is part.stop is part.step is None


def _assigned(sd: SameDiff, x: SDVariable, key: Any, given: Any) -> SDVariable:
    value = in_dtype(variables(sd, x, given)[1], x.dtype)
    is_mask = isinstance(key, SDVariable | np.ndarray) and key.dtype == bool
    if is_mask and not value.ndim and key.shape == x.shape:
        return sd.where(key, value, x)
    parts = key if isinstance(key, tuple) else (key,)
    axes = [axis for axis, part in enumerate(parts) if not _is_whole_axis(part)]
    is_simple = len(axes) == 1 and type(parts[axes[0]]) in (int, slice)
    if is_simple and len(parts) <= x.ndim:
        axis, whole = axes[0], x
        places = sd.range(x.shape[axis])[parts[axis]]
    else:
        # Indexing the elements' own positions applies all of NumPy's rules for keys.
        axis, whole = 0, x.reshape(-1)
        places = sd.range(x.size).reshape(x.shape)[key]
    shape = (*whole.shape[:axis], *places.shape, *whole.shape[axis + 1 :])
    if extra := value.shape[: max(value.ndim - len(shape), 0)]:
        if any(size != 1 for size in extra):
            raise ShapeError(f"{value.describe()} does not fit a part of shape {shape}")
        value = value.reshape(value.shape[len(extra) :])
    result = sd.scatter_update(whole, places, value, axis)
    return result if whole is x else result.reshape(x.shape)
