"""The supported dtypes, and turning what users pass into arrays of them."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from symgraph.core.errors import DataTypeError, ShapeError

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT16: DType = np.dtype(np.float16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)

SUPPORTED = {
    np.dtype(code): np.dtype(code)
    for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "e", "f", "d"]
}


def as_dtype(dtype: DTypeLike) -> DType:
    """The supported dtype that `dtype` names, in this machine's byte order."""
    try:
        if dtype is not None:
            if isinstance(dtype, np.dtype) and dtype in SUPPORTED:
                return SUPPORTED[dtype]
            return SUPPORTED[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError, ValueError, SyntaxError):
        pass
    raise DataTypeError(f"{dtype!r} is not a supported dtype: use bool, an integer or a float type")


def is_floating(dtype: DType) -> bool:
    return dtype.kind == "f"


def accumulator(*dtypes: DType) -> DType:
    """The floating dtype in which statistics of these dtypes are taken: at least float32."""
    return np.result_type(*dtypes, FLOAT32)


def floating(*dtypes: DType) -> DType:
    """The promotion of the floating dtypes among these, or float64 if there are none."""
    return np.result_type(*(list(filter(is_floating, dtypes)) or [FLOAT64]))


def require_kind(dtype: DType, kinds: str, what: str) -> None:
    """Refuse a dtype whose NumPy kind is not in `kinds`."""
    if dtype.kind not in kinds:
        words = {"f": "floating", "i": "integer", "b": "bool"}
        wanted = " or ".join(words[kind] for kind in kinds if kind in words)
        raise DataTypeError(f"{what} must be {wanted}, not {dtype}")


def _has_masked_elements(value: object, depth: int = 64) -> bool:
    """`np.asarray` would drop their mask. Past NumPy's most axes, it refuses the value anyway."""
    if not isinstance(value, list | tuple):
        return bool(np.ma.is_masked(value)) if isinstance(value, np.ndarray) else False
    is_flat = set(map(type, value)) <= {float, int, bool}
    return depth > 0 and not is_flat and any(_has_masked_elements(v, depth - 1) for v in value)


def as_array(value: object, what: str) -> Array:
    """`value` as an array of a supported dtype; no copy is made if it already is one."""
    if "numpy.ma" in sys.modules and _has_masked_elements(value):
        raise DataTypeError(f"{what} has masked elements: fill them first")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ShapeError(f"{what} is not a rectangular array: {error}") from None
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise DataTypeError(f"{what} must hold real numbers or bools, not {array.dtype}")
    return array.astype(as_dtype(array.dtype), copy=False)


def convert(value: object, dtype: DType, what: str) -> Array:
    """`value` as an array of `dtype`, if that loses nothing but floating-point precision."""
    array = as_array(value, what)
    if array.dtype == dtype or array.size == 0:
        return array.astype(dtype, copy=False)
    if array.dtype.kind not in {"f": "fiub", "b": "b"}.get(dtype.kind, "iub"):
        raise DataTypeError(f"{what} must be {dtype}, not {array.dtype}; cast it if you mean to")
    with np.errstate(over="ignore"):
        result = array.astype(dtype)
    if not np.can_cast(array.dtype, dtype):
        lost = np.isinf(result) & np.isfinite(array) if is_floating(dtype) else result != array
        if lost.any():
            raise DataTypeError(f"{what} holds {array[lost][0]}, which does not fit in {dtype}")
    return result


def storable(
    value: object,
    dtype: DTypeLike | None,
    what: str,
    default: DType = FLOAT32,
    *,
    trained: bool = False,
) -> Array:
    """A private copy of `value`. Python floats take the `default` dtype; arrays keep their own.

    What is trained must be floating, so there Python integers take it too.
    """
    array = as_array(value, what)
    if dtype is None:
        is_python = type(value) in (int, float, list, tuple)
        dtype = default if is_python and (trained or array.dtype == FLOAT64) else array.dtype
    if trained:
        require_kind(as_dtype(dtype), "f", f"{what}, which is trained (sd.constant is not),")
    return np.array(convert(array, as_dtype(dtype), what), order="C")
