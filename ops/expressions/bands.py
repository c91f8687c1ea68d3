"""A band of diagonals, packed as the rows of a matrix with the highest diagonal first."""

from typing import NamedTuple

from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.expressions.matrices import as_column
from symgraph.ops.primitives.arithmetic import Maximum, Minimum
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import reshape


class Band(NamedTuple):
    """The diagonals from `lowest` to `highest` above the main one, in `rows` by `columns`."""

    lowest: int
    highest: int
    rows: Extent
    columns: Extent
    right_above: bool
    """Whether a short diagonal above the main one lies at the right end of its packed row."""
    right_below: bool

    @property
    def packed_shape(self) -> tuple[int, Extent]:
        longest = sizes.minimum(
            self.rows + min(self.highest, 0), self.columns - max(self.lowest, 0)
        )
        return self.highest - self.lowest + 1, longest

    def packed(self, x: SDVariable, padding: SDVariable) -> SDVariable:
        count, longest = self.packed_shape
        offset = self.highest - as_column(Arange.of(count, INT64, x.graph))
        step = Arange.of(longest, INT64, x.graph) - self._start(offset)
        places = (step - Minimum.of(offset, 0)) * self.columns + step + Maximum.of(offset, 0)
        return _picked(x, places, (step >= 0) & (step < self._length(offset)), padding)

    def unpacked(self, packed: SDVariable, outside: SDVariable) -> SDVariable:
        row = as_column(Arange.of(self.rows, INT64, packed.graph))
        column = Arange.of(self.columns, INT64, packed.graph)
        offset = column - row
        step = Minimum.of(row, column) + self._start(offset)
        places = (self.highest - offset) * self.packed_shape[1] + step
        return _picked(packed, places, (offset >= self.lowest) & (offset <= self.highest), outside)

    def _length(self, offset: SDVariable) -> SDVariable:
        return Minimum.of(Minimum.of(offset, 0) + self.rows, -Maximum.of(offset, 0) + self.columns)

    def _start(self, offset: SDVariable) -> SDVariable:
        spare = -self._length(offset) + self.packed_shape[1]
        return Where.of(offset > 0, spare * int(self.right_above), spare * int(self.right_below))


def _picked(
    x: SDVariable, places: SDVariable, is_inside: SDVariable, outside: SDVariable
) -> SDVariable:
    flat = reshape(x, (*x.shape[:-2], sizes.product(x.shape[-2:])))
    return Where.of(is_inside, Gather.of(flat, Where.of(is_inside, places, 0), x.ndim - 2), outside)
