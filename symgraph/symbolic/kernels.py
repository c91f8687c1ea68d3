"""Primitives on object arrays of SymPy expressions."""

import math
from collections.abc import Sequence
from functools import partial, singledispatch
from typing import Any

import numpy as np
import sympy

from symgraph.core.control_flow import ControlFlow
from symgraph.core.dtypes import BOOL, Array
from symgraph.core.op import DynamicCustomOp
from symgraph.ops.composites.random import Sampler
from symgraph.ops.primitives.beta import PolygammaDifference
from symgraph.ops.primitives.elementwise import Cast, Elementwise, Where
from symgraph.ops.primitives.fourier import FourierTransform
from symgraph.ops.primitives.functions import LogGamma, Polygamma
from symgraph.ops.primitives.indexing import (
    CheckIndex,
    ScatterAlong,
    ScatterMax,
    ScatterMin,
    ScatterProd,
    TakeAlong,
    checked_positions,
)
from symgraph.ops.primitives.linear_algebra import MatrixOp
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.reductions import OverAxes, Unbroadcast
from symgraph.ops.primitives.scans import CumSum, Cumulative, LinearRecurrence, LogCumSumExp
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.ops.primitives.views import Concat, Pad, View
from symgraph.ops.primitives.windows import Overlap
from symgraph.symbolic import elements, linear_algebra
from symgraph.symbolic.atoms import known_shape, named_function, number, numbers
from symgraph.symbolic.elements import as_number, as_truth


def each(formula: elements.Formula, *arrays: Array) -> Array:
    # SymPy's own float arithmetic may set the flags that NumPy checks after a loop.
    with np.errstate(all="ignore"):
        return np.asarray(np.frompyfunc(formula, len(arrays), 1)(*arrays), object)


def apply(op: DynamicCustomOp, inputs: Sequence[Array]) -> list[Array]:
    """The op's outputs: truth values where the dtype is bool, and expressions elsewhere."""
    if isinstance(op, MatrixOp) and type(op) in linear_algebra.METHODS:
        results = linear_algebra.apply(op, *(each(as_number, array) for array in inputs))
    else:
        result = _known(op, inputs) if op.is_built_in else None
        results = _named(op, inputs) if result is None else [np.asarray(result, object)]
    pairs = zip(op.outputs, results, strict=True)
    return [each(as_truth if v.dtype == BOOL else as_number, array) for v, array in pairs]


def _known(op: DynamicCustomOp, inputs: Sequence[Array]) -> Any:
    if isinstance(op, View | Concat):
        if any(variable.dtype != op.output.dtype for variable in op.inputs):
            inputs = [each(as_number, array) for array in inputs]
        # Moving positions, not objects, is safe for kernels that work with strides.
        pool = np.concatenate([array.ravel() for array in inputs])
        starts = np.cumsum([0, *(array.size for array in inputs)])
        places = [
            s + np.arange(x.size).reshape(x.shape) for s, x in zip(starts, inputs, strict=False)
        ]
        return pool[op.exec(*map(np.asarray, places))[0]]
    if isinstance(op, Where):
        return each(lambda c, a, b: _choose(op, c, a, b), *inputs)
    if type(op) in elements.ON_TRUTHS and op.output.dtype == BOOL:
        return each(elements.ON_TRUTHS[type(op)], *inputs)
    if isinstance(op, Cast) and op.dtype == BOOL:
        return inputs[0]
    inputs = [each(as_number, array) for array in inputs]
    if type(op) in elements.ON_NUMBERS:
        return each(elements.ON_NUMBERS[type(op)], *inputs)
    return _kernel(op, *inputs)


def _choose(op: Where, condition: Any, a: Any, b: Any) -> Any:
    if op.output.dtype == BOOL:
        return (condition & a) | (~condition & b)
    return sympy.Piecewise((as_number(a), condition), (as_number(b), True))


