"""The register tiles that suit a dtype on a processor."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from symgraph.compiler.llvm.machine import Target
from symgraph.compiler.llvm.values import Type

# Each row of a tile holds a pointer, so the number of general registers limits the rows.
TALL_ROWS, SHORT_ROWS, NARROW_ROWS, DOT_ROWS = 6, 4, 8, 4
DOT_VECTORS = 2
SINGLE_ROW_LIMIT = 3  # up to this many rows go one at a time, in tiles several panels wide


class Geometry(NamedTuple):
    element: Type
    itemsize: int
    lanes: int
    panel: int  # columns in a full tile, and in a panel of a packed operand
    short_lanes: int  # lanes in 16 bytes, within which shuffles are cheap on every processor

    @property
    def strip(self) -> int:
        """Columns in a tile of one row: enough independent sums to hide their latency."""
        return 8 * self.lanes

    @property
    def vector(self) -> Type:
        return self.element.with_lanes(self.lanes)


@cache
def geometry_of(dtype: np.dtype[Any], target: Target) -> Geometry:
    lanes = target.vector_bytes // dtype.itemsize
    # A column of vectors takes a register for each row and one for the right operand.
    vectors = (target.vector_registers - 2) // (TALL_ROWS + 1)
    return Geometry(Type.of(dtype), dtype.itemsize, lanes, vectors * lanes, 16 // dtype.itemsize)
