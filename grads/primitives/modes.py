"""The gradient of choosing by mode."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.views import full_like


@gradient(ByMode)
def by_mode(op: ByMode, grad: SDVariable) -> Gradients:
    """Each input gets the gradient in its own mode, and zeros in the other."""
    zeros = full_like(grad, 0)
    return [ByMode.of(grad, zeros), ByMode.of(zeros, grad)]