def _named(op: DynamicCustomOp, inputs: Sequence[Array]) -> list[Array]:
    """An undefined function for each element, of all inputs and the op's numeric arguments."""
    inputs = [each(as_number, array) for array in inputs]
    settings = [as_number(number(value)) for value in (*op.iArgs, *op.tArgs, *op.bArgs)]
    details: list[object] = [*op.sArgs, *map(str, op.dArgs)]
    if isinstance(op, Elementwise | Sampler):
        function = named_function(op.opName, details=details)
        return [each(lambda *terms: function(*terms, *settings), *inputs)]
    if isinstance(op, ControlFlow):
        details.append(op.output.name)  # the arguments say nothing of its body
    if sum(array.ndim for array in inputs) > 1:
        details += [array.shape for array in inputs]
    arguments = [*(term for array in inputs for term in array.flat), *settings]
    results = [np.empty(known_shape(output), object) for output in op.outputs]
    for position, result in enumerate(results):
        prefix = (position,) if len(results) > 1 else ()
        for index in np.ndindex(result.shape):
            result[index] = named_function(op.opName, prefix + index, details)(*arguments)
    return results


@singledispatch
def _kernel(op: DynamicCustomOp, *inputs: Array) -> Any:
    """The op's one result, or None if it has no formula."""
    return None


@_kernel.register
def _scalar(op: Scalar) -> Any:
    with np.errstate(over="ignore"):
        stored = op.exec()[0][()]
    is_rounded = op.dtype.kind == "f" and np.isfinite(stored) and stored.item() != op.value
    return number(op.value if is_rounded else stored)


@_kernel.register
def _arange(op: Arange) -> Any:
    return numbers(np.arange(op.length))


@_kernel.register
def _cast(op: Cast, x: Array) -> Any:
    return each(elements.truncate, x) if op.arg().dtype.kind == "f" != op.dtype.kind else x


@_kernel.register
def _gamma_difference(op: PolygammaDifference, x: Array, step: Array) -> Any:
    polygamma = partial(sympy.polygamma, op.order)
    return each(lambda start, more: polygamma(start + more) - polygamma(start), x, step)


@_kernel.register
def _gamma(op: LogGamma | Polygamma, x: Array) -> Any:
    def formula(term: Any) -> Any:
        if term.is_infinite or (term.is_Integer and term <= 0):  # SymPy's poles have no sign
            return number(op.function(np.array(float(term)))[()])
        # At a large number, SymPy would work out a factorial or a harmonic sum exactly.
        evaluate = not term.is_Rational or bool(abs(term) <= 20)
        if isinstance(op, Polygamma):
            return sympy.polygamma(op.order, term, evaluate=evaluate)
        # Below 0, SymPy's function is complex, and its real part is log|gamma|.
        value = sympy.loggamma(term, evaluate=evaluate)
        return value if term.is_positive else sympy.re(value, evaluate=False)

    return each(formula, x)


@_kernel.register
def _product(op: MatMul | Contract, left: Array, right: Array) -> Any:
    return op.exec(left, right)[0]


@_kernel.register
def _pad(op: Pad, x: Array) -> Any:
    result = np.full(op.shape, as_number(number(op.fill_as(op.output.dtype)[()])), object)
    result[op.key(x.shape)] = x
    return result


@_kernel.register
def _reduce(op: OverAxes, x: Array) -> Any:
    if type(op) not in elements.REDUCTIONS:
        return None
    shape = known_shape(op.output)
    moved = np.moveaxis(x, op.axes, range(-len(op.axes), 0))
    rows = moved.reshape(math.prod(shape), math.prod(x.shape[axis] for axis in op.axes))
    return np.array([elements.REDUCTIONS[type(op)](*row) for row in rows], object).reshape(shape)


@_kernel.register
def _unbroadcast(op: Unbroadcast, x: Array) -> Any:
    axes = tuple(axis for axis, size in enumerate(op.shape) if size != x.shape[axis])
    return x.sum(axes, keepdims=True)


