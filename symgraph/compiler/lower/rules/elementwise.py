"""Sources and elementwise ops: formulas, with nothing stored."""

from typing import Any

import numpy as np

from symgraph.compiler.ir.expressions import Apply, Expression, Immediate, SizeValue, converted
from symgraph.compiler.ir.operations import MEMBERS, OPERATIONS
from symgraph.compiler.ir.pairs import PairedContract
from symgraph.compiler.lower.lowering import LazyArray, Lowering, Output, lowers, positions
from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, FLOAT64, INT64, DType
from symgraph.core.sizes import Extent
from symgraph.ops.primitives.arithmetic import Add, Divide, Multiply, Power
from symgraph.ops.primitives.bounds import CheckRange
from symgraph.ops.primitives.elementwise import Cast, Elementwise, Where
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.logic import And, Equal, LessEqual
from symgraph.ops.primitives.sources import Arange, Scalar


def binary(operation: type, left: Expression, right: Expression) -> Expression:
    return Apply(operation, left.dtype, (left, right))


# For a narrower integer, NumPy must check that a size fits.
@lowers(Scalar, accepts=lambda op, dtypes: dtypes[0].kind == "f" or dtypes[0] == INT64)
def scalar(lowering: Lowering, op: Scalar, output: Output) -> Expression:
    if isinstance(op.value, sizes.Size):
        return converted(SizeValue(op.value), output.dtype)
    return Immediate.of(op.exec()[0], output.dtype)


@lowers(Arange)
def arange(lowering: Lowering, op: Arange, output: Output) -> Expression:
    shape, dtype = output
    return converted(positions(shape), dtype) if dtype.kind == "f" else positions(shape, dtype)


def _has_native_dtypes(op: Elementwise, dtypes: list[DType]) -> bool:
    operands = set(op.signature(dtypes[:-1])[type(op) is Where : -1])  # without a condition
    return len(operands) == 1 and operands.pop().kind in OPERATIONS[type(op)].kinds


@lowers(*CheckIndex.__subclasses__())
@lowers(*(OPERATIONS.keys() - {PairedContract}), accepts=_has_native_dtypes)
def elementwise(lowering: Lowering, op: Elementwise, output: Output, *inputs: int) -> Expression:
    formulas = [lowering.spread(number, output.shape) for number in inputs]
    operands = tuple(map(converted, formulas, op.signature([f.dtype for f in formulas])))
    if isinstance(op, CheckIndex):
        return checked(operands[0], op.size, is_label=op.is_label)
    if type(op) is Power and isinstance(operands[1], Immediate):
        return _fixed_power(operands[0], operands[1].value) or Apply(Power, output.dtype, operands)
    return operands[0] if type(op) is Cast else Apply(type(op), output.dtype, operands)


@lowers(*MEMBERS, accepts=lambda op, dtypes: op.iArgs[0] < len(MEMBERS[type(op)]))
def member(lowering: Lowering, op: Any, output: Output, *inputs: int) -> Expression:
    operands = (converted(lowering.spread(x, output.shape), output.dtype) for x in inputs)
    return Apply(MEMBERS[type(op)][op.iArgs[0]], output.dtype, tuple(operands))


@lowers(CheckRange)
def check_range(lowering: Lowering, op: CheckRange, output: Output, x: int) -> Expression:
    """A value out of range becomes a bad index, which fails the call."""
    value = lowering[x].formula
    wide = converted(value, FLOAT64)
    low, high = (Immediate.of(bound, FLOAT64) for bound in (op.low, op.high))
    is_within = binary(And, *(Apply(LessEqual, BOOL, pair) for pair in [(low, wide), (wide, high)]))
    zero, one = Immediate.of(0, INT64), Immediate.of(1, INT64)
    index = checked(Apply(Where, INT64, (is_within, zero, one)), 1)
    # The result reads the index so that the check is emitted, and is stored so that all of it is.
    kept = Apply(Where, output.dtype, (Apply(Equal, BOOL, (index, zero)), value, value))
    return lowering.store(LazyArray(output.shape, kept))


def checked(indices: Expression, size: Extent, *, is_label: bool = False) -> Expression:
    """The indices counted from the front. A label, unlike an index, may not be negative."""
    return Apply(CheckIndex, INT64, (indices, SizeValue(0 if is_label else -size), SizeValue(size)))


def _fixed_power(x: Expression, exponent: float) -> Expression | None:
    """The common exponents, within rounding of the general power and far cheaper."""

    def number(value: float) -> Immediate:
        return Immediate.of(value, x.dtype)

    if exponent in (3, 4):
        square = binary(Multiply, x, x)
        return binary(Multiply, square, x if exponent == 3 else square)
    if exponent == -1:
        return binary(Divide, number(1), x)
    if exponent in (0.5, -0.5):  # unlike the root, the power of -0 is 0 and that of -inf is inf
        root = binary(Add, Apply(Sqrt, x.dtype, (x,)), number(0))
        is_lowest = Apply(Equal, BOOL, (x, number(-np.inf)))
        root = Apply(Where, x.dtype, (is_lowest, number(np.inf), root))
        return root if exponent > 0 else binary(Divide, number(1), root)
    return None
