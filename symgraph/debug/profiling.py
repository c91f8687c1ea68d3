"""The interpreter's time and memory, charged to the ops that the user wrote."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.origin import Line
from symgraph.core.variable import Feeds, SDVariable
from symgraph.debug.stepwise import Executed, StepwiseRun

_REPEATS = 3
_MOST_PRINTED = 20


class OpCost(NamedTuple):
    name: str
    """Of the op's first output."""
    op_name: str
    is_gradient: bool
    seconds: float
    bytes: int
    """Of the arrays that it makes, temporary ones included."""
    line: Line


@dataclass(frozen=True, repr=False)
class Profile:
    rows: list[OpCost]
    """The slowest first."""

    @property
    def seconds(self) -> float:
        return sum(row.seconds for row in self.rows)

    def __repr__(self) -> str:
        total = self.seconds
        lines = [f"{'ms':>9} {'share':>6} {'KB':>10}  op"]
        for name, op_name, is_gradient, seconds, size, line in self.rows[:_MOST_PRINTED]:
            op = f"{'gradient of ' * is_gradient}{op_name} -> {name!r}"
            place = os.path.basename(str(line))
            share = seconds / (total or 1)
            lines.append(f"{seconds * 1e3:9.3f} {share:6.1%} {size / 1e3:10,.1f}  {op} ({place})")
        if len(self.rows) > _MOST_PRINTED:
            lines.append(f"and {len(self.rows) - _MOST_PRINTED:,} more, in .rows")
        return "\n".join([*lines, f"{total * 1e3:9.3f} in all"])


def profile(
    graph: Graph, feeds: Feeds | None, outputs: Sequence[SDVariable], training: bool
) -> Profile:
    run = StepwiseRun(graph, feeds, outputs, training, fold=True)
    times: dict[tuple[DynamicCustomOp, bool], list[float]] = defaultdict(lambda: [0.0] * _REPEATS)
    made: Counter[tuple[DynamicCustomOp, bool]] = Counter()

    def charge(repeat: int, step: Executed) -> None:
        op = step.instruction.op
        _, source, is_backward = op.derived_origin()
        key = source or op, is_backward
        times[key][repeat] += step.seconds
        if not repeat and not op.returns_view:
            made[key] += sum(result.nbytes for result in step.outputs)

    for repeat in range(_REPEATS):
        run(partial(charge, repeat))
    rows = []
    for (op, is_gradient), seconds in times.items():
        cost = min(seconds), made[op, is_gradient]
        rows.append(OpCost(op.output.name, op.opName, is_gradient, *cost, op.origin.line))
    return Profile(sorted(rows, key=lambda row: -row.seconds))