@_kernel.register
def _cumulative(op: Cumulative, x: Array) -> Any:
    result = np.full(x.shape, op.ufunc.identity, object)
    source, target = op.in_running_order(x), op.in_running_order(result)
    if op.exclusive:
        source, target = source[:-1], target[1:]
    target[...] = op.ufunc.accumulate(source, 0)
    return result


@_kernel.register
def _log_cumulative(op: LogCumSumExp, x: Array) -> Any:
    running_sum = CumSum(op.arg(), op.axis, op.exclusive, op.reverse)
    return each(elements.log, _cumulative(running_sum, each(sympy.exp, x)))


@_kernel.register
def _recurrence(op: LinearRecurrence, factors: Array, terms: Array) -> Any:
    result = terms.copy()
    factors, running = op.in_running_order(factors), op.in_running_order(result)
    for index in range(1, len(running)):
        running[index] += factors[index] * running[index - 1]
    return result


@_kernel.register
def _overlap(op: Overlap, windows: Array) -> Any:
    image = np.zeros(math.prod(op.shape), object)
    np.add.at(image, op.window_view(np.arange(image.size).reshape(op.shape)), windows)
    return image.reshape(op.shape)


@_kernel.register
def _fourier(op: FourierTransform, x: Array) -> Any:
    steps = np.arange(length := x.shape[-2])
    angles = numbers(np.outer(steps, steps)) * sympy.pi * (2 if op.is_inverse else -2) / length
    cosines, sines = (each(wave, angles) @ x for wave in (sympy.cos, sympy.sin))
    result = (
        cosines @ np.eye(2, dtype=int)[: x.shape[-1]] + sines @ [[0, 1], [-1, 0]][: x.shape[-1]]
    )
    return result / length if op.is_inverse else result


def _position(index: Any, size: int, noun: str | None = None) -> Any:
    """An index counted from the front."""
    if index.is_Integer:
        return number(checked_positions(np.array(int(index)), size, noun)[()])
    return index if noun else sympy.Mod(index, size)


@_kernel.register
def _check_index(op: CheckIndex, indices: Array) -> Any:
    return each(lambda index: _position(index, op.size, op.noun), indices)


@_kernel.register
def _take(op: TakeAlong, x: Array, indices: Array) -> Any:
    size = x.shape[op.axis]
    positions = each(lambda index: _position(index, size), indices)
    result = np.zeros(known_shape(op.output), object)
    for place in range(size):
        result = result + _at(place, positions, x.take([place], op.axis))
    return result


@_kernel.register
def _scatter(op: ScatterAlong, values: Array, indices: Array) -> Any:
    positions = each(lambda index: _position(index, op.size), indices)
    result = np.zeros(known_shape(op.output), object)
    for place in range(op.size):
        np.moveaxis(result, op.axis, 0)[place] = _at(place, positions, values).sum(op.axis)
    return result


@_kernel.register
def _combine(op: ScatterMax | ScatterMin | ScatterProd, values: Array, indices: Array) -> Any:
    merge = {ScatterMax: sympy.Max, ScatterMin: sympy.Min, ScatterProd: sympy.Mul}[type(op)]
    neutral = sympy.sympify(op.neutral(op.output.dtype))
    positions = np.broadcast_to(each(lambda i: _position(i, op.size), indices), values.shape)
    result = np.full(known_shape(op.output), neutral, object)
    for source in np.ndindex(values.shape):
        for place in range(op.size):
            target = (*source[: op.axis], place, *source[op.axis + 1 :])
            is_sent = sympy.Eq(positions[source], place)
            sent = sympy.Piecewise((values[source], is_sent), (neutral, True))
            result[target] = merge(result[target], sent, evaluate=is_sent in (True, False))
    return result


def _at(place: int, positions: Array, values: Array) -> Array:
    """The values whose position is `place`, and 0 for the others, even infinite ones."""

    def select(position: Any, value: Any) -> Any:
        if position.is_Integer or value.is_infinite or value is sympy.nan:
            return sympy.Piecewise((value, sympy.Eq(position, place)), (0, True))
        return sympy.KroneckerDelta(position, place) * value

    return each(select, positions, values)
