"""Convolution and pooling in any number of dimensions: windows, then a product or a reduction."""

from collections.abc import Sequence

import numpy as np

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import INT64, accumulator, floating, is_floating, require_kind
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import Condition, is_static, normalize_axis, with_size
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.expressions.widening import nonzero, widened
from symgraph.ops.primitives.base import unify_shapes
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.products import Contract
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import along, broadcast_to, move_axis, reshape
from symgraph.ops.primitives.windows import AfterSlides, Slide, Sliding


def convolution_labels(spatial_rank: int, channels_first: bool) -> tuple[str, str, str]:
    """The Einstein labels of a convolution's grouped windows, weights and output.

    n is the batch, g the group, c an `in` channel and o an `out` channel.
    """
    positions, kernel = "xyzuvw"[:spatial_rank], "ijklmp"[:spatial_rank]
    if channels_first:
        return f"ngc{kernel}{positions}", f"{kernel}cgo", f"ngo{positions}"
    return f"n{positions}{kernel}gc", f"{kernel}cgo", f"n{positions}go"


class ConvolutionBase(Sliding, Composite):
    """Takes `(x, weights)` and perhaps a bias. Weights are `(*kernel, in / groups, out)`.

    Convolution maps the `in` channels to the `out` channels, and its transpose maps them back.
    """

    groups = AfterSlides[int](0)

    def __init__(
        self,
        inputs: Sequence[Operand],
        slides: Sequence[Slide],
        channels_first: bool,
        groups: int,
        spatial: Shape = (),
    ) -> None:
        super().__init__(inputs[0], slides, channels_first, (groups, *spatial), inputs[1:])

    @property
    def channel_axis(self) -> int:
        return 1 if self.channels_first else self.spatial_rank + 1

    def prepare(self) -> None:
        super().prepare()
        x, weights = self.inputs[:2]
        self.split(x.shape)
        if weights.shape[:-2] != tuple(slide.kernel for slide in self.slides):
            raise ShapeError(
                f"the weights must have {self.spatial_rank} kernel sizes, then two of channels"
            )
        if self.groups < 1:
            raise InvalidArgumentError(f"groups must be at least 1, not {self.groups}")
        what = f"{self.groups} groups must divide the weights' last size, {weights.shape[-1]}"
        self.require_equal(weights.shape[-1] % self.groups, 0, what)

    def labels(self) -> tuple[str, str, str]:
        return convolution_labels(self.spatial_rank, self.channels_first)

    def grouped(self, x: SDVariable, axis: int) -> SDVariable:
        axis %= x.ndim
        return reshape(
            x, (*x.shape[:axis], self.groups, x.shape[axis] // self.groups, *x.shape[axis + 1 :])
        )

    def ungrouped(self, x: SDVariable) -> SDVariable:
        axis = 1 if self.channels_first else x.ndim - 2
        return reshape(x, (*x.shape[:axis], self.groups * x.shape[axis + 1], *x.shape[axis + 2 :]))

    def unify_channels(self, x: SDVariable, channels: Extent) -> None:
        layout = "first" if self.channels_first else "last"
        what = f"the channels of x, which come {layout}, do not fit the weights and groups"
        self.unify(x.shape[self.channel_axis], channels, what)

    def biased(self, y: SDVariable, given: Sequence[SDVariable]) -> list[SDVariable]:
        if not given:
            return [y]
        [bias], what = given, "the bias must have one value for each output channel"
        unify_shapes(self, bias.shape, (y.shape[self.channel_axis],), what)
        return [y + along(bias, self.channel_axis, y.ndim)]


class Convolution(ConvolutionBase):
    """Cross-correlation, as in every deep-learning library."""

    opName = "convolution"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x, weights, *bias = inputs
        self.unify_channels(x, weights.shape[-2] * self.groups)
        windows = self.grouped(self.windows_of(x), 1 if self.channels_first else -1)
        y = Contract.of(windows, self.grouped(weights, -1), *self.labels())
        return self.biased(self.ungrouped(y), bias)


class TransposedConvolution(ConvolutionBase):
    """A convolution's gradient with respect to its input. `spatial` holds the result's sizes."""

    opName = "transposed_convolution"
    spatial = AfterSlides[Shape](slice(1, None))

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x, weights, *bias = inputs
        self.unify_channels(x, weights.shape[-1])
        before, _, after = self.split(
            with_size(x.shape, self.channel_axis, weights.shape[-2] * self.groups)
        )
        shape = (*before, *self.spatial, *after)
        for size in self.spatial:
            self.require(Condition(size, "be at least", 1, "the padding leaves no output"))
        x, weights = self.grouped(x, self.channel_axis), self.grouped(weights, -1)
        windows = Contract.of(x, weights, *reversed(self.labels()))
        return self.biased(self.overlapped(self.ungrouped(windows), shape), bias)


class MaxPooling(Sliding, Composite):
    """Pads with the dtype's lowest value. Ties share the gradient equally."""

    opName = "max_pooling"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [self.candidates(inputs[0]).max(self.kernel_axes)]

    def candidates(self, x: SDVariable) -> SDVariable:
        require_kind(x.dtype, "fiu", "x")
        return self.windows_of(x, -np.inf if is_floating(x.dtype) else np.iinfo(x.dtype).min)


class MaxPoolingWithArgmax(MaxPooling):
    """Also gives the first position of each maximum in its flattened example."""

    opName = "max_pool_with_argmax"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        [x] = inputs
        [largest], windows = super().decompose(x), self.candidates(x)
        kept = [1 if axis in self.kernel_axes else n for axis, n in enumerate(windows.shape)]
        wins = windows.eq(reshape(largest, kept)) | windows.neq(windows)
        # Elements are numbered backwards from `count` to 1, so `max` finds the first maximum,
        # and never the padding, whose number is 0.
        count = sizes.product(x.shape[1:])
        from_end = reshape(-Arange.of(count, INT64, self.arg().graph) + count, (1, *x.shape[1:]))
        first = Where.of(wins, self.windows_of(from_end), 0).max(self.kernel_axes)
        return [largest, -first + count]


class GreyscaleDilation(Sliding, Composite):
    """Greyscale dilation: the largest sum of a window and weights of `(*kernel, channels)`."""

    opName = "dilation"

    def __init__(
        self, x: Operand, weights: Operand, slides: Sequence[Slide], channels_first: bool
    ) -> None:
        super().__init__(x, slides, channels_first, parameters=[weights])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x, weights = inputs
        require_kind(x.dtype, "f", "x")
        channels = x.shape[1 if self.channels_first else -1]
        self.unify(weights.shape[-1], channels, "the weights do not fit the channels of x")
        if self.channels_first:
            weights = move_axis(weights, -1, 0)
            weights = reshape(weights, weights.shape + (1,) * self.spatial_rank)
        return [(self.windows_of(x, -np.inf) + weights).max(self.kernel_axes)]


class ImageToColumns(Sliding, Composite):
    """The windows of an image that is padded with zeros."""

    opName = "im2col"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [self.windows_of(inputs[0])]


class ColumnsToImage(Sliding, Composite):
    """The transpose of `ImageToColumns`, for an image of `shape`."""

    opName = "col2im"
    shape = AfterSlides[Shape](slice(None))

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [self.overlapped(inputs[0], self.shape)]


class LocalResponseNormalization(Composite):
    """`x / (bias + alpha * s) ** beta`, where `s` sums the squares within `radius` on `axis`.

    A second radius is that on the far side, for a window that is not centred.
    """

    opName = "local_response_normalization"
    axis = Argument[int]("iArgs", 0)
    radii = Argument[tuple[int, ...]]("iArgs", slice(1, None))

    def __init__(
        self, x: Operand, axis: int, radii: Sequence[int], bias: float, alpha: float, beta: float
    ) -> None:
        super().__init__([x], iArgs=[axis, *radii], tArgs=[bias, alpha, beta])

    def prepare(self) -> None:
        self.axis = normalize_axis(self.axis, self.arg().ndim)
        if not is_static(self.radii) or min(self.radii, default=-1) < 0:
            raise InvalidArgumentError(f"the radius must be at least 0: {self.radii}")

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype, (bias, alpha, beta) = floating(inputs[0].dtype), self.tArgs
        x, axis, radii = cast(inputs[0], accumulator(dtype)), self.axis, self.radii
        outer, inner = sizes.product(x.shape[:axis]), sizes.product(x.shape[axis + 1 :])
        squares = reshape(x * x, (outer, x.shape[axis], inner))
        slide = Slide(radii[0] + 1 + radii[-1], before=radii[0], after=radii[-1])
        total = reshape(ImageToColumns.of(squares, [slide], False).sum(2), x.shape)
        return [cast(x * (bias + alpha * total) ** -beta, dtype)]


class AveragePooling(Sliding, Composite):
    opName = "average_pooling"
    counts_padding = Argument[bool]("bArgs", 1)

    def __init__(
        self, x: Operand, slides: Sequence[Slide], channels_first: bool, counts_padding: bool
    ) -> None:
        super().__init__(x, slides, channels_first)
        self.addBArgument(counts_padding)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype, [x] = widened(*inputs)
        total = self.windows_of(x).sum(self.kernel_axes)
        if self.counts_padding or self.slides == self.unpadded_slides:
            return [cast(total / sizes.product(slide.kernel for slide in self.slides), dtype)]
        before, spatial, after = self.split(x.shape)
        ones = broadcast_to(scalar_like(x, 1), (1,) * len(before) + spatial + (1,) * len(after))
        counts = self.windows_of(ones).sum(self.kernel_axes)
        return [cast(total / nonzero(counts), dtype)]
