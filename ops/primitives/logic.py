"""Comparisons, and logic on bools or on the bits of integers."""

from __future__ import annotations

import numpy as np

from symgraph.core.dtypes import INT64, DType
from symgraph.core.sizes import Size
from symgraph.ops.primitives.elementwise import Elementwise


class Comparison(Elementwise):
    def scalar_dtype(self, value: float | Size, promoted: DType) -> DType:
        """Integers compare by value, also with one that their dtype cannot hold."""
        if promoted.kind not in "iu":
            return promoted
        if isinstance(value, Size):
            return INT64
        limits = np.iinfo(promoted)
        return promoted if limits.min <= value <= limits.max else INT64


class Equal(Comparison):
    opName = "equal"
    ufunc = np.equal


class NotEqual(Comparison):
    opName = "not_equal"
    ufunc = np.not_equal


class Less(Comparison):
    opName = "less"
    ufunc = np.less


class LessEqual(Comparison):
    opName = "less_equal"
    ufunc = np.less_equal


class Greater(Comparison):
    opName = "greater"
    ufunc = np.greater


class GreaterEqual(Comparison):
    opName = "greater_equal"
    ufunc = np.greater_equal


class IsNaN(Elementwise):
    opName = "is_nan"
    ufunc = np.isnan


class IsInfinite(Elementwise):
    opName = "is_infinite"
    ufunc = np.isinf


class IsFinite(Elementwise):
    opName = "is_finite"
    ufunc = np.isfinite


class And(Elementwise):
    opName = "and"
    ufunc = np.bitwise_and


class Or(Elementwise):
    opName = "or"
    ufunc = np.bitwise_or


class Xor(Elementwise):
    opName = "xor"
    ufunc = np.bitwise_xor


class Not(Elementwise):
    opName = "not"
    ufunc = np.invert


class LeftShift(Elementwise):
    opName = "left_shift"
    ufunc = np.left_shift


class RightShift(Elementwise):
    opName = "right_shift"
    ufunc = np.right_shift
