"""Ops that combine the elements along some axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from symgraph.core import sizes
from symgraph.core.arguments import Argument, OptionalArgument
from symgraph.core.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, Array, DType
from symgraph.core.errors import ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import Axes, Condition, as_tuple, normalize_axes
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import Primitive, require_broadcast
from symgraph.ops.primitives.views import inverse_permutation, permute, reshape


class OverAxes(DynamicCustomOp):
    """An op that works over some axes of its first input; None means all of them."""

    axes = Argument[tuple[int, ...]]("iArgs", slice(None))
    keepdims = Argument[bool]("bArgs", 0)
    over_all = Argument[bool]("bArgs", 1)

    def __init__(self, x: Operand, axis: Axes = None, keepdims: bool = False) -> None:
        axes = () if axis is None else as_tuple(axis)
        super().__init__([x], iArgs=axes, bArgs=[keepdims, axis is None])

    def prepare(self) -> None:
        axes = normalize_axes(None if self.over_all else self.axes, self.arg().ndim)
        self.axes, self.over_all = tuple(sorted(axes)), False

    def kept_shape(self, shape: Sequence[Any]) -> tuple[Any, ...]:
        """`shape` with size 1 on the reduced axes."""
        axes = self.axes
        return tuple([1 if axis in axes else size for axis, size in enumerate(shape)])

    def reduced_shape(self, shape: Sequence[Any]) -> tuple[Any, ...]:
        if self.keepdims:
            return self.kept_shape(shape)
        axes = self.axes
        return tuple([size for axis, size in enumerate(shape) if axis not in axes])

    @property
    def count(self) -> Extent:
        """How many elements go into each result."""
        shape = self.arg().shape
        return sizes.product(shape[axis] for axis in self.axes)

    def restore_axes(self, result: SDVariable) -> SDVariable:
        """A variable shaped like a result, made to broadcast against the input."""
        return reshape(result, self.kept_shape(self.arg().shape)) if result.ndim else result

    def over_rows(self, transform: Callable[[SDVariable], SDVariable]) -> SDVariable:
        """Merge the reduced axes into one last axis, apply `transform`, and undo the merge."""
        x = self.arg()
        order = [axis for axis in range(x.ndim) if axis not in self.axes] + list(self.axes)
        moved = permute(x, order)
        rows = reshape(moved, (*moved.shape[: x.ndim - len(self.axes)], self.count))
        return permute(reshape(transform(rows), moved.shape), inverse_permutation(order))


class Reduction(OverAxes, Primitive):
    """Combines with a NumPy `ufunc`, and follows its rules for dtypes and empty axes."""

    ufunc: ClassVar[np.ufunc]
    allows_empty = OptionalArgument[bool]("bArgs", 2)

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [self.ufunc.reduce(np.zeros(1, dtypes[0])).dtype]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        if self.ufunc.identity is None and not self.allows_empty:
            for axis in self.axes:
                self.require(Condition(shapes[0][axis], "be at least", 1, f"axis {axis} is empty"))
        return [self.reduced_shape(shapes[0])]

    def exec(self, *arrays: Array) -> list[Array]:
        return [self.ufunc.reduce(arrays[0], self.axes, keepdims=self.keepdims)]


class Sum(Reduction):
    opName = "reduce_sum"
    ufunc = np.add

    def exec(self, *arrays: Array) -> list[Array]:
        result = _total(arrays[0], self.axes)
        return [result if self.keepdims else result.squeeze(self.axes)]


class Prod(Reduction):
    opName = "reduce_prod"
    ufunc = np.multiply


class Max(Reduction):
    opName = "reduce_max"
    ufunc = np.maximum

    def exec(self, *arrays: Array) -> list[Array]:
        if self.allows_empty and not arrays[0].size:
            return [np.full(self.reduced_shape(arrays[0].shape), -np.inf, arrays[0].dtype)]
        return super().exec(*arrays)


def largest(x: SDVariable, axes: tuple[int, ...]) -> SDVariable:
    """The maximum of floats, with the axes kept. An empty axis gives -inf, not an error."""
    op = Max(x, axes, keepdims=True)
    op.addBArgument(True)
    return op.outputVariable()


class Min(Reduction):
    opName = "reduce_min"
    ufunc = np.minimum


class AnyTrue(Reduction):
    opName = "any"
    ufunc = np.logical_or


class AllTrue(Reduction):
    opName = "all"
    ufunc = np.logical_and


class ArgMax(Reduction):
    """The position of the first largest element, counted row-major over the reduced axes."""

    opName = "argmax"
    ufunc: ClassVar[np.ufunc] = np.maximum

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [INT64]

    def exec(self, *arrays: Array) -> list[Array]:
        [x] = arrays
        moved = np.moveaxis(x, self.axes, range(-len(self.axes), 0))
        count = sizes.product(x.shape[axis] for axis in self.axes)
        rows = moved.reshape(x.size // count, count)  # type: ignore[arg-type]
        find = np.argmax if self.ufunc is np.maximum else np.argmin
        return [find(rows, 1).astype(INT64, copy=False).reshape(self.reduced_shape(x.shape))]


class ArgMin(ArgMax):
    opName = "argmin"
    ufunc = np.minimum


class First(OverAxes, Primitive):
    """The first element along the axes, which are kept; 0 if there is none."""

    opName = "first"

    def __init__(self, x: Operand, axis: Axes) -> None:
        super().__init__(x, axis, keepdims=True)

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [self.kept_shape(shapes[0])]

    def exec(self, *arrays: Array) -> list[Array]:
        [x] = arrays
        corner = tuple(slice(1 if axis in self.axes else None) for axis in range(x.ndim))
        return [np.array(x[corner]) if x.size else np.zeros(self.kept_shape(x.shape), x.dtype)]


class Unbroadcast(Primitive):
    """Sums the axes on which `shape` turns out, at run time, to have been broadcast."""

    opName = "unbroadcast"
    shape = Argument[tuple[Any, ...]]("iArgs", slice(None))
    returns_view = True

    def __init__(self, x: Operand, shape: Shape) -> None:
        super().__init__([x], iArgs=shape)

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        what = f"cannot broadcast {self.shape} to {shapes[0]}"
        if len(self.shape) != len(shapes[0]):
            raise ShapeError(what)
        require_broadcast(self, self.shape, shapes[0], what)
        return [self.shape]

    def exec(self, *arrays: Array) -> list[Array]:
        [x] = arrays
        axes = tuple(axis for axis, size in enumerate(self.shape) if size != x.shape[axis])
        return [_total(x, axes).astype(x.dtype, copy=False) if axes else x]


def unbroadcast(x: SDVariable, shape: Shape) -> SDVariable:
    """The transpose of broadcasting from `shape`: sums, or for bools asks whether any holds."""
    if x.shape == shape:
        return x
    aligned = (1,) * (x.ndim - len(shape)) + shape
    axes = [axis for axis, size in enumerate(aligned) if size == 1 and x.shape[axis] != 1]
    if axes:
        x = (AnyTrue if x.dtype == BOOL else Sum).of(x, axes, keepdims=True)
    pairs = zip(aligned, x.shape, strict=True)
    if any(isinstance(size, Size) and size != other for size, other in pairs):
        x = Unbroadcast.of(x, aligned)
    return reshape(x, shape)


_BLOCK = 64  # how many float32 terms may be added in sequence without losing accuracy


def _total(x: Array, axes: tuple[int, ...]) -> Array:
    """The sum over sorted `axes`, which are kept with size 1.

    NumPy's own is less accurate, since it adds pairwise only along contiguous memory.
    """
    shape = x.shape
    count = math.prod([shape[axis] for axis in axes])
    if x.dtype != FLOAT16 and (x.dtype != FLOAT32 or count <= _BLOCK or x.size == 0):
        return np.add.reduce(x, axes, keepdims=True)
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    partial = x
    if x.dtype == FLOAT32 and x.flags.c_contiguous:
        first = axes[-1]  # becomes the start of the last run of adjacent reduced axes
        while first - 1 in axes:
            first -= 1
        length, after = math.prod(shape[first : axes[-1] + 1]), math.prod(shape[axes[-1] + 1 :])
        partial = _sum_middle(x.reshape(*shape[:first], length, after))
        axes = tuple(axis for axis in axes if axis <= first)
        if count == length == partial.shape[-2] * length:
            return partial.reshape(kept)
    wide = np.add.reduce(partial, axes, FLOAT64)
    return np.asarray(wide, x.dtype).reshape(kept)


def _sum_middle(x: Array) -> Array:
    """Partial sums over axis -2, of about `_BLOCK` terms each unless NumPy can add pairwise."""
    *before, length, after = x.shape
    if after == 1 or length <= _BLOCK:
        return np.add.reduce(x, -2, keepdims=True)
    rows = length // _BLOCK
    blocks = x[..., : rows * _BLOCK, :].reshape(*before, _BLOCK, rows, after)
    partial: Array = np.add.reduce(blocks, -3)
    if length % _BLOCK:
        partial[..., 0, :] += np.add.reduce(x[..., rows * _BLOCK :, :], -2)
    return partial
