"""Fourier transforms, as matrix products. A last axis of size 2 holds complex numbers."""

from __future__ import annotations

import math

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64, INT64, accumulator
from symgraph.core.errors import ModelError
from symgraph.core.shapes import normalize_axis
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import Node, imports
from symgraph.interop.onnx.tensors import dtype_of
from symgraph.ops.control_flow import if_cond
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import move_axis, slice_axis


def _transform(x: SDVariable, length: Extent, is_inverse: bool, is_onesided: bool) -> SDVariable:
    """Along the axis before the last, which is cut or padded with zeros to `length`."""
    if x.shape[-1] not in (1, 2):
        raise ModelError(f"the last size must be 1 (real) or 2 (complex), not {x.shape[-1]}")
    sd, half, x = x.sd, length // 2 + 1, cast(x, accumulator(x.dtype))
    gives_real = is_inverse and is_onesided
    used = sizes.minimum(x.shape[-2], half if gives_real else length)
    x, steps = slice_axis(x, x.ndim - 2, 0, used), Arange.of(used, INT64, sd)[:, None]
    turns = steps * Arange.of(half if is_onesided and not is_inverse else length, INT64, sd)
    angles = cast(turns % length, FLOAT64) * (2 * math.pi if is_inverse else -2 * math.pi) / length
    weight = 1 / sd.scalar(length if is_inverse else 1, FLOAT64)
    if gives_real:  # a frequency also stands for its mirror image, unless it is its own
        weight = sd.where((2 * steps % length).eq(0), weight, 2 * weight)
    cosine, sine = (cast(wave(angles) * weight, x.dtype) for wave in (sd.math.cos, sd.math.sin))
    real, imaginary = x[..., 0] @ cosine, x[..., 0] @ sine
    if x.shape[-1] == 2:
        real, imaginary = real - x[..., 1] @ sine, imaginary + x[..., 1] @ cosine
    return sd.stack([real] if gives_real else [real, imaginary], -1)


@imports("DFT")
def fourier_transform(
    node: Node, x: SDVariable, length: SDVariable | None = None, axis: SDVariable | None = None
) -> SDVariable:
    is_inverse, is_onesided = node.attribute("inverse", 0), node.attribute("onesided", 0)

    def along_axis(position: int) -> SDVariable:
        position = normalize_axis(position, x.ndim)
        count = 2 * (x.shape[position] - 1) if is_inverse and is_onesided else x.shape[position]
        count = count if length is None else node.builder.sizes(length)[0]
        y = _transform(move_axis(x, position, x.ndim - 2), count, is_inverse, is_onesided)
        return move_axis(y, x.ndim - 2, position)

    if axis is None:
        return along_axis(node.attribute("axis", 1 if node.opset < 20 else -2))
    if (known := node.builder.numbers(axis)) is not None:
        return along_axis(known.item())
    # Only a run can tell the axis, so each has a branch. The lookup refuses any other.
    chosen = node.sd.gather(Arange.of(x.ndim, INT64, node.sd), axis.reshape(()))
    chosen = CheckIndex.of(chosen, x.ndim - 1)

    def from_axis(position: int) -> SDVariable:
        if position == x.ndim - 2:
            return along_axis(position)
        return if_cond(
            chosen.eq(position),
            lambda _: [along_axis(position)],
            lambda _: [from_axis(position + 1)],
        )[0]

    return from_axis(0)


@imports("STFT")
def short_time_transform(
    node: Node,
    x: SDVariable,
    hop: SDVariable,
    window: SDVariable | None = None,
    frame_length: SDVariable | None = None,
) -> SDVariable:
    sd, [step] = node.sd, node.builder.sizes(hop)
    x = x[..., None] if x.ndim == 2 else x  # PyTorch leaves out the axis of a real signal's parts
    if frame_length is not None:
        [length] = node.builder.sizes(frame_length)
    else:
        length = x.shape[1] if window is None else window.shape[0]
    starts = Arange.of((x.shape[1] - length) // step + 1, INT64, sd) * step
    frames = sd.gather(x, starts[:, None] + Arange.of(length, INT64, sd), 1)
    frames = frames if window is None else frames * window.reshape((length, 1))
    return _transform(frames, length, False, node.attribute("onesided", 1))


@imports("MelWeightMatrix")
def mel_weights(node: Node, *inputs: SDVariable) -> SDVariable:
    sd, [count], [length] = node.sd, *map(node.builder.sizes, inputs[:2])
    rate, *edges = (cast(value, FLOAT64) for value in inputs[2:])
    low, high = (sd.math.log1p(edge / 700) for edge in edges)  # the mel scale, up to a factor
    hertz = 700 * sd.math.expm1(
        low + Arange.of(count + 2, FLOAT64, sd) * (high - low) / (count + 2)
    )
    corners = sd.math.floor(hertz * (length + 1) / rate)
    left, centre, right = (slice_axis(corners, 0, start, count) for start in range(3))
    bins = Arange.of(length // 2 + 1, FLOAT64, sd)[:, None]
    width = sd.where(bins < centre, centre - left, right - centre)
    weights = sd.math.max(1 - abs(bins - centre) / sd.math.max(width, 1), 0)
    return cast(weights, dtype_of(node.attribute("output_datatype", 1)))
