"""The Kronecker product."""

from symgraph.core.composite import Composite
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.views import reshape


class Kronecker(Composite):
    opName = "kron"

    def __init__(self, a: Operand, b: Operand) -> None:
        super().__init__([a, b])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        (a, b), rank = inputs, max(x.ndim for x in inputs)
        blocks, within = ((1,) * (rank - x.ndim) + tuple(x.shape) for x in inputs)
        a = reshape(a, [size for count in blocks for size in (count, 1)])
        b = reshape(b, [size for count in within for size in (1, count)])
        return [reshape(a * b, [m * n for m, n in zip(blocks, within, strict=True)])]
