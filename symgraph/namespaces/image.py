"""`sd.image`."""

import math

from symgraph.core.arguments import bool_argument, float_argument
from symgraph.core.dtypes import INT64, require_kind
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import ShapeLike, as_extents, as_integer
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites import colors
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.composites.random import random_bits
from symgraph.ops.composites.resampling import CropAndResize, Resize, grid_sample, roi_align
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.suppression import NonMaxSuppression
from symgraph.ops.primitives.views import Slice


class Images(Namespace):
    """Ops on images whose channels come last. Colours are floats, as a rule from 0 to 1."""

    def adjust_contrast(
        self, images: Operand, factor: Operand, *, name: str | None = None
    ) -> SDVariable:
        """Scales each pixel's distance from the mean of its channel in its image."""
        images, factor = self._variables(images, factor)
        require_kind(images.dtype, "f", "images")
        if images.ndim < 3 or factor.ndim:
            raise ShapeError("needs images of (..., height, width, channels) and a scalar factor")
        mean = images.mean((-3, -2), keepdims=True)
        return self._named((images - mean) * cast(factor, images.dtype) + mean, name)

    def adjust_hue(self, images: Operand, delta: Operand, *, name: str | None = None) -> SDVariable:
        """Turns the hue of RGB images by `delta`, where 1 is the full circle."""
        return self._add(colors.AdjustHue(images, delta), name)

    def adjust_saturation(
        self, images: Operand, factor: Operand, *, name: str | None = None
    ) -> SDVariable:
        """Multiplies the saturation of RGB images by `factor`, keeping it within [0, 1]."""
        return self._add(colors.AdjustSaturation(images, factor), name)

    def crop_and_resize(
        self,
        images: Operand,
        boxes: Operand,
        box_indices: Operand,
        size: ShapeLike,
        *,
        method: str = "bilinear",
        extrapolation_value: float = 0.0,
        name: str | None = None,
    ) -> SDVariable:
        """Box `i` of image `box_indices[i]`, sampled at `size` by "bilinear" or "nearest".

        A box is (top, left, bottom, right), where 0 and 1 are the centres of the outermost
        pixels. Samples outside the image are `extrapolation_value`.
        """
        inputs = images, boxes, box_indices
        op = CropAndResize(*inputs, as_extents(size), method, extrapolation_value)
        return self._add(op, name)

    def grid_sample(
        self,
        images: Operand,
        grid: Operand,
        *,
        method: str = "bilinear",
        padding: str = "zeros",
        align_corners: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """`images` (batch, ..., channels) read at the points of `grid` (batch, ..., coordinates).

        A point starts with the last spatial axis, as in (x, y). -1 and 1 are the images' outer
        edges, or with `align_corners` the centres of their outermost pixels. `method` is
        "nearest" (halves go to even), "bilinear" or "bicubic" (Keys's kernel with -0.75). Outside
        an image, `padding` gives "zeros", its "border" or its "reflection".
        """
        images, grid = self._variables(images, grid)
        y = grid_sample(images, grid, method, padding, bool_argument(align_corners))
        return self._named(y, name)

    def roi_align(
        self,
        images: Operand,
        boxes: Operand,
        box_indices: Operand,
        size: ShapeLike,
        *,
        spatial_scale: float = 1.0,
        sampling_ratio: int = 0,
        aligned: bool = True,
        name: str | None = None,
    ) -> SDVariable:
        """Box `i` of NHWC `images[box_indices[i]]`, averaged over bins, `size` (rows, columns).

        `boxes` are (left, top, right, bottom), which `spatial_scale` turns into pixels. A bin has
        `sampling_ratio` bilinear samples along each side, or for 0 one a pixel, rounded up. With
        `aligned`, 0 is an image's edge; without, it is the first pixel's centre, and no box is
        smaller than a pixel.
        """
        x, corners, indices = map(self._variable, (images, boxes, box_indices))
        scale, ratio = float_argument(spatial_scale), as_integer(sampling_ratio, "sampling_ratio")
        y = roi_align(x, corners, indices, as_extents(size), scale, ratio, bool_argument(aligned))
        return self._named(y, name)

    def image_resize(
        self,
        images: Operand,
        size: ShapeLike,
        *,
        method: str = "bilinear",
        align_corners: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """NHWC images at `size` (height, width), by "nearest", "bilinear", "bicubic" or "area".

        The images' outer edges coincide, or with `align_corners` the centres of their corner
        pixels. Only "area" smooths when it shrinks, and only "nearest" keeps integers. As in
        TensorFlow, "bicubic" is Keys's kernel with -0.5, or with -0.75 if corners are aligned.
        """
        return self._add(Resize(images, as_extents(size), method, align_corners), name)

    def non_max_suppression(
        self,
        boxes: Operand,
        scores: Operand,
        max_output_size: Extent,
        *,
        iou_threshold: float = 0.5,
        score_threshold: float = -math.inf,
        name: str | None = None,
    ) -> SDVariable:
        """The indices of the boxes kept, best first. How many there are depends on the data.

        A box is two opposite corners, (y, x, y, x). It is kept if it scores above
        `score_threshold`, and its intersection over union with each better box that was kept is
        at most `iou_threshold`.
        """
        op = NonMaxSuppression(boxes, scores, max_output_size, iou_threshold, score_threshold)
        return self._add(op, name)

    def random_crop(self, x: Operand, shape: ShapeLike, *, name: str | None = None) -> SDVariable:
        """A block of `shape`, from a new random place in each run. None keeps an axis whole."""
        x, wanted = self._variable(x), as_extents(shape)
        if len(wanted) != x.ndim:
            raise ShapeError(f"the shape must have a size or None for each of {x.ndim} axes")
        counts = [size if n == -1 else n for n, size in zip(wanted, x.shape, strict=True)]
        for axis, (count, size) in enumerate(zip(counts, x.shape, strict=True)):
            if count != size:
                start = cast(random_bits(self.graph, ()), INT64) % (size - count + 1)
                # Slicing the positions refuses a block that is larger than the axis.
                steps = Slice.of(Arange.of(size, INT64, x.graph), [0], [1], [count])
                x = Gather.of(x, start + steps, axis)
        return self._named(+x, name)

    def rgb_to_hsv(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """Hue, saturation and value, each from 0 to 1. Grey has the hue 0."""
        return self._add(colors.RgbToHsv(images), name)

    def hsv_to_rgb(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse of `rgb_to_hsv`."""
        return self._add(colors.HsvToRgb(images), name)

    def rgb_to_yiq(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """Luma and the two chroma channels of NTSC."""
        return self._add(colors.RgbToYiq(images), name)

    def yiq_to_rgb(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse of `rgb_to_yiq`."""
        return self._add(colors.YiqToRgb(images), name)

    def rgb_to_yuv(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """Luma and the two chroma channels of PAL."""
        return self._add(colors.RgbToYuv(images), name)

    def yuv_to_rgb(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse of `rgb_to_yuv`."""
        return self._add(colors.YuvToRgb(images), name)
