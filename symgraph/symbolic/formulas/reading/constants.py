"""Floats that a reader knows by name, such as 6.283185307179586 for 2π."""

import math
from fractions import Fraction
from typing import NamedTuple

from symgraph.symbolic.formulas.algebra.arithmetic import HALF, Algebra
from symgraph.symbolic.formulas.algebra.polynomials import Exponent, Polynomial, scaled, single


class Constant(NamedTuple):
    """`multiple`, times π if it `has_pi`; or the logarithm of that."""

    multiple: int
    has_pi: bool = False
    is_logarithm: bool = False

    @property
    def is_whole(self) -> bool:
        return not self.has_pi and not self.is_logarithm

    def value(self) -> float:
        inner = self.multiple * (math.pi if self.has_pi else 1)
        return math.log(inner) if self.is_logarithm else inner


_PI = Constant(1, has_pi=True)
_POWERS: list[tuple[Constant, Exponent]] = [
    *((_PI, exponent) for exponent in (1, 2, HALF)),
    (Constant(2, has_pi=True), HALF),
    *((Constant(radicand), HALF) for radicand in (2, 3, 5)),
    *((Constant(base, is_logarithm=True), 1) for base in (2, 10)),
    (Constant(2, has_pi=True, is_logarithm=True), 1),
]
_LARGEST_PART = 360
"""Of the fraction in front. So few fractions leave no room for a match by chance."""


def recognised(algebra: Algebra, value: float, *, may_use_pi: bool) -> Polynomial | None:
    """The value as a simple fraction times a known constant, if only rounding tells them apart."""
    forms = []
    for constant, power in _POWERS if 1e-4 < abs(value) < 1e4 else ():
        for exponent in (power, -power) if may_use_pi or not constant.has_pi else ():
            rest = value / constant.value() ** float(exponent)
            near = Fraction(rest).limit_denominator(_LARGEST_PART)
            if abs(near.numerator) <= _LARGEST_PART and math.isclose(near, rest, rel_tol=5e-16):
                forms.append((abs(near.numerator) * near.denominator, exponent, near, constant))
    if not forms:
        return None
    _, exponent, near, constant = min(forms)
    return scaled(single(algebra.atom("constant", (), (), constant), (), exponent), near)
