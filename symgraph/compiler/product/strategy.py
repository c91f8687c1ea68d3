"""How to multiply: which operand is the left one, what is packed, and how large blocks are.

The order in which a sum is added up depends neither on a call's count, nor on whether a factor
comes packed.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

from symgraph.compiler.product.geometry import DOT_ROWS, Geometry, Tile, best_tile
from symgraph.compiler.product.groups import LEFT, RESULT, RIGHT, IndexGroup, IndexGroups
from symgraph.compiler.product.records import Packing

# Addresses this far apart share a set of the L1 cache, which holds only about 8 of them.
_ALIASING_BYTES = 4096
DEPTH_LIMIT = 512  # no more terms are added one after another, for accuracy
COLUMN_LIMIT, _STAGED_COLUMN_LIMIT = 1024, 256
_ROW_LIMIT, _COPIED_ROW_LIMIT = 240, 96
_FEW_ROWS = 4


class Strategy(NamedTuple):
    groups: IndexGroups
    """All of the contraction, of which a call may visit only a tile."""
    swapped: bool
    tile: Tile
    depth_limit: int
    row_limit: int = _ROW_LIMIT
    column_limit: int = COLUMN_LIMIT
    dots: bool = False
    """Whether vectors run along the depth. The tile's width then counts elements."""
    right: Packing = Packing.IN_PLACE
    packs_left: bool = False
    is_staged: bool = False
    gains_by_packing: bool = False
    """Whether it runs faster if the right operand comes packed."""


def choose(
    whole: IndexGroups, geometry: Geometry, counts: Collection[int], reused: Collection[int]
) -> Strategy:
    """`reused` has the operands that stay the same for so long that packing them costs nothing."""
    lanes = geometry.lanes
    orders = (whole.depth.interleaved(*pair, lanes, counts) for pair in ((0, 1), (1, 0)))
    whole = whole._replace(depth=next(filter(None, orders), whole.depth))
    tile = _shortened(whole, counts)
    swapped = tile.columns.length > tile.rows.length
    if _suits_dots(tile, geometry, (RIGHT if swapped else LEFT) in reused):
        fewer = min(tile.rows.length, tile.columns.length, geometry.dot_widths[-1])
        groups, limit = whole.swapped() if swapped else whole, min(DEPTH_LIMIT * lanes, 4096)
        return Strategy(groups, swapped, Tile(DOT_ROWS, fewer), limit, dots=True)

    sides = [_with_best_rows(groups, lanes, counts) for groups in (whole, whole.swapped())]
    straight, mirrored = (
        _cycles(_shortened(groups, counts), geometry, right in reused)
        for groups, right in zip(sides, (RIGHT, LEFT), strict=True)
    )
    swapped = mirrored < straight
    is_reused = (LEFT if swapped else RIGHT) in reused
    return _in_tiles(sides[swapped], swapped, geometry, counts, is_reused)


