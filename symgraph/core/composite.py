"""Ops that are defined by a decomposition into other ops."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from symgraph.core import registry
from symgraph.core.builder import Builder, private
from symgraph.core.dtypes import Array, DType, as_dtype
from symgraph.core.errors import InvalidArgumentError, OpContractError, UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.operands import as_variables
from symgraph.core.program import Program, TensorType
from symgraph.core.shapes import symbols_of
from symgraph.core.sizes import Shape
from symgraph.core.tracing import parameters, trace
from symgraph.core.variable import SDVariable


class Composite(DynamicCustomOp):
    """An op that is defined by other ops: a subclass writes only `decompose`.

    It stays one named node in the graph, and is inlined when that runs, so it compiles too.
    `decompose` gives its values, shapes and dtypes and, unless `doDiff` is overridden, its
    gradient.

    Parameters
    ----------
    inputs, iArgs, tArgs, bArgs, dArgs, sArgs, sd
        As for `DynamicCustomOp`.

    Examples
    --------
    >>> class SquarePlusOne(sg.Composite):
    ...     def decompose(self, x):
    ...         return [x * x + 1]
    >>> float(SquarePlusOne.of([sd.var("x", 3.0)]).eval())
    10.0
    """

    may_find_sizes = True
    hidden_inputs = 0
    """How many of its last inputs were not passed to it, but are read by a user's `decompose`."""
    fresh_state: ClassVar[Callable[[Graph], SDVariable]]
    """Makes the random state for a `decompose` that draws. `ops` provides it."""

    def decompose(self, *inputs: SDVariable) -> Sequence[SDVariable]:
        """The outputs, from the `inputs`. It is called again for each plan and gradient."""
        raise self._missing("decompose(*inputs)")

    @property
    def has_own_gradient(self) -> bool:
        """Whether a rule or `doDiff` takes the place of the decomposition's gradient."""
        kind = type(self)
        return kind in registry.GRADIENT_RULES or kind.doDiff is not Composite.doDiff

    def decomposition(self, graph: Graph, types: Sequence[TensorType]) -> Program:
        """The program that this op stands for in `graph`, on inputs of these `types`."""
        # A user's op may have settings that its argument lists do not show.
        key = self.identity(tuple(types)) if self.is_built_in else None
        if key in graph.decompositions:
            return graph.decompositions[key]
        revision = graph.revision
        program, _ = self._decomposed(graph, types)
        is_reusable = graph.revision is revision and not program.found_sizes
        if key and is_reusable and not any(op.conditions for op in program.ops()):
            graph.decompositions[key] = program
        return program

    def _decomposed(
        self, graph: Graph, types: Sequence[TensorType]
    ) -> tuple[Program, list[SDVariable | None]]:
        """The program, and the outer variables that are its last parameters; None for a state."""
        builder, state = Builder(graph, self.origin), graph.stand_in_state()
        builder.random_state, builder.streams = state, itertools.count()

        def traced() -> tuple[Program, list[SDVariable | None]]:
            inputs = parameters(graph, types[: len(types) - self.hidden_inputs])
            for parameter, given in zip(inputs, self.inputs, strict=False):
                parameter._name = given.name  # for messages
            outputs: Any = self.twin(graph=graph, inputs=tuple(inputs)).decompose(*inputs)
            items = outputs if isinstance(outputs, list | tuple) else ()
            if not items or not all(isinstance(y, SDVariable) and graph.has(y) for y in items):
                raise OpContractError("decompose must return a list of variables of its graph")
            finders, results = builder.size_finders(), graph.select(items)
            outer = builder.captured(results)
            program, variables, _ = trace([*finders, *results], [*inputs, *outer])
            constants = program.parameters[len(inputs) + len(outer) :]
            program = program.with_constants({n: variables[n]._stored() for n in constants})
            return program.pruned(program.results[len(finders) :]), [
                None if v is state else v for v in outer
            ]

        return builder.run(traced)

    def infer(self) -> list[TensorType]:
        graph = self._find_graph()
        self.require_known_sizes()
        self.prepare()
        types = [(variable.dtype, variable.shape) for variable in self.inputs]
        if self.is_built_in or self.hidden_inputs:
            program = self.decomposition(graph, types)
        else:
            program, outer = self._decomposed(graph, types)
            if outer:
                self.inputs += (*(Composite.fresh_state(graph) if v is None else v for v in outer),)
                self.hidden_inputs = len(outer)
        found = program.found_sizes.keys()  # conditions on these are checked where it is inlined
        for part, _, _ in program.instructions:
            for condition in part.conditions:
                if found.isdisjoint(symbols_of([(condition.left, condition.right)])):
                    self.conditions += (condition,)
        return program.types(program.results)

    def _types_for(self, dtypes: Sequence[Any], shapes: Sequence[Any]) -> list[TensorType]:
        """The output types, with each input's own dtype or shape where None is given."""

        @private
        def infer(graph: Graph) -> list[TensorType]:
            own = self.inputs or as_variables(graph, self.operands, self)
            if {len(dtypes), len(shapes)} != {len(own)}:
                raise InvalidArgumentError(
                    f"{self.opName} needs one for each of its {len(own)} inputs"
                )
            declare = graph.builder.sizes.declare
            types = [
                (
                    as_dtype(dtype or x.dtype),
                    x.shape if shape is None else declare(shape, may_name=True),
                )
                for x, dtype, shape in zip(own, dtypes, shapes, strict=True)
            ]
            return [(y.dtype, y.shape) for y in self.copy(parameters(graph, types)).join(graph)]

        has_graph = self.graph or any(isinstance(item, SDVariable) for item in self.operands)
        return infer(self._find_graph() if has_graph else Graph(None, None))

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        return [dtype for dtype, _ in self._types_for(dtypes, [None] * len(dtypes))]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> Sequence[Shape]:
        return [shape for _, shape in self._types_for([None] * len(shapes), shapes)]

    def exec(self, *arrays: Array) -> Sequence[Array]:
        raise UnsupportedOperationError(
            f"{self.opName} has no kernel of its own: use sg.execute(op)"
        )

    def doDiff(self, grads: Sequence[Any]) -> registry.Gradients:
        rules = registry.GRADIENT_RULES
        return rules.get(type(self), rules[Composite])(self, *grads)
