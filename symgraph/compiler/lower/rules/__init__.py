"""What each kind of primitive means as a formula. No rule here knows a composite op."""

from symgraph.compiler.lower.rules import (  # noqa: F401
    control_flow,
    elementwise,
    indexing,
    lapack,
    linear_maps,
    products,
    reductions,
    scans,
    views,
)
from symgraph.compiler.lower.support import can_lower

__all__ = ["can_lower"]
