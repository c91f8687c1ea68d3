"""Memory: the arena that holds a call's temporaries, and the reuse of large results."""

import bisect
import math
import sys
from collections import deque
from collections.abc import Sequence

import numpy as np

from symgraph.core.dtypes import Array, DType

ALIGNMENT = 64
RECYCLED_BYTES = 128 << 10
"""From this size on, fresh memory costs a page fault for every 4 KB written."""
_ONE_VIEW = 3  # references: the recycler's, the view's, and the argument of `getrefcount`


def new_block(count: int) -> tuple[Array, int]:
    """Memory, and where in it `count` aligned bytes start."""
    block = np.empty(count + ALIGNMENT, np.uint8)
    return block, -block.ctypes.data % ALIGNMENT


def aligned_bytes(count: int) -> Array:
    block, start = new_block(count)
    return block[start : start + count]


def aligned_zeros(shape: tuple[int, ...], dtype: DType) -> Array:
    """Large ones take no memory until they are written."""
    block = np.zeros(math.prod(shape) * dtype.itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % ALIGNMENT)


def round_up(count: int) -> int:
    return -(-count // ALIGNMENT) * ALIGNMENT


class Allocator:
    """A first-fit allocator of offsets in a block, after its first `reserved` bytes."""

    def __init__(self, reserved: int = ALIGNMENT) -> None:
        self.size = round_up(reserved)
        self._gaps: list[tuple[int, int]] = []

    def take(self, count: int) -> tuple[int, int]:
        """The start and end of `count` free bytes."""
        count = round_up(count)
        for index, (start, end) in enumerate(self._gaps):
            if end - start >= count or end == self.size:
                rest = [(start + count, end)] if end - start > count else []
                self._gaps[index : index + 1] = rest
                break
        else:
            start = self.size
        self.size = max(self.size, start + count)
        return start, start + count

    def take_unused(self, count: int) -> tuple[int, int]:
        """Bytes that nothing has had before, so that a loop's earlier kernels leave them alone."""
        start, self.size = self.size, self.size + round_up(count)
        return start, self.size

    def release(self, start: int, end: int) -> None:
        index = bisect.bisect(self._gaps, (start, end))
        if index < len(self._gaps) and self._gaps[index][0] == end:
            end = self._gaps.pop(index)[1]
        if index and self._gaps[index - 1][1] == start:
            index -= 1
            start = self._gaps.pop(index)[0]
        self._gaps.insert(index, (start, end))


def packed_offsets(lifetimes: Sequence[tuple[int, int, int]]) -> tuple[list[int], int]:
    """Offsets for blocks given as (bytes, first step, last step), and the bytes that all take.

    The largest go first, each as low as it can. That leaves fewer holes than taking them in turn.
    """
    counts, firsts, lasts = np.array(lifetimes, np.int64).reshape(-1, 3).T
    counts, starts = -(-counts // ALIGNMENT) * ALIGNMENT, np.full(len(counts), -1)
    for index in np.lexsort((firsts - lasts, -counts)):
        beside = np.flatnonzero((starts >= 0) & (firsts <= lasts[index]) & (lasts >= firsts[index]))
        beside = beside[np.argsort(starts[beside])]
        floors = np.maximum.accumulate(np.append(0, starts[beside] + counts[beside]))
        fits = np.append(starts[beside] - floors[:-1] >= counts[index], True)
        starts[index] = floors[fits.argmax()]
    return starts.tolist(), int((starts + counts).max(initial=0))


class Recycler:
    """Makes arrays, and uses the memory of one again once it and all its views are gone."""

    def __init__(self) -> None:
        # Two, since a result often lives until the next one is made. Each has its aligned start.
        self._blocks: deque[tuple[Array, int]] = deque(maxlen=2)

    def __call__(self, shape: tuple[int, ...], dtype: DType) -> Array:
        count = math.prod(shape) * dtype.itemsize + ALIGNMENT
        for entry in tuple(self._blocks):
            # Every view refers to the block that owns its memory. Making this one before counting
            # means that two threads cannot both find the block free.
            if count <= entry[0].size <= 2 * count:
                array = np.ndarray(shape, dtype, *entry)
                if sys.getrefcount(array.base) == _ONE_VIEW:
                    return array
        self._blocks.append(entry := new_block(count - ALIGNMENT))
        return np.ndarray(shape, dtype, *entry)
