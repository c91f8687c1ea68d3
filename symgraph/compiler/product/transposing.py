"""Tables that let whole vectors move where an operand's memory is in another order than its index.

Each table starts with a period, and serves the whole periods at the start of a segment. What is
left of the segment moves element by element.
"""

import numpy as np

from symgraph.compiler.product.groups import RESULT, RIGHT, SegmentTable, Table

_NEVER = np.array([1 << 62, 0], np.int64)
_FEWEST_USED = 4  # one in so many of the elements that are transposed must be needed


def pieces(depth: SegmentTable, lanes: int) -> Table:
    """Vectors of a column of the right operand that cover a period of its depth.

    After the period and their number, each has its offset from the period's first element, and for
    each lane the step that it holds, or -1. None reaches beyond the period's own elements.
    """
    offsets = depth.offsets[RIGHT]
    for period in (lanes, depth.period, depth.size):
        if not 1 < period <= depth.size:
            continue
        periods = offsets[: depth.size - depth.size % period].reshape(-1, period)
        periods = periods - periods[:, :1]
        step_at = {offset: step for step, offset in enumerate(periods[0].tolist())}
        last_start = max(step_at) - lanes + 1
        if len(step_at) < period or last_start < min(step_at) or (periods != periods[0]).any():
            continue
        starts: list[int] = []
        for offset in sorted(step_at):
            if not starts or offset >= starts[-1] + lanes:
                starts.append(min(offset, last_start))
        if len(starts) * lanes <= _FEWEST_USED * period:
            table = [period, len(starts)]
            for start in starts:
                table += [start, *(step_at.pop(start + lane, -1) for lane in range(lanes))]
            return np.array(table, np.int64)
    return _NEVER


def runs(rows: SegmentTable, lanes: int) -> Table:
    """After the period, the rows in an order in which each `lanes` are neighbours in the result."""
    for period in (lanes, rows.period):
        if period % lanes == 0 and period <= rows.size:
            periods = rows.offsets[RESULT][: rows.size - rows.size % period].reshape(-1, period)
            order = periods.argsort(axis=1) + np.arange(0, periods.size, period)[:, None]
            if (np.diff(periods.ravel()[order].reshape(-1, lanes)) == 1).all():
                return np.append(period, order)
    return _NEVER
