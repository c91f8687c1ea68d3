"""3 by 3 convolutions with 16 products for each 2 by 2 outputs, not 36: Winograd's F(2x2, 3x3).

A tile's outputs are `A (G w G' * B d B') A'`, where `d` is its 4 by 4 window. The constants are
only 0, 1/2 and 1, so the error is near that of the direct sum, and an output meets no element
outside its own window. Larger tiles would lose both. Infinities can cancel, so results are checked.

Letters: n is the batch, y and x the tile, a and b the output within it, k and l the place in its
window, i and j that in the kernel, t one of the 16 products, and c and o the channels.
"""

import numpy as np

from symgraph.compiler.convolution import direct
from symgraph.compiler.convolution.linear_map import mapped
from symgraph.compiler.convolution.recognition import Convolution
from symgraph.compiler.convolution.writer import Writer
from symgraph.compiler.ir.expressions import nominal
from symgraph.core import sizes
from symgraph.core.dtypes import Array
from symgraph.core.sizes import Shape
from symgraph.ops.primitives.windows import Slide

_B = np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
_G = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2
_A = np.array([[1, 0], [1, 1], [1, -1], [0, -1]])
_MIRRORED = [3, 1, 2, 0]  # mirroring a kernel only exchanges these rows of its transform

_FEWEST_CHANNELS = 24  # with fewer, the transforms cost more than the products that they save
_FEWEST_TILES = 32  # likewise for the larger weights


def _on_both_axes(matrix: Array) -> Array:
    return np.kron(matrix, matrix).reshape(16, matrix.shape[1], -1).astype(float)


_WEIGHTS = _on_both_axes(_G)
_WINDOWS = {False: _on_both_axes(_B), True: _on_both_axes(_B[_MIRRORED])}
_OUTPUTS = {False: _on_both_axes(_A), True: _on_both_axes(_A[_MIRRORED])}


def _tiles(job: Convolution) -> Shape:
    return tuple((count + 1) // 2 for count in job.positions)


def suits(job: Convolution) -> bool:
    is_plain = [slide[:3] for slide in job.slides] == [(3, 1, 1)] * 2 and job.groups == 1
    if not is_plain or min(job.inward, job.outward) < _FEWEST_CHANNELS:
        return False
    tiles = nominal(job.batch * sizes.product(_tiles(job)))
    fills_tiles = 16 * tiles < 6 * nominal(job.batch * sizes.product(job.positions))
    return fills_tiles and tiles >= _FEWEST_TILES and direct.transposed(job) is not None


def _windows(writer: Writer, job: Convolution, image: int, is_mirrored: bool) -> int:
    axes = zip(job.slides, _tiles(job), job.positions, strict=True)
    slides = [s._replace(after=s.after + 2 * tiles - count) for s, tiles, count in axes]
    windows = writer.windows(direct.padded(writer, image, slides), [Slide(4, 2)] * 2, _tiles(job))
    return mapped(writer, windows, _WINDOWS[is_mirrored], "nyxklc", "tkl", "nyxtc")


def _convolved(
    writer: Writer, job: Convolution, image: int, weights: int, is_mirrored: bool
) -> int:
    *_, inward, _, outward = writer.shapes[weights]
    # The transform runs along the axis that is closest in memory for the usual stored layout.
    stored = "otc" if job.channels_first and weights not in writer.constants else "tco"
    kernels = mapped(
        writer, writer.reshape(weights, (3, 3, inward, outward)), _WEIGHTS, "ijco", "tij", stored
    )
    given, made = ("nyxto", "nyxtc") if is_mirrored else ("nyxtc", "nyxto")
    products = writer.contract(
        _windows(writer, job, image, is_mirrored), kernels, given, stored, made
    )
    tiles = mapped(
        writer, products, _OUTPUTS[is_mirrored], "nyxto", "tab", "nyaxbo", is_checked=True
    )
    whole = writer.reshape(tiles, (job.batch, *(2 * count for count in _tiles(job)), job.outward))
    return writer.slice(whole, [0] * 4, (job.batch, *job.positions, job.outward))


def output(writer: Writer, job: Convolution, image: int, weights: int) -> int:
    return _convolved(writer, job, image, weights, False)


def image_gradient(writer: Writer, job: Convolution, weights: int, cotangent: int) -> int:
    reverse = direct.transposed(job)
    assert reverse is not None
    return _convolved(writer, reverse, cotangent, weights, True)


def weights_gradient(writer: Writer, job: Convolution, image: int, cotangent: int) -> int:
    """The gradient of `image_gradient` by the weights, which shares the cotangent's transform."""
    reverse = direct.transposed(job)
    assert reverse is not None
    rows, columns = _tiles(reverse)
    shape = (job.batch, 2 * rows, 2 * columns, job.inward)
    if shape != writer.shapes[image]:
        image = writer.pad(image, [0] * 4, shape)
    tiles = writer.reshape(image, (job.batch, rows, 2, columns, 2, job.inward))
    windows = _windows(writer, reverse, cotangent, True)
    spread = mapped(writer, tiles, _OUTPUTS[True], "nyaxbc", "tab", "nyxtc", after=[windows])
    summed, stored = ("otc", "oijc") if job.channels_first else ("tco", "ijco")
    sums = writer.contract(spread, windows, "nyxtc", "nyxto", summed)
    result = mapped(writer, sums, _WEIGHTS, summed, "tij", stored, is_checked=True)
    ordered = writer.permute(result, [*map(stored.index, "ijco")])
    return writer.reshape(ordered, (3, 3, job.inward, 1, job.outward))
