"""The time of each kernel of compiled code, and the arithmetic and memory traffic that it does."""

import copy
import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from symgraph.compiler.codegen.machine_code import RegionCode
from symgraph.compiler.execute.region import Region
from symgraph.compiler.execute.stopwatch import Stopwatch
from symgraph.compiler.ir.calls import Call
from symgraph.compiler.ir.expressions import Apply, Buffer, Storage, walk
from symgraph.compiler.ir.loops import LoopCall
from symgraph.compiler.report import user_ops
from symgraph.compiler.schedule.buffers import FusedKernel
from symgraph.compiler.schedule.nesting import COUNT
from symgraph.core.dtypes import Array
from symgraph.core.op import DynamicCustomOp
from symgraph.core.origin import Line
from symgraph.core.sizes import Extent, substitute
from symgraph.runtime.interpreter import Block, Interpreter
from symgraph.runtime.kernels import Kernel
from symgraph.runtime.size_values import SizeValues

_REPEATS = 5
_MOST_PRINTED = 20


class KernelCost(NamedTuple):
    """One kernel's share of a call. The figures are totals over all its runs in that call."""

    name: str
    """As in `explain`: "kernel 3", "routine" or "not fused". Or "in NumPy", if that took over."""
    ops: str
    """The user's ops that it came from."""
    lines: list[Line]
    """Where those were defined."""
    runs: int
    """More than one within a loop."""
    seconds: float
    flops: int
    """Floating-point operations, with `exp` and its kin as one each; 0 if it is no fused kernel."""
    bytes: int
    """Read and written, each array once, without the temporaries that stay in cache."""

    @property
    def gflops(self) -> float:
        """Billions of floating-point operations a second."""
        return self.flops / self.seconds / 1e9 if self.seconds else 0.0

    @property
    def gigabytes_per_second(self) -> float:
        """The rate of its memory traffic."""
        return self.bytes / self.seconds / 1e9 if self.seconds else 0.0


@dataclass(frozen=True, repr=False)
class KernelProfile:
    """What `CompiledFunction.profile` returns. It prints as a table."""

    rows: list[KernelCost]
    """The slowest first."""

    @property
    def seconds(self) -> float:
        """The time of all kernels together."""
        return sum(row.seconds for row in self.rows)

    def __repr__(self) -> str:
        total = self.seconds
        lines = [f"{'ms':>9} {'share':>6} {'GFLOP/s':>8} {'GB/s':>6}  kernel"]
        for row in self.rows[:_MOST_PRINTED]:
            figures = f"{row.seconds * 1e3:9.3f} {row.seconds / (total or 1):6.1%}"
            rates = f"{row.gflops:8.1f} {row.gigabytes_per_second:6.1f}"
            places = ", ".join(os.path.basename(str(line)) for line in row.lines)
            runs = f", {row.runs:,} times" if row.runs > 1 else ""
            lines.append(f"{figures} {rates}  {row.name}{runs}: {row.ops} ({places})")
        if len(self.rows) > _MOST_PRINTED:
            lines.append(f"and {len(self.rows) - _MOST_PRINTED:,} more, in .rows")
        return "\n".join([*lines, f"{total * 1e3:9.3f} in all"])


