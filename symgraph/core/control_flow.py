"""Ops that hold programs as their bodies, and recording a Python function as such a body."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple, Self, TypeAlias

from symgraph.core.builder import Builder
from symgraph.core.derivations import Derivation
from symgraph.core.errors import OpContractError, UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Program, TensorType
from symgraph.core.sizes import Extent
from symgraph.core.tracing import ancestors, parameters, replay, topological_order, trace
from symgraph.core.variable import SDVariable

Body: TypeAlias = Callable[[list[SDVariable]], Sequence[SDVariable]]


def type_of(variable: SDVariable) -> TensorType:
    return variable.dtype, variable.shape


class Recording(NamedTuple):
    bodies: tuple[Program, ...]
    captures: list[SDVariable]
    """The outer variables that any of them uses; they are the last parameters of each."""
    derivations: list[Derivation]
    """Those of the gradients that were taken inside, in terms of outer variables."""


def record(
    graph: Graph,
    types: Sequence[TensorType],
    functions: Sequence[Body],
    *,
    is_conditional: bool = False,
    hoist: bool = False,
    random_state: SDVariable | None = None,
) -> Recording:
    """Call each function once, on parameters of the given types.

    Stored variables that it makes stay outside. With `hoist`, so do the ops that do not depend on a
    parameter, which then run once, whether or not the body does. Random nodes draw from
    `random_state`, if one is given.
    """
    captures, held, updates = dict[SDVariable, None](), [], graph.updates

    def build(function: Body) -> tuple[list[SDVariable], list[SDVariable], list[SDVariable]]:
        builder, own = graph.builder, parameters(graph, types)
        builder.random_state = builder.random_state if random_state is None else random_state
        results, finders = graph.select(function(list(own))), builder.size_finders()
        if hoist:
            varying = set(own)
            varying.update(v for v in builder.made if v.op and not varying.isdisjoint(v.op.inputs))
            read = (given for v in varying if v.op for given in v.op.inputs)
            builder.keep([v for v in (*read, *results, *finders) if v not in varying])
            finders = [variable for variable in finders if variable in varying]
        ops = topological_order([*finders, *results], builder.captured(results))
        used = (*(variable for op in ops for variable in op.inputs), *results)
        captures.update(dict.fromkeys(v for v in used if v.builder is not builder))
        for derivation in builder.derivations.values():
            held.append(derivation._replace(of=frozenset(ancestors(derivation.of))))
        return own, finders, results

    built = [
        Builder(graph, is_body=True, is_conditional=is_conditional).run(build, function)
        for function in functions
    ]
    if graph.updates != updates:
        raise UnsupportedOperationError(
            "a layer that updates moving statistics cannot run inside a loop or a branch: "
            "apply it outside, or call it with training=False"
        )
    bodies = []
    for own, finders, results in built:
        body = trace([*finders, *results], [*own, *captures]).program
        bodies.append(body.pruned(body.results[len(finders) :]))
    return Recording(tuple(bodies), list(captures), held)


class ControlFlow(DynamicCustomOp):
    """An op that holds bodies. The runtime plans and runs them; it has no `exec`."""

    may_find_sizes = True
    is_conditional: ClassVar[bool] = False
    """Whether its bodies may assume sizes that the rest of the graph does not."""
    control_inputs: ClassVar[int] = 0
    """How many of its first inputs are no parameters of its bodies."""

    def identity(self, inputs: object) -> tuple[object, ...]:
        return *super().identity(inputs), *(body.key for body in self.bodies)

    def parameter_types(self) -> list[TensorType]:
        """Those that each body takes, captures included, for the present inputs."""
        return [*map(type_of, self.inputs[self.control_inputs :])]

    def output_types(self, *results: list[TensorType]) -> list[TensorType]:
        """From the result types of each body."""
        raise NotImplementedError

    def narrowed(self, is_used: Sequence[bool]) -> tuple[Self, list[int]]:
        """The op without the work for its unused outputs, and the positions of those it keeps."""
        raise NotImplementedError

    def recorded_again(self, body: Program) -> Program:
        graph = self._find_graph()
        types, again = self.parameter_types(), [partial(replay, graph, body)]
        [recorded], captures, _ = record(graph, types, again, is_conditional=self.is_conditional)
        if captures:
            raise OpContractError(f"an op in its body reads {captures[0].name!r}, not as an input")
        return recorded

    def infer(self) -> list[TensorType]:
        self.prepare()
        table, types, bodies = self.size_table, self.parameter_types(), []
        for body in self.bodies:
            # After an edit, or as loaded from a file, a body lacks the types of the inputs.
            is_typed = body.dtypes and table.resolved(body).types(body.parameters) == types
            bodies.append(body if is_typed else self.recorded_again(body))
        self.bodies = tuple(map(table.resolved, bodies))
        return self.output_types(*(body.types(body.results) for body in self.bodies))

    @property
    def inner_symbols(self) -> set[str]:
        """The sizes that its bodies find, which mean nothing outside one run of a body."""
        sources = self._find_graph().sizes.sources
        return {s for body in self.bodies for s in body.found_sizes if sources.get(s) is None}

    def symbols_in_use(self) -> set[str]:
        outer = (body.symbols() - body.found_sizes.keys() for body in self.bodies)
        return super().symbols_in_use().union(*outer)

    def resized(self, change: Callable[[Extent], Extent]) -> Self:
        return super().resized(change).twin(bodies=tuple(b.with_sizes(change) for b in self.bodies))
