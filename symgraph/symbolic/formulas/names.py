"""Telling given names from generated ones, by their form, which a saved file keeps."""

import re
from itertools import count

from symgraph.core.graph import Graph
from symgraph.core.variable import SDVariable


def differentiated_name(variable: SDVariable) -> str | None:
    """The name of the variable that this is the gradient for, if `sd.grad` returned it."""
    match = re.fullmatch(r"(.*)-grad(_\d+)?", variable.name, re.DOTALL)
    return match[1] if match and variable.op and variable.op.opName == "identity" else None


def has_given_name(variable: SDVariable) -> bool:
    if variable.name.startswith("gradients/") or differentiated_name(variable) is not None:
        return False
    default = variable.op.opName if variable.op else variable.variable_type.name.lower()
    return not re.search(rf"(^|/){re.escape(default)}(_\d+)?(:\d+)?$", variable.name)


class FreshNames:
    """Names that no variable or size of the graph has."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.taken = set(map(str, graph.sizes.sources))

    def take(self, letter: str, first: int = 1) -> str:
        names = (f"{letter}{number or ''}" for number in count(first))
        name = next(n for n in names if n not in self.taken and n not in self.graph.variables)
        self.taken.add(name)
        return name
