"""Ops that move elements without changing them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.dtypes import Array, DType, convert
from symgraph.core.errors import AxisError, InvalidArgumentError, ShapeError
from symgraph.core.shapes import (
    MAXIMUM_RANK,
    Condition,
    ShapeLike,
    as_extents,
    as_tuple,
    normalize_axes,
    normalize_axis,
)
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import Primitive, require_broadcast
from symgraph.ops.primitives.sources import scalar_like


class View(Primitive):
    """Each element of the result is one of the first input's, so NumPy need not copy."""

    returns_view = True


class Identity(View):
    opName = "identity"

    def __init__(self, x: Operand) -> None:
        super().__init__([x])

    def exec(self, *arrays: Array) -> list[Array]:
        return [arrays[0]]


class StopGradient(Identity):
    opName = "stop_gradient"


class ShapedView(View):
    """A view whose integer arguments are the shape of its result."""

    shape = Argument[tuple[Any, ...]]("iArgs", slice(None))

    def __init__(self, x: Operand, shape: ShapeLike) -> None:
        super().__init__([x], iArgs=as_extents(shape))

    def checked_shape(self) -> Shape:
        if len(self.shape) > MAXIMUM_RANK:
            raise ShapeError(f"rank {len(self.shape)} is above the limit of {MAXIMUM_RANK}")
        for size in self.shape:
            if not sizes.is_never_negative(size):
                self.require(Condition(size, "be at least", 0, "a size is negative"))
        return self.shape


