"""Running a plan one primitive at a time, for tools that look at each."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from symgraph.core.arguments import bool_argument
from symgraph.core.dtypes import Array
from symgraph.core.graph import Graph
from symgraph.core.program import Instruction, evaluate
from symgraph.core.variable import Feeds, SDVariable
from symgraph.runtime.function import Function
from symgraph.runtime.interpreter import Interpreter, kernel_for
from symgraph.transforms.planning import Plan, make_plan


class Executed(NamedTuple):
    instruction: Instruction
    inputs: list[Array]
    outputs: list[Array]
    seconds: float


class StepwiseRun:
    """What `sd.output` would compute. It changes no state, so it can be repeated."""

    def __init__(
        self,
        graph: Graph,
        feeds: Feeds | None,
        outputs: Sequence[SDVariable],
        training: bool,
        *,
        fold: bool,
    ) -> None:
        def planning(fed: Sequence[SDVariable]) -> tuple[Plan, list[str]]:
            return make_plan(graph, fed, outputs, training=bool_argument(training), fold=fold), []

        function = Function(graph, planning)
        prepared, arrays, sizes = function.checked(feeds)
        self.plan, self.sizes, program = prepared.plan, sizes.branch(), prepared.plan.program
        self._arguments = function.with_stored(arrays, self.plan)
        self._kernels = {i: kernel_for(i, program, Interpreter) for i in program.instructions}

    def __call__(self, observe: Callable[[Executed], None]) -> list[Array]:
        def apply(instruction: Instruction, inputs: list[Array]) -> list[Array]:
            with instruction.op.blamed(), np.errstate(all="ignore"):
                began = time.perf_counter()
                results = self._kernels[instruction](inputs, self.sizes)
                seconds = time.perf_counter() - began
            outputs = [*map(np.asarray, results)]
            observe(Executed(instruction, inputs, outputs, seconds))
            return outputs

        return evaluate(self.plan.program, self._arguments, apply)
