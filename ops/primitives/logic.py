"""Comparisons, logic on bools, and ops on the bits that represent a number."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.arguments import Argument, OptionalArgument
from symgraph.core.dtypes import BOOL, INT64, Array, DType, require_kind
from symgraph.core.errors import DataTypeError
from symgraph.core.sizes import Size
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import Primitive
from symgraph.ops.primitives.elementwise import Elementwise


class Comparison(Elementwise):
    is_guard = OptionalArgument[bool]("bArgs")

    @classmethod
    def guard(cls, left: Operand, right: Operand) -> SDVariable:
        """A comparison that only steers around overflow or 0 / 0, so formulas take it as false."""
        op = cls(left, right)
        op.addBArgument(True)
        return op.outputVariable()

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


class IsIn(Primitive):
    """Like `np.isin`."""

    opName = "is_in"
    arity = 2

    def __init__(self, x: Operand, candidates: Operand) -> None:
        super().__init__([x, candidates])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [BOOL]

    def exec(self, *arrays: Array) -> list[Array]:
        return [np.isin(arrays[0], arrays[1])]


class BitCount(Elementwise):
    """How many bits are set, in the input's dtype."""

    opName = "bit_count"

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        require_kind(dtypes[0], "iu", "x")
        return [dtypes[0]] * 2

    def compute(self, *arrays: Array) -> Array:
        [x] = arrays
        return np.asarray(np.bitwise_count(x.view(f"u{x.itemsize}")), x.dtype)


class BitCast(Primitive):
    """The same bits as another dtype of the same width."""

    opName = "bitcast"
    dtype = Argument[DType]("dArgs")

    def __init__(self, x: Operand, dtype: DTypeLike) -> None:
        super().__init__([x], dArgs=[dtype])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        if BOOL in (dtypes[0], self.dtype) or dtypes[0].itemsize != self.dtype.itemsize:
            raise DataTypeError(f"{dtypes[0]} and {self.dtype} must be numbers of the same width")
        return [self.dtype]

    def exec(self, *arrays: Array) -> list[Array]:
        return [arrays[0].copy().view(self.dtype)]
