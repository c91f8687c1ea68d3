"""Running a plan one primitive at a time, for tools that look at each."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from symgraph.core.arguments import bool_argument
from symgraph.core.dtypes import Array
from symgraph.core.graph import Graph
from symgraph.core.variable import Feeds, SDVariable
from symgraph.runtime.function import Function, with_stored
from symgraph.runtime.interpreter import Interpreter, kernel_for
from symgraph.runtime.plan import Instruction, Plan
from symgraph.runtime.planner import make_plan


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

        prepared, arrays, sizes = Function(graph, planning).checked(feeds)
        self.plan, self.sizes = prepared.plan, sizes.branch()
        self.leaves = dict(zip(self.plan.arguments, with_stored(arrays, self.plan), strict=True))
        self._kernels = [
            kernel_for(item, self.plan, Interpreter) for item in self.plan.instructions
        ]

    def __iter__(self) -> Iterator[Executed]:
        values: dict[int, Any] = self.plan.constants | self.leaves
        last_user = {number: item for item in self.plan.instructions for number in item.inputs}
        for instruction, kernel in zip(self.plan.instructions, self._kernels, strict=True):
            inputs = [values[number] for number in instruction.inputs]
            with instruction.op.blamed(), np.errstate(all="ignore"):
                began = time.perf_counter()
                results = kernel(inputs, self.sizes)
                seconds = time.perf_counter() - began
            outputs = [*map(np.asarray, results)]
            values.update(zip(instruction.outputs, outputs, strict=True))
            for number in instruction.inputs:
                if last_user[number] is instruction:
                    values.pop(number, None)
            yield Executed(instruction, inputs, outputs, seconds)
