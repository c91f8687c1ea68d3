"""The part of `numpy.fft` that real numbers allow."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from symgraph.core.shapes import (
    Axes,
    normalize_axes,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    choose,
    entry,
)
from symgraph.dispatch.functions.shaping import roll
from symgraph.dispatch.table import NEAREST

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _shift(sign: int, sd: SameDiff, x: SDVariable, axes: Axes = None) -> SDVariable:
    axes = normalize_axes(axes, x.ndim)
    return roll(sd, x, [sign * (x.shape[axis] // 2) for axis in axes], axes)


entry(np.fft.fftshift)(functools.partial(_shift, 1))
entry(np.fft.ifftshift)(functools.partial(_shift, -1))


@entry(np.fft.irfft)
def irfft(
    sd: SameDiff,
    a: SDVariable,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Fixed = None,
) -> SDVariable:
    choose("norm", norm, (None, "backward", "ortho", "forward"))
    signal = sd.math.irfft(sd.stack([a, sd.zeros_like(a)], -1), n, axis)
    if norm in (None, "backward"):
        return signal
    length = sd.scalar(signal.shape[axis], signal.dtype)
    return signal * (length if norm == "forward" else sd.math.sqrt(length))


for _name in ("fft", "ifft", "rfft"):
    for _suffix in ("", "2", "n"):
        NEAREST[getattr(np.fft, _name + _suffix)] = (
            f"A graph has no complex dtype: sd.math.{_name} transforms one axis, and gives the "
            "real and imaginary parts along a last axis of size 2."
        )
