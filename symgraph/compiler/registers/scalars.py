"""A graph of scalar values, with value numbering and constant folding.

Nothing is emitted while it is built. So its cost is known before LLVM sees it, and an element that
no result needs costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeAlias

import numpy as np

from symgraph.compiler.ir.operations import OPERATIONS
from symgraph.compiler.llvm import casts
from symgraph.compiler.llvm.function import IRFunction
from symgraph.compiler.llvm.values import Type, Value
from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, INT64, Array, DType
from symgraph.core.sizes import Extent
from symgraph.ops.primitives.arithmetic import Abs, Add, Divide, Multiply, Negative, Subtract
from symgraph.ops.primitives.elementwise import Cast, Where
from symgraph.ops.primitives.logic import And, Comparison, Equal, Less, LessEqual, Not, Or
from symgraph.runtime.kernels import plain_ufunc

OPAQUE = np.dtype(np.void)
"""The dtype of a node that is no number: a pointer, a vector, an effect or a loop."""
_LEAST_PACKED_COST = 15


class Unsuitable(Exception):
    """The work is too large for registers, or has no scalar form."""


class Context(Protocol):
    """What the generated function gets from its region."""

    function: IRFunction

    def size(self, size: Extent) -> Value: ...
    def operand(self, position: int) -> Value: ...
    def table(self, position: int) -> Value: ...
    def fail_if(self, condition: Value) -> None: ...
    def stop_if_asked(self, cycles: int) -> None: ...


Emit: TypeAlias = Callable[..., Any]
"""`emit(context, *operands)` writes a node's instructions, given its operands' values."""


def _operator(operation: type) -> Callable[..., Node]:
    def apply(first: Node, *others: Node | float) -> Node:
        return first.graph.apply(operation, first, *map(first.like, others))

    return apply


class Node:
    """One scalar. A Python number as the other operand becomes a constant of its dtype."""

    __slots__ = ("constant", "cost", "dtype", "emit", "graph", "key", "number", "operands")

    def __init__(
        self, graph: ScalarGraph, dtype: DType, emit: Emit, operands: Sequence[Node], cost: int
    ) -> None:
        self.graph, self.dtype, self.emit = graph, dtype, emit
        self.operands, self.cost = operands, cost
        self.key: Hashable = None
        """What it does with its operands. Without one, it is neither shared nor moved."""
        self.constant: Any = None
        self.number = graph.count
        graph.count += 1
        if graph.count > graph.most_nodes:
            raise Unsuitable

    def like(self, other: Node | float) -> Node:
        return other if isinstance(other, Node) else self.graph.constant(other, self.dtype)

    __add__, __sub__ = _operator(Add), _operator(Subtract)
    __mul__, __truediv__ = _operator(Multiply), _operator(Divide)
    __neg__, __abs__ = _operator(Negative), _operator(Abs)
    __and__, __or__, __invert__ = _operator(And), _operator(Or), _operator(Not)
    __lt__, __le__, equals = _operator(Less), _operator(LessEqual), _operator(Equal)

    def select(self, chosen: Node | float, otherwise: Node) -> Node:
        return self.graph.apply(Where, self, otherwise.like(chosen), otherwise)

    def cast(self, dtype: DType) -> Node:
        if dtype == self.dtype:
            return self
        if self.constant is not None and (self.dtype.kind != "f" or dtype.kind in "fb"):
            return self.graph.constant(self.constant.astype(dtype), dtype)
        return self.graph.shared(Cast, dtype, lambda _, x: casts.cast(x, Type.of(dtype)), [self])

    def multiply_add(self, factor: Node, addend: Node) -> Node:
        if self.dtype.kind != "f" or 1 in (self.constant, factor.constant):
            return self * factor + addend
        operands = [*sorted([self, factor], key=lambda node: node.number), addend]
        return self.graph.shared("fma", self.dtype, lambda _, x, *y: x.multiply_add(*y), operands)

    def part(self, position: int, dtype: DType) -> Node:
        """One of the values of a node that has several."""
        return self.graph.shared(position, dtype, lambda _, values: values[position], [self], 0)


class ScalarGraph:
    def __init__(self, vector_bytes: int, most_nodes: int) -> None:
        self.vector_bytes, self.most_nodes, self.count = vector_bytes, most_nodes, 0
        self.effects: list[Node] = []
        """The stores, checks, loops and branches of the innermost scope."""
        self.hidden_symbols: set[str] = set()
        """The sizes that only running this very code would tell."""
        self.tables: list[Array] = []
        """The constants that are too large to be nodes."""
        self._known: dict[Hashable, Node] = {}

    @contextmanager
    def scope(self) -> Iterator[list[Node]]:
        """For a body, whose effects it yields. Later code shares none of its nodes."""
        outer, count, self.effects = self.effects, len(self._known), []
        yield self.effects
        self.effects = outer
        while len(self._known) > count:
            self._known.popitem()

    def shared(
        self, key: Hashable, dtype: DType, emit: Emit, operands: Sequence[Node] = (), cost: int = 1
    ) -> Node:
        """A node that depends only on `key`, its dtype and its operands, and is safe anywhere."""
        node = self._known.get(full := (key, dtype, *operands))
        if node is None:
            node = self._known[full] = Node(self, dtype, emit, operands, cost)
            node.key = key
        return node

    def effect(self, emit: Emit, operands: Sequence[Node], cost: int = 1) -> Node:
        """A node that is emitted where it stands, even if nothing uses it."""
        self.effects.append(node := Node(self, OPAQUE, emit, operands, cost))
        return node

    def fail_if(self, condition: Node) -> None:
        """Give up, so that the interpreter runs instead and raises its usual error."""
        if condition.constant is None or condition.constant:
            self.effect(lambda context, value: context.fail_if(value), [condition])

    def constant(self, value: Any, dtype: DType) -> Node:
        number = dtype.type(value)

        def emit(context: Context) -> Value:
            return context.function.constant(number.item(), Type.of(dtype))

        node = self.shared(number.tobytes(), dtype, emit, cost=0)
        node.constant = number
        return node

    def size(self, size: Extent) -> Node:
        if isinstance(size, int):
            return self.constant(size, INT64)
        if not self.hidden_symbols.isdisjoint(sizes.symbols(size)):
            raise Unsuitable
        return self.shared(size, INT64, lambda context: context.size(size))

    def apply(self, operation: type, *operands: Node, dtype: DType | None = None) -> Node:
        """An elementwise operation. By default its dtype is that of its last operand."""
        if dtype is None:
            dtype = BOOL if issubclass(operation, Comparison) else operands[-1].dtype
        if all(x.constant is not None for x in operands) and (ufunc := plain_ufunc(operation)):
            return self.constant(ufunc(*(x.constant for x in operands)), dtype)
        if operation in (Add, Multiply, And, Or):  # a constant goes last
            x, y = operands
            if x.constant is not None or (y.constant is None and y.number < x.number):
                operands = y, x
        if simpler := _simplified(operation, *operands):
            return simpler
        _, emit, cost = OPERATIONS[operation]
        return self.shared(operation, dtype, lambda _, *values: emit(*values), operands, cost)

    def apply_each(
        self, operation: type, rows: Sequence[tuple[Node, ...]], dtype: DType
    ) -> list[Node]:
        """`apply` to each row of operands. Costly functions share one vector among several."""
        _, emit, cost = OPERATIONS[operation]
        if cost >= _LEAST_PACKED_COST and dtype.kind == "f":
            fresh = [
                row
                for row in dict.fromkeys(rows)
                if (operation, dtype, *row) not in self._known
                and any(x.constant is None for x in row)
            ]
            most = self.vector_bytes // dtype.itemsize
            for start in range(0, len(fresh) - 1, most):
                group = fresh[start : start + most]
                operands = [x for row in group for x in row]
                packed = _packed(emit, len(group))
                vector = self.shared(operation, OPAQUE, packed, operands, cost + 2 * len(operands))
                for lane, row in enumerate(group):
                    self._known[operation, dtype, *row] = vector.part(lane, dtype)
        return [self.apply(operation, *row, dtype=dtype) for row in rows]


def _packed(emit: Callable[..., Value], count: int) -> Emit:
    def emit_vector(context: Context, *values: Value) -> list[Value]:
        arity, width = len(values) // count, 1 << (count - 1).bit_length()
        columns = [(values[position::arity] * 2)[:width] for position in range(arity)]
        result = emit(*map(context.function.vector, columns))
        return [result.lane(lane) for lane in range(count)]

    return emit_vector


def _simplified(operation: Any, x: Node, *others: Node) -> Node | None:
    """Identities that hold for every value, NaN and the sign of zero included."""
    if operation is Where:
        if x.constant is not None or others[0] is others[1]:
            return others[0] if x.constant else others[1]
        return None
    if operation in (Not, Negative) and x.key is operation:
        return x.operands[0]
    if len(others) != 1:
        return None
    [y] = others
    if operation in (And, Or) and x.dtype == BOOL and (y.constant is not None or x is y):
        return x if y.constant == (operation is And) else y
    if operation in (Multiply, Divide) and y.constant == 1:
        return x
    if x.dtype.kind != "f":
        return {Add: x, Subtract: x, Multiply: y}.get(operation) if y.constant == 0 else None
    if operation in (Add, Subtract) and y.constant == 0:
        is_neutral = np.signbit(y.constant) == (operation is Add)
        return x if is_neutral or _adds_zero(x) else None
    # Adding 0 only turns -0 into 0. Once, at the end, is enough for a whole sum of padded terms.
    if operation is Add and (_adds_zero(x) or _adds_zero(y)):
        x, y = (term.operands[0] if _adds_zero(term) else term for term in (x, y))
        return x + y + 0.0
    return None


def _adds_zero(x: Node) -> bool:
    return x.key is Add and x.operands[1].constant == 0
