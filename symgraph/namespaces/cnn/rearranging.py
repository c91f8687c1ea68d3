"""The methods of `sd.cnn` that move or repeat pixels."""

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
        """Every window: `(N, C, *kernel, *positions)`; for NHWC `(N, *positions, *kernel, C)`."""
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
        """The transpose of `im2col`: adds the windows into images of `size` (height, width)."""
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
        """Each window of NHWC images, flattened into the channels of one pixel."""
        windows = self.im2col(
            images, kernel, stride=stride, padding=padding, dilation=dilation, data_format="NHWC"
        )
        *outer, rows, columns, channels = windows.shape
        return self._add(Reshape(windows, (*outer, rows * columns * channels)), name)

    def space_to_depth(
        self, x: Operand, block: PerAxis, *, data_format: str = "NCHW", name: str | None = None
    ) -> SDVariable:
        """Each block of pixels becomes one pixel, whose channels run by (row, column, channel)."""
        x, first, _ = read_images(self._variable(x), data_format)
        return self._named(self._move_blocks(x, first, block, "n hi wj c", "n h w ijc"), name)

    def depth_to_space(
        self, x: Operand, block: PerAxis, *, data_format: str = "NCHW", name: str | None = None
    ) -> SDVariable:
        """The inverse of `space_to_depth`."""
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
        """Pads with zeros; then each place in a block gives examples, by (row, column, example)."""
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
        """The inverse of `space_to_batch`; `crops` removes its padding."""
        x, first, _ = read_images(self._variable(x), data_format)
        x = self._move_blocks(x, first, block, "ijn h w c", "n hi wj c")
        y = cropped(x, arguments.read_pairs(crops, 2, "crops"), 2 if first else 1)
        return self._named(y, name)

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
