"""Subgraphs: the bodies of loops and branches, recorded once and replayed where they are needed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple, TypeAlias

from symgraph.core import sizes
from symgraph.core.derivations import Derivation
from symgraph.core.dtypes import DType, is_floating
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.core.traversal import GraphView, topological_order
from symgraph.core.variable import SDVariable, VariableType

TensorType: TypeAlias = tuple[DType, Shape]
Body: TypeAlias = Callable[[list[SDVariable]], Sequence[SDVariable]]


class Node(NamedTuple):
    op: DynamicCustomOp
    """In no graph."""
    inputs: tuple[int, ...]
    shapes: tuple[Shape, ...]
    """Of its outputs when it was recorded."""


@dataclass(frozen=True, eq=False)
class Subgraph:
    """Values are numbered: the parameters, then the outputs of each node in turn."""

    nodes: tuple[Node, ...]
    results: tuple[int, ...]
    local_symbols: frozenset[str]
    """The sizes that depend on data within it. Each replay has its own."""

    def replay(self, graph: Graph, arguments: Sequence[SDVariable]) -> list[SDVariable]:
        """Add the nodes to `graph`, on these arguments, and return the results."""
        values = list(arguments)
        renamed: dict[str, Extent] = {}
        rename = partial(sizes.substitute, values=renamed)
        for template, inputs, shapes in self.nodes:
            op = template.copy([values[number] for number in inputs])
            op.iArgs = [graph.sizes.resolve(rename(size)) for size in op.iArgs]
            if renamed and isinstance(op, ControlFlow):
                op.subgraphs = tuple(body.with_sizes(rename) for body in op.subgraphs)
            with graph.deriving(template.origin):
                values += op.join(graph)
            for shape, output in zip(shapes, op.outputs, strict=True):
                for recorded, size in zip(shape, output.shape, strict=True):
                    if str(recorded) in self.local_symbols:
                        renamed.setdefault(str(recorded), size)
            recorded_conditions = (
                c._replace(left=rename(c.left), right=rename(c.right)) for c in template.conditions
            )
            op.conditions = tuple(dict.fromkeys((*op.conditions, *recorded_conditions)))
        return [values[number] for number in self.results]

    def ops(self) -> Iterator[DynamicCustomOp]:
        """Its ops and those of the subgraphs within it."""
        for node in self.nodes:
            yield node.op
            for body in getattr(node.op, "subgraphs", ()):
                yield from body.ops()

    def _changed(self, change: Callable[[DynamicCustomOp], None]) -> Subgraph:
        nodes = tuple(node._replace(op=node.op.copy()) for node in self.nodes)
        for node in nodes:
            change(node.op)
            if isinstance(node.op, ControlFlow):
                node.op.subgraphs = tuple(body._changed(change) for body in node.op.subgraphs)
        return replace(self, nodes=nodes)

    def with_sizes(self, rename: Callable[[Extent], Extent]) -> Subgraph:
        return self._changed(lambda op: setattr(op, "iArgs", [*map(rename, op.iArgs)]))

    def retyped(self, dtype: DType) -> Subgraph:
        """With `dtype` for every floating dtype that its ops name."""
        return self._changed(lambda op: setattr(op, "dArgs", retyped_arguments(op, dtype)))


def retyped_arguments(op: DynamicCustomOp, dtype: DType) -> list[DType]:
    return [dtype if is_floating(given) else given for given in op.dArgs]


def parameters(graph: Graph, types: Sequence[TensorType]) -> list[SDVariable]:
    return [graph.add_leaf(None, VariableType.PLACEHOLDER, *kind) for kind in types]


def type_of(variable: SDVariable) -> TensorType:
    return variable.dtype, variable.shape


class Recording(NamedTuple):
    subgraphs: tuple[Subgraph, ...]
    captures: list[SDVariable]
    """The outer variables that any of them uses; they are the last parameters of each."""
    derivations: list[Derivation]
    """Those of the gradients that were taken inside, in terms of outer variables."""


def record(
    graph: Graph, bodies: Sequence[tuple[Sequence[TensorType], Body]], *, hoist: bool = False
) -> Recording:
    """Call each body once, on parameters of the given types, and move its ops out of the graph.

    Stored variables that a body makes stay in the graph. With `hoist`, so do the ops that do not
    depend on a parameter, which then run once, whether or not the body does.
    """
    with graph.redefining(False):  # dropping variables would upset the count of new ones
        traces, captures, held = [], dict[SDVariable, None](), []
        for types, body in bodies:
            count, symbols, updates = len(graph.variables), len(graph.sizes.sources), graph.updates
            own = parameters(graph, types)
            literals, graph.literals = graph.literals, None  # a body keeps its own
            try:
                results = graph.select(body(list(own)))
            finally:
                graph.literals = literals
            if graph.updates != updates:
                raise UnsupportedOperationError(
                    "a layer that updates moving statistics cannot run inside a loop or a branch: "
                    "apply it outside, or call it with training=False"
                )
            added = graph.added_since(count)
            inner = _inner_variables(added, own, hoist)
            outer = [v for variable in inner if variable.op for v in variable.op.inputs] + results
            # Ops that tell sizes go first, since those that use a size need not use their values.
            new_symbols = list(graph.sizes.sources.items())[symbols:]
            telling = [
                source for _, source in new_symbols if source is not None and source in inner
            ]
            ops = topological_order([*telling, *results], set(outer) - inner)
            used = (*(variable for op in ops for variable in op.inputs), *results)
            captures.update(dict.fromkeys(v for v in used if v not in inner))
            for variable in inner.intersection(graph.derivations):
                derivation, view = graph.derivations[variable], GraphView(set(outer) - inner)
                of = view.leaves_of(view.order(derivation.of), derivation.of)
                held.append(derivation._replace(of=frozenset(of) | derivation.of))
            for variable in inner:
                graph.discard(variable)
            local = frozenset(
                name for name, source in new_symbols if source is None or source in inner
            )
            traces.append((own, ops, results, local))
        subgraphs = []
        for own, ops, results, local in traces:
            values = (*own, *captures, *(output for op in ops for output in op.outputs))
            numbers = {variable: number for number, variable in enumerate(values)}
            nodes = (
                Node(
                    op.copy(),
                    tuple(numbers[v] for v in op.inputs),
                    tuple(v.shape for v in op.outputs),
                )
                for op in ops
            )
            subgraphs.append(Subgraph(tuple(nodes), tuple(numbers[v] for v in results), local))
        return Recording(tuple(subgraphs), list(captures), held)


def _inner_variables(
    added: list[SDVariable], own: list[SDVariable], hoist: bool
) -> set[SDVariable]:
    inner = set(own)
    for variable in added:
        if variable.op and not (hoist and inner.isdisjoint(variable.op.inputs)):
            inner.add(variable)
    return inner


class ControlFlow(DynamicCustomOp):
    """An op that holds subgraphs. The runtime plans and runs them; it has no `exec`."""

    subgraphs: tuple[Subgraph, ...]
    is_conditional: ClassVar[bool] = False
    """Whether its subgraphs may assume sizes that the rest of the graph does not."""

    def identity(self, inputs: object) -> tuple[object, ...]:
        # By structure: a recurrent layer and its gradient each hold a copy of the forward loop.
        bodies = (
            (body.results, *(node.op.identity(node.inputs) for node in body.nodes))
            for body in self.subgraphs
        )
        return *super().identity(inputs), *bodies

    def parameter_types(self) -> list[TensorType]:
        """Those that each subgraph takes, captures included, for the present inputs."""
        raise NotImplementedError

    def output_types(self, *results: list[TensorType]) -> list[TensorType]:
        """From the result types of each subgraph."""
        raise NotImplementedError

    def needed_results(self, body: Subgraph, is_used: Sequence[bool]) -> list[int]:
        """The positions of the body's results that a run needs, given which outputs it does."""
        return list(range(len(body.results)))

    def infer(self) -> list[TensorType]:
        graph = self._find_graph()
        self.conditions = ()
        self.prepare()
        known, results = len(graph.sizes.sources), []
        for body in self.subgraphs:
            with graph.scratch(), graph.sizes.conditionally(self.is_conditional):
                outputs = body.replay(graph, parameters(graph, self.parameter_types()))
            results.append([*map(type_of, outputs)])
        self.inner_symbols = set(list(graph.sizes.sources)[known:])
        return self.output_types(*results)

    def sizes_in_use(self) -> Iterator[Size]:
        """The outer sizes that the subgraphs name, which a run must know."""
        for body in self.subgraphs:
            for op, _, _ in body.nodes:
                inner = op.sizes_in_use() if isinstance(op, ControlFlow) else ()
                for size in (*op.iArgs, *inner):
                    outer = set(sizes.symbols(size)) - body.local_symbols
                    yield from (sizes.symbol(symbol) for symbol in outer)
