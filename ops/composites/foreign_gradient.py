"""A value whose gradient a model defines by code that was not imported."""

from collections.abc import Sequence
from typing import Any

from symgraph.core.composite import Composite
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.registry import Gradients
from symgraph.core.variable import Operand, SDVariable


class ForeignGradient(Composite):
    """`value`, which raises if it is differentiated by anything that it or the `sources` need."""

    opName = "foreign_gradient"

    def __init__(self, value: Operand, *sources: Operand) -> None:
        super().__init__([value, *sources])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [+inputs[0]]

    def doDiff(self, grads: Sequence[Any]) -> Gradients:
        raise UnsupportedOperationError(
            "the model gives this value a custom gradient, which is not imported. Differentiate "
            "only by what follows it, or cut it off with stop_gradient"
        )
