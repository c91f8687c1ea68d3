"""Solvers, factorisations and determinants of any size, as calls of LAPACK within a region.

Fused loops put the operands in LAPACK's column order. Our threads share the matrices of a batch, or
the columns of a right side. A matrix and its transpose have one LU factorisation for all their ops.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from symgraph.compiler.ir.expressions import (
    Access,
    Apply,
    Expression,
    Immediate,
    aligned,
    contiguous,
    converted,
    map_accesses,
    strided,
)
from symgraph.compiler.llvm.lapack import LARGE_ORDER
from symgraph.compiler.lower.lowering import Form, LazyArray, Lowering, Output, form, positions
from symgraph.compiler.lower.rules import lapack_routines as routines
from symgraph.compiler.lower.rules.elementwise import binary
from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, FLOAT64, INT32, INT64, DType
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.primitives import linear_algebra as ops
from symgraph.ops.primitives.arithmetic import Add, Multiply
from symgraph.ops.primitives.functions import Exp
from symgraph.ops.primitives.lapack import SMALL
from symgraph.ops.primitives.logic import Equal


class _Factors(NamedTuple):
    packed: LazyArray
    swaps: LazyArray
    is_transposed: bool = False
    """Whether these are the factors of the transpose."""


_known_factors = WeakKeyDictionary[Lowering, dict[LazyArray, _Factors]]()


def _lapack_form(*classes: type) -> Callable[[Callable[..., Sequence[Expression | None]]], Form]:
    return form(*classes, accepts=lambda instruction, program: True, is_last_resort=True)


def _transposed(array: LazyArray) -> LazyArray:
    *batch, rows, columns = array.shape
    shape = (*batch, columns, rows)

    def change(access: Access) -> Access:
        *outer, down, across = aligned(access.strides, len(shape))
        return strided(access, shape, [*outer, across, down])

    return LazyArray(shape, map_accesses(array.formula, change))


def _matrices(lowering: Lowering, number: int, dtype: DType) -> LazyArray:
    return LazyArray(lowering[number].shape, converted(lowering.stored(number), dtype))


def _cycles(order: Extent, products: Extent) -> Extent:
    """For a large matrix 0, which keeps the call on one of our threads: BLAS then uses its own."""
    is_small = sizes.minimum(sizes.maximum(LARGE_ORDER - order, 0), 1)
    return (products // 4 + 20 * order) * is_small


def _is_small(order: Extent) -> bool:
    """Whether BLAS factorises it, or solves for one column, on one thread without being told."""
    return isinstance(order, int) and order <= SMALL


def _for_each_matrix(shape: Shape) -> dict[str, Any]:
    *batch, order, _ = shape
    cycles = _cycles(order, order * order * order)
    return {
        "extents": [order],
        "units": sizes.product(batch),
        "cycles": cycles,
        "uses_blas": not _is_small(order),
    }


def _factorised(lowering: Lowering, matrices: LazyArray) -> _Factors:
    known, flipped = _known_factors.setdefault(lowering, {}), _transposed(matrices)
    if flipped in known:
        return known[flipped]._replace(is_transposed=True)
    if matrices not in known:
        shape, dtype = matrices.shape, matrices.formula.dtype
        outputs = [Output(shape, dtype), Output(shape[:-1], INT32)]
        packed, swaps = lowering.call(
            routines.lu(dtype), [flipped], outputs, **_for_each_matrix(shape)
        )
        known[matrices] = _Factors(LazyArray(shape, packed), LazyArray(shape[:-1], swaps))
    return known[matrices]


@_lapack_form(ops.Cholesky)
def cholesky(
    lowering: Lowering, instruction: Instruction, program: Program
) -> Sequence[Expression]:
    [(dtype, shape)] = program.types(instruction.outputs)
    x = _matrices(lowering, instruction.inputs[0], dtype)
    mean = binary(
        Multiply, binary(Add, x.formula, _transposed(x).formula), Immediate.of(0.5, dtype)
    )
    inputs, outputs = [LazyArray(shape, mean)], [Output(shape, dtype)]
    return lowering.call(routines.cholesky(dtype), inputs, outputs, **_for_each_matrix(shape))


@_lapack_form(ops.Determinant, ops.LogDeterminant, ops.SignedLogDeterminant)
def determinant(lowering: Lowering, instruction: Instruction, program: Program) -> list[Expression]:
    kind, dtype = type(instruction.op), program.dtypes[instruction.outputs[0]]
    x = _matrices(lowering, instruction.inputs[0], dtype)
    sign, logarithm = lowering.call(
        routines.signed_log_determinant(dtype, kind is ops.LogDeterminant),
        _factorised(lowering, x)[:2],
        [Output(x.shape[:-2], FLOAT64)] * 2,
        extents=x.shape[-1:],
        units=sizes.product(x.shape[:-2]),
        cycles=30 * x.shape[-1],
    )
    if kind is ops.Determinant:
        return [converted(binary(Multiply, sign, Apply(Exp, FLOAT64, (logarithm,))), dtype)]
    return [converted(part, dtype) for part in (sign, logarithm)[-len(instruction.outputs) :]]


@_lapack_form(ops.MatrixInverse, ops.InverseOrNaN)
def inverse(lowering: Lowering, instruction: Instruction, program: Program) -> list[Expression]:
    [(dtype, shape)] = program.types(instruction.outputs)
    counts = positions((shape[-1], 1)), positions((shape[-1],))
    identity = LazyArray(shape, converted(Apply(Equal, BOOL, counts), dtype))
    x = _matrices(lowering, instruction.inputs[0], dtype)
    return [_transposed(_solved(lowering, instruction.op, x, identity, shape[:-2])).formula]


@_lapack_form(ops.Solve, ops.TriangularSolve)
def solve(lowering: Lowering, instruction: Instruction, program: Program) -> list[Expression]:
    [(dtype, shape)], (matrix, right) = program.types(instruction.outputs), instruction.inputs
    x = _matrices(lowering, matrix, dtype)
    spread = LazyArray(shape, converted(lowering.spread(right, shape), dtype))
    if len(program.shapes[right]) == 1:
        return [_solved(lowering, instruction.op, x, spread, shape[:-1]).formula]
    return [
        _transposed(_solved(lowering, instruction.op, x, _transposed(spread), shape[:-2])).formula
    ]


def _solved(
    lowering: Lowering, op: Any, matrices: LazyArray, columns: LazyArray, batch: Shape
) -> LazyArray:
    """The solution for each right side along the last axis of `columns`."""
    (*own_batch, order, _), dtype = matrices.shape, columns.formula.dtype
    *units, _ = columns.shape
    axes = zip(
        own_batch, contiguous(tuple(own_batch)), batch[len(batch) - len(own_batch) :], strict=True
    )
    steps = [0 if lowering.broadcasts(own, full) else stride for own, stride, full in axes]
    strides = aligned((*steps, *[0] * (len(units) - len(batch))), len(units))
    owners = LazyArray(
        tuple(units), strided(positions(tuple(own_batch), INT64), tuple(units), strides)
    )
    if isinstance(op, ops.TriangularSolve):
        formula = matrices.formula
        by_columns = isinstance(formula, Access) and formula.strides[-2] == 1
        routine = routines.triangular_solve(dtype, op.lower, by_columns)
        shared = [_transposed(matrices) if by_columns else matrices]
    else:
        packed, swaps, is_transposed = _factorised(lowering, matrices)
        routine, shared = routines.solve(dtype, is_transposed), [matrices, packed, swaps]
    has_one_column = sizes.product(units) == sizes.product(own_batch)
    [result] = lowering.call(
        routine,
        [*shared, owners, columns],
        [Output(columns.shape, dtype)],
        extents=[order],
        units=sizes.product(units),
        shared=range(len(shared)),
        cycles=_cycles(order, order * order),
        uses_blas=not (_is_small(order) and has_one_column),
    )
    return LazyArray(columns.shape, result)
