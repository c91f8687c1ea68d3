"""The loops of a register-blocked nest: over blocks, then over vectors, then within a block."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack

from symgraph.compiler.codegen.emitter import ExpressionEmitter, Known, Lanes
from symgraph.compiler.ir.expressions import Access, Apply, Expression, map_accesses
from symgraph.compiler.ir.operations import OPERATIONS
from symgraph.compiler.ir.statements import Statement, identity_of
from symgraph.compiler.llvm.function import Variable
from symgraph.compiler.llvm.values import Type, Value
from symgraph.compiler.schedule.blocking import Blocking
from symgraph.compiler.schedule.nesting import LoopNest
from symgraph.ops.primitives.arithmetic import Add, Multiply

_LIGHT_COST = 4
_LINE_BYTES = 64


class BlockEmitter:
    def __init__(self, nest: LoopNest, blocking: Blocking, vector_bytes: int) -> None:
        self.nest, self.blocking, self.emitter = nest, blocking, ExpressionEmitter(nest)
        self.function, self.width = self.emitter.function, self.emitter.lanes_in(vector_bytes)
        self.emitter.indices = [self.function.constant(0)] * len(blocking.lengths)
        self.spans: dict[int, tuple[Value | int, Value | int]] = {}
        """Where the current block starts and stops, on each axis that it loops over."""
        self.counts: dict[int, int] = {}
        """The current block's length on each axis that it unrolls."""

    def emit(self, depth: int = 0) -> None:
        """The loop over blocks at this depth, and all within it."""
        if depth == len(self.blocking.lengths):
            for lanes in self._vectors():
                self._block(lanes)
            return
        axis, block = [*self.blocking.lengths.items()][depth]
        emitter = self.emitter
        length = emitter.size(self.nest.shape[axis])
        if axis in self.blocking.unrolled or block == 1:
            rest = length % block if block > 1 else 0
            runs: list[tuple[Value | int, Value | int, int]] = [(0, length - rest, block)]
            if not isinstance(rest, int) or rest:
                runs.append((length - rest, length, rest if isinstance(rest, int) else 1))
            for start, stop, step in runs:
                with emitter.loop(start, stop, step) as index:
                    emitter.indices[axis], self.counts[axis] = index, step
                    self.emit(depth + 1)
        elif isinstance(length, int) and length <= block:
            self.spans[axis] = 0, length
            self.emit(depth + 1)
        else:
            length, rows = (emitter.size(n, is_opaque=True) for n in (self.nest.shape[axis], block))
            with emitter.loop(0, length, rows) as index:
                emitter.indices[axis] = index
                self.spans[axis] = index, (index + rows).minimum(length)
                self.emit(depth + 1)

    def _vectors(self) -> Iterator[Lanes]:
        """Emits the loops over a row, and yields within each."""
        function, length = self.function, self.emitter.size(self.nest.shape[-1])
        # Two vectors at once hide the latency of a sum that has little else to do.
        is_light = not self.blocking.unrolled and self.nest.cost <= _LIGHT_COST
        widths = [2 * self.width] * is_light + [self.width] + [1] * (not isinstance(length, int))
        start: Value | int = 0
        for width in widths:
            stop = length & -width
            if not isinstance(stop, int) or stop != start:
                with self.emitter.loop(start, stop, width) as index:
                    yield Lanes(index, width, width)
            start = stop
        if isinstance(length, int) and (used := length % self.width):
            yield Lanes(function.integer(start), 1 << (used - 1).bit_length(), used)

    def _copies(self) -> list[tuple[Statement, Access, Expression]]:
        """Each statement with its target and value, at each unrolled position."""
        copies = []
        for position in itertools.product(*map(range, self.counts.values())):
            moves = [*zip(self.counts, position, strict=True)]

            def moved(access: Access, moves: list[tuple[int, int]] = moves) -> Access:
                offset = sum((access.strides[axis] * count for axis, count in moves), access.offset)
                return access._replace(offset=offset)

            copies += [
                (s, moved(s.target), map_accesses(s.value, moved)) for s in self.nest.statements
            ]
        return copies

    def _hoisted(self, roots: list[Expression], lanes: Lanes) -> Known:
        """The vectors that stay the same throughout a block."""
        emitter, known = self.emitter, Known()
        stack, seen = [*roots], set[Expression]()
        while stack:
            if (part := stack.pop()) not in seen:
                seen.add(part)
                is_load = isinstance(part, Access) and part not in emitter.forwarded
                if is_load and all(part.strides[axis] == 0 for axis in self.spans):  # type: ignore[union-attr]
                    emitter.value(part, lanes, known)
                stack += emitter.parts(part)
        return known

    def _block(self, lanes: Lanes) -> None:
        emitter, function, copies = self.emitter, self.function, self._copies()
        reductions = {target: statement for statement, target, _ in copies if statement.reducer}
        totals = {}
        for target, statement in reductions.items():
            dtype = statement.value.dtype
            identity = identity_of(statement.reducer, dtype).value
            totals[target] = Variable(function.constant(identity, Type.of(dtype, lanes.width)))
        known = self._hoisted([value for *_, value in copies], lanes) if self.spans else {}
        outside = [*emitter.indices]
        with ExitStack() as loops:
            for axis, span in self.spans.items():
                emitter.indices[axis] = loops.enter_context(emitter.loop(*span))
            for access, ahead in self.nest.prefetches:
                for lane in range(0, lanes.used, _LINE_BYTES // access.dtype.itemsize):
                    emitter.prefetch(access, lanes.start + lane, ahead)
            sums = {target: total.get() for target, total in totals.items()}
            stores = []
            for statement, target, value in copies:
                if statement.reducer:
                    sums[target] = self._combined(statement, sums[target], value, lanes, known)
                elif statement not in self.nest.unstored:
                    stores.append((target, emitter.value(value, lanes, known)))
            for target, vector in stores:
                emitter.store(target, vector, lanes, known)
            for target, total in totals.items():
                total.set(sums[target])
        emitter.indices, known = outside, {}
        for target, statement in reductions.items():
            assert statement.reducer is not None
            combine = OPERATIONS[statement.reducer].emit if statement.accumulates else None
            emitter.store(target, totals[target].get(), lanes, known, combine)

    def _combined(
        self, statement: Statement, total: Value, term: Expression, lanes: Lanes, known: Known
    ) -> Value:
        assert statement.reducer is not None
        is_product = isinstance(term, Apply) and term.operation is Multiply
        if is_product and statement.reducer is Add and term.dtype.kind == "f":
            left, right = (self.emitter.value(x, lanes, known) for x in self.emitter.parts(term))
            return left.multiply_add(right, total)
        return OPERATIONS[statement.reducer].emit(total, self.emitter.value(term, lanes, known))
