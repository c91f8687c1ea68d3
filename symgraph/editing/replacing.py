"""`sd.replace_variable`, whose new value may be made from the old one."""

from collections.abc import Iterable

from symgraph.core import derivations, edits
from symgraph.core.errors import GraphError
from symgraph.core.journal import transaction
from symgraph.core.op import DynamicCustomOp
from symgraph.core.tracing import topological_order
from symgraph.core.variable import SDVariable, VariableType


@transaction
def replace_variable(old: SDVariable, new: SDVariable) -> None:
    graph, makers = old.graph, set(topological_order([new], [old]))
    uses_old = any(old in op.inputs for op in makers)
    derivations.require_no_gradient_through(old, new, is_kept=uses_old and old.op is None)
    if uses_old and old.op is None:
        old = _stand_in(old, [op for op in graph.ops() if op not in makers])
    elif uses_old:
        _redirect(makers, old, _original(old))
    edits.replace(graph, {old: new})


def _redirect(ops: Iterable[DynamicCustomOp], old: SDVariable, new: SDVariable) -> None:
    for op in ops:
        if old in op.inputs:
            inputs = tuple(new if given is old else given for given in op.inputs)
            old.graph.journal.set_attribute(op, "inputs", inputs)


def _stand_in(leaf: SDVariable, users: list[DynamicCustomOp]) -> SDVariable:
    """A copy for `users` to read. The leaf keeps its name, by which it is fed, set and trained."""
    graph = leaf.graph
    graph.require_not_folded([leaf], "replaced")
    if leaf.variable_type is VariableType.STATE:
        raise GraphError(f"{leaf.name!r} is a layer's state, so its new value cannot use it")
    with graph.scoped(f"{leaf.name}/"):
        copy = +leaf
    _redirect(users, leaf, copy)
    losses = tuple(copy if loss is leaf else loss for loss in graph.losses)
    graph.journal.set_attribute(graph, "losses", losses)
    return copy


def _original(old: SDVariable) -> SDVariable:
    """A new variable that takes the place of `old` among its op's outputs."""
    graph, op = old.graph, old.op
    assert op is not None
    if op in graph.updates:
        raise GraphError(f"{old.name!r} updates a layer's state, so its new value cannot use it")
    original = SDVariable(
        graph, old.name, VariableType.ARRAY, old.dtype, old.declared_shape, old.line, op
    )
    graph.add([original], None, "original", f"{old.name}/")
    outputs = tuple(original if output is old else output for output in op.outputs)
    graph.journal.set_attribute(op, "outputs", outputs)
    if old in graph.derivations:
        graph.journal.set_item(graph.derivations, original, graph.derivations[old])
    return original
