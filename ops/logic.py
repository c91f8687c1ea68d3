"""Comparisons, and logic on bools or on the bits of integers."""

from __future__ import annotations

import numpy as np

from symgraph.ops.elementwise import Elementwise


class Equal(Elementwise):
    opName = "equal"
    ufunc = np.equal


class NotEqual(Elementwise):
    opName = "not_equal"
    ufunc = np.not_equal


class Less(Elementwise):
    opName = "less"
    ufunc = np.less


class LessEqual(Elementwise):
    opName = "less_equal"
    ufunc = np.less_equal


class Greater(Elementwise):
    opName = "greater"
    ufunc = np.greater


class GreaterEqual(Elementwise):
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
