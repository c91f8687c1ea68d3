"""Binding a region's code to one set of sizes, as a dispatch table."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from symgraph.compiler.codegen.machine_code import RegionCode
from symgraph.compiler.execute.arena import ALIGNMENT, round_up
from symgraph.compiler.execute.dispatch import (
    ABSOLUTE,
    ARENA,
    FIRST_ARRAY,
    CursorEntry,
    GuardEntry,
    KernelEntry,
    Kind,
    LoopEntry,
    OperandEntry,
    StepEntry,
)
from symgraph.compiler.execute.layout import Layout, buffers_of
from symgraph.compiler.execute.parted_loops import parted_tiling
from symgraph.compiler.execute.products import prepare_product, product_operands
from symgraph.compiler.execute.stopwatch import Stopwatch
from symgraph.compiler.execute.tiling import CYCLES_TO_WAKE, Tiling, choose_tiling, cycles
from symgraph.compiler.ir.calls import Call, RoutineCall
from symgraph.compiler.ir.expressions import Buffer
from symgraph.compiler.ir.loops import Body, LoopCall
from symgraph.compiler.product.descriptor import GemmCall
from symgraph.compiler.schedule.buffers import PARTS, FusedKernel
from symgraph.compiler.schedule.nesting import COUNT, LoopNest
from symgraph.core import sizes
from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError
from symgraph.runtime.size_values import SizeValues

_ENDLESS = 2**63 - 1
_LIKELY_STEPS = 100  # of a `While`
_CYCLES_PER_ENTRY = 30


@dataclass
class _Scope:
    """The region itself, or a body."""

    first_array: int
    fixed: set[int] = field(default_factory=set)
    """The positions of the arrays that are the same at every step of its loop."""
    kept: list[tuple[int, int]] = field(default_factory=list)
    """The blocks of the arena that hold packed operands from one step to the next."""
    flags: list[int] = field(default_factory=list)
    """The words of the arena that say so, which the loop clears when it starts."""
    tiling: Tiling | None = None
    """That of its only kernel, if its loop is parted."""


class Binding:
    """The dispatch table is at `address`. A call needs `arena_bytes` and `parts` threads."""

    def __init__(
        self,
        code: RegionCode,
        size_values: SizeValues,
        threads: int,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self._code, self._size_values, self._stopwatch = code, size_values, stopwatch
        self._size_of = cache(lambda size: size_values(sizes.substitute(size, {COUNT.text: 1})))
        self._scopes: dict[Body, _Scope] = {}
        words = FIRST_ARRAY + code.array_count
        for body in code.bodies:
            self._scopes[body], words = _Scope(words), words + len(body.cursors)
        self._layout, self._base_bytes = Layout(self._size_of, words), round_up(8 * words)
        self._words: list[int] = []
        self._open_steps: int | None = None  # where the last entry starts, if more steps may join
        self._runnable = {body for body in code.bodies if self._can_run(body)}
        self._threads = threads if sum(map(self._cycles, code.steps)) >= CYCLES_TO_WAKE else 1
        self.parts = 1
        self.blas_orders: list[int] = []
        """The order of the matrices in each call of BLAS or LAPACK."""

        self._write_table(code.steps, _Scope(FIRST_ARRAY))
        self.address = self._layout.keep(np.array([*self._words, Kind.END], np.int64))
        self.arena_bytes = self._layout.allocator.size
        self._kept = self._layout.kept
        del self._words, self._layout, self._size_of, self._size_values

    def _can_run(self, body: Body) -> bool:
        """Whether its conditions hold and none of its arrays is empty."""
        try:
            self._size_values.within(body.program)
        except InvalidArgumentError:
            return False
        return all(self._size_of(size) > 0 for size in body.extents)

    def _steps_of(self, loop: LoopCall) -> list[FusedKernel | Call]:
        bodies = (body for body in loop.bodies if body in self._runnable)
        return [step for body in bodies for step in self._code.bodies[body]]

    def _cycles(self, step: FusedKernel | Call) -> float:
        if isinstance(step, FusedKernel | RoutineCall):
            return cycles(step, self._size_of)
        assert isinstance(step, LoopCall)
        count = _LIKELY_STEPS if step.length is None else self._size_of(step.length)
        return count * sum(map(self._cycles, self._steps_of(step)))

    def _write_table(self, steps: list[FusedKernel | Call], scope: _Scope) -> None:
        last_user = {buffer: step for step in steps for buffer in buffers_of(step)}
        taken: dict[Buffer, tuple[int, int]] = {}
        for step in steps:
            tiling, buffers = Tiling(), buffers_of(step)
            if isinstance(step, FusedKernel | RoutineCall):
                tiling = scope.tiling or choose_tiling(step, self._size_of, self._threads)
            self.parts = max(self.parts, tiling.parts)
            tiles = (
                self._layout.place_tiles(step, tiling) if isinstance(step, FusedKernel) else None
            )
            for buffer in buffers:
                if block := self._layout.place(buffer, tiling, scope.first_array):
                    taken[buffer] = block
            self._read_stopwatch(step)
            match step:
                case FusedKernel():
                    self._write_kernel(step, tiling, scope)
                case RoutineCall():  # in an entry of its own, so that it never runs after an error
                    self._open_steps = None
                    self._write_section(tiling, [], self._routine_step(step, tiling))
                case LoopCall():
                    self._write_loop(step)
            self._read_stopwatch(step)
            if tiles:
                self._layout.allocator.release(*tiles)
            for buffer in buffers:
                if last_user[buffer] is step and buffer in taken:
                    self._layout.allocator.release(*taken[buffer])

    def _read_stopwatch(self, step: FusedKernel | Call) -> None:
        if self._stopwatch and not isinstance(step, LoopCall):
            self._write_section(Tiling(), [], [*StepEntry(self._stopwatch.address(step), 0, 0, 0)])

    def _write_loop(self, loop: LoopCall) -> None:
        moving, fixed = list[CursorEntry](), list[CursorEntry]()
        scopes = [self._scopes[body] for body in loop.bodies]
        if not self._stopwatch:
            scopes[0].tiling = parted_tiling(
                loop, self._steps_of(loop), self._size_of, self._threads
            )
        outer, self._words, written = self._words, [], {access.buffer for access in loop.writes}
        for body, scope in zip(loop.bodies, scopes, strict=True):
            for position, (access, *moves) in enumerate(body.cursors):
                stride, flip = (self._size_of(move) * access.dtype.itemsize for move in moves)
                place = self._layout.operand(access)[:2]
                cursor = CursorEntry(scope.first_array + position, *place, stride, flip)
                (moving if stride or flip else fixed).append(cursor)
                if not (stride or flip or access.buffer in written or loop.length == 1):
                    scope.fixed.add(position)
            self._open_steps = None
            if body.guard:
                place, wanted = self._layout.operand(body.guard[0])[:2], body.guard[1]
                self._words += GuardEntry(Kind.GUARD, len(GuardEntry._fields), *place, wanted)
            if body in self._runnable:
                self._write_table(self._code.bodies[body], scope)
            else:  # if it comes to this body, NumPy takes over
                self._words += [Kind.FAIL, 2]
        copies = 0
        if tiling := scopes[0].tiling:
            copies, end = self._layout.allocator.take_unused(self._base_bytes * tiling.parts)
            scopes[0].kept.append((copies, end))
        for scope in scopes:
            fixed += [CursorEntry(word, ABSOLUTE, 0, 0, 0) for word in scope.flags]
            for block in scope.kept:
                self._layout.allocator.release(*block)
        self._words[:0] = [word for cursor in (*moving, *fixed) for word in cursor]
        own = [step for step in self._steps_of(loop) if not isinstance(step, LoopCall)]
        outer += LoopEntry(
            Kind.LOOP,
            len(LoopEntry._fields) + len(self._words) + 1,
            _ENDLESS if loop.length is None else self._size_of(loop.length),
            int(sum(map(self._cycles, own))) + _CYCLES_PER_ENTRY * (len(own) + 1),
            len(moving) + len(fixed),
            len(moving),
            *(self._layout.operand(loop.parity)[:2] if loop.parity else (0, 0)),
            copies // 8,
            self._base_bytes // 8,
        )
        outer += [*self._words, Kind.END]
        self._words, self._open_steps = outer, None

    def _write_kernel(self, kernel: FusedKernel, tiling: Tiling, scope: _Scope) -> None:
        products = {
            n: prepare_product(n, tiling, self._size_of, self._code.target, scope.fixed)
            for n in kernel.nests
            if n.is_product
        }
        largest = max((p.workspace_bytes for p in products.values() if p.flag is None), default=0)
        per_part = round_up(largest + ALIGNMENT)
        workspace = self._layout.allocator.take(per_part * tiling.parts)
        shared = OperandEntry(ARENA, workspace[0], 0, per_part)

        def steps(nests: list[LoopNest]) -> list[int]:
            words: list[int] = []
            for nest in nests:
                if nest.is_product:
                    function, values, _, flag = product = products[nest]
                    operands = [*map(self._layout.operand, product_operands(nest))]
                    operands.append(
                        shared if flag is None else self._kept_workspace(product, tiling, scope)
                    )
                    words += self._step(function, values, operands, tiling)
                else:
                    words += self._routine_step(nest, tiling)
            return words

        self._write_section(tiling, steps(kernel.before), steps(kernel.nests))
        if kernel.after:
            self._write_section(Tiling(), steps([]), steps(kernel.after))
        self._layout.allocator.release(*workspace)

    def _kept_workspace(self, product: GemmCall, tiling: Tiling, scope: _Scope) -> OperandEntry:
        assert product.flag is not None
        per_part = round_up(product.workspace_bytes + ALIGNMENT)
        start, end = self._layout.allocator.take_unused(per_part * tiling.parts)
        scope.kept.append((start, end))
        scope.flags += [(part + product.flag) // 8 for part in range(start, end, per_part)]
        return OperandEntry(ARENA, start, 0, per_part)

    def _write_section(self, tiling: Tiling, before: list[int], each_tile: list[int]) -> None:
        if tiling.tile_units < tiling.units:
            steps = [*before, 0, *each_tile, 0]
            length = len(KernelEntry._fields) + len(steps)
            self._words += [*KernelEntry(Kind.KERNEL, length, *tiling, len(before) + 1), *steps]
            self._open_steps = None
            return
        if self._open_steps is None:
            self._open_steps = len(self._words)
            self._words += [Kind.STEPS, 0, 0]
        self._words[-1:] = [*before, *each_tile, 0]
        self._words[self._open_steps + 1] = len(self._words) - self._open_steps

    def _routine_step(self, work: LoopNest | RoutineCall, tiling: Tiling) -> list[int]:
        name, accesses, extents = self._code.routines[work]
        known = (sizes.substitute(extent, {PARTS.text: tiling.parts}) for extent in extents)
        values = np.array([*map(self._size_of, known)], np.int64)
        if isinstance(work, RoutineCall) and work.uses_blas:
            self.blas_orders.append(values[0])
        operands = [*map(self._layout.operand, accesses)]
        return self._step(self._code.address(name), values, operands, tiling)

    def _step(
        self, function: int, values: Array, operands: list[OperandEntry], tiling: Tiling
    ) -> list[int]:
        table = self._layout.keep(values) if values.size else 0
        entry = StepEntry(function, table, len(operands), tiling.units)
        return [*entry, *(word for operand in operands for word in operand)]
