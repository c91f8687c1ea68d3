"""Loops and branches."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from symgraph.core import derivations, sizes
from symgraph.core.arguments import Argument
from symgraph.core.control_flow import Body, ControlFlow, Recording, record, type_of
from symgraph.core.dtypes import require_kind
from symgraph.core.errors import DataTypeError, InvalidArgumentError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.program import Program, TensorType
from symgraph.core.shapes import Condition, is_static
from symgraph.core.sizes import Extent
from symgraph.core.tracing import replay
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.random import generator, mixed


class Loop(ControlFlow):
    """Its first inputs are carried from step to step, and its first outputs are their last values.

    Its last outputs hold each carry as every step received it. Gradients need those, and a plan
    that does not leaves them out.
    """

    carry_count = Argument[int]("iArgs", 0)

    @property
    def sequence_positions(self) -> range:
        return range(self.carry_count, self.carry_count)

    @property
    def steps(self) -> Extent:
        return self.outputs[-1].shape[0]

    def like(
        self, bodies: Recording, carries: Sequence[SDVariable], sequences: Sequence[SDVariable]
    ) -> tuple[SDVariable, ...]:
        """The outputs of another loop that takes the same steps as this one."""
        raise NotImplementedError

    def check_carries(self, results: Sequence[TensorType]) -> list[TensorType]:
        if len(results) < self.carry_count:
            raise ShapeError(f"the body must return {self.carry_count} carried values")
        for carry, (dtype, shape) in zip(self.inputs[: self.carry_count], results, strict=False):
            what = f"the body turns the carried {carry.describe()} into {dtype}{list(shape)}"
            if dtype != carry.dtype:
                raise DataTypeError(f"{what}: cast it, or start from that dtype")
            if len(shape) != carry.ndim:
                raise ShapeError(what)
            self.require_outer(shape, what)
            for pair in zip(shape, carry.shape, strict=True):
                self.unify(*pair, what)
        return [type_of(carry) for carry in self.inputs[: self.carry_count]]

    def stacked_types(self, results: list[TensorType], length: Extent) -> list[TensorType]:
        """Those of all outputs, from those of the body's results."""
        carries, others = self.check_carries(results), results[self.carry_count :]
        for _, shape in others:
            self.require_outer(shape, f"the body returns a value of shape {shape}")
        return carries + [(dtype, (length, *shape)) for dtype, shape in others + carries]

    def narrowed(self, is_used: Sequence[bool]) -> tuple[Self, list[int]]:
        *tests, body = self.bodies
        kept = [p for p in range(len(body.results)) if p < self.carry_count or is_used[p]]
        op = self.twin(bodies=(*tests, body.pruned(body.results[position] for position in kept)))
        return op, [*kept, *range(len(body.results), len(is_used))]

    def require_outer(self, shape: sizes.Shape, what: str) -> None:
        if any(not self.inner_symbols.isdisjoint(sizes.symbols(size)) for size in shape):
            raise ShapeError(f"{what}, whose size may differ from step to step")


class Scan(Loop):
    """Runs its body once for each position on the first axis of the sequences.

    Inputs: carries, sequences, captures. The body takes them, with one element of each sequence,
    and returns the next carries and any other results, which are stacked into the middle outputs.
    """

    opName = "scan"
    sequence_count = Argument[int]("iArgs", 1)
    length = Argument[Any]("iArgs", 2)
    reverse = Argument[bool]("bArgs")

    def __init__(
        self,
        body: Recording,
        carries: Sequence[SDVariable],
        sequences: Sequence[SDVariable],
        length: Extent,
        reverse: bool = False,
    ) -> None:
        inputs = [*carries, *sequences, *body.captures]
        super().__init__(inputs, iArgs=[len(carries), len(sequences), length], bArgs=[reverse])
        self.bodies = body.bodies

    @property
    def sequence_positions(self) -> range:
        return range(self.carry_count, self.carry_count + self.sequence_count)

    def prepare(self) -> None:
        self.require(Condition(self.length, "be at least", 0, "the length is negative"))
        for position in self.sequence_positions:
            size = first_size(self.arg(position))
            self.unify(size, self.length, "the sequences differ in length")

    def parameter_types(self) -> list[TensorType]:
        inputs = enumerate(self.inputs)
        return [(v.dtype, v.shape[position in self.sequence_positions :]) for position, v in inputs]

    def output_types(self, *results: list[TensorType]) -> list[TensorType]:
        return self.stacked_types(results[0], self.length)

    def like(
        self, bodies: Recording, carries: Sequence[SDVariable], sequences: Sequence[SDVariable]
    ) -> tuple[SDVariable, ...]:
        return Scan(bodies, carries, sequences, self.steps, self.reverse).join(self.output.graph)


class While(Loop):
    """Runs its second body for as long as its first gives True.

    Inputs: carries, captures. The outputs are laid out as those of `Scan`.
    """

    opName = "while_loop"
    has_data_dependent_shape = True

    def __init__(self, bodies: Recording, carries: Sequence[SDVariable]) -> None:
        super().__init__([*carries, *bodies.captures], iArgs=[len(carries)])
        self.bodies = bodies.bodies

    def output_types(self, *results: list[TensorType]) -> list[TensorType]:
        condition, body = results
        if not self.carry_count:
            raise InvalidArgumentError("a loop needs at least one loop variable")
        _require_predicate(condition)
        return self.stacked_types(body, self.size_table.fresh())

    def like(
        self, bodies: Recording, carries: Sequence[SDVariable], sequences: Sequence[SDVariable]
    ) -> tuple[SDVariable, ...]:
        body, count = bodies.bodies[-1], len(carries)
        shapes = [body.shapes[number] for number in body.results]
        stacked = [(self.steps, *shape) for shape in (*shapes[count:], *shapes[:count])]
        return While(bodies, carries).join(self.output.graph, like=[*shapes[:count], *stacked])


