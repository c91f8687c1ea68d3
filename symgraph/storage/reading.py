"""A graph from a document and arrays. Classes come from the registry, and no `__init__` runs."""

from __future__ import annotations

import ntpath
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from symgraph.core import registry
from symgraph.core.derivations import Derivation
from symgraph.core.dtypes import BOOL, SUPPORTED, Array, is_floating
from symgraph.core.errors import StorageError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.origin import Line, Origin
from symgraph.core.randomness import RandomState
from symgraph.core.subgraph import ControlFlow, Node, Subgraph, type_of
from symgraph.core.variable import SDVariable, VariableType
from symgraph.storage import limits
from symgraph.storage.inference import confirm
from symgraph.storage.limits import expect, natural, pick
from symgraph.storage.signatures import require_complete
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
        if "derivations" in document:
            for gradient, *parts in self._list("derivations"):
                derivation = Derivation(*(frozenset(pick(self._variables, p)) for p in parts))
                graph.derivations[self._variables[natural(gradient)]] = derivation
        else:
            self._guess_derivations()
        graph.folded = dict.fromkeys(pick(self._variables, document.get("folded", [])))
        seed, streams = self._list("random")
        graph.random = RandomState(natural(seed), natural(streams))
        if document["generator"] is not None:
            graph.generator = generator = listed[natural(document["generator"])]
            if generator.array is None or type_of(generator) != (np.dtype(np.uint64), ()):
                raise ValueError("the generator is not a stored uint64")
        for name, count in expect(document["name_counts"], dict).items():
            graph.name_counts[name] = natural(count)

    def _guess_derivations(self) -> None:
        """The first format lists only what gradients skip, so assume the worst about the rest."""
        graph = self._graph
        backward = [op for op in self._ops if op.origin.is_backward]
        sources = (op.origin.source.outputs for op in backward if op.origin.source)
        of = frozenset(filter(graph.has, chain(*sources)))
        wrt = frozenset(v for v in graph.variables.values() if v.op is None)
        for op in backward[-1:]:
            graph.derivations[op.output] = Derivation(of, wrt, frozenset())
        for gradient, skipped in self._list("bypassed"):
            derivation = Derivation(of, wrt, frozenset(pick(self._variables, skipped)))
            graph.derivations[self._variables[natural(gradient)]] = derivation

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
        if "conditions" in record:
            op.conditions = self._sizes.conditions(record["conditions"])
        if isinstance(op, ControlFlow):
            bodies = expect(record["subgraphs"], list)
            op.subgraphs = tuple(self._subgraph(body, depth + 1) for body in bodies)

    def _subgraph(self, record: dict[str, Any], depth: int) -> Subgraph:
        """Its ops are inferred when the op that holds it is, and again at each replay."""
        limits.require_within(depth, limits.SUBGRAPH_DEPTH, "the nesting of loops and branches")
        nodes = []
        for item in expect(record["ops"], list):
            op = _blank_op(item, self._user_ops)
            self._fill(op, item, depth)
            inputs = tuple(map(natural, expect(item["inputs"], list)))
            shapes = tuple(map(self._sizes.shape, expect(item["shapes"], list)))
            nodes.append(Node(op, inputs, shapes))
        results = tuple(map(natural, expect(record["results"], list)))
        local_symbols = frozenset(pick(self._sizes.symbols, record["local_symbols"]))
        return Subgraph(tuple(nodes), results, local_symbols)

    def _former_op(self, record: dict[str, Any]) -> DynamicCustomOp:
        """It never runs, so it needs no class."""
        op = DynamicCustomOp()
        vars(op)["opName"] = expect(record["op"], str)
        op.origin = Origin(self._lines[natural(record["line"])])
        op.inputs = tuple(map(self._described, expect(record["inputs"], list)))
        op.outputs = tuple(map(self._described, expect(record["outputs"], list)))
        op.conditions = self._sizes.conditions(record["conditions"])
        return op


def _awaits_op(variable: SDVariable) -> bool:
    return variable.op is None and variable.variable_type is VariableType.ARRAY
