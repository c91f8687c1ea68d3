"""The routines that hand matrices to LAPACK. The first of their sizes is the order of a matrix.

They fail wherever `ops/primitives/lapack.py` might, and so leave the verdict to the interpreter.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, reduce

from symgraph.compiler.ir.calls import fail, new_routine
from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.lapack import call_lapack
from symgraph.compiler.llvm.math.floats import absolute
from symgraph.compiler.llvm.math.logarithm import log
from symgraph.compiler.llvm.values import BOOL, BYTE, FLOAT64, INT32, INT64, POINTER, Type, Value
from symgraph.core.dtypes import DType
from symgraph.ops.primitives.lapack import CANCELLED

_LANES = 8
_MOST_COLUMNS = 1 << 20  # of one call, since LAPACK counts in 32 bits


def _start(operands: int) -> tuple[IRFunction, Value, Value, list[Value]]:
    """A routine, the order of its matrices, its count, and its operands with the status."""
    function = new_routine()
    table, sizes, count = function.parameters
    return function, sizes.load(INT64), count, [table.load(POINTER, i) for i in range(operands)]


def _copy(target: Value, source: Value, count: Value, element: Type) -> None:
    function, length = target.function, count * (element.bits // 8)
    function.call("llvm.memcpy.p0.p0.i64", None, target, source, length, function.constant(0, BOOL))


def _clear(target: Value, count: Value, element: Type) -> None:
    function, length = target.function, count * (element.bits // 8)
    zero, is_volatile = function.constant(0, BYTE), function.constant(0, BOOL)
    function.call("llvm.memset.p0.i64", None, target, zero, length, is_volatile)


def _fail_if(condition: Value, status: Value) -> None:
    with status.function.when(condition):
        fail(status)


@cache
def cholesky(dtype: DType) -> IRFunction:
    """From symmetric matrices, their lower factors. In LAPACK's column order those are upper."""
    function, order, count, (matrices, factors, status) = _start(3)
    element = Type.of(dtype)
    with function.loop(0, count) as unit:
        matrix, factor = (p.offset(unit * order * order, element) for p in (matrices, factors))
        with function.loop(0, order) as row:
            target = factor.offset(row * order, element)
            _copy(target, matrix.offset(row * order, element), row + 1, element)
            _clear(target.offset(row + 1, element), order - row - 1, element)
        _fail_if(call_lapack("potrf", element, "U", order, factor, order).neq(0), status)
        with function.loop(0, order * order, order + 1) as at:
            pivot = factor.load(element, at)
            _fail_if(pivot * pivot < matrix.load(element, at) * CANCELLED[dtype], status)
    return function


@cache
def lu(dtype: DType) -> IRFunction:
    """From matrices in column order, their packed factors and their row swaps."""
    function, order, count, (matrices, factors, swaps, status) = _start(4)
    element, area = Type.of(dtype), order * order
    with function.loop(0, count) as unit:
        factor = factors.offset(unit * area, element)
        _copy(factor, matrices.offset(unit * area, element), area, element)
        call_lapack(
            "getrf", element, order, order, factor, order, swaps.offset(unit * order, INT32)
        )
        if element.bits == 32:
            _check_pivots(factor, order, dtype, status)
    return function


def _check_pivots(factor: Value, order: Value, dtype: DType, status: Value) -> None:
    """Fail if a pivot is what rounding left of the terms that were subtracted from it."""
    function, element = factor.function, Type.of(dtype)
    with function.loop(0, order) as row:
        column = factor.offset(row * order, element)
        pivot = absolute(column.load(element, row))
        # No multiplier exceeds 1, so most pivots pass without a walk along their row.
        with function.when(pivot < _absolute_sum(row, element, column) * CANCELLED[dtype]):
            total = Variable(function.constant(0, element))
            with function.loop(0, row) as index:
                term = factor.load(element, index * order + row) * column.load(element, index)
                total.set(total.get() + absolute(term))
            _fail_if(pivot < total.get() * CANCELLED[dtype], status)


