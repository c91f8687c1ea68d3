"""What is known of a small tensor's value before any run.

Models compute shapes with ordinary ops. Following those over sizes, rather than numbers, lets a
reshape keep the batch's name, and keeps the arithmetic out of the run.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.composite import Composite
from symgraph.core.control_flow import ControlFlow, type_of
from symgraph.core.dtypes import Array
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import evaluate
from symgraph.core.shapes import is_static
from symgraph.core.sizes import Size
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.primitives import arithmetic, logic
from symgraph.ops.primitives.elementwise import Cast, Where
from symgraph.ops.primitives.indexing import TakeAlong
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.reductions import Prod, Sum
from symgraph.ops.primitives.sources import Scalar
from symgraph.ops.primitives.views import Concat, View

_MOST_ELEMENTS = 4096


class _Undecided(Exception):
    pass


def _is_less(left: Any, right: Any) -> bool:
    if sizes.is_never_negative(right - left - 1):
        return True
    if sizes.is_never_negative(left - right):
        return False
    raise _Undecided


def _is_equal(left: Any, right: Any) -> bool:
    if left == right:
        return True
    if sizes.is_never_negative(left - right - 1) or sizes.is_never_negative(right - left - 1):
        return False
    raise _Undecided


_ON_SIZES: dict[type[DynamicCustomOp], Callable[..., Any]] = {
    arithmetic.Add: lambda a, b: a + b,
    arithmetic.Subtract: lambda a, b: a - b,
    arithmetic.Multiply: lambda a, b: a * b,
    arithmetic.FloorDivide: sizes.floor_divide,
    arithmetic.Remainder: lambda a, b: a % b,
    arithmetic.Negative: lambda a: -a,
    arithmetic.Abs: lambda a: sizes.maximum(a, -a),
    arithmetic.Sign: lambda a: sizes.minimum(sizes.maximum(a, -1), 1),
    arithmetic.Maximum: sizes.maximum,
    arithmetic.Minimum: sizes.minimum,
    logic.Equal: _is_equal,
    logic.NotEqual: lambda a, b: not _is_equal(a, b),
    logic.Less: _is_less,
    logic.Greater: lambda a, b: _is_less(b, a),
    logic.LessEqual: lambda a, b: not _is_less(b, a),
    logic.GreaterEqual: lambda a, b: not _is_less(a, b),
    Where: lambda condition, a, b: a if condition else b,
}


class KnownValues:
    """A value is an ordinary array or, if it holds unknown sizes, an array of objects."""

    def __init__(self) -> None:
        self._values: dict[SDVariable, Array | None] = {}

    def leave_open(self, variable: SDVariable) -> SDVariable:
        """For a value that is meant to be fed, although it has a default."""
        self._values[variable] = None
        return variable

    def __call__(self, variable: SDVariable) -> Array | None:
        """The value to build on. The graph then refuses changes to it, and to what it came from."""
        value, graph = self.peek(variable), variable.graph
        pending = [] if value is None else [variable]
        while pending:
            if (item := pending.pop()) not in graph.folded:
                graph.journal.set_item(graph.folded, item, None)
                pending += item.op.inputs if item.op else ()
        return value

    def peek(self, variable: SDVariable) -> Array | None:
        """The value, only for deciding whether to build on it."""
        pending = [variable]
        while pending:
            item = pending.pop()
            if item in self._values:
                continue
            op = item.op
            if op is None:
                is_constant = item.variable_type is VariableType.CONSTANT
                self._values[item] = item.array if is_constant else None
            elif not _can_follow(op):
                self._values[item] = None
            elif missing := [v for v in op.inputs if v not in self._values]:
                pending += [item, *missing]
            else:
                arrays = [self._values[v] for v in op.inputs]
                self._values.update(zip(op.outputs, _followed(op, arrays), strict=True))
        return self._values[variable]


def _can_follow(op: DynamicCustomOp) -> bool:
    shapes: list[Any] = [output.shape for output in op.outputs]
    is_small = all(is_static(shape) and math.prod(shape) <= _MOST_ELEMENTS for shape in shapes)
    return is_small and op.is_built_in and not isinstance(op, ControlFlow | ByMode)


def _followed(op: DynamicCustomOp, arrays: list[Any]) -> Sequence[Array | None]:
    if not _can_follow(op) or any(array is None for array in arrays):
        return [None] * len(op.outputs)
    if not isinstance(op, Composite):
        return _computed(op, arrays)
    program = op.decomposition(op.output.graph, [*map(type_of, op.inputs)])
    with op.blamed():
        return evaluate(program, arrays, lambda part, inputs: _followed(part.op, inputs))


def _computed(op: DynamicCustomOp, arrays: list[Array]) -> list[Array | None]:
    op, dtype = op.with_sizes(op.size_table.resolve), op.output.dtype
    if isinstance(op, Scalar) and isinstance(op.value, Size):
        return [np.array(op.value, object) if dtype.kind in "iu" else None]
    if not is_static(op.iArgs):
        return [None] * len(op.outputs)
    with op.blamed(), np.errstate(all="ignore"):
        if all(array.dtype != object for array in arrays):
            return [*map(np.asarray, op.exec(*arrays))]
        try:
            result = np.asarray(_on_sizes(op, arrays), object)
        except _Undecided:
            return [None] * len(op.outputs)
    return [result.astype(dtype) if is_static(result.flat) else result]


def _on_sizes(op: DynamicCustomOp, arrays: list[Array]) -> Any:
    if op.output.dtype.kind == "f":
        raise _Undecided
    if isinstance(op, View | Concat) or (isinstance(op, TakeAlong) and arrays[1].dtype != object):
        return op.exec(*arrays)[0]
    if isinstance(op, Sum | Prod):
        ufunc: Any = op.ufunc
        return ufunc.reduce(arrays[0], op.axes, keepdims=op.keepdims, initial=ufunc.identity)
    if isinstance(op, Cast) and op.output.dtype.itemsize >= 4:
        return arrays[0]
    if type(op) not in _ON_SIZES or any(array.dtype.kind == "f" for array in arrays):
        raise _Undecided
    return np.frompyfunc(_ON_SIZES[type(op)], len(arrays), 1)(*(a.astype(object) for a in arrays))
