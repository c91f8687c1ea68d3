"""A graph as a table."""

from __future__ import annotations

from symgraph.core.graph import Graph
from symgraph.core.variable import SDVariable, VariableType

HEADINGS = ("Name", "Kind", "Dtype", "Shape", "Computed by")


def row(variable: SDVariable) -> tuple[str, ...]:
    op = variable.op
    source = "" if op is None else f"{op.opName}({', '.join(v.name for v in op.inputs)})"
    kind = variable.variable_type.name
    return variable.name, kind, str(variable.dtype), str(variable.shape), source


def stored_elements(graph: Graph, variable_type: VariableType) -> int:
    variables = (v for v in graph.variables.values() if v.variable_type is variable_type)
    return sum(variable.array.size for variable in variables if variable.array is not None)


def totals(graph: Graph) -> str:
    return (
        f"{len(graph.variables):,} variables, {len(graph.ops()):,} ops, "
        f"{stored_elements(graph, VariableType.VARIABLE):,} trainable parameters"
    )


def text_summary(graph: Graph) -> str:
    with graph.journal.lock:
        rows = [HEADINGS, *map(row, graph.variables.values())]
        footer = [totals(graph)]
        if graph.losses:
            footer.append(f"Losses: {', '.join(loss.name for loss in graph.losses)}")
    # One very long name must not widen every row.
    widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows]
    return "\n".join([*lines, "", *footer])
