"""A graph from a document and arrays. Classes come from the registry, and no `__init__` runs."""

import ntpath
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symgraph.core import registry
from symgraph.core.builder import Builder
from symgraph.core.composite import Composite
from symgraph.core.control_flow import ControlFlow, type_of
from symgraph.core.derivations import Derivation
from symgraph.core.dtypes import BOOL, SUPPORTED, Array, is_floating
from symgraph.core.errors import StorageError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.origin import Line, Origin
from symgraph.core.program import Instruction, Program
from symgraph.core.randomness import RandomState
from symgraph.core.sizes import Shape
from symgraph.core.variable import SDVariable, VariableType
from symgraph.storage import limits
from symgraph.storage.inference import confirm, require_complete
from symgraph.storage.limits import expect, natural, pick
from symgraph.storage.size_records import SizeReader

_DTYPES = {dtype.name: dtype for dtype in SUPPORTED}
_NOT_FINITE = {text: float(text) for text in ("nan", "-nan", "inf", "-inf")}
_STORED = (VariableType.VARIABLE, VariableType.CONSTANT, VariableType.STATE)


def _float(value: Any) -> float:
    return _NOT_FINITE[value] if type(value) is str else expect(value, float)


def _blank_op(
    record: dict[str, Any], user_ops: Mapping[str, type[DynamicCustomOp]]
) -> DynamicCustomOp:
    name, is_users = expect(record["op"], str), expect(record.get("user", False), bool)
    kind = (user_ops if is_users else registry.BUILT_IN_OPS).get(name)
    if kind is None and is_users:
        raise StorageError(
            f"it uses the custom op {name!r}: define or import the class with that opName first"
        )
    if kind is None:
        raise StorageError(f"it uses the op {name!r}, which this symgraph lacks: upgrade symgraph")
    return object.__new__(kind)


def _line(file: Any, number: Any) -> Line:
    # Errors quote the line, so a file must not be able to point anywhere on this machine.
    return Line(ntpath.basename(expect(file, str)).replace("\0", ""), natural(number))


