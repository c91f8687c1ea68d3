"""The register tiles that suit a dtype on a processor."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from symgraph.compiler.llvm.machine import Target
from symgraph.compiler.llvm.values import Type

DOT_ROWS = 4
_MOST_POINTERS = 10  # each row and vector of a tile holds one, and general registers are few
_BUSY_SUMS = 8  # so many independent sums hide the latency of an addition


class Tile(NamedTuple):
    rows: int
    vectors: int

    @property
    def cycles(self) -> float:
        """Roughly what a step of depth costs: its arithmetic, its loads or its latency."""
        loads = self.rows + 2 * self.vectors
        return max(self.rows * self.vectors, loads, _BUSY_SUMS) / 2 + loads / 16


class Geometry(NamedTuple):
    element: Type
    itemsize: int
    lanes: int
    registers: int
    first_cache: int
    second_cache: int

    @property
    def vector(self) -> Type:
        return self.element.with_lanes(self.lanes)

    @property
    def tiles(self) -> list[Tile]:
        """Those that have a microkernel, by width and then by height."""
        shapes = []
        for vectors in range(1, 5):
            # Beside the sums, registers hold a row of the right operand and a left element.
            tallest = min(8, _MOST_POINTERS - vectors, (self.registers - 1 - vectors) // vectors)
            shapes += [Tile(rows, vectors) for rows in (1, 2, 4) if rows < tallest]
            shapes.append(Tile(tallest, vectors))
        return [*shapes, Tile(1, _BUSY_SUMS)]

    @property
    def dot_widths(self) -> list[int]:
        """The columns of the tiles of dot products."""
        return [width for width in (1, 2, 4) if width <= self.registers // 8]


@cache
def covering(geometry: Geometry, rows: int, vectors: int) -> Tile:
    """The microkernel for an edge. It may have rows to spare, but never a whole vector."""
    fitting = [t for t in geometry.tiles if t.rows >= rows and vectors % t.vectors == 0]
    return min(fitting, key=lambda tile: (-tile.vectors, tile.rows))


@lru_cache(1024)
def best_tile(geometry: Geometry, rows: int, columns: int) -> tuple[float, Tile]:
    """The least cycles for a step of a block's depth, edges included, and the tile for that."""
    vectors = -(-columns // geometry.lanes)

    def cycles(tile: Tile) -> float:
        total = 0.0
        for height, down in _cover(rows, tile.rows):
            for width, across in _cover(vectors, tile.vectors):
                kernel = covering(geometry, height, width)
                total += down * across * width // kernel.vectors * kernel.cycles
        return total

    return min((cycles(tile), tile) for tile in geometry.tiles if tile.vectors <= vectors)


def _cover(length: int, size: int) -> list[tuple[int, int]]:
    """The sizes of the tiles along a side, and how many there are of each."""
    return [pair for pair in ((size, length // size), (length % size, 1)) if all(pair)]


@cache
def geometry_of(dtype: np.dtype[Any], target: Target) -> Geometry:
    lanes = target.vector_bytes // dtype.itemsize
    caches = target.first_cache, target.second_cache
    return Geometry(Type.of(dtype), dtype.itemsize, lanes, target.vector_registers, *caches)
