"""Regions for a training step, whose results are too large to get memory of their own."""

import ctypes
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np

from symgraph.compiler.codegen.machine_code import RegionCode, Routine
from symgraph.compiler.execute.arena import aligned_bytes
from symgraph.compiler.execute.region import Region
from symgraph.compiler.ir.calls import RoutineCall, new_routine
from symgraph.compiler.ir.expressions import Access, Buffer, Storage
from symgraph.compiler.llvm import machine
from symgraph.compiler.llvm.values import POINTER
from symgraph.compiler.schedule.buffers import FusedKernel
from symgraph.core.dtypes import INT64, Array
from symgraph.core.program import Program
from symgraph.runtime.size_values import SizeValues


@cache
def _locator() -> machine.Library:
    """A routine that writes the address of its first operand into its second."""
    function = new_routine()
    operands = function.parameters[0]
    operands.load(POINTER, 1).store(operands.load(POINTER, 0))
    return machine.Library({"locate": function}, machine.host())


class LendingRegion(Region):
    """Leaves the floating results at the positions `lent` in its arena.

    There they take the place of temporaries that are no longer needed. They hold only until the
    next call, so calls must take turns.
    """

    def __init__(self, program: Program, lent: Collection[int]) -> None:
        super().__init__(program, [*program.instructions], program.parameters, program.results)
        self._lent = lent

    def code_for(self, sizes: SizeValues) -> RegionCode:
        code, first = super().code_for(sizes), len(self.inputs)
        results = {
            access.buffer.position - first: access.buffer
            for step in code.steps
            for access in step.accesses
            if access.buffer.storage is Storage.ARRAY
        }
        if all(results[position].dtype == INT64 for position in self._lent):
            return code  # it has been through here before
        self.versions.remove(code)  # Ctrl-C must not leave it there half changed
        for position in self._lent:
            buffer, address = results[position], Buffer(INT64, 1, Storage.ARRAY, first + position)
            buffer.storage = Storage.TEMPORARY
            # This step comes last, so nothing else gets the buffer's place.
            locate = _locator().addresses["locate"]
            call = RoutineCall([Access(buffer, ())], [Access(address, ())], locate, [], None, 0)
            code.steps.append(call)
            code.routines[call] = Routine(locate, call.accesses, [])
        self.versions.append(code)
        return code

    def _allocators(self, sizes: SizeValues) -> Iterator[Callable[[], Array]]:
        for position, allocator in enumerate(super()._allocators(sizes)):
            yield partial(np.empty, (), INT64) if position in self._lent else allocator

    def __call__(self, arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        results = [*super().__call__(arrays, sizes)]
        if results[min(self._lent)].dtype != INT64:  # NumPy has taken over
            return results
        arena = self._arenas[-1]
        start = ctypes.addressof(ctypes.c_char.from_buffer(arena.data))
        for position in self._lent:
            number, offset = self.outputs[position], int(results[position]) - start
            shape, dtype = self.program.shapes[number], self.program.dtypes[number]
            results[position] = np.ndarray(shape, dtype, arena, offset)  # type: ignore[arg-type]
        return results


class OverwritingRegion(Region):
    """Elementwise work on vectors of known sizes, which writes into arrays that it is given."""

    def __init__(self, program: Program, sizes: SizeValues) -> None:
        super().__init__(program, [*program.instructions], program.parameters, program.results)
        self._sizes, self._arena = sizes, aligned_bytes(0)

    def can_overwrite(self, result_of: Mapping[int, int]) -> bool:
        """Whether the input at each of these positions can be the memory of that result too.

        A loop nest loads before it stores, so only a later one could read what has been replaced.
        """
        written = set[int]()
        for step in self.code_for(self._sizes).steps:
            if not isinstance(step, FusedKernel):
                return False
            for nest in step.all_nests:
                read = _positions([a for statement in nest.statements for a in statement.reads])
                if not written.isdisjoint(map(result_of.get, read)):
                    return False
                targets = _positions([statement.target for statement in nest.statements])
                written.update(position - len(self.inputs) for position in targets)
        return True

    def call_into(self, arrays: Sequence[Array], results: Sequence[Array]) -> Callable[[], int]:
        """The call, ready to be made. It runs no Python code, so no signal's handler either."""
        _, binding, _, run = self._bind(self._sizes)
        assert binding is not None
        if self._arena.size < binding.arena_bytes:
            self._arena = aligned_bytes(binding.arena_bytes)
        pool = self._pool.with_threads(binding.parts) if binding.parts > 1 else None
        return partial(run, binding.address, (self._arena, *arrays, *results), pool)


def _positions(accesses: Sequence[Access]) -> list[int]:
    return [a.buffer.position for a in accesses if a.buffer.storage is Storage.ARRAY]
