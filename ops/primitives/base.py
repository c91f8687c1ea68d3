"""The base class of the primitives, and the rules on axes and shapes that many ops share."""

from collections.abc import Sequence
from typing import ClassVar

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import DType
from symgraph.core.errors import ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import Condition, normalize_axis
from symgraph.core.sizes import Extent, Shape


class Primitive(DynamicCustomOp):
    """An op with a NumPy kernel. By default its output has the type of its first input."""

    arity: ClassVar[int | None] = 1
    """How many inputs it takes. None means one or more."""

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [dtypes[0]]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [shapes[0]]


class OverAxis(DynamicCustomOp):
    """An op that works along one axis of its first input."""

    axis = Argument[int]("iArgs", 0)

    def prepare(self) -> None:
        self.axis = normalize_axis(self.axis, self.arg().ndim)


def _paired_sizes(first: Shape, second: Shape, what: str) -> list[tuple[Extent, Extent]]:
    if len(first) != len(second):
        raise ShapeError(what)
    return list(zip(first, second, strict=True))


def unify_shapes(op: DynamicCustomOp, first: Shape, second: Shape, what: str) -> Shape:
    """`op.unify` on each axis, so the whole graph learns that the shapes are equal."""
    return tuple(op.unify(*pair, what) for pair in _paired_sizes(first, second, what))


def require_same_shape(op: DynamicCustomOp, first: Shape, second: Shape, what: str) -> None:
    """`op.require_equal` on each axis: a check that other ops learn nothing from."""
    for pair in _paired_sizes(first, second, what):
        op.require_equal(*pair, what)


def require_broadcast(op: DynamicCustomOp, shape: Shape, target: Shape, what: str) -> None:
    """Check that `shape` broadcasts to `target` without enlarging it."""
    for size, full in _paired_sizes(shape, target[len(target) - len(shape) :], what):
        op.require(Condition(size, "broadcast to", full, what))
