"""A model as flat data for pickle, so that no chain of nodes is too long for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from symgraph.core.errors import StorageError, about
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.storage import model

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def reduced(sd: SameDiff) -> tuple[Any, ...]:
    with about("cannot pickle or copy the graph"):
        return _rebuilt, (type(sd), *model.snapshot(sd), _user_ops(sd.graph))


def _rebuilt(kind: type[SameDiff], *parts: Any) -> SameDiff:
    sd = kind()
    model.restore(sd, *parts)
    return sd


def _user_ops(graph: Graph) -> dict[str, type[DynamicCustomOp]]:
    """The classes travel too: where the graph lands, their names may be unknown or taken."""
    classes: dict[str, type[DynamicCustomOp]] = {}
    with graph.journal.lock:
        pending = graph.ops()
    while pending:
        op = pending.pop()
        pending += [inner for body in op.bodies for inner, _, _ in body.instructions]
        if not op.is_built_in and classes.setdefault(op.opName, type(op)) is not type(op):
            raise StorageError(f"two classes of its ops are named {op.opName!r}", op.origin.line)
    return classes
