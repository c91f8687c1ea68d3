"""A region that updates arrays in place."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from symgraph.compiler.execute.arena import aligned_bytes
from symgraph.compiler.execute.region import Region
from symgraph.compiler.ir.expressions import Access, Storage
from symgraph.compiler.schedule.buffers import FusedKernel
from symgraph.core.dtypes import Array
from symgraph.core.program import Program
from symgraph.runtime.size_values import SizeValues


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
        call = self._bind(self._sizes)
        binding, run = call.binding, call.run
        assert binding is not None
        if self._arena.size < binding.arena_bytes:
            self._arena = aligned_bytes(binding.arena_bytes)
        pool = self._pool.with_threads(binding.parts) if binding.parts > 1 else None
        return partial(run, binding.address, (self._arena, *arrays, *results), pool)


def _positions(accesses: Sequence[Access]) -> list[int]:
    return [a.buffer.position for a in accesses if a.buffer.storage is Storage.ARRAY]
