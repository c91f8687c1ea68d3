"""How each elementwise op is written in LLVM IR. An op without an entry runs in NumPy."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from symgraph.compiler.ir.expressions import Apply, Expression, walk
from symgraph.compiler.ir.pairs import PairedContract
from symgraph.compiler.llvm import pairs
from symgraph.compiler.llvm.function import Variable
from symgraph.compiler.llvm.math import (
    bessel,
    beta,
    error_function,
    exponential,
    floats,
    gamma,
    hyperbolic,
    inverse_trigonometric,
    logarithm,
    normal,
    powers,
    trigonometric,
)
from symgraph.compiler.llvm.values import FLOAT64, Value
from symgraph.ops.primitives import arithmetic, functions, logic, special
from symgraph.ops.primitives.bessel import I0e, I1e
from symgraph.ops.primitives.beta import BetaLn, PolygammaDifference
from symgraph.ops.primitives.elementwise import Cast, Elementwise, Where
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.logic import BitCount

SLOW = 5
"""The cost from which a result is worth keeping rather than computing again."""


class Operation(NamedTuple):
    kinds: str
    """NumPy's letters for the operand dtypes that it takes."""
    emit: Callable[..., Value]
    cost: int = 1
    """Roughly, in instructions."""


def _is_nan(x: Value) -> Value:
    return x.neq(x)


def _extreme(x: Value, y: Value, is_chosen: Value) -> Value:
    """A NaN in either operand comes through, as in NumPy."""
    chosen = is_chosen.select(x, y)
    return _is_nan(x).select(x, chosen) if x.type.kind == "f" else chosen


def _absolute(x: Value) -> Value:
    return x.intrinsic("fabs") if x.type.kind == "f" else (x < 0).select(-x, x)


def _sign(x: Value) -> Value:
    return (x > 0).select(1, (x < 0).select(-1, x.eq(0).select(0, x)))


def _shift(x: Value, count: Value, is_left: bool) -> Value:
    """NumPy shifts everything out where LLVM's result would be undefined."""
    last = x.type.bits - 1
    fits = (count >= 0) & (count <= last)
    safe = fits.select(count, last)
    if is_left:
        return fits.select(x << safe, 0)
    return x >> safe if x.type.kind == "i" else fits.select(x >> safe, 0)


def _safe_divisor(y: Value) -> Value:
    """1 in place of 0 and a signed -1, since dividing by either could trap."""
    return (y.eq(0) | (y.eq(-1) & (y < 0))).select(1, y)


def _divide_down(x: Value, y: Value) -> tuple[Value, Value]:
    """NumPy's quotient and remainder."""
    if x.type.kind == "f":
        return _divide_floats_down(x, y)
    negates = y.eq(-1) & (y < 0)
    divisor = _safe_divisor(y)
    quotient, remainder = x / divisor, x % divisor
    is_over = remainder.neq(0) & ((remainder < 0) ^ (y < 0))
    quotient = negates.select(-x, is_over.select(quotient - 1, quotient))
    return y.eq(0).select(0, quotient), is_over.select(remainder + y, remainder)


def _truncated_remainder(x: Value, y: Value) -> Value:
    if x.type.kind != "f":
        return x % _safe_divisor(y)
    if x.type.bits == 64:
        return x % y
    # For quotients below 2**28, float64 arithmetic is exact, and far quicker than calling fmod.
    wide, divisor = (_absolute(value).convert(FLOAT64) for value in (x, y))
    quotient = wide / divisor
    rest = (wide - quotient.intrinsic("floor") * divisor).convert(x.type)
    result = Variable(rest.intrinsic("copysign", x))
    is_hard = ~((quotient < 2.0**28) & (divisor < math.inf))
    with x.function.when(is_hard.any()):
        result.set(x % y)
    return result.get()


def _divide_floats_down(x: Value, y: Value) -> tuple[Value, Value]:
    """The quotient comes from the exact remainder, since x / y may round up to a whole number."""
    rest = _truncated_remainder(x, y)
    is_over = rest.neq(0) & ((rest < 0) ^ (y < 0))
    nearly = (x - rest) / y - is_over.select(x.like(1), 0)
    whole = nearly.intrinsic("floor")
    whole = (nearly - whole > 0.5).select(whole + 1, whole)
    quotient = y.eq(0).select(x / y, whole.intrinsic("copysign", x / y))
    return quotient, is_over.select(rest + y, rest).intrinsic("copysign", y)


_FAMILIES: dict[type[Elementwise], Callable[..., Value]] = {
    functions.Polygamma: lambda order, x: gamma.polygamma(x, order),
    PolygammaDifference: lambda order, x, step: beta.polygamma_difference(x, step, order),
    I0e: lambda derivative, x: bessel.scaled_bessel(x, 0, derivative),
    I1e: lambda derivative, x: bessel.scaled_bessel(x, 1, derivative),
}
MEMBERS: dict[type, list[type]] = {
    kind: [type(f"{kind.__name__}{order}", (), {"opName": kind.opName}) for order in range(9)]
    for kind in _FAMILIES
}
"""For ops with code of their own for each order of derivative, the key in `OPERATIONS` of each."""

