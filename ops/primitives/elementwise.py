"""The rules that all elementwise ops share, and `Cast` and `Where`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.arguments import Argument, OptionalArgument
from symgraph.core.dtypes import BOOL, FLOAT16, Array, DType, require_kind
from symgraph.core.errors import DataTypeError, InvalidArgumentError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Shape, Size
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import Primitive


@cache
def _ufunc_signature(ufunc: np.ufunc, dtypes: tuple[DType, ...]) -> tuple[DType, ...]:
    try:
        return ufunc.resolve_dtypes((*dtypes, None))
    except TypeError:
        raise DataTypeError(f"not defined for {' and '.join(map(str, dtypes))}") from None


class Elementwise(Primitive):
    """Broadcasts its inputs. A subclass names a `ufunc`, or defines `signature` and `compute`."""

    ufunc: ClassVar[np.ufunc | None] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.ufunc is not None:
            cls.arity = cls.ufunc.nin

    def __init__(self, *inputs: Operand) -> None:
        if self.is_built_in:
            self.operands = inputs
        else:
            super().__init__(inputs)

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        """The dtype that each input is cast to, then that of the result."""
        assert self.ufunc is not None
        return _ufunc_signature(self.ufunc, tuple(dtypes))

    def compute(self, *arrays: Array) -> Array:
        assert self.ufunc is not None
        return self.ufunc(*arrays)  # type: ignore[no-any-return]

    def scalar_dtype(self, value: float | Size, promoted: DType) -> DType:
        """Integers are divided as floats, so the 256 of `pixels / 256` need not fit in uint8."""
        if self.ufunc is None or promoted.kind not in "iu":
            return promoted
        return self.signature([promoted] * self.ufunc.nin)[0]

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        if len(dtypes) != self.arity:
            raise InvalidArgumentError(f"takes {self.arity} inputs, not {len(dtypes)}")
        return [self.signature(dtypes)[-1]]

    def infer(self) -> list[tuple[DType, Shape]]:
        """A shortcut for the commonest nodes of all."""
        if self.ufunc is None or len(self.inputs) != self.ufunc.nin or not self.is_built_in:
            return super().infer()
        dtype = self.signature([variable.dtype for variable in self.inputs])[-1]
        return [(dtype, self.broadcast(*[variable.shape for variable in self.inputs]))]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [self.broadcast(*shapes)]

    def exec(self, *arrays: Array) -> list[Array]:
        return [self.compute(*arrays)]


class RealFunction(Elementwise):
    """A function of one real number that NumPy lacks. Integers are promoted as for `np.exp`."""

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        return [np.result_type(*dtypes, FLOAT16)] * 2

    def function(self, x: Array) -> Array:
        """The result for a float32 or float64 array."""
        raise NotImplementedError

    def compute(self, *arrays: Array) -> Array:
        [x] = arrays
        result = self.function(x.astype(np.result_type(x, np.float32), copy=False))
        return result.astype(self.signature([x.dtype])[-1], copy=False)


class Cast(Elementwise):
    opName = "cast"
    dtype = Argument[DType]("dArgs")

    def __init__(self, x: Operand, dtype: DTypeLike) -> None:
        DynamicCustomOp.__init__(self, [x], dArgs=[dtype])

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        return [self.dtype] * 2

    def compute(self, *arrays: Array) -> Array:
        return arrays[0].astype(self.dtype)


class Where(Elementwise):
    """`Where(condition, a, b)`."""

    opName = "where"
    arity = 3
    index_inputs = (0,)
    is_gate = OptionalArgument[bool]("bArgs")

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        require_kind(dtypes[0], "b", "the condition")
        return [BOOL, *[np.result_type(*dtypes[1:])] * 3]

    def compute(self, *arrays: Array) -> Array:
        return np.where(*arrays)


def cast(x: SDVariable, dtype: DType) -> SDVariable:
    """`x` as `dtype`, without a new node if it already is."""
    return x if x.dtype == dtype else Cast.of(x, dtype)


def gate(condition: SDVariable, if_true: Operand, if_false: Operand) -> SDVariable:
    """A `Where` whose condition is not there to keep NaNs out, such as that of a ReLU.

    The reverse sweep spends less on its mask.
    """
    op = Where(condition, if_true, if_false)
    op.addBArgument(True)
    return op.outputVariable()