class IfCond(ControlFlow):
    """Runs one of its two bodies. Inputs: the predicate, captures."""

    opName = "if_cond"
    is_conditional = True
    control_inputs = 1
    has_data_dependent_shape = True

    def __init__(self, predicate: SDVariable, branches: Recording) -> None:
        super().__init__([predicate, *branches.captures])
        self.bodies = branches.bodies

    def narrowed(self, is_used: Sequence[bool]) -> tuple[Self, list[int]]:
        # An unused result may still tell a size.
        kept = [p for p, y in enumerate(self.outputs) if is_used[p] or not is_static(y.shape)]
        return self.twin(
            bodies=(*(b.pruned(b.results[p] for p in kept) for b in self.bodies),)
        ), kept

    def output_types(self, *results: list[TensorType]) -> list[TensorType]:
        _require_predicate([type_of(self.arg())])
        kinds = [[f"{dtype} of rank {len(shape)}" for dtype, shape in branch] for branch in results]
        if kinds[0] != kinds[1] or not kinds[0]:
            is_dtype = [len(s) for _, s in results[0]] == [len(s) for _, s in results[1]]
            error = DataTypeError if is_dtype else ShapeError
            raise error(f"the branches must agree, but return {kinds[0]} and {kinds[1]}")
        return [
            (dtype, tuple(map(self._common_size, first, second)))
            for (dtype, first), (_, second) in zip(*results, strict=True)
        ]

    def _common_size(self, first: Extent, second: Extent) -> Extent:
        is_outer = self.inner_symbols.isdisjoint(sizes.symbols(first))
        return first if first == second and is_outer else self.size_table.fresh()


def _require_predicate(types: Sequence[TensorType]) -> None:
    if len(types) != 1 or any(size != 1 for size in types[0][1]):
        shapes = " and ".join(str(shape) for _, shape in types)
        raise ShapeError(
            f"the condition must be one bool, not of shape {shapes}: see sd.where, sd.any"
        )
    require_kind(types[0][0], "b", "the condition")


def first_size(sequence: SDVariable) -> Extent:
    if not sequence.ndim:
        raise ShapeError(f"{sequence.describe()} is a scalar, so it cannot be scanned")
    return sequence.shape[0]


def scan(
    graph: Graph,
    body: Body,
    carries: Sequence[SDVariable],
    sequences: Sequence[SDVariable],
    length: Extent,
    *,
    reverse: bool = False,
    name: str | None = None,
) -> list[SDVariable]:
    """The last carries, then the stacked other results, of `body([*carries, *elements])`."""
    types = [*map(type_of, carries), *((v.dtype, v.shape[1:]) for v in sequences)]
    count = len(carries)
    recording, carries = _record_loop(graph, [body], carries, types)
    outputs = Scan(recording, carries, sequences, length, reverse).join(graph, name)
    derivations.note(outputs[0], recording.derivations)
    return [*outputs[:count], *outputs[len(carries) : len(outputs) - len(carries)]]


def while_loop(
    graph: Graph,
    condition: Body,
    body: Body,
    carries: Sequence[SDVariable],
    name: str | None = None,
) -> list[SDVariable]:
    """The last carries, then the stacked other results, of `body(carries)`."""
    types, count = [*map(type_of, carries)], len(carries)
    recording, carries = _record_loop(graph, [condition, body], carries, types)
    outputs = While(recording, carries).join(graph, name)
    derivations.note(outputs[0], recording.derivations)
    return [*outputs[:count], *outputs[len(carries) : len(outputs) - len(carries)]]


def if_cond(
    predicate: SDVariable, if_true: Body, if_false: Body, name: str | None = None
) -> list[SDVariable]:
    branches = record(predicate.graph, [], [if_true, if_false], is_conditional=True)
    outputs = IfCond(predicate, branches).outputVariables(name)
    derivations.note(outputs[0], branches.derivations)
    return outputs


def _record_loop(
    graph: Graph, bodies: Sequence[Body], carries: Sequence[SDVariable], types: list[TensorType]
) -> tuple[Recording, Sequence[SDVariable]]:
    """If the loop draws random numbers, it also carries a state, so that each step has its own."""
    state, count = graph.stand_in_state(), len(carries)
    recording = record(graph, types, bodies, random_state=state)
    if state not in recording.captures:
        return recording, carries

    def step(body: Program, parameters: list[SDVariable]) -> list[SDVariable]:
        own = mixed(parameters.pop(count), stream)
        results = replay(
            graph, body, parameters + [own if v is state else v for v in recording.captures]
        )
        is_test = body is not recording.bodies[-1]
        return results if is_test else [*results[:count], own, *results[count:]]

    stream, types = graph.new_stream(), [*types[:count], type_of(state), *types[count:]]
    steps = [partial(step, body) for body in recording.bodies]
    again = record(graph, types, steps)._replace(derivations=recording.derivations)
    return again, [*carries, generator(graph)]
