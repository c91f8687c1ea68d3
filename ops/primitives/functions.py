"""Roots, exponentials, trigonometry and special functions, elementwise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symgraph.core.dtypes import Array, DType, require_kind
from symgraph.ops.primitives.elementwise import Elementwise, RealFunction


class Sqrt(Elementwise):
    opName = "sqrt"
    ufunc = np.sqrt


class Exp(Elementwise):
    opName = "exp"
    ufunc = np.exp


class Expm1(Elementwise):
    opName = "expm1"
    ufunc = np.expm1


class Log(Elementwise):
    opName = "log"
    ufunc = np.log


class Log1p(Elementwise):
    opName = "log1p"
    ufunc = np.log1p


class Sin(Elementwise):
    opName = "sin"
    ufunc = np.sin


class Cos(Elementwise):
    opName = "cos"
    ufunc = np.cos


class Tan(Elementwise):
    opName = "tan"
    ufunc = np.tan


class Asin(Elementwise):
    opName = "asin"
    ufunc = np.arcsin


class Acos(Elementwise):
    opName = "acos"
    ufunc = np.arccos


class Atan(Elementwise):
    opName = "atan"
    ufunc = np.arctan


class Atan2(Elementwise):
    opName = "atan2"
    ufunc = np.arctan2


class Sinh(Elementwise):
    opName = "sinh"
    ufunc = np.sinh


class Cosh(Elementwise):
    opName = "cosh"
    ufunc = np.cosh


class Tanh(Elementwise):
    opName = "tanh"
    ufunc = np.tanh


class Asinh(Elementwise):
    opName = "asinh"
    ufunc = np.arcsinh


class Acosh(Elementwise):
    opName = "acosh"
    ufunc = np.arccosh


class Atanh(Elementwise):
    opName = "atanh"
    ufunc = np.arctanh


class Erf(RealFunction):
    opName = "erf"

    def function(self, x: Array) -> Array:
        from scipy.special import erf

        return np.asarray(erf(x))


class Erfc(RealFunction):
    opName = "erfc"

    def function(self, x: Array) -> Array:
        from scipy.special import erfc

        return np.asarray(erfc(x))


class Relu(Elementwise):
    """`max(x, 0)` with slope 0 at 0, where `Maximum` would have one half."""

    opName = "relu"

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        require_kind(dtypes[0], "fiu", "x")
        return [dtypes[0]] * 2

    def compute(self, *arrays: Array) -> Array:
        return np.maximum(arrays[0], 0)


class Sigmoid(RealFunction):
    opName = "sigmoid"

    def function(self, x: Array) -> Array:
        small = np.exp(-np.abs(x))  # never overflows, and keeps the precision of tiny results
        return np.maximum(small, x >= 0) / (1 + small)  # type: ignore[no-any-return]
