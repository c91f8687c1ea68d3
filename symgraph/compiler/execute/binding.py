"""Binding a region's code to one set of sizes: its memory layout and its dispatch table."""

from collections.abc import Callable
from functools import cache

import numpy as np

from symgraph.compiler.codegen.emitter import ERROR_FLAG
from symgraph.compiler.codegen.machine_code import RegionCode
from symgraph.compiler.execute.arena import ALIGNMENT, Allocator, round_up
from symgraph.compiler.execute.dispatch import (
    ABSOLUTE,
    ARENA,
    FIRST_ARRAY,
    KernelEntry,
    OperandEntry,
    StepEntry,
)
from symgraph.compiler.execute.tiling import CYCLES_TO_WAKE, Tiling, choose_tiling, cycles
from symgraph.compiler.ir.calls import RoutineCall
from symgraph.compiler.ir.expressions import Access, Apply, Buffer, Storage
from symgraph.compiler.product.descriptor import GemmCall, prepare
from symgraph.compiler.product.groups import Dimension
from symgraph.compiler.schedule.buffers import PARTS, FusedKernel
from symgraph.compiler.schedule.nesting import COUNT, LoopNest, per_unit
from symgraph.core import sizes
from symgraph.core.dtypes import Array
from symgraph.core.sizes import Extent


def _buffers(user: LoopNest | FusedKernel | RoutineCall) -> list[Buffer]:
    return [*dict.fromkeys(access.buffer for access in user.accesses)]


