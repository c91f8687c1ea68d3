"""`Spectrum`: what `np.fft` gives for a variable, since a graph has no complex dtype."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.sizes import Shape
from symgraph.core.variable import SDVariable
from symgraph.dispatch.table import ENTRIES

_WAY = "take its .real, .imag, np.abs or np.angle, which are variables"


class Spectrum(NDArrayOperatorsMixin):
    """Complex numbers, as the two variables `real` and `imag`, which have one shape."""

    wraps_variables = True

    def __init__(self, real: SDVariable, imag: SDVariable) -> None:
        self.real, self.imag = real, imag

    @property
    def shape(self) -> Shape:
        return self.real.shape

    @property
    def ndim(self) -> int:
        return self.real.ndim

    def __len__(self) -> int:
        return len(self.real)

    def __repr__(self) -> str:
        return f"<Spectrum of {self.real.describe()} and {self.imag.describe()}>"

    def __getitem__(self, key: Any) -> Spectrum:
        return Spectrum(self.real[key], self.imag[key])

    def conj(self) -> Spectrum:
        return Spectrum(self.real, -self.imag)

    conjugate = conj

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a complex spectrum has no attribute {name!r}: {_WAY}")

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise UnsupportedOperationError(f"a complex spectrum is no array or variable: {_WAY}")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        target = options.pop("out", (self,))[0]  # `z *= 2` makes a new spectrum, as for a variable
        if method != "__call__" or options or target is not self or ufunc not in _UFUNCS:
            raise _refusal(ufunc)
        return self.real.graph.journal.run(_UFUNCS[ufunc], *inputs)

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        if not given or given[0] is not self:
            raise _refusal(function)
        return self.real.graph.journal.run(self._applied, function, given[1:], options)

    def _applied(self, function: Any, arguments: Any, options: Any) -> Any:
        if function in _LINEAR and not {"initial", "out"} & options.keys():
            return Spectrum(*(function(x, *arguments, **options) for x in (self.real, self.imag)))
        if function.__module__ == "numpy.fft" and function in ENTRIES:
            return ENTRIES[function](self.real.sd, self, *arguments, **options)
        if function not in _PARTS:
            raise _refusal(function)
        return _PARTS[function](self, *arguments, **options)


def _refusal(function: Any) -> UnsupportedOperationError:
    return UnsupportedOperationError(f"this use of {function.__name__} takes no spectrum: {_WAY}")


def _is_complex(x: Any) -> bool:
    return isinstance(x, Spectrum) or (not isinstance(x, SDVariable) and np.iscomplexobj(x))


def _parts(x: Any) -> tuple[Any, Any]:
    return (x.real, x.imag) if _is_complex(x) else (x, np.zeros_like(x) if np.ndim(x) else 0)


def _sum(combine: np.ufunc) -> Callable[[Any, Any], Spectrum]:
    return lambda x, y: Spectrum(*map(combine, _parts(x), _parts(y)))


def _multiply(x: Any, y: Any) -> Spectrum:
    if not _is_complex(x):
        x, y = y, x
    if not _is_complex(y):
        return Spectrum(x.real * y, x.imag * y)
    return Spectrum(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real)


def _divide(x: Any, y: Any) -> Spectrum:
    if not _is_complex(y):
        return Spectrum(x.real / y, x.imag / y)
    size = abs(y)  # dividing by it twice never forms its square, which could overflow
    return _divide(_multiply(x, (y / size).conjugate()), size)


def _angle(z: Spectrum, deg: bool = False) -> Any:
    angle = np.arctan2(z.imag, z.real)
    return np.degrees(angle) if deg else angle


_UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: _sum(np.add),
    np.subtract: _sum(np.subtract),
    np.multiply: _multiply,
    np.divide: _divide,
    np.negative: lambda z: Spectrum(-z.real, -z.imag),
    np.conjugate: Spectrum.conj,
    np.absolute: lambda z: z.real.sd.norm2(z.real.sd.stack([z.real, z.imag], -1), -1),
}
_PARTS: dict[Any, Callable[..., Any]] = {
    np.real: lambda z: z.real,
    np.imag: lambda z: z.imag,
    np.angle: _angle,
}
_LINEAR = (
    *(np.sum, np.mean, np.roll, np.flip, np.reshape, np.transpose),
    *(np.fft.fftshift, np.fft.ifftshift),
)
