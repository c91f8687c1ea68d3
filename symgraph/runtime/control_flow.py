"""Running the ops that hold subgraphs. Each body has a plan of its own, on the same back end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.registry import register_in
from symgraph.ops.control_flow import IfCond, Scan, While
from symgraph.runtime.kernels import Backend, Kernel
from symgraph.runtime.plan import Instruction, Plan, Subplan
from symgraph.runtime.size_values import SizeValues

CONTROL_FLOW: dict[type, Callable[[Instruction, Plan, Backend], Kernel]] = {}
_UNUSED = np.empty(0)


class _Body:
    def __init__(self, subplan: Subplan, backend: Backend) -> None:
        self.subplan, self.run = subplan, backend(subplan.plan)

    def sizes(self, outer: SizeValues) -> SizeValues:
        """Checks the body's conditions, which matter only if it runs."""
        inner: SizeValues | None = outer.cache.get(self)
        if inner is None:
            inner = outer.cache[self] = outer.within(self.subplan.plan)
        return inner

    def __call__(self, parameters: Sequence[Array], sizes: SizeValues) -> Sequence[Array]:
        return self.run([parameters[position] for position in self.subplan.parameters], sizes)


def _contiguous(arrays: list[Array]) -> list[Array]:
    """Once, or compiled code would copy a transposed array at every step."""
    return [np.asarray(array, order="C") for array in arrays]


@register_in(CONTROL_FLOW, Scan)
def scan(instruction: Instruction, plan: Plan, backend: Backend) -> Kernel:
    op: Any = instruction.op
    [subplan] = plan.subplans[instruction.outputs]
    body, count, sequences = _Body(subplan, backend), op.carry_count, op.sequence_positions
    first_history = len(instruction.outputs) - count
    histories = [p for p in range(count) if instruction.outputs[first_history + p] in plan.used]

    def run(arrays: list[Array], sizes: SizeValues) -> list[Array]:
        outputs = [_UNUSED] * len(instruction.outputs)
        for position in (*subplan.results[count:], *(first_history + p for p in histories)):
            number = instruction.outputs[position]
            outputs[position] = np.empty(sizes.shape(plan.shapes[number]), plan.dtypes[number])
        arrays, steps = _contiguous(arrays), range(sizes(op.length))
        parameters, inner = arrays.copy(), body.sizes(sizes) if steps else sizes
        for step in reversed(steps) if op.reverse else steps:
            for position in histories:
                outputs[first_history + position][step] = parameters[position]
            for position in sequences:
                parameters[position] = arrays[position][step, ...]
            results = body(parameters, inner)
            parameters[:count] = results[:count]
            for position, result in zip(subplan.results[count:], results[count:], strict=True):
                outputs[position][step] = result
        outputs[:count] = parameters[:count] if steps else map(np.array, parameters[:count])
        return outputs

    return run


@register_in(CONTROL_FLOW, While)
def while_loop(instruction: Instruction, plan: Plan, backend: Backend) -> Kernel:
    op: Any = instruction.op
    condition, body = (_Body(subplan, backend) for subplan in plan.subplans[instruction.outputs])
    count, outputs = op.carry_count, instruction.outputs
    first_history = len(outputs) - count
    histories = [p for p in range(count) if outputs[first_history + p] in plan.used]
    stacked = body.subplan.results[count:]

    def run(arrays: list[Array], sizes: SizeValues) -> list[Array]:
        rows: dict[int, list[Array]] = {
            p: [] for p in (*stacked, *(first_history + p for p in histories))
        }
        parameters, steps = _contiguous(arrays), 0
        while condition(parameters, condition.sizes(sizes))[0]:
            for position in histories:
                rows[first_history + position].append(parameters[position])
            results = body(parameters, body.sizes(sizes))
            parameters[:count], steps = results[:count], steps + 1
            for position, result in zip(stacked, results[count:], strict=True):
                rows[position].append(result)
        sizes.match(plan.shapes[outputs[-1]][:1], (steps,), "the number of steps")
        sizes.check_conditions()
        results = [*map(np.array, parameters[:count]), *[_UNUSED] * (len(outputs) - count)]
        for position, items in rows.items():
            number = outputs[position]
            results[position] = np.array(items, plan.dtypes[number]).reshape(
                sizes.shape(plan.shapes[number])
            )
        return results

    return run


@register_in(CONTROL_FLOW, IfCond)
def if_cond(instruction: Instruction, plan: Plan, backend: Backend) -> Kernel:
    branches = [_Body(subplan, backend) for subplan in plan.subplans[instruction.outputs]]

    def run(arrays: list[Array], sizes: SizeValues) -> list[Array]:
        branch, outputs = branches[0 if arrays[0] else 1], [_UNUSED] * len(instruction.outputs)
        results = branch(arrays[1:], branch.sizes(sizes))
        for position, result in zip(branch.subplan.results, results, strict=True):
            sizes.match(
                plan.shapes[instruction.outputs[position]], result.shape, "the branch's result"
            )
            outputs[position] = result
        sizes.check_conditions()
        return outputs

    return run
