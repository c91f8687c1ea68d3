"""Taking a call's arguments apart, and putting its results together."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.complex_values import TAKE_A_PART, is_complex
from symgraph.core.dtypes import FLOAT16, FLOAT32, DType, accumulator, as_dtype
from symgraph.core.errors import DataTypeError
from symgraph.core.size_formulas import SizeFormula
from symgraph.core.sizes import Size
from symgraph.core.variable import SDVariable
from symgraph.dispatch.complex_numbers.variable import ComplexVariable
from symgraph.dispatch.functions.arguments import variables
from symgraph.ops.primitives.elementwise import cast

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

# For each of NumPy's functions, `rule(sd, *arguments, **options)`.
RULES: dict[Any, Callable[..., Any]] = {}


def part(value: Any, name: str) -> Any:
    """The "real" or "imag" part. A list stays one, and a number still adapts to its neighbours."""
    if isinstance(value, list | tuple):
        return [part(item, name) for item in value]
    if isinstance(value, Size | SizeFormula):
        return value if name == "real" else np.imag(getattr(value, "model", 0))
    if isinstance(value, SDVariable) and value.dtype == FLOAT16:
        value = cast(value, FLOAT32)  # no complex dtype is narrower
    return None if value is None else getattr(np, name)(value)


def part_dtype(dtype: DTypeLike) -> DType:
    """The dtype of each part of a complex dtype."""
    if np.dtype(dtype).kind != "c":
        raise DataTypeError(f"{np.dtype(dtype)} cannot hold a complex value: {TAKE_A_PART}")
    return as_dtype(np.empty(0, dtype).real.dtype)


def split(sd: SameDiff, *values: Any) -> list[list[SDVariable]]:
    """The two parts of each complex value and the one of each real value, all in one dtype."""
    names = [("real", "imag") if is_complex(value) else ("real",) for value in values]
    given = [part(value, name) for value, own in zip(values, names, strict=True) for name in own]
    found = variables(sd, *given)
    dtype = accumulator(*(x.dtype for x in found))
    parts = (cast(x, dtype) for x in found)
    return [[next(parts) for _ in own] for own in names]


def as_complex(sd: SameDiff, *values: Any) -> list[ComplexVariable]:
    """The values in one dtype. A real one gets zeros, whose signs pick the side of a branch cut."""
    return [
        ComplexVariable(real, imag[0] if imag else real.imag, is_imaginary=is_imaginary(value))
        for value, (real, *imag) in zip(values, split(sd, *values), strict=True)
    ]


def is_imaginary(value: Any) -> bool:
    """Whether the value is known to have no real part, before any run."""
    if isinstance(value, ComplexVariable):
        return value._is_imaginary
    return isinstance(value, complex | np.complexfloating) and value.real == 0


def joined(real: Any, imag: Any) -> Any:
    """The result of a function from those for each part, which may be sequences."""
    if isinstance(real, list | tuple):
        return type(real)(map(joined, real, imag))
    dtype = accumulator(real.dtype, imag.dtype)
    return ComplexVariable(cast(real, dtype), cast(imag, dtype))
