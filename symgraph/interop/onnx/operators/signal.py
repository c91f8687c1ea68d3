"""Fourier transforms. A last axis of size 2 holds complex numbers."""

from symgraph.core.dtypes import FLOAT64
from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import OnnxNode, imports
from symgraph.interop.onnx.tensors import dtype_of
from symgraph.ops.control_flow import if_cond
from symgraph.ops.expressions.spectra import fourier, short_time_fourier
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import slice_axis


@imports("DFT")
def fourier_transform(
    node: OnnxNode, x: SDVariable, length: SDVariable | None = None, axis: SDVariable | None = None
) -> SDVariable:
    is_inverse, is_onesided = node.attribute("inverse", 0), node.attribute("onesided", 0)
    count = None if length is None else node.target.sizes(length)[0]

    def along_axis(position: int) -> SDVariable:
        position = normalize_axis(normalize_axis(position, x.ndim), x.ndim - 1)  # not the last
        return fourier(x, count, position, is_inverse, is_onesided)

    if axis is None:
        return along_axis(node.attribute("axis", 1 if node.opset < 20 else -2))
    if (known := node.target.numbers(axis)) is not None:
        return along_axis(known.item())
    # Only a run can tell the axis, so each that has a point to transform has a branch.
    too_short = () if count is not None else (0, is_inverse and is_onesided)
    usable = [position for position, size in enumerate(x.shape[:-1]) if size not in too_short]
    chosen = CheckIndex.of(axis.reshape(()), x.ndim)
    is_usable = node.sd.any(chosen.eq(node.target.size_vector(usable)))
    x = provided(x, checked(is_usable, "there is nothing to transform on that axis"))

    def among(first: int, *others: int) -> SDVariable:
        if not others:
            return along_axis(first)
        [y] = if_cond(chosen.eq(first), lambda _: [along_axis(first)], lambda _: [among(*others)])
        return y

    return among(*usable)


@imports("STFT")
def short_time_transform(
    node: OnnxNode,
    x: SDVariable,
    hop: SDVariable,
    window: SDVariable | None = None,
    frame_length: SDVariable | None = None,
) -> SDVariable:
    [step] = node.target.sizes(hop)
    x = x[..., None] if x.ndim == 2 else x  # PyTorch leaves out the axis of a real signal's parts
    if frame_length is not None:
        [length] = node.target.sizes(frame_length)
    else:
        length = x.shape[1] if window is None else window.shape[0]
    return short_time_fourier(x, length, step, window, node.attribute("onesided", 1))


@imports("MelWeightMatrix")
def mel_weights(node: OnnxNode, *inputs: SDVariable) -> SDVariable:
    sd, [count], [length] = node.sd, *map(node.target.sizes, inputs[:2])
    rate, *edges = (cast(value, FLOAT64) for value in inputs[2:])
    low, high = (sd.math.log1p(edge / 700) for edge in edges)  # the mel scale, up to a factor
    hertz = 700 * sd.math.expm1(
        low + Arange.of(count + 2, FLOAT64, sd.graph) * (high - low) / (count + 2)
    )
    corners = sd.math.floor(hertz * (length + 1) / rate)
    left, centre, right = (slice_axis(corners, 0, start, count) for start in range(3))
    bins = Arange.of(length // 2 + 1, FLOAT64, sd.graph)[:, None]
    width = sd.where(bins < centre, centre - left, right - centre)
    weights = sd.math.max(1 - abs(bins - centre) / sd.math.max(width, 1), 0)
    return cast(weights, dtype_of(node.attribute("output_datatype", 1)))
