"""Checks on the arguments of functions that are built from many ops."""

from __future__ import annotations

from typing import Any

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.errors import ShapeError
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable


class ExpectShape(Composite):
    """`x`, which must have exactly that shape, where later ops would broadcast or slice it."""

    opName = "expect_shape"
    shape = Argument[tuple[Any, ...]]("iArgs", slice(None))
    role = Argument[str]("sArgs")

    def __init__(self, x: Operand, shape: Shape, role: str) -> None:
        super().__init__([x], iArgs=shape, sArgs=[role])

    def prepare(self) -> None:
        what = f"{self.role} must have the shape {self.shape}"
        if self.arg().ndim != len(self.shape):
            raise ShapeError(what)
        for size, expected in zip(self.arg().shape, self.shape, strict=True):
            self.unify(size, expected, what)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [+inputs[0]]


def expect_shape(x: SDVariable, shape: Shape, role: str) -> SDVariable:
    return x if x.shape == shape else ExpectShape.of(x, shape, role)
