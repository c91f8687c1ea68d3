"""A diagram as SVG. It has no style sheet and no ids, so many can share a page."""

from unicodedata import east_asian_width

from symgraph.display.diagram import Box, Diagram, Scope
from symgraph.display.duplicates import GRADIENTS
from symgraph.display.labels import FILLS, INK, markup, shortened
from symgraph.display.layout import Point, Rectangle, lay_out

FONT = 11
CHARACTER = 0.61 * FONT  # the width of one, in a monospaced font
LINE = 13
MARGIN = 8
LONGEST_LINE = 45
GREY, ORANGE, BACKWARD_FILL = "#7d8590", "#d9701e", "#ffe3c9"
LEGEND = {"ARRAY": "op", "GROUP": "collapsed"}


def render(diagram: Diagram) -> str:
    sizes: dict[Box | Scope, Point] = {}
    for box in diagram.boxes:
        sizes[box] = max(map(_width, box.lines)) + 18, LINE * len(box.lines) + 8
        for end, title in enumerate(box.scope, 1):
            sizes[box.scope[:end]] = _width(title) + 8, LINE
    layout = lay_out(diagram, sizes)
    parts = [_scope(scope, place) for scope, place in layout.scopes.items()]
    parts += map(_arrow, diagram.arrows, layout.arrows)
    parts += [_box(box, place) for box, place in layout.boxes.items()]

    left, top = 0.0, 14.0  # the graph ends at y = 0
    for kind, is_backward in _legend(diagram):
        label = "backward" if is_backward else LEGEND.get(kind, kind.lower())
        place = Rectangle(left, top, _width(label) + 14, LINE + 8)
        parts.append(_box(Box([label], kind, (), is_backward, (), label), place, "legend"))
        left += place.width + 6
    bottom = top + LINE + 8
    for note in diagram.notes:
        bottom += LINE + 4
        parts.append(f'<text y="{bottom:.1f}" fill="{GREY}">{markup(note)}</text>')
    widths = [layout.page.width, left, *(CHARACTER * len(note) for note in diagram.notes)]
    width, height = round(max(widths)) + 2 * MARGIN, round(bottom + layout.page.height) + 2 * MARGIN
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{-MARGIN} {layout.page.top - MARGIN:.1f} {width} {height}" '
        f'font-size="{FONT}" font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def _legend(diagram: Diagram) -> list[tuple[str, bool]]:
    kinds = {box.kind for box in diagram.boxes if not box.is_backward}
    backward = [("ARRAY", True)] if any(box.is_backward for box in diagram.boxes) else []
    return [(kind, False) for kind in FILLS if kind in kinds] + backward


def _width(text: str) -> float:
    shown = shortened(text, LONGEST_LINE)
    return CHARACTER * sum(2 if east_asian_width(c) in "WF" else 1 for c in shown)


def _rectangle(place: Rectangle, attributes: str) -> str:
    x, y, width, height = place
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {attributes}/>'


def _scope(scope: Scope, place: Rectangle) -> str:
    colour = ORANGE if scope[0] == GRADIENTS else GREY
    frame = _rectangle(place, f'rx="6" fill-opacity="0.08" stroke="{colour}" stroke-opacity="0.6"')
    return (
        f'<g class="scope" fill="{colour}">{frame}<text x="{place.left + 8:.1f}" '
        f'y="{place.top + 15:.1f}" font-weight="bold">{markup(scope[-1], LONGEST_LINE)}</text></g>'
    )


def _arrow(ends: tuple[Box, Box], points: list[Point]) -> str:
    tail, head = ends
    *spline, (tip_x, tip_y) = points
    x, y = spline[-1]
    across, down = (tip_y - y) / 2, (x - tip_x) / 2
    start, *curve = (f"{x:.1f},{y:.1f}" for x, y in spline)
    corners = (tip_x, tip_y), (x + across, y + down), (x - across, y - down)
    colour = ORANGE if tail.is_backward else GREY
    # Dashes mark the forward values that the backward part reads.
    dashes = ' stroke-dasharray="4 3"' if head.is_backward and not tail.is_backward else ""
    outline = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)
    return (
        f'<g class="arrow"><path d="M{start}C{" ".join(curve)}" fill="none" stroke="{colour}"'
        f'{dashes}/><polygon points="{outline}" fill="{colour}"/></g>'
    )


def _box(box: Box, place: Rectangle, role: str = "box") -> str:
    fill, stroke = (BACKWARD_FILL, ORANGE) if box.is_backward else (FILLS[box.kind], GREY)
    # Outlines differ too, for readers who cannot tell the colours apart.
    outline = {
        "PLACEHOLDER": f'rx="{place.height / 2}"',
        "VARIABLE": 'stroke-width="2"',
        "STATE": 'stroke-width="2" stroke-dasharray="4 2"',
        "CONSTANT": "",
        "ARRAY": 'rx="5"',
        "GROUP": 'rx="5" stroke-width="3"',
    }[box.kind]
    weight = ' font-weight="bold"' if role == "box" else ""
    lines = [
        f'<text x="{place.left + place.width / 2:.1f}" y="{place.top + 1 + LINE * number:.1f}"'
        f"{weight if number == 1 else ''}>{markup(line, LONGEST_LINE)}</text>"
        for number, line in enumerate(box.lines, 1)
    ]
    tooltip = "\n".join(map(markup, box.tooltip.split("\n")))
    frame = _rectangle(place, f'fill="{fill}" stroke="{stroke}" {outline}')
    return (
        f'<g class="{role} {box.kind.lower()}{" backward" * box.is_backward}" fill="{INK}" '
        f'text-anchor="middle"><title>{tooltip}</title>{frame}{"".join(lines)}</g>'
    )
