"""What each elementwise op does to one SymPy expression."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import sympy
from sympy.logic.boolalg import Boolean

from symgraph.ops.composites import activations
from symgraph.ops.composites import functions as named
from symgraph.ops.primitives import arithmetic, beta, bounds, functions, logic, reductions, special

Formula = Callable[..., Any]
_INFINITIES = (sympy.oo, -sympy.oo, sympy.zoo)


def as_number(x: Any) -> Any:
    """A truth value as 1 or 0, and any other expression as it is."""
    if isinstance(x, sympy.Expr) or not isinstance(x, Boolean):
        return sympy.sympify(x, strict=True)
    if isinstance(x, sympy.Eq):
        return sympy.KroneckerDelta(*x.args)
    if isinstance(x, sympy.Ne):
        return 1 - sympy.KroneckerDelta(*x.args)
    return sympy.Piecewise((1, x), (0, True))


def as_truth(x: Any) -> Any:
    x = sympy.sympify(x, strict=True)
    return sympy.Ne(x, 0) if isinstance(x, sympy.Expr) else x


def is_undefined(x: Any) -> bool:
    return x is sympy.nan or bool(x.is_number and x.is_extended_real is False)


def equal(a: Any, b: Any) -> Any:
    # Symbols are finite, so only an infinity that is written out can equal another.
    if any(x in _INFINITIES and not y.has(*_INFINITIES) for x, y in ((a, b), (b, a))):
        return sympy.false
    return sympy.Eq(a, b)


def ordered(relation: Formula, a: Any, b: Any) -> Any:
    return sympy.false if is_undefined(a) or is_undefined(b) else relation(a, b)


def is_infinite(x: Any) -> Any:
    return equal(x, sympy.oo) | equal(x, -sympy.oo)


def extreme(kind: Formula, *terms: Any) -> Any:
    if any(map(is_undefined, terms)):
        return sympy.nan
    # SymPy would try to order every pair of terms, which is slow and rarely succeeds.
    return kind(*terms, evaluate=all(term.is_number for term in terms))


maximum, minimum = partial(extreme, sympy.Max), partial(extreme, sympy.Min)


def first_position(kind: Formula, *terms: Any) -> Any:
    best = extreme(kind, *terms)
    cases = [(position, equal(term, best)) for position, term in enumerate(terms[:-1])]
    return sympy.Piecewise(*cases, (len(terms) - 1, True))


def divide(a: Any, b: Any) -> Any:
    """SymPy's own infinity at a pole is complex; that of real arithmetic has a sign."""
    return a * sympy.oo if b == 0 else a / b


def power(base: Any, exponent: Any) -> Any:
    return sympy.oo if base == 0 and exponent.is_extended_negative else base**exponent


def log(x: Any) -> Any:
    return -sympy.oo if x == 0 else sympy.log(x)


def truncate(x: Any) -> Any:
    return sympy.sign(x) * sympy.floor(abs(x))


def round_to_even(x: Any) -> Any:
    half = sympy.S.Half
    return sympy.floor(x + half) - sympy.KroneckerDelta(x - 2 * sympy.floor(x / 2), half)


def sigmoid(x: Any) -> Any:
    return 1 / (1 + sympy.exp(-x))


def normal_distribution(x: Any) -> Any:
    return sympy.erfc(-x / sympy.sqrt(2)) / 2


def tanh_gelu(x: Any) -> Any:
    inner = sympy.sqrt(2 / sympy.pi) * (x + sympy.Rational("0.044715") * x**3)
    return x * (1 + sympy.tanh(inner)) / 2


_SAME_NAME = (
    *(functions.Sin, functions.Cos, functions.Tan, functions.Asin, functions.Acos, functions.Atan),
    *(functions.Sinh, functions.Cosh, functions.Tanh, functions.Asinh, functions.Acosh),
    *(functions.Atanh, functions.Atan2, functions.Exp, functions.Log, functions.Erf),
    *(functions.Erfc, arithmetic.Sign, arithmetic.Floor),
)
FUNCTIONS: dict[type, Formula] = {
    **{kind: getattr(sympy, kind.opName) for kind in _SAME_NAME},
    arithmetic.Abs: sympy.Abs,
    arithmetic.Ceil: sympy.ceiling,
}
"""The ops that SymPy has as functions. This table and the next two are read in both directions."""

