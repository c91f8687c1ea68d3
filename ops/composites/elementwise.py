"""The base class of elementwise composites, and those that only pass a value on."""

from collections.abc import Sequence
from typing import Any

from symgraph.core.composite import Composite
from symgraph.core.registry import Gradients
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import require_same_shape
from symgraph.ops.primitives.views import Identity


class ElementwiseComposite(Composite):
    """A composite each of whose results depends only on the inputs at the same position."""


class Exceptional(ElementwiseComposite):
    """A condition under which a formula needs a limit, or a form that rounds better.

    A displayed formula takes it to be false. So wherever it holds, the formula without it must be
    undefined, or have the same value.
    """

    opName = "exceptional"

    def __init__(self, condition: Operand) -> None:
        super().__init__([condition])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [Identity.of(inputs[0])]


class StraightThrough(ElementwiseComposite):
    """`value`, with the gradient of `surrogate`. Only a gradient ever computes the surrogate."""

    opName = "straight_through"

    def __init__(self, value: Operand, surrogate: Operand) -> None:
        super().__init__([value, surrogate])

    def prepare(self) -> None:
        value, surrogate = self.inputs
        what = "the surrogate must have the value's shape"
        require_same_shape(self, value.shape, surrogate.shape, what)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [+inputs[0]]

    def doDiff(self, grads: Sequence[Any]) -> Gradients:
        return [None, grads[0]]
