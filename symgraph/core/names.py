"""Telling given names from generated ones, by their form, which a saved file keeps."""

import re

from symgraph.core.variable import SDVariable

INNER_SCOPE = "~/"
"""An importer puts this after a node's name, in the names of the node's inner variables."""


def differentiated_name(variable: SDVariable) -> str | None:
    """The name of the variable that this is the gradient for, if `sd.grad` returned it."""
    match = re.fullmatch(r"(.*)-grad(_\d+)?", variable.name, re.DOTALL)
    return match[1] if match and variable.op and variable.op.opName == "identity" else None


def has_given_name(variable: SDVariable) -> bool:
    if variable.name.startswith("gradients/") or differentiated_name(variable) is not None:
        return False
    default = variable.op.opName if variable.op else variable.variable_type.name.lower()
    return not re.search(rf"(^|/){re.escape(default)}(_\d+)?(:\d+)?$", variable.name)
