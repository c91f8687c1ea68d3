"""Convolution and pooling in any number of dimensions: windows, then a product or a reduction."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import accumulator, floating, is_floating, require_kind
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import Condition, with_size
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.elementwise import Where, cast
from symgraph.ops.products import Contract
from symgraph.ops.sources import scalar_like
from symgraph.ops.views import Slice, along, broadcast_to, reshape
from symgraph.ops.windows import Overlap, Slide, Sliding


class Filtering(Sliding, Composite):
    """Takes `(x, weights)` and perhaps a bias. Weights are `(*kernel, narrow / groups, wide)`.

    Convolution goes from the narrow side's channels to the wide side's, and its transpose back.
    """

    @property
    def groups(self) -> int:
        return int(self.extra[0])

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
        """Those of the grouped windows, weights and wide side, for `Contract`."""
        positions, kernel = "xyzuvw"[: self.spatial_rank], "ijklmp"[: self.spatial_rank]
        if self.channels_first:
            return f"ngc{kernel}{positions}", f"{kernel}cgo", f"ngo{positions}"
        return f"n{positions}{kernel}gc", f"{kernel}cgo", f"n{positions}go"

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
        if bias.ndim != 1:
            raise ShapeError(what)
        self.unify(bias.shape[0], y.shape[self.channel_axis], what)
        return [y + along(bias, self.channel_axis, y.ndim)]


class Convolution(Filtering):
    """Cross-correlation, as in every deep-learning library."""

    opName = "convolution"

    def __init__(
        self, inputs: Sequence[Operand], slides: Sequence[Slide], channels_first: bool, groups: int
    ) -> None:
        super().__init__(inputs, slides, channels_first, groups)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x, weights, *bias = inputs
        self.unify_channels(x, weights.shape[-2] * self.groups)
        windows = self.grouped(self.windows_of(x), 1 if self.channels_first else -1)
        y = Contract.of(windows, self.grouped(weights, -1), *self.labels())
        return self.biased(self.ungrouped(y), bias)


class TransposedConvolution(Filtering):
    """The gradient of a convolution by its input, whose spatial sizes are `spatial`."""

    opName = "transposed_convolution"

    def __init__(
        self,
        inputs: Sequence[Operand],
        slides: Sequence[Slide],
        channels_first: bool,
        groups: int,
        spatial: Shape,
    ) -> None:
        super().__init__(inputs, slides, channels_first, groups, *spatial)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x, weights, *bias = inputs
        self.unify_channels(x, weights.shape[-1])
        before, _, after = self.split(
            with_size(x.shape, self.channel_axis, weights.shape[-2] * self.groups)
        )
        shape = (*before, *self.extra[1:], *after)
        for size in self.extra[1:]:
            self.require(Condition(size, "be at least", 1, "the padding leaves no output"))
        narrow, filters, wide = self.labels()
        windows = Contract.of(
            self.grouped(x, self.channel_axis), self.grouped(weights, -1), wide, filters, narrow
        )
        starts, padded = self.padding(shape)
        y = Overlap.of(self.ungrouped(windows), self.unpadded_slides, self.channels_first, padded)
        return self.biased(y if padded == shape else Slice.of(y, starts, [1] * y.ndim, shape), bias)


class MaxPooling(Sliding, Composite):
    """The padding never wins. Ties share the gradient equally."""

    opName = "max_pooling"

    def __init__(self, x: Operand, slides: Sequence[Slide], channels_first: bool) -> None:
        super().__init__([x], slides, channels_first)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        [x] = inputs
        require_kind(x.dtype, "fiu", "x")
        lowest = -np.inf if is_floating(x.dtype) else np.iinfo(x.dtype).min
        return [self.windows_of(x, lowest).max(self.kernel_axes)]


class AveragePooling(Sliding, Composite):
    opName = "average_pooling"
    counts_padding = Argument[bool]("bArgs", 1)

    def __init__(
        self, x: Operand, slides: Sequence[Slide], channels_first: bool, counts_padding: bool
    ) -> None:
        super().__init__([x], slides, channels_first)
        self.addBArgument(counts_padding)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = floating(inputs[0].dtype)
        x = cast(inputs[0], accumulator(dtype))
        total = self.windows_of(x).sum(self.kernel_axes)
        if self.counts_padding or self.slides == self.unpadded_slides:
            return [cast(total / sizes.product(slide.kernel for slide in self.slides), dtype)]
        before, spatial, after = self.split(x.shape)
        ones = broadcast_to(scalar_like(x, 1), (1,) * len(before) + spatial + (1,) * len(after))
        counts = self.windows_of(ones).sum(self.kernel_axes)
        return [cast(total / Where.of(counts.eq(0), 1, counts), dtype)]