ORDERINGS: dict[type, Formula] = {
    logic.Less: sympy.Lt,
    logic.LessEqual: sympy.Le,
    logic.Greater: sympy.Gt,
    logic.GreaterEqual: sympy.Ge,
}

ON_TRUTHS: dict[type, Formula] = {
    logic.And: sympy.And,
    logic.Or: sympy.Or,
    logic.Xor: sympy.Xor,
    logic.Not: sympy.Not,
}

ON_NUMBERS: dict[type, Formula] = {
    **FUNCTIONS,
    **{kind: partial(ordered, relation) for kind, relation in ORDERINGS.items()},
    functions.Log: log,
    arithmetic.Add: operator.add,
    arithmetic.Subtract: operator.sub,
    arithmetic.Multiply: operator.mul,
    arithmetic.Divide: divide,
    arithmetic.FloorDivide: lambda a, b: sympy.floor(divide(a, b)),
    arithmetic.Remainder: lambda a, b: a - b * sympy.floor(divide(a, b)),
    arithmetic.TruncatedRemainder: lambda a, b: a - b * truncate(divide(a, b)),
    bounds.CheckRange: lambda x: x,
    arithmetic.Power: power,
    arithmetic.Negative: operator.neg,
    arithmetic.Square: lambda x: x**2,
    arithmetic.Maximum: maximum,
    arithmetic.Minimum: minimum,
    arithmetic.Round: round_to_even,
    functions.Sqrt: sympy.sqrt,
    functions.Expm1: lambda x: sympy.exp(x) - 1,
    functions.Log1p: lambda x: log(1 + x),
    functions.Log2: lambda x: log(x) / sympy.log(2),
    functions.Log10: lambda x: log(x) / sympy.log(10),
    logic.Equal: equal,
    logic.NotEqual: lambda a, b: ~equal(a, b),
    logic.IsNaN: is_undefined,
    logic.IsInfinite: is_infinite,
    logic.IsFinite: lambda x: not is_undefined(x) and ~is_infinite(x),
    functions.Relu: lambda x: maximum(x, sympy.S.Zero),
    functions.Sigmoid: sigmoid,
    special.XLogY: lambda x, y: sympy.Piecewise((0, equal(x, sympy.S.Zero)), (x * log(y), True)),
    special.LogNdtr: lambda x: log(normal_distribution(x)),
    special.InverseMillsRatio: lambda x: (
        sympy.exp(-(x**2) / 2) / sympy.sqrt(2 * sympy.pi) / normal_distribution(x)
    ),
    special.Ndtri: lambda p: sympy.sqrt(2) * sympy.erfinv(2 * p - 1),
    beta.BetaLn: lambda a, b: log(abs(sympy.beta(a, b))),
    # Composites whose decompositions guard against overflow.
    activations.Softplus: lambda x: sympy.log(1 + sympy.exp(x)),
    activations.Swish: lambda x: x * sigmoid(x),
    activations.Gelu: lambda x: x * (1 + sympy.erf(x / sympy.sqrt(2))) / 2,
    activations.TanhGelu: tanh_gelu,
    named.CubeRoot: lambda x: sympy.sign(x) * sympy.cbrt(abs(x)),
    named.Hypot: lambda x, y: sympy.sqrt(x**2 + y**2),
    named.LogAddExp: lambda x, y: log(sympy.exp(x) + sympy.exp(y)),
    named.Gamma: sympy.gamma,
    named.Beta: sympy.beta,
    named.InverseErf: sympy.erfinv,
    named.InverseErfc: lambda x: sympy.erfinv(1 - x),
}

REDUCTIONS: dict[type, Formula] = {
    reductions.Sum: sympy.Add,
    reductions.Prod: sympy.Mul,
    reductions.Max: maximum,
    reductions.Min: minimum,
    reductions.ArgMax: partial(first_position, sympy.Max),
    reductions.ArgMin: partial(first_position, sympy.Min),
    reductions.AnyTrue: lambda *terms: sympy.Or(*map(as_truth, terms)),
    reductions.AllTrue: lambda *terms: sympy.And(*map(as_truth, terms)),
    reductions.First: lambda *terms: terms[0] if terms else 0,
}
