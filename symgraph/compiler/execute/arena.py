"""Memory: the arena that holds a call's temporaries, and the reuse of large results."""

import bisect
import math
import weakref
from collections import deque
from typing import Any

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


class _Loan(weakref.ref[Array]):
    """A weak reference to a result, which remembers the block that the result lies in."""

    block: Array


class _LentBytes(np.ndarray[Any, Any]):
    """The base of a result. It outlives the result, and so keeps the loan alive until it fires."""

    loan: _Loan


class Recycler:
    """Makes arrays whose memory comes back here when the last view of it is gone."""

    def __init__(self) -> None:
        self._returned: deque[_Loan] = deque(maxlen=1)

    def __call__(self, shape: tuple[int, ...], dtype: DType) -> Array:
        count = math.prod(shape) * dtype.itemsize
        try:
            block = self._returned.pop().block
        except IndexError:
            block = aligned_bytes(count)
        if not count <= block.size <= 2 * count:
            block = aligned_bytes(count)
        lent = block[:count].view(_LentBytes)
        # NumPy keeps `owner` as the base of every view, because its own base is not an array.
        owner = np.frombuffer(lent.data, dtype)
        # The callback is a C function: one in Python could swallow a Ctrl-C.
        lent.loan = _Loan(owner, self._returned.append)
        lent.loan.block = block
        return owner.reshape(shape)
