"""Running loops and branches. Their bodies run on the same back end."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.program import Instruction, Program
from symgraph.core.registry import register_in
from symgraph.ops.control_flow import IfCond, Scan, While
from symgraph.runtime.kernels import Backend, Kernel
from symgraph.runtime.size_values import SizeValues

CONTROL_FLOW: dict[type, Callable[[Instruction, Program, Backend], Kernel]] = {}
_UNUSED = np.empty(0)


class _Body:
    def __init__(self, program: Program, backend: Backend) -> None:
        self._read = [p for p, number in enumerate(program.parameters) if number in program.used]
        self.program = program.changed(parameters=tuple(program.parameters[p] for p in self._read))
        self._run = backend(self.program)

    def sizes(self, outer: SizeValues) -> SizeValues:
        """Checks the body's conditions, which matter only if it runs."""
        inner: SizeValues | None = outer.cache.get(self)
        if inner is None:
            inner = outer.cache[self] = outer.within(self.program)
        return inner

    def __call__(self, parameters: Sequence[Array], sizes: SizeValues) -> Sequence[Array]:
        return self._run([parameters[position] for position in self._read], sizes)


def _contiguous(arrays: list[Array]) -> list[Array]:
    """Once, or compiled code would copy a transposed array at every step."""
    return [np.asarray(array, order="C") for array in arrays]


@register_in(CONTROL_FLOW, Scan)
def scan(instruction: Instruction, program: Program, backend: Backend) -> Kernel:
    op: Any = instruction.op
    body, count, sequences = _Body(op.bodies[0], backend), op.carry_count, op.sequence_positions
    first_history = len(instruction.outputs) - count
    histories = [p for p in range(count) if instruction.outputs[first_history + p] in program.used]

    def run(arrays: list[Array], sizes: SizeValues) -> list[Array]:
        outputs = [_UNUSED] * len(instruction.outputs)
        for position in (*range(count, first_history), *(first_history + p for p in histories)):
            number = instruction.outputs[position]
            outputs[position] = np.empty(
                sizes.shape(program.shapes[number]), program.dtypes[number]
            )
        arrays, steps = _contiguous(arrays), range(sizes(op.length))
        parameters, inner = arrays.copy(), body.sizes(sizes) if steps else sizes
        for step in reversed(steps) if op.reverse else steps:
            for position in histories:
                outputs[first_history + position][step] = parameters[position]
            for position in sequences:
                parameters[position] = arrays[position][step, ...]
            results = body(parameters, inner)
            parameters[:count] = results[:count]
            for position, result in enumerate(results[count:], count):
                outputs[position][step] = result
        outputs[:count] = parameters[:count] if steps else map(np.array, parameters[:count])
        return outputs

    return run


@register_in(CONTROL_FLOW, While)
def while_loop(instruction: Instruction, program: Program, backend: Backend) -> Kernel:
    op: Any = instruction.op
    condition, body = (_Body(body, backend) for body in op.bodies)
    count, outputs = op.carry_count, instruction.outputs
    first_history = len(outputs) - count
    histories = [p for p in range(count) if outputs[first_history + p] in program.used]
    stacked = range(count, first_history)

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
        sizes.match(program.shapes[outputs[-1]][:1], (steps,), "the number of steps")
        sizes.check_conditions()
        results = [*map(np.array, parameters[:count]), *[_UNUSED] * (len(outputs) - count)]
        for position, items in rows.items():
            number = outputs[position]
            results[position] = np.array(items, program.dtypes[number]).reshape(
                sizes.shape(program.shapes[number])
            )
        return results

    return run


@register_in(CONTROL_FLOW, IfCond)
def if_cond(instruction: Instruction, program: Program, backend: Backend) -> Kernel:
    branches = [_Body(body, backend) for body in instruction.op.bodies]

    def run(arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        branch = branches[0 if arrays[0] else 1]
        outputs = branch(arrays[1:], branch.sizes(sizes))
        for number, result in zip(instruction.outputs, outputs, strict=True):
            sizes.match(program.shapes[number], result.shape, "the branch's result")
        sizes.check_conditions()
        return outputs

    return run
