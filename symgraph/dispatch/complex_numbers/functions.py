"""The functions that follow no general rule."""

from __future__ import annotations

import inspect
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.shapes import Axes, normalize_axes
from symgraph.core.sizes import product
from symgraph.core.variable import SDVariable
from symgraph.dispatch.complex_numbers.parts import RULES, as_complex, part_dtype
from symgraph.dispatch.complex_numbers.variable import ComplexVariable
from symgraph.dispatch.functions import elements, fourier
from symgraph.dispatch.table import ENTRIES

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _angle(sd: SameDiff, z: ComplexVariable, deg: bool = False) -> Any:
    angle = np.arctan2(z.imag, z.real)
    return np.degrees(angle) if deg else angle


def _full_like(sd: SameDiff, a: Any, fill_value: Any, dtype: Any = None, **options: Any) -> Any:
    dtype = part_dtype(a.dtype if dtype is None else dtype)
    [z] = as_complex(sd, fill_value)
    parts = (elements.full_like_(sd, a.real, x, dtype, **options) for x in (z.real, z.imag))
    return ComplexVariable(*parts)


def _products(sd: SameDiff, rows: Any, keeps_each: bool) -> ComplexVariable:
    """The product along the first axis, or the running products."""

    def step(total: Any, row: Any) -> Any:
        z = ComplexVariable(*total) * ComplexVariable(*row)
        return (z.real, z.imag), (z.real, z.imag) if keeps_each else None

    one = _full_like(sd, rows, 1, shape=rows.shape[1:])
    last, each = sd.scan(step, (one.real, one.imag), (rows.real, rows.imag))
    return ComplexVariable(*(each if keeps_each else last))


def _prod(sd: SameDiff, a: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    axes = normalize_axes(axis, a.ndim)
    rows = np.moveaxis(a, axes, range(len(axes)))
    count, kept = product(rows.shape[: len(axes)]), rows.shape[len(axes) :]
    result: Any = _products(sd, rows.reshape((count, *kept)), keeps_each=False)
    return np.expand_dims(result, axes) if keepdims else result


def _cumprod(sd: SameDiff, a: Any, axis: int | None = None) -> Any:
    rows = a.ravel() if axis is None else np.moveaxis(a, axis, 0)
    result: Any = _products(sd, rows, keeps_each=True)
    return np.moveaxis(result, 0, axis or 0)


def _spread(function: Any, combine: Any, sd: SameDiff, a: Any, *rest: Any, **options: Any) -> Any:
    """The variances of the parts add up."""
    mean = options.pop("mean", None)
    return combine(
        *(
            ENTRIES[function](
                sd, take(a), *rest, **options, mean=mean if mean is None else take(mean)
            )
            for take in (np.real, np.imag)
        )
    )


def _polyval(sd: SameDiff, p: Any, x: Any) -> Any:
    # A list of Python numbers adapts to `x`, as each of them would.
    z, *terms = as_complex(sd, x, *p)
    return reduce(lambda total, term: total * z + term, terms, np.zeros_like(z))


def _isclose(sd: SameDiff, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    z, w = as_complex(sd, a, b)
    return ((abs(z - w) <= atol + rtol * abs(w)) & np.isfinite(w)) | (z == w)


def _at_least(function: Any, sd: SameDiff, *arrays: Any) -> Any:
    if len(arrays) > 1:
        return tuple(map(function, arrays))
    [z] = as_complex(sd, *arrays)
    return ComplexVariable(function(z.real), function(z.imag))


def _made(function: Any, sd: SameDiff, *arguments: Any, **options: Any) -> ComplexVariable:
    """A function that makes real values, such as `np.zeros`, with a complex dtype."""
    bound = inspect.signature(ENTRIES[function]).bind(sd, *arguments, **options)
    bound.apply_defaults()
    bound.arguments["dtype"] = part_dtype(bound.arguments["dtype"])
    return as_complex(sd, ENTRIES[function](*bound.args, **bound.kwargs))[0]


def _by_dtype(function: Any, sd: SameDiff, *values: Any) -> Any:
    return function(
        *(
            np.empty(0, x.dtype) if isinstance(x, SDVariable | ComplexVariable) else x
            for x in values
        )
    )


RULES.update(
    {
        np.real: lambda sd, val: val.real,
        np.imag: lambda sd, val: val.imag,
        np.angle: _angle,
        np.ndim: lambda sd, a: a.ndim,
        np.shape: lambda sd, a: a.shape,
        np.size: lambda sd, a, axis=None: np.size(a.real, axis),
        np.full_like: _full_like,
        np.ones_like: lambda sd, a, dtype=None, **options: _full_like(sd, a, 1, dtype, **options),
        np.prod: _prod,
        np.cumprod: _cumprod,
        np.var: partial(_spread, np.var, np.add),
        np.std: partial(_spread, np.std, np.hypot),
        np.polyval: _polyval,
        np.isclose: _isclose,
        np.allclose: lambda sd, *arguments, **options: sd.all(_isclose(sd, *arguments, **options)),
    }
)
RULES.update({f: partial(_at_least, f) for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d)})
RULES.update({f: partial(_by_dtype, f) for f in (np.result_type, np.iscomplexobj, np.isrealobj)})
RULES.update({f: partial(_made, f) for f in (np.zeros, np.ones, np.empty, np.eye, np.identity)})
# The transforms take complex variables as they are.
RULES.update({f: ENTRIES[f] for f in fourier.TRANSFORMS})