def _in_tiles(
    whole: IndexGroups, swapped: bool, geometry: Geometry, counts: Collection[int], is_reused: bool
) -> Strategy:
    _, rows, columns, depth = _shortened(whole, counts)
    lanes, itemsize = geometry.lanes, geometry.itemsize
    _, tile = best_tile(geometry, rows.length, columns.length)
    width = tile.vectors * lanes
    left_step, right_step = (
        abs(depth.dimensions[-1].stride(operand)) * itemsize for operand in (LEFT, RIGHT)
    )
    depth_limit, right, gains = DEPTH_LIMIT, packing_of(columns, lanes), True
    if columns.is_flat(RIGHT) and len(depth.seen_by(RIGHT).dimensions) == 1:
        is_small = min(depth.length, depth_limit) * right_step <= geometry.first_cache // 2
        is_dense = right_step <= width * itemsize
        has_few_rows = rows.length <= _FEW_ROWS and columns.is_flat(RESULT)
        if (is_small or is_dense) and columns.length % lanes == 0:
            right, gains = Packing.IN_PLACE, False
        elif has_few_rows and is_reused:
            # A call that has no packed copy after all must add in the same order.
            is_cached = columns.length * depth.length * itemsize <= geometry.second_cache
            right = Packing.IN_PLACE if is_cached else right
        elif has_few_rows:
            # Too few rows to repay a copy. Shallow blocks keep the reads in a few straight streams,
            # but a long sum of many such blocks would lose accuracy.
            right, gains = Packing.IN_PLACE, False
            if columns.length > 8 * lanes:
                streams = 16 if right_step % _ALIASING_BYTES else 8
                depth_limit = min(DEPTH_LIMIT, max(streams, depth.length // 512))
    block_depth = math.ceil(depth.length / math.ceil(depth.length / depth_limit))

    # A transposed left operand takes a cache line for each step; a copy pays if it is read often.
    scattered = rows.has_runs(LEFT, lanes) and block_depth * left_step > geometry.first_cache
    few_tiles = 2 if left_step % (_ALIASING_BYTES // 2) else 1
    packs_left = scattered and columns.length > few_tiles * width
    is_staged = not columns.has_runs(RESULT, lanes)

    row_limit = _COPIED_ROW_LIMIT if packs_left or is_staged else _ROW_LIMIT
    if is_staged and (period := rows.length // rows.dimensions[0].extent) <= DEPTH_LIMIT:
        row_limit = max(row_limit, period)
    fitting = geometry.second_cache * 3 // 8 // (block_depth * itemsize)
    column_limit = min(fitting, _STAGED_COLUMN_LIMIT if is_staged else COLUMN_LIMIT)
    limits = depth_limit, row_limit, max(column_limit - column_limit % width, width)
    return Strategy(whole, swapped, tile, *limits, False, right, packs_left, is_staged, gains)


def with_packed_right(strategy: Strategy, geometry: Geometry, counts: Collection[int]) -> Strategy:
    """The same, for a right operand that comes packed, and so perhaps straight from memory."""
    _, rows, _, depth = _shortened(strategy.groups, counts)
    tile, strategy = strategy.tile, strategy._replace(right=Packing.DONE)
    left_bytes = rows.length * depth.length * geometry.itemsize
    if rows.length <= tile.rows or left_bytes > geometry.second_cache // 2 or strategy.packs_left:
        return strategy
    # Nothing prefetches the first block, so blocks are small if the left operand stays in cache.
    width = tile.vectors * geometry.lanes
    across = max(1, geometry.first_cache // (depth.length * width * geometry.itemsize))
    return strategy._replace(column_limit=min(strategy.column_limit, across * width))


def packing_of(columns: IndexGroup, lanes: int) -> Packing:
    return Packing.COPY if columns.has_runs(RIGHT, lanes) else Packing.TRANSPOSE


def _shortened(groups: IndexGroups, counts: Collection[int]) -> IndexGroups:
    return IndexGroups(*(group.shortened(counts) for group in groups))


def _with_best_rows(groups: IndexGroups, lanes: int, counts: Collection[int]) -> IndexGroups:
    return groups._replace(rows=groups.rows.interleaved(LEFT, RESULT, lanes, counts) or groups.rows)


def _suits_dots(groups: IndexGroups, geometry: Geometry, is_reused: bool) -> bool:
    """`is_reused` is about the larger operand."""
    _, rows, columns, depth = groups
    fewer, more = sorted((rows.length, columns.length))
    if more == 1:
        return True
    if not (depth.is_flat(LEFT) and depth.is_flat(RIGHT)) or depth.length < 4 * geometry.lanes:
        return False
    # Each dot product ends in a sum across lanes, which only a long one repays.
    is_deep, is_thin = depth.length >= 32 * geometry.lanes, 4 * fewer <= max(geometry.lanes, 4)
    if is_reused and more >= geometry.lanes:
        return is_deep and 2 * fewer <= max(geometry.lanes, 2 * _FEW_ROWS)  # as fast, with no copy
    return is_thin or (is_deep and fewer <= geometry.lanes)


def _cycles(groups: IndexGroups, geometry: Geometry, is_reused: bool) -> float:
    """A rough cost of one step of depth, good enough to compare the two orientations."""
    _, rows, columns, depth = groups
    lanes = geometry.lanes
    vectors = -(-columns.length // lanes)
    multiplying, _ = best_tile(geometry, rows.length, columns.length)

    def per_vector(across: IndexGroup, along: IndexGroup, operand: int) -> float:
        """What it costs to move a vector, by a copy, by transposing, or element by element."""
        if across.has_runs(operand, lanes):
            return 1
        is_dense = any(abs(each.stride(operand)) == 1 for each in along.dimensions)
        return 1 + lanes / 4 if is_dense and along.length >= lanes else 1.5 * lanes

    packing = 0 if is_reused else vectors * per_vector(columns, depth, RIGHT)
    storing = rows.length * vectors * per_vector(columns, rows, RESULT)
    return multiplying + packing + storing / min(depth.length, DEPTH_LIMIT)
