"""What each kind of primitive does to arrays of scalars."""

from symgraph.compiler.registers.rules import (
    control_flow,
    elementwise,
    indexing,
    linear_algebra,
    reductions,
    views,
)

__all__ = ["control_flow", "elementwise", "indexing", "linear_algebra", "reductions", "views"]
