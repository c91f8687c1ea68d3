"""Reading an axis between its elements. Element `i` lies at the coordinate `i`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import FLOAT64, INT64, accumulator, floating, require_kind
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import Condition, normalize_axis
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.primitives.arithmetic import Floor, Maximum, Minimum
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import along, reshape

_TAP_OFFSETS = {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}
_IMAGE_METHODS = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}


def _total(terms: Iterable[SDVariable]) -> SDVariable:
    return functools.reduce(operator.add, terms)


def _require_method(method: str, known: Iterable[str]) -> None:
    if method not in known:
        raise InvalidArgumentError(f"method must be one of {tuple(known)}, not {method!r}")


def keys_weight(distance: SDVariable, is_near: bool, slope: float) -> SDVariable:
    """Keys's cubic kernel, at a distance of up to 1 or of 1 to 2."""
    if is_near:
        return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
    return slope * (distance - 1) * (distance - 2) * (distance - 2)


def _taps(
    coordinates: SDVariable,
    size: Extent,
    method: str,
    cubic_coefficient: float = -0.5,
    exclude_outside: bool = False,
) -> list[tuple[SDVariable, SDVariable]]:
    """The positions to read for each coordinate, and their weights."""
    base = Floor.of(coordinates + 0.5 if method == "nearest" else coordinates)
    fraction, positions, weights = coordinates - base, [], []
    for offset in _TAP_OFFSETS[method]:
        wanted = cast(base, INT64) + offset
        positions.append(Minimum.of(Maximum.of(wanted, 0), size - 1))
        distance = fraction - offset if offset <= 0 else offset - fraction
        if method == "cubic":
            weight = keys_weight(distance, offset in (0, 1), cubic_coefficient)
        else:
            weight = 1 - distance if method == "linear" else scalar_like(base, 1)
        weights.append(Where.of(wanted.eq(positions[-1]), weight, 0) if exclude_outside else weight)
    if exclude_outside:
        total = _total(weights)
        weights = [weight / total for weight in weights]
    return list(zip(positions, weights, strict=True))


def resample(
    x: SDVariable,
    axis: int,
    coordinates: SDVariable,
    method: str,
    *,
    cubic_coefficient: float = -0.5,
    exclude_outside: bool = False,
) -> SDVariable:
    """`x` along `axis` at a vector of floating coordinates, by "nearest", "linear" or "cubic".

    "nearest" rounds halves up and keeps the dtype. Past an end, the last element repeats, or with
    `exclude_outside` has no weight.
    """
    _require_method(method, _TAP_OFFSETS)
    require_kind(coordinates.dtype, "f", "the coordinates")
    if coordinates.ndim != 1:
        raise ShapeError("the coordinates must be a vector")
    axis = normalize_axis(axis, x.ndim)
    taps = _taps(coordinates, x.shape[axis], method, cubic_coefficient, exclude_outside)
    if method == "nearest":
        return Gather.of(x, taps[0][0], axis)
    dtype = floating(x.dtype)
    x = cast(x, accumulator(dtype))
    terms = (
        Gather.of(x, positions, axis) * along(cast(weights, x.dtype), axis, x.ndim)
        for positions, weights in taps
    )
    return cast(_total(terms), dtype)


def resample_area(x: SDVariable, axis: int, count: Extent) -> SDVariable:
    """The means of a floating `x` over `count` equal stretches of `axis`."""
    size = x.shape[axis]
    # In units of 1 / count, every boundary is a whole number.
    starts = reshape(Arange.of(count, INT64, x.sd) * size, (count, 1))
    is_aligned = size % count == 0
    most = size // count if is_aligned else (size + count - 1) // count + 1
    positions = starts // count + Arange.of(most, INT64, x.sd)
    shared = Minimum.of((positions + 1) * count, starts + size) - Maximum.of(
        positions * count, starts
    )
    shared = reshape(shared, shared.shape + (1,) * (x.ndim - 1 - axis))
    values = Gather.of(x, Minimum.of(positions, size - 1), axis)
    return (Where.of(shared > 0, values, 0) * (cast(shared, x.dtype) / size)).sum(axis + 1)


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
        _require_method(self.method, [*_IMAGE_METHODS, "area"])
        if self.method == "area" and self.aligns_corners:
            raise InvalidArgumentError("the method 'area' cannot align corners")

    def coordinates(self, size: Extent, count: Extent) -> SDVariable:
        steps = Arange.of(count, FLOAT64, self.sd)
        if self.aligns_corners:
            return steps * (size - 1) / Maximum.of(scalar_like(steps, count - 1), 1)
        return (steps + 0.5) * size / count - 0.5

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        [x] = inputs
        dtype = x.dtype if self.method == "nearest" else floating(x.dtype)
        x = x if self.method == "nearest" else cast(x, accumulator(dtype))
        for axis, count in enumerate(self.size, 1):
            if self.method == "area":
                x = resample_area(x, axis, count)
            else:
                x = resample(
                    x,
                    axis,
                    self.coordinates(x.shape[axis], count),
                    _IMAGE_METHODS[self.method],
                    cubic_coefficient=-0.75 if self.aligns_corners else -0.5,
                    exclude_outside=self.method == "bicubic" and not self.aligns_corners,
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
        _require_method(self.method, ["bilinear", "nearest"])
        _, boxes, indices = self.inputs
        if (boxes.ndim, indices.ndim) != (2, 1):
            raise ShapeError("boxes must have the shape (count, 4), and box_indices (count,)")
        self.unify(boxes.shape[1], 4, "a box has four coordinates")
        self.unify(boxes.shape[0], indices.shape[0], "each box needs one index")

    def sampled(self, boxes: SDVariable, axis: int, size: Extent) -> tuple[SDVariable, SDVariable]:
        """The samples' coordinates and which lie inside the image, as (box, row, column)."""
        count = self.size[axis]
        steps = along(Arange.of(count, FLOAT64, self.sd), axis, 2)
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
        return [
            crop(images, CheckIndex.of(indices, images.shape[0]), samples, self.method, self.fill)
        ]


def _edges(boxes: SDVariable, axis: int) -> list[SDVariable]:
    return [reshape(boxes[:, column], (boxes.shape[0], 1, 1)) for column in (axis, axis + 2)]


def box_coordinates(boxes: SDVariable, axis: int, size: Extent, count: Extent) -> SDVariable:
    """Those of `count` samples from edge to edge of each box, as (box, row, column).

    They are rounded to the boxes' precision at each step, as in TensorFlow. In float64, the
    float32 edge 0.35 would fall short of the coordinate 3.5, and round to another pixel.
    """
    start, end = _edges(cast(boxes, accumulator(floating(boxes.dtype))), axis)
    steps = along(Arange.of(count, start.dtype, start.sd), axis, 2)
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
    batch, height, width, channels = images.shape
    dtype = floating(images.dtype)
    pixels = reshape(cast(images, accumulator(dtype)), (batch * height * width, channels))
    first_rows = along(indices, 0, 3) * height
    rows, columns = (
        _taps(cast(Where.of(inside, coordinates, 0), FLOAT64), size, _IMAGE_METHODS[method])
        for (coordinates, inside), size in zip(samples, (height, width), strict=True)
    )
    crops = _total(
        Gather.of(pixels, (first_rows + row) * width + column)
        * cast(row_weight * column_weight, pixels.dtype)[..., None]
        for row, row_weight in rows
        for column, column_weight in columns
    )
    (_, row_inside), (_, column_inside) = samples
    return cast(Where.of((row_inside & column_inside)[..., None], crops, fill), dtype)
