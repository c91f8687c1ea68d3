"""Following one NaN or infinity from an output back to where it began."""

import linecache
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from symgraph.core.control_flow import ControlFlow
from symgraph.core.dtypes import Array, is_floating
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.origin import Line
from symgraph.core.variable import Feeds, SDVariable
from symgraph.debug.stepwise import Executed, StepwiseRun
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.runtime.function import Function
from symgraph.runtime.size_values import SizeValues
from symgraph.transforms.autodiff import masks
from symgraph.transforms.autodiff.cotangents import Cotangent
from symgraph.transforms.autodiff.exposure import Exposure, may_select
from symgraph.transforms.autodiff.gradients import sweep
from symgraph.transforms.planning import Plan, make_plan

Index: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, repr=False)
class NanOrigin:
    """Where a NaN or infinity began. Printing it tells the whole story."""

    variable: SDVariable
    """The input that holds it, or the output of the user's op that made it."""
    op: DynamicCustomOp | None
    """That op, which is the forward one if `in_gradient`; None for an input."""
    in_gradient: bool
    line: Line
    value: float
    cause: str
    output: SDVariable
    """The output that it reaches."""

    def __repr__(self) -> str:
        place = self.variable.describe()
        if self.op is not None:
            prefix = "the gradient of " if self.in_gradient else ""
            place = f"{prefix}{self.op.describe()} -> {self.variable.name!r}"
        lines = [f"{self.value} began in {place}", f"  {self.cause}", f"  at {self.line}"]
        if code := linecache.getline(*self.line).strip():
            lines.append(f"    {code}")
        return "\n".join([*lines, f"  and reaches the output {self.output.name!r}"])


def _first_bad(
    arrays: Sequence[Array], allowed: Sequence[Array | bool]
) -> tuple[int, Index] | None:
    """Which array holds a bad element among those allowed, and where. NaNs come first."""
    for is_bad in (np.isnan, np.isinf):
        for position, (array, mask) in enumerate(zip(arrays, allowed, strict=True)):
            if is_floating(array.dtype) and (bad := is_bad(array) & mask).any():
                return position, tuple(map(int, np.unravel_index(bad.argmax(), bad.shape)))
    return None


def _contributors(step: Executed, index: Index, sizes: SizeValues) -> list[Array | bool]:
    """The elements of each input that go into one element of the output, by the gradient masks."""
    op = step.instruction.op
    if len(step.outputs) > 1 or not op.is_built_in or isinstance(op, ControlFlow):
        return [True] * len(step.inputs)
    element = np.zeros(step.outputs[0].shape, bool)
    element[index] = True
    if isinstance(op, Elementwise) and not may_select(op):
        shapes = [(1,) * (element.ndim - array.ndim) + array.shape for array in step.inputs]
        summed = [tuple(axis for axis, size in enumerate(s) if size == 1) for s in shapes]
        pairs = zip(summed, step.inputs, strict=True)
        return [np.reshape(element.any(axes), array.shape) for axes, array in pairs]
    graph, fixed = op.output.graph, op.with_sizes(sizes)

    def planning(fed: Sequence[SDVariable]) -> tuple[Plan, list[str]]:
        inputs, mask = [*map(graph.add_constant, step.inputs)], graph.add_constant(element)
        [output] = fixed.copy(inputs).join(graph)
        wrt = {x: Exposure.SINGULAR for x in inputs if is_floating(x.dtype)}
        found, _ = sweep(
            graph, wrt, [output], [Cotangent(mask.cast_to(output.dtype), mask, mask)], ()
        )
        kept = [part.mask if (part := found.get(x)) else None for x in inputs]
        results = [masks.uniform(output, True) if own is None else own for own in kept]
        return make_plan(graph, fed, results), [*map(str, range(len(inputs)))]

    try:
        return [*Function(graph, planning)().values()]
    except UnsupportedOperationError:
        return [True] * len(step.inputs)


def _cause(step: Executed, allowed: Sequence[Array | bool], index: Index) -> str:
    op, operands = step.instruction.op, []
    for variable, array, mask in zip(op.inputs, step.inputs, allowed, strict=True):
        used = array[np.broadcast_to(mask, array.shape)]
        name = f"{variable.name} = " if variable.graph.has(variable) and array.ndim else ""
        if used.size:
            operands.append(
                name + (str(used[0]) if used.size == 1 else f"{used.min()!s} to {used.max()!s}")
            )
    if not operands:
        return "as a number in the code"
    return f"from {op.opName}({', '.join(operands)})" + (f" at {list(index)}" if index else "")


def find_nan(
    graph: Graph, feeds: Feeds | None, outputs: Sequence[SDVariable], training: bool
) -> NanOrigin | None:
    run = StepwiseRun(graph, feeds, outputs, training, fold=False)
    plan, steps = run.plan, dict[int, Executed]()
    results = run(lambda step: steps.update(dict.fromkeys(step.instruction.outputs, step)))
    found = _first_bad(results[: len(outputs)], [True] * len(outputs))
    if found is None:
        return None
    position, index = found
    output, number, array = outputs[position], plan.program.results[position], results[position]
    while number in steps:
        step = steps[number]
        allowed = _contributors(step, index, run.sizes)
        found = _first_bad(step.inputs, allowed)
        if found is None or step.instruction.inputs[found[0]] in plan.program.constants:
            line, source, is_backward = step.instruction.op.derived_origin()
            assert source is not None
            value, cause = float(array[index]), _cause(step, allowed, index)
            return NanOrigin(source.output, source, is_backward, line, value, cause, output)
        position, index = found
        number, array = step.instruction.inputs[position], step.inputs[position]
    leaf = [*plan.fed, *plan.stored][plan.program.parameters.index(number)]
    cause = f"in its {'feed' if leaf in plan.fed else 'stored value'}, at {list(index)}"
    return NanOrigin(leaf, None, False, leaf.line, float(array[index]), cause, output)
