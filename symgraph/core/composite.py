"""Ops that are defined by a decomposition into other ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from symgraph.core import registry
from symgraph.core.dtypes import Array, DType, is_floating
from symgraph.core.errors import InvalidArgumentError, OpContractError, UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.operands import as_variables
from symgraph.core.shapes import is_static
from symgraph.core.sizes import Shape, Size
from symgraph.core.traversal import topological_order
from symgraph.core.variable import SDVariable


class Composite(DynamicCustomOp):
    """Stays one named node in the user's graph, and is inlined by plans.

    `decompose` gives its values, shapes and dtypes and, unless a stabler rule is registered or
    `doDiff` is overridden, its gradient.
    """

    def decompose(self, *inputs: SDVariable) -> Sequence[SDVariable]:
        raise self._missing("decompose(*inputs)")

    @property
    def has_own_gradient(self) -> bool:
        kind = type(self)
        return kind in registry.GRADIENT_RULES or kind.doDiff is not Composite.doDiff

    def infer(self) -> list[tuple[DType, Shape]]:
        graph = self._find_graph()
        for size in self.iArgs:
            if isinstance(size, Size):
                graph.sizes.require_known(size)
        self.conditions = ()
        self.prepare()
        # Composites nest, so without this each level would decompose all those below it again.
        key = (
            self.identity(tuple([(v.dtype, v.shape) for v in self.inputs]))
            if self.is_built_in
            else None
        )
        if key in graph.inferred:
            return graph.inferred[key]
        revision = graph.revision
        # The parts are thrown away, but what they learn about sizes is kept.
        known = len(graph.sizes.sources)
        with graph.scratch(), graph.deriving(self.origin):
            outputs = self.decompose(*self.inputs)
            _check_decomposition(graph, outputs)
            for part in topological_order(graph.select(outputs), self.inputs):
                self.conditions += part.conditions
        for symbol in list(graph.sizes.sources)[known:]:
            graph.journal.set_item(graph.sizes.sources, symbol, None)
        types = [(output.dtype, output.shape) for output in outputs]
        learned = graph.revision is not revision or len(graph.sizes.sources) > known
        if key is not None and not learned and not self.conditions:
            graph.inferred[key] = types
        return types

    def inline(self) -> Sequence[SDVariable]:
        """The decomposition, as nodes of the op's graph."""
        graph: Graph = self._find_graph()
        with graph.deriving(self.derived_origin()):
            outputs = [output.resolved() for output in self.decompose(*self.inputs)]
        for own, inlined in zip(self.outputs, outputs, strict=True):
            if not is_static(own.shape):
                for pair in zip(own.shape, inlined.shape, strict=True):
                    if pair[0] != pair[1]:  # each decomposition has its own data-dependent sizes
                        graph.sizes.unify(*pair)
        return outputs

    def _trial(self, dtypes: Sequence[Any], shapes: Sequence[Any]) -> list[tuple[DType, Shape]]:
        """The output types, with each input's own dtype or shape where None is given."""
        has_graph = self.graph or any(isinstance(item, SDVariable) for item in self.operands)
        graph = self._find_graph() if has_graph else Graph.blank().graph
        with graph.journal.trial():
            own = self.inputs or as_variables(graph, self.operands, self)
            if {len(dtypes), len(shapes)} != {len(own)}:
                raise InvalidArgumentError(
                    f"{self.opName} needs one for each of its {len(own)} inputs"
                )
            inputs = [
                graph.sd.placeholder(
                    None, given.shape if shape is None else shape, dtype or given.dtype
                )
                for given, dtype, shape in zip(own, dtypes, shapes, strict=True)
            ]
            return [(output.dtype, output.shape) for output in self.copy(inputs).join(graph)]

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        return [dtype for dtype, _ in self._trial(dtypes, [None] * len(dtypes))]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> Sequence[Shape]:
        return [shape for _, shape in self._trial([None] * len(shapes), shapes)]

    def exec(self, *arrays: Array) -> Sequence[Array]:
        raise UnsupportedOperationError(
            f"{self.opName} has no kernel of its own: use sg.execute(op)"
        )

    def doDiff(self, grads: Sequence[Any]) -> registry.Gradients:
        if type(self) in registry.GRADIENT_RULES:
            return super().doDiff(grads)
        # Copies keep the inputs apart, should one of them depend on another.
        inputs = [+variable for variable in self.inputs]
        pairs = zip(self.decompose(*inputs), grads, strict=True)
        used = {y: g for y, g in pairs if g is not None and is_floating(y.dtype)}
        wrt = [variable for variable in inputs if is_floating(variable.dtype)]
        results = dict(
            zip(wrt, self.sd.grad(wrt, list(used), seed=list(used.values())), strict=True)
        )
        return [results.get(variable) for variable in inputs]


def _check_decomposition(graph: Graph, outputs: object) -> None:
    items = outputs if isinstance(outputs, list | tuple) else ()
    if not items or not all(isinstance(item, SDVariable) and graph.has(item) for item in items):
        raise OpContractError("decompose must return a list of variables of its inputs' graph")
