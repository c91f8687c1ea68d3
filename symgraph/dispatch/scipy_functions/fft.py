"""`scipy.fft`, by the entries of `numpy.fft`. Overwriting and workers have no effect."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import fft

from symgraph.core.shapes import Axes
from symgraph.dispatch.complex_numbers.parts import RULES
from symgraph.dispatch.functions.arguments import Fixed, entry
from symgraph.dispatch.table import ENTRIES

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _on_one_axis(
    name: str,
    sd: SameDiff,
    x: Any,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: Fixed = None,
) -> Any:
    return ENTRIES[getattr(np.fft, name)](sd, x, n, axis, norm)


def _on_axes(
    name: str,
    sd: SameDiff,
    x: Any,
    s: Any = None,
    axes: Axes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: Fixed = None,
) -> Any:
    return ENTRIES[getattr(np.fft, name)](sd, x, s, axes, norm)


def _shift(name: str, sd: SameDiff, x: Any, axes: Axes = None) -> Any:
    return getattr(np.fft, name)(x, axes)


def _register(name: str, define: Any) -> None:
    """The entries of `numpy.fft` take complex values too."""
    RULES[getattr(fft, name)] = entry(getattr(fft, name))(partial(define, name))


for _kind in ("fft", "ifft", "rfft", "irfft"):
    _register(_kind, _on_one_axis)
    _register(f"{_kind}2", _on_axes)
    _register(f"{_kind}n", _on_axes)
_register("fftshift", _shift)
_register("ifftshift", _shift)
