"""Linear least squares, with an optional ridge penalty."""

import math

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import floating
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.expressions.matrices import offsets
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.linear_algebra import PseudoInverse, matrix_shape
from symgraph.ops.primitives.views import Concat, broadcast_to, slice_axis


class LeastSquares(Composite):
    opName = "lstsq"
    regularizer = Argument[float]("tArgs")

    def __init__(self, matrix: Operand, right: Operand, regularizer: float) -> None:
        super().__init__([matrix, right], tArgs=[regularizer])

    def prepare(self) -> None:
        if not 0 <= self.regularizer < math.inf:
            raise InvalidArgumentError(f"l2_regularizer must be 0 or more, not {self.regularizer}")

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = floating(*(variable.dtype for variable in inputs))
        matrix, right = (cast(variable, dtype) for variable in inputs)
        rows, columns = matrix_shape(matrix)
        if not self.regularizer:
            return [PseudoInverse.of(matrix) @ right]
        # More rows, since the normal equations would square the condition number.
        identity = cast(offsets(matrix.graph, columns, columns).eq(0), dtype)
        ridge = broadcast_to(identity, (*matrix.shape[:-2], columns, columns))
        inverse = PseudoInverse.of(Concat.of([matrix, ridge * math.sqrt(self.regularizer)], -2))
        return [slice_axis(inverse, matrix.ndim - 1, 0, rows) @ right]
