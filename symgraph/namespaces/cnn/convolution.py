"""The convolutions of `sd.cnn`."""

from __future__ import annotations

from symgraph.core.errors import ShapeError
from symgraph.core.shapes import is_static
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.cnn.arguments import Padding, PerAxis, per_axis, read_images, read_slides
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites import convolution as ops
from symgraph.ops.primitives.windows import Slide


class ConvolutionOps(Namespace):
    """Weights are `(*kernel, in / groups, out)` in either data format."""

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
        w, kernel = self._filters(w, rank)
        x, first, given = read_images(self._variable(x), data_format, rank)
        slides = read_slides(given, kernel, stride, dilation, padding)
        inputs = [x, w] if bias is None else [x, w, bias]
        return self._add(ops.Convolution(inputs, slides, first, groups), name)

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
        w, kernel = self._filters(w, rank)
        x, first, given = read_images(self._variable(x), data_format, rank)
        strides = per_axis(stride, rank, "stride")
        # "same" pads as the convolution would that maps these sizes to those of x.
        full = tuple(size * step for size, step in zip(given, strides, strict=True))
        slides = read_slides(full, kernel, strides, dilation, padding)
        least = full if padding == "same" else map(Slide.least_size, slides, given)
        extra = per_axis(output_padding, rank, "output_padding", least=0)
        spatial = tuple(size + more for size, more in zip(least, extra, strict=True))
        inputs = [x, w] if bias is None else [x, w, bias]
        return self._add(ops.TransposedConvolution(inputs, slides, first, groups, spatial), name)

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
        """The cross-correlation of NCW or NWC data with `w`.

        `x` is `(batch, in, width)` if `data_format` is "NCW", and `(batch, width, in)` if it is
        "NWC". `w` is `(kernel, in / groups, out)`, and `bias` is `(out,)`. `stride`, `padding`,
        `dilation` and `groups` are as in `conv2d`, for one axis.

        Examples
        --------
        >>> x, w = np.array([[[1.0, 2.0, 4.0]]]), np.array([-1.0, 1.0]).reshape(2, 1, 1)
        >>> sd.cnn.conv1d(x, w).eval().tolist()
        [[[1.0, 2.0]]]
        """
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
        """The transpose of `conv1d`, with the same `w`: `(*kernel, out / groups, in)`.

        `x` is `(batch, in, width)` if `data_format` is "NCW", and `(batch, width, in)` if it is
        "NWC". `bias` is `(out,)`. `stride`, `padding`, `output_padding`, `dilation` and `groups`
        are as in `deconv2d`, for one axis.
        """
        return self._deconvolve(
            1, x, w, bias, stride, padding, output_padding, dilation, groups, data_format, name
        )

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
        """The cross-correlation of NCHW or NHWC data with `w`.

        The kernel is not flipped, and the padding is zeros. Each spatial axis of the result has the
        size `(size + before + after - dilation * (kernel - 1) - 1) // stride + 1`.

        Parameters
        ----------
        x : variable or array
            A batch of images with `in` channels.
        w : variable or array
            `(kernel height, kernel width, in / groups, out)`, in either data format. PyTorch's
            weights need `transpose(2, 3, 1, 0)`.
        bias : variable or array, optional
            `(out,)`, added to each pixel.
        stride : int or pair
            The step from one window to the next, down and across.
        padding : str, int or sequence
            "valid" adds nothing. "same" adds enough for `ceil(size / stride)` windows, with an odd
            element at the end. An int pads every side; a sequence has an int or a `(before, after)`
            pair for each spatial axis.
        dilation : int or pair
            The distance between the pixels of a window.
        groups : int
            Cuts the input and the output channels into this many runs, and connects each run only
            to its counterpart.
        data_format : str
            "NCHW" for `(batch, channels, height, width)`, or "NHWC" for channels last. The result
            has the same layout.

        Examples
        --------
        >>> x = sd.placeholder("x", (8, 3, 32, 32))
        >>> w = sd.var("w", np.ones((5, 5, 3, 16), "float32"))
        >>> sd.cnn.conv2d(x, w).shape
        (8, 16, 28, 28)
        >>> sd.cnn.conv2d(x, w, stride=2, padding="same").shape
        (8, 16, 16, 16)
        """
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
        """The transpose of `conv2d`, with the same `w`: `(*kernel, out / groups, in)`.

        Each spatial axis of the result has the size
        `(size - 1) * stride + dilation * (kernel - 1) + 1 - before - after`, or `size * stride`
        with "same" padding, plus `output_padding`.

        Parameters
        ----------
        x : variable or array
            A batch of images with `in` channels.
        w : variable or array
            `(kernel height, kernel width, out / groups, in)`, in either data format.
        bias : variable or array, optional
            `(out,)`, added to each pixel.
        stride, padding, dilation, groups
            Those of the `conv2d` that maps the result's shape to that of `x`. So a stride enlarges
            the result, and padding trims it.
        output_padding : int or pair
            Rows and columns added at the end, to choose among the sizes that such a `conv2d` maps
            to the same one.
        data_format : str
            "NCHW" for `(batch, channels, height, width)`, or "NHWC" for channels last. The result
            has the same layout.

        Examples
        --------
        >>> x, w = np.ones((1, 8, 5, 5)), np.ones((3, 3, 4, 8))
        >>> sd.cnn.deconv2d(x, w, stride=2, padding="same").shape
        (1, 4, 10, 10)
        """
        return self._deconvolve(
            2, x, w, bias, stride, padding, output_padding, dilation, groups, data_format, name
        )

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
        """The cross-correlation of NCDHW or NDHWC data with `w`.

        `x` is `(batch, in, depth, height, width)` if `data_format` is "NCDHW", and has its channels
        last if it is "NDHWC". `w` is `(*kernel, in / groups, out)` with three kernel sizes, and
        `bias` is `(out,)`. `stride`, `padding`, `dilation` and `groups` are as in `conv2d`, for
        three axes.
        """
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
        """The transpose of `conv3d`, with the same `w`: `(*kernel, out / groups, in)`.

        `x` is `(batch, in, depth, height, width)` if `data_format` is "NCDHW", and has its channels
        last if it is "NDHWC". `bias` is `(out,)`. `stride`, `padding`, `output_padding`, `dilation`
        and `groups` are as in `deconv2d`, for three axes.
        """
        return self._deconvolve(
            3, x, w, bias, stride, padding, output_padding, dilation, groups, data_format, name
        )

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
        """Each channel filtered alone; `w` is `(height, width, in, multiplier)`.

        `x` is `(batch, channels, height, width)` if `data_format` is "NCHW", and has its channels
        last if it is "NHWC". Filter `m` of channel `c` gives the result's channel
        `c * multiplier + m`, and `bias` is `(in * multiplier,)`. `stride`, `padding` and `dilation`
        are as in `conv2d`.
        """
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
        """`depth_wise_conv2d`, then `conv2d` with weights of `(1, 1, in * multiplier, out)`.

        Parameters
        ----------
        x : variable or array
            A batch of images, laid out as `data_format` says.
        depth_weights : variable or array
            `(kernel height, kernel width, in, multiplier)`.
        point_weights : variable or array
            `(1, 1, in * multiplier, out)`.
        bias : variable or array, optional
            `(out,)`, added last.
        stride, padding, dilation
            As in `conv2d`. They apply to the first of the two steps.
        data_format : str
            "NCHW" for `(batch, channels, height, width)`, or "NHWC" for channels last. The result
            has the same layout.
        """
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
        """The largest of each window plus `w`, which is `(height, width, channels)`.

        This is the greyscale dilation of morphology, for each channel alone. `x` is
        `(batch, channels, height, width)` if `data_format` is "NCHW", and has its channels last if
        it is "NHWC". `stride`, `padding` and `dilation` are as in `conv2d`, but the padding is
        -inf.
        """
        (x, first, spatial), w = read_images(self._variable(x), data_format), self._variable(w)
        if w.ndim != 3 or not is_static(w.shape[:2]):
            raise ShapeError("the weights must have 2 known kernel sizes, then the channels")
        slides = read_slides(spatial, w.shape[:2], stride, dilation, padding)  # type: ignore[arg-type]
        return self._add(ops.GreyscaleDilation(x, w, slides, first), name)
