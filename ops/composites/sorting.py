"""Sorted values, gathered in the order that `ArgSort` finds."""

from __future__ import annotations

from symgraph.core.composite import Composite
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.indexing import (
    TakeAlong,
)
from symgraph.ops.primitives.sorting import ArgSort, Ordering


class Sort(Ordering, Composite):
    opName = "sort"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        order = ArgSort.of(inputs[0], self.axis, self.descending)
        return [TakeAlong.of(inputs[0], order, self.axis)]


class TopK(Ordering, Composite):
    opName = "top_k"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        order = ArgSort.of(inputs[0], self.axis, self.descending, self.count)
        return [TakeAlong.of(inputs[0], order, self.axis), order]
