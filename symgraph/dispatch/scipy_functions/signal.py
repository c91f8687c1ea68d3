"""The convolutions and linear filters of `scipy.signal`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import fft, signal

from symgraph.core import sizes
from symgraph.core.dtypes import floating, is_floating
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import Axes, normalize_axes, normalize_axis, with_size
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    as_floating,
    choose,
    entry,
    known,
    with_rank,
)
from symgraph.dispatch.sliding import correlated
from symgraph.dispatch.table import ENTRIES, NEAREST
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import broadcast_to, move_axis, slice_axis

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

_BOUNDARIES = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}
# Beyond this many elements in the kernel, the Fourier transform is faster than sliding.
_SMALL_KERNEL = 128


def _result_sizes(
    in1: SDVariable, in2: SDVariable, mode: str, axes: Axes = None
) -> dict[int, Extent]:
    """The size of each convolved axis. The mode keeps that many from the middle of the full one."""
    choose("mode", mode, ("full", "same", "valid"))
    if in1.ndim != in2.ndim or not in1.ndim or 0 in (*in1.shape, *in2.shape):
        raise ShapeError("needs two arrays that are not empty, with equally many axes")
    pairs = {axis: (in1.shape[axis], in2.shape[axis]) for axis in normalize_axes(axes, in1.ndim)}
    if mode != "valid":
        return {axis: n + m - 1 if mode == "full" else n for axis, (n, m) in pairs.items()}
    return {axis: sizes.maximum(n, m) - sizes.minimum(n, m) + 1 for axis, (n, m) in pairs.items()}


def _nested(in1: SDVariable, in2: SDVariable, axes: Iterable[int]) -> SDVariable:
    """`in1`, checked to hold `in2` or to fit into it, as the mode "valid" needs."""
    excesses = [in1.shape[axis] - in2.shape[axis] for axis in axes]
    if len(excesses) < 2:
        return in1
    over, under = (sizes.total(sizes.maximum(s * e, 0) for e in excesses) for s in (1, -1))
    misfit = sizes.minimum(over, under)
    rule = "in the mode 'valid', one array must be at least as large on every axis"
    if isinstance(misfit, int) and misfit:
        raise ShapeError(rule)
    return expect_shape(in1, with_size(in1.shape, 0, in1.shape[0] + misfit), f"{rule}, so in1")


def _is_small(x: SDVariable) -> bool:
    return isinstance(x.size, int) and x.size <= _SMALL_KERNEL


def _direct(
    sd: SameDiff,
    x: SDVariable,
    kernel: SDVariable,
    mode: str,
    boundary: str = "constant",
    fill: Any = 0,
    *,
    leans_late: bool = False,
) -> SDVariable:
    """The convolution. `leans_late` says which half an odd number of dropped elements favours."""
    counts, margins = _result_sizes(x, kernel, mode), []
    if mode == "valid":  # only a larger kernel reaches past the edge, and must find nothing there
        x, boundary, fill = _nested(x, kernel, counts), "constant", 0
    for axis, count in counts.items():
        n, m = x.shape[axis], kernel.shape[axis]
        start = (n + m - 1 - count + int(leans_late)) // 2
        margins.append((m - 1 - start, start + count - n))
    return correlated(sd, x, sd.reverse(kernel), margins, boundary, fill)


@entry(signal.fftconvolve, signal.oaconvolve)
def fftconvolve(
    sd: SameDiff, in1: SDVariable, in2: SDVariable, mode: str = "full", axes: Axes = None
) -> SDVariable:
    counts = _result_sizes(in1, in2, mode, axes)
    if mode == "valid":
        in1 = _nested(in1, in2, [a for a in counts if 1 not in (in1.shape[a], in2.shape[a])])
    lengths = {axis: in1.shape[axis] + in2.shape[axis] - 1 for axis in counts}
    padded = [fft.next_fast_len(n, True) if isinstance(n, int) else n for n in lengths.values()]
    dtype = floating(np.result_type(in1.dtype, in2.dtype))
    first, second = (
        ENTRIES[np.fft.rfftn](sd, cast(x, dtype), padded, [*counts]) for x in (in1, in2)
    )
    result: SDVariable = ENTRIES[np.fft.irfftn](sd, first * second, padded, [*counts])
    for axis, size in enumerate(result.shape):
        count = counts.get(axis, in1.shape[axis] if mode == "same" else size)
        result = slice_axis(result, axis, (lengths.get(axis, size) - count) // 2, count)
    return result


@entry(signal.convolve)
def convolve(
    sd: SameDiff, in1: SDVariable, in2: SDVariable, mode: str = "full", method: str = "auto"
) -> SDVariable:
    choose("method", method, ("auto", "direct", "fft"))
    if mode != "same" and _is_small(in1) and not _is_small(in2):
        in1, in2 = in2, in1
    wants_transform = method == "fft" or (method == "auto" and not _is_small(in2))
    if wants_transform and is_floating(np.result_type(in1.dtype, in2.dtype)):
        return fftconvolve(sd, in1, in2, mode)
    return _direct(sd, in1, in2, mode)


@entry(signal.correlate)
def correlate(
    sd: SameDiff, in1: SDVariable, in2: SDVariable, mode: str = "full", method: str = "auto"
) -> SDVariable:
    return convolve(sd, in1, sd.reverse(in2), mode, method)


def _on_matrices(
    correlates: bool,
    sd: SameDiff,
    in1: SDVariable,
    in2: SDVariable,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: Any = 0,
) -> SDVariable:
    choose("boundary", boundary, _BOUNDARIES)
    if in1.ndim != 2:
        raise ShapeError("needs two matrices")
    kernel = sd.reverse(in2) if correlates else in2
    return _direct(sd, in1, kernel, mode, _BOUNDARIES[boundary], fillvalue, leans_late=correlates)


entry(signal.convolve2d)(partial(_on_matrices, False))
entry(signal.correlate2d)(partial(_on_matrices, True))


def _recursion(sd: SameDiff, feedback: SDVariable, drive: SDVariable) -> SDVariable:
    """The `y` along the last axis with `y[n] = drive[n] - sum(feedback[k] * y[n - 1 - k])`."""
    weights = [feedback[k] for k in range(known(feedback.shape[0], "the size of a"))]

    def step(past: tuple[SDVariable, ...], y: SDVariable) -> tuple[Any, SDVariable]:
        for weight, earlier in zip(weights, past, strict=True):
            y = y - weight * earlier
        return (y, *past[:-1]), y

    rest = broadcast_to(sd.scalar(0, drive.dtype), drive.shape[:-1])
    return move_axis(sd.scan(step, (rest,) * len(weights), move_axis(drive, -1, 0))[1], 0, -1)


@entry(signal.lfilter)
def lfilter(
    sd: SameDiff,
    b: SDVariable,
    a: SDVariable,
    x: SDVariable,
    axis: int = -1,
    zi: SDVariable | None = None,
) -> Any:
    if a.ndim > 1 or b.ndim > 1 or 0 in (*a.shape, *b.shape):
        raise ShapeError("the coefficients must be vectors that are not empty")
    dtype = floating(np.result_type(*(v.dtype for v in (b, a, x, zi) if v is not None)))
    b, a = cast(with_rank(b, 1), dtype), cast(with_rank(a, 1), dtype)
    axis = normalize_axis(axis, x.ndim)
    b, a, x = b / a[0], a / a[0], move_axis(x, axis, -1)
    steps = x.shape[-1]
    delays = 0 if zi is None else sizes.maximum(a.shape[0], b.shape[0]) - 1

    def through(taps: SDVariable, samples: SDVariable) -> SDVariable:
        return correlated(sd, samples, taps[::-1], [(taps.shape[0] - 1, delays)])

    drive = through(b, x)
    if zi is not None:
        if zi.ndim != x.ndim:
            raise ShapeError(f"zi must have as many axes as x, which has {x.ndim}")
        state = move_axis(expect_shape(zi, with_size(zi.shape, axis, delays), "zi"), axis, -1)
        state = broadcast_to(state, (*x.shape[:-1], delays))
        drive = drive + sd.nn.pad(state, [(0, 0)] * (x.ndim - 1) + [(0, steps)])
    y = slice_axis(drive, x.ndim - 1, 0, steps)
    if a.shape != (1,):
        y = _recursion(sd, a[1:], y)
    if zi is None:
        return move_axis(y, -1, axis)
    # The state is what the samples so far add to the steps after the last.
    state = slice_axis(drive - through(a, y), x.ndim - 1, steps, delays)
    return move_axis(y, -1, axis), move_axis(state, -1, axis)


def _settled(sd: SameDiff, b: SDVariable, a: SDVariable, x: SDVariable) -> SDVariable:
    """`lfilter` along the last axis, as if `x` had been at its first value for ever."""
    start = x[..., :1]
    return lfilter(sd, b, a, x - start) + start * (b.sum() / a.sum())  # type: ignore[no-any-return]


@entry(signal.filtfilt)
def filtfilt(
    sd: SameDiff,
    b: SDVariable,
    a: SDVariable,
    x: SDVariable,
    axis: int = -1,
    padtype: str | None = "odd",
    padlen: int | None = None,
    method: Fixed = "pad",
    irlen: Fixed = None,
) -> SDVariable:
    choose("padtype", padtype, ("odd", "even", "constant", None))
    axis = normalize_axis(axis, x.ndim)
    x = move_axis(as_floating(x), axis, -1)
    if padlen is None:
        padlen = 3 * max(known(a.size, "the size of a"), known(b.size, "the size of b"))
    edge, steps, extended = padlen if padtype else 0, x.shape[-1], x
    if edge < 0 or (isinstance(steps, int) and steps <= edge):
        raise ShapeError(f"x must be longer than padlen, which is {edge} and cannot be negative")
    if edge:
        reach = np.arange(1, edge + 1) * (padtype != "constant")
        before, after = x[..., reach[::-1]], x[..., -1 - reach]
        if padtype == "odd":
            before, after = 2 * x[..., :1] - before, 2 * x[..., -1:] - after
        extended = sd.concat([before, x, after], -1)
    y = _settled(sd, b, a, _settled(sd, b, a, extended)[..., ::-1])[..., ::-1]
    return move_axis(slice_axis(y, x.ndim - 1, edge, steps), -1, axis)


NEAREST.update(
    {
        signal.sosfilt: "Use lfilter once for each section.",
        signal.savgol_filter: "Use convolve with the kernel that savgol_coeffs gives.",
    }
)
