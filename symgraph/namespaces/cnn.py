"""`sd.cnn`."""

from __future__ import annotations

from symgraph.core.errors import ShapeError
from symgraph.core.shapes import ShapeLike, as_extents, is_static
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.namespaces.sliding import (
    Padding,
    Pairs,
    PerAxis,
    is_channels_first,
    per_axis,
    read_pairs,
    read_slides,
    spatial_sizes,
)
from symgraph.ops.composites.convolution import (
    AveragePooling,
    ColumnsToImage,
    Convolution,
    Dilation,
    ImageToColumns,
    LocalResponseNormalization,
    MaxPooling,
    MaxPoolingWithArgmax,
    TransposedConvolution,
)
from symgraph.ops.expressions.blocks import rearrange, repeat_elements
from symgraph.ops.expressions.padding import pad
from symgraph.ops.primitives.views import Reshape, slice_axis


class Convolutions(Namespace):
    """Convolution and pooling. Weights are `(*kernel, in / groups, out)` in either data format.

    `stride`, `dilation` and `kernel` are an int, or one for each spatial axis. `padding` is
    "valid", "same" (as in TensorFlow), an int, or for each axis an int or a (before, after) pair.
    """

    def _filters(self, w: Operand, rank: int) -> tuple[SDVariable, tuple[int, ...]]:
        w = self._variable(w)
        if w.ndim != rank + 2 or not is_static(w.shape[:rank]):
            raise ShapeError(
                f"the weights must have {rank} known kernel sizes, then two of channels"
            )
        return w, per_axis(w.shape[:rank], rank, "kernel")  # type: ignore[arg-type]

    def _convolve(
        self,
        rank: int,
        x: Operand,
        w: Operand,
        bias: Operand | None,
        stride: PerAxis,
        padding: Padding,
        dilation: PerAxis,
        groups: int,
        data_format: str,
        name: str | None,
    ) -> SDVariable:
        x, (w, kernel) = self._variable(x), self._filters(w, rank)
        x, first, given = self._images(x, data_format, rank)
        slides = read_slides(given, kernel, stride, dilation, padding)
        return self._add(
            Convolution([x, w] if bias is None else [x, w, bias], slides, first, groups), name
        )

    def _deconvolve(
        self,
        rank: int,
        x: Operand,
        w: Operand,
        bias: Operand | None,
        stride: PerAxis,
        padding: Padding,
        output_padding: PerAxis,
        dilation: PerAxis,
        groups: int,
        data_format: str,
        name: str | None,
    ) -> SDVariable:
        x, (w, kernel) = self._variable(x), self._filters(w, rank)
        x, first, given = self._images(x, data_format, rank)
        strides = per_axis(stride, rank, "stride")
        slides = read_slides(
            tuple(a * b for a, b in zip(given, strides, strict=True)),
            kernel,
            strides,
            dilation,
            padding,
        )
        spatial = tuple(
            size * slide.stride + extra
            if padding == "same"
            else (size - 1) * slide.stride + slide.reach - slide.before - slide.after + extra
            for size, slide, extra in zip(
                given,
                slides,
                per_axis(output_padding, rank, "output_padding", least=0),
                strict=True,
            )
        )
        inputs = [x, w] if bias is None else [x, w, bias]
        return self._add(TransposedConvolution(inputs, slides, first, groups, spatial), name)

    def _pool(
        self,
        rank: int,
        x: Operand,
        kernel: PerAxis,
        stride: PerAxis | None,
        padding: Padding,
        data_format: str,
        name: str | None,
        counts_padding: bool | None = None,
    ) -> SDVariable:
        x, first, spatial = self._images(x, data_format, rank)
        slides = read_slides(spatial, kernel, kernel if stride is None else stride, 1, padding)
        if counts_padding is None:
            return self._add(MaxPooling(x, slides, first), name)
        return self._add(AveragePooling(x, slides, first, counts_padding), name)

    def _images(
        self, x: Operand, data_format: str, rank: int = 2
    ) -> tuple[SDVariable, bool, Shape]:
        """`x`, whether its channels come first, and its spatial sizes."""
        x, first = self._variable(x), is_channels_first(data_format, rank)
        return x, first, spatial_sizes(x, rank, first)

    def _move_blocks(self, x: SDVariable, first: bool, block: PerAxis, *layouts: str) -> SDVariable:
        """From one NHWC layout to another, in which `i` and `j` count within a block."""
        order = (0, 3, 1, 2) if first else range(4)
        source, target = (" ".join(layout.split()[i] for i in order) for layout in layouts)
        rows, columns = per_axis(block, 2, "block")
        return rearrange(x, source, target, i=rows, j=columns)

    def _upsample(
        self, rank: int, x: Operand, scale: PerAxis, data_format: str, name: str | None
    ) -> SDVariable:
        x, first, _ = self._images(x, data_format, rank)
        scales = per_axis(scale, rank, "scale")
        return self._named(repeat_elements(x, (1, 1, *scales) if first else (1, *scales, 1)), name)

    def conv1d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        dilation: PerAxis = 1,
        groups: int = 1,
        data_format: str = "NCW",
        name: str | None = None,
    ) -> SDVariable:
        """The cross-correlation of NCW or NWC data with `w`."""
        return self._convolve(1, x, w, bias, stride, padding, dilation, groups, data_format, name)

    def deconv1d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        output_padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        data_format: str = "NCW",
        name: str | None = None,
    ) -> SDVariable:
        """The transpose of `conv1d`, with the same `w`: `(*kernel, out / groups, in)`."""
        return self._deconvolve(
            1, x, w, bias, stride, padding, output_padding, dilation, groups, data_format, name
        )

    def max_pooling1d(
        self,
        x: Operand,
        kernel: PerAxis,
        stride: PerAxis | None = None,
        *,
        padding: Padding = "valid",
        data_format: str = "NCW",
        name: str | None = None,
    ) -> SDVariable:
        """The largest element of each window. `stride` defaults to `kernel`."""
        return self._pool(1, x, kernel, stride, padding, data_format, name)

    def avg_pooling1d(
        self,
        x: Operand,
        kernel: PerAxis,
        stride: PerAxis | None = None,
        *,
        padding: Padding = "valid",
        count_padding: bool = False,
        data_format: str = "NCW",
        name: str | None = None,
    ) -> SDVariable:
        """The mean of each window. `stride` defaults to `kernel`."""
        return self._pool(1, x, kernel, stride, padding, data_format, name, count_padding)

    def conv2d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        dilation: PerAxis = 1,
        groups: int = 1,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """The cross-correlation of NCHW or NHWC data with `w`."""
        return self._convolve(2, x, w, bias, stride, padding, dilation, groups, data_format, name)

    def deconv2d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        output_padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """The transpose of `conv2d`, with the same `w`: `(*kernel, out / groups, in)`."""
        return self._deconvolve(
            2, x, w, bias, stride, padding, output_padding, dilation, groups, data_format, name
        )

    def max_pooling2d(
        self,
        x: Operand,
        kernel: PerAxis,
        stride: PerAxis | None = None,
        *,
        padding: Padding = "valid",
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """The largest element of each window. `stride` defaults to `kernel`."""
        return self._pool(2, x, kernel, stride, padding, data_format, name)

    def avg_pooling2d(
        self,
        x: Operand,
        kernel: PerAxis,
        stride: PerAxis | None = None,
        *,
        padding: Padding = "valid",
        count_padding: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """The mean of each window. `stride` defaults to `kernel`."""
        return self._pool(2, x, kernel, stride, padding, data_format, name, count_padding)

    def conv3d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        dilation: PerAxis = 1,
        groups: int = 1,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> SDVariable:
        """The cross-correlation of NCDHW or NDHWC data with `w`."""
        return self._convolve(3, x, w, bias, stride, padding, dilation, groups, data_format, name)

    def deconv3d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        output_padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> SDVariable:
        """The transpose of `conv3d`, with the same `w`: `(*kernel, out / groups, in)`."""
        return self._deconvolve(
            3, x, w, bias, stride, padding, output_padding, dilation, groups, data_format, name
        )

    def max_pooling3d(
        self,
        x: Operand,
        kernel: PerAxis,
        stride: PerAxis | None = None,
        *,
        padding: Padding = "valid",
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> SDVariable:
        """The largest element of each window. `stride` defaults to `kernel`."""
        return self._pool(3, x, kernel, stride, padding, data_format, name)

    def avg_pooling3d(
        self,
        x: Operand,
        kernel: PerAxis,
        stride: PerAxis | None = None,
        *,
        padding: Padding = "valid",
        count_padding: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> SDVariable:
        """The mean of each window. `stride` defaults to `kernel`."""
        return self._pool(3, x, kernel, stride, padding, data_format, name, count_padding)

    def depth_wise_conv2d(
        self,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        dilation: PerAxis = 1,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """Each channel filtered alone; `w` is `(height, width, in, multiplier)`."""
        w, kernel = self._filters(w, 2)
        channels = w.shape[2]
        if not isinstance(channels, int):
            raise ShapeError("the number of channels in the weights must be known")
        merged = w.reshape((*kernel, 1, channels * w.shape[3]))
        return self._convolve(
            2, x, merged, bias, stride, padding, dilation, channels, data_format, name
        )

    def separable_conv2d(
        self,
        x: Operand,
        depth_weights: Operand,
        point_weights: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        dilation: PerAxis = 1,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """`depth_wise_conv2d`, then `conv2d` with weights of `(1, 1, in * multiplier, out)`."""
        point_weights, kernel = self._filters(point_weights, 2)
        if kernel != (1, 1):
            raise ShapeError(f"the point weights must have a kernel of (1, 1), not {kernel}")
        filtered = self.depth_wise_conv2d(
            x,
            depth_weights,
            stride=stride,
            padding=padding,
            dilation=dilation,
            data_format=data_format,
        )
        return self.conv2d(filtered, point_weights, bias, data_format=data_format, name=name)

    def dilation2d(
        self,
        x: Operand,
        w: Operand,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        dilation: PerAxis = 1,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """The largest of each window plus `w`, which is `(height, width, channels)`."""
        (x, first, spatial), w = self._images(x, data_format), self._variable(w)
        if w.ndim != 3 or not is_static(w.shape[:2]):
            raise ShapeError("the weights must have 2 known kernel sizes, then the channels")
        slides = read_slides(spatial, w.shape[:2], stride, dilation, padding)  # type: ignore[arg-type]
        return self._add(Dilation(x, w, slides, first), name)

    def max_pool_with_argmax(
        self,
        x: Operand,
        kernel: PerAxis,
        stride: PerAxis | None = None,
        *,
        padding: Padding = "valid",
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> tuple[SDVariable, SDVariable]:
        """`max_pooling2d`, and the first index of each maximum in its flattened example."""
        x, first, spatial = self._images(x, data_format)
        slides = read_slides(spatial, kernel, kernel if stride is None else stride, 1, padding)
        largest, positions = MaxPoolingWithArgmax(x, slides, first).join(self.graph, name)
        return largest, positions

    def im2col(
        self,
        x: Operand,
        kernel: PerAxis,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        dilation: PerAxis = 1,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """Every window: `(N, C, *kernel, *positions)`; for NHWC `(N, *positions, *kernel, C)`."""
        x, first, spatial = self._images(x, data_format)
        slides = read_slides(spatial, kernel, stride, dilation, padding)
        return self._add(ImageToColumns(x, slides, first), name)

    def col2im(
        self,
        columns: Operand,
        size: ShapeLike,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        dilation: PerAxis = 1,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """The transpose of `im2col`: adds the windows into images of `size` (height, width)."""
        columns, first = self._variable(columns), is_channels_first(data_format, 2)
        spatial, given = tuple(as_extents(size)), columns.shape
        kernel = given[2:4] if first else given[3:5]
        if len(given) != 6 or len(spatial) != 2 or not is_static(kernel):
            raise ShapeError(
                "needs columns of rank 6 with known kernel sizes, a height and a width"
            )
        slides = read_slides(spatial, kernel, stride, dilation, padding)  # type: ignore[arg-type]
        shape = (*given[:2], *spatial) if first else (given[0], *spatial, given[-1])
        return self._add(ColumnsToImage(columns, slides, first, shape), name)

    def extract_image_patches(
        self,
        images: Operand,
        kernel: PerAxis,
        *,
        stride: PerAxis = 1,
        padding: Padding = "valid",
        dilation: PerAxis = 1,
        name: str | None = None,
    ) -> SDVariable:
        """Each window of NHWC images, flattened into the channels of one pixel."""
        windows = self.im2col(
            images, kernel, stride=stride, padding=padding, dilation=dilation, data_format="NHWC"
        )
        *outer, rows, columns, channels = windows.shape
        return self._add(Reshape(windows, (*outer, rows * columns * channels)), name)

    def local_response_normalization(
        self,
        x: Operand,
        radius: int = 5,
        *,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """`x / (bias + alpha * s) ** beta`; `s` sums the squared channels within `radius`."""
        x, first, _ = self._images(x, data_format)
        return self._add(
            LocalResponseNormalization(x, 1 if first else 3, radius, bias, alpha, beta), name
        )

    def space_to_depth(
        self, x: Operand, block: PerAxis, *, data_format: str = "NCHW", name: str | None = None
    ) -> SDVariable:
        """Each block of pixels becomes one pixel, whose channels run by (row, column, channel)."""
        x, first, _ = self._images(x, data_format)
        return self._named(self._move_blocks(x, first, block, "n hi wj c", "n h w ijc"), name)

    def depth_to_space(
        self, x: Operand, block: PerAxis, *, data_format: str = "NCHW", name: str | None = None
    ) -> SDVariable:
        """The inverse of `space_to_depth`."""
        x, first, _ = self._images(x, data_format)
        return self._named(self._move_blocks(x, first, block, "n h w ijc", "n hi wj c"), name)

    def space_to_batch(
        self,
        x: Operand,
        block: PerAxis,
        *,
        padding: Pairs = 0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """Pads with zeros; then each place in a block gives examples, by (row, column, example)."""
        x, first, _ = self._images(x, data_format)
        pairs, none = read_pairs(padding, 2, "padding"), (0, 0)
        x = pad(x, [none, none, *pairs] if first else [none, *pairs, none], "constant", 0)
        return self._named(self._move_blocks(x, first, block, "n hi wj c", "ijn h w c"), name)

    def batch_to_space(
        self,
        x: Operand,
        block: PerAxis,
        *,
        crops: Pairs = 0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """The inverse of `space_to_batch`; `crops` removes its padding."""
        x, first, _ = self._images(x, data_format)
        x = self._move_blocks(x, first, block, "ijn h w c", "n hi wj c")
        for axis, (before, after) in enumerate(read_pairs(crops, 2, "crops"), 2 if first else 1):
            x = slice_axis(x, axis, before, x.shape[axis] - before - after)
        return self._named(x, name)

    def upsampling2d(
        self, x: Operand, scale: PerAxis = 2, *, data_format: str = "NCHW", name: str | None = None
    ) -> SDVariable:
        """Repeats each pixel `scale` times along the height and the width."""
        return self._upsample(2, x, scale, data_format, name)

    def upsampling3d(
        self, x: Operand, scale: PerAxis = 2, *, data_format: str = "NCDHW", name: str | None = None
    ) -> SDVariable:
        """Repeats each voxel `scale` times along the depth, the height and the width."""
        return self._upsample(3, x, scale, data_format, name)
