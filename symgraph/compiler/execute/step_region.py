"""The region of a training step, in which gradients take the place of spent activations."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import numpy as np

from symgraph.compiler.codegen.machine_code import RegionCode
from symgraph.compiler.execute.arena import aligned_bytes, packed_offsets
from symgraph.compiler.execute.region import Region
from symgraph.compiler.ir.expressions import Buffer, Storage, nominal
from symgraph.core.dtypes import Array, DType
from symgraph.core.program import Program
from symgraph.runtime.size_values import SizeValues

_LARGE_BYTES = 256 << 10


class StepRegion(Region):
    """Its large temporaries, and its results at the positions `lent`, share one block of memory.

    Those results hold only until the next call, so calls must take turns.
    """

    def __init__(self, program: Program, lent: Collection[int]) -> None:
        super().__init__(program, [*program.instructions], program.parameters, program.results)
        self._lent, self._block = lent, aligned_bytes(0)

    def code_for(self, sizes: SizeValues) -> RegionCode:
        is_new = not any(code.suits(sizes) for code in self.versions)
        versions, self.versions = self.versions, [*self.versions]
        try:
            code = super().code_for(sizes)
        finally:  # Ctrl-C must not leave code there that is only half changed
            self.versions = versions
        if is_new:
            for buffer in _lifetimes(code):  # as arrays of the call, they can lie anywhere
                is_large = nominal(buffer.size) * buffer.dtype.itemsize >= _LARGE_BYTES
                if buffer.storage is Storage.TEMPORARY and is_large:
                    buffer.storage, buffer.position = Storage.ARRAY, code.array_count
                    code.array_count += 1
            versions.append(code)
        return code

    def _allocators(self, sizes: SizeValues) -> Iterator[Callable[[], Array]]:
        code, count = self.code_for(sizes), len(self.outputs)
        allocators, shared = dict(enumerate(super()._allocators(sizes))), {}
        for buffer, (first, last) in _lifetimes(code).items():
            position = buffer.position - len(self.inputs)
            if buffer.storage is Storage.ARRAY and (position >= count or position in self._lent):
                last = len(code.steps) if position < count else last
                shared[position] = buffer.dtype, sizes(buffer.size), first, last
        lifetimes = [(t.itemsize * size, first, last) for t, size, first, last in shared.values()]
        offsets, total = packed_offsets(lifetimes)
        if self._block.size < total:
            self._block = aligned_bytes(total)
        for (position, (dtype, size, *_)), offset in zip(shared.items(), offsets, strict=True):
            is_lent = position < count
            shape = sizes.shape(self.program.shapes[self.outputs[position]]) if is_lent else (size,)
            allocators[position] = partial(self._view, shape, dtype, offset)
        return map(allocators.__getitem__, range(len(allocators)))

    def _view(self, shape: tuple[int, ...], dtype: DType, offset: int) -> Array:
        return np.ndarray(shape, dtype, self._block, offset)

    def __call__(self, arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        return super().__call__(arrays, sizes)[: len(self.outputs)]


def _lifetimes(code: RegionCode) -> dict[Buffer, tuple[int, int]]:
    """The first and the last step that uses each buffer."""
    found: dict[Buffer, tuple[int, int]] = {}
    for index, step in enumerate(code.steps):
        for access in step.accesses:
            found[access.buffer] = found.get(access.buffer, (index,))[0], index
    return found
