"""Conditions under which the compiler's faults show: many tiles and parts, and guarded memory."""

import math
from contextlib import contextmanager

import numpy as np
import pytest

from symgraph.compiler.execute import binding, products, region, tiling
from symgraph.compiler.schedule import fusion
from symgraph.runtime import threads

GUARD = 4096
POISON = 0xFF  # a NaN as a float, so that reading what was never written shows too


@contextmanager
def guarded_memory():
    blocks = []

    def allocate(count):
        block = np.full(count + 2 * GUARD + 64, POISON, np.uint8)
        start = GUARD + -block.ctypes.data % 64
        blocks.append((block[:start], block[start + count :]))
        return block[start : start + count]

    def result(shape, dtype):
        return allocate(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "requested", 3)
        patch.setattr(region, "aligned_bytes", allocate)
        patch.setattr(region, "RECYCLED_BYTES", 0)
        patch.setattr(region, "Recycler", lambda: result)
        yield
    assert all((guard == POISON).all() for pair in blocks for guard in pair), "an overrun"


@contextmanager
def tiny_tiles(tile_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fusion, "_TINY_CYCLES", 0)
        patch.setattr(fusion, "_ENOUGH_UNITS", 2)
        patch.setattr(fusion, "SHORTEST_RUN", 0)
        patch.setattr(tiling, "SHORTEST_RUN", 0)
        patch.setattr(tiling, "_TILE_BYTES", tile_bytes)
        patch.setattr(tiling, "_PRODUCT_ROWS", 2)
        patch.setattr(tiling, "CYCLES_PER_PART", 0.01)
        patch.setattr(products, "CYCLES_PER_PART", 0.01)
        patch.setattr(binding, "CYCLES_TO_WAKE", 0)
        yield
