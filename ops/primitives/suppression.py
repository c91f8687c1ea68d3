"""Choosing among overlapping boxes."""

from collections.abc import Sequence

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import FLOAT64, INT64, Array, DType, require_kind
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import Condition
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand
from symgraph.ops.primitives.base import Primitive


class NonMaxSuppression(Primitive):
    opName = "non_max_suppression"
    arity = 2
    has_data_dependent_shape = True
    limit = Argument[int]("iArgs")
    iou_threshold = Argument[float]("tArgs", 0)
    score_threshold = Argument[float]("tArgs", 1)

    def __init__(
        self,
        boxes: Operand,
        scores: Operand,
        limit: Extent,
        iou_threshold: float,
        score_threshold: float,
    ) -> None:
        super().__init__([boxes, scores], iArgs=[limit], tArgs=[iou_threshold, score_threshold])

    def prepare(self) -> None:
        if not 0 <= self.iou_threshold <= 1:
            raise InvalidArgumentError(f"iou_threshold must be in [0, 1], not {self.iou_threshold}")
        self.require(Condition(self.limit, "be at least", 0, "max_output_size is negative"))

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        require_kind(dtypes[0], "fiu", "boxes")
        require_kind(dtypes[1], "fiu", "scores")
        return [INT64]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        boxes, scores = shapes
        if (len(boxes), len(scores)) != (2, 1):
            raise ShapeError("boxes must have the shape (count, 4), and scores (count,)")
        self.unify(boxes[1], 4, "a box has four coordinates")
        self.unify(boxes[0], scores[0], "each box needs one score")
        return [(self.size_table.fresh(),)]

    def exec(self, *arrays: Array) -> list[Array]:
        boxes, scores = (array.astype(FLOAT64) for array in arrays)
        low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
        areas = (high - low).prod(1)
        waiting = np.flatnonzero(arrays[1] > self.score_threshold)
        waiting = waiting[np.argsort(-scores[waiting], kind="stable")]
        chosen: list[int] = []
        while waiting.size and len(chosen) < self.limit:
            best, waiting = waiting[0], waiting[1:]
            chosen.append(best)
            sides = np.minimum(high[waiting], high[best]) - np.maximum(low[waiting], low[best])
            shared = np.maximum(sides, 0).prod(1)
            union = areas[waiting] + areas[best] - shared
            waiting = waiting[~(shared > self.iou_threshold * union)]
        return [np.array(chosen, INT64)]
