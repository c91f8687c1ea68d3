"""A contraction's descriptor: the integers that the compiled GEMM reads."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from symgraph.compiler.llvm.machine import Target
from symgraph.compiler.product import code, transposing
from symgraph.compiler.product.geometry import Geometry, geometry_of
from symgraph.compiler.product.groups import (
    LEFT,
    RIGHT,
    Dimension,
    IndexGroup,
    IndexGroups,
    SegmentTable,
    Table,
    classify,
    cut,
)
from symgraph.compiler.product.records import GroupHeader, Header, Packing
from symgraph.compiler.product.strategy import (
    COLUMN_LIMIT,
    DEPTH_LIMIT,
    choose,
    packing_of,
    with_packed_right,
)

_BATCH_LIMIT = 1024
_HEADER_LENGTH = len(Header._fields) + len(IndexGroups._fields) * len(GroupHeader._fields)


class NativeCall(NamedTuple):
    """A call to `void function(ptr operands, ptr sizes, i64 count)`, all but its operands."""

    address: int
    sizes: Table
    workspace_bytes: int = 0


class Split(NamedTuple):
    """Each call runs over `count * per_unit` indices of one dimension, from some first unit on."""

    position: int | None = None
    per_unit: int = 1
    counts: tuple[int, ...] = (1,)
    """All the counts that calls may have."""
    granule: int = 0
    """Every first unit is a multiple of this."""


class _Sizes:
    """The sizes array, while it is written."""

    def __init__(self, groups: Sequence[IndexGroup], segments: Sequence[SegmentTable]) -> None:
        self._tables: list[Table] = []
        self._end, self._group_headers = _HEADER_LENGTH, list[int]()
        for group, (size, offsets, starts, _) in zip(groups, segments, strict=True):
            left = self.place(offsets)
            tables = self.place(starts), left, left + size, left + 2 * size
            self._group_headers += GroupHeader(group.length, group.per_count, *tables)

    def place(self, table: Table) -> int:
        self._tables.append(table)
        self._end += table.size
        return self._end - table.size

    def finished(self, header: Header) -> Table:
        headers = np.array([*header, *self._group_headers], np.int64)
        return np.concatenate([headers, *self._tables], axis=None)


def _pitch(depth: int) -> int:
    """An odd one keeps neighbouring panels out of each other's cache sets."""
    return depth | 1


def _padded(count: int, geometry: Geometry) -> int:
    return count + -count % geometry.lanes


