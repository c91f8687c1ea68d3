"""Loops and branches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.errors import DataTypeError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.shapes import Condition
from symgraph.core.sizes import Extent
from symgraph.core.subgraph import (
    Body,
    ControlFlow,
    Recording,
    Subgraph,
    TensorType,
    record,
    type_of,
)
from symgraph.core.variable import SDVariable


class Loop(ControlFlow):
    """Its first inputs are carried from step to step, and its first outputs are their last values.

    Its last outputs hold each carry as every step received it. Gradients need those, and a plan
    that does not leaves them out.
    """

    carry_count = Argument[int]("iArgs", 0)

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
        self.subgraphs = body.subgraphs

    @property
    def sequence_positions(self) -> range:
        return range(self.carry_count, self.carry_count + self.sequence_count)

    def prepare(self) -> None:
        self.require(Condition(self.length, "be at least", 0, "the length is negative"))
        for position in self.sequence_positions:
            self.unify(
                first_size(self.arg(position)), self.length, "the sequences differ in length"
            )

    def needed_results(self, body: Subgraph, is_used: Sequence[bool]) -> list[int]:
        return [p for p in range(len(body.results)) if p < self.carry_count or is_used[p]]

    def parameter_types(self) -> list[TensorType]:
        inputs = enumerate(self.inputs)
        return [(v.dtype, v.shape[position in self.sequence_positions :]) for position, v in inputs]

    def output_types(self, *results: list[TensorType]) -> list[TensorType]:
        carries, others = self.check_carries(results[0]), results[0][self.carry_count :]
        for _, shape in others:
            self.require_outer(shape, f"the body returns a value of shape {shape}")
        return carries + [(dtype, (self.length, *shape)) for dtype, shape in others + carries]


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
    hoist: bool = False,
    name: str | None = None,
) -> list[SDVariable]:
    """The last carries, then the stacked other results, of `body([*carries, *elements])`."""
    types = [*map(type_of, carries), *((v.dtype, v.shape[1:]) for v in sequences)]
    op = Scan(record(graph, [(types, body)], hoist=hoist), carries, sequences, length, reverse)
    outputs = op.join(graph, name)
    return list(outputs[: len(outputs) - len(carries)])
