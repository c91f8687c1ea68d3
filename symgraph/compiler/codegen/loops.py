"""A loop nest becomes an LLVM function of explicitly vectorised loops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from symgraph.compiler.codegen.blocks import BlockEmitter
from symgraph.compiler.codegen.emitter import ExpressionEmitter, Known, Lanes
from symgraph.compiler.codegen.linear_maps import emit_map
from symgraph.compiler.ir.expressions import Expression, Immediate
from symgraph.compiler.ir.operations import OPERATIONS
from symgraph.compiler.ir.statements import MapStatement, Statement, identity_of
from symgraph.compiler.llvm.function import Variable
from symgraph.compiler.llvm.values import FLOAT64, Type, Value
from symgraph.compiler.schedule.buffers import register_level
from symgraph.compiler.schedule.nesting import LoopNest
from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32
from symgraph.ops.primitives.arithmetic import Add

_CHUNK_STEPS = 64  # a lane adds this many float32 terms before the sum goes on in float64
_MOST_HELD_VECTORS, _MOST_HELD_COST = 4, 120  # a held row is unrolled


def _combiner(statement: Statement) -> Callable[[Value, Value], Value]:
    assert statement.reducer is not None
    return OPERATIONS[statement.reducer].emit


def _is_float32_sum(statement: Statement) -> bool:
    return statement.reducer is Add and statement.value.dtype == FLOAT32


class _LoopEmitter:
    def __init__(self, nest: LoopNest, vector_bytes: int) -> None:
        self.nest, self.emitter = nest, ExpressionEmitter(nest)
        self.function, self.innermost = self.emitter.function, len(nest.shape) - 1
        statements = nest.statements
        self.roots = [e for s in statements for e in (s.value, s.target.indirect) if e is not None]
        self.folded = [s for s in statements if s.reducer and register_level(s) <= self.innermost]
        """The reductions along the vectorised axis, which run in registers."""
        self.totals: dict[Statement, Variable] = {}

        self.width = self.emitter.lanes_in(vector_bytes)
        # Unrolling a light body hides the loop's overhead, and the latency of its accumulators.
        work = nest.cost + len(statements)
        is_large = not nest.is_generic and nest.statements[0].elements > 4096
        # Without accumulators there is only overhead to hide, and less code compiles sooner.
        most_work = 20 if self.folded else 8
        self.unroll = (
            1 if not is_large or work > most_work else 4 if work <= 6 and self.folded else 2
        )
        self.held: dict[Statement, dict[Lanes, Variable]] = {}
        """The sums down the columns of short rows, which stay in registers from row to row."""

    def _pieces(self) -> list[Lanes]:
        """The vectors of a row, if they are so few that its loop can be unrolled."""
        length = self.nest.shape[-1]
        if self.nest.is_generic or not isinstance(length, int):
            return []
        width = min(self.width, 1 << (length - 1).bit_length())
        count = -(-length // width)
        if count > _MOST_HELD_VECTORS or (count - 1) * self.nest.cost > _MOST_HELD_COST:
            return []
        starts = range(0, length, width)
        return [Lanes(self.function.constant(at), width, min(width, length - at)) for at in starts]

    @contextmanager
    def _holding_columns(self) -> Iterator[None]:
        """Around the loop over rows. In memory, each row would wait for the last one's store."""
        emitter, pieces = self.emitter, self._pieces()
        emitter.indices.append(self.function.constant(0))
        for s in self.nest.statements if pieces else ():
            if s.accumulates and s.target.indirect is None and s.target.strides[-2:] == (0, 1):
                self.held[s] = {p: Variable(emitter.load(s.target, p, {})) for p in pieces}
        index = emitter.indices.pop()
        yield
        emitter.indices.append(index)
        for statement, totals in self.held.items():
            for piece, total in totals.items():
                emitter.store(statement.target, total.get(), piece, {})
        emitter.indices.pop()

    def _identity(self, statement: Statement, of_type: Type) -> Value:
        identity = identity_of(statement.reducer, statement.value.dtype)
        return self.function.constant(identity.value, of_type)

    def _hoist(self, level: int) -> None:
        """Loop-invariant code motion: compute, as scalars, all that no deeper loop changes."""
        emitter, stack, seen = self.emitter, list(self.roots), set[Expression]()
        while stack:
            part = stack.pop()
            if part not in seen and not isinstance(part, Immediate):
                seen.add(part)
                if emitter.level(part) <= level:
                    emitter.value(part, None, emitter.scalars)
                else:
                    stack += emitter.parts(part)

    def emit(self, level: int = 0) -> None:
        """The loop at this level, and all within it."""
        emitter = self.emitter
        outer_scalars = dict(emitter.scalars)
        self._hoist(level - 1)
        starting = [statement for statement in self.folded if register_level(statement) == level]
        for statement in starting:
            is_long = level < self.innermost or self._is_chunked() or statement.accumulates
            is_widened = _is_float32_sum(statement) and is_long
            total = FLOAT64 if is_widened else Type.of(statement.value.dtype)
            self.totals[statement] = Variable(self._identity(statement, total))
        length = emitter.size(self.nest.shape[level], is_opaque=self.nest.is_generic)
        if level < self.innermost:
            holding = self._holding_columns() if level == self.innermost - 1 else nullcontext()
            with holding, emitter.loop(0, length) as index:
                emitter.indices.append(index)
                self.emit(level + 1)
                emitter.indices.pop()
        else:
            self._row(length)
        for statement in starting:
            combine = _combiner(statement) if statement.accumulates else None
            emitter.store(statement.target, self.totals[statement].get(), None, {}, combine)
        emitter.scalars = outer_scalars

    def _is_chunked(self) -> bool:
        """Whether a float32 sum is so long that its lanes must be flushed on the way."""
        length = self.nest.shape[-1]
        is_short = isinstance(length, int) and length <= 2 * _CHUNK_STEPS * self.width * self.unroll
        return not is_short and any(map(_is_float32_sum, self.folded))

    def _row(self, length: Value | int) -> None:
        """The innermost loop: unrolled steps, then single vectors, then a tail."""
        function, width = self.function, self.width
        if isinstance(length, int):
            width = min(width, 1 << (length - 1).bit_length())
        is_short = isinstance(length, int) and length < 2 * width * self.unroll
        step = width if is_short else width * self.unroll
        sums = [
            {s: Variable(self._identity(s, Type.of(s.value.dtype, width))) for s in self.folded}
            for _ in range(step // width)
        ]
        if self.held:
            for piece in next(iter(self.held.values())):
                self._body(piece, sums[0])
            self._flush(sums[:1])
            return

        def steps(start: Value | int, stop: Value | int) -> None:
            with self.emitter.loop(start, stop, step) as index:
                for copy, accumulators in enumerate(sums):
                    for access, ahead in self.nest.prefetches:
                        if copy * width * access.dtype.itemsize % 64 == 0:
                            self.emitter.prefetch(access, index + copy * width, ahead)
                    first = index + copy * width if copy else index
                    self._body(Lanes(first, width, width), accumulators)

        stepped = length & -step
        if self._is_chunked():
            with function.loop(0, stepped, step * _CHUNK_STEPS) as start:
                steps(start, (start + step * _CHUNK_STEPS).minimum(stepped))
                self._flush(sums)
        elif not isinstance(stepped, int) or stepped:
            steps(0, stepped)

        def is_multiple_of(count: int) -> bool:
            is_known = isinstance(length, int) or not self.nest.is_generic
            return is_known and sizes.exact_quotient(self.nest.shape[-1], count) is not None

        vectors = length & -width
        has_vectors = not isinstance(vectors, int) or vectors != stepped
        if step > width and not is_multiple_of(step) and has_vectors:
            with function.loop(stepped, vectors, width) as index:
                self._body(Lanes(index, width, width), sums[0])
        if isinstance(length, int):
            if length % width:
                self._body(Lanes(function.integer(vectors), width, length % width), sums[-1])
        elif not is_multiple_of(width):
            with function.loop(vectors, length) as index:
                self._body(Lanes(index, 1, 1), sums[-1])
        self._flush(sums)

    def _flush(self, sums: list[dict[Statement, Variable]]) -> None:
        """Move the vector accumulators into the scalar totals, and reset them."""
        for statement in self.folded:
            combine, total = _combiner(statement), self.totals[statement]
            vectors = [accumulators[statement].get() for accumulators in sums]
            while len(vectors) > 1:
                vectors = [*map(combine, vectors[::2], vectors[1::2])]
            total.set(combine(total.get(), vectors[0].fold(combine).convert(total.type)))
            for accumulators in sums:
                accumulators[statement].set(self._identity(statement, vectors[0].type))

    def _body(self, lanes: Lanes, accumulators: dict[Statement, Variable]) -> None:
        emitter, known = self.emitter, Known()
        # All loads come before any store, which LLVM would otherwise assume could change them.
        values = [emitter.value(s.value, lanes, known) for s in self.nest.statements]
        for statement, value in zip(self.nest.statements, values, strict=True):
            if statement in accumulators:
                total = accumulators[statement]
                if spare := total.type.lanes - lanes.used:  # these lanes get the identity
                    picks = [*range(lanes.used), *[lanes.width] * spare]
                    value = value.shuffle(picks, self._identity(statement, value.type))
                total.set(_combiner(statement)(value, total.get()))
            elif statement in self.held:
                total = self.held[statement][lanes]
                total.set(_combiner(statement)(total.get(), value.convert(total.type)))
            elif statement not in self.nest.unstored:
                combine = _combiner(statement) if statement.accumulates else None
                emitter.store(statement.target, value, lanes, known, combine)


def generate(nest: LoopNest, vector_bytes: int) -> ExpressionEmitter:
    if isinstance(nest.statements[0], MapStatement):
        return emit_map(nest, nest.statements[0], vector_bytes)
    if not nest.shape:  # a single element is a row of one
        rows = {s: s.changed((1,), lambda a: a._replace(strides=(1,))) for s in nest.statements}
        unstored = {rows[statement] for statement in nest.unstored}
        nest = replace(nest, statements=[*rows.values()], unstored=unstored, is_generic=False)
    loops = (
        BlockEmitter(nest, nest.blocking, vector_bytes)
        if nest.blocking
        else _LoopEmitter(nest, vector_bytes)
    )
    loops.emit()
    loops.emitter.finish()
    return loops.emitter
