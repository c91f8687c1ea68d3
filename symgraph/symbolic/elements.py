"""What each elementwise op does to one SymPy expression."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import sympy
from sympy.logic.boolalg import Boolean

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


def tanh_gelu(x: Any) -> Any:
    inner = sympy.sqrt(2 / sympy.pi) * (x + sympy.Rational("0.044715") * x**3)
    return x * (1 + sympy.tanh(inner)) / 2


SAME_NAME = (
    *("exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
    *("asinh", "acosh", "atanh", "erf", "erfc", "sign", "floor"),
)
"""Ops that SymPy has as functions of the same name."""

ON_NUMBERS: dict[str, Formula] = {
    **{name: getattr(sympy, name) for name in SAME_NAME},
    "log": log,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": divide,
    "floor_divide": lambda a, b: sympy.floor(divide(a, b)),
    "remainder": lambda a, b: a - b * sympy.floor(divide(a, b)),
    "truncated_remainder": lambda a, b: a - b * truncate(divide(a, b)),
    "check_range": lambda x: x,
    "power": power,
    "negative": operator.neg,
    "abs": sympy.Abs,
    "square": lambda x: x**2,
    "maximum": maximum,
    "minimum": minimum,
    "ceil": sympy.ceiling,
    "round": round_to_even,
    "sqrt": sympy.sqrt,
    "expm1": lambda x: sympy.exp(x) - 1,
    "log1p": lambda x: log(1 + x),
    "equal": equal,
    "not_equal": lambda a, b: ~equal(a, b),
    "less": partial(ordered, sympy.Lt),
    "less_equal": partial(ordered, sympy.Le),
    "greater": partial(ordered, sympy.Gt),
    "greater_equal": partial(ordered, sympy.Ge),
    "is_nan": is_undefined,
    "is_infinite": is_infinite,
    "is_finite": lambda x: not is_undefined(x) and ~is_infinite(x),
    "relu": lambda x: maximum(x, sympy.S.Zero),
    "sigmoid": sigmoid,
    # Composites whose decompositions guard against overflow.
    "softplus": lambda x: sympy.log(1 + sympy.exp(x)),
    "swish": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * (1 + sympy.erf(x / sympy.sqrt(2))) / 2,
    "tanh_gelu": tanh_gelu,
}

ON_TRUTHS: dict[str, Formula] = {
    "and": sympy.And,
    "or": sympy.Or,
    "xor": sympy.Xor,
    "not": sympy.Not,
}

REDUCTIONS: dict[str, Formula] = {
    "reduce_sum": sympy.Add,
    "reduce_prod": sympy.Mul,
    "reduce_max": maximum,
    "reduce_min": minimum,
    "argmax": partial(first_position, sympy.Max),
    "argmin": partial(first_position, sympy.Min),
    "any": lambda *terms: sympy.Or(*map(as_truth, terms)),
    "all": lambda *terms: sympy.And(*map(as_truth, terms)),
    "first": lambda *terms: terms[0] if terms else 0,
}
