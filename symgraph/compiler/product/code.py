"""The GEMM's machine code, which is compiled once for each dtype and serves all sizes."""

import numpy as np

from symgraph.compiler.llvm.machine import Library, Target
from symgraph.compiler.product.geometry import Geometry, Tile, covering
from symgraph.compiler.product.groups import Table
from symgraph.compiler.product.loops import functions


class Code(Library):
    def __init__(self, geometry: Geometry, target: Target) -> None:
        super().__init__(functions(geometry), target)
        self._geometry, self._tables = geometry, dict[tuple[Tile, bool, bool], Table]()

    def kernels(self, tile: Tile, *, dots: bool, prefetches: bool) -> int:
        """The address of a table: by rows and columns, the microkernel for each part of a tile."""
        key = tile, dots, prefetches
        if key not in self._tables:
            width = tile.vectors * (1 if dots else self._geometry.lanes)
            table = [
                self._dots(columns) if dots else self._tiles(rows, columns, prefetches)
                for rows in range(1, tile.rows + 1)
                for columns in range(1, width + 1)
            ]
            self._tables.setdefault(key, np.array(table, np.int64))
        return int(self._tables[key].ctypes.data)

    def _dots(self, columns: int) -> int:
        width = min(width for width in self._geometry.dot_widths if width >= columns)
        return self.addresses[f"dots_{width}"]

    def _tiles(self, rows: int, columns: int, prefetches: bool) -> int:
        tile = covering(self._geometry, rows, -(-columns // self._geometry.lanes))
        name = f"tiles_{tile.rows}_{tile.vectors}"
        plain = self.addresses[name]
        return self.addresses.get(f"prefetching_{name}", plain) if prefetches else plain


_compiled: dict[tuple[Geometry, Target], Code] = {}


def code_for(geometry: Geometry, target: Target) -> Code:
    # Threads that race both compile, and both use the code that was stored first.
    key = geometry, target
    return _compiled.get(key) or _compiled.setdefault(key, Code(geometry, target))
