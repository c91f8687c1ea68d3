"""Following the rows of a batch through ops. An axis holds rows if its size depends on theirs."""

from collections.abc import Sequence

from symgraph.core import sizes
from symgraph.core.composite import Composite
from symgraph.core.control_flow import type_of
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Extent, Shape
from symgraph.core.tracing import trace
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.composites.normalization import BatchNorm, TrainingBatchNorm
from symgraph.ops.composites.random import RandomBits
from symgraph.ops.control_flow import IfCond, Scan
from symgraph.ops.primitives.views import BroadcastTo
from symgraph.transforms.batching.axes import passage
from symgraph.transforms.editor import Editor

# The stated exceptions: each shard uses its own statistics, and draws its own numbers.
_BY_SHARD = (BatchNorm, TrainingBatchNorm, RandomBits)


class RowAxes:
    def __init__(self, graph: Graph, counts: Sequence[Extent]) -> None:
        """`counts` are the first sizes of the data. They are equal, whatever their symbols."""
        self._graph, symbols = graph, sorted({s for size in counts for s in sizes.symbols(size)})
        self._same = {symbol: sizes.symbol(symbols[0]) for symbol in symbols}
        self._count = self._unified(counts[0]) if counts else 1

    def _unified(self, size: Extent) -> Extent:
        return sizes.substitute(self._graph.sizes.resolve(size), self._same)

    def _counts_rows(self, size: Extent) -> bool:
        return not self._same.keys().isdisjoint(sizes.symbols(self._unified(size)))

    def is_multiple(self, size: Extent) -> bool:
        """Whether each row has an equal share of this size."""
        share = sizes.exact_quotient(self._unified(size), self._count)
        return self._counts_rows(size) and share is not None and not self._counts_rows(share)

    def axes(self, shape: Shape) -> list[int]:
        return [axis for axis, size in enumerate(shape) if self._counts_rows(size)]

    def are_seen_by(self, op: DynamicCustomOp) -> bool:
        shapes = (variable.shape for variable in (*op.inputs, *op.outputs))
        return any(map(self.axes, (*shapes, tuple(map(sizes.symbol, op.symbols_in_use())))))

    def are_kept_apart(self, op: DynamicCustomOp) -> bool:
        """Whether each row of its outputs needs only that row of its inputs, and no row count."""
        if not self.are_seen_by(op):
            return True
        if op.bodies:
            return self._through_bodies(op)
        if any(len(self.axes(output.shape)) != 1 for output in op.outputs):
            return False
        if isinstance(op, _BY_SHARD):
            return True
        if isinstance(op, Gather):  # its parts flatten the indices, which may interleave the rows
            return op.axis not in self.axes(op.arg().shape)
        if isinstance(op, Composite):
            parts = op.decomposition(self._graph, [*map(type_of, op.inputs)]).instructions
            return all(self.are_kept_apart(part) for part, _, _ in parts)
        program = trace(op.outputs, op.inputs).program.with_sizes(self._unified)
        return self._through_primitive(Editor(self._graph, program).node(program.instructions[0]))

    def _through_primitive(self, op: DynamicCustomOp) -> bool:
        [axis] = self.axes(op.output.shape)
        size, settings = op.output.shape[axis], [*filter(self._counts_rows, op.iArgs)]
        if not self.is_multiple(size) or settings not in ([], [size]):
            return False
        ways = [
            passage(op, position, own, self._count)
            for position, x in enumerate(op.inputs)
            for own in self.axes(x.shape)
        ]
        if not ways:  # rows that start here must not depend on their position
            return isinstance(op, BroadcastTo)
        return all(way is not None and way.output == axis for way in ways)

    def _through_bodies(self, op: DynamicCustomOp) -> bool:
        """The values in a body have the sizes of those outside, so their rows show there too."""
        parts = [part for body in op.bodies for part, _, _ in body.instructions]
        if isinstance(op, Scan) and self._counts_rows(op.length):  # a step for each row
            given = (shape for _, shape in op.parameter_types())
            is_blind = not any(map(self.axes, given)) and not any(map(self.are_seen_by, parts))
            return is_blind and not op.carry_count and self.is_multiple(op.length)
        for body in op.bodies if isinstance(op, IfCond) else ():
            # Where the branches differ in a size, the output has a new one, which hides the rows.
            pairs = zip(body.results, op.outputs, strict=True)
            if any(self.axes(body.shapes[n]) != self.axes(y.shape) for n, y in pairs):
                return False
        return all(map(self.are_kept_apart, parts))
