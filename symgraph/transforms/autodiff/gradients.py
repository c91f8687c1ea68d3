"""Gradients as variables: checking the request, running the sweep and naming the results."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from symgraph.core import derivations
from symgraph.core.builder import Builder
from symgraph.core.composite import Composite
from symgraph.core.control_flow import type_of
from symgraph.core.derivations import Derivation
from symgraph.core.dtypes import is_floating
from symgraph.core.errors import DataTypeError, GraphError, InvalidArgumentError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.journal import transaction, without_collection
from symgraph.core.operands import as_variables
from symgraph.core.origin import Origin, user_line
from symgraph.core.registry import Gradients, gradient
from symgraph.core.tracing import replay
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
    with graph.journal.lock:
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


@transaction
@without_collection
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

    def build() -> list[Derivative]:
        weights = [Cotangent(as_seed(*pair)) for pair in zip(outputs, seeds, strict=True)]
        found, bypassed = sweep(graph, dict.fromkeys(wrt, Exposure.NONE), outputs, weights, leaves)
        of = frozenset(outputs)
        return [
            Derivative(
                part.value if (part := found[x]) else full_like(x, 0),
                f"{x.name}-grad",
                Derivation(of, frozenset([x]), bypassed[x]),
            )
            for x in wrt
        ]

    return derive(graph, build)


class Derivative(NamedTuple):
    value: SDVariable
    name: str
    derivation: Derivation


def derive(graph: Graph, build: Callable[[], list[Derivative]]) -> list[SDVariable]:
    """Build derivatives apart from the graph, then bring in and name only what they need.

    Rules return a gradient for every input, wanted or not.
    """
    outer = graph.builder
    builder = Builder(graph, outer.origin or Origin(user_line(), is_backward=True))

    def build_and_keep() -> list[SDVariable]:
        derivatives = build()
        results = [+derivative.value for derivative in derivatives]
        builder.keep([*(d.value for d in derivatives), *builder.size_finders()], "gradients/")
        for result, (_, name, derivation) in zip(results, derivatives, strict=True):
            outer.add([result], None, name, "")
            derivations.note(result, [derivation, *builder.derivations.values()])
        return results

    return builder.run(build_and_keep)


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
    origin = graph.builder.origin
    sweeps = [Sweep(graph, outputs, wrt, leaves, ())]
    if skipped := sweeps[0].bypassed.intersection(wrt):
        sweeps = [
            Sweep(graph, outputs, {v: wrt[v] for v in wrt if v not in skipped}, leaves, ()),
            Sweep(graph, outputs, {v: wrt[v] for v in wrt if v in skipped}, leaves, skipped),
        ]
    found: dict[SDVariable, Cotangent | None] = {}
    bypassed = {}
    for each in sweeps:
        found.update(zip(each.wrt, each.run(seeds), strict=True))
        bypassed.update(dict.fromkeys(each.wrt, frozenset(each.bypassed)))
    graph.builder.origin = origin
    return found, bypassed


@gradient(Composite)
def through_decomposition(op: Composite, *grads: SDVariable | None) -> Gradients:
    """What `doDiff` of a composite gives by default. The sweep itself inlines such an op."""
    graph = op.output.graph
    # Copies keep the inputs apart, should one of them depend on another.
    inputs = [+variable for variable in op.inputs]
    outputs = replay(graph, op.decomposition(graph, [*map(type_of, inputs)]), inputs, op.origin)
    used = {
        y: g for y, g in zip(outputs, grads, strict=True) if g is not None and is_floating(y.dtype)
    }
    wrt = [variable for variable in inputs if is_floating(variable.dtype)]
    results = dict(zip(wrt, gradients(graph, wrt, [*used], [*used.values()]), strict=True))
    return [results.get(variable) for variable in inputs]
