"""Running a plan step by step, freeing or reusing each array at its last use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.journal import LOCK, collection_paused
from symgraph.core.op import DynamicCustomOp
from symgraph.ops.primitives.views import Permute, Reshape
from symgraph.runtime.control_flow import CONTROL_FLOW
from symgraph.runtime.kernels import (
    Backend,
    Kernel,
    can_write_in_place,
    in_place_kernel,
    numpy_kernel,
)
from symgraph.runtime.plan import Instruction, Plan
from symgraph.runtime.size_values import SizeValues


class Block(NamedTuple):
    """Several instructions that run as one kernel, which returns fresh arrays."""

    kernel: Kernel
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    op: DynamicCustomOp | None = None
    """The op, if there is only one."""


class _Step(NamedTuple):
    kernel: Kernel
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    freed: list[int]
    op: DynamicCustomOp | None


def kernel_for(instruction: Instruction, plan: Plan, backend: Backend) -> Kernel:
    if type(instruction.op) in CONTROL_FLOW:
        return CONTROL_FLOW[type(instruction.op)](instruction, plan, backend)
    return numpy_kernel(instruction, plan)


class Interpreter:
    """Holds nothing of a run, so any number of threads can use it at once."""

    def __init__(
        self,
        plan: Plan,
        work: Sequence[Instruction | Block] | None = None,
        backend: Backend | None = None,
    ) -> None:
        """`backend` runs the bodies of loops and branches; by default, an interpreter."""
        self._backend = backend or Interpreter
        self.plan, self.arguments = plan, plan.arguments
        self.work = plan.instructions if work is None else work
        with LOCK, collection_paused():
            self._schedule(plan, self.work)

    def _schedule(self, plan: Plan, work: Sequence[Instruction | Block]) -> None:
        self._initial: list[Any] = [plan.constants.get(n) for n in range(len(plan.dtypes))]

        owner: dict[int, int] = {}  # the value made by this run whose memory each value is in
        whole: set[int] = set()  # values that cover all of that memory, once
        last_use: dict[int, int] = {}
        for index, item in enumerate(work):
            for number in (*item.inputs, *item.outputs):
                last_use[number] = index
            if isinstance(item, Block) or not item.op.returns_view:
                owner.update(zip(item.outputs, item.outputs, strict=True))
                whole.update(item.outputs)
            elif item.inputs[0] in owner:
                owner[item.outputs[0]] = owner[item.inputs[0]]
                if type(item.op) in (Reshape, Permute) and item.inputs[0] in whole:
                    whole.add(item.outputs[0])
        last_use.update(dict.fromkeys(plan.results, len(work)))
        memory_last_use: dict[int, int] = {}
        for number, memory in owner.items():
            memory_last_use[memory] = max(memory_last_use.get(memory, 0), last_use[number])

        self._steps = []
        for index, item in enumerate(work):
            freed = [n for n in (*item.inputs, *item.outputs) if last_use[n] == index]
            if isinstance(item, Block):
                self._steps.append(_Step(*item[:3], freed, None))
                continue
            dying = [n for n in item.inputs if n in whole and memory_last_use[owner[n]] == index]
            kernel = self._kernel(item, dying)
            self._steps.append(_Step(kernel, item.inputs, item.outputs, freed, item.op))

        # A result belongs to the caller, so it shares memory with nothing else.
        given_away: set[int] = set()
        self._results = []
        for number in plan.results:
            is_free = number in whole and owner[number] not in given_away
            self._results.append((number, None if is_free else True))
            if is_free:
                given_away.add(owner[number])

    def _kernel(self, instruction: Instruction, dying: list[int]) -> Kernel:
        dtypes, shapes, output = self.plan.dtypes, self.plan.shapes, instruction.outputs[0]
        if dying and shapes[output] and can_write_in_place(instruction.op):
            for number in dying:
                if (dtypes[number], shapes[number]) == (dtypes[output], shapes[output]):
                    return in_place_kernel(instruction.op, instruction.inputs.index(number))
        return kernel_for(instruction, self.plan, self._backend)

    def __call__(self, arguments: list[Array], sizes: SizeValues) -> list[Array]:
        values = self._initial.copy()
        for number, array in zip(self.arguments, arguments, strict=True):
            values[number] = array
        if self.plan.has_late_sizes:
            sizes = sizes.branch()
        # NaNs and infinities are values here, as in compiled code; a masked one is no fault.
        with np.errstate(all="ignore"):
            for kernel, inputs, outputs, freed, op in self._steps:
                try:
                    results = kernel([values[number] for number in inputs], sizes)
                except Exception as error:
                    if op is not None and type(op) not in CONTROL_FLOW:
                        op.blame(error)
                    raise
                for position, number in enumerate(outputs):
                    values[number] = np.asarray(results[position])
                del results
                for number in freed:
                    values[number] = None
        return [np.array(values[number], copy=copy, order="C") for number, copy in self._results]
