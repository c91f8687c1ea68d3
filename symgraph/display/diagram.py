"""What a picture shows: boxes for variables, ops and collapsed groups, and the arrows between."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from symgraph.core.errors import InvalidArgumentError, suggestion
from symgraph.core.names import INNER_SCOPE
from symgraph.core.op import DynamicCustomOp
from symgraph.core.tracing import topological_order
from symgraph.core.variable import SDVariable, VariableType
from symgraph.display.captions import caption, commonest, given_name, op_title, tooltip
from symgraph.display.duplicates import GRADIENTS, duplicates
from symgraph.display.labels import counted, literal, parameters, tensor_type

Scope = tuple[str, ...]
RUNS = 16  # boxes in the overview of a graph that its scopes do not shrink enough
ARROWS_PER_BOX = 3  # on average; layout time grows steeply with more


@dataclass(eq=False)
class Box:
    """A leaf, the outputs of one op, or a group of those."""

    lines: Sequence[str]
    kind: str
    scope: Scope
    is_backward: bool
    variables: Sequence[SDVariable]
    tooltip: str


@dataclass
class Diagram:
    boxes: list[Box]
    arrows: list[tuple[Box, Box]]
    notes: list[str]


def diagram(outputs: Sequence[SDVariable], collapse: Collection[str], max_boxes: int) -> Diagram:
    ops = topological_order(outputs)
    originals = duplicates(ops)
    nodes = _nodes(ops, outputs, originals)
    closed = _closed_scopes(nodes, collapse)
    boxes, notes = _collapsed(nodes, closed), []
    if len(boxes) > max_boxes:
        boxes = _overview(nodes, closed, max_boxes)
        notes.append(f"Overview of {len(nodes):,} nodes. For detail, pass outputs or max_boxes.")
    for box in boxes:
        if box.kind != "GROUP":  # only now, since an overview shows few of the nodes
            box.lines, box.tooltip = caption(box.variables[0]), tooltip(box.variables[0])
    arrows = _arrows(boxes, originals)
    if (surplus := len(arrows) - ARROWS_PER_BOX * max_boxes) > 0:
        position = {box: index for index, box in enumerate(boxes)}
        arrows.sort(key=lambda arrow: abs(position[arrow[0]] - position[arrow[1]]))
        del arrows[-surplus:]
        notes.append(f"Left out: {counted(surplus, 'long arrow')}.")
    return Diagram(boxes, arrows, notes)


def _nodes(
    ops: Sequence[DynamicCustomOp],
    outputs: Sequence[SDVariable],
    originals: Mapping[SDVariable, SDVariable],
) -> list[Box]:
    """A box for each op, in running order, and each leaf just before its first use."""
    used = {variable for op in ops for variable in op.inputs}
    firsts: list[SDVariable] = []
    for op in ops:
        firsts += [variable for variable in op.inputs if variable.op is None]
        if op.inputs or op.output not in used or literal(op.output) is None:
            firsts.append(op.output)
    firsts += [variable for variable in outputs if variable.op is None]
    return [_node(variable) for variable in dict.fromkeys(firsts) if variable not in originals]


@lru_cache(maxsize=1024)
def _frames(path: str) -> Scope:
    """Neither a leading slash nor the scope of an imported node's parts makes a frame."""
    return tuple(part for part in path.split("/") if part and not f"{part}/".endswith(INNER_SCOPE))


def _scope(variable: SDVariable) -> Scope:
    return _frames(variable.name.rpartition("/")[0])


def _node(variable: SDVariable) -> Box:
    op, scope, kind = variable.op, _scope(variable), variable.variable_type.name
    if op is None:
        return Box((), kind, scope, False, [variable], "")
    if op.origin.is_backward:
        # A gradient sits in a copy of the scope of the op that it differentiates.
        if op.origin.source and op.origin.source.outputs:
            scope = _scope(op.origin.source.outputs[0])
        scope = (GRADIENTS, *(part for part in scope if part != GRADIENTS))
    return Box((), kind, scope, op.origin.is_backward, op.outputs, "")


