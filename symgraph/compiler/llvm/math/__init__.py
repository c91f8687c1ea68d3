"""Elementary functions as inline IR, for float32 and float64 at any lane count.

Each is within 4 ulp with or without fused multiply-add, and has C's special values. Polynomial
coefficients are listed from the constant term up, by bit width. They are Remez fits, weighted to
minimise the relative error of the function that uses them; the comments give that error.
"""

from symgraph.compiler.llvm.math.error_function import erf, erfc
from symgraph.compiler.llvm.math.exponential import exp, expm1, sigmoid
from symgraph.compiler.llvm.math.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from symgraph.compiler.llvm.math.inverse_trigonometric import acos, asin, atan, atan2
from symgraph.compiler.llvm.math.logarithm import log, log1p
from symgraph.compiler.llvm.math.powers import power
from symgraph.compiler.llvm.math.rounding import ceil, floor, round_half_even
from symgraph.compiler.llvm.math.trigonometric import cos, sin, tan

__all__ = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "ceil",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "expm1",
    "floor",
    "log",
    "log1p",
    "power",
    "round_half_even",
    "sigmoid",
    "sin",
    "sinh",
    "tan",
    "tanh",
]
