"""Checks on the arguments of functions that are built from many ops."""

from typing import Any

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import is_static, normalize_axis
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import unify_shapes
from symgraph.ops.primitives.views import along, reshape


class ExpectShape(Composite):
    """Asserts the shape of `x`, where later ops would silently broadcast or slice a wrong one."""

    opName = "expect_shape"
    shape = Argument[tuple[Any, ...]]("iArgs", slice(None))
    role = Argument[str]("sArgs")

    def __init__(self, x: Operand, shape: Shape, role: str) -> None:
        super().__init__([x], iArgs=shape, sArgs=[role])

    def prepare(self) -> None:
        what = f"{self.role} must have the shape {self.shape}"
        unify_shapes(self, self.arg().shape, self.shape, what)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [+inputs[0]]


def expect_shape(x: SDVariable, shape: Shape, role: str) -> SDVariable:
    return x if x.shape == shape else ExpectShape.of(x, shape, role)


def per_channel(vector: SDVariable, x: SDVariable, axis: int, what: str) -> SDVariable:
    """`vector`, checked against `axis` of `x` and shaped to broadcast along it."""
    axis = normalize_axis(axis, x.ndim)
    size, resolve = x.shape[axis], x.graph.sizes.resolve
    both = [*map(resolve, (*vector.shape, size))]
    if vector.ndim != 1 or (is_static(both) and both[0] != both[1]):
        raise ShapeError(f"{what} must have shape {(size,)}, not {vector.shape}")
    # The reshape checks at run time what named sizes leave open.
    return along(reshape(vector, (size,)), axis, x.ndim)