class Binding:
    """The dispatch table is at `address`. A call needs `arena_bytes` and `parts` threads."""

    def __init__(
        self, code: RegionCode, size_values: Callable[[Extent], int], threads: int
    ) -> None:
        self._code = code
        self._size_of = cache(lambda size: size_values(sizes.substitute(size, {COUNT.text: 1})))
        self._kept: list[Array] = []  # the arrays that the table points into
        self._allocator = Allocator(reserved=8 * (FIRST_ARRAY + code.array_count))
        self._places: dict[Buffer, OperandEntry] = {ERROR_FLAG: OperandEntry(ARENA, 0, 0, 0)}
        self._words: list[int] = []
        self.parts = 1

        steps = [step for step in code.steps if isinstance(step, FusedKernel | RoutineCall)]
        if sum(cycles(kernel, self._size_of) for kernel in steps) < CYCLES_TO_WAKE:
            threads = 1
        last_user = {b: kernel for kernel in steps for b in _buffers(kernel)}
        taken: dict[Buffer, tuple[int, int]] = {}
        for kernel in steps:
            tiling = choose_tiling(kernel, self._size_of, threads)
            self.parts = max(self.parts, tiling.parts)
            buffers = _buffers(kernel)
            tiles = self._place_tiles(kernel, tiling) if isinstance(kernel, FusedKernel) else None
            for buffer in buffers:
                if buffer not in self._places:
                    self._place(buffer, tiling, taken)
            if isinstance(kernel, FusedKernel):
                self._write_kernel(kernel, tiling)
            else:
                self._write_section(tiling, [0], [*self._routine_step(kernel, tiling), 0])
            if tiles:
                self._allocator.release(*tiles)
            for buffer in buffers:
                if last_user[buffer] is kernel and buffer in taken:
                    self._allocator.release(*taken[buffer])
        self.address = self._keep(np.array([*self._words, 0], np.int64))
        self.arena_bytes = self._allocator.size
        del self._words, self._places, self._size_of

    def _keep(self, array: Array) -> int:
        self._kept.append(array)
        return int(array.ctypes.data)

    def _place(self, buffer: Buffer, tiling: Tiling, taken: dict[Buffer, tuple[int, int]]) -> None:
        if buffer.storage is Storage.ARRAY:
            self._places[buffer] = OperandEntry(FIRST_ARRAY + buffer.position, 0, 0, 0)
            return
        if buffer.storage in (Storage.TABLE, Storage.POSITIONS):
            address = 0 if buffer.contents is None else self._keep(buffer.contents)
            self._places[buffer] = OperandEntry(ABSOLUTE, address, 0, 0)
            return
        count, per_part = self._size_of(buffer.size) * buffer.dtype.itemsize, 0
        if buffer.storage is Storage.PART:
            per_part = self._size_of(buffer.part_pitch) * buffer.dtype.itemsize
        taken[buffer] = self._allocator.take(per_part * tiling.parts or count)
        self._places[buffer] = OperandEntry(ARENA, taken[buffer][0], 0, per_part)

    def _place_tiles(self, kernel: FusedKernel, tiling: Tiling) -> tuple[int, int]:
        """Give each thread a block for its tile buffers, reusing the space of dead ones."""
        allocator, places = Allocator(), dict[Buffer, tuple[int, int]]()
        uses = [[b for b in _buffers(nest) if b.storage is Storage.TILE] for nest in kernel.nests]
        last_use = {buffer: index for index, buffers in enumerate(uses) for buffer in buffers}
        for index, buffers in enumerate(uses):
            for buffer in buffers:
                if buffer not in places:
                    unit_bytes = self._size_of(buffer.size) // tiling.units * buffer.dtype.itemsize
                    places[buffer] = allocator.take(unit_bytes * tiling.tile_units + ALIGNMENT)
            for buffer in buffers:
                if last_use[buffer] == index:
                    allocator.release(*places[buffer])
        block = self._allocator.take(allocator.size * tiling.parts)
        for buffer, (start, _) in places.items():
            self._places[buffer] = OperandEntry(ARENA, block[0] + start, 0, allocator.size)
        return block

    def _operand(self, access: Access) -> OperandEntry:
        base, start, _, per_part = self._places[access.buffer]
        width = access.buffer.spacing
        step = 0 if access.buffer.storage is Storage.TILE else self._size_of(access.step) * width
        return OperandEntry(base, start + self._size_of(access.offset) * width, step, per_part)

    def _write_kernel(self, kernel: FusedKernel, tiling: Tiling) -> None:
        products = {n: self._prepare_product(n, tiling) for n in kernel.nests if n.is_product}
        largest = max((product.workspace_bytes for product in products.values()), default=0)
        per_part = round_up(largest + ALIGNMENT)
        workspace = self._allocator.take(per_part * tiling.parts)

        def steps(nests: list[LoopNest]) -> list[int]:
            words: list[int] = []
            for nest in nests:
                if nest.is_product:
                    function, values, _ = products[nest]
                    operands = [*map(self._operand, _product_operands(nest))]
                    operands.append(OperandEntry(ARENA, workspace[0], 0, per_part))
                    words += self._step(function, values, operands)
                else:
                    words += self._routine_step(nest, tiling)
            return [*words, 0]

        self._write_section(tiling, steps(kernel.before), steps(kernel.nests))
        if kernel.after:
            self._write_section(Tiling(), steps([]), steps(kernel.after))
        self._allocator.release(*workspace)

    def _write_section(self, tiling: Tiling, before: list[int], each_tile: list[int]) -> None:
        length = len(KernelEntry._fields) + len(before) + len(each_tile)
        self._words += [*KernelEntry(length, *tiling, len(before)), *before, *each_tile]

    def _routine_step(self, work: LoopNest | RoutineCall, tiling: Tiling) -> list[int]:
        name, accesses, extents = self._code.routines[work]
        known = (sizes.substitute(extent, {PARTS.text: tiling.parts}) for extent in extents)
        values = np.array([*map(self._size_of, known)], np.int64)
        return self._step(self._code.address(name), values, [*map(self._operand, accesses)])

    def _step(self, function: int, values: Array, operands: list[OperandEntry]) -> list[int]:
        entry = StepEntry(function, self._keep(values) if values.size else 0, len(operands))
        return [*entry, *(word for operand in operands for word in operand)]

    def _prepare_product(self, nest: LoopNest, tiling: Tiling) -> GemmCall:
        [statement], size_of = nest.statements, self._size_of
        layouts = [access.strides for access in _product_operands(nest)]
        dimensions, tiled, share = [], None, 1
        for axis, (size, *strides) in enumerate(zip(statement.shape, *layouts, strict=True)):
            extent = size_of(size)
            if per_unit(size) is not None:
                tiled, share, extent = axis, extent, extent * tiling.tile_units
            dimensions.append(Dimension(extent, *map(size_of, strides)))
        dtype = statement.target.dtype
        return prepare(dimensions, dtype, self._code.target, tiled=tiled, per_unit=share)


def _product_operands(nest: LoopNest) -> list[Access]:
    """The left factor, the right factor and the result."""
    [statement] = nest.statements
    assert isinstance(statement.value, Apply)
    return [*(a for a in statement.value.operands if isinstance(a, Access)), statement.target]
