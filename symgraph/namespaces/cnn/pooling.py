"""The pooling methods of `sd.cnn`."""

from __future__ import annotations

from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.cnn.arguments import Padding, PerAxis, read_images, read_slides
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.convolution import AveragePooling, MaxPooling, MaxPoolingWithArgmax
from symgraph.ops.primitives.windows import Slide


class PoolingOps(Namespace):
    """Each reduces the windows of every channel on its own."""

    def _windows(
        self,
        rank: int,
        x: Operand,
        kernel: PerAxis,
        stride: PerAxis | None,
        padding: Padding,
        data_format: str,
    ) -> tuple[SDVariable, list[Slide], bool]:
        """The arguments that every pooling op takes."""
        x, first, spatial = read_images(self._variable(x), data_format, rank)
        stride = kernel if stride is None else stride
        return x, read_slides(spatial, kernel, stride, 1, padding), first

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
        """The largest element of each window. `stride` defaults to `kernel`.

        `x` is `(batch, channels, width)` if `data_format` is "NCW", and has its channels last if it
        is "NWC". `kernel`, `stride` and `padding` are as in `max_pooling2d`, for one axis.
        """
        op = MaxPooling(*self._windows(1, x, kernel, stride, padding, data_format))
        return self._add(op, name)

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
        """The mean of each window. `stride` defaults to `kernel`.

        `x` is `(batch, channels, width)` if `data_format` is "NCW", and has its channels last if it
        is "NWC". `kernel`, `stride`, `padding` and `count_padding` are as in `avg_pooling2d`, for
        one axis.
        """
        windows = self._windows(1, x, kernel, stride, padding, data_format)
        return self._add(AveragePooling(*windows, count_padding), name)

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
        """The largest element of each window. `stride` defaults to `kernel`.

        Each channel is pooled alone. Padding never wins, and a window that does not fit is left
        out.

        Parameters
        ----------
        x : variable or array
            A batch of images, laid out as `data_format` says.
        kernel : int or pair
            The height and width of a window.
        stride : int or pair, optional
            The step from one window to the next.
        padding : str, int or sequence
            "valid" adds nothing. "same" adds enough for `ceil(size / stride)` windows, with an odd
            element at the end. An int pads every side; a sequence has an int or a `(before, after)`
            pair for each spatial axis.
        data_format : str
            "NCHW" for `(batch, channels, height, width)`, or "NHWC" for channels last. The result
            has the same layout.

        Examples
        --------
        >>> sd.cnn.max_pooling2d(np.arange(8.0).reshape(1, 1, 2, 4), 2).eval().tolist()
        [[[[5.0, 7.0]]]]
        """
        op = MaxPooling(*self._windows(2, x, kernel, stride, padding, data_format))
        return self._add(op, name)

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
        """The mean of each window. `stride` defaults to `kernel`.

        Each channel is pooled alone, and a window that does not fit is left out.

        Parameters
        ----------
        x : variable or array
            A batch of images, laid out as `data_format` says.
        kernel : int or pair
            The height and width of a window.
        stride : int or pair, optional
            The step from one window to the next.
        padding : str, int or sequence
            "valid" adds nothing. "same" adds enough for `ceil(size / stride)` windows, with an odd
            element at the end. An int pads every side; a sequence has an int or a `(before, after)`
            pair for each spatial axis.
        count_padding : bool
            Whether the padding counts as zeros. By default the mean is over real pixels only.
        data_format : str
            "NCHW" for `(batch, channels, height, width)`, or "NHWC" for channels last. The result
            has the same layout.

        Examples
        --------
        >>> sd.cnn.avg_pooling2d(np.arange(8.0).reshape(1, 1, 2, 4), 2).eval().tolist()
        [[[[2.5, 4.5]]]]
        """
        windows = self._windows(2, x, kernel, stride, padding, data_format)
        return self._add(AveragePooling(*windows, count_padding), name)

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
        """The largest element of each window. `stride` defaults to `kernel`.

        `x` is `(batch, channels, depth, height, width)` if `data_format` is "NCDHW", and has its
        channels last if it is "NDHWC". `kernel`, `stride` and `padding` are as in `max_pooling2d`,
        for three axes.
        """
        op = MaxPooling(*self._windows(3, x, kernel, stride, padding, data_format))
        return self._add(op, name)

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
        """The mean of each window. `stride` defaults to `kernel`.

        `x` is `(batch, channels, depth, height, width)` if `data_format` is "NCDHW", and has its
        channels last if it is "NDHWC". `kernel`, `stride`, `padding` and `count_padding` are as in
        `avg_pooling2d`, for three axes.
        """
        windows = self._windows(3, x, kernel, stride, padding, data_format)
        return self._add(AveragePooling(*windows, count_padding), name)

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
        """`max_pooling2d`, and the first index of each maximum in its flattened example.

        `x`, `kernel`, `stride`, `padding` and `data_format` are as in `max_pooling2d`. The two
        results have one shape. An index is an int64 position in `x[example].ravel()`, so it counts
        the channels, but neither the batch nor the padding.
        """
        op = MaxPoolingWithArgmax(*self._windows(2, x, kernel, stride, padding, data_format))
        largest, positions = op.join(self.graph, name)
        return largest, positions
