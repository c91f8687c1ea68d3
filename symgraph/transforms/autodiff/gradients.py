"""Gradients as variables: checking the request, running the sweep and naming the results."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from symgraph.core.derivations import Derivation
from symgraph.core.dtypes import is_floating
from symgraph.core.errors import DataTypeError, GraphError, InvalidArgumentError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.journal import collection_paused
from symgraph.core.operands import as_variables
from symgraph.core.origin import Origin, user_line
from symgraph.core.variable import Operand, SDVariable, VariableLike, VariableType
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import Identity, broadcast_to, full_like
from symgraph.transforms.autodiff.cotangents import Cotangent
from symgraph.transforms.autodiff.exposure import Exposure
from symgraph.transforms.autodiff.sweep import Sweep


def losses(graph: Graph) -> tuple[SDVariable, ...]:
    if not graph.losses:
        raise GraphError("the graph has no loss: call sd.set_loss_variables(loss) first")
    return graph.losses


def trainable(graph: Graph) -> list[SDVariable]:
    with graph.journal:
        return [v for v in graph.variables.values() if v.variable_type is VariableType.VARIABLE]


def require_floating(variables: Sequence[SDVariable]) -> None:
    for variable in variables:
        if not is_floating(variable.dtype):
            raise DataTypeError(f"{variable.describe()} is not floating, so it has no gradient")


def as_seed(output: SDVariable, seed: Operand | None) -> SDVariable:
    """The weights of `output`'s elements, in its shape and dtype."""
    if seed is None:
        if any(size != 1 for size in output.shape):
            raise ShapeError(
                f"{output.describe()} is not a scalar: differentiate its sum, "
                "or pass a seed of its shape"
            )
        return full_like(output, 1)
    given = as_variables(output.graph, [output, seed])[1]
    if not given.ndim:
        return broadcast_to(cast(given, output.dtype), output.shape)
    what = f"{given.describe()} must have the shape of {output.describe()}"
    if given.ndim != output.ndim:
        raise ShapeError(what)
    checked = Identity(cast(given, output.dtype))
    result = checked.outputVariable()
    for pair in zip(given.shape, output.shape, strict=True):
        # Only checked at run time: a seed must not narrow what the graph accepts.
        checked.require_equal(*pair, what)
    return result if result.shape == output.shape else result.reshape(output.shape)


def requested(
    graph: Graph,
    wrt: Sequence[SDVariable],
    of: VariableLike | Sequence[VariableLike] | None,
    seed: Any,
) -> list[SDVariable]:
    """`gradients`, from the arguments of `sd.grad`."""
    if of is None and seed is None:
        return gradients(graph, wrt, losses(graph), [1] * len(graph.losses))
    outputs = losses(graph) if of is None else graph.select(of)
    if of is None or seed is None or isinstance(of, str | SDVariable):
        return gradients(graph, wrt, outputs, [seed] * len(outputs))
    if not isinstance(seed, list | tuple) or len(seed) != len(outputs):
        raise InvalidArgumentError(f"seed must be a list of {len(outputs)}, one for each of `of`")
    return gradients(graph, wrt, outputs, seed)


def gradients(
    graph: Graph,
    wrt: Sequence[SDVariable],
    outputs: Sequence[SDVariable],
    seeds: Sequence[Operand | None],
    leaves: Collection[SDVariable] = (),
) -> list[SDVariable]:
    """The gradient of the seeded sum of `outputs` for each of `wrt`. None passes a leaf."""
    require_floating([*wrt, *outputs])
    graph.require_not_folded(wrt, "differentiated by")
    with graph.journal, collection_paused():
        count = len(graph.variables)
        origin = graph.origin or Origin(user_line(), is_backward=True)
        with graph.scoped("gradients/"), graph.deriving(origin):
            weights = [Cotangent(as_seed(*pair)) for pair in zip(outputs, seeds, strict=True)]
            found, bypassed = sweep(
                graph, dict.fromkeys(wrt, Exposure.NONE), outputs, weights, leaves
            )
            values = [part.value if (part := found[v]) else full_like(v, 0) for v in wrt]
        results, of = [], frozenset(outputs)
        with graph.scoped(""), graph.deriving(origin):
            for variable, value in zip(wrt, values, strict=True):
                [name] = graph.claim_names(None, f"{variable.name}-grad")
                results.append(Identity(value).outputVariable(name))
                derivation = Derivation(of, frozenset([variable]), bypassed[variable])
                graph.journal.set_item(graph.derivations, results[-1], derivation)
        discard_unused(graph, count, results)
    return results


def sweep(
    graph: Graph,
    wrt: Mapping[SDVariable, Exposure],
    outputs: Sequence[SDVariable],
    seeds: Sequence[Cotangent],
    leaves: Collection[SDVariable],
) -> tuple[dict[SDVariable, Cotangent | None], dict[SDVariable, frozenset[SDVariable]]]:
    """For each of `wrt`, its cotangent and the variables that a stabler formula skipped.

    A variable that such a formula would skip gets its own sweep, without that formula.
    """
    count = len(graph.variables)
    sweeps = [Sweep(graph, outputs, wrt, leaves, ())]
    skipped = sweeps[0].bypassed.intersection(wrt)
    if skipped:
        sweeps = [
            Sweep(graph, outputs, {v: wrt[v] for v in wrt if v not in skipped}, leaves, ()),
            Sweep(graph, outputs, {v: wrt[v] for v in wrt if v in skipped}, leaves, skipped),
        ]
    found: dict[SDVariable, Cotangent | None] = {}
    bypassed, new = {}, set(graph.added_since(count))
    for each in sweeps:
        found.update(zip(each.wrt, each.run(seeds), strict=True))
        bypassed.update(dict.fromkeys(each.wrt, frozenset(each.bypassed - new)))
    return found, bypassed


def discard_unused(graph: Graph, count: int, results: Sequence[SDVariable]) -> None:
    """Remove the variables after the first `count` that `results` do not need.

    Rules return a gradient for every input, wanted or not.
    """
    added = graph.added_since(count)
    needed = {*results, *graph.sizes.sources.values()}
    for variable in reversed(added):  # each comes after its inputs
        op = variable.op
        if op is not None and not needed.isdisjoint(op.outputs):
            needed.update(op.inputs)
        elif variable not in needed:
            graph.discard(variable)
