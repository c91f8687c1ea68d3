"""`sd.draw`: a picture of a graph."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from symgraph.core.errors import InvalidArgumentError
from symgraph.core.graph import Graph
from symgraph.core.variable import VariableLike
from symgraph.display.diagram import diagram
from symgraph.display.svg import render


@dataclass(frozen=True, repr=False)
class Picture:
    """A drawing, which notebooks show inline."""

    svg: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a file whose name ends in `.svg`."""
        if Path(path).suffix.lower() != ".svg":
            raise InvalidArgumentError(f"a picture is saved as .svg, so not as {str(path)!r}")
        Path(path).write_text(self.svg, "utf-8")

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Picture: show it in a notebook, or .save('graph.svg')>"


def draw(
    graph: Graph,
    outputs: VariableLike | Sequence[VariableLike] | None,
    collapse: str | Iterable[str],
    max_boxes: int,
) -> Picture:
    if not isinstance(max_boxes, int) or max_boxes < 2:
        raise InvalidArgumentError(f"max_boxes must be an int of 2 or more, not {max_boxes!r}")
    scopes = [collapse] if isinstance(collapse, str) else list(collapse)
    with graph.journal.lock:
        chosen = list(graph.variables.values()) if outputs is None else graph.select(outputs)
        shown = diagram(chosen, scopes, max_boxes)
    return Picture(render(shown))
