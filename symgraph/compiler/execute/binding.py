"""Binding a region's code to one set of sizes, as a dispatch table."""

from collections.abc import Collection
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
from symgraph.compiler.execute.products import (
    Scope,
    packing_tiling,
    prepare_product,
    product_operands,
    source_of,
)
from symgraph.compiler.execute.stopwatch import Stopwatch
from symgraph.compiler.execute.tiling import (
    CYCLES_TO_WAKE,
    Tiling,
    choose_tiling,
    cycles,
    divides_products,
)
from symgraph.compiler.execute.weights import Form, PackedVariables
from symgraph.compiler.ir.calls import Call, RoutineCall
from symgraph.compiler.ir.expressions import Access, Buffer
from symgraph.compiler.ir.loops import Body, LoopCall
from symgraph.compiler.product.descriptor import NativeCall, Panels
from symgraph.compiler.schedule.buffers import PARTS, FusedKernel
from symgraph.compiler.schedule.nesting import COUNT, LoopNest
from symgraph.core import sizes
from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError
from symgraph.runtime.size_values import SizeValues

_ENDLESS = 2**63 - 1
_LIKELY_STEPS = 100  # of a `While`
_CYCLES_PER_ENTRY = 30


class Binding:
    """The dispatch table is at `address`. A call needs `arena_bytes` and `parts` threads.

    `steady` has the positions of the arrays that are stored variables, and stay as they are. With
    `packs_variables`, a call passes the copies that `variables` gives, after its results. The
    results have the same bits either way.
    """

    def __init__(
        self,
        code: RegionCode,
        size_values: SizeValues,
        threads: int,
        stopwatch: Stopwatch | None = None,
        steady: Collection[int] = (),
        packs_variables: bool = False,
    ) -> None:
        self._code, self._size_values, self._stopwatch = code, size_values, stopwatch
        self._size_of = cache(lambda size: size_values(sizes.substitute(size, {COUNT.text: 1})))
        self._scopes: dict[Body, Scope] = {}
        self._steady, self._packs_variables = steady, packs_variables
        self.variables = PackedVariables()
        products = sum(nest.is_product for kernel in code.kernels for nest in kernel.nests)
        words = FIRST_ARRAY + code.array_count + products
        for body in code.bodies:
            self._scopes[body], words = Scope(words), words + len(body.cursors)
        self._layout, self._base_bytes = Layout(self._size_of, words), round_up(8 * words)
        self._words: list[int] = []
        self._open_steps: int | None = None  # where the last entry starts, if more steps may join
        self._runnable = {body for body in code.bodies if self._can_run(body)}
        self._threads = threads if sum(map(self._cycles, code.steps)) >= CYCLES_TO_WAKE else 1
        self.parts = 1
        self.blas_orders: list[int] = []
        """The order of the matrices in each call of BLAS or LAPACK."""

        self._write_table(code.steps, Scope(FIRST_ARRAY))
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

    def _write_table(self, steps: list[FusedKernel | Call], scope: Scope) -> None:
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
                    self._write_loop(step, scope)
            self._read_stopwatch(step)
            if tiles:
                self._layout.allocator.release(*tiles)
            for buffer in buffers:
                if last_user[buffer] is step and buffer in taken:
                    self._layout.allocator.release(*taken[buffer])

    def _read_stopwatch(self, step: FusedKernel | Call) -> None:
        if self._stopwatch and not isinstance(step, LoopCall):
            self._write_section(Tiling(), [], [*StepEntry(self._stopwatch.address(step), 0, 0, 0)])

    def _write_loop(self, loop: LoopCall, outer_scope: Scope) -> None:
        moving, fixed = list[CursorEntry](), list[CursorEntry]()
        scopes = [self._scopes[body] for body in loop.bodies]
        if not self._stopwatch and not any(map(self._divides_products, self._steps_of(loop))):
            scopes[0].tiling = parted_tiling(
                loop, self._steps_of(loop), self._size_of, self._threads
            )
        outer, self._words, written = self._words, [], {access.buffer for access in loop.writes}
        for body, scope in zip(loop.bodies, scopes, strict=True):
            scope.outer, scope.repeats = outer_scope, loop.length != 1
            for position, (access, *moves) in enumerate(body.cursors):
                stride, flip = (self._size_of(move) * access.dtype.itemsize for move in moves)
                place = self._layout.operand(access)[:2]
                cursor = CursorEntry(scope.first_array + position, *place, stride, flip)
                (moving if stride or flip else fixed).append(cursor)
                if not (stride or flip or access.buffer in written):
                    scope.fixed[position] = access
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
        inner = [*(word for cursor in (*moving, *fixed) for word in cursor), *self._words]
        self._words, self._open_steps = outer, None
        for scope in scopes:
            for tiling, packing in scope.packing:
                self._write_section(tiling, [], packing)
            for block in scope.kept:
                self._layout.allocator.release(*block)
        own = [step for step in self._steps_of(loop) if not isinstance(step, LoopCall)]
        outer += LoopEntry(
            Kind.LOOP,
            len(LoopEntry._fields) + len(inner) + 1,
            _ENDLESS if loop.length is None else self._size_of(loop.length),
            int(sum(map(self._cycles, own))) + _CYCLES_PER_ENTRY * (len(own) + 1),
            len(moving) + len(fixed),
            len(moving),
            *(self._layout.operand(loop.parity)[:2] if loop.parity else (0, 0)),
            copies // 8,
            self._base_bytes // 8,
        )
        outer += [*inner, Kind.END]
        self._open_steps = None

    def _divides_products(self, step: FusedKernel | Call) -> bool:
        return isinstance(step, FusedKernel) and divides_products(
            step, self._size_of, self._threads
        )

    def _write_kernel(self, kernel: FusedKernel, tiling: Tiling, scope: Scope) -> None:
        threads = self._threads if self._divides_products(kernel) else 1
        products = {
            n: self._product(n, tiling, scope, threads) for n in kernel.nests if n.is_product
        }
        largest = max((call.workspace_bytes for call, _, _ in products.values()), default=0)
        parts = max((own.parts for _, _, own in products.values()), default=1)
        per_part, self.parts = round_up(largest + ALIGNMENT), max(self.parts, parts)
        workspace = self._layout.allocator.take(per_part * parts)
        shared = OperandEntry(ARENA, workspace[0], 0, per_part)

        def steps(nests: list[LoopNest]) -> list[int]:
            words: list[int] = []
            for nest in nests:
                if nest.is_product:
                    call, operands, own = products[nest]
                    words += self._step(call.address, call.sizes, [*operands, shared], own)
                else:
                    words += self._routine_step(nest, tiling)
            return words

        if threads == 1:
            self._write_section(tiling, steps(kernel.before), steps(kernel.nests))
        else:
            for nest in (*kernel.before, *kernel.nests):
                self._write_section(
                    products[nest][2] if nest.is_product else tiling, [], steps([nest])
                )
        if kernel.after:
            self._write_section(Tiling(), steps([]), steps(kernel.after))
        self._layout.allocator.release(*workspace)

    def _product(
        self, nest: LoopNest, tiling: Tiling, scope: Scope, threads: int
    ) -> tuple[NativeCall, list[OperandEntry], Tiling]:
        """Its call, with a factor that is packed as seldom as possible."""
        accesses = product_operands(nest)
        operands = [*map(self._layout.operand, accesses)]
        sources = [source_of(access, scope, self._steady) for access in accesses[:2]]
        reused = [side for side, source in enumerate(sources) if source.weight or source.loop]
        product, tiling, steps = prepare_product(
            nest, tiling, self._size_of, self._code.target, threads, reused
        )
        for side, step in enumerate(steps):
            operands[side] = operands[side]._replace(per_unit=step, per_part=0)
        (weight, loop), place = sources[product.factor], None
        if product.panels and weight:
            place = self._packed_weight(weight, product.panels)
        if product.panels and loop and not place:
            place = self._packed_before(*loop, product.panels)
        if place:
            operands[product.factor] = OperandEntry(*place, product.packed_unit_bytes, 0)
        return product.call(is_packed=place is not None), operands, tiling

    def _packed_weight(self, weight: Access, panels: Panels) -> tuple[int, int] | None:
        """The base and the start of a copy that lasts from call to call, if there can be one."""
        form = Form(panels, self._size_of(weight.offset))
        if weight.buffer.contents is not None:
            copy = form.copy_of(weight.buffer.contents)
            return None if copy is None else (ABSOLUTE, self._layout.keep(copy))
        if not self._packs_variables:
            return None
        self.variables.forms.append((weight.buffer.position, form))
        return FIRST_ARRAY + self._code.array_count + len(self.variables.forms) - 1, 0

    def _packed_before(self, scope: Scope, factor: Access, panels: Panels) -> tuple[int, int]:
        """Have the threads pack a factor into the arena, before this body's loop starts."""
        block = self._layout.allocator.take_unused(panels.bytes)
        tiling, call = packing_tiling(panels, self._threads), panels.packing()
        self.parts = max(self.parts, tiling.parts)
        places = self._layout.operand(factor)[:2], (ARENA, block[0])
        pairs = zip(places, panels.unit_bytes, strict=True)
        operands = [OperandEntry(*place, per_unit, 0) for place, per_unit in pairs]
        scope.packing.append((tiling, self._step(call.address, call.sizes, operands, tiling)))
        scope.kept.append(block)
        return ARENA, block[0]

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
