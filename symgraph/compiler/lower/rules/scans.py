"""Cumulative sums, products and recurrences: routines, since they do not fuse."""

import math
from collections.abc import Callable
from typing import Any

from symgraph.compiler.ir.calls import new_routine
from symgraph.compiler.ir.expressions import Expression
from symgraph.compiler.llvm import values
from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.math.logarithm import log_add_exp
from symgraph.compiler.llvm.values import INT64, POINTER, Type, Value
from symgraph.compiler.lower.lowering import Lowering, Output, lowers
from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, FLOAT64, DType
from symgraph.ops.primitives.scans import CumProd, CumSum, LinearRecurrence, LogCumSumExp

_LANES = 8
_STARTS: dict[type, float] = {CumProd: 1, LogCumSumExp: -math.inf}
_STEPS: dict[type, Callable[..., Value]] = {
    CumSum: lambda state, x: state + x,
    CumProd: lambda state, x: state * x,
    LogCumSumExp: log_add_exp,
    LinearRecurrence: lambda state, factor, term: factor * state + term,
}


def _function(kind: type, element: Type, reverse: bool, exclusive: bool) -> IRFunction:
    """A scan along the middle axis of `(blocks, length, width)`. Its state is float64."""
    function = new_routine()
    table, extents, blocks = function.parameters
    length, width = extents.load(INT64, 0), extents.load(INT64, 1)
    operand_count = 4 if kind is LinearRecurrence else 3
    *inputs, result, states = (table.load(POINTER, position) for position in range(operand_count))
    start = function.constant(_STARTS.get(kind, 0), values.FLOAT64)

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


def _has_one_float_dtype(op: object, dtypes: list[DType]) -> bool:
    return set(dtypes) in ({FLOAT32}, {FLOAT64})


@lowers(*_STEPS, accepts=_has_one_float_dtype)
def scan(lowering: Lowering, op: Any, output: Output, *inputs: int) -> Expression:
    shape, dtype = output
    length, width = shape[op.axis], sizes.product(shape[op.axis + 1 :])
    [result] = lowering.call(
        _function(type(op), Type.of(dtype), op.reverse, getattr(op, "exclusive", False)),
        inputs,
        [output],
        extents=[length, width],
        scratch=[Output((width,), FLOAT64)],
        units=sizes.product(shape[: op.axis]),
        cycles=length * width * (50 if type(op) is LogCumSumExp else 1),
    )
    return result
