"""Memory: places for temporaries within one block, and reuse of large results once dropped."""

from __future__ import annotations

import bisect
import math
import weakref
from collections import deque

import numpy as np

from symgraph.core.dtypes import Array, DType

ALIGNMENT = 64
RECYCLED_BYTES = 128 << 10
"""From this size on, fresh memory costs a page fault for every 4 KB written."""


def aligned_bytes(count: int) -> Array:
    block = np.empty(count + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + count]


def round_up(count: int) -> int:
    return -(-count // ALIGNMENT) * ALIGNMENT


class Layout:
    """Hands out offsets, first fit. The first line is kept for the error flag."""

    def __init__(self) -> None:
        self.size = ALIGNMENT
        self._gaps: list[tuple[int, int]] = []

    def take(self, count: int) -> tuple[int, int]:
        """The start and end of `count` free bytes."""
        count = round_up(count)
        for index, (start, end) in enumerate(self._gaps):
            if end - start >= count or end == self.size:
                self._gaps[index : index + 1] = (
                    [(start + count, end)] if end - start > count else []
                )
                break
        else:
            start = self.size
        self.size = max(self.size, start + count)
        return start, start + count

    def release(self, start: int, end: int) -> None:
        index = bisect.bisect(self._gaps, (start, end))
        if index < len(self._gaps) and self._gaps[index][0] == end:
            end = self._gaps.pop(index)[1]
        if index and self._gaps[index - 1][1] == start:
            index -= 1
            start = self._gaps.pop(index)[0]
        self._gaps.insert(index, (start, end))


class Recycler:
    """Makes arrays whose memory comes back here when the last view of it is gone."""

    def __init__(self) -> None:
        self._free: deque[Array] = deque(maxlen=1)

    def __call__(self, shape: tuple[int, ...], dtype: DType) -> Array:
        count = math.prod(shape) * dtype.itemsize
        try:
            block = self._free.pop()
        except IndexError:
            block = aligned_bytes(count)
        if not count <= block.size <= 2 * count:
            block = aligned_bytes(count)
        # NumPy keeps `owner` as the base of every view, because its own base is not an array.
        owner = np.frombuffer(block.data[:count], dtype)
        weakref.finalize(owner, self._free.append, block).atexit = False
        return owner.reshape(shape)
