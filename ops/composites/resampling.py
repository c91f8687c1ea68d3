"""Resizing images, and reading them in boxes or on a grid. Channels come last."""

from collections.abc import Iterable, Sequence

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import FLOAT64, INT64, accumulator, floating
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import Condition
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions import interpolation
from symgraph.ops.primitives.arithmetic import Ceil, Maximum, Minimum, Round
from symgraph.ops.primitives.data_sizes import size_to_hold
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.indexing import CheckIndex, CheckRow
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import along, full_like, reshape

_IMAGE_METHODS = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}


def _require_choice(value: str, known: Iterable[str], what: str = "method") -> None:
    if value not in known:
        raise InvalidArgumentError(f"{what} must be one of {tuple(known)}, not {value!r}")


class OverImages(Composite):
    """Takes (batch, height, width, channels) first, and gives images of `size`."""

    size = Argument[tuple[Extent, ...]]("iArgs", slice(None))
    method = Argument[str]("sArgs")

    def prepare(self) -> None:
        if self.arg().ndim != 4:
            raise ShapeError("images must have the shape (batch, height, width, channels)")
        if len(self.size) != 2:
            raise InvalidArgumentError(f"size must be a height and a width, not {self.size}")
        for size in (*self.size, *self.arg().shape[1:3]):
            self.require(Condition(size, "be at least", 1, "a height or a width is below 1"))


class Resize(OverImages):
    opName = "image_resize"
    aligns_corners = Argument[bool]("bArgs")

    def __init__(
        self, images: Operand, size: Sequence[Extent], method: str, align_corners: bool
    ) -> None:
        super().__init__([images], iArgs=size, sArgs=[method], bArgs=[align_corners])

    def prepare(self) -> None:
        super().prepare()
        _require_choice(self.method, [*_IMAGE_METHODS, "area"])
        if self.method == "area" and self.aligns_corners:
            raise InvalidArgumentError("the method 'area' cannot align corners")

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        [x] = inputs
        dtype = x.dtype if self.method == "nearest" else floating(x.dtype)
        x = x if self.method == "nearest" else cast(x, accumulator(dtype))
        transform, slope = ("align_corners", -0.75) if self.aligns_corners else ("half_pixel", -0.5)
        excludes = self.method == "bicubic" and not self.aligns_corners
        for axis, count in enumerate(self.size, 1):
            if self.method == "area":
                x = interpolation.resample_area(x, axis, count)
                continue
            steps, size = Arange.of(count, FLOAT64, x.graph), x.shape[axis]
            places = interpolation.source_coordinates(transform, steps, size, (size, count))
            x = interpolation.resample(
                x, axis, places, _IMAGE_METHODS[self.method], slope, excludes
            )
        return [cast(x, dtype)]


class CropAndResize(OverImages):
    opName = "crop_and_resize"
    index_inputs = (2,)
    fill = Argument[float]("tArgs")

    def __init__(
        self,
        images: Operand,
        boxes: Operand,
        box_indices: Operand,
        size: Sequence[Extent],
        method: str,
        fill: float,
    ) -> None:
        super().__init__([images, boxes, box_indices], iArgs=size, sArgs=[method], tArgs=[fill])

    def prepare(self) -> None:
        super().prepare()
        _require_choice(self.method, ["bilinear", "nearest"])
        _, boxes, indices = self.inputs
        if (boxes.ndim, indices.ndim) != (2, 1):
            raise ShapeError("boxes must have the shape (count, 4), and box_indices (count,)")
        self.unify(boxes.shape[1], 4, "a box has four coordinates")
        self.unify(boxes.shape[0], indices.shape[0], "each box needs one index")

    def sampled(self, boxes: SDVariable, axis: int, size: Extent) -> tuple[SDVariable, SDVariable]:
        """The samples' coordinates and which lie inside the image, as (box, row, column)."""
        count = self.size[axis]
        steps = along(Arange.of(count, FLOAT64, self.arg().graph), axis, 2)
        last = scalar_like(steps, count - 1)
        share = Where.of(last > 0, steps / Maximum.of(last, 1), 0.5)
        start, end = _edges(cast(boxes, FLOAT64), axis)
        # Tested in this form, a box that touches the border never leaves it by rounding.
        place = Where.of(share.eq(1), end, start + (end - start) * share)
        inside = (place >= 0) & (place <= 1)
        if self.method == "nearest":
            return box_coordinates(boxes, axis, size, count), inside
        return place * (size - 1), inside

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        images, boxes, indices = inputs
        samples = [self.sampled(boxes, axis, images.shape[1 + axis]) for axis in (0, 1)]
        indices = CheckIndex.of(indices, images.shape[0])
        return [crop(images, indices, samples, self.method, self.fill)]


def _edges(boxes: SDVariable, axis: int) -> list[SDVariable]:
    return [reshape(boxes[:, column], (boxes.shape[0], 1, 1)) for column in (axis, axis + 2)]