class Reshape(ShapedView):
    """In row-major order. One size may be -1 or None, and is then worked out."""

    opName = "reshape"

    def prepare(self) -> None:
        if -1 not in self.shape:
            return
        if self.shape.count(-1) > 1 or 0 in self.shape:
            raise ShapeError(f"the size -1 is ambiguous in {self.shape}")
        total = sizes.product(self.arg().shape)
        others = self.size_table.resolve(sizes.product(s for s in self.shape if s != -1))
        if isinstance(total, int) and isinstance(others, int) and total % others:
            raise ShapeError(f"cannot reshape {self.arg().shape} to {self.shape}")
        self.shape = tuple(total // others if size == -1 else size for size in self.shape)

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        before, after = sizes.product(shapes[0]), sizes.product(self.checked_shape())
        if before != after:
            what = f"cannot reshape {shapes[0]} to {self.shape}, as the element counts differ"
            self.require(Condition(before, "equal", after, what))
        return [self.shape]

    def exec(self, *arrays: Array) -> list[Array]:
        return [arrays[0].reshape(self.shape)]


class BroadcastTo(ShapedView):
    opName = "broadcast_to"

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        what = f"cannot broadcast {shapes[0]} to {self.shape}"
        require_broadcast(self, shapes[0], self.checked_shape(), what)
        return [self.shape]

    def exec(self, *arrays: Array) -> list[Array]:
        return [np.broadcast_to(arrays[0], self.shape)]


class Permute(View):
    opName = "permute"
    axes = Argument[tuple[int, ...]]("iArgs", slice(None))

    def __init__(self, x: Operand, axes: Sequence[int]) -> None:
        super().__init__([x], iArgs=as_tuple(axes))

    def prepare(self) -> None:
        if len(self.axes) != self.arg().ndim:
            raise AxisError(f"{self.axes} must name each of the {self.arg().ndim} axes once")
        self.axes = normalize_axes(self.axes, self.arg().ndim)

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [tuple(shapes[0][axis] for axis in self.axes)]

    def exec(self, *arrays: Array) -> list[Array]:
        return [arrays[0].transpose(self.axes)]


@lru_cache(maxsize=256)  # a slice, its gradient and its mask all ask the same
def _doubtful_margins(start: Extent, step: int, count: Extent, size: Extent) -> Shape:
    """What must not be negative for a slice to lie inside its axis, unless that is proved."""
    last = start + step * (count - 1)
    low, high = (start, last) if step > 0 else (last, start)
    used = sizes.minimum(count, 1)  # an empty slice may start anywhere
    ends = (end * used for end in (low, size - 1 - high) if not sizes.is_never_negative(end))
    return tuple(margin for margin in (count, *ends) if not sizes.is_never_negative(margin))


class StridedSliceBase(Primitive):
    """A small array as a strided slice of a large one: `small[i]` is `large[start + step * i]`."""

    starts = Argument[tuple[Any, ...]]("iArgs", slice(0, None, 3))
    steps = Argument[tuple[int, ...]]("iArgs", slice(1, None, 3))
    shape = Argument[tuple[Any, ...]]("iArgs", slice(2, None, 3))

    def __init__(
        self, x: Operand, starts: Iterable[Extent], steps: Iterable[int], shape: Iterable[Extent]
    ) -> None:
        triples = zip(starts, steps, shape, strict=True)
        super().__init__([x], iArgs=[value for triple in triples for value in triple])

    def require_inside(self, small: Shape, large: Shape) -> None:
        if len(small) != len(large) or len(self.iArgs) != 3 * len(small):
            raise ShapeError(f"needs a start, a step and a size for each of {len(small)} axes")
        what = "an index is out of range"
        for start, step, count, size in zip(self.starts, self.steps, small, large, strict=True):
            if isinstance(step, Size) or step == 0:
                raise InvalidArgumentError("a step must be a known integer other than 0")
            if (start, step, count) == (0, 1, size):
                continue
            if count == 1:
                self.require(Condition(start, "index", size, what))
            else:
                for margin in _doubtful_margins(start, step, count, size):
                    self.require(Condition(margin, "be at least", 0, what))

    def key(self, counts: Iterable[int]) -> tuple[Any, ...]:
        slices = []
        for start, step, count in zip(self.starts, self.steps, counts, strict=True):
            stop = start + step * count
            slices.append(slice(start, stop if stop >= 0 else None, step) if count else slice(0))
        return (*slices, ...)


class Slice(StridedSliceBase, View):
    """A strided slice, given by its start, step and number of elements on each axis."""

    opName = "slice"

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        self.require_inside(self.shape, shapes[0])
        return [self.shape]

    def exec(self, *arrays: Array) -> list[Array]:
        return [arrays[0][self.key(self.shape)]]


class Pad(StridedSliceBase):
    """The transpose of `Slice`: an array of `shape` whose slice is `x`, with `fill` elsewhere."""

    opName = "pad"
    fill = Argument[float]("tArgs")

    def __init__(
        self,
        x: Operand,
        starts: Iterable[Extent],
        steps: Iterable[int],
        shape: Iterable[Extent],
        fill: float = 0.0,
    ) -> None:
        super().__init__(x, starts, steps, shape)
        self.addTArgument(fill)

    def fill_as(self, dtype: DType) -> Array:
        if dtype.kind == "b":
            return np.array(bool(self.fill))
        is_whole = dtype.kind != "f" and self.fill.is_integer()
        return convert(int(self.fill) if is_whole else self.fill, dtype, "the fill value")

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [self.fill_as(dtypes[0]).dtype]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        self.require_inside(shapes[0], self.shape)
        return [self.shape]

    def exec(self, *arrays: Array) -> list[Array]:
        result = np.full(self.shape, self.fill_as(arrays[0].dtype))
        result[self.key(arrays[0].shape)] = arrays[0]
        return [result]


class Concat(Primitive):
    opName = "concat"
    arity = None
    axis = Argument[int]("iArgs")

    def __init__(self, parts: Sequence[Operand], axis: int) -> None:
        super().__init__(parts, iArgs=[axis])

    def prepare(self) -> None:
        if not self.inputs:
            raise InvalidArgumentError("needs at least one input")
        self.axis = normalize_axis(self.axis, self.arg().ndim)

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [np.result_type(*set(dtypes))]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        result = list(shapes[0])
        for shape in shapes[1:]:
            if len(shape) != len(result):
                raise ShapeError("the inputs differ in rank")
            for axis, size in enumerate(shape):
                if axis == self.axis:
                    result[axis] += size
                else:
                    result[axis] = self.unify(size, result[axis], f"sizes differ on axis {axis}")
        return [tuple(result)]

    def exec(self, *arrays: Array) -> list[Array]:
        return [np.concatenate(arrays, self.axis)]


def reshape(x: SDVariable, shape: Sequence[Extent]) -> SDVariable:
    """`x` in that shape, without a new node if it already is."""
    return x if x.shape == tuple(shape) else Reshape.of(x, shape)


def permute(x: SDVariable, axes: Sequence[int]) -> SDVariable:
    return x if list(axes) == sorted(axes) else Permute.of(x, axes)


def inverse_permutation(axes: Sequence[int]) -> list[int]:
    return [axes.index(axis) for axis in range(len(axes))]


def broadcast_to(x: SDVariable, shape: Shape) -> SDVariable:
    return x if x.shape == shape else BroadcastTo.of(x, shape)


def full_like(model: SDVariable, value: float) -> SDVariable:
    return broadcast_to(scalar_like(model, value), model.shape)


def along(vector: SDVariable, axis: int, rank: int) -> SDVariable:
    """A vector, shaped to broadcast along `axis` of an array of that rank."""
    return reshape(vector, vector.shape + (1,) * (rank - 1 - axis))


def move_axis(x: SDVariable, source: int, destination: int) -> SDVariable:
    axes = list(range(x.ndim))
    axes.insert(destination % x.ndim, axes.pop(source))
    return permute(x, axes)


def slice_axis(x: SDVariable, axis: int, start: Extent, count: Extent, step: int = 1) -> SDVariable:
    grid = [(start, step, count) if i == axis else (0, 1, size) for i, size in enumerate(x.shape)]
    starts, steps, shape = zip(*grid, strict=True)
    return Slice.of(x, starts, steps, shape)


def flattened(x: SDVariable) -> SDVariable:
    return x.reshape((sizes.product(x.shape),))
