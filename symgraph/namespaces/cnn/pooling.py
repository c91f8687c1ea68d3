"""The pooling methods of `sd.cnn`."""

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
        """The largest element of each window. `stride` defaults to `kernel`."""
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
        """The mean of each window. `stride` defaults to `kernel`."""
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
        """The largest element of each window. `stride` defaults to `kernel`."""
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
        """The mean of each window. `stride` defaults to `kernel`."""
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
        """The largest element of each window. `stride` defaults to `kernel`."""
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
        """The mean of each window. `stride` defaults to `kernel`."""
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
        """`max_pooling2d`, and the first index of each maximum in its flattened example."""
        op = MaxPoolingWithArgmax(*self._windows(2, x, kernel, stride, padding, data_format))
        largest, positions = op.join(self.graph, name)
        return largest, positions
