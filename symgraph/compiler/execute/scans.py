"""Scans (cumulative sums and products, recurrences) as native loops between regions."""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from symgraph.compiler.execute.arena import RECYCLED_BYTES, Recycler
from symgraph.compiler.llvm import machine, values
from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.values import INT64, POINTER, Type, Value
from symgraph.core.dtypes import FLOAT32, FLOAT64, Array, DType
from symgraph.core.program import Instruction, Program
from symgraph.ops.primitives.scans import CumProd, CumSum, LinearRecurrence
from symgraph.runtime.kernels import Kernel
from symgraph.runtime.size_values import SizeValues

_LANES = 8
SCAN_STEPS: dict[type, Callable[..., Value]] = {
    CumSum: lambda state, x: state + x,
    CumProd: lambda state, x: state * x,
    LinearRecurrence: lambda state, factor, term: factor * state + term,
}


def _function(kind: type, element: Type, reverse: bool, exclusive: bool) -> IRFunction:
    """A scan along the middle axis of `(blocks, length, width)`. Its state is float64."""
    function = IRFunction([INT64] * 3 + [POINTER] * (4 if kind is LinearRecurrence else 3))
    blocks, length, width, states, result, *inputs = function.parameters
    start = function.constant(int(kind is CumProd), values.FLOAT64)

    def step(state: Value, block: Value, count: Value, column: Value | int) -> Value:
        index = (block * length + (length - 1 - count if reverse else count)) * width + column
        vector = element.with_lanes(state.type.lanes)
        operands = [pointer.load(vector, index).convert(values.FLOAT64) for pointer in inputs]
        if kind is LinearRecurrence:  # the first factor is not used, even if it is NaN
            operands[0] = count.eq(0).select(0, operands[0])
        following = SCAN_STEPS[kind](state, *operands)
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
def _routine(kind: type, dtype: DType, reverse: bool, exclusive: bool) -> Any:
    function = _function(kind, Type.of(dtype), reverse, exclusive)
    library = machine.Library({"scan": function}, machine.host())
    types = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * (len(function.parameters) - 3)
    routine: Any = ctypes.CFUNCTYPE(None, *types)(library.addresses["scan"])
    routine.library = library  # keeps the code alive
    return routine


def scan_kernel(instruction: Instruction, program: Program) -> Kernel | None:
    """None unless the inputs and the output are all float32, or all float64."""
    op: Any = instruction.op
    dtype, *others = (program.dtypes[n] for n in (*instruction.inputs, *instruction.outputs))
    if dtype not in (FLOAT32, FLOAT64) or any(other != dtype for other in others):
        return None
    recycler = Recycler()
    routine = _routine(op.__class__, dtype, op.reverse, getattr(op, "exclusive", False))

    def run(arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        shape, axis = arrays[0].shape, op.axis
        blocks, width = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        make: Any = recycler if arrays[0].nbytes >= RECYCLED_BYTES else np.empty
        memory = [np.zeros(width), make(shape, dtype), *map(np.ascontiguousarray, arrays)]
        routine(blocks, shape[axis], width, *(array.ctypes.data for array in memory))
        return [memory[1]]

    return run
