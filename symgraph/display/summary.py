"""A graph as a table, in text or in HTML."""

from symgraph.core.graph import Graph
from symgraph.core.variable import SDVariable
from symgraph.display.labels import FILLS, INK, counted, literal, markup, parameters

HEADINGS = ("Name", "Kind", "Dtype", "Shape", "Computed by")
MAX_ROWS = 40
LEFT = 'style="text-align:left;padding:3px 6px"'


def _text_row(variable: SDVariable) -> tuple[str, ...]:
    op = variable.op
    source = "" if op is None else f"{op.opName}({', '.join(v.name for v in op.inputs)})"
    kind = variable.variable_type.name
    return variable.name, kind, str(variable.dtype), str(variable.shape), source


def totals(graph: Graph) -> str:
    return (
        f"{len(graph.variables):,} variables, {len(graph.ops()):,} ops, "
        f"{parameters(graph.variables.values()):,} trainable parameters"
    )


def text_summary(graph: Graph) -> str:
    with graph.journal.lock:
        rows = [HEADINGS, *map(_text_row, graph.variables.values())]
        footer = [totals(graph)]
        if graph.losses:
            footer.append(f"Losses: {', '.join(loss.name for loss in graph.losses)}")
    # One very long name must not widen every row.
    widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows]
    return "\n".join([*lines, "", *footer])


def html_summary(graph: Graph) -> str:
    """It takes its text colour from the page, and so follows the theme."""
    with graph.journal.lock:
        variables = [v for v in graph.variables.values() if literal(v) is None]
        forward = [v for v in variables if v.op is None or not v.op.origin.is_backward]
        # When not all fit, losses, inputs and stored values say the most.
        ranked = sorted(forward, key=lambda v: (v not in graph.losses, v.op is not None))
        chosen = set(ranked[:MAX_ROWS])
        rows = "".join(_html_row(variable) for variable in forward if variable in chosen)
        notes = []
        if graph.losses:
            notes.append(f"Losses: {', '.join(loss.name for loss in graph.losses)}.")
        if hidden := len(variables) - len(chosen):
            backward = len(variables) - len(forward)
            share = f" ({backward:,} of the backward part)" if backward else ""
            notes.append(f"Not shown: {counted(hidden, 'variable')}{share}; see sd.summary().")
        title = totals(graph)
    headings = "".join(f"<th {LEFT}>{heading}</th>" for heading in HEADINGS)
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>SameDiff</b>: {title}</p>'
        f"<table><thead><tr>{headings}<th>Parameters</th></tr></thead><tbody>{rows}</tbody></table>"
        f"<p>{' '.join(map(markup, notes))}</p></div>"
    )


def _html_row(variable: SDVariable) -> str:
    op, kind, source = variable.op, variable.variable_type.name, ""
    if op is not None:
        source = f"{op.opName}({', '.join(literal(v) or v.name for v in op.inputs)})"
    badge = f"background:{FILLS[kind]};color:{INK};padding:1px 6px;border-radius:4px"
    cells = (
        f"<b>{markup(variable.name, 60)}</b>",
        "array" if op else f'<span style="{badge}">{kind.lower()}</span>',
        str(variable.dtype),
        f'<span style="white-space:nowrap">{markup(str(variable.shape), 60)}</span>',
        markup(source, 80),
    )
    count = parameters([variable])
    number = f'<td style="text-align:right;padding:3px 6px">{f"{count:,}" if count else ""}</td>'
    return f"<tr>{''.join(f'<td {LEFT}>{cell}</td>' for cell in cells)}{number}</tr>"
