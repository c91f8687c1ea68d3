"""`sd.image`."""

from __future__ import annotations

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
        """Scales each pixel's distance from the mean of its channel in its image.

        It is `(images - mean) * factor + mean`, without clipping. `images` holds floats of shape
        `(..., height, width, channels)`, and `factor` is a scalar.
        """
        images, factor = self._variables(images, factor)
        require_kind(images.dtype, "f", "images")
        if images.ndim < 3 or factor.ndim:
            raise ShapeError("needs images of (..., height, width, channels) and a scalar factor")
        mean = images.mean((-3, -2), keepdims=True)
        return self._named((images - mean) * cast(factor, images.dtype) + mean, name)

    def adjust_hue(self, images: Operand, delta: Operand, *, name: str | None = None) -> SDVariable:
        """Turns the hue of RGB images by `delta`, where 1 is the full circle.

        `images` holds floats of shape `(..., 3)`, and `delta` is a scalar.
        """
        return self._add(colors.AdjustHue(images, delta), name)

    def adjust_saturation(
        self, images: Operand, factor: Operand, *, name: str | None = None
    ) -> SDVariable:
        """Multiplies the saturation of RGB images by `factor`, keeping it within [0, 1].

        `images` holds floats of shape `(..., 3)`, and `factor` is a scalar: 0 gives grey.
        """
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

        Parameters
        ----------
        images : variable or array
            `(batch, height, width, channels)`.
        boxes : variable or array
            `(boxes, 4)`: top, left, bottom and right, where 0 and 1 are the centres of the
            outermost pixels.
        box_indices : variable or array
            `(boxes,)` integers: the image of each box.
        size : pair
            The rows and columns of each crop. The result is `(boxes, *size, channels)`.
        method : str
            "bilinear" or "nearest".
        extrapolation_value : float
            The value of samples outside the image.

        Examples
        --------
        >>> image = np.arange(9.0).reshape(1, 3, 3, 1)
        >>> crop = sd.image.crop_and_resize(image, [[0.0, 0.5, 0.5, 1.0]], [0], (2, 2))
        >>> crop.eval()[0, :, :, 0].tolist()
        [[1.0, 2.0], [4.0, 5.0]]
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

        Parameters
        ----------
        images : variable or array
            `(batch, *spatial, channels)`.
        grid : variable or array
            `(batch, *points, coordinates)`, with a coordinate for each spatial axis, starting with
            the last, as in (x, y). The result is `(batch, *points, channels)`.
        method : str
            "nearest" (halves go to even), "bilinear" or "bicubic" (Keys's kernel with -0.75).
        padding : str
            What lies outside an image: "zeros", its "border" or its "reflection".
        align_corners : bool
            Whether -1 and 1 are the centres of the outermost pixels, instead of the outer edges.

        Examples
        --------
        >>> image, top_right = np.arange(4.0).reshape(1, 2, 2, 1), np.array([[[[1.0, -1.0]]]])
        >>> sd.image.grid_sample(image, top_right, align_corners=True).eval().item()
        1.0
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

        Parameters
        ----------
        images : variable or array
            `(batch, height, width, channels)`.
        boxes : variable or array
            `(boxes, 4)`: left, top, right and bottom.
        box_indices : variable or array
            `(boxes,)` integers: the image of each box.
        size : pair
            The rows and columns of each crop. The result is `(boxes, *size, channels)`.
        spatial_scale : float
            The factor that turns the boxes into pixels.
        sampling_ratio : int
            The number of bilinear samples along each side of a bin. 0 takes one a pixel, rounded
            up.
        aligned : bool
            Whether 0 is an image's edge. If not, it is the first pixel's centre, and no box is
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

        Parameters
        ----------
        images : variable or array
            `(batch, height, width, channels)`.
        size : pair
            The new height and width.
        method : str
            Only "area" smooths when it shrinks, and only "nearest" keeps integers. As in
            TensorFlow, "bicubic" is Keys's kernel with -0.5, or with -0.75 if corners are aligned.
        align_corners : bool
            Whether the centres of the corner pixels coincide, instead of the outer edges.

        Examples
        --------
        >>> image = np.array([0.0, 4.0]).reshape(1, 1, 2, 1)
        >>> sd.image.image_resize(image, (1, 4)).eval().ravel().tolist()
        [0.0, 1.0, 3.0, 4.0]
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

        Parameters
        ----------
        boxes : variable or array
            `(boxes, 4)`: two opposite corners, as (y, x, y, x).
        scores : variable or array
            `(boxes,)`. Higher is better.
        max_output_size : int or Size
            The most boxes to keep.
        iou_threshold : float
            A box is dropped if its intersection over union with a better box that was kept is above
            this.
        score_threshold : float
            A box must score above this.

        Examples
        --------
        >>> boxes = np.array([[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]])
        >>> sd.image.non_max_suppression(boxes, [0.8, 0.9, 0.1], 3).eval().tolist()
        [1, 2]
        """
        op = NonMaxSuppression(boxes, scores, max_output_size, iou_threshold, score_threshold)
        return self._add(op, name)

    def random_crop(self, x: Operand, shape: ShapeLike, *, name: str | None = None) -> SDVariable:
        """A block of `shape`, from a new random place in each run. None keeps an axis whole.

        `shape` has an entry for each axis of `x`. The whole array is cut at one place, so all
        images of a batch share it; `sd.vmap` gives each its own.
        """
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
        """Hue, saturation and value, each from 0 to 1. Grey has the hue 0.

        `images` holds floats of shape `(..., 3)`: red, green and blue, from 0 to 1.
        """
        return self._add(colors.RgbToHsv(images), name)

    def hsv_to_rgb(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse of `rgb_to_hsv`.

        `images` holds floats of shape `(..., 3)`: hue, saturation and value, from 0 to 1.
        """
        return self._add(colors.HsvToRgb(images), name)

    def rgb_to_yiq(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """Luma and the two chroma channels of NTSC.

        `images` holds floats of shape `(..., 3)`: red, green and blue, from 0 to 1.
        """
        return self._add(colors.RgbToYiq(images), name)

    def yiq_to_rgb(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse of `rgb_to_yiq`.

        `images` holds floats of shape `(..., 3)`: luma, then the two chroma channels.
        """
        return self._add(colors.YiqToRgb(images), name)

    def rgb_to_yuv(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """Luma and the two chroma channels of PAL.

        `images` holds floats of shape `(..., 3)`: red, green and blue, from 0 to 1.
        """
        return self._add(colors.RgbToYuv(images), name)

    def yuv_to_rgb(self, images: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse of `rgb_to_yuv`.

        `images` holds floats of shape `(..., 3)`: luma, then the two chroma channels.
        """
        return self._add(colors.YuvToRgb(images), name)
