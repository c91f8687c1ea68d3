"""`numpy.fft`. A complex result is a `ComplexVariable`."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.shapes import (
    Axes,
    normalize_axes,
    normalize_axis,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.complex_numbers.variable import ComplexVariable
from symgraph.dispatch.functions.arguments import (
    choose,
    entry,
    unsupported,
)
from symgraph.dispatch.functions.shaping import roll
from symgraph.dispatch.table import implements

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

_KINDS = ("fft", "ifft", "rfft", "irfft")


def _shift(sign: int, sd: SameDiff, x: SDVariable, axes: Axes = None) -> SDVariable:
    axes = normalize_axes(axes, x.ndim)
    return roll(sd, x, [sign * (x.shape[axis] // 2) for axis in axes], axes)


entry(np.fft.fftshift)(functools.partial(_shift, 1))
entry(np.fft.ifftshift)(functools.partial(_shift, -1))


def _transform(
    kind: str, sd: SameDiff, a: Any, n: int | None = None, axis: int = -1, norm: str | None = None
) -> Any:
    choose("norm", norm, (None, "backward", "ortho", "forward"))
    if isinstance(a, ComplexVariable):
        if kind == "rfft":
            raise unsupported("a complex signal", "use np.fft.fft, or take its .real")
        x = sd.stack([a.real, a.imag], -1)
    else:
        x = a if kind == "rfft" else sd.stack([a, sd.zeros_like(a)], -1)
    axis = normalize_axis(axis, a.ndim)
    result = getattr(sd.math, kind)(x, n, axis)
    if norm not in (None, "backward"):
        count = (a.shape[axis] if n is None else n) if kind == "rfft" else result.shape[axis]
        length = sd.scalar(count, result.dtype)
        factor = length if norm == "forward" else sd.math.sqrt(length)
        result = result * factor if kind.startswith("i") else result / factor
    return result if kind == "irfft" else ComplexVariable(result[..., 0], result[..., 1])


def _over_axes(
    kind: str,
    usual: Axes,
    sd: SameDiff,
    a: Any,
    s: Any = None,
    axes: Axes = None,
    norm: str | None = None,
) -> Any:
    """The real transform is that of the last axis, which goes first forwards and last backwards."""
    usual = usual or tuple(range(-(a.ndim if s is None else len(s)), 0))
    chosen = normalize_axes(usual if axes is None else axes, a.ndim)
    lengths = [None if n == -1 else n for n in ([None] * len(chosen) if s is None else s)]
    kinds = [kind.replace("r", "")] * (len(chosen) - 1) + [kind]
    steps = [*zip(kinds, lengths, chosen, strict=True)]
    for step, length, axis in steps[::-1] if kind == "rfft" else steps:
        a = _transform(step, sd, a, length, axis, norm)
    return a


TRANSFORMS = [getattr(np.fft, kind + ending) for kind in _KINDS for ending in ("", "2", "n")]
for _kind in _KINDS:
    implements(getattr(np.fft, _kind))(functools.partial(_transform, _kind))
    implements(getattr(np.fft, f"{_kind}2"))(functools.partial(_over_axes, _kind, (-2, -1)))
    implements(getattr(np.fft, f"{_kind}n"))(functools.partial(_over_axes, _kind, None))
