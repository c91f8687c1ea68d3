"""Where each buffer lies, for one set of sizes."""

from collections.abc import Callable

from symgraph.compiler.codegen.emitter import ERROR_FLAG
from symgraph.compiler.execute.arena import ALIGNMENT, Allocator
from symgraph.compiler.execute.dispatch import (
    ABSOLUTE,
    ARENA,
    OperandEntry,
)
from symgraph.compiler.execute.tiling import Tiling
from symgraph.compiler.ir.calls import Call
from symgraph.compiler.ir.expressions import Access, Buffer, Storage
from symgraph.compiler.schedule.buffers import FusedKernel
from symgraph.compiler.schedule.nesting import LoopNest
from symgraph.core.dtypes import Array
from symgraph.core.sizes import Extent


def buffers_of(user: LoopNest | FusedKernel | Call) -> list[Buffer]:
    return [*dict.fromkeys(access.buffer for access in user.accesses)]


class Layout:
    def __init__(self, size_of: Callable[[Extent], int], reserved_words: int) -> None:
        self._size_of = size_of
        self.allocator = Allocator(reserved=8 * reserved_words)
        self.kept: list[Array] = []
        """The arrays that the dispatch table points into."""
        self._places: dict[Buffer, OperandEntry] = {ERROR_FLAG: OperandEntry(ARENA, 0, 0, 0)}

    def keep(self, array: Array) -> int:
        self.kept.append(array)
        return int(array.ctypes.data)

    def place(self, buffer: Buffer, tiling: Tiling, first_array: int) -> tuple[int, int] | None:
        """Give the buffer a place, unless it has one. Returns what that took from the arena."""
        if buffer.storage is Storage.ARRAY:
            self._places[buffer] = OperandEntry(first_array + buffer.position, 0, 0, 0)
        if buffer in self._places:
            return None
        if buffer.storage in (Storage.TABLE, Storage.POSITIONS):
            address = 0 if buffer.contents is None else self.keep(buffer.contents)
            self._places[buffer] = OperandEntry(ABSOLUTE, address, 0, 0)
            return None
        count, per_part = self._size_of(buffer.size) * buffer.dtype.itemsize, 0
        if buffer.storage is Storage.PART:
            per_part = self._size_of(buffer.part_pitch) * buffer.dtype.itemsize
        block = self.allocator.take(per_part * tiling.parts or count)
        self._places[buffer] = OperandEntry(ARENA, block[0], 0, per_part)
        return block

    def place_tiles(self, kernel: FusedKernel, tiling: Tiling) -> tuple[int, int]:
        """Give each thread a block for its tile buffers, reusing the space of dead ones."""
        allocator, places = Allocator(), dict[Buffer, tuple[int, int]]()
        uses = [[b for b in buffers_of(nest) if b.storage is Storage.TILE] for nest in kernel.nests]
        last_use = {buffer: index for index, buffers in enumerate(uses) for buffer in buffers}
        for index, buffers in enumerate(uses):
            for buffer in buffers:
                if buffer not in places:
                    unit_bytes = self._size_of(buffer.size) // tiling.units * buffer.dtype.itemsize
                    places[buffer] = allocator.take(unit_bytes * tiling.tile_units + ALIGNMENT)
            for buffer in buffers:
                if last_use[buffer] == index:
                    allocator.release(*places[buffer])
        block = self.allocator.take(allocator.size * tiling.parts)
        for buffer, (start, _) in places.items():
            self._places[buffer] = OperandEntry(ARENA, block[0] + start, 0, allocator.size)
        return block

    def operand(self, access: Access) -> OperandEntry:
        base, start, _, per_part = self._places[access.buffer]
        width = access.buffer.spacing
        step = 0 if access.buffer.storage is Storage.TILE else self._size_of(access.step) * width
        return OperandEntry(base, start + self._size_of(access.offset) * width, step, per_part)
