"""`Layout`: a value whose elements lie in memory in another order than row-major."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from symgraph.core import sizes
from symgraph.core.sizes import Extent, Shape


class Layout(NamedTuple):
    """The memory is a row-major array of `shape`, whose axes are called *physical*.

    Each axis of the value is made of some of those, outermost first. Channels-last memory for
    (n, c, h, w) has the axes (0,), (3,), (1,), (2,). No physical axis has size 1.
    """

    shape: Shape
    axes: tuple[tuple[int, ...], ...]

    @staticmethod
    def of(parts: Iterable[Iterable[tuple[object, Extent]]]) -> Layout:
        """The simplest layout for axes whose parts each have a sort key in memory, and a size."""
        kept = [[(key, size) for key, size in axis if size != 1] for axis in parts]
        keys = sorted(key for axis in kept for key, _ in axis)  # type: ignore[type-var]
        runs: dict[int, Extent] = {}  # by its first part's rank, the size of each physical axis
        axes: list[list[int]] = []
        for axis in kept:
            axes.append(firsts := [])
            following = None
            for key, size in axis:
                if (rank := keys.index(key)) != following:
                    firsts.append(rank)
                runs[firsts[-1]], following = runs.get(firsts[-1], 1) * size, rank + 1
        order = sorted(runs)
        shape = tuple(runs[first] for first in order)
        return Layout(shape, tuple(tuple(map(order.index, firsts)) for firsts in axes))

    @staticmethod
    def ordered(shape: Shape, order: Sequence[int]) -> Layout:
        """That of a value of `shape` whose axes lie in memory in this order."""
        return Layout.of([(order.index(axis), size)] for axis, size in enumerate(shape))

    @property
    def sequence(self) -> list[int]:
        """The physical axes, in the value's own order."""
        return [part for axis in self.axes for part in axis]

    @property
    def is_row_major(self) -> bool:
        return self.sequence == sorted(self.sequence)

    @property
    def order(self) -> list[int] | None:
        """The value's axes as they lie in memory, unless one of them is in pieces."""
        if any(len(axis) > 1 for axis in self.axes):
            return None
        return sorted(range(len(self.axes)), key=self.axes.__getitem__)

    def with_axes(self, axes: Iterable[Iterable[int]]) -> Layout:
        """For a value made of these physical axes, in the same order in memory."""
        return Layout.of([(part, self.shape[part]) for part in axis] for axis in axes)

    def reshaped(self, shape: Shape) -> Layout | None:
        """For the same memory under another shape, if its sizes can be made of this one's."""
        waiting = [((part,), self.shape[part]) for part in reversed(self.sequence)]
        axes: list[list[tuple[object, Extent]]] = []
        for wanted in shape:
            axes.append([])
            while wanted != 1:
                if not waiting:
                    return None
                key, size = waiting.pop()
                if (left := sizes.exact_quotient(wanted, size)) is not None:
                    axes[-1].append((key, size))
                    wanted = left
                elif (inner := sizes.exact_quotient(size, wanted)) is not None:
                    axes[-1].append(((*key, 0), wanted))
                    waiting.append(((*key, 1), inner))  # type: ignore[arg-type]
                    wanted = 1
                else:
                    return None
        return None if waiting else Layout.of(axes)
