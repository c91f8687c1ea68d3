"""Arithmetic on values that are either variables or fixed, which is to say NumPy's.

What is fixed is computed at once, and a check that it decides adds no node.
"""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from scipy import special

from symgraph.core.dtypes import FLOAT32, FLOAT64, DType, as_array, is_floating
from symgraph.core.size_formulas import Unknown
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import holds_variables, variable
from symgraph.ops.primitives.elementwise import cast

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

Value: TypeAlias = Any

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def is_fixed(value: Value) -> bool:
    return not isinstance(value, SDVariable)


def always(condition: Value) -> bool:
    return is_fixed(condition) and bool(np.all(condition))


def never(condition: Value) -> bool:
    return is_fixed(condition) and not np.any(condition)


def is_number(value: Value, number: float) -> bool:
    return is_fixed(value) and not np.ndim(value) and bool(value == number)


def as_values(sd: SameDiff, *arguments: Any, in_float64: bool = False) -> tuple[DType, list[Value]]:
    """The floating dtype of the result, which numbers and sizes do not widen, and the values."""
    values: list[Any] = [
        variable(sd, x)
        if holds_variables(x) or isinstance(x, Unknown)
        else as_array(x, "an argument")
        for x in arguments
    ]
    typed = [
        value.dtype
        for value, given in zip(values, arguments, strict=True)
        if holds_variables(given) or value.ndim
    ]
    dtype = np.result_type(*typed, FLOAT32 if any(map(is_floating, typed)) else FLOAT64)
    working = FLOAT64 if in_float64 else dtype
    # A float64 number adapts to a variable, but would widen an array.
    fixed = working if any(is_fixed(x) and x.ndim for x in values) else FLOAT64
    return dtype, [x.astype(fixed)[()] if is_fixed(x) else cast(x, working) for x in values]


def where(condition: Value, chosen: Value, other: Value) -> Value:
    """`np.where` for an exception to `other`, which must have the whole shape by itself."""
    if never(condition):
        return other
    result: Value = np.where(condition, chosen, other)
    return result[()] if is_fixed(result) else result


def either(*conditions: Value) -> Value:
    left = [condition for condition in conditions if not never(condition)]
    return functools.reduce(operator.or_, left) if left else np.False_


def both(*conditions: Value) -> Value:
    left = [condition for condition in conditions if not always(condition)]
    return functools.reduce(operator.and_, left) if left else np.True_


def if_valid(is_valid: Value, result: Value) -> Value:
    return result if always(is_valid) else np.where(is_valid, result, math.nan)


def times_log(weight: Value, x: Value) -> Value:
    """`xlogy`. Stabilising gives a product with `log` the same zeros, and sees into `x` too."""
    is_singular = is_number(weight, 0) or (is_fixed(x) and np.any((x == 0) | (x == math.inf)))
    return special.xlogy(weight, x) if is_singular else weight * np.log(x)


def times_log_complement(weight: Value, x: Value) -> Value:
    """`weight * log(1 - x)`, as `times_log`."""
    is_singular = is_fixed(x) and np.any(x == 1)
    return special.xlog1py(weight, -x) if is_singular else weight * np.log1p(-x)


def exponential(logarithm: Value) -> Value:
    """`exp`, with a slope of 0 where the logarithm and its slope are infinite."""
    return where(logarithm == -math.inf, 0.0, np.exp(logarithm))
