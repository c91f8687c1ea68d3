"""The methods of `sd.cnn` that move or repeat pixels."""

from __future__ import annotations

from symgraph.core.errors import ShapeError
from symgraph.core.shapes import ShapeLike, as_extents, is_static
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.cnn import arguments
from symgraph.namespaces.cnn.arguments import Padding, Pairs, PerAxis, read_images, read_slides
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.convolution import ColumnsToImage, ImageToColumns
from symgraph.ops.expressions.blocks import rearrange, repeat
from symgraph.ops.expressions.padding import cropped, pad
from symgraph.ops.primitives.views import Reshape


class RearrangingOps(Namespace):
    """Blocks of pixels move to and from the channels or the batch in TensorFlow's order."""

    def _move_blocks(self, x: SDVariable, first: bool, block: PerAxis, *layouts: str) -> SDVariable:
        """From one NHWC layout to another, in which `i` and `j` count within a block."""
        order = (0, 3, 1, 2) if first else range(4)
        source, target = (" ".join(layout.split()[i] for i in order) for layout in layouts)
        rows, columns = arguments.per_axis(block, 2, "block")
        return rearrange(x, source, target, i=rows, j=columns)

    def _upsample(
        self, rank: int, x: Operand, scale: PerAxis, data_format: str, name: str | None
    ) -> SDVariable:
        x, first, _ = read_images(self._variable(x), data_format, rank)
        scales = arguments.per_axis(scale, rank, "scale")
        return self._named(repeat(x, (1, 1, *scales) if first else (1, *scales, 1)), name)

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
        """Every window: `(N, C, *kernel, *positions)`; for NHWC `(N, *positions, *kernel, C)`.

        `x` is `(batch, channels, height, width)` if `data_format` is "NCHW", and has its channels
        last if it is "NHWC". `kernel` is a window's height and width, or one int for both.
        `stride`, `padding` and `dilation` are as in `conv2d`.

        Examples
        --------
        >>> sd.cnn.im2col(np.ones((8, 3, 6, 7)), 2).shape
        (8, 3, 2, 2, 5, 6)
        """
        x, first, spatial = read_images(self._variable(x), data_format)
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
        """The transpose of `im2col`: adds the windows into images of `size` (height, width).

        `columns` has the six axes that `im2col` gives for such images with the same `stride`,
        `padding`, `dilation` and `data_format`. Where windows overlap they add up, so this is not
        an inverse.
        """
        columns, first = self._variable(columns), arguments.is_channels_first(data_format, 2)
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
        """Each window of NHWC images, flattened into the channels of one pixel.

        `images` is `(batch, height, width, channels)`. `kernel` is a window's height and width, or
        one int for both. `stride`, `padding` and `dilation` are as in `conv2d`. The result's
        channels run by (row, column, channel).
        """
        windows = self.im2col(
            images, kernel, stride=stride, padding=padding, dilation=dilation, data_format="NHWC"
        )
        *outer, rows, columns, channels = windows.shape
        return self._add(Reshape(windows, (*outer, rows * columns * channels)), name)

    def space_to_depth(
        self, x: Operand, block: PerAxis, *, data_format: str = "NCHW", name: str | None = None
    ) -> SDVariable:
        """Each block of pixels becomes one pixel, whose channels run by (row, column, channel).

        `x` is `(batch, channels, height, width)` if `data_format` is "NCHW", and has its channels
        last if it is "NHWC". `block` is a block's height and width, or one int for both; it must
        divide the images' sizes.

        Examples
        --------
        >>> sd.cnn.space_to_depth(np.ones((1, 3, 4, 6)), 2).shape
        (1, 12, 2, 3)
        """
        x, first, _ = read_images(self._variable(x), data_format)
        return self._named(self._move_blocks(x, first, block, "n hi wj c", "n h w ijc"), name)

    def depth_to_space(
        self, x: Operand, block: PerAxis, *, data_format: str = "NCHW", name: str | None = None
    ) -> SDVariable:
        """The inverse of `space_to_depth`.

        `x` is `(batch, channels, height, width)` if `data_format` is "NCHW", and has its channels
        last if it is "NHWC". `block` is a block's height and width, or one int for both. The
        channels are read by (row, column, channel), which is not the order of PyTorch's
        `pixel_shuffle`.
        """
        x, first, _ = read_images(self._variable(x), data_format)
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
        """Pads with zeros; then each place in a block gives examples, by (row, column, example).

        Parameters
        ----------
        x : variable or array
            A batch of images, laid out as `data_format` says.
        block : int or pair
            A block's height and width, which must divide the padded sizes. The batch grows by their
            product.
        padding : int or sequence
            An int for every side, or an int or a `(before, after)` pair for each spatial axis.
        data_format : str
            "NCHW" for `(batch, channels, height, width)`, or "NHWC" for channels last. The result
            has the same layout.
        """
        x, first, _ = read_images(self._variable(x), data_format)
        pairs, none = arguments.read_pairs(padding, 2, "padding"), (0, 0)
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
        """The inverse of `space_to_batch`; `crops` removes its padding.

        Parameters
        ----------
        x : variable or array
            A batch of images, laid out as `data_format` says.
        block : int or pair
            A block's height and width, whose product must divide the batch size.
        crops : int or sequence
            What is cut off the result: an int for every side, or an int or a `(before, after)` pair
            for each spatial axis.
        data_format : str
            "NCHW" for `(batch, channels, height, width)`, or "NHWC" for channels last. The result
            has the same layout.
        """
        x, first, _ = read_images(self._variable(x), data_format)
        x = self._move_blocks(x, first, block, "ijn h w c", "n hi wj c")
        y = cropped(x, arguments.read_pairs(crops, 2, "crops"), 2 if first else 1)
        return self._named(y, name)

    def upsampling2d(
        self, x: Operand, scale: PerAxis = 2, *, data_format: str = "NCHW", name: str | None = None
    ) -> SDVariable:
        """Repeats each pixel `scale` times along the height and the width.

        `x` is `(batch, channels, height, width)` if `data_format` is "NCHW", and has its channels
        last if it is "NHWC". `scale` is an int, or one for each of the two axes. To interpolate,
        use `sd.image.image_resize`.
        """
        return self._upsample(2, x, scale, data_format, name)

    def upsampling3d(
        self, x: Operand, scale: PerAxis = 2, *, data_format: str = "NCDHW", name: str | None = None
    ) -> SDVariable:
        """Repeats each voxel `scale` times along the depth, the height and the width.

        `x` is `(batch, channels, depth, height, width)` if `data_format` is "NCDHW", and has its
        channels last if it is "NDHWC". `scale` is an int, or one for each of the three axes.
        """
        return self._upsample(3, x, scale, data_format, name)
