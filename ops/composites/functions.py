"""Functions that print by their names, since their formulas are mostly care for rounding."""

import math

import numpy as np

from symgraph.core.dtypes import FLOAT16, FLOAT64, accumulator
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.primitives.arithmetic import Ceil, Floor, Maximum, Round, Sign
from symgraph.ops.primitives.beta import BetaLn
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Erf, Erfc, Exp, Log1p, LogGamma, Sqrt
from symgraph.ops.primitives.logic import IsInfinite
from symgraph.ops.primitives.special import Ndtri
from symgraph.ops.primitives.views import StopGradient, full_like


class NamedFunction(ElementwiseComposite):
    """The ufunc of this name in NumPy or SciPy. Integers are promoted as for `np.exp`."""

    def __init__(self, *operands: Operand) -> None:
        super().__init__(operands)

    def formula(self, *inputs: SDVariable) -> SDVariable:
        """The result, for inputs of one dtype, which is float32 or float64."""
        raise NotImplementedError

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = np.result_type(*(x.dtype for x in inputs), FLOAT16)
        return [cast(self.formula(*(cast(x, accumulator(dtype)) for x in inputs)), dtype)]


def exact_if_whole(y: SDVariable) -> SDVariable:
    """`y` without the rounding error that would make the floor of `cbrt(1000)` be 9."""
    gap = Round.of(y) - y
    is_whole = abs(gap) <= abs(y) * (4 * float(np.finfo(y.dtype).eps))
    return y + StopGradient.of(Where.of(is_whole, gap, 0))


class CubeRoot(NamedFunction):
    opName = "cbrt"

    def formula(self, *inputs: SDVariable) -> SDVariable:
        [x] = inputs
        return Sign.of(x) * exact_if_whole(abs(x) ** (1 / 3))


class Truncate(NamedFunction):
    opName = "trunc"

    def formula(self, *inputs: SDVariable) -> SDVariable:
        [x] = inputs
        return Where.of(x < 0, Ceil.of(x), Floor.of(x))


class Hypot(NamedFunction):
    opName = "hypot"

    def formula(self, *inputs: SDVariable) -> SDVariable:
        x, y = (cast(side, FLOAT64) for side in inputs)
        if inputs[0].dtype == FLOAT64:
            # No wider dtype holds the squares, so extreme sides are scaled by a power of two.
            size = Maximum.of(abs(x), abs(y))
            scale = Where.of(size < 1e-150, 2.0**600, full_like(size, 1))
            scale = Where.of(size > 1e150, 2.0**-600, scale)
            length = Sqrt.of((x * scale) ** 2 + (y * scale) ** 2) / scale
        else:
            length = Sqrt.of(x * x + y * y)
        # An infinite side decides the result, even if the other is NaN.
        return Where.of(IsInfinite.of(x) | IsInfinite.of(y), math.inf, length)


class LogAddExp(NamedFunction):
    opName = "logaddexp"

    def formula(self, *inputs: SDVariable) -> SDVariable:
        x, y = inputs
        gap = Where.of(x.eq(y), 0, abs(x - y))  # equal infinities have no difference
        return Maximum.of(x, y) + Log1p.of(Exp.of(-gap))


def _gamma_sign(x: SDVariable) -> SDVariable:
    return Where.of((x < 0) & (Floor.of(x) % 2).eq(1), -1, full_like(x, 1))


class Gamma(NamedFunction):
    opName = "gamma"

    def formula(self, *inputs: SDVariable) -> SDVariable:
        [x] = inputs
        value = Where.of(x.eq(0), 1 / x, _gamma_sign(x) * Exp.of(LogGamma.of(x)))
        return Where.of((x < 0) & x.eq(Floor.of(x)), math.nan, value)


class Beta(NamedFunction):
    opName = "beta"

    def formula(self, *inputs: SDVariable) -> SDVariable:
        a, b = inputs
        return _gamma_sign(a) * _gamma_sign(b) * _gamma_sign(a + b) * Exp.of(BetaLn.of(a, b))


class Ndtr(NamedFunction):
    opName = "ndtr"

    def formula(self, *inputs: SDVariable) -> SDVariable:
        return Erfc.of(inputs[0] / -math.sqrt(2)) / 2


class InverseErfc(NamedFunction):
    opName = "erfcinv"

    def formula(self, *inputs: SDVariable) -> SDVariable:
        return Ndtri.of(inputs[0] / 2) / -math.sqrt(2)


class InverseErf(NamedFunction):
    opName = "erfinv"

    def formula(self, *inputs: SDVariable) -> SDVariable:
        [x] = inputs
        y = Sign.of(x) * InverseErfc.of(1 - abs(x))
        # `1 - x` loses the digits of a small `x`, and a step of Newton's method brings them back.
        step = (Erf.of(y) - x) * (math.sqrt(math.pi) / 2) * Exp.of(y * y)
        return Where.of(abs(x) < 0.5, y - step, y)
