"""A region: a group of instructions that executes as one native call."""

import copy
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from symgraph.compiler.codegen.machine_code import RegionCode
from symgraph.compiler.execute.arena import RECYCLED_BYTES, Recycler, aligned_bytes
from symgraph.compiler.execute.binding import Binding
from symgraph.compiler.execute.library_calls import beside_blas
from symgraph.compiler.execute.pool import the_pool
from symgraph.compiler.execute.stopwatch import Stopwatch
from symgraph.compiler.lower.lowering import Lowering, extents_of
from symgraph.core.dtypes import Array
from symgraph.core.program import Instruction, Program
from symgraph.runtime import threads
from symgraph.runtime.function import Recent
from symgraph.runtime.interpreter import Interpreter
from symgraph.runtime.size_values import SizeValues


class _Call(NamedTuple):
    """What all calls with the same sizes and thread count share."""

    requested_threads: int | None
    binding: Binding | None
    """None if some array is empty: the generated loops assume that none is."""
    allocators: list[Callable[[], Array]]
    """One for each result."""
    run: Callable[..., int]
    plain: Callable[[], Binding] | None = None
    """If `binding` needs packed copies of variables, this gives one that does without."""


class Region:
    """Its inputs must have the plan's dtypes and, by `sizes`, its shapes; callers check both."""

    def __init__(
        self,
        program: Program,
        work: list[Instruction],
        inputs: Sequence[int],
        outputs: Sequence[int],
    ) -> None:
        self.program, self.work, self.inputs, self.outputs = program, work, inputs, outputs
        self.in_numpy = partial(_interpret, program, work, inputs, outputs)
        self.versions: list[RegionCode] = []
        """The code for each pattern of broadcasting that has been seen."""
        self._extents = extents_of(program, work, outputs)
        self._calls = Recent[_Call](64)
        self._recyclers = [Recycler() for _ in outputs]
        self._arenas: list[Array] = []  # those not in use; concurrent calls each take their own
        self._pool = the_pool()
        self._stopwatch: Stopwatch | None = None

    def timed(self, stopwatch: Stopwatch) -> "Region":
        """The same code, with dispatch tables that read the stopwatch around each kernel."""
        twin = copy.copy(self)
        twin._calls, twin._stopwatch = Recent(64), stopwatch
        return twin

    def _bind(self, sizes: SizeValues) -> _Call:
        requested = threads.requested
        key = (requested, *sizes.values.items())
        call = self._calls.get(key)
        if call is None:
            call = _Call(requested, None, [], self._pool.run)
            if all(map(sizes, self._extents)):
                steady = {
                    p for p, number in enumerate(self.inputs) if number in self.program.steady
                }
                code, count = self.code_for(sizes), threads.get_threads()
                bind = partial(Binding, code, sizes.branch(), count, self._stopwatch, steady)
                binding = bind(packs_variables=True)
                run = beside_blas(self._pool.run, binding.blas_orders)
                plain = cache(bind) if binding.variables.forms else None
                call = _Call(requested, binding, [*self._allocators(sizes)], run, plain)
            self._calls.remember(key, call)
        sizes.cache[self] = call
        return call

    def _allocators(self, sizes: SizeValues) -> Iterator[Callable[[], Array]]:
        for number, recycler in zip(self.outputs, self._recyclers, strict=True):
            shape, dtype = sizes.shape(self.program.shapes[number]), self.program.dtypes[number]
            is_large = math.prod(shape) * dtype.itemsize >= RECYCLED_BYTES
            yield partial(recycler, shape, dtype) if is_large else partial(np.empty, shape, dtype)

    def code_for(self, sizes: SizeValues) -> RegionCode:
        code = next((code for code in self.versions if code.suits(sizes)), None)
        if code is None:
            code = RegionCode(Lowering(self.program, self.work, self.inputs, self.outputs, sizes))
            self.versions.append(code)
        return code

    def __call__(self, arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        requested, binding, allocators, run, plain = sizes.cache.get(self) or self._bind(sizes)
        if requested != threads.requested:
            _, binding, allocators, run, plain = self._bind(sizes)
        if binding is not None:
            copies = binding.variables.copies(arrays) if plain else None
            if plain and copies is None:
                binding = plain()
            try:
                arena = self._arenas.pop()
            except IndexError:
                arena = aligned_bytes(binding.arena_bytes)
            if arena.size < binding.arena_bytes:
                arena = aligned_bytes(binding.arena_bytes)
            results = [*map(operator.call, allocators)]
            everything = (arena, *map(np.ascontiguousarray, arrays), *results, *(copies or ()))
            pool = self._pool.with_threads(binding.parts) if binding.parts > 1 else None
            failed = run(binding.address, everything, pool)
            self._arenas.append(arena)
            if not failed:
                return results
        # An array is empty, a rewrite met an infinity, or NumPy's kernels must name a bad index.
        if self._stopwatch:
            return self._stopwatch.around(self.in_numpy, arrays, sizes)  # type: ignore[no-any-return]
        return self.in_numpy(arrays, sizes)


def _interpret(
    program: Program,
    work: list[Instruction],
    inputs: Sequence[int],
    outputs: Sequence[int],
    arrays: list[Array],
    sizes: SizeValues,
) -> Sequence[Array]:
    part = replace(program, parameters=tuple(inputs), results=tuple(outputs))
    return Interpreter(part, work)(arrays, sizes)
