"""`sd.cnn`."""

from __future__ import annotations

from symgraph.core.errors import ShapeError
from symgraph.core.shapes import is_static
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.namespaces.sliding import (
    Padding,
    PerAxis,
    is_channels_first,
    per_axis,
    read_slides,
    spatial_sizes,
)
from symgraph.ops.convolution import AveragePooling, Convolution, MaxPooling, TransposedConvolution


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
        x, (w, kernel), first = (
            self._variable(x),
            self._filters(w, rank),
            is_channels_first(data_format, rank),
        )
        slides = read_slides(spatial_sizes(x, rank, first), kernel, stride, dilation, padding)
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
        x, (w, kernel), first = (
            self._variable(x),
            self._filters(w, rank),
            is_channels_first(data_format, rank),
        )
        given, strides = spatial_sizes(x, rank, first), per_axis(stride, rank, "stride")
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
        x, first = self._variable(x), is_channels_first(data_format, rank)
        slides = read_slides(
            spatial_sizes(x, rank, first), kernel, kernel if stride is None else stride, 1, padding
        )
        if counts_padding is None:
            return self._add(MaxPooling(x, slides, first), name)
        return self._add(AveragePooling(x, slides, first, counts_padding), name)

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