def _work(step: FusedKernel | Call, size_of: Callable[[Extent], int]) -> tuple[int, int]:
    """The floating-point operations and the bytes of one run."""
    if isinstance(step, Call):
        buffers = {access.buffer for access in step.accesses}
        return 0, sum(size_of(buffer.size) * buffer.dtype.itemsize for buffer in buffers)
    flops, touched = 0, Counter[Buffer]()
    for nest in (nest for nest in step.nests if not nest.is_generic):
        shape = [size_of(substitute(n, {COUNT.text: step.units or 1})) for n in nest.shape]
        parts = {part for statement in nest.statements for part in walk(statement.value)}
        each = sum(isinstance(part, Apply) and part.dtype.kind == "f" for part in parts)
        each += sum(bool(s.reducer) and s.value.dtype.kind == "f" for s in nest.statements)
        flops += each * math.prod(shape)
        for access in set(nest.accesses):
            moves = zip(shape[::-1], access.strides[::-1], strict=False)
            elements = math.prod(n for n, stride in moves if stride != 0 or access.indirect)
            touched[access.buffer] += elements
    in_memory = (Storage.ARRAY, Storage.TABLE, Storage.TEMPORARY)
    return flops, sum(
        min(count, size_of(buffer.size)) * buffer.dtype.itemsize
        for buffer, count in touched.items()
        if buffer.storage in in_memory
    )


def _flattened(steps: list[FusedKernel | Call], code: RegionCode) -> Iterator[FusedKernel | Call]:
    for step in steps:
        if isinstance(step, LoopCall):
            for body in step.bodies:
                yield from _flattened(code.bodies[body], code)
        else:
            yield step


class _Profiler:
    """Runs a copy of compiled code that reads a stopwatch around each kernel and unfused op."""

    def __init__(self, compiled: Kernel) -> None:
        self.stopwatch = Stopwatch()
        self.sizes: dict[Region, SizeValues] = {}
        """Those that each region ran with, which may depend on the data."""
        if isinstance(compiled, Interpreter):
            self.run: Any = copy.copy(compiled)
            ops = [instruction.op for instruction in compiled.program.instructions]
            self.parts: list[tuple[Any, Kernel]] = [*zip(ops, compiled.kernels, strict=True)]
            self.run.kernels = [self._timed(kernel) for _, kernel in self.parts]
        else:
            self.parts, self.run = [(None, compiled)], self._timed(compiled)

    def _timed(self, kernel: Kernel) -> Kernel:
        if not isinstance(kernel, Region):
            return partial(self.stopwatch.around, kernel)
        timed = kernel.timed(self.stopwatch)

        def run(arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
            self.sizes[kernel] = sizes
            return timed(arrays, sizes)

        return run

    def _row(
        self, name: str, key: object, ops: Iterable[DynamicCustomOp | None], work: tuple[int, int]
    ) -> KernelCost:
        sources = [op for op in ops if op is not None]
        lines = [*dict.fromkeys(op.origin.line for op in sources)]
        runs, seconds = self.stopwatch.reading(key)
        return KernelCost(name, user_ops(sources), lines, runs, seconds, *(n * runs for n in work))

    def rows(self) -> Iterator[KernelCost]:
        numbers = itertools.count(1)
        for op, kernel in self.parts:
            if not isinstance(kernel, Region):
                yield self._row(
                    "not fused", kernel, [op.op if isinstance(op, Block) else op], (0, 0)
                )
                continue
            if self.stopwatch.reading(kernel.in_numpy)[0]:
                yield self._row("in NumPy", kernel.in_numpy, [i.op for i in kernel.work], (0, 0))
            sizes = self.sizes[kernel]
            code = kernel.code_for(sizes)
            for step in _flattened(code.steps, code):
                if isinstance(step, Call):
                    name, ops = "routine", [step.source]
                else:
                    name = f"kernel {next(numbers)}"
                    ops = [statement.source for nest in step.nests for statement in nest.statements]
                if self.stopwatch.reading(step)[0]:
                    yield self._row(name, step, ops, _work(step, sizes))


def profile(compiled: Kernel, arguments: list[Array], sizes: SizeValues) -> KernelProfile:
    """Each kernel's least time in a few runs of what `compile_program` returned."""
    profiler, sizes = _Profiler(compiled), sizes.branch()  # whose cache ends with the profile
    for _ in range(_REPEATS):
        profiler.run([*arguments], sizes)
        profiler.stopwatch.end_lap()
    return KernelProfile(sorted(profiler.rows(), key=lambda row: -row.seconds))
