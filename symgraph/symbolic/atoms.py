"""The symbols, numbers and named functions that exported expressions are made of."""

import hashlib
import re
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from symgraph.core.dtypes import Array
from symgraph.core.variable import SDVariable

_WORD = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")
_ESCAPES = {"\\": r"\backslash ", "^": r"\hat{}", "~": r"\sim ", " ": r"\ "} | {
    character: "\\" + character for character in "#$%&_{}"
}


class Element(sympy.Symbol):  # type: ignore[misc]
    """A symbol such as `x[0,1]`. In LaTeX, its index is a subscript and its name stays text."""

    def _latex(self, printer: Any) -> str:
        name, index = self.name, ""
        if name.endswith("]"):
            name, _, index = name[:-1].rpartition("[")
        if name.isascii() and name.isalpha():
            text = printer._print(sympy.Symbol(name))
        else:
            text = rf"\mathtt{{{''.join(_ESCAPES.get(letter, letter) for letter in name)}}}"
        return f"{{{text}}}_{{{index}}}" if index else str(text)


def symbols(leaf: SDVariable) -> Array:
    """A real symbol for each element. Quoting keeps a leaf called `x[0]` apart from x's first."""
    name, shape = leaf.name, known_shape(leaf)
    if not shape and _WORD.fullmatch(name):
        return np.array(sympy.Symbol(name, real=True), object)
    if not name.isprintable() or re.search(r"""[][,'"]|^$""", name):
        name = repr(name)
    result = np.empty(shape, object)
    for index in np.ndindex(shape):
        suffix = f"[{','.join(map(str, index))}]" if index else ""
        result[index] = Element(name + suffix, real=True)
    return result


def known_shape(variable: SDVariable) -> tuple[int, ...]:
    return variable.shape  # type: ignore[return-value]


def number(value: Any) -> Any:
    """The rational that a float stands for: 0.1 is 1/10, and 1 / 3 is a third."""
    if isinstance(value, bool | np.bool_):
        return sympy.true if value else sympy.false
    if isinstance(value, int | np.integer):
        return sympy.Integer(int(value))
    if not np.isfinite(value):
        return sympy.sympify(float(value))
    exact = Fraction(float(value))
    if exact.denominator == 1 or abs(exact.numerator) < 2**11:
        return sympy.Rational(exact)
    simple = exact.limit_denominator(100)
    return sympy.Rational(simple if type(value)(float(simple)) == value else Fraction(str(value)))


def numbers(array: Array) -> Array:
    return np.array([*map(number, array.flat)], object).reshape(array.shape)


def named_function(name: str, index: tuple[int, ...] = (), details: object = None) -> Any:
    """An undefined real function. Those that differ in `details` get different names."""
    if details or not _WORD.fullmatch(name):
        digest = hashlib.sha256(repr((name, details)).encode()).hexdigest()[:8]
        name = "_".join([*re.findall("[A-Za-z0-9]+", name), digest])
    return sympy.Function("_".join([name, *map(str, index)]), real=True)
