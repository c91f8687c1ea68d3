"""Sliding windows, from which convolution and pooling in any number of dimensions are made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.dtypes import Array, accumulator, is_floating
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import Condition, is_static
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import Primitive, require_same_shape
from symgraph.ops.primitives.views import Pad, Slice, View

T = TypeVar("T")


class Slide(NamedTuple):
    """How a window moves along one spatial axis, which is padded first."""

    kernel: int
    stride: int = 1
    dilation: int = 1
    before: Extent = 0
    after: Extent = 0

    @property
    def reach(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def unpadded(self) -> Slide:
        return self._replace(before=0, after=0)

    def positions(self, size: Extent) -> Extent:
        return (size + self.before + self.after - self.reach) // self.stride + 1

    def least_size(self, positions: Extent) -> Extent:
        """The smallest size of an axis that has that many positions."""
        return (positions - 1) * self.stride + self.reach - self.before - self.after

    def padded_to_keep(self, size: Extent) -> Slide:
        """With "same" padding, for `ceil(size / stride)` positions. An odd element goes after."""
        last_start = (size - 1) // self.stride * self.stride
        total = last_start + self.reach - size
        if self.reach < self.stride:  # only then can it be negative
            total = sizes.maximum(total, 0) if self.reach > 1 else 0
        return self._replace(before=total // 2, after=total - total // 2)


class AfterSlides(Argument[T]):
    """An integer argument of a `Sliding` op, whose position is counted from the slides' end."""

    def __init__(self, position: int | slice) -> None:
        super().__init__("iArgs", position)

    def __get__(self, op: Any, owner: type | None = None) -> T:
        value: Any = self if op is None else op.iArgs[op.slides_end :][self.position]
        return tuple(value) if type(value) is list else value  # type: ignore[return-value]

    def positions(self, op: Any, start: int = 0) -> range:
        return super().positions(op, start + op.slides_end)


