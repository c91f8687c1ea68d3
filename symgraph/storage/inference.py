"""Checks on a loaded op, which skipped `__init__`. Native code trusts its types."""

from functools import cache

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.errors import OutOfRangeError, ShapeError, StorageError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import TensorType
from symgraph.core.shapes import Condition, SizeTable
from symgraph.core.sizes import Shape
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.base import Primitive
from symgraph.ops.primitives.sources import Scalar


def require_complete(op: DynamicCustomOp, input_count: int) -> None:
    """Refuse a built-in op that has the wrong number of inputs, or lacks an argument."""
    if not op.is_built_in:
        return
    # Composites and control flow hand their inputs on to other ops, which count them.
    if isinstance(op, Primitive) and op.arity not in (None, input_count):
        amount = "many" if input_count > (op.arity or 0) else "few"
        raise ValueError(f"{op.opName} has too {amount} inputs")
    kind: type = type(op)
    try:
        for name in _argument_names(kind):
            getattr(op, name)
    except IndexError:
        raise ValueError(f"{op.opName} lacks an argument") from None


@cache
def _argument_names(kind: type) -> list[str]:
    names = [name for name in dir(kind) if isinstance(getattr(kind, name, None), Argument)]
    return [*names, "value"] if kind is Scalar else names  # its value is in either of two lists


def confirm(graph: Graph, op: DynamicCustomOp, outputs: tuple[SDVariable, ...]) -> None:
    """Give `op` these outputs, if its inference agrees with them."""
    table, saved = graph.sizes, op.conditions
    types = _infer(graph, op, [output.declared_shape for output in outputs])
    if len(types) != len(outputs):
        raise StorageError(f"it has {len(types)} outputs, but was saved with {len(outputs)}")
    for (dtype, shape), output in zip(types, outputs, strict=True):
        if dtype != output.dtype or shape != output.shape:
            _reconcile(table, op, (dtype, shape), output)
    if saved:
        conditions: dict[object, Condition] = {}
        for c in (*saved, *op.conditions):
            conditions.setdefault((table.resolve(c.left), c.relation, table.resolve(c.right)), c)
        op.conditions = tuple(conditions.values())
    op.outputs = outputs


def _infer(graph: Graph, op: DynamicCustomOp, shapes: list[Shape]) -> list[TensorType]:
    table = graph.sizes
    try:
        return graph.journal.run(op.infer_like, shapes)
    except (ShapeError, OutOfRangeError):
        # A size that was fixed after the op was defined can make it one that no run accepts. The
        # rest of such a graph still works, so infer as before; the op's conditions stop its runs.
        unified, table.unified = table.unified, {}
        types = graph.journal.run(op.infer_like, shapes)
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
