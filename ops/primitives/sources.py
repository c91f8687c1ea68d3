"""Ops without inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.arguments import Argument, float_argument, integer_argument
from symgraph.core.dtypes import Array, DType, as_dtype, require_kind
from symgraph.core.errors import DataTypeError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import Condition
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.base import Primitive


class Source(Primitive):
    arity = 0
    dtype = Argument[DType]("dArgs")

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [self.dtype]


class Scalar(Source):
    """A number, or the value of a size. It is kept unrounded, so that retyping loses nothing."""

    opName = "scalar"

    def __init__(self, value: float | Size, dtype: DTypeLike, graph: Graph | None = None) -> None:
        number: Any = value
        if isinstance(number, (np.generic, np.ndarray)) and not number.ndim:
            number = number.item()
        self.operands, self.dArgs, self.graph = (), [as_dtype(dtype)], graph
        if isinstance(number, (int, Size)):
            self.iArgs = [integer_argument(number)]
        else:
            self.tArgs = [number if type(number) is float else float_argument(number)]

    @property
    def value(self) -> Any:
        return (self.tArgs or self.iArgs)[0]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        if self.dtype.kind != "f" and not isinstance(self.value, Size):
            self.exec()
        return [()]

    def exec(self, *arrays: Array) -> list[Array]:
        try:
            result = np.array(self.value, self.dtype)
            if self.dtype.kind == "f" or result == self.value:
                return [result]
        except (OverflowError, ValueError):
            pass
        raise DataTypeError(f"{self.value} does not fit in {self.dtype}")


class Arange(Source):
    """0, 1, ..., length - 1."""

    opName = "arange"
    length = Argument[Any]("iArgs")

    def __init__(self, length: Extent, dtype: DTypeLike, graph: Graph | None = None) -> None:
        super().__init__(iArgs=[length], dArgs=[dtype])
        self.graph = graph

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        require_kind(self.dtype, "fiu", "the dtype")
        self.require(Condition(self.length, "be at least", 0, "the length is negative"))
        return [(self.length,)]

    def exec(self, *arrays: Array) -> list[Array]:
        return [np.arange(self.length).astype(self.dtype, copy=False)]


def literal_value(op: DynamicCustomOp | None) -> float | None:
    """The number that `op` always gives, as its dtype holds it, if it is such an op."""
    if type(op) is not Scalar or isinstance(op.value, Size):
        return None
    if op.value in (0, 1, 2):  # exact in every dtype, and by far the commonest
        return op.value  # type: ignore[no-any-return]
    with np.errstate(over="ignore"):
        return op.exec()[0].item()  # type: ignore[no-any-return]


def scalar_like(model: SDVariable, value: float | Size) -> SDVariable:
    return Scalar.of(value, model.dtype, model.graph)
