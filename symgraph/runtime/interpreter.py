"""Running a program of primitives in NumPy, reusing each array at its last use."""

from collections.abc import Iterable, Sequence
from contextvars import copy_context
from dataclasses import replace
from typing import Any

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.journal import without_collection
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program, evaluate
from symgraph.ops.primitives.views import Permute, Reshape
from symgraph.runtime.control_flow import CONTROL_FLOW
from symgraph.runtime.kernels import Backend, Kernel, numpy_kernel, plain_ufunc, ufunc_kernel
from symgraph.runtime.size_values import SizeValues
from symgraph.transforms.unpacking import unpacked


class Block(DynamicCustomOp):
    """Stands for instructions that run as one kernel, which returns fresh arrays."""

    def __init__(self, kernel: Kernel, op: Any = None) -> None:
        """`op` is the one op that it replaces, if there is only one."""
        self.kernel, self.op = kernel, op

    def blame(self, error: BaseException, *, is_backward: bool = False) -> None:
        """The kernel does that itself."""


def kernel_for(instruction: Instruction, program: Program, backend: Backend) -> Kernel:
    op = instruction.op
    if isinstance(op, Block):
        return op.kernel
    if op.bodies:
        return CONTROL_FLOW[type(op)](instruction, program, backend)
    return numpy_kernel(instruction, program)


class Interpreter:
    """Holds nothing of a run, so any number of threads can use it at once."""

    @without_collection
    def __init__(
        self,
        program: Program,
        work: Sequence[Instruction] | None = None,
        backend: Backend | None = None,
    ) -> None:
        """`work` is the program's instructions with some in blocks; `backend` runs its bodies."""
        program = unpacked(program) if work is None else program
        self._has_late_sizes = bool(program.found_sizes)
        self.program = program if work is None else replace(program, instructions=work)
        self.kernels: list[Kernel] = []
        dtypes, shapes, steps = program.dtypes, program.shapes, self.program.instructions
        ufuncs = {kind: plain_ufunc(kind) for kind in self.program.kinds}
        sharing: dict[int, set[int]] = {}  # for each view, the live values in the same array
        whole: set[int] = set()  # values that cover, once, all of an array that the run made
        for instruction, dying in zip(steps, self.program.last_uses, strict=True):
            op, inputs, outputs = instruction
            ufunc, y = ufuncs[type(op)], outputs[0]
            if not op.returns_view:
                whole.update(outputs)
            else:
                sharing[y] = sharing.setdefault(inputs[0], {inputs[0]})
                sharing[y].add(y)
                if inputs[0] in whole and type(op) in (Reshape, Permute):
                    whole.add(y)
            for x in sharing.keys() & dying if sharing else ():
                sharing[x].remove(x)
            if ufunc is None:
                self.kernels.append(kernel_for(instruction, program, backend or Interpreter))
                continue
            position = None
            for x in dying:
                is_free = x in whole and x != y and not (sharing and sharing.get(x))
                if is_free and shapes[x] and shapes[x] == shapes[y] and dtypes[x] == dtypes[y]:
                    position = inputs.index(x)
                    break
            self.kernels.append(ufunc_kernel(ufunc, position))

        # A result belongs to the caller, so it shares memory with nothing else.
        self._copies: list[bool | None] = []
        for number in program.results:
            self._copies.append(None if number in whole else True)
            whole -= sharing.get(number) or {number}

    def __call__(self, arguments: list[Array], sizes: SizeValues) -> list[Array]:
        sizes = sizes.branch() if self._has_late_sizes else sizes
        # In a context of its own, so that not even Ctrl-C leaves NumPy's error state changed.
        return copy_context().run(self._run, arguments, sizes)

    def _run(self, arguments: list[Array], sizes: SizeValues) -> list[Array]:
        kernels, as_array = iter(self.kernels), np.asarray  # one for each instruction in turn

        def apply(instruction: Instruction, arrays: list[Array]) -> Iterable[Array]:
            try:
                return map(as_array, next(kernels)(arrays, sizes))
            except Exception as error:
                if not instruction.op.bodies:
                    instruction.op.blame(error)
                raise

        # NaNs and infinities are values here, as in compiled code; a masked one is no fault.
        with np.errstate(all="ignore"):
            results = evaluate(self.program, arguments, apply)
        pairs = zip(results, self._copies, strict=True)
        return [np.array(result, copy=copy, order="C") for result, copy in pairs]