class Panels(NamedTuple):
    """All of a factor in packed form, which serves any tiles. Equal ones hold the same bytes."""

    batch: tuple[Dimension, ...]
    columns: tuple[Dimension, ...]
    depth: tuple[Dimension, ...]
    geometry: Geometry
    target: Target

    @property
    def pitch(self) -> int:
        return _pitch(_length(self.depth))

    @property
    def batch_pitch(self) -> int:
        return _padded(_length(self.columns), self.geometry) * self.pitch

    @property
    def bytes(self) -> int:
        return _length(self.batch) * self.batch_pitch * self.geometry.itemsize

    @property
    def units(self) -> int:
        """Threads may divide the packing by these, in multiples of a vector's lanes."""
        return self.columns[0].extent

    @property
    def unit_bytes(self) -> tuple[int, int]:
        """How far a unit moves the factor, and the panels."""
        itemsize = self.geometry.itemsize
        return self.columns[0].right * itemsize, _length(self.columns[1:]) * self.pitch * itemsize

    def packing(self) -> NativeCall:
        """Its operands are the factor, and `bytes` that are aligned to 64."""
        lanes = self.geometry.lanes
        batch, rows, columns, depth = (
            IndexGroup([*dimensions], _length(dimensions), 0)
            for dimensions in (self.batch, [Dimension(1, 0, 0, 0)], self.columns, self.depth)
        )
        columns = columns._replace(per_count=columns.length // self.units)
        method = packing_of(columns, lanes)
        # Transposing reads along the depth, so a panel is finished before the next one starts.
        width = COLUMN_LIMIT if method is Packing.COPY else lanes
        depths = cut(depth, 8 * DEPTH_LIMIT, lanes)
        segments = cut(batch, _BATCH_LIMIT), cut(rows, 1), cut(columns, width, lanes), depths
        sizes = _Sizes([batch, rows, columns, depth], segments)
        pieces = (
            sizes.place(transposing.pieces(depths, lanes)) if method is Packing.TRANSPOSE else 0
        )
        header = Header(method, 0, self.pitch, self.batch_pitch, pieces)
        address = code.code_for(self.geometry, self.target).addresses["pack_whole"]
        return NativeCall(address, sizes.finished(header))


def _length(dimensions: Sequence[Dimension]) -> int:
    return math.prod(dimension.extent for dimension in dimensions)


class Product:
    """`result = sum(left * right)` over the dimensions whose result stride is 0.

    The operands in `reused` (`LEFT`, `RIGHT`) are likely to be packed once for many calls.
    """

    def __init__(
        self,
        dimensions: Sequence[Dimension],
        dtype: DTypeLike,
        target: Target,
        split: Split = Split(),  # noqa: B008  (a tuple)
        reused: Collection[int] = (),
    ) -> None:
        dtype, (tiled, per_unit, counts, _) = np.dtype(dtype), split
        if dtype not in (np.float32, np.float64, np.int32):
            raise TypeError(f"a compiled product needs float32, float64 or pairs, not {dtype}")
        if any(dimension.extent < 1 for dimension in dimensions):
            raise ValueError(f"a compiled product needs extents of at least 1, not {dimensions}")
        if tiled is not None and not (0 <= tiled < len(dimensions) and min(per_unit, *counts) >= 1):
            raise ValueError(f"cannot tile dimension {tiled} of {len(dimensions)} by {per_unit}")
        self._geometry, self._target, self._split = geometry_of(dtype, target), target, split
        groups = classify(dimensions, tiled, per_unit)
        self._strategy = choose(groups, self._geometry, counts, reused)
        self.factor = LEFT if self._strategy.swapped else RIGHT
        """The operand that a call may be given in packed form."""
        self.panels = self._panels()
        """That form, or None if it is no use."""

    def _panels(self) -> Panels | None:
        batch, _, columns, depth = self._strategy.groups
        lanes, (_, *inner) = self._geometry.lanes, columns.dimensions
        # Tiles and segments must start where a panel does.
        is_ragged = columns.per_count * self._split.granule % lanes or (
            inner and inner[-1].extent % lanes
        )
        if is_ragged or not self._strategy.gains_by_packing:
            return None
        own = (tuple(group.seen_by(RIGHT).dimensions) for group in (batch, columns, depth))
        return Panels(next(own), next(own), next(own), self._geometry, self._target)

    @property
    def packed_unit_bytes(self) -> int:
        """How far the packed factor moves for each unit."""
        assert self.panels is not None
        batch, _, columns, depth = (group.per_count for group in self._strategy.groups)
        pitches = batch * self.panels.batch_pitch + columns * self.panels.pitch
        return (pitches + depth * self._geometry.lanes) * self._geometry.itemsize

    def call(self, *, is_packed: bool = False) -> NativeCall:
        """Its operands are left, right, result and workspace. `is_packed` changes no bit of it.

        The workspace is aligned to 64 bytes, serves one call at a time, and keeps nothing.
        """
        geometry, strategy, counts = self._geometry, self._strategy, self._split.counts
        if is_packed:
            strategy = with_packed_right(strategy, geometry, counts)
        machine_code = code.code_for(geometry, self._target)
        lanes, is_dots = geometry.lanes, strategy.dots
        width = strategy.tile.vectors * (1 if is_dots else lanes)
        groups = IndexGroups(*(group.shortened(counts) for group in strategy.groups))
        rows = cut(groups.rows, strategy.row_limit, math.lcm(strategy.tile.rows, lanes))
        columns = cut(groups.columns, strategy.column_limit, width)
        depth = cut(groups.depth, strategy.depth_limit, min(lanes, strategy.depth_limit))
        sizes = _Sizes(groups, [cut(groups.batch, _BATCH_LIMIT), rows, columns, depth])
        is_in_place, pitch = strategy.right is Packing.IN_PLACE, _pitch(depth.size)
        packs_tail = is_in_place and not is_dots
        header = Header(
            strategy.right,
            pitch,
            swapped=strategy.swapped,
            tile_rows=strategy.tile.rows,
            tile_columns=width,
            kernels=machine_code.kernels(strategy.tile, dots=is_dots, prefetches=is_packed),
            depth_is_flat=groups.depth.is_flat(LEFT) and groups.depth.is_flat(RIGHT),
            right_step=lanes if is_packed else groups.depth.seen_by(RIGHT).dimensions[-1].right,
            packs_tail=packs_tail,
        )

        workspace = (lanes * packs_tail if is_in_place else _padded(columns.size, geometry)) * pitch
        if is_packed:
            assert self.panels is not None
            header = header._replace(
                whole_pitch=self.panels.pitch, batch_pitch=self.panels.batch_pitch
            )
            workspace = 0
        if strategy.right is Packing.TRANSPOSE:
            header = header._replace(pieces=sizes.place(transposing.pieces(depth, lanes)))
        row = np.arange(rows.size, dtype=np.int64)
        if strategy.packs_left:
            header = header._replace(
                packs_left=True,
                packed_left=workspace,
                packed_rows=sizes.place(row // lanes * (lanes * pitch) + row % lanes),
                packed_depths=sizes.place(np.arange(depth.size, dtype=np.int64) * lanes),
            )
            workspace += _padded(rows.size, geometry) * pitch
        if strategy.is_staged:
            staged_pitch = _pitch(_padded(columns.size, geometry) // lanes) * lanes
            header = header._replace(
                is_staged=True,
                staged=workspace,
                staged_rows=sizes.place(row * staged_pitch),
                staged_columns=sizes.place(np.arange(columns.size, dtype=np.int64)),
                runs=sizes.place(transposing.runs(rows, lanes)),
            )
            workspace += rows.size * staged_pitch
        address = machine_code.addresses["gemm"]
        return NativeCall(address, sizes.finished(header), workspace * geometry.itemsize)
