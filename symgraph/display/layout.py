"""Positions from Graphviz. It is given sizes and numbers only, so no name is ever read as DOT."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from symgraph.core.extras import require_extra
from symgraph.display.diagram import Box, Diagram, Scope

Point = tuple[float, float]
POINTS_PER_INCH = 72
_NO_MARGINS = 'BORDER="0" CELLPADDING="0" CELLSPACING="0"'  # or a short title cannot fit


class Rectangle(NamedTuple):
    left: float
    top: float
    width: float
    height: float


class Layout(NamedTuple):
    page: Rectangle
    boxes: dict[Box, Rectangle]
    scopes: dict[Scope, Rectangle]
    arrows: list[list[Point]]
    """For each arrow, the control points of a cubic spline and then its tip."""


def lay_out(diagram: Diagram, sizes: Mapping[Box | Scope, Point]) -> Layout:
    """`sizes` has the width and height of each box, and of each scope's title."""
    require_extra("pygraphviz", "viz", "drawing")
    import pygraphviz

    if not diagram.boxes:
        return Layout(Rectangle(0, 0, 0, 0), {}, {}, [])
    # The limits bound the time that dot spends on polishing.
    graph = pygraphviz.AGraph(
        directed=True, ranksep=0.28, nodesep=0.2, newrank=True, nslimit=4, mclimit=0.5
    )
    graph.node_attr.update(shape="box", fixedsize=True, label="")
    graph.edge_attr.update(arrowsize=0.6)
    clusters: dict[Scope, Any] = {(): graph}
    names = {box: str(number) for number, box in enumerate(diagram.boxes)}
    for box, name in names.items():
        for end in range(1, len(box.scope) + 1):
            if (scope := box.scope[:end]) not in clusters:
                width, height = (max(round(size), 8) for size in sizes[scope])
                space = f'<TABLE {_NO_MARGINS} FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="{height}">'
                clusters[scope] = clusters[scope[:-1]].add_subgraph(
                    name=f"cluster{len(clusters)}", label=f"<{space}<TR><TD></TD></TR></TABLE>>"
                )
        inches = [size / POINTS_PER_INCH for size in sizes[box]]
        clusters[box.scope].add_node(name, width=inches[0], height=inches[1])
    for tail, head in diagram.arrows:
        graph.add_edge(names[tail], names[head])
    graph.layout(prog="dot")

    boxes = {}
    for box, name in names.items():
        (x, y), (across, down) = _point(graph.get_node(name).attr["pos"]), sizes[box]
        boxes[box] = Rectangle(x - across / 2, y - down / 2, across, down)
    scopes = {scope: _bounds(cluster.graph_attr["bb"]) for scope, cluster in clusters.items()}
    arrows = [_spline(graph.get_edge(names[a], names[b]).attr["pos"]) for a, b in diagram.arrows]
    return Layout(scopes.pop(()), boxes, scopes, arrows)


def _point(text: str) -> Point:
    """Graphviz's y grows upwards, and SVG's downwards."""
    x, y = text.split(",")[-2:]
    return float(x), -float(y)


def _bounds(text: str) -> Rectangle:
    left, bottom, right, top = map(float, text.split(","))
    return Rectangle(left, -top, right - left, top - bottom)


def _spline(text: str) -> list[Point]:
    tip, *points = map(_point, text.split())
    return [*points, tip]
