"""A run of instructions that executes as one native call."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symgraph.compiler.codegen.machine_code import Program
from symgraph.compiler.execute.arena import RECYCLED_BYTES, Recycler, aligned_bytes
from symgraph.compiler.execute.binding import Binding
from symgraph.compiler.execute.pool import the_pool
from symgraph.compiler.lower.lowering import Rule
from symgraph.core.dtypes import Array
from symgraph.runtime import threads
from symgraph.runtime.function import Recent
from symgraph.runtime.kernels import numpy_kernel
from symgraph.runtime.plan import Instruction, Plan
from symgraph.runtime.size_values import SizeValues


class _Call(NamedTuple):
    requested_threads: int | None
    binding: Binding | None
    """None if some array is empty: the generated loops assume that none is."""
    results: tuple[tuple[Any, ...], ...]
    """For all results: what makes them, their shapes and their dtypes."""


class Region:
    """Its inputs must have the plan's dtypes and, by `sizes`, its shapes; callers check both."""

    def __init__(
        self,
        plan: Plan,
        work: Sequence[tuple[Instruction, Rule]],
        inputs: Sequence[int],
        outputs: Sequence[int],
    ) -> None:
        self.plan, self.work, self.inputs, self.outputs = plan, work, inputs, outputs
        self.programs: list[Program] = []
        numbers = (
            n for instruction, _ in work for n in (*instruction.inputs, *instruction.outputs)
        )
        self._extents = {size for number in (*numbers, *outputs) for size in plan.shapes[number]}
        self._calls = Recent[_Call](64)
        self._recyclers = [Recycler() for _ in outputs]
        self._arenas: list[Array] = []  # one for each call that has been in progress at once
        self._pool = the_pool()

    def _bind(self, sizes: SizeValues) -> _Call:
        requested = threads.requested
        key = (requested, *sizes.values.items())
        call = self._calls.get(key)
        if call is None:
            binding, results = None, []
            if all(map(sizes, self._extents)):
                binding = Binding(self.program_for(sizes), sizes, threads.get_threads())
            for number, recycler in zip(self.outputs, self._recyclers, strict=True):
                shape, dtype = sizes.shape(self.plan.shapes[number]), self.plan.dtypes[number]
                make: Any = (
                    recycler if math.prod(shape) * dtype.itemsize >= RECYCLED_BYTES else np.empty
                )
                results.append((make, shape, dtype))
            call = self._calls.remember(
                key, _Call(requested, binding, tuple(zip(*results, strict=True)) or ((),))
            )
        sizes.cache[self] = call
        return call

    def program_for(self, sizes: SizeValues) -> Program:
        for program in self.programs:
            if program.suits(sizes):
                return program
        self.programs.append(
            program := Program(self.plan, self.work, self.inputs, self.outputs, sizes)
        )
        return program

    def __call__(self, arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        requested, binding, layouts = sizes.cache.get(self) or self._bind(sizes)
        if requested != threads.requested:
            _, binding, layouts = self._bind(sizes)
        if binding is None:
            return self._interpret(arrays, sizes)
        try:
            arena = self._arenas.pop()
        except IndexError:
            arena = aligned_bytes(binding.arena_bytes)
        if arena.size < binding.arena_bytes:
            arena = aligned_bytes(binding.arena_bytes)
        pool = self._pool
        if 1 < binding.parts > pool.threads:
            pool.ensure(binding.parts)
        results = [*map(operator.call, *layouts)]
        everything = (arena, *map(np.ascontiguousarray, arrays), *results)
        failed = pool.run(binding.address, everything, pool.address if binding.parts > 1 else None)
        self._arenas.append(arena)
        # Native code knows only that some index was bad; NumPy's kernels say which.
        return self._interpret(arrays, sizes) if failed else results

    def _interpret(self, arrays: list[Array], sizes: SizeValues) -> list[Array]:
        values = self.plan.constants | dict(zip(self.inputs, arrays, strict=True))
        with np.errstate(all="ignore"):
            for instruction, _ in self.work:
                with instruction.op.blamed():
                    kernel = numpy_kernel(instruction, self.plan)
                    [result] = kernel([values[number] for number in instruction.inputs], sizes)
                values[instruction.outputs[0]] = np.asarray(result)
        return [np.array(values[number], order="C") for number in self.outputs]
