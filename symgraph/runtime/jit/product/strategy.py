"""How to multiply: which operand is the left one, what is packed, and how large blocks are.

Nothing here depends on a call's count, so neither does the order in which a sum is added up.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from symgraph.runtime.jit.product.geometry import DOT_VECTORS, SHORT_ROWS, TALL_ROWS, Geometry
from symgraph.runtime.jit.product.groups import LEFT, RESULT, RIGHT, Group, Groups

# Parts of the first and second cache levels that current processors can spare for an operand.
NEAR_BYTES, BLOCK_BYTES = 16 << 10, 256 << 10
DEPTH_LIMIT, STREAMING_DEPTH_LIMIT, DOT_DEPTH_LIMIT = 320, 16, 4096
COLUMN_LIMIT = 1024
ROW_LIMIT, PACKED_ROW_LIMIT = 240, 96


class Packing(IntEnum):
    """How an operand gets into panels."""

    IN_PLACE = 0
    COPY = 1
    TRANSPOSE = 2
    GATHER = 3


class Strategy(NamedTuple):
    groups: Groups
    swapped: bool
    dots: bool  # vectors run along the depth, not along the columns
    left: Packing
    right: Packing
    row_limit: int
    column_limit: int
    depth_limit: int


def choose(groups: Groups, geometry: Geometry) -> Strategy:
    mirror = groups.swapped()
    if _suits_dots(groups, geometry):
        swapped = groups.columns.length > groups.rows.length
        return Strategy(
            mirror if swapped else groups,
            swapped,
            True,
            Packing.IN_PLACE,
            Packing.IN_PLACE,
            ROW_LIMIT,
            COLUMN_LIMIT,
            DOT_DEPTH_LIMIT,
        )
    swapped = _cycles(mirror, geometry) < _cycles(groups, geometry)
    groups = mirror if swapped else groups
    _, rows, columns, depth = groups
    step = depth.dimensions[-1]
    depth_limit = DEPTH_LIMIT
    block_depth = min(depth.length, depth_limit)

    right = _packing(columns, depth, RIGHT, geometry)
    if columns.is_flat(RIGHT) and len(depth.dimensions) == 1:
        if block_depth * abs(step.right) * geometry.itemsize <= NEAR_BYTES:
            right = Packing.IN_PLACE
        elif rows.length <= 2 * TALL_ROWS:
            # Too few rows to repay a copy. Shallow blocks keep the reads in a few straight streams.
            right = Packing.IN_PLACE
            if columns.length > 4 * geometry.panel:
                block_depth = depth_limit = STREAMING_DEPTH_LIMIT

    left = Packing.IN_PLACE
    # Steps of a large power of two land in a few cache sets, and evict each other.
    step_bytes = abs(step.left) * geometry.itemsize
    crowded = block_depth * min(step_bytes & -step_bytes, 4096) > 2 * NEAR_BYTES
    if crowded and columns.length > geometry.panel and rows.has_runs(LEFT, geometry.lanes):
        left = Packing.COPY

    row_limit = PACKED_ROW_LIMIT if left else ROW_LIMIT
    column_limit = min(COLUMN_LIMIT, BLOCK_BYTES // (block_depth * geometry.itemsize))
    return Strategy(groups, swapped, False, left, right, row_limit, column_limit, depth_limit)


def _suits_dots(groups: Groups, geometry: Geometry) -> bool:
    _, rows, columns, depth = groups
    if rows.length == columns.length == 1:
        return True
    thin = 4 * min(rows.length, columns.length) <= max(geometry.lanes, 4)
    deep = depth.length >= 2 * DOT_VECTORS * geometry.lanes
    return thin and deep and depth.is_flat(LEFT) and depth.is_flat(RIGHT)


def _packing(across: Group, depth: Group, operand: int, geometry: Geometry) -> Packing:
    if across.has_runs(operand, geometry.lanes):
        return Packing.COPY
    return Packing.TRANSPOSE if depth.has_runs(operand, geometry.short_lanes) else Packing.GATHER


def _cycles(groups: Groups, geometry: Geometry) -> float:
    """A rough cost of one step of depth, good enough to compare the two orientations."""
    _, rows, columns, depth = groups
    vectors = -(-columns.length // geometry.lanes)
    multiplying = max(rows.length, SHORT_ROWS) * vectors / 2
    packing = _packing(columns, depth, RIGHT, geometry)
    per_vector = (
        1 if packing is Packing.COPY else 2 if packing is Packing.TRANSPOSE else geometry.lanes
    )
    stores = vectors if columns.has_runs(RESULT, geometry.panel) else 2 * columns.length
    return (
        multiplying + vectors * per_vector + rows.length * stores / min(depth.length, DEPTH_LIMIT)
    )
