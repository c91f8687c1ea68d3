"""Arrays in scalar code: NumPy arrays of nodes, or strided memory that is loaded on demand."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from symgraph.compiler.codegen.emitter import in_memory
from symgraph.compiler.ir.expressions import contiguous
from symgraph.compiler.llvm.values import Type, Value
from symgraph.compiler.registers.scalars import OPAQUE, Context, Node, ScalarGraph, Unsuitable
from symgraph.core.dtypes import Array, DType
from symgraph.core.shapes import is_static
from symgraph.core.sizes import Extent, Shape

_MOST_ELEMENTS = 256
_MOST_STACK_ELEMENTS = 1024


class Memory(NamedTuple):
    pointer: Node
    dtype: DType
    shape: Shape
    strides: Shape

    @staticmethod
    def whole(pointer: Node, dtype: DType, shape: Shape) -> "Memory":
        return Memory(pointer, dtype, shape, contiguous(shape))

    def offset(self, index: Sequence[Node | Extent]) -> Node:
        """In elements, for a position on the first axes."""
        graph = self.pointer.graph
        fixed: Extent = 0
        total = graph.size(0)
        for position, stride in zip(index, self.strides, strict=False):
            if isinstance(position, Node):
                total += position * graph.size(stride)
            else:
                fixed += position * stride
        return total + graph.size(fixed)

    def moved(self, index: Sequence[Node | Extent]) -> Node:
        element, operands = in_memory(self.dtype), [self.pointer, self.offset(index)]
        return self.pointer.graph.shared(
            element, OPAQUE, lambda _, p, i: p.offset(i, element), operands, 0
        )

    def at(self, *index: Node | Extent) -> "Memory":
        """Like indexing the first axes."""
        count = len(index)
        return Memory(self.moved(index), self.dtype, self.shape[count:], self.strides[count:])

    def load(self, index: Sequence[Node | Extent]) -> Node:
        def emit(context: Context, pointer: Value, offset: Value) -> Value:
            return pointer.load(in_memory(self.dtype), offset).convert(Type.of(self.dtype))

        operands = [self.pointer, self.offset(index)]
        return self.pointer.graph.shared("load", self.dtype, emit, operands)

    def store_at(self, index: Sequence[Node | Extent], node: Node) -> None:
        def emit(context: Context, pointer: Value, offset: Value, value: Value) -> None:
            pointer.store(value.convert(in_memory(self.dtype)), offset)

        node.graph.effect(emit, [self.pointer, self.offset(index), node])

    def store(self, array: "Tensor") -> None:
        for index, node in np.ndenumerate(elements(array)):
            self.store_at(index, node)

    def pinned(self) -> "Memory":
        """The same memory, whose loads stay behind all stores and checks so far."""
        return self._replace(pointer=self.pointer.graph.effect(lambda _, p: p, [self.pointer], 0))


Tensor: TypeAlias = Array | Memory


def is_small(shape: Any, most: int = _MOST_ELEMENTS) -> bool:
    return is_static(shape) and 0 < math.prod(shape) <= most


def small(shape: Shape, most: int = _MOST_ELEMENTS) -> tuple[int, ...]:
    """The shape, which must be known and hold few elements."""
    if not is_small(shape, most):
        raise Unsuitable
    return shape  # type: ignore[return-value]


def shaped(nodes: Iterable[Node], shape: Shape) -> Array:
    return np.fromiter(nodes, object).reshape(small(shape))


def elements(array: Tensor) -> Array:
    """As an array of nodes."""
    if isinstance(array, Memory):
        return shaped(map(array.load, np.ndindex(small(array.shape))), array.shape)
    return array


def cast(array: Tensor, dtype: DType) -> Array:
    return shaped((node.cast(dtype) for node in elements(array).flat), array.shape)


def operand(graph: ScalarGraph, position: int) -> Node:
    """The address of one of the routine's inputs and outputs."""
    return graph.shared(("operand", position), OPAQUE, lambda context: context.operand(position))


def constant(graph: ScalarGraph, array: Array) -> Tensor:
    if is_small(array.shape):
        return shaped((graph.constant(value, array.dtype) for value in array.flat), array.shape)
    position = len(graph.tables)
    graph.tables.append(array)
    pointer = graph.shared(("table", position), OPAQUE, lambda context: context.table(position))
    return Memory.whole(pointer, array.dtype, array.shape)


def on_stack(graph: ScalarGraph, dtype: DType, shape: Shape) -> Memory:
    count = math.prod(small(shape, _MOST_STACK_ELEMENTS))
    pointer = graph.effect(lambda c: c.function.allocate(in_memory(dtype), count), [], 0)
    return Memory.whole(pointer, dtype, shape)


def addressable(array: Tensor) -> Memory:
    """As memory, for reading at positions that are known only at run time."""
    if isinstance(array, Memory):
        return array
    nodes = [*array.flat]
    element = in_memory(dtype := nodes[0].dtype)

    def emit(context: Context, *values: Value) -> Value:
        pointer = context.function.allocate(element, len(values))
        for position, value in enumerate(values):
            pointer.store(value.convert(element), position)
        return pointer

    pointer = nodes[0].graph.shared("spill", OPAQUE, emit, nodes, len(nodes))
    return Memory.whole(pointer, dtype, array.shape)
