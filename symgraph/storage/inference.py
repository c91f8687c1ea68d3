"""Holding a loaded op to its own inference. Native code trusts types, so a file's are not taken."""

from __future__ import annotations

from itertools import islice

from symgraph.core import sizes
from symgraph.core.errors import OutOfRangeError, ShapeError, StorageError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import Condition, SizeTable
from symgraph.core.sizes import Extent, Shape
from symgraph.core.subgraph import TensorType
from symgraph.core.variable import SDVariable


def confirm(graph: Graph, op: DynamicCustomOp, outputs: tuple[SDVariable, ...]) -> None:
    """Give `op` these outputs, if its inference agrees with them."""
    table, saved = graph.sizes, op.conditions
    known = len(table.sources)
    types = _infer(graph, op)
    if len(types) != len(outputs):
        raise StorageError(f"it has {len(types)} outputs, but was saved with {len(outputs)}")
    if len(table.sources) > known:
        types = _with_saved_symbols(table, known, op, types, outputs)
    for (dtype, shape), output in zip(types, outputs, strict=True):
        if dtype != output.dtype or shape != output.shape:
            _reconcile(table, op, (dtype, shape), output)
    if saved:
        conditions: dict[object, Condition] = {}
        for c in (*saved, *op.conditions):
            conditions.setdefault((table.resolve(c.left), c.relation, table.resolve(c.right)), c)
        op.conditions = tuple(conditions.values())
    op.outputs = outputs


def _infer(graph: Graph, op: DynamicCustomOp) -> list[TensorType]:
    table = graph.sizes
    try:
        with graph.journal:
            return op.infer()
    except (ShapeError, OutOfRangeError):
        # A size that was fixed after the op was defined can make it one that no run accepts. The
        # rest of such a graph still works, so infer as before; the op's conditions stop its runs.
        unified, table.unified = table.unified, {}
        with graph.journal:
            types = op.infer()
        learned, table.unified = table.unified, unified
        for symbol, size in learned.items():
            same = Condition(sizes.symbol(symbol), "equal", size, "sizes differ")
            op.conditions += (same,)
        return types


def _reconcile(
    table: SizeTable, op: DynamicCustomOp, inferred: TensorType, output: SDVariable
) -> None:
    """Sizes can be equal and written differently, after an edit. Each run then compares them."""
    dtype, shape = inferred[0], tuple(map(table.resolve, inferred[1]))
    what = f"it gives {dtype}{list(shape)}, but was saved with the output {output.describe()}"
    if dtype != output.dtype or len(shape) != output.ndim:
        raise StorageError(what)
    for pair in zip(shape, output.shape, strict=True):
        op.require_equal(*pair, what)


def _with_saved_symbols(
    table: SizeTable,
    known: int,
    op: DynamicCustomOp,
    types: list[TensorType],
    outputs: tuple[SDVariable, ...],
) -> list[TensorType]:
    """Inference made new symbols for sizes that depend on data; other ops name the saved ones."""
    shapes = [tuple(map(table.resolve, shape)) for _, shape in types]
    fresh = set(islice(reversed(table.sources), len(table.sources) - known))
    for symbol in fresh:
        del table.sources[symbol]
        table.unified.pop(symbol, None)
    new = [symbol for symbol in _anonymous_symbols(shapes) if symbol in fresh]
    old = _anonymous_symbols([output.declared_shape for output in outputs])
    # An op's own symbols are younger than those that it was given.
    renamed: dict[str, Extent] = {
        symbol: sizes.symbol(former) for symbol, former in zip(new[::-1], old[::-1], strict=False)
    }
    shapes = [tuple(sizes.substitute(size, renamed) for size in shape) for shape in shapes]
    if any(not fresh.isdisjoint(sizes.symbols(size)) for shape in shapes for size in shape):
        raise StorageError("its sizes depend on the data, unlike those that it was saved with")
    # Conditions on the rest are those of parts, which every plan derives again.
    op.conditions = tuple(
        c
        for c in op.conditions
        if fresh.isdisjoint((*sizes.symbols(c.left), *sizes.symbols(c.right)))
    )
    return [(dtype, shape) for (dtype, _), shape in zip(types, shapes, strict=True)]


def _anonymous_symbols(shapes: list[Shape]) -> list[str]:
    """Oldest first."""
    found = {symbol for shape in shapes for size in shape for symbol in sizes.symbols(size)}
    return sorted((s for s in found if s.startswith("?")), key=lambda symbol: int(symbol[1:]))