@cache
def signed_log_determinant(dtype: DType, must_be_positive: bool) -> IRFunction:
    """From the results of `lu`, the sign and the logarithm, both in float64."""
    function, order, count, (factors, swaps, signs, logarithms, status) = _start(5)
    with function.loop(0, count) as unit:
        sign, total = (Variable(function.constant(start, FLOAT64)) for start in (1, 0))
        with function.loop(0, order) as row:
            at = unit * order + row
            pivot = factors.load(Type.of(dtype), at * order + row).convert(FLOAT64)
            is_swapped = swaps.load(INT32, at).convert(INT64).neq(row + 1)
            turned = (is_swapped ^ (pivot < 0)).select(0 - sign.get(), sign.get())
            sign.set(pivot.eq(0).select(0, turned))
            total.set(total.get() + log(absolute(pivot)))
        signs.store(sign.get(), unit)
        logarithms.store(total.get(), unit)
        if must_be_positive:
            _fail_if(sign.get() <= 0, status)
    return function


@contextmanager
def _runs(owners: Value, count: Value) -> Iterator[tuple[Value, Value, Value]]:
    """Loops over runs of columns that have one matrix: its number, their start and their count."""
    function = owners.function
    cursor = Variable(function.constant(0))
    with function.repeat() as leave_if:
        first = cursor.get()
        leave_if(first >= count)
        owner, limit = owners.load(INT64, first), count.minimum(first + _MOST_COLUMNS)
        with function.repeat() as stop_if:
            cursor.set(cursor.get() + 1)
            stop_if(cursor.get() >= limit)
            stop_if(owners.load(INT64, cursor.get()).neq(owner))
        yield owner, first, cursor.get() - first


@cache
def triangular_solve(dtype: DType, lower: bool, by_columns: bool) -> IRFunction:
    """A unit is one column of the right side. `owners` gives the number of its matrix."""
    function, order, count, (matrices, owners, rights, solutions, status) = _start(5)
    element = Type.of(dtype)
    letters = "L" if lower == by_columns else "U", "N" if by_columns else "T", "N"
    with _runs(owners, count) as (owner, first, columns):
        matrix = matrices.offset(owner * order * order, element)
        solution = solutions.offset(first * order, element)
        _copy(solution, rights.offset(first * order, element), columns * order, element)
        info = call_lapack(
            "trtrs", element, *letters, order, columns, matrix, order, solution, order
        )
        _fail_if(info.neq(0), status)
    return function


@cache
def solve(dtype: DType, is_transposed: bool) -> IRFunction:
    """Like `triangular_solve`, with the results of `lu` for the matrices or their transposes.

    It also reads the matrices themselves, in row order, to tell a solution from rounding noise.
    """
    function, order, count, operands = _start(7)
    matrices, factors, swaps, owners, rights, solutions, status = operands
    element, area = Type.of(dtype), order * order
    with _runs(owners, count) as (owner, first, columns):
        matrix, factor = (p.offset(owner * area, element) for p in (matrices, factors))
        right, solution = (p.offset(first * order, element) for p in (rights, solutions))
        with function.loop(0, area, order + 1) as at:
            _fail_if(factor.load(element, at).eq(0), status)
        _copy(solution, right, columns * order, element)
        factored = factor, order, swaps.offset(owner * order, INT32)
        letter = "T" if is_transposed else "N"
        call_lapack("getrs", element, letter, order, columns, *factored, solution, order)
        with function.loop(0, columns * order, order) as at:
            row, largest = _largest(right.offset(at, element), order, element)
            terms = matrix.offset(row * order, element), solution.offset(at, element)
            noise = _absolute_sum(order, element, *terms) * CANCELLED[dtype]
            _fail_if((largest > 0) & (largest <= noise), status)
    return function


def _largest(vector: Value, length: Value, element: Type) -> tuple[Value, Value]:
    """The position and the magnitude of the largest element."""
    function = vector.function
    position, largest = Variable(function.constant(0)), Variable(function.constant(0, element))
    with function.loop(0, length) as index:
        magnitude = absolute(vector.load(element, index))
        is_larger = magnitude > largest.get()
        position.set(is_larger.select(index, position.get()))
        largest.set(is_larger.select(magnitude, largest.get()))
    return position.get(), largest.get()


def _absolute_sum(length: Value, element: Type, *factors: Value) -> Value:
    """The sum of the magnitudes of the elementwise product of these vectors."""

    def part(start: Value | int, stop: Value, lanes: int) -> Value:
        vector = element.with_lanes(lanes)
        total = Variable(length.function.constant(0, vector))
        with length.function.loop(start, stop, lanes) as index:
            term = reduce(Value.__mul__, [factor.load(vector, index) for factor in factors])
            total.set(total.get() + absolute(term))
        return total.get().fold(Value.__add__)

    return part(0, length & -_LANES, _LANES) + part(length & -_LANES, length, 1)
