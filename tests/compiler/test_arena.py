"""Blocks that live at the same time never share memory."""

from itertools import combinations

import numpy as np

from symgraph.compiler.execute.arena import Recycler, packed_offsets


def test_packed_blocks_do_not_overlap():
    generator = np.random.default_rng(0)
    blocks = [
        (generator.integers(1, 9000), *sorted(generator.integers(0, 30, 2))) for _ in range(99)
    ]
    offsets, total = packed_offsets(blocks)
    placed = sorted(zip(offsets, blocks, strict=True))
    assert all(start % 64 == 0 and start + count <= total for start, (count, _, _) in placed)
    for (low, (count, first, last)), (high, (_, begins, ends)) in combinations(placed, 2):
        assert low + count <= high or last < begins or ends < first


def test_a_large_late_block_takes_the_place_of_small_early_ones():
    assert packed_offsets([(64, 0, 1), (64, 0, 3), (64, 1, 1), (128, 2, 3)])[1] == 192


def test_memory_is_recycled_only_when_no_view_is_left():
    recycler, kind = Recycler(), ((100,), np.dtype("f"))
    view = recycler(*kind)[:1]
    address = view.ctypes.data
    assert not np.shares_memory(view, recycler(*kind))
    del view
    assert recycler(*kind).ctypes.data == address