OPERATIONS: dict[type, Operation] = {
    # Code generation emits these two itself: one needs the result's dtype, one the error flag.
    Cast: Operation("fiub", lambda x: x),
    CheckIndex: Operation("iu", lambda x: x, 4),
    Where: Operation("fiub", Value.select),
    arithmetic.Add: Operation("fiu", operator.add),
    arithmetic.Subtract: Operation("fiu", operator.sub),
    arithmetic.Multiply: Operation("fiu", operator.mul),
    arithmetic.Divide: Operation("f", operator.truediv, SLOW),
    arithmetic.FloorDivide: Operation("fiu", lambda x, y: _divide_down(x, y)[0], 30),
    arithmetic.Remainder: Operation("fiu", lambda x, y: _divide_down(x, y)[1], 30),
    arithmetic.TruncatedRemainder: Operation("fiu", _truncated_remainder, 30),
    arithmetic.Power: Operation("f", powers.power, 40),
    arithmetic.Negative: Operation("fiu", operator.neg),
    arithmetic.Abs: Operation("fiu", _absolute),
    arithmetic.Sign: Operation("fiu", _sign, 3),
    arithmetic.Square: Operation("fiu", lambda x: x * x),
    arithmetic.Maximum: Operation("fiu", lambda x, y: _extreme(x, y, x > y), 2),
    arithmetic.Minimum: Operation("fiu", lambda x, y: _extreme(x, y, x < y), 2),
    arithmetic.Floor: Operation("f", lambda x: x.intrinsic("floor")),
    arithmetic.Ceil: Operation("f", lambda x: x.intrinsic("ceil")),
    arithmetic.Round: Operation("f", floats.round_half_even),
    functions.Relu: Operation("fiu", lambda x: (x <= 0).select(0, x)),
    functions.Sigmoid: Operation("f", exponential.sigmoid, 18),
    functions.Sqrt: Operation("f", lambda x: x.intrinsic("sqrt"), SLOW),
    functions.Exp: Operation("f", exponential.exp, 18),
    functions.Expm1: Operation("f", exponential.expm1, 24),
    functions.Log: Operation("f", logarithm.log, 28),
    functions.Log2: Operation("f", logarithm.log2, 30),
    functions.Log10: Operation("f", logarithm.log10, 40),
    functions.Log1p: Operation("f", logarithm.log1p, 30),
    functions.Sin: Operation("f", trigonometric.sin, 30),
    functions.Cos: Operation("f", trigonometric.cos, 30),
    functions.Tan: Operation("f", trigonometric.tan, 30),
    functions.Asin: Operation("f", inverse_trigonometric.asin, 30),
    functions.Acos: Operation("f", inverse_trigonometric.acos, 30),
    functions.Atan: Operation("f", inverse_trigonometric.atan, 30),
    functions.Atan2: Operation("f", inverse_trigonometric.atan2, 30),
    functions.Sinh: Operation("f", hyperbolic.sinh, 30),
    functions.Cosh: Operation("f", hyperbolic.cosh, 30),
    functions.Tanh: Operation("f", hyperbolic.tanh, 20),
    functions.Asinh: Operation("f", hyperbolic.asinh, 30),
    functions.Acosh: Operation("f", hyperbolic.acosh, 30),
    functions.Atanh: Operation("f", hyperbolic.atanh, 30),
    functions.Erf: Operation("f", error_function.erf, 20),
    functions.Erfc: Operation("f", error_function.erfc, 30),
    functions.LogGamma: Operation("f", gamma.lgamma, 100),
    **{
        key: Operation("f", partial(emit, order), 100)
        for kind, emit in _FAMILIES.items()
        for order, key in enumerate(MEMBERS[kind])
    },
    special.XLogY: Operation("f", logarithm.xlogy, 32),
    special.LogNdtr: Operation("f", normal.log_ndtr, 80),
    special.InverseMillsRatio: Operation("f", normal.inverse_mills_ratio, 60),
    special.Ndtri: Operation("f", normal.ndtri, 80),
    BetaLn: Operation("f", beta.betaln, 300),
    PairedContract: Operation("i", pairs.dot),  # one of its terms
    logic.Equal: Operation("fiub", Value.eq),
    logic.NotEqual: Operation("fiub", Value.neq),
    logic.Less: Operation("fiub", operator.lt),
    logic.LessEqual: Operation("fiub", operator.le),
    logic.Greater: Operation("fiub", operator.gt),
    logic.GreaterEqual: Operation("fiub", operator.ge),
    logic.IsNaN: Operation("f", _is_nan),
    logic.IsInfinite: Operation("f", lambda x: _absolute(x).eq(math.inf)),
    logic.IsFinite: Operation("f", lambda x: _absolute(x) < math.inf),
    logic.And: Operation("iub", operator.and_),
    logic.Or: Operation("iub", operator.or_),
    logic.Xor: Operation("iub", operator.xor),
    logic.Not: Operation("iub", operator.invert),
    BitCount: Operation("iu", lambda x: x.intrinsic("ctpop"), 4),
    logic.LeftShift: Operation("iu", lambda x, count: _shift(x, count, is_left=True)),
    logic.RightShift: Operation("iu", lambda x, count: _shift(x, count, is_left=False)),
}


def _own_cost(part: Expression) -> int:
    return OPERATIONS[part.operation].cost if isinstance(part, Apply) else 0


def cost(expression: Expression) -> int:
    return sum(map(_own_cost, set(walk(expression))))


def is_slow(expression: Expression) -> bool:
    return any(_own_cost(part) >= SLOW for part in walk(expression))
