"""Names for the definitions in a formula."""

from itertools import count

from symgraph.core.graph import Graph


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
