"""Writing the nodes of one ONNX graph, and the table of the functions that write each op."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial, reduce
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, INT64, DType
from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import register_in
from symgraph.core.shapes import is_static
from symgraph.core.sizes import Extent, Shape, Size

_PREDICATES = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN"}


class NotExportableError(Exception):
    """Raised by an entry, with the reason. The exporter collects these into one error."""


class OnnxValue(NamedTuple):
    name: str
    dtype: DType


def element_type(dtype: DType) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def working_dtype(dtype: DType) -> DType:
    """One that holds every value of `dtype`, and for which onnxruntime has kernels."""
    if dtype.kind == "f":
        return np.result_type(dtype, np.float32)
    if dtype == np.uint64:
        raise NotExportableError("onnxruntime has no uint64 arithmetic")
    return np.result_type(dtype, np.int32)


class NodeWriter:
    """`node("Add", x, 1)` adds a node. A number takes the dtype of the last tensor given."""

    def __init__(self, reserved: Collection[str], outer: NodeWriter | None = None) -> None:
        self.reserved = reserved
        self.nodes: list[onnx.NodeProto] = []
        self._numbers: count[int] = outer._numbers if outer else count()
        self._sizes: dict[Any, OnnxValue] = dict(outer._sizes) if outer else {}
        self._axes: dict[str, tuple[OnnxValue, int, Size]] = dict(outer._axes) if outer else {}
        self._constants: dict[object, OnnxValue] = {}
        self._ones: set[OnnxValue] = outer._ones if outer else set()

    def inner(self) -> NodeWriter:
        """The writer of a subgraph, which sees what this one has made so far."""
        return NodeWriter(self.reserved, self)

    def subgraph(
        self, inputs: Sequence[OnnxValue], outputs: Sequence[OnnxValue], scalars: int = 0
    ) -> onnx.GraphProto:
        """These nodes as a body, whose first `scalars` inputs have rank 0."""
        # Each output must be made within the graph, under a name of its own.
        outputs = [self("Identity", x) for x in outputs]
        given, returned = (
            [helper.make_tensor_value_info(x.name, element_type(x.dtype), None) for x in tensors]
            for tensors in (inputs, outputs)
        )
        for scalar in given[:scalars]:
            scalar.type.tensor_type.shape.SetInParent()
        return helper.make_graph(self.nodes, "body", given, returned)

    def fresh(self, dtype: DType, stem: str = "value") -> OnnxValue:
        names = (f"{stem}_{number}" for number in self._numbers)
        return OnnxValue(next(name for name in names if name not in self.reserved), dtype)

    def add(
        self,
        kind: str,
        inputs: Iterable[OnnxValue],
        outputs: Sequence[OnnxValue],
        **attributes: Any,
    ) -> None:
        names = [tensor.name for tensor in inputs], [tensor.name for tensor in outputs]
        self.nodes.append(helper.make_node(kind, *names, **attributes))

    def __call__(
        self, kind: str, *operands: OnnxValue | float, dtype: DType | None = None, **attributes: Any
    ) -> OnnxValue:
        given = [operand.dtype for operand in operands if isinstance(operand, OnnxValue)]
        inputs = [x if isinstance(x, OnnxValue) else self.constant(x, given[-1]) for x in operands]
        if kind == "Div" and given[0].kind == "f" and inputs[0] in self._ones:
            kind, inputs = "Reciprocal", inputs[1:]  # onnxruntime rewrites `1 / x * y` unsafely
        if dtype is None:
            dtype = BOOL if kind in _PREDICATES else given[-1 if kind == "Where" else 0]
        output = self.fresh(dtype, kind)
        self.add(kind, inputs, [output], **attributes)
        return output

    def constant(self, value: Any, dtype: DType = INT64) -> OnnxValue:
        with np.errstate(over="ignore"):
            array = np.asarray(value, dtype)
        key = dtype, array.shape, array.tobytes()
        if key not in self._constants:
            tensor = numpy_helper.from_array(array)
            self._constants[key] = self("Constant", dtype=dtype, value=tensor)
            if not array.ndim and array == 1:
                self._ones.add(self._constants[key])
        return self._constants[key]

    def cast(self, x: OnnxValue, dtype: DType) -> OnnxValue:
        return x if x.dtype == dtype else self("Cast", x, dtype=dtype, to=element_type(dtype))

    def widened(self, x: OnnxValue) -> OnnxValue:
        return self.cast(x, working_dtype(x.dtype))

    def reshape(self, x: OnnxValue, shape: Sequence[Extent]) -> OnnxValue:
        if 0 in shape:  # onnxruntime forgets `allowzero` when it merges reshapes
            return self.expand(self.constant(0, x.dtype), shape)
        return self("Reshape", x, self.shape(shape), allowzero=1)

    def expand(self, x: OnnxValue, shape: Sequence[Extent]) -> OnnxValue:
        return self("Expand", x, self.shape(shape))

    def permute(self, x: OnnxValue, axes: Sequence[int]) -> OnnxValue:
        return x if list(axes) == sorted(axes) else self("Transpose", x, perm=list(axes))

    def grid(self, length: Extent, start: Extent = 0, step: int = 1) -> OnnxValue:
        if step < 0:  # onnxruntime turns a gathered range into a slice, where -1 is the far end
            return self("Sub", self.size(start), self.grid(length, 0, -step))
        return self("Range", self.size(start), self.size(start + step * length), step)

    def checked(self, x: OnnxValue, is_bad: OnnxValue, what: str) -> OnnxValue:
        """`x`, in a run that fails at a node named after `what` if any of `is_bad` holds."""
        # ONNX has no assertion, but an index out of range is an error.
        faults = self("ReduceSum", self.cast(is_bad, INT64), keepdims=0)
        zero = self("Gather", self.constant([0]), faults)
        self.nodes[-1].name = f"{what} ({zero.name})"
        return self("Reshape", x, self("Add", self("Shape", x, dtype=INT64), zero), allowzero=1)

    def floor_divide(self, dividend: OnnxValue, divisor: OnnxValue) -> OnnxValue:
        """Of integers. Dividing by 0 gives 0."""
        is_zero = self("Equal", divisor, 0)
        divisor = self("Where", is_zero, 1, divisor)
        quotient = self("Div", dividend, divisor)
        rest = self("Sub", dividend, self("Mul", quotient, divisor))
        is_above = self("Less", self("Mul", self("Sign", rest), self("Sign", divisor)), 0)
        return self("Where", is_zero, 0, self("Sub", quotient, self.cast(is_above, rest.dtype)))

    # Sizes

    def learn(self, x: OnnxValue, shape: Shape) -> None:
        """Note the symbols that the shape of `x` tells."""
        for axis, size in enumerate(shape):
            if isinstance(size, Size) and size.base.is_symbol and not size.line.bends:
                self._axes.setdefault(size.base.text, (x, axis, size))

    def define(self, size: Extent, value: OnnxValue) -> None:
        self._sizes[size] = value

    def knows(self, size: Extent) -> bool:
        return all(
            name in self._axes or sizes.symbol(name) in self._sizes for name in sizes.symbols(size)
        )

    def shape(self, shape: Sequence[Extent]) -> OnnxValue:
        if is_static(shape):
            return self.constant(shape)
        key = tuple(shape)
        if key not in self._sizes:
            parts = [
                self.constant([size])
                if isinstance(size, int)
                else self.reshape(self.size(size), [1])
                for size in shape
            ]
            self._sizes[key] = self("Concat", *parts, axis=0)
        return self._sizes[key]

    def size(self, size: Extent) -> OnnxValue:
        """As an int64 scalar."""
        if isinstance(size, int):
            return self.constant(size)
        for part in sizes.parts(size, self._sizes):
            self._sizes[part] = self._symbol(part) if part.is_symbol else self._computed(part)
        return self._sizes[size]

    def fold(self, kind: str, operands: Iterable[OnnxValue]) -> OnnxValue:
        return reduce(lambda left, right: self(kind, left, right), operands)

    def _computed(self, size: Size) -> OnnxValue:
        operands = [*map(self.size, size.operands)]
        if size.function == "floordiv":
            return self.floor_divide(*operands)
        if size.function == "broadcast":
            return reduce(lambda a, b: self("Where", self("Equal", a, 1), b, a), operands)
        if size.function:
            return self(size.function.capitalize(), *operands)
        terms = ([self.size(factor), *map(self.size, m)] for m, factor in size.terms.items())
        return self.fold("Add", (self.fold("Mul", term) for term in terms))

    def _symbol(self, symbol: Size) -> OnnxValue:
        if symbol.text not in self._axes:
            raise NotExportableError(f"no input's shape tells the size {symbol}")
        x, axis, size = self._axes[symbol.text]
        value = self("Gather", self("Shape", x, dtype=INT64), axis)
        if size.is_symbol:
            return value
        return self("Div", self("Sub", value, size.line.offset), size.line.slope)


class Call(NamedTuple):
    """One instruction of a program."""

    op: Any
    inputs: list[OnnxValue]
    shapes: list[Shape]
    dtype: DType
    """Of the result. An entry may return another, which is then cast."""
    shape: Shape


Entry: TypeAlias = Callable[[NodeWriter, Call], OnnxValue]
ENTRIES: dict[type[DynamicCustomOp], Entry] = {}
exports = partial(register_in, ENTRIES)
