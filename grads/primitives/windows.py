"""Taking windows and overlapping them are each other's gradient."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.windows import Overlap, Windows


@gradient(Windows)
def windows(op: Windows, grad: SDVariable) -> Gradients:
    return [Overlap.of(grad, op.slides, op.channels_first, op.arg().shape)]


@gradient(Overlap)
def overlap(op: Overlap, grad: SDVariable) -> Gradients:
    return [Windows.of(grad, op.slides, op.channels_first)]
