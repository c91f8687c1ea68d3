"""The gradient of the Euclidean norm."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.norms import Norm2
from symgraph.ops.primitives.elementwise import gate


@gradient(Norm2)
def norm2(op: Norm2, grad: SDVariable) -> Gradients:
    """At the origin, where the norm has a kink, the slope is taken as 0."""
    norm = op.restore_axes(op.output)
    return [op.restore_axes(grad) * gate(norm.eq(0), 0, op.arg() / norm)]
