"""The gradient of a checked parameter."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.bounds import CheckRange


@gradient(CheckRange)
def check_range(op: CheckRange, grad: SDVariable) -> Gradients:
    return [grad]
