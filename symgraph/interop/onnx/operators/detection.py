"""Choosing among the boxes that a detector proposes."""

from symgraph.core.dtypes import FLOAT64, INT64
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import never_empty
from symgraph.interop.onnx.node import OnnxNode, imports
from symgraph.ops.control_flow import while_loop
from symgraph.ops.primitives.bounds import within
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.sources import Arange


@imports("NonMaxSuppression")
def non_max_suppression(
    node: OnnxNode, boxes: SDVariable, scores: SDVariable, *_optional: object
) -> SDVariable:
    """A loop rather than `sd.image`'s op, because the thresholds may be fed."""
    sd, (batch, classes, count) = node.sd, scores.shape
    limit, most_overlap, least_score = (
        None if (given := node.input(position)) is None else given.reshape(())
        for position in (2, 3, 4)
    )
    if most_overlap is not None:
        most_overlap = within(most_overlap, 0, 1, "iou_threshold")
    first, second = boxes[:, None, :, :2], boxes[:, None, :, 2:]
    if node.attribute("center_point_box", 0):
        first, second = first - second / 2, first + second / 2
    low, high = sd.math.min(first, second), sd.math.max(first, second)
    areas, numbers = (high - low).prod(-1), Arange.of(count, INT64, sd.graph)

    def step(values: list[SDVariable]) -> list[SDVariable]:
        """Every class of every example takes its best box that is still waiting."""
        taken, waiting = values
        # A box whose score is minus infinity still ranks above those that are not waiting.
        ranks = sd.where(waiting, sd.math.max(cast(scores, FLOAT64), -1e300), float("-inf"))
        best = sd.argmax(never_empty(ranks, (2,), fills_low=True), -1, keepdims=True)
        is_best = numbers.eq(best)
        own_low, own_high = (
            sd.where(is_best[..., None], corner, 0).sum(2, keepdims=True) for corner in (low, high)
        )
        shared = sd.math.max(sd.math.min(high, own_high) - sd.math.max(low, own_low), 0).prod(-1)
        union = areas + (own_high - own_low).prod(-1) - shared
        overlaps = shared / union > (0.0 if most_overlap is None else most_overlap)
        chosen = sd.where(sd.any(waiting, -1), best[..., 0], -1)
        return [taken + 1, waiting & ~is_best & ~overlaps, chosen]

    is_eligible = scores.eq(scores) if least_score is None else scores > least_score
    start = [sd.scalar(0, INT64), is_eligible]
    limit = sd.scalar(0, INT64) if limit is None else limit
    *_, chosen = while_loop(sd.graph, lambda v: [(v[0] < limit) & sd.any(v[1])], step, start)
    chosen = chosen.permute([1, 2, 0])
    examples, labels = (Arange.of(size, INT64, sd.graph) for size in (batch, classes))
    columns = examples[:, None, None], labels[:, None]
    rows = sd.stack([*(sd.broadcast_to(column, chosen.shape) for column in columns), chosen], -1)
    return rows[chosen >= 0]