class Sliding(DynamicCustomOp):
    """An op over (batch, *spatial, channels) or (batch, channels, *spatial).

    `iArgs` holds a count of spatial axes, a `Slide` for each, and then any `AfterSlides`.
    """

    spatial_rank = Argument[int]("iArgs", 0)
    channels_first = Argument[bool]("bArgs", 0)

    def __init__(
        self,
        x: Operand,
        slides: Sequence[Slide],
        channels_first: bool,
        after_slides: Sequence[Extent] = (),
        parameters: Sequence[Operand] = (),
    ) -> None:
        integers = [len(slides), *(value for slide in slides for value in slide), *after_slides]
        super().__init__([x, *parameters], iArgs=integers, bArgs=[channels_first])

    @property
    def slides_end(self) -> int:
        return 1 + 5 * self.spatial_rank

    @property
    def slides(self) -> list[Slide]:
        return [Slide(*self.iArgs[start : start + 5]) for start in range(1, self.slides_end, 5)]

    def prepare(self) -> None:
        for slide in self.slides:
            if not is_static(slide[:3]) or min(slide[:3]) < 1:
                raise InvalidArgumentError(
                    f"kernel, stride and dilation must be at least 1: {slide[:3]}"
                )
            for padding in slide[3:]:
                if not sizes.is_never_negative(padding):
                    self.require(Condition(padding, "be at least", 0, "the padding is negative"))

    def split(self, items: Sequence[Any], count: int | None = None) -> tuple[tuple[Any, ...], ...]:
        """A shape or strides in three parts: before, on and after the `count` spatial axes."""
        start = 2 if self.channels_first else 1
        count = self.spatial_rank if count is None else count
        if len(items) != count + 2:
            layout = "batch, channels, ..." if self.channels_first else "batch, ..., channels"
            raise ShapeError(f"the input must have rank {count + 2} ({layout}), not {len(items)}")
        items = tuple(items)
        return items[:start], items[start : start + count], items[start + count :]

    def arranged(
        self,
        before: Sequence[Any],
        positions: Sequence[Any],
        kernel: Sequence[Any],
        after: Sequence[Any],
    ) -> tuple[Any, ...]:
        """The parts in the axis order of `Windows`, which keeps the input's last axis last."""
        middle = (*kernel, *positions) if self.channels_first else (*positions, *kernel)
        return (*before, *middle, *after)

    @property
    def kernel_axes(self) -> tuple[int, ...]:
        start = 2 if self.channels_first else 1 + self.spatial_rank
        return tuple(range(start, start + self.spatial_rank))

    def windows_shape(self, image: Shape) -> Shape:
        before, spatial, after = self.split(image)
        if any(slide[3:] != (0, 0) for slide in self.slides):
            raise InvalidArgumentError("windows take no padding")
        for slide, size in zip(self.slides, spatial, strict=True):
            what = "the padded input is smaller than the window"
            self.require(Condition(size, "be at least", slide.reach, what))
        positions = [*map(Slide.positions, self.slides, spatial)]
        return self.arranged(before, positions, [slide.kernel for slide in self.slides], after)

    def windows_strides(self, strides: Sequence[Any]) -> tuple[Any, ...]:
        before, spatial, after = self.split(strides)
        pairs = list(zip(spatial, self.slides, strict=True))
        moves = [stride * slide.stride for stride, slide in pairs]
        taps = [stride * slide.dilation for stride, slide in pairs]
        return self.arranged(before, moves, taps, after)

    def window_view(self, image: Array) -> Array:
        shape: Any = self.windows_shape(image.shape)
        return np.lib.stride_tricks.as_strided(image, shape, self.windows_strides(image.strides))

    def padding(self, image: Shape) -> tuple[Shape, Shape]:
        """The offsets of an image within its padded copy, and the shape of that copy."""
        before, spatial, after = self.split(image)
        pairs = zip(spatial, self.slides, strict=True)
        padded = (size + slide.before + slide.after for size, slide in pairs)
        starts = (*[0] * len(before), *(slide.before for slide in self.slides), *[0] * len(after))
        return starts, (*before, *padded, *after)

    @property
    def unpadded_slides(self) -> list[Slide]:
        return [slide.unpadded for slide in self.slides]

    def overlapped(self, windows: SDVariable, shape: Shape) -> SDVariable:
        """The transpose of `windows_of`, for an image of `shape`."""
        starts, padded = self.padding(shape)
        image = Overlap.of(windows, self.unpadded_slides, self.channels_first, padded)
        return image if padded == shape else Slice.of(image, starts, [1] * image.ndim, shape)

    def windows_of(self, x: SDVariable, fill: float = 0.0) -> SDVariable:
        starts, shape = self.padding(x.shape)
        padded = x if shape == x.shape else Pad.of(x, starts, [1] * x.ndim, shape, fill)
        return Windows.of(padded, self.unpadded_slides, self.channels_first)


class Windows(Sliding, View):
    """Each spatial axis becomes two: the window's position, and the place within the window."""

    opName = "windows"

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [self.windows_shape(shapes[0])]

    def exec(self, *arrays: Array) -> list[Array]:
        return [self.window_view(arrays[0])]


class Overlap(Sliding, Primitive):
    """The transpose of `Windows`: adds each window into its place in an image of `shape`."""

    opName = "overlap"
    shape = AfterSlides[tuple[Any, ...]](slice(None))

    def __init__(
        self, windows: Operand, slides: Sequence[Slide], channels_first: bool, shape: Shape
    ) -> None:
        super().__init__(windows, slides, channels_first, shape)

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        expected = self.windows_shape(self.shape)
        what = f"an image of shape {self.shape} has windows of shape {expected}"
        require_same_shape(self, shapes[0], expected, what)
        return [self.shape]

    def exec(self, *arrays: Array) -> list[Array]:
        [windows] = arrays
        dtype = accumulator(windows.dtype) if is_floating(windows.dtype) else windows.dtype
        image = np.zeros(self.shape, dtype)
        target, leading = self.window_view(image), (slice(None),) * self.kernel_axes[0]
        # For a fixed place in the kernel, no two windows share an element, so += is safe.
        for place in np.ndindex(*(slide.kernel for slide in self.slides)):
            target[leading + place] += windows[leading + place]
        return [image.astype(windows.dtype, copy=False)]
