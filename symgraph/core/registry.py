"""Op classes by name, and gradient rules by class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    from symgraph.core.op import DynamicCustomOp
    from symgraph.core.variable import SDVariable

Gradients: TypeAlias = Sequence["SDVariable | None"]
Rule = TypeVar("Rule", bound=Callable[..., Any])

is_loading_built_ins = False
"""True while `symgraph.ops` imports its modules. Any other op class is a user's."""

# Two tables, so that a built-in op added later can never take the name of a user's op.
BUILT_IN_OPS: dict[str, type[DynamicCustomOp]] = {}
USER_OPS: dict[str, type[DynamicCustomOp]] = {}
GRADIENT_RULES: dict[type[DynamicCustomOp], Callable[..., Gradients]] = {}


def register_in(table: dict[Any, Any], *classes: type) -> Callable[[Rule], Rule]:
    """A decorator that enters a function in `table` under each of the classes."""

    def register(rule: Rule) -> Rule:
        table.update(dict.fromkeys(classes, rule))
        return rule

    return register


def gradient(*classes: type[DynamicCustomOp]) -> Callable[[Rule], Rule]:
    """Register `rule(op, *output_gradients)`, which returns a gradient or None for each input.

    An output that nothing depends on has the gradient None. A result may keep the broadcast shape
    and the promoted dtype of the output: the reverse sweep undoes both.
    """
    return register_in(GRADIENT_RULES, *classes)
