"""Recognising complex values. Graphs have none: `dispatch` computes with their two parts."""

import numpy as np

from symgraph.core.node_maker import NodeMaker

TAKE_A_PART = "take its .real, .imag, np.abs or np.angle, which are variables"

_REAL_NUMBERS = {bool, int, float}


def is_complex(value: object, depth: int = 64) -> bool:
    """Whether this is a complex number, array, variable or dtype, or a list that holds one.

    Lists are searched only as deep as NumPy's most axes, since one may hold itself.
    """
    if type(value) in _REAL_NUMBERS or isinstance(value, NodeMaker):
        return False
    if isinstance(value, list | tuple):
        is_plain = set(map(type, value)) <= _REAL_NUMBERS
        return depth > 0 and not is_plain and any(is_complex(item, depth - 1) for item in value)
    if isinstance(value, type):
        return issubclass(value, complex | np.complexfloating)
    dtype = getattr(value, "dtype", value)
    return dtype.kind == "c" if isinstance(dtype, np.dtype) else isinstance(value, complex)


def is_complex_dtype(dtype: object) -> bool:
    """As `is_complex`, where a string names a dtype and not a variable."""
    return dtype.startswith("complex") if isinstance(dtype, str) else is_complex(dtype)


def has_complex_option(options: dict[str, object]) -> bool:
    return any(map(is_complex, options.values())) or is_complex_dtype(options.get("dtype"))
