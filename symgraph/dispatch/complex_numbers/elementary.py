"""The ufuncs, with NumPy's branch cuts: on a cut, the sign of the zero part picks the side."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.complex_values import is_complex
from symgraph.dispatch.complex_numbers.parts import RULES, as_complex, is_imaginary
from symgraph.dispatch.complex_numbers.variable import ComplexVariable
from symgraph.ops.expressions.widening import nonzero

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

_MOST_FACTORS = 100  # below this, NumPy takes a whole power by multiplying
_where: Callable[..., Any] = np.where  # NumPy's annotations promise an array


def _folded(x: Any) -> Any:
    """`abs(x)`, with a slope at 0 too: the formulas that use it are smooth there."""
    return _where(x < 0, -x, x)


def _scaled(size: Any, wave: Any) -> Any:
    """`size * wave`, where a wave of exactly 0 stays 0 even if the size has overflowed."""
    return _where(np.isinf(size) & (wave == 0), wave, size * wave)


def _turned(z: Any) -> ComplexVariable:
    """`1j * z`, exactly."""
    return ComplexVariable(-z.imag, z.real)


def _turned_back(z: Any) -> ComplexVariable:
    return ComplexVariable(z.imag, -z.real)


def _divide(sd: SameDiff, dividend: Any, divisor: Any) -> ComplexVariable:
    """Smith's method: the divisor is scaled by its larger part, so that no square overflows."""
    z, w = as_complex(sd, dividend, divisor)
    if is_complex(divisor):
        is_upright = abs(w.real) < abs(w.imag)
        real = sd.where(is_upright, w.real / w.imag, 1)
        imag = sd.where(is_upright, 1, w.imag / nonzero(w.real))
        size = w.real * real + w.imag * imag
    else:
        real, imag, size = sd.ones_like(w.real), w.imag * sd.math.sign(w.real), w.real
    return ComplexVariable(
        (z.real * real + z.imag * imag) / size,
        (z.imag * real - z.real * imag) / size,
        is_imaginary=is_imaginary(z) and not is_complex(divisor),
    )


def _exp(z: Any) -> ComplexVariable:
    if is_imaginary(z):
        return ComplexVariable(np.cos(z.imag), np.sin(z.imag))
    size = np.exp(z.real)
    return ComplexVariable(size * np.cos(z.imag), _scaled(size, np.sin(z.imag)))


def _expm1(z: Any) -> ComplexVariable:
    real = np.expm1(z.real) * np.cos(z.imag) - 2 * np.sin(z.imag / 2) ** 2
    return ComplexVariable(real, np.exp(z.real) * np.sin(z.imag))


def _log(z: Any, less_one: Any = None) -> ComplexVariable:
    """Near the unit circle, the rounding of `abs(z)` would swamp its logarithm."""
    size, less_one = abs(z), z.real - 1 if less_one is None else less_one
    near = np.log1p(less_one * (z.real + 1) + z.imag * z.imag) / 2
    return ComplexVariable(_where(abs(size - 1) < 0.25, near, np.log(size)), np.angle(z))


def _sqrt(z: Any) -> ComplexVariable:
    """The larger part of the root is a sum that cannot cancel, and the smaller follows from it."""
    is_left, is_steep = z.real < 0, np.isinf(z.imag)
    larger = _where(is_steep, math.inf, np.sqrt(_folded(z.real) / 2 + abs(z) / 2))
    smaller = _where(is_steep, z.imag, z.imag / (2 * nonzero(larger)))
    is_below = np.signbit(z.imag)
    return ComplexVariable(
        _where(is_left, _where(is_below, -smaller, smaller), larger),
        _where(is_left, _where(is_below, -larger, larger), smaller),
    )


def _sinh(z: Any) -> ComplexVariable:
    return ComplexVariable(
        np.sinh(z.real) * np.cos(z.imag), _scaled(np.cosh(z.real), np.sin(z.imag))
    )


def _cosh(z: Any) -> ComplexVariable:
    return ComplexVariable(
        np.cosh(z.real) * np.cos(z.imag), _scaled(np.sinh(z.real), np.sin(z.imag))
    )


def _tanh(z: Any) -> ComplexVariable:
    """The addition theorem, with 1 / cosh in a form that cannot overflow."""
    level, slope, decay = np.tanh(z.real), np.tan(z.imag), np.exp(-_folded(z.real))
    secant, divisor = 2 * decay / (1 + decay * decay), 1 + (level * slope) ** 2
    return ComplexVariable(level * (1 + slope * slope) / divisor, slope * secant * secant / divisor)


def _roots_beside_one(z: Any) -> tuple[Any, Any]:
    """The roots of 1 - z and 1 + z, whose cuts are those of the inverse sine and cosine."""
    return _sqrt(ComplexVariable(1 - z.real, -z.imag)), _sqrt(ComplexVariable(1 + z.real, z.imag))


