"""How to multiply: which operand is the left one, what is packed, and how large blocks are.

Nothing here depends on a call's count, so neither does the order in which a sum is added up.
"""

import math
from collections.abc import Collection
from enum import IntEnum
from typing import NamedTuple

from symgraph.compiler.product.geometry import DOT_VECTORS, SHORT_ROWS, SINGLE_ROW_LIMIT, Geometry
from symgraph.compiler.product.groups import LEFT, RESULT, RIGHT, IndexGroup, IndexGroups

# How much of the L1 and L2 caches current processors can spare for an operand.
L1_BYTES, L2_BYTES = 16 << 10, 256 << 10
# Addresses this far apart share a set of the L1 cache, which holds only about 8 of them.
ALIASING_BYTES = 4096
DEPTH_LIMIT, DOT_DEPTH_LIMIT = 512, 4096
COLUMN_LIMIT = 1024
ROW_LIMIT, PACKED_ROW_LIMIT = 240, 96


class Packing(IntEnum):
    """How an operand gets into panels."""

    IN_PLACE = 0
    COPY = 1
    TRANSPOSE = 2
    GATHER = 3


class Strategy(NamedTuple):
    groups: IndexGroups
    swapped: bool
    dots: bool  # vectors run along the depth, not along the columns
    left: Packing = Packing.IN_PLACE
    right: Packing = Packing.IN_PLACE
    row_limit: int = ROW_LIMIT
    column_limit: int = COLUMN_LIMIT
    depth_limit: int = DOT_DEPTH_LIMIT
    keeps_right: bool = False  # packed by the first call, for all later ones


def choose(groups: IndexGroups, geometry: Geometry, fixed: Collection[int] = ()) -> Strategy:
    """`fixed` has the operands that are the same in many calls, so that packing them is free."""
    mirror = groups.swapped()
    if _suits_dots(groups, geometry):
        swapped = groups.columns.length > groups.rows.length
        return Strategy(mirror if swapped else groups, swapped, dots=True)
    swapped = _cycles(mirror, geometry, LEFT in fixed) < _cycles(groups, geometry, RIGHT in fixed)
    is_fixed = (LEFT if swapped else RIGHT) in fixed
    groups = mirror if swapped else groups
    _, rows, columns, depth = groups
    left_step, right_step = (
        abs(depth.dimensions[-1].stride(operand)) * geometry.itemsize for operand in (LEFT, RIGHT)
    )
    depth_limit = DEPTH_LIMIT
    right = _packing(columns, depth, RIGHT, geometry)
    if columns.is_flat(RIGHT) and len(depth.dimensions) == 1:
        if min(depth.length, depth_limit) * right_step <= L1_BYTES:
            right = Packing.IN_PLACE
        elif rows.length <= (SINGLE_ROW_LIMIT if is_fixed else SHORT_ROWS) and columns.is_flat(
            RESULT
        ):
            # Too few rows to repay a copy. Shallow blocks keep the reads in a few straight streams,
            # but a long sum of many such blocks would lose accuracy.
            right = Packing.IN_PLACE
            if columns.length > geometry.strip:
                streams = 16 if right_step % ALIASING_BYTES else 8
                depth_limit = min(DEPTH_LIMIT, max(streams, depth.length // 512))
    block_depth = math.ceil(depth.length / math.ceil(depth.length / depth_limit))

    # A transposed left operand takes a cache line for each step; a copy pays if it is read often.
    scattered = rows.has_runs(LEFT, geometry.lanes) and block_depth * left_step > 2 * L1_BYTES
    few_panels = 2 if left_step % (ALIASING_BYTES // 2) else 1
    copies_left = scattered and columns.length > few_panels * geometry.panel
    left = Packing.COPY if copies_left else Packing.IN_PLACE

    row_limit = PACKED_ROW_LIMIT if left else ROW_LIMIT
    column_limit = min(COLUMN_LIMIT, L2_BYTES // (block_depth * geometry.itemsize))
    limits = row_limit, column_limit, depth_limit
    # Even in place, the columns after the last whole vector are packed.
    packs = bool(right) or (columns.length % geometry.lanes != 0 and depth_limit == DEPTH_LIMIT)
    return Strategy(groups, swapped, False, left, right, *limits, is_fixed and packs)


def _suits_dots(groups: IndexGroups, geometry: Geometry) -> bool:
    _, rows, columns, depth = groups
    if rows.length == columns.length == 1:
        return True
    thin = 4 * min(rows.length, columns.length) <= max(geometry.lanes, 4)
    deep = depth.length >= 2 * DOT_VECTORS * geometry.lanes
    return thin and deep and depth.is_flat(LEFT) and depth.is_flat(RIGHT)


def _packing(across: IndexGroup, depth: IndexGroup, operand: int, geometry: Geometry) -> Packing:
    if across.has_runs(operand, geometry.lanes):
        return Packing.COPY
    return Packing.TRANSPOSE if depth.has_runs(operand, geometry.short_lanes) else Packing.GATHER


def _cycles(groups: IndexGroups, geometry: Geometry, is_fixed: bool) -> float:
    """A rough cost of one step of depth, good enough to compare the two orientations."""
    _, rows, columns, depth = groups
    vectors = -(-columns.length // geometry.lanes)
    multiplying = max(rows.length, SHORT_ROWS) * vectors / 2
    packing = _packing(columns, depth, RIGHT, geometry)
    per_vector = {Packing.COPY: 1, Packing.TRANSPOSE: 2}.get(packing, geometry.lanes)
    stores = vectors if columns.has_runs(RESULT, geometry.panel) else 2 * columns.length
    storing = rows.length * stores / min(depth.length, DEPTH_LIMIT)
    return multiplying + (0 if is_fixed else vectors * per_vector) + storing
