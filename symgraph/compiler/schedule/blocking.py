"""Register blocking, for reductions across the vectorised axis.

In plain loops, each term of a column's sum would be added to memory. Instead a *block* of the other
axes runs inside the loop over vectors, and its sums stay in registers. A depthwise convolution's
block is a window and a few neighbouring outputs. That of its weights' gradient is some rows of the
image and all the taps, and that of a batch norm's statistics is some rows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from symgraph.compiler.ir.expressions import nominal
from symgraph.compiler.ir.statements import Statement
from symgraph.core.shapes import is_static
from symgraph.core.sizes import Extent, Shape

_MOST_TERMS = 64  # that a register adds up, which also bounds the rounding error
_FEWEST_ROWS = 8
_LONGEST_WINDOW = 16  # more rows at once are more streams than the processor prefetches
_BLOCK_BYTES = 4 << 10  # a block is read column by column, so it should fit the nearest cache
_MOST_SUMS = 10  # they must leave room for their terms among 16 registers
_MOST_NEIGHBOURS = 8
_MOST_UNROLLED_COST = 128


class Blocking(NamedTuple):
    lengths: dict[int, int]
    """How many positions a block takes of each axis but the last, with the outermost loop first."""
    unrolled: frozenset[int]
    """The axes whose positions within a block are written out."""

    def visits(self, statement: Statement) -> Extent:
        """How many blocks add to each element of a reduction's target."""
        reduced = (axis for axis in self.lengths if statement.target.strides[axis] == 0)
        return math.prod(-(-statement.shape[axis] // self.lengths[axis]) for axis in reduced)


def choose_blocking(statements: Sequence[Statement]) -> Blocking | None:
    """For a nest whose reductions all run over the same axes, and not over the last."""
    shape, reductions = statements[0].shape, [s for s in statements if s.reducer]
    accesses = {access for statement in statements for access in statement.accesses}
    patterns = {tuple(stride == 0 for stride in s.target.strides) for s in reductions}
    if len(patterns) != 1 or any(s.accumulates for s in statements):
        return None
    [is_reduced] = patterns
    if not any(is_reduced) or is_reduced[-1] or any(a.indirect is not None for a in accesses):
        return None

    def distance(axis: int) -> int:
        return sum(nominal(access.strides[axis]) for access in accesses)

    order = sorted(range(len(shape) - 1), key=distance, reverse=True)
    reduced = [axis for axis in order if is_reduced[axis]]
    reads = [access for statement in statements for access in statement.reads]
    kept = [axis for axis in order if not is_reduced[axis]]
    work = sum(statement.cost + 1 for statement in statements)
    copies = _MOST_UNROLLED_COST // work if len(reductions) == len(statements) else 1
    sums = min(copies, _MOST_SUMS // len(reductions))
    window = tuple(shape[axis] for axis in reduced)
    row_bytes = nominal(shape[-1]) * statements[0].value.dtype.itemsize
    rows = min(max(_BLOCK_BYTES // row_bytes, _FEWEST_ROWS), _MOST_TERMS)
    is_small = math.prod(map(nominal, window)) <= _MOST_TERMS
    if is_static(window) and is_small and max(map(nominal, window)) <= max(rows, _LONGEST_WINDOW):
        looped = {axis: nominal(shape[axis]) for axis in reduced}
        unrolled = _neighbours(shape, kept, min(sums, _MOST_NEIGHBOURS))
        taps = looped[reduced[-1]]
        if taps <= _MOST_NEIGHBOURS and taps * math.prod(unrolled.values()) <= copies:
            unrolled[reduced[-1]] = taps  # neighbouring windows then share their loads
    else:
        # Unrolling pays along an axis that leaves some operand in its register.
        shared = [axis for axis in kept if any(access.strides[axis] == 0 for access in reads)]
        unrolled = _whole_axes(shape, shared, sums)
        looped = _rows(shape, reduced, _MOST_TERMS if unrolled else rows)
    return Blocking(dict.fromkeys(order, 1) | looped | unrolled, frozenset(unrolled))


def _neighbours(shape: Shape, kept: list[int], most: int) -> dict[int, int]:
    """Several outputs at once hide the latency of each one's sum."""
    if not kept or most < 2:
        return {}
    size = shape[kept[-1]]
    if not isinstance(size, int):
        return {kept[-1]: min(most, 4)}
    dividing = (count for count in range(most, most // 2, -1) if size % count == 0)
    return {kept[-1]: next(dividing, min(most, size))}


def _whole_axes(shape: Shape, axes: list[int], most: int) -> dict[int, int]:
    """The last of these axes that have at most so many positions together."""
    lengths = {}
    for axis in reversed(axes):
        size = shape[axis]
        if not isinstance(size, int) or size > most:
            break
        lengths[axis], most = size, most // size
    return lengths


def _rows(shape: Shape, axes: list[int], most: int) -> dict[int, int]:
    """At most so many positions: whole axes, and then a piece of the next."""
    lengths = _whole_axes(shape, axes, most)
    if rest := [axis for axis in axes if axis not in lengths]:
        size, longest = shape[rest[-1]], most // math.prod(lengths.values())
        if isinstance(size, int):  # in even pieces
            longest = math.ceil(size / math.ceil(size / longest))
        lengths[rest[-1]] = longest
    return lengths
