"""A whole model in memory, as a JSON-able document and a list of arrays that it refers to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from symgraph.core.dtypes import Array
from symgraph.core.errors import StorageError, SymgraphError, about
from symgraph.core.graph import Graph
from symgraph.core.journal import without_collection
from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import USER_OPS
from symgraph.storage.limits import expect, natural
from symgraph.storage.reading import GraphReader
from symgraph.storage.writing import GraphWriter

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@without_collection
def snapshot(sd: SameDiff) -> tuple[dict[str, Any], list[Array]]:
    """The arrays are the graph's own, which are replaced but never written into."""
    with sd.graph.state_lock, sd.graph.journal.lock:
        writer = GraphWriter(sd.graph)
        graph = writer.document()
        training, named = sd.trainer.snapshot()
    numbers = {name: number for number, name in enumerate(named, len(writer.arrays))}
    document = {"graph": graph, "training": training, "training_arrays": numbers}
    return document, [*writer.arrays, *named.values()]


@without_collection
def restore(
    sd: SameDiff,
    document: Any,
    arrays: Sequence[Array],
    user_ops: Mapping[str, type[DynamicCustomOp]] = USER_OPS,
) -> None:
    """Fill the empty `sd`, which takes the arrays over. After an error it is of no use."""
    with refusing_malformed():
        GraphReader(sd.graph, document["graph"], arrays, user_ops).read()
        numbers = expect(document["training_arrays"], dict).items()
        named = {name: arrays[natural(number)] for name, number in numbers}
        sd.trainer.restore(document["training"], named)


@contextmanager
def refusing_malformed() -> Iterator[None]:
    """Whatever goes wrong in reading untrusted content is a fault of that content."""
    try:
        yield
    except (StorageError, MemoryError, OSError):
        raise
    except Exception as error:
        cause = error.args[0] if isinstance(error, SymgraphError) else repr(error)[:300]
        raise StorageError(f"its content is malformed: {cause}") from error


def reduced(sd: SameDiff) -> tuple[Any, ...]:
    """For pickle. The data is flat, so that no chain of nodes is too long for it."""
    with about("cannot pickle or copy the graph"):
        return _rebuilt, (type(sd), *snapshot(sd), _user_ops(sd.graph))


def _rebuilt(kind: type[SameDiff], *parts: Any) -> SameDiff:
    sd = kind()
    restore(sd, *parts)
    return sd


def _user_ops(graph: Graph) -> dict[str, type[DynamicCustomOp]]:
    """The classes travel too: where the graph lands, their names may be unknown or taken."""
    classes: dict[str, type[DynamicCustomOp]] = {}
    with graph.journal.lock:
        ops = graph.ops()
    ops += [inner for op in ops for body in op.bodies for inner in body.ops()]
    for op in ops:
        if not op.is_built_in and classes.setdefault(op.opName, type(op)) is not type(op):
            raise StorageError(f"two classes of its ops are named {op.opName!r}", op.origin.line)
    return classes
