"""Arithmetic and rounding, elementwise."""

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError
from symgraph.ops.primitives.elementwise import Elementwise


class Add(Elementwise):
    opName = "add"
    ufunc = np.add


class Subtract(Elementwise):
    opName = "subtract"
    ufunc = np.subtract


class Multiply(Elementwise):
    opName = "multiply"
    ufunc = np.multiply


class Divide(Elementwise):
    opName = "divide"
    ufunc = np.divide


class FloorDivide(Elementwise):
    opName = "floor_divide"
    ufunc = np.floor_divide


class Remainder(Elementwise):
    """Has the sign of the divisor, like Python's `%`."""

    opName = "remainder"
    ufunc = np.remainder


class Power(Elementwise):
    opName = "power"
    ufunc = np.power

    def compute(self, *arrays: Array) -> Array:
        try:
            return super().compute(*arrays)
        except ValueError:
            raise InvalidArgumentError("an integer cannot be raised to a negative power") from None


class Negative(Elementwise):
    opName = "negative"
    ufunc = np.negative


class Abs(Elementwise):
    opName = "abs"
    ufunc = np.absolute


class Sign(Elementwise):
    opName = "sign"
    ufunc = np.sign


class Square(Elementwise):
    opName = "square"
    ufunc = np.square


class Maximum(Elementwise):
    opName = "maximum"
    ufunc = np.maximum


class Minimum(Elementwise):
    opName = "minimum"
    ufunc = np.minimum


class Floor(Elementwise):
    opName = "floor"
    ufunc = np.floor


class Ceil(Elementwise):
    opName = "ceil"
    ufunc = np.ceil


class Round(Elementwise):
    """Rounds halves to even."""

    opName = "round"
    ufunc = np.rint


class TruncatedRemainder(Elementwise):
    """Has the sign of the dividend, like C's `%`."""

    opName = "truncated_remainder"
    ufunc = np.fmod
