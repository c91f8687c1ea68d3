"""How a value is held for all rows of a batch."""

from __future__ import annotations

from typing import NamedTuple

from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import broadcast_to, move_axis, reshape

SHARED, STACKED = -2, -1


class Rows(NamedTuple):
    """One value of the program, for every row.

    Its `layout` is SHARED if all rows have this value, and STACKED if a new first axis runs over
    the rows. Otherwise it is an axis of the value, and the rows are a diagonal: row `i` has the
    `i`-th block of that axis, and zeros elsewhere. The seed of a Jacobian has that form.
    """

    value: SDVariable
    layout: int = SHARED

    @property
    def is_stacked(self) -> bool:
        return self.layout == STACKED

    @property
    def is_diagonal(self) -> bool:
        return self.layout >= 0

    def stacked(self, count: Extent) -> SDVariable:
        """With a first axis of `count` rows."""
        x = self.value
        if not self.is_diagonal:
            return x if self.is_stacked else broadcast_to(x, (count, *x.shape))
        size, rank = x.shape[self.layout], x.ndim
        owners = Arange.of(size, INT64, x.graph)
        if size != count:
            owners = owners // sizes.maximum(size // count, 1)
        rows = reshape(Arange.of(count, INT64, x.graph), (count, *[1] * rank))
        is_own = rows.eq(reshape(owners, (size, *[1] * (rank - 1 - self.layout))))
        return Where.of(is_own, x, scalar_like(x, 0))

    def aligned(self, rank: int) -> SDVariable:
        """Shaped to broadcast against stacked rows of this rank."""
        x = self.value
        if not self.is_stacked:
            return x
        return reshape(x, (x.shape[0], *[1] * (rank + 1 - x.ndim), *x.shape[1:]))


def own_blocks(x: SDVariable, axis: int, count: Extent) -> Rows:
    """Stacked rows, each of which holds only its own block of `axis`."""
    block = sizes.exact_quotient(x.shape[axis], count)
    assert block is not None
    split = reshape(x, (*x.shape[:axis], count, block, *x.shape[axis + 1 :]))
    return Rows(move_axis(split, axis, 0), STACKED)


def from_blocks(x: SDVariable, axis: int) -> Rows:
    """The inverse of `own_blocks`, as a diagonal."""
    moved = move_axis(x, 0, axis)
    shape = moved.shape
    return Rows(
        reshape(moved, (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :])), axis
    )
