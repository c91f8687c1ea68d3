"""Stage 5: a nest becomes an LLVM function of explicitly vectorised loops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from symgraph.compiler.codegen.formulas import Evaluation, Lanes
from symgraph.compiler.ir.expressions import Constant, Expression, walk
from symgraph.compiler.ir.operations import OPERATIONS, cost
from symgraph.compiler.ir.statements import Statement, identity_of
from symgraph.compiler.llvm.function import Variable
from symgraph.compiler.llvm.values import FLOAT64, Type, Value
from symgraph.compiler.schedule.nesting import Nest
from symgraph.compiler.schedule.staging import register_level
from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32
from symgraph.ops.primitives.arithmetic import Add

_CHUNK_STEPS = 64  # a lane adds this many float32 terms before the sum goes on in float64


def _combiner(statement: Statement) -> Callable[[Value, Value], Value]:
    assert statement.reducer is not None
    return OPERATIONS[statement.reducer].emit


def _is_float32_sum(statement: Statement) -> bool:
    return statement.reducer is Add and statement.value.dtype == FLOAT32


class _Loops:
    def __init__(self, nest: Nest, vector_bytes: int) -> None:
        self.nest, self.evaluation = nest, Evaluation(nest)
        self.function, self.innermost = self.evaluation.function, len(nest.shape) - 1
        self.roots = [
            root for s in nest.statements for root in (s.value, s.target.place) if root is not None
        ]
        self.folded = [
            s for s in nest.statements if s.reducer and register_level(s) <= self.innermost
        ]
        """The reductions along the vectorised axis, which run in registers."""
        self.totals: dict[Statement, Variable] = {}

        level = self.evaluation.level
        varying = {
            part for root in self.roots for part in walk(root) if level(part) == self.innermost
        }
        dtypes = [part.dtype for part in varying] + [s.value.dtype for s in nest.statements]
        floats = [dtype for dtype in dtypes if dtype.kind == "f"]
        self.width = vector_bytes // max(4, *(dtype.itemsize for dtype in floats or dtypes))
        # Copies of a light body hide the loop's overhead, and the latency of its accumulators.
        work = sum(cost(statement.value) + 1 for statement in nest.statements)
        is_large = not nest.is_generic and nest.statements[0].elements > 4096
        self.copies = 1 if not is_large or work > 20 else 4 if work <= 6 and self.folded else 2

    def _identity(self, statement: Statement, of_type: Type) -> Value:
        return self.function.constant(
            identity_of(statement.reducer, statement.value.dtype).value, of_type
        )

    def _hoist(self, level: int) -> None:
        """Compute, as scalars, all that no deeper loop changes."""
        evaluation, stack, seen = self.evaluation, list(self.roots), set[Expression]()
        while stack:
            part = stack.pop()
            if part not in seen and not isinstance(part, Constant):
                seen.add(part)
                if evaluation.level(part) <= level:
                    evaluation.value(part, None, evaluation.scalars)
                else:
                    stack += evaluation.parts(part)

    def emit(self, level: int = 0) -> None:
        """The loop at this level, and all within it."""
        evaluation = self.evaluation
        outer_scalars = dict(evaluation.scalars)
        self._hoist(level - 1)
        starting = [statement for statement in self.folded if register_level(statement) == level]
        for statement in starting:
            is_long = level < self.innermost or self._is_chunked() or statement.accumulates
            total = (
                FLOAT64
                if _is_float32_sum(statement) and is_long
                else Type.of(statement.value.dtype)
            )
            self.totals[statement] = Variable(self._identity(statement, total))
        length = evaluation.size(self.nest.shape[level], is_opaque=self.nest.is_generic)
        if level < self.innermost:
            with self.function.loop(0, length) as index:
                evaluation.indices.append(index)
                self.emit(level + 1)
                evaluation.indices.pop()
        else:
            self._row(length)
        for statement in starting:
            combine = _combiner(statement) if statement.accumulates else None
            evaluation.store(statement.target, self.totals[statement].get(), None, {}, combine)
        evaluation.scalars = outer_scalars

    def _is_chunked(self) -> bool:
        length = self.nest.shape[-1]
        is_short = isinstance(length, int) and length <= 2 * _CHUNK_STEPS * self.width * self.copies
        return not is_short and any(map(_is_float32_sum, self.folded))

    def _row(self, length: Value | int) -> None:
        """Whole steps, then whole vectors, then the rest: one short vector, or single elements."""
        function, width = self.function, self.width
        if isinstance(length, int):
            width = min(width, 1 << (length - 1).bit_length())
        step = width * (
            self.copies if not isinstance(length, int) or length >= 2 * width * self.copies else 1
        )
        sums = [
            {s: Variable(self._identity(s, Type.of(s.value.dtype, width))) for s in self.folded}
            for _ in range(step // width)
        ]

        def steps(start: Value | int, stop: Value | int) -> None:
            with function.loop(start, stop, step) as index:
                for copy, accumulators in enumerate(sums):
                    for access, ahead in self.nest.prefetches:
                        if copy * width * access.dtype.itemsize % 64 == 0:
                            self.evaluation.prefetch(access, index + copy * width, ahead)
                    self._body(
                        Lanes(index + copy * width if copy else index, width, width), accumulators
                    )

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
        if (
            step > width
            and not is_multiple_of(step)
            and (not isinstance(vectors, int) or vectors != stepped)
        ):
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
        for statement in self.folded:
            combine, total = _combiner(statement), self.totals[statement]
            vectors = [accumulators[statement].get() for accumulators in sums]
            while len(vectors) > 1:
                vectors = [*map(combine, vectors[::2], vectors[1::2])]
            total.set(combine(total.get(), vectors[0].fold(combine).convert(total.type)))
            for accumulators in sums:
                accumulators[statement].set(self._identity(statement, vectors[0].type))

    def _body(self, lanes: Lanes, accumulators: dict[Statement, Variable]) -> None:
        evaluation, known = self.evaluation, dict[Expression, Value]()
        # All loads come before any store, which LLVM would otherwise assume could change them.
        values = [evaluation.value(s.value, lanes, known) for s in self.nest.statements]
        for statement, value in zip(self.nest.statements, values, strict=True):
            if statement in accumulators:
                total = accumulators[statement]
                if lanes.used < total.type.lanes:
                    picks = [
                        lane if lane < lanes.used else lanes.width
                        for lane in range(total.type.lanes)
                    ]
                    value = value.shuffle(picks, self._identity(statement, value.type))
                total.set(_combiner(statement)(value, total.get()))
            elif statement not in self.nest.unstored:
                combine = _combiner(statement) if statement.accumulates else None
                evaluation.store(statement.target, value, lanes, known, combine)


def generate(nest: Nest, vector_bytes: int) -> Evaluation:
    if not nest.shape:  # a single element is a row of one
        rows = {s: s.changed((1,), lambda a: a._replace(strides=(1,))) for s in nest.statements}
        nest = replace(
            nest,
            statements=[*rows.values()],
            unstored={rows[s] for s in nest.unstored},
            is_generic=False,
        )
    loops = _Loops(nest, vector_bytes)
    loops.emit()
    loops.evaluation.finish()
    return loops.evaluation