def box_coordinates(boxes: SDVariable, axis: int, size: Extent, count: Extent) -> SDVariable:
    """Those of `count` samples from edge to edge of each box, as (box, row, column).

    They are rounded to the boxes' precision at each step, as in TensorFlow. In float64, the
    float32 edge 0.35 would fall short of the coordinate 3.5, and round to another pixel.
    """
    start, end = _edges(cast(boxes, accumulator(floating(boxes.dtype))), axis)
    steps = along(Arange.of(count, start.dtype, start.graph), axis, 2)
    last = scalar_like(steps, count - 1)
    spread = start * (size - 1) + steps * ((end - start) * (size - 1) / Maximum.of(last, 1))
    return Where.of(last > 0, spread, 0.5 * (start + end) * (size - 1))


def crop(
    images: SDVariable,
    indices: SDVariable,
    samples: Sequence[tuple[SDVariable, SDVariable]],
    method: str,
    fill: float,
) -> SDVariable:
    """The images at checked `indices`, read at `samples`.

    Those are, for the rows and then the columns, the coordinates and which of them lie inside.
    """
    dtype, is_inside = floating(images.dtype), samples[0][1] & samples[1][1]
    places = [cast(Where.of(inside, place, 0), FLOAT64) for place, inside in samples]
    images = cast(images, accumulator(dtype))
    crops = interpolation.sample(images, along(indices, 0, 3), places, _IMAGE_METHODS[method])
    return cast(Where.of(is_inside[..., None], crops, fill), dtype)


def grid_sample(
    x: SDVariable, grid: SDVariable, method: str, padding: str, aligns: bool
) -> SDVariable:
    _require_choice(method, _IMAGE_METHODS)
    _require_choice(padding, ["zeros", "border", "reflection"], "padding")
    if x.ndim < 3:
        raise ShapeError("images must have the shape (batch, ..., channels)")
    grid = expect_shape(grid, (x.shape[0], *grid.shape[1:-1], x.ndim - 2), "the grid")
    dtype, coordinates = floating(x.dtype), []
    for axis, size in enumerate(x.shape[1:-1]):
        share = cast(grid[..., -1 - axis], accumulator(grid.dtype)) + 1
        place = share / 2 * (size - 1) if aligns else (share * size - 1) / 2
        if padding != "zeros" and method != "bicubic":
            place = interpolation.padded(place, size, padding, aligns)
        coordinates.append(Round.of(place) if method == "nearest" else place)
    examples = along(Arange.of(x.shape[0], INT64, x.graph), 0, grid.ndim - 1)
    x = cast(x, accumulator(dtype))
    return cast(
        interpolation.sample(x, examples, coordinates, _IMAGE_METHODS[method], padding, aligns),
        dtype,
    )


def roi_align(
    x: SDVariable,
    boxes: SDVariable,
    indices: SDVariable,
    shape: Sequence[Extent],
    scale: float,
    ratio: int,
    aligned: bool,
) -> SDVariable:
    if (x.ndim, indices.ndim, len(shape)) != (4, 1, 2):
        raise ShapeError("needs images of rank 4, a vector of indices, and a height and a width")
    boxes, dtype = expect_shape(boxes, (*indices.shape, 4), "boxes"), floating(x.dtype)
    boxes = cast(boxes, accumulator(boxes.dtype)) * scale - (0.5 if aligned else 0.0)
    x, coordinates, weights = cast(x, accumulator(dtype)), [], []
    # The axes are (box, row, column, sample's row, sample's column).
    for axis, (count, size) in enumerate(zip(shape, x.shape[1:3], strict=True)):
        start, end = (along(boxes[:, column - axis], 0, 5) for column in (1, 3))
        step = (end - start if aligned else Maximum.of(end - start, 1)) / count
        samples = full_like(step, ratio) if ratio > 0 else Ceil.of(step)
        divisor = Maximum.of(samples, 1)
        most = ratio if ratio > 0 else size_to_hold(cast(divisor, INT64).reshape((-1,)) - 1)
        bins = along(Arange.of(count, step.dtype, x.graph), 1 + axis, 5)
        within = along(Arange.of(most, step.dtype, x.graph), 3 + axis, 5)
        # Samples that only a larger box needs stay in their bin, away from others' NaNs.
        place = start + (bins + (Minimum.of(within, divisor - 1) + 0.5) / divisor) * step
        coordinates.append(place)
        is_left_out = (within >= samples) | (place < -1) | (place > size)
        weights.append(Where.of(is_left_out, 0, 1 / divisor))
    values = interpolation.sample(
        x, along(CheckRow.of(indices, x.shape[0], True), 0, 5), coordinates, "linear"
    )
    return cast((values * cast(weights[0] * weights[1], x.dtype)[..., None]).sum([3, 4]), dtype)