def _arcsin(z: Any) -> ComplexVariable:
    left, right = _roots_beside_one(z)
    real = np.arctan2(z.real, left.real * right.real - left.imag * right.imag)
    return ComplexVariable(real, np.arcsinh(left.real * right.imag - left.imag * right.real))


def _arccos(z: Any) -> ComplexVariable:
    left, right = _roots_beside_one(z)
    imag = np.arcsinh(right.real * left.imag - right.imag * left.real)
    return ComplexVariable(2 * np.arctan2(left.real, right.real), imag)


def _whole_power(z: Any, exponent: Any) -> Any:
    """By repeated squaring, which is exact for small numbers and smooth at 0."""

    def chosen(is_chosen: Any, value: Any, other: Any) -> Any:
        return _where(is_chosen, value, other) if exponent.ndim else value if is_chosen else other

    count = np.abs(exponent).astype(int)
    result = chosen(count % 2 == 1, z, np.ones_like(z))
    for bit in range(1, int(count.max(initial=0)).bit_length()):
        z = z * z
        if (is_used := (count >> bit) % 2 == 1).any():
            result = chosen(is_used, chosen(count % 2**bit == 0, z, result * z), result)
    return chosen(exponent < 0, 1 / result, result) if (exponent < 0).any() else result


def _power(sd: SameDiff, base: Any, exponent: Any) -> Any:
    z, w = as_complex(sd, base, exponent)
    if isinstance(exponent, int | float | np.number | np.ndarray) and not is_complex(exponent):
        fixed = np.asarray(exponent, float)
        if np.all((np.abs(fixed) < _MOST_FACTORS) & (fixed == np.round(fixed))):
            return _whole_power(z, fixed)
        if not fixed.ndim and fixed == 0.5:
            return _sqrt(z)
    # 0 has no logarithm. These powers have a value, a slope or a curvature there.
    at_zero = _where(w.real > 0, np.zeros_like(z), complex(math.nan, math.nan))
    for power, value in enumerate((1, z, z * z)):
        at_zero = _where(w == power, value, at_zero)
    return _where(z == 0, at_zero, _exp(w * _log(z)))


def _on_parts(function: Callable[..., Any], *values: Any) -> ComplexVariable:
    """For a linear function."""
    real, imag = function(*(z.real for z in values)), function(*(z.imag for z in values))
    return ComplexVariable(real, imag, is_imaginary=all(map(is_imaginary, values)))


def _sign(z: Any) -> ComplexVariable:
    size = nonzero(abs(z))
    return ComplexVariable(z.real / size, z.imag / size)


_ON_PARTS = (np.add, np.subtract, np.negative, np.positive, np.add.outer, np.subtract.outer)
_FORMULAS: dict[Any, Callable[..., Any]] = {
    np.conjugate: lambda z: ComplexVariable(z.real, -z.imag),
    np.absolute: lambda z: np.hypot(z.real, z.imag),
    np.sign: _sign,
    np.square: lambda z: z * z,
    np.reciprocal: lambda z: 1 / z,
    np.sqrt: _sqrt,
    np.exp: _exp,
    np.expm1: _expm1,
    np.exp2: lambda z: _exp(_on_parts(lambda x: x * math.log(2), z)),
    np.log: _log,
    np.log1p: lambda z: _log(ComplexVariable(1 + z.real, z.imag), z.real),
    np.log2: lambda z: _on_parts(lambda x: x / math.log(2), _log(z)),
    np.log10: lambda z: _on_parts(lambda x: x / math.log(10), _log(z)),
    np.sinh: _sinh,
    np.cosh: _cosh,
    np.tanh: _tanh,
    np.sin: lambda z: _turned_back(_sinh(_turned(z))),
    np.cos: lambda z: _cosh(_turned(z)),
    np.tan: lambda z: _turned_back(_tanh(_turned(z))),
    np.arcsin: _arcsin,
    np.arccos: _arccos,
    np.equal: lambda z, w: (z.real == w.real) & (z.imag == w.imag),
    np.not_equal: lambda z, w: (z.real != w.real) | (z.imag != w.imag),
    np.isnan: lambda z: np.isnan(z.real) | np.isnan(z.imag),
    np.isinf: lambda z: np.isinf(z.real) | np.isinf(z.imag),
    np.isfinite: lambda z: np.isfinite(z.real) & np.isfinite(z.imag),
}


def _rule(formula: Callable[..., Any], sd: SameDiff, *operands: Any) -> Any:
    return formula(*as_complex(sd, *operands))


_FORMULAS.update({function: partial(_on_parts, function) for function in _ON_PARTS})
RULES.update({function: partial(_rule, formula) for function, formula in _FORMULAS.items()})
RULES.update({np.divide: _divide, np.power: _power})
