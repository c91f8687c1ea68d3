"""Stage 6: for one set of sizes, a program becomes the table that the runner walks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from symgraph.compiler import product
from symgraph.compiler.codegen.formulas import ERROR_FLAG
from symgraph.compiler.codegen.machine_code import Program
from symgraph.compiler.execute.arena import ALIGNMENT, Layout, round_up
from symgraph.compiler.execute.launch import (
    ABSOLUTE,
    ARENA,
    FIRST_ARRAY,
    KernelEntry,
    OperandEntry,
    StepEntry,
)
from symgraph.compiler.execute.tiling import CYCLES_TO_WAKE, Tiling, choose_tiling, cycles
from symgraph.compiler.ir.expressions import Access, Apply, Buffer, Storage
from symgraph.compiler.schedule.nesting import COUNT, Nest, per_unit
from symgraph.compiler.schedule.staging import PARTS, Kernel
from symgraph.core import sizes
from symgraph.core.dtypes import Array
from symgraph.core.sizes import Extent


def _buffers(kernel: Kernel) -> Iterator[Buffer]:
    for nest in kernel.all_nests:
        unstored = {statement.target.buffer for statement in nest.unstored}
        for statement in nest.statements:
            yield from (a.buffer for a in statement.accesses if a.buffer not in unstored)


class Binding:
    def __init__(
        self, program: Program, size_values: Callable[[Extent], int], threads: int
    ) -> None:
        self.program, self._size_values = program, size_values
        self._evaluate = cache(lambda size: size_values(sizes.substitute(size, {COUNT.text: 1})))
        self._kept: list[Array] = []  # all that the table holds addresses of
        self._layout = Layout()
        self._places: dict[Buffer, OperandEntry] = {ERROR_FLAG: OperandEntry(ARENA, 0, 0, 0)}
        self._words: list[int] = []
        self.parts = 1

        if sum(cycles(kernel, self._evaluate) for kernel in program.kernels) < CYCLES_TO_WAKE:
            threads = 1
        last_user = {buffer: kernel for kernel in program.kernels for buffer in _buffers(kernel)}
        taken: dict[Buffer, tuple[int, int]] = {}
        for kernel in program.kernels:
            tiling = choose_tiling(kernel, self._evaluate, threads)
            buffers = dict.fromkeys(_buffers(kernel))
            tiles = self._place_tiles(kernel, tiling)
            for buffer in buffers:
                if buffer not in self._places:
                    self._place(buffer, tiling, taken)
            self._write_kernel(kernel, tiling)
            self._layout.release(*tiles)
            for buffer in buffers:
                if last_user[buffer] is kernel and buffer in taken:
                    self._layout.release(*taken[buffer])
        self.address = self._keep(np.array([*self._words, 0], np.int64))
        self.arena_bytes = self._layout.size
        del self._words, self._places, self._evaluate, self._size_values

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
        count, per_part = self._evaluate(buffer.size) * buffer.dtype.itemsize, 0
        if buffer.storage is Storage.PART:
            per_part = self._evaluate(buffer.part_pitch) * buffer.dtype.itemsize
        taken[buffer] = self._layout.take(per_part * tiling.parts or count)
        self._places[buffer] = OperandEntry(ARENA, taken[buffer][0], 0, per_part)

    def _place_tiles(self, kernel: Kernel, tiling: Tiling) -> tuple[int, int]:
        """Each part gets a block, in which a dead buffer's place is reused while it is in cache."""
        layout, places = Layout(), dict[Buffer, tuple[int, int]]()
        uses = [
            [
                *dict.fromkeys(
                    a.buffer
                    for s in nest.statements
                    for a in s.accesses
                    if a.buffer.storage is Storage.TILE
                )
            ]
            for nest in kernel.nests
        ]
        last_use = {buffer: index for index, buffers in enumerate(uses) for buffer in buffers}
        for index, buffers in enumerate(uses):
            for buffer in buffers:
                if buffer not in places:
                    unit_bytes = self._evaluate(buffer.size) // tiling.units * buffer.dtype.itemsize
                    places[buffer] = layout.take(unit_bytes * tiling.tile_units + ALIGNMENT)
            for buffer in buffers:
                if last_use[buffer] == index:
                    layout.release(*places[buffer])
        block = self._layout.take(layout.size * tiling.parts)
        for buffer, (start, _) in places.items():
            self._places[buffer] = OperandEntry(ARENA, block[0] + start, 0, layout.size)
        return block

    def _operand(self, access: Access) -> OperandEntry:
        array, start, _, per_part = self._places[access.buffer]
        width = access.buffer.spacing
        step = 0 if access.buffer.storage is Storage.TILE else self._evaluate(access.step) * width
        return OperandEntry(array, start + self._evaluate(access.offset) * width, step, per_part)

    def _write_kernel(self, kernel: Kernel, tiling: Tiling) -> None:
        self.parts = max(self.parts, tiling.parts)
        prepared = {
            nest: self._prepare_product(nest, tiling)
            for nest in kernel.nests
            if nest.statements[0].is_product
        }
        per_part = round_up(
            max((plan.workspace_bytes for plan in prepared.values()), default=0) + 64
        )
        workspace = self._layout.take(per_part * tiling.parts)

        def steps(nests: list[Nest]) -> list[int]:
            words: list[int] = []
            for nest in nests:
                if nest in prepared:
                    statement, plan = nest.statements[0], prepared[nest]
                    operands = [*map(self._operand, (*_factors(nest), statement.target))]
                    operands.append(OperandEntry(ARENA, workspace[0], 0, per_part))
                    function, values = plan.address, plan.sizes
                else:
                    code, accesses, extents = self.program.routines[nest]
                    operands, function = [*map(self._operand, accesses)], code.address
                    numbers = [
                        self._evaluate(sizes.substitute(e, {PARTS.text: tiling.parts}))
                        for e in extents
                    ]
                    values = np.array(numbers, np.int64)
                words += StepEntry(
                    function, self._keep(values) if values.size else 0, len(operands)
                )
                words += [word for operand in operands for word in operand]
            return [*words, 0]

        sections = [(tiling, steps(kernel.before), steps(kernel.nests))]
        if kernel.after:
            sections.append((Tiling(), steps([]), steps(kernel.after)))
        for section, before, each_tile in sections:
            length = len(KernelEntry._fields) + len(before) + len(each_tile)
            self._words += [*KernelEntry(length, *section, len(before)), *before, *each_tile]
        self._layout.release(*workspace)

    def _prepare_product(self, nest: Nest, tiling: Tiling) -> product.Prepared:
        [statement], evaluate = nest.statements, self._evaluate
        layouts = [access.strides for access in (*_factors(nest), statement.target)]
        dimensions, tiled, share = [], None, 1
        for axis, (size, *strides) in enumerate(zip(statement.shape, *layouts, strict=True)):
            extent = evaluate(size)
            if per_unit(size) is not None:
                tiled, share, extent = axis, extent, extent * tiling.tile_units
            dimensions.append(product.Dimension(extent, *map(evaluate, strides)))
        return product.prepare(
            dimensions, statement.target.dtype, self.program.target, tiled=tiled, per_unit=share
        )


def _factors(nest: Nest) -> list[Access]:
    value = nest.statements[0].value
    assert isinstance(value, Apply)
    return [operand for operand in value.operands if isinstance(operand, Access)]
