"""A contraction's descriptor: the integers that the compiled GEMM reads."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from symgraph.compiler.llvm.machine import Library, Target
from symgraph.compiler.product.geometry import Geometry, geometry_of
from symgraph.compiler.product.groups import (
    LEFT,
    RESULT,
    RIGHT,
    Dimension,
    IndexGroups,
    Table,
    classify,
    cut,
)
from symgraph.compiler.product.loops import ENTRY, functions
from symgraph.compiler.product.records import GroupHeader, Header
from symgraph.compiler.product.strategy import choose

BATCH_LIMIT = 1024
HEADER_LENGTH = len(Header._fields) + len(IndexGroups._fields) * len(GroupHeader._fields)

_libraries: dict[tuple[Geometry, Target], Library] = {}


class GemmCall(NamedTuple):
    """A call to `void gemm(ptr operands, ptr sizes, i64 count)`, all but its operands.

    `operands` points to four pointers: left, right, result and workspace. The workspace is aligned
    to 64 bytes, serves one call at a time, and keeps nothing between calls unless `flag` is set.
    """

    address: int
    sizes: Table
    workspace_bytes: int
    flag: int | None = None
    """Where in the workspace a word says that it holds a fixed operand, packed. It starts as 0."""


def prepare(
    dimensions: Sequence[Dimension],
    dtype: DTypeLike,
    target: Target,
    *,
    tiled: int | None,
    per_unit: int,
    fixed: Collection[int] = (),
) -> GemmCall:
    """Describe `result = sum(left * right)` over the dimensions whose result stride is 0.

    The dimension at position `tiled` runs over only its first `count * per_unit` indices in a call.
    The operands in `fixed` (`LEFT`, `RIGHT`) are the same in all calls with one workspace.
    """
    dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"a compiled product needs float32 or float64, not {dtype}")
    if any(dimension.extent < 1 for dimension in dimensions):
        raise ValueError(f"a compiled product needs extents of at least 1, not {dimensions}")
    if tiled is not None and not (0 <= tiled < len(dimensions) and per_unit >= 1):
        raise ValueError(f"cannot tile dimension {tiled} of {len(dimensions)} by {per_unit}")
    geometry = geometry_of(dtype, target)
    panel = geometry.panel
    strategy = choose(classify(dimensions, tiled, per_unit), geometry, fixed)
    groups = strategy.groups
    rows = cut(groups.rows, strategy.row_limit, 48)
    columns = cut(groups.columns, strategy.column_limit, panel)
    depth = cut(groups.depth, strategy.depth_limit, 8)

    tables: list[Table] = []
    end = HEADER_LENGTH

    def place(table: Table) -> int:
        nonlocal end
        tables.append(table)
        end += table.size
        return end - table.size

    group_headers: list[int] = []
    all_segments = cut(groups.batch, BATCH_LIMIT), rows, columns, depth
    for group, (size, offsets, starts) in zip(groups, all_segments, strict=True):
        left = place(offsets)
        group_headers += GroupHeader(
            group.length, group.per_count, place(starts), left, left + size, left + 2 * size
        )

    # Padding the depth keeps the panels out of each other's cache sets.
    lanes, pitch = geometry.lanes, (depth.size + 3) // 4 * 4 + 4
    workspace = packed_left = 0 if strategy.dots else (columns.size + -columns.size % panel) * pitch
    kept_block = workspace if strategy.keeps_right else 0
    if kept_block:
        blocks = groups.batch.length * len(columns.starts) * len(depth.starts)
        workspace = packed_left = blocks * kept_block
    packed_rows = packed_depths = 0
    if strategy.left:
        # Panels one vector wide, so that a tile's rows bring few others into the cache.
        row = np.arange(rows.size, dtype=np.int64)
        packed_rows = place(row // lanes * (lanes * pitch) + row % lanes)
        packed_depths = place(np.arange(0, depth.size * lanes, lanes, dtype=np.int64))
        workspace += (rows.size + -rows.size % lanes) * pitch

    flag = workspace * geometry.itemsize
    header = Header(
        swapped=strategy.swapped,
        dots=strategy.dots,
        depth_is_flat=groups.depth.is_flat(LEFT) and groups.depth.is_flat(RIGHT),
        result_has_runs=groups.columns.has_runs(RESULT, panel),
        left_packing=strategy.left,
        right_packing=strategy.right,
        right_step=groups.depth.dimensions[-1].right,
        pitch=pitch,
        packed_left=packed_left,
        packed_rows=packed_rows,
        packed_depths=packed_depths,
        kept_block=kept_block,
        is_packed=flag // 8,
    )
    sizes = np.concatenate([np.array([*header, *group_headers], np.int64), *tables], axis=None)
    address = _address(geometry, target)
    return (
        GemmCall(address, sizes, flag + 8, flag) if kept_block else GemmCall(address, sizes, flag)
    )


def _address(geometry: Geometry, target: Target) -> int:
    key = geometry, target
    # Threads that race both compile, and both use the library that was stored first.
    if key not in _libraries:
        _libraries.setdefault(key, Library(functions(geometry), target))
    return _libraries[key].addresses[ENTRY]
