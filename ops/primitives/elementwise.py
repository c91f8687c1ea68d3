"""The rules that all elementwise ops share, and `Cast` and `Where`."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.arguments import Argument, OptionalArgument
from symgraph.core.builder import ACTIVE
from symgraph.core.dtypes import BOOL, FLOAT16, Array, DType, require_kind
from symgraph.core.errors import DataTypeError, InvalidArgumentError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.operands import literal
from symgraph.core.origin import user_origin
from symgraph.core.sizes import Shape, Size
from symgraph.core.variable import Operand, SDVariable, VariableType
from symgraph.ops.primitives.base import Primitive

_ARRAY = VariableType.ARRAY
_KEEP_FLOAT_TYPE: set[type] = set()
"""The ufunc ops that take floats of any one dtype to that dtype."""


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
            has_own_rules = {"signature", "prepare", "scalar_dtype"} & vars(cls).keys()
            if cls.is_built_in and not has_own_rules and f"{'e' * cls.arity}->e" in cls.ufunc.types:
                _KEEP_FLOAT_TYPE.add(cls)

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

    def join(
        self, graph: Graph, name: str | None = None, like: Sequence[Shape] | None = None
    ) -> tuple[SDVariable, ...]:
        """A shortcut for the commonest nodes: floats of one type, or those and a Python number."""
        operands: Any = self.operands
        builder, count = ACTIVE.get().get(graph, graph), len(operands)
        if name is not None or count != self.arity or type(self) not in _KEEP_FLOAT_TYPE:
            return super().join(graph, name, like)
        x, y = operands[0], operands[-1]
        if is_swapped := type(x) is not SDVariable:
            x, y = y, x
        is_plain = type(x) is SDVariable and x.graph is graph and x.builder.is_open
        if not is_plain or (dtype := x._dtype).kind != "f" or graph.sizes.unified:
            return super().join(graph, name, like)
        origin = builder.origin or user_origin()
        if type(y) is float or type(y) is int:
            y = literal(builder, y, dtype, origin)
        is_plain = type(y) is SDVariable and y.graph is graph and y.builder.is_open
        if not is_plain or y._dtype is not dtype or (y._shape and y._shape != x._shape):
            return super().join(graph, name, like)
        self.graph, self.origin, self.operands = graph, origin, ()
        self.inputs = (x,) if count == 1 else (y, x) if is_swapped else (x, y)
        self.outputs = (SDVariable(graph, self.opName, _ARRAY, dtype, x._shape, origin[0], self),)
        builder.add(self.outputs, None, self.opName)
        return self.outputs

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
