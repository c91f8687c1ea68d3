"""A frozen TensorFlow graph, node by node."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from operator import and_
from typing import Any, NamedTuple

from tensorboard.compat.proto.types_pb2 import DT_STRING

from symgraph.core.dtypes import BOOL, as_dtype
from symgraph.core.errors import GraphError, ModelError, UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import ImportTarget, dependency_order, refuse_unsupported
from symgraph.interop.files import FilePath
from symgraph.interop.tensorflow import protos
from symgraph.interop.tensorflow.assertions import Assertions
from symgraph.interop.tensorflow.node import OPERATORS, RESULT_TYPES, TensorFlowNode
from symgraph.interop.tensorflow.operators.elementwise import finiteness_check
from symgraph.interop.tensorflow.protos import control_inputs, data_inputs, source
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast
from symgraph.samediff import SameDiff

_MEASURING = ("Shape", "ShapeN", "Size", "Rank")
_FED = ("Placeholder", "PlaceholderWithDefault")


class _Part(NamedTuple):
    """A node's values or, for what only waits for the node, its checks and those before it."""

    name: str
    is_checks: bool = False


def import_graph(path: FilePath, outputs: Sequence[str] | None = None) -> SameDiff:
    graph = protos.read_graph(path)
    importer = _Importer(graph)
    nodes = importer.nodes
    if outputs is None:
        outputs = [name for name, node in nodes.items() if _is_wanted(node)]
    if missing := [name for name in outputs if source(name)[0] not in nodes]:
        raise GraphError(f"{path} has no node named {', '.join(map(repr, missing))}")

    roots = (_Part(source(name)[0]) for name in outputs)
    order = dependency_order(roots, importer.needs, lambda part: repr(part.name))
    computed = [nodes[part.name] for part in order if not part.is_checks]
    unsupported = defaultdict(list)
    for proto in computed:
        if proto.op not in OPERATORS:
            unsupported[proto.op].append(proto.name)
    refuse_unsupported(unsupported)
    protos.require_modest_constants(computed)

    read = {source(text)[0] for proto in computed for text in data_inputs(proto)}
    for name, is_checks in order:
        with importer.target.node(nodes[name].op, name):
            if is_checks:
                importer.add_checks(name)
            else:
                importer.add_values(name, is_read=name in read)
    for name in outputs:
        _value(importer.values, name)
    return importer.target.sd


class _Importer:
    def __init__(self, graph: Any) -> None:
        self.target, self.nodes = ImportTarget(), _by_name(graph.node)
        self.assertion = cache(Assertions(self.nodes, graph.library.function).made_by)
        self.values: dict[str, list[SDVariable]] = {}
        self.checks: dict[str, SDVariable | None] = {}
        self.in_branch: set[str] = set()
        """The nodes between a `Switch` and a `Merge`, which not every run reaches."""
        self.fixed: set[str] = set()
        """The nodes that depend only on constants and shapes."""
        self.deferred: dict[str, SDVariable | None] = {}
        """The checks that a node leaves to those that read it."""

    def needs(self, part: _Part) -> list[_Part]:
        proto = self.nodes[part.name]
        if proto.op == "NextIteration":
            return []  # a loop's back edge is no fault of the file: the loop is refused
        if not part.is_checks:
            values, waited = data_inputs(proto), control_inputs(proto)
        else:
            assertion = self.assertion(part.name)
            values, waited = [assertion.condition] if assertion else [], proto.input
            if proto.op == "CheckNumerics":
                values = data_inputs(proto)
        return [_Part(source(text)[0]) for text in values] + [
            _Part(source(text)[0], is_checks=True) for text in waited
        ]

    def add_checks(self, name: str) -> None:
        proto = self.nodes[name]
        sources = [source(text)[0] for text in proto.input]
        if proto.op == "Switch" or (proto.op != "Merge" and self.in_branch.intersection(sources)):
            self.in_branch.add(name)
        checks = [*map(self.checks.get, sources)]
        if assertion := self.assertion(name):
            if source(assertion.condition)[0] in self.in_branch:
                raise UnsupportedOperationError("it lies in a conditional, which is not imported")
            checks.append(checked(_value(self.values, assertion.condition), assertion.message))
        elif proto.op == "CheckNumerics":
            x = _value(self.values, data_inputs(proto)[0])
            checks.append(finiteness_check(TensorFlowNode(self.target, proto.op, proto.attr), x))
        self.checks[name] = _joined(checks)

    def add_values(self, name: str, *, is_read: bool) -> None:
        proto = self.nodes[name]
        inputs = data_inputs(proto)
        results = _results(self.target, proto, [_value(self.values, text) for text in inputs])
        sources = [source(text)[0] for text in inputs]
        waited = map(self.checks.get, control_inputs(proto))
        check = _joined([*waited, *map(self.deferred.get, sources)])
        if proto.op in _MEASURING or (proto.op not in _FED and self.fixed.issuperset(sources)):
            self.fixed.add(name)
        # Axes, shapes and weights must stay constants, so the checks move on to what reads them.
        if proto.op in _FED or (name in self.fixed and is_read):
            self.deferred[name] = check
        elif check is not None:
            results = [provided(result, check) for result in results]
        self.values[name] = [
            self.target.named(result, f"{name}:{position}" if position else name)
            for position, result in enumerate(results)
        ]


def _joined(checks: Iterable[SDVariable | None]) -> SDVariable | None:
    distinct = [check for check in dict.fromkeys(checks) if check is not None]
    return reduce(and_, distinct) if distinct else None


def _by_name(listed: Sequence[Any]) -> dict[str, Any]:
    nodes = {}
    for proto in listed:
        if proto.name in nodes:
            raise ModelError(f"two nodes are named {proto.name!r}")
        nodes[proto.name] = proto
    for proto in listed:
        for text in proto.input:
            if source(text)[0] not in nodes:
                raise ModelError(
                    f"the node {proto.name!r} reads {text!r}, which is missing: "
                    "the file may be truncated"
                )
    return nodes


def _is_wanted(proto: Any) -> bool:
    """Whether the node is imported by default: it gives numbers, and is no part of an assertion."""
    is_text = "value" in proto.attr and proto.attr["value"].tensor.dtype == DT_STRING
    if "AssertGuard" in proto.name or (proto.op == "Const" and is_text):
        return False
    is_guard = proto.op == "Switch" and len(set(data_inputs(proto))) == 1
    return proto.op not in ("NoOp", "Assert") and not is_guard


def _value(values: Mapping[str, list[SDVariable]], text: str) -> SDVariable:
    name, position = source(text)
    if position >= len(values[name]):
        raise UnsupportedOperationError(
            f"the node {name!r} has no output {position} that can be imported"
        )
    return values[name][position]


def _results(target: ImportTarget, proto: Any, inputs: list[SDVariable]) -> list[SDVariable]:
    node = TensorFlowNode(target, proto.op, proto.attr)
    made = OPERATORS[proto.op](node, *inputs)
    results = [made] if isinstance(made, SDVariable) else list(made)
    node.refuse_unread()
    # Our ops widen some integer results, where TensorFlow's keep their dtype.
    dtype = node.attribute(*RESULT_TYPES[proto.op])
    if dtype is not None and results and results[0].dtype != BOOL:
        results[0] = cast(results[0], as_dtype(dtype))
    return results