class GraphReader:
    """Fills an empty graph. Malformed content raises built-in errors, which `model` explains."""

    def __init__(
        self,
        graph: Graph,
        document: dict[str, Any],
        arrays: Sequence[Array],
        user_ops: Mapping[str, type[DynamicCustomOp]],
    ) -> None:
        self._user_ops = user_ops
        self._graph, self._document, self._arrays = graph, document, arrays
        self._sizes = SizeReader(document["sizes"], graph.sizes)
        self._lines = [_line(*item) for item in self._list("lines")]
        self._variables = [*map(self._variable, self._list("variables"))]
        # All at once, since an edit can put a node before the op that it was derived from.
        self._ops = [_blank_op(record, user_ops) for record in self._list("ops")]
        self._sources = [*self._ops, *map(self._former_op, self._list("former_ops"))]

    def _list(self, key: str) -> list[Any]:
        return expect(self._document[key], list)

    def read(self) -> None:
        graph, variables = self._graph, self._variables
        listed = natural(self._document["listed"])
        graph.variables.update((variable.name, variable) for variable in variables[:listed])
        if len(graph.variables) != listed:
            raise ValueError("two variables have one name, or some are missing")
        for variable in variables[listed:]:
            variable.builder = Builder.closed()
        for symbol, number in zip(self._sizes.symbols, self._list("size_sources"), strict=True):
            graph.sizes.sources[symbol] = None if number is None else variables[natural(number)]
        for op, record in zip(self._ops, self._list("ops"), strict=True):
            self._connect(op, record)
        if any(map(_awaits_op, variables)):
            raise ValueError("a computed variable has no op")
        self._read_roles()

    def _read_roles(self) -> None:
        graph, document = self._graph, self._document
        listed = list(graph.variables.values())
        graph.losses = pick(listed, document["losses"])
        if not all(is_floating(loss.dtype) for loss in graph.losses):
            raise ValueError("a loss is not floating")
        graph.updates = pick(self._ops, document["updates"])
        for update in graph.updates:
            state = update.inputs[0]
            is_state = state.variable_type is VariableType.STATE
            if not is_state or type_of(state) != type_of(update.output):
                raise ValueError("an update does not fit its state")
        for gradient, *parts in self._list("derivations"):
            derivation = Derivation(*(frozenset(pick(self._variables, p)) for p in parts))
            graph.derivations[self._variables[natural(gradient)]] = derivation
        graph.folded = dict.fromkeys(pick(self._variables, document["folded"]))
        for number, is_weight in document.get("stated_weights", ()):  # older files have none
            graph.stated_weights[self._variables[natural(number)]] = expect(is_weight, bool)
        for number, given in document.get("regularizers", ()):
            term = given if isinstance(given, str) else listed[natural(given)]
            graph.regularizers[listed[natural(number)]] = term
        graph.set_default_dtype(expect(document.get("dtype", "float32"), str))
        seed, streams = self._list("random")
        graph.random = RandomState(natural(seed), natural(streams))
        if document["generator"] is not None:
            graph.generator = generator = listed[natural(document["generator"])]
            if generator.array is None or type_of(generator) != (np.dtype(np.uint64), ()):
                raise ValueError("the generator is not a stored uint64")
        for name, count in expect(document["name_counts"], dict).items():
            graph.name_counts[name] = natural(count)

    def _described(self, record: dict[str, Any]) -> SDVariable:
        return SDVariable(
            self._graph,
            expect(record["name"], str),
            VariableType[record["type"]],
            _DTYPES[record["dtype"]],
            self._sizes.shape(record["shape"]),
            self._lines[natural(record["line"])],
        )

    def _variable(self, record: dict[str, Any]) -> SDVariable:
        variable = self._described(record)
        if variable.variable_type in _STORED:
            array = self._arrays[natural(record["array"])]
            if (array.dtype, array.shape) != (variable.dtype, variable.declared_shape):
                raise ValueError(f"the value of {variable.describe()} has another type")
            if array.dtype == BOOL and array.view(np.uint8).max(initial=0) > 1:
                raise ValueError(f"{variable.describe()} holds more than true and false")
            if variable.variable_type is VariableType.VARIABLE and not is_floating(array.dtype):
                raise ValueError(f"{variable.describe()} is trained, but not floating")
            variable.array = np.require(array, requirements=["C", "A"])
        return variable

    def _connect(self, op: DynamicCustomOp, record: dict[str, Any]) -> None:
        self._fill(op, record, 0)
        op.graph, op.inputs = self._graph, pick(self._variables, record["inputs"])
        outputs = pick(self._variables, record["outputs"])
        if any(map(_awaits_op, op.inputs)):
            raise ValueError("an op comes before its inputs")
        for output in outputs:
            if not _awaits_op(output):
                raise ValueError(f"{output.name!r} is defined twice")
            output._op = op
        try:
            confirm(self._graph, op, outputs)
        except Exception as error:
            cause = error.args[0] if error.args else type(error).__name__
            raise StorageError(
                f"{op.describe()}, from {op.origin.line}, is malformed, or its class has changed: "
                f"{cause}"
            ) from error

    def _fill(self, op: DynamicCustomOp, record: dict[str, Any], depth: int) -> None:
        source = self._sources[natural(record["source"])] if "source" in record else None
        is_backward = expect(record.get("backward", False), bool)
        op.origin = Origin(self._lines[natural(record["line"])], source, is_backward)
        op.operands = ()
        op.iArgs = [*map(self._sizes.extent, expect(record.get("iArgs", []), list))]
        op.tArgs = [*map(_float, expect(record.get("tArgs", []), list))]
        op.bArgs = [expect(flag, bool) for flag in expect(record.get("bArgs", []), list)]
        op.dArgs = [_DTYPES[name] for name in expect(record.get("dArgs", []), list)]
        op.sArgs = [expect(text, str) for text in expect(record.get("sArgs", []), list)]
        require_complete(op, len(record["inputs"]))
        if "hidden_inputs" in record and isinstance(op, Composite) and not op.is_built_in:
            op.hidden_inputs = natural(record["hidden_inputs"])
        if "conditions" in record:
            op.conditions = self._sizes.conditions(record["conditions"])
        if isinstance(op, ControlFlow):
            count, bodies = len(record["inputs"]) - op.control_inputs, record["subgraphs"]
            op.bodies = tuple(self._body(body, count, depth + 1) for body in expect(bodies, list))

    def _body(self, record: dict[str, Any], parameter_count: int, depth: int) -> Program:
        """It has no dtypes yet, so its ops are inferred when the op that holds it is."""
        limits.require_within(depth, limits.BODY_DEPTH, "the nesting of loops and branches")
        shapes, instructions = list[Shape]([()] * parameter_count), []
        for item in expect(record["ops"], list):
            op, first = _blank_op(item, self._user_ops), len(shapes)
            self._fill(op, item, depth)
            shapes += map(self._sizes.shape, expect(item["shapes"], list))
            inputs = pick(range(first), item["inputs"])
            instructions.append(Instruction(op, inputs, tuple(range(first, len(shapes)))))
        results = pick(range(len(shapes)), record["results"])
        return Program((), shapes, tuple(range(parameter_count)), instructions, results)

    def _former_op(self, record: dict[str, Any]) -> DynamicCustomOp:
        """It never runs, so it needs no class."""
        op = DynamicCustomOp()
        vars(op)["opName"] = expect(record["op"], str)
        op.origin = Origin(self._lines[natural(record["line"])])
        op.inputs = tuple(map(self._described, expect(record["inputs"], list)))
        op.outputs = tuple(map(self._described, expect(record["outputs"], list)))
        return op


def _awaits_op(variable: SDVariable) -> bool:
    return variable.op is None and variable.variable_type is VariableType.ARRAY
