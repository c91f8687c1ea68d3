"""Dimensions sorted by their role, and the offset tables that flatten each role to one index."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.int64]
LEFT, RIGHT, RESULT = range(3)
_LONGEST_PERIOD = 512  # of an interleaved order, so that a segment holds a whole one


class Dimension(NamedTuple):
    """One loop of a contraction. Strides count elements; 0 means the operand does not vary."""

    extent: int
    left: int
    right: int
    result: int

    def stride(self, operand: int) -> int:
        return self[1 + operand]


class IndexGroup(NamedTuple):
    """Dimensions of one role, outermost first. A call visits a prefix of their flat index."""

    dimensions: list[Dimension]
    length: int
    per_count: int  # flat indices for each unit of a call's count; 0 if the group is not tiled

    def swapped(self) -> IndexGroup:
        dimensions = [Dimension(n, right, left, out) for n, left, right, out in self.dimensions]
        return IndexGroup(dimensions, self.length, self.per_count)

    def is_flat(self, operand: int) -> bool:
        """Whether the whole group is consecutive in the operand's memory."""
        return len(self.dimensions) == 1 and self.dimensions[0].stride(operand) == 1

    def has_runs(self, operand: int, width: int) -> bool:
        """Whether the `width` indices from each multiple of `width` are consecutive in memory."""
        inner = self.dimensions[-1]
        whole = len(self.dimensions) == 1 or inner.extent % width == 0
        return whole and inner.stride(operand) == 1

    def seen_by(self, operand: int) -> IndexGroup:
        """The same indices in order, with only this operand's strides, as the right one's."""
        own = [Dimension(each.extent, 0, each.stride(operand), 0) for each in self.dimensions]
        return IndexGroup(_merged(own), self.length, 0)

    def lengths(self, counts: Collection[int]) -> set[int]:
        """How many indices calls with these counts visit."""
        return {count * self.per_count for count in counts} if self.per_count else {self.length}

    def shortened(self, counts: Collection[int]) -> IndexGroup:
        """As much of it as any call visits."""
        (outer, *inner), length = self.dimensions, max(self.lengths(counts))
        outer = outer._replace(extent=outer.extent * length // self.length)
        return IndexGroup([outer, *inner], length, self.per_count)

    def interleaved(
        self, first: int, second: int, lanes: int, counts: Collection[int]
    ) -> IndexGroup | None:
        """An order that suits two operands, if `first`'s neighbours lie furthest apart in `second`.

        Channels-last images meet weights of (channel, y, x) so. The order is then (block of
        channels, y, x, channel), in which both operands use up each cache line that they touch.
        """
        outer, *others = sorted(self.dimensions, key=lambda each: -abs(each.stride(second)))
        if not others or outer.stride(first) != 1 or abs(others[-1].stride(second)) > 2:
            return None
        between = self.length // outer.extent
        if between > _LONGEST_PERIOD or (self.per_count and outer != self.dimensions[0]):
            return None
        run = math.gcd(lanes, outer.extent, *(n // between for n in self.lengths(counts)))
        while run * between > _LONGEST_PERIOD:
            run //= 2
        blocks = Dimension(outer.extent // run, *(run * stride for stride in outer[1:]))
        inner = [outer._replace(extent=run)] if run > 1 else []
        return self._replace(dimensions=[blocks, *others, *inner])


class IndexGroups(NamedTuple):
    batch: IndexGroup
    rows: IndexGroup
    columns: IndexGroup
    depth: IndexGroup

    def swapped(self) -> IndexGroups:
        """The same contraction with left and right exchanged."""
        batch, rows, columns, depth = (group.swapped() for group in self)
        return IndexGroups(batch, columns, rows, depth)


def classify(dimensions: Sequence[Dimension], tiled: int | None, per_unit: int) -> IndexGroups:
    members: list[list[Dimension]] = [[], [], [], []]
    outermost: list[Dimension | None] = [None] * 4
    for index, dimension in enumerate(dimensions):
        extent, left, right, result = dimension
        role = 3 if not result else 1 if not right else 2 if not left else 0
        if index == tiled:
            outermost[role] = dimension
        elif extent > 1:
            members[role].append(dimension)
    return IndexGroups(*(_group(*pair, per_unit) for pair in zip(members, outermost, strict=True)))


def _group(members: list[Dimension], tiled: Dimension | None, per_unit: int) -> IndexGroup:
    members.sort(key=lambda each: (-abs(each.result), -abs(each.left) - abs(each.right)))
    length = math.prod([each.extent for each in members])
    if tiled is None:
        return IndexGroup(_merged(members) or [Dimension(1, 0, 0, 0)], length, 0)
    return IndexGroup(_merged([tiled, *members]), length * tiled.extent, length * per_unit)


def _merged(dimensions: list[Dimension]) -> list[Dimension]:
    merged: list[Dimension] = []
    for extent, left, right, result in dimensions:
        spans = (extent * left, extent * right, extent * result)
        if merged and (merged[-1].extent == 1 or merged[-1][1:] == spans):
            merged[-1] = Dimension(merged[-1].extent * extent, left, right, result)
        else:
            merged.append(Dimension(extent, left, right, result))
    return merged


class SegmentTable(NamedTuple):
    """A group cut into pieces that share one table, so tables stay small however long it is."""

    size: int  # of the longest segment
    offsets: Table  # [operand, index within a segment]
    starts: Table  # [segment, (an offset for each operand, the flat index at which it stops)]
    period: int  # indices for each step of its outermost dimension


def cut(group: IndexGroup, limit: int, multiple: int = 1) -> SegmentTable:
    """Even segments of about `limit` indices at most, if possible a multiple of `multiple`."""
    if group.length <= limit:
        starts = np.array([[0, 0, 0, group.length]], np.int64)
        period = group.length // group.dimensions[0].extent
        return SegmentTable(group.length, _offsets(group.dimensions), starts, period)
    outer, inner, size = list(group.dimensions), list[Dimension](), 1
    while size * outer[-1].extent <= limit:
        size *= outer[-1].extent
        inner.insert(0, outer.pop())
    extent, *strides = outer.pop()
    chunk = math.ceil(extent / math.ceil(extent / (limit // size)))
    granule = multiple // math.gcd(multiple, size)
    if granule * size <= limit:
        chunk = min(extent, chunk + -chunk % granule)
    pieces = math.ceil(extent / chunk)
    bases = _offsets([*outer, Dimension(pieces, *(chunk * stride for stride in strides))])
    within = np.minimum(np.arange(1, pieces + 1) * (chunk * size), extent * size)
    stops = np.arange(0, group.length, extent * size)[:, None] + within
    starts = np.concatenate([bases, stops.reshape(1, -1)]).T
    return SegmentTable(chunk * size, _offsets([Dimension(chunk, *strides), *inner]), starts, size)


_ORIGIN = np.zeros((3, 1), np.int64)


def _offsets(dimensions: Sequence[Dimension]) -> Table:
    table = _ORIGIN
    for extent, *strides in dimensions:
        if extent > 1:
            steps = np.array(strides, np.int64)[:, None] * np.arange(extent)
            if table is not _ORIGIN:
                steps = (table[:, :, None] + steps[:, None]).reshape(3, -1)
            table = steps
    return table
