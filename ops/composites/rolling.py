"""The cyclic shift."""

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.shapes import normalize_axis
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.views import Concat, reshape, slice_axis


class Roll(Composite):
    opName = "roll"
    axis = Argument[int]("iArgs")
    shift = Argument[Extent]("iArgs", 1)

    def __init__(self, x: Operand, shift: Extent, axis: int) -> None:
        super().__init__([x], iArgs=[axis, shift])

    def prepare(self) -> None:
        self.axis = normalize_axis(self.axis, self.arg().ndim)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        [x], axis = inputs, self.axis
        size = x.shape[axis]
        tail = self.shift % sizes.maximum(size, 1)
        parts = [slice_axis(x, axis, size - tail, tail), slice_axis(x, axis, 0, size - tail)]
        return [reshape(Concat.of(parts, axis), x.shape)]
