"""A function of a symmetric matrix, which is smooth even where its eigenvectors are not."""

from collections.abc import Sequence

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import FLOAT64, is_floating
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.expressions.matrices import transposed
from symgraph.ops.expressions.scalar_functions import applied
from symgraph.ops.primitives.arithmetic import Add, Multiply, Negative, Subtract
from symgraph.ops.primitives.divided_differences import DividedDifferences
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.logic import IsFinite
from symgraph.ops.primitives.views import Concat, broadcast_to

_NUDGE = 2.0**-46  # enough to show through rounding, and too little to feel any curvature


class MatrixFunction(Composite):
    """`v * f(w, *parameters) @ v.T`, differentiated by `x` along each of the directions.

    The inputs are `x`, its eigenvalues `w` as a row, its eigenvectors `v`, the parameters as 1 by 1
    matrices, and the directions. Their batch axes broadcast. Gradients go straight to `x`.
    """

    opName = "matrix_function"
    order = Argument[int]("iArgs", 0)
    """How many of the inputs are directions."""
    results = Argument[tuple[int, ...]]("iArgs", slice(1, None))
    """The numbers of `f` and, given directions, of its first `order + 1` derivatives."""
    steps = Argument[tuple[str, ...]]("sArgs", slice(None))

    def __init__(
        self, inputs: Sequence[Operand], order: int, steps: Sequence[str], results: Sequence[int]
    ) -> None:
        super().__init__(inputs, iArgs=[order, *results], sArgs=steps)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        count = len(inputs) - self.order
        (_, row, vectors, *parameters), directions = inputs[:count], inputs[count:]
        values = applied(self.steps, [*map(in_float64, (row, *parameters))])
        results = [cast(values[number], FLOAT64) for number in self.results]
        shape = self.broadcast(row.shape, *(x.shape for x in parameters))
        if not directions:
            row = broadcast_to(cast(results[0], vectors.dtype), shape)
            return [vectors * row @ transposed(vectors)]
        sizes = _sizes_of_terms(values, len(parameters) + 1)
        rows = [values[0], *results, *(cast(sizes[n], FLOAT64) for n in self.results[:-1])]
        table = Concat.of([broadcast_to(x, shape) for x in rows], -2)
        halves = [transposed(vectors) @ direction @ vectors * 0.5 for direction in directions]
        inner = DividedDifferences.of(table, *(half + transposed(half) for half in halves))
        return [vectors @ cast(inner, vectors.dtype) @ transposed(vectors)]


def in_float64(x: SDVariable) -> SDVariable:
    return cast(x, FLOAT64) if is_floating(x.dtype) else x


def _sizes_of_terms(values: Sequence[SDVariable], parameter_count: int) -> list[SDVariable]:
    """What each value would be if no terms cancelled. Its rounding error is in proportion."""
    sizes: dict[SDVariable, SDVariable] = {}
    rounded: set[SDVariable] = set()
    for number, value in enumerate(values):
        op = value.op if number >= parameter_count else None
        size, inputs = abs(cast(value, FLOAT64)), op.inputs if op else ()
        if type(op) in (Add, Subtract):
            size = sizes[inputs[0]] + sizes[inputs[1]]
        elif type(op) is Multiply:
            size = sizes[inputs[0]] * sizes[inputs[1]]
        elif type(op) is Negative:
            size = sizes[inputs[0]]
        elif type(op) is Where:
            size = Where.of(inputs[0], sizes[inputs[1]], sizes[inputs[2]])
        elif op and is_floating(value.dtype):
            size = sum((_passed_on(op, x, sizes[x]) for x in inputs if x in rounded), size)
        if inputs and is_floating(value.dtype):
            rounded.add(value)
        sizes[value] = size
    return [sizes[value] for value in values]


def _passed_on(op: DynamicCustomOp, x: SDVariable, size: SDVariable) -> SDVariable:
    """What the error of one input adds to the size of the result, as that of `1 + w` to its log."""
    nudged = x + cast(size * _NUDGE, x.dtype)
    moved = op.copy([nudged if given is x else given for given in op.inputs]).outputVariable()
    change = abs(cast(moved - op.output, FLOAT64)) / _NUDGE
    return Where.of(IsFinite.of(change), change, 0)