def _closed_scopes(nodes: list[Box], names: Collection[str]) -> set[Scope]:
    known = {
        "/".join(scope[:end])
        for scope in {node.scope for node in nodes}
        for end in range(1, len(scope) + 1)
    }
    for name in names:
        if "/".join(_frames(str(name))) not in known:
            hint = suggestion(str(name), known)
            raise InvalidArgumentError(f"the picture has no scope {name!r} to collapse.{hint}")
    scopes = {_frames(str(name)) for name in names}
    return scopes | {(GRADIENTS, *scope) for scope in scopes}


def _collapsed(nodes: list[Box], closed: set[Scope], depth: int | None = None) -> list[Box]:
    """One box for each scope that is closed, or is `depth` deep."""
    groups: dict[Scope | Box, list[Box]] = {}
    for node in nodes:
        # The backward part is no level of its own, so both parts show the same scopes.
        last = None if depth is None else depth + (node.scope[:1] == (GRADIENTS,))
        prefixes = (node.scope[:end] for end in range(1, len(node.scope) + 1))
        scope = next((p for p in prefixes if p in closed or len(p) == last), None)
        groups.setdefault(scope or node, []).append(node)
    return [
        key if isinstance(key, Box) else _group(f"{key[-1]}/", key[:-1], members)
        for key, members in groups.items()
    ]


def _overview(nodes: list[Box], closed: set[Scope], max_boxes: int) -> list[Box]:
    """The deepest level of scopes that fits; if that shows next to nothing, runs of the next."""
    finer = _collapsed(nodes, closed)
    for depth in range(max(len(node.scope) for node in nodes), 0, -1):
        boxes = _collapsed(nodes, closed, depth)
        if len(boxes) <= max_boxes // 2:  # groups are about twice the size of ops
            if sum(box.kind in ("GROUP", "ARRAY") for box in boxes) > 4:
                return boxes
            break
        finer = boxes
    return _runs(finer, min(RUNS, max_boxes))


def _runs(boxes: list[Box], count: int) -> list[Box]:
    """At most `count` boxes, each of consecutive ones. A few placeholders stay apart."""
    inputs = [box for box in boxes if box.kind == VariableType.PLACEHOLDER.name]
    runs = inputs if len(inputs) <= count // 4 else []
    parts: dict[Hashable, list[Box]] = {}
    for box in boxes:
        if box not in runs:
            parts.setdefault(box.is_backward or box.scope[:1] == (GRADIENTS,), []).append(box)
    share = (count - len(runs)) // len(parts)
    for part in parts.values():
        length = -(-len(part) // share)
        for start in range(0, len(part), length):
            run = part[start : start + length]
            scope = run[0].scope
            while any(box.scope[: len(scope)] != scope for box in run):
                scope = scope[:-1]
            title = _span(run) or f"part {start // length + 1} of {-(-len(part) // length)}"
            runs.append(_group(title, scope, run) if len(run) > 1 else run[0])
    return runs


def _span(run: list[Box]) -> str:
    """The first and the last given name among the boxes."""
    ends = []
    for boxes in (run, run[::-1]):
        names = (box.lines[0] if box.lines else given_name(box.variables[0]) for box in boxes)
        if (name := next(filter(None, names), None)) is None:
            return ""
        ends.append(name)
    return " … ".join(dict.fromkeys(ends))


def _group(title: str, scope: Scope, members: list[Box]) -> Box:
    variables = [variable for member in members for variable in member.variables]
    ops = dict.fromkeys(variable.op for variable in variables)
    names = Counter(op_title(op) for op in ops if op is not None)
    size = counted(names.total(), "op")
    if trained := parameters(variables):
        size += f", {counted(trained, 'parameter')}"
    lines = [title, size]
    if names:
        lines.append(commonest(names, 2))
        last = next(variable for variable in reversed(variables) if variable.op)
        lines.append(f"ends in {tensor_type(last)}")
    counts = "\n".join([title, *(f"{name}: {count:,}" for name, count in names.most_common())])
    is_backward = any(member.is_backward for member in members)
    return Box(lines, "GROUP", scope, is_backward, variables, counts)


def _arrows(boxes: list[Box], originals: Mapping[SDVariable, SDVariable]) -> list[tuple[Box, Box]]:
    owners = {variable: box for box in boxes for variable in box.variables}
    arrows = (
        (tail, box)
        for variable, box in owners.items()
        for operand in (variable.op.inputs if variable.op else ())
        if (tail := owners.get(originals.get(operand, operand), box)) is not box
    )
    return list(dict.fromkeys(arrows))
