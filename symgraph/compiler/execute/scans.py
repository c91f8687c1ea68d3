"""Running sums, products and recurrences as native loops, which run between regions."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from symgraph.compiler.execute.arena import RECYCLED_BYTES, Recycler
from symgraph.compiler.llvm import machine, values
from symgraph.compiler.llvm.function import Function, Variable
from symgraph.compiler.llvm.values import INT64, POINTER, Type, Value
from symgraph.core.dtypes import FLOAT32, FLOAT64, Array, DType
from symgraph.ops.primitives.scans import CumProd, CumSum, LinearRecurrence
from symgraph.runtime.kernels import Kernel
from symgraph.runtime.plan import Instruction, Plan
from symgraph.runtime.size_values import SizeValues

_LANES = 8
_STEPS: dict[type, Callable[..., Value]] = {
    CumSum: lambda state, x: state + x,
    CumProd: lambda state, x: state * x,
    LinearRecurrence: lambda state, factor, term: factor * state + term,
}


def _function(kind: type, element: Type, reverse: bool, exclusive: bool) -> Function:
    """Over `(blocks, length, width)`. The state is float64, as in the interpreter."""
    function = Function([INT64] * 3 + [POINTER] * (4 if kind is LinearRecurrence else 3))
    blocks, length, width, states, result, *inputs = function.parameters
    start = function.constant(int(kind is CumProd), values.FLOAT64)

    def step(state: Value, block: Value, count: Value, column: Value | int) -> Value:
        index = (block * length + (length - 1 - count if reverse else count)) * width + column
        vector = element.with_lanes(state.type.lanes)
        operands = [pointer.load(vector, index).convert(values.FLOAT64) for pointer in inputs]
        if kind is LinearRecurrence:  # the first factor is not used, even if it is NaN
            operands[0] = count.eq(0).select(0, operands[0])
        following = _STEPS[kind](state, *operands)
        result.store((state if exclusive else following).convert(element), index)
        return following

    def columns(block: Value, count: Value, first: Value | int, stop: Value, lanes: int) -> None:
        wide = values.FLOAT64.with_lanes(lanes)
        with function.loop(first, stop, lanes) as column:
            before = count.eq(0).select(start.splat(lanes), states.load(wide, column))
            states.store(step(before, block, count, column), column)

    with function.loop(0, blocks) as block:
        with function.when(width.eq(1)):  # the state then fits in a register
            state = Variable(start)
            with function.loop(0, length) as count:
                state.set(step(state.get(), block, count, 0))
        with function.when(width > 1), function.loop(0, length) as count:
            columns(block, count, 0, width & -_LANES, _LANES)
            columns(block, count, width & -_LANES, width, 1)
    return function


@cache
def _routine(
    kind: type, dtype: DType, reverse: bool, exclusive: bool
) -> tuple[Any, machine.Library]:
    function = _function(kind, Type.of(dtype), reverse, exclusive)
    library = machine.Library({"running": function}, machine.host())
    types = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * (len(function.parameters) - 3)
    return ctypes.CFUNCTYPE(None, *types)(library.addresses["running"]), library


def running_kernel(instruction: Instruction, plan: Plan) -> Kernel | None:
    op: Any = instruction.op
    dtype = plan.dtypes[instruction.outputs[0]]
    is_uniform = all(plan.dtypes[number] == dtype for number in instruction.inputs)
    if type(op) not in _STEPS or dtype not in (FLOAT32, FLOAT64) or not is_uniform:
        return None
    kind: Any = type(op)
    recycler = Recycler()
    routine = _routine(kind, dtype, op.reverse, getattr(op, "exclusive", False))

    def run(arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        shape, axis = arrays[0].shape, op.axis
        blocks, width = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        make: Any = recycler if arrays[0].nbytes >= RECYCLED_BYTES else np.empty
        memory = [np.zeros(width), make(shape, dtype), *map(np.ascontiguousarray, arrays)]
        routine[0](blocks, shape[axis], width, *(array.ctypes.data for array in memory))
        return [memory[1]]

    return run
