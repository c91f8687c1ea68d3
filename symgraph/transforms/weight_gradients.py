"""Cheaper forms of two ways in which a large weight's gradient ends."""

from collections import Counter

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, FLOAT64, INT64
from symgraph.core.graph import Graph
from symgraph.core.program import Instruction, Program
from symgraph.core.shapes import is_static
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.indexing import ScatterAlong, TakeAlong
from symgraph.ops.primitives.products import MatMul
from symgraph.ops.primitives.scans import CumSum
from symgraph.ops.primitives.views import Permute
from symgraph.transforms.editor import Editor

_LARGE_TABLE, _LONG_ROW = 1 << 18, 32  # elements
_SHORT_SUM = 256  # terms, which compiled code adds in float32


def streamline_gradients(graph: Graph, program: Program) -> Program:
    has_work = ScatterAlong in program.kinds or {Permute, MatMul} <= program.kinds
    return _Streamliner(graph, program).run() if has_work else program


class _Streamliner(Editor):
    def __init__(self, graph: Graph, program: Program) -> None:
        super().__init__(graph, program)
        self._uses = Counter(n for item in program.instructions for n in item.inputs)
        self._uses.update(program.results)

    def visit(self, instruction: Instruction) -> None:
        op, inputs, outputs = instruction
        if type(op) is Permute and op.axes == (1, 0) and (product := self._product(inputs[0])):
            # A product reads transposed factors at no cost, and a transposing copy is slow.
            self.builder.origin = product.op.derived_origin()
            left, right = map(self.variable, product.inputs)
            result = right.T @ left.T
            if (masking := self.producers[inputs[0]]) is not product:
                mask, _, filling = map(self.variable, masking.inputs)
                result = Where.of(mask.T if mask.ndim else mask, result, filling)
            self.compute(outputs, [result], self.emit)
        elif type(op) is ScatterAlong and self._is_sparse(op, *inputs):
            self.builder.origin = op.derived_origin()
            self.compute(
                outputs, [_through_rows_in_use(op, *map(self.variable, inputs))], self.emit
            )
        else:
            self.emit(instruction)

    def _product(self, number: int) -> Instruction | None:
        """The product of two matrices that this is, perhaps masked, if it has no other use."""
        made = self._sole_source(number)
        if made and type(made.op) is Where and self._ranks(made) in ([2, 2, 0], [0, 2, 0]):
            made = self._sole_source(made.inputs[1])
        return made if made and type(made.op) is MatMul and self._ranks(made) == [2, 2] else None

    def _sole_source(self, number: int) -> Instruction | None:
        return self.producers.get(number) if self._uses[number] == 1 else None

    def _ranks(self, instruction: Instruction) -> list[int]:
        return [len(self.shapes[number]) for number in instruction.inputs]

    def _is_sparse(self, op: ScatterAlong, values: int, indices: int) -> bool:
        """Whether it adds whole rows, in float64, into a large table that they may not fill."""
        count, *row = self.shapes[values]
        if op.axis or self.dtypes[values] != FLOAT32 or not is_static((op.size, *row)):
            return False
        width = sizes.product(row)
        is_large = isinstance(width, int) and width >= max(_LONG_ROW, _LARGE_TABLE / (op.size or 1))
        is_worthwhile = not isinstance(count, int) or _SHORT_SUM < count <= op.size // 2
        return is_large and is_worthwhile and set(self.shapes[indices][1:]) == {1}


def _through_rows_in_use(op: ScatterAlong, values: SDVariable, indices: SDVariable) -> SDVariable:
    """The same sums in a table of only the rows that get a value, after one row of zeros."""
    is_used = ScatterAlong.of(indices.eq(indices), indices, 0, op.size)
    counts = CumSum.of(cast(is_used, FLOAT64), 0)  # only sums of floats compile
    places = Where.of(is_used, cast(counts, INT64), 0)
    rows = sizes.minimum(values.shape[0], op.size) + 1
    return TakeAlong.of(
        ScatterAlong.of(values, TakeAlong.of(places, indices, 0), 0, rows), places, 0
    )
