"""Scaled dot-product attention, on arrays shaped `(..., positions, features)`."""

import math
import operator
from functools import reduce

from symgraph.core import sizes
from symgraph.core.arguments import Argument, OptionalArgument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import require_kind
from symgraph.core.errors import ShapeError
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.softmax import Softmax
from symgraph.ops.expressions.matrices import as_column, as_row, keep, transposed
from symgraph.ops.expressions.widening import widened
from symgraph.ops.primitives.base import require_broadcast
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.logic import IsFinite
from symgraph.ops.primitives.reductions import AllTrue, AnyTrue
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import move_axis, reshape


class DotProductAttention(Composite):
    opName = "dot_product_attention"
    causal = Argument[bool]("bArgs")
    scale = OptionalArgument[float]("tArgs")

    def __init__(
        self,
        queries: Operand,
        keys: Operand,
        values: Operand,
        mask: Operand | None = None,
        causal: bool = False,
        scale: float | None = None,
    ) -> None:
        super().__init__(
            [queries, keys, values, *([] if mask is None else [mask])],
            tArgs=[] if scale is None else [scale],
            bArgs=[causal],
        )

    def prepare(self) -> None:
        queries, keys, values = self.inputs[:3]
        _require_sequences(queries, keys, values)
        self.unify(queries.shape[-1], keys.shape[-1], "queries and keys must have equal features")
        self.unify(keys.shape[-2], values.shape[-2], "each key needs one value")
        if len(self.inputs) > 3:
            leading = self.broadcast(queries.shape[:-2], keys.shape[:-2])
            self.check_mask(self.arg(3), (*leading, queries.shape[-2], keys.shape[-2]))

    def check_mask(self, mask: SDVariable, scores: sizes.Shape) -> None:
        require_kind(mask.dtype, "b", "the mask")
        what = f"a mask of shape {mask.shape} does not fit scores of shape {scores}"
        # Otherwise (batch, keys) would pass for (queries, keys) whenever the sizes agree.
        if mask.ndim != len(scores):
            raise ShapeError(f"{what}: give the same rank, with 1 on the axes that share it")
        require_broadcast(self, mask.shape, scores, what)

    def scores(self, queries: SDVariable, keys: SDVariable) -> SDVariable:
        if self.scale is not None:
            queries = queries * self.scale
        else:
            queries = queries / Sqrt.of(scalar_like(queries, queries.shape[-1]))
        return queries @ transposed(keys)

    def visible(self, masks: list[SDVariable]) -> SDVariable | None:
        """Whether each query sees each key, or None if all do."""
        if self.causal:
            rows, columns = (
                Arange.of(x.shape[-2], "int32", self.arg().graph) for x in self.inputs[:2]
            )
            masks = [*masks, as_column(rows) >= columns]
        return reduce(operator.and_, masks) if masks else None

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype, [queries, keys, values] = widened(*inputs[:3])
        visible = self.visible(list(inputs[3:]))
        if visible is None:
            return [cast(Softmax.of(self.scores(queries, keys)) @ values, dtype)]
        # 0 * NaN is NaN, so masked keys and values are zeroed before the products.
        is_seen = as_column(AnyTrue.of(visible, -2))
        if inputs[3:]:
            queries = keep(AnyTrue.of(visible, -1, keepdims=True), queries)
        if visible.shape[-2] == 1:
            scores = self.scores(queries, keep(is_seen, keys))
        else:
            # A non-finite key or value may be masked for some queries only. So it is zeroed for
            # all, and its scores are set to NaN, which the mask then hides or lets through.
            is_finite = AllTrue.of(IsFinite.of(keys), -1) & AllTrue.of(IsFinite.of(values), -1)
            is_seen &= as_column(is_finite)
            scores = self.scores(queries, keep(is_seen, keys))
            scores = scores + gate(as_row(is_finite), 0, scalar_like(scores, math.nan))
        weights = Softmax.of(gate(visible, scores, -math.inf))
        return [cast(weights @ keep(is_seen, values), dtype)]


def _require_sequences(*variables: SDVariable) -> None:
    for x in variables:
        if x.ndim < 2:
            raise ShapeError(f"expected the shape (..., positions, features), not {x.shape}")


def split_heads(x: SDVariable, heads: int) -> SDVariable:
    """From `(..., positions, heads * size)` to `(..., heads, positions, size)`."""
    _require_sequences(x)
    features = x.shape[-1]
    if isinstance(features, int) and features % heads:
        raise ShapeError(f"{features} projected features cannot be split into {heads} heads")
    return move_axis(reshape(x, (*x.shape[:-1], heads, features // heads)), -2, -3)


def merge_heads(x: SDVariable) -> SDVariable:
    x = move_axis(x, -3, -2)
    return reshape(x, (*x.shape[:-2], sizes.product(x.shape[-2:])))
