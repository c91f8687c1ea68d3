"""A graph as a JSON-able document and a list of arrays. Nothing here knows a particular op."""

import math
import ntpath
from collections.abc import Hashable
from functools import cache
from typing import Any, TypeVar

from symgraph.core import arguments
from symgraph.core.dtypes import Array, DType, as_dtype
from symgraph.core.errors import StorageError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.origin import Line
from symgraph.core.program import Program
from symgraph.core.tracing import topological_order
from symgraph.core.variable import SDVariable
from symgraph.storage import limits
from symgraph.storage.size_records import SizeWriter

Key = TypeVar("Key", bound=Hashable)

_LISTS = {"iArgs", "tArgs", "bArgs", "dArgs", "sArgs"}
_ATTRIBUTES = _LISTS | {"graph", "operands", "inputs", "outputs", "conditions", "origin"}
_ATTRIBUTES |= {"bodies", "hidden_inputs"}


def _number(table: dict[Key, int], key: Key) -> int:
    return table.setdefault(key, len(table))


@cache  # NumPy works a name out anew each time
def _dtype_name(dtype: DType) -> str:
    return as_dtype(dtype).name


def _float(value: object) -> float | str:
    number = arguments.float_argument(value)
    if math.isfinite(number):
        return number
    return ("-" if math.copysign(1, number) < 0 else "") + str(abs(number))


def _require_no_other_state(op: DynamicCustomOp) -> None:
    names = vars(op).keys() - _ATTRIBUTES
    if hasattr(op, "__slots__") and isinstance(state := object.__getstate__(op), tuple):
        names |= state[1].keys()
    if names:
        raise StorageError(
            f"the op {op.opName!r} keeps {', '.join(map(repr, sorted(names)))} in plain "
            "attributes, which loading could not restore. Keep settings in the argument lists "
            "(iArgs, tArgs, bArgs, dArgs, sArgs), and pass arrays as inputs",
            op.origin.line,
        )


def _is_same_code(one: type, other: type) -> bool:
    """As for a class whose cell ran twice. A file names a class, so one must serve for both."""

    def code(kind: type) -> object:
        methods = {name: getattr(item, "__code__", None) for name, item in vars(kind).items()}
        return {name: (c.co_code, c.co_names, c.co_consts) for name, c in methods.items() if c}

    return one is other or code(one) == code(other)


class GraphWriter:
    def __init__(self, graph: Graph) -> None:
        self.arrays: list[Array] = []
        self._graph, self._sizes = graph, SizeWriter(graph.sizes)
        ordered = topological_order(graph.variables.values())
        self._ops = {op: number for number, op in enumerate(ordered)}
        self._variables = {v: number for number, v in enumerate(graph.variables.values())}
        self._classes: dict[str, type] = {}
        self._lines: dict[Line, int] = {}
        self._former_ops: dict[DynamicCustomOp, int] = {}

    def document(self) -> dict[str, Any]:
        graph, numbers = self._graph, self._variables
        ops = [
            self._op(op, 0)
            | {
                "inputs": [_number(numbers, variable) for variable in op.inputs],
                "outputs": [_number(numbers, variable) for variable in op.outputs],
            }
            for op in self._ops
        ]
        return {
            "ops": ops,
            "variables": [*map(self._variable, numbers)],
            "listed": len(graph.variables),
            "former_ops": [*map(self._former_op, self._former_ops)],
            "losses": [numbers[loss] for loss in graph.losses],
            "updates": [self._ops[update] for update in graph.updates],
            "derivations": [
                [numbers[gradient], *(sorted(numbers[v] for v in p if v in numbers) for p in parts)]
                for gradient, parts in graph.derivations.items()
            ],
            "folded": [numbers[v] for v in graph.folded if v in numbers],
            "stated_weights": [
                [numbers[v], w] for v, w in graph.stated_weights.items() if v in numbers
            ],
            "regularizers": [
                [numbers[v], r if isinstance(r, str) else numbers[r]]
                for v, r in graph.regularizers.items()
            ],
            "dtype": graph.dtype.name,
            "random": list(graph.random),
            "generator": None if graph.generator is None else numbers[graph.generator],
            "name_counts": dict(graph.name_counts),
            "size_sources": [
                None if v is None else numbers.get(v) for v in graph.sizes.sources.values()
            ],
            # These two come last, since writing the rest fills them.
            "sizes": self._sizes.finish(),
            # Folder names can be private. ntpath knows the separators of every system.
            "lines": [[ntpath.basename(file), number or 0] for file, number in self._lines],
        }

    def _described(self, variable: SDVariable) -> dict[str, Any]:
        return {
            "name": str(variable.name),
            "type": variable.variable_type.name,
            "dtype": _dtype_name(variable.dtype),
            "shape": self._sizes.shape(variable.declared_shape),
            "line": _number(self._lines, variable.line),
        }

    def _variable(self, variable: SDVariable) -> dict[str, Any]:
        record = self._described(variable)
        if variable.array is not None:
            record["array"] = len(self.arrays)
            self.arrays.append(variable.array)
        return record

    def _op(self, op: DynamicCustomOp, depth: int) -> dict[str, Any]:
        _require_no_other_state(op)
        line, source, is_backward = op.origin
        record: dict[str, Any] = {"op": op.opName, "line": _number(self._lines, line)}
        if source in self._ops:
            record["source"] = self._ops[source]
        elif source is not None:
            record["source"] = len(self._ops) + _number(self._former_ops, source)
        if is_backward:
            record["backward"] = True
        if not op.is_built_in:
            record["user"] = True
            if not _is_same_code(self._classes.setdefault(op.opName, type(op)), type(op)):
                raise StorageError(f"two classes of its ops are named {op.opName!r}", line)
        if hidden := getattr(op, "hidden_inputs", 0):
            record["hidden_inputs"] = hidden
        if op.iArgs:
            record["iArgs"] = [self._sizes.extent(arguments.integer_argument(i)) for i in op.iArgs]
        if op.tArgs:
            record["tArgs"] = [*map(_float, op.tArgs)]
        if op.bArgs:
            record["bArgs"] = [*map(arguments.bool_argument, op.bArgs)]
        if op.dArgs:
            record["dArgs"] = [*map(_dtype_name, op.dArgs)]
        if op.sArgs:
            record["sArgs"] = [str(arguments.string_argument(text)) for text in op.sArgs]
        if op.conditions:
            record["conditions"] = self._sizes.conditions(op.conditions)
        if op.bodies:
            record["subgraphs"] = [self._body(body, depth + 1) for body in op.bodies]
        return record

    def _body(self, body: Program, depth: int) -> dict[str, Any]:
        """Its values are numbered afresh: the parameters, then the outputs of each op in turn."""
        limits.require_within(depth, limits.BODY_DEPTH, "the nesting of loops and branches")
        values = (*body.parameters, *(n for item in body.instructions for n in item.outputs))
        numbers = {number: position for position, number in enumerate(values)}
        ops = [
            self._op(op, depth)
            | {
                "inputs": [numbers[number] for number in inputs],
                "shapes": [self._sizes.shape(body.shapes[number]) for number in outputs],
            }
            for op, inputs, outputs in body.instructions
        ]
        return {"ops": ops, "results": [numbers[number] for number in body.results]}

    def _former_op(self, op: DynamicCustomOp) -> dict[str, Any]:
        """An op that left the graph. Errors in derived nodes still name it."""
        return {
            "op": op.opName,
            "line": _number(self._lines, op.origin.line),
            "inputs": [*map(self._described, op.inputs)],
            "outputs": [*map(self._described, op.outputs)],
        }
