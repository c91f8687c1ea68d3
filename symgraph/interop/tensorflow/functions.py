"""From a `GraphDef` to one table of nodes, with a copy of a function for each use of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from symgraph.core.errors import ModelError
from symgraph.interop.tensorflow.needs import WRITING
from symgraph.interop.tensorflow.protos import control_inputs, data_inputs, source
from symgraph.interop.tensorflow.structure import (
    ARGUMENT,
    DEEPEST,
    Body,
    Node,
    Nodes,
    Output,
    reached,
)

_MOST_COPIED_BYTES = 1 << 27
_LEAST_NODE_BYTES = 128
_LONGEST_PREFIX = 2000

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_WITH_EFFECTS = ("Assert", "StatefulPartitionedCall", "If", "Case", "While", *WRITING)
_FUNCTION_ATTRIBUTES = {
    **dict.fromkeys(_CALLS, ("f",)),
    **dict.fromkeys(("If", "StatelessIf"), ("then_branch", "else_branch")),
    **dict.fromkeys(("Case", "StatelessCase"), ("branches",)),
    **dict.fromkeys(("While", "StatelessWhile"), ("cond", "body")),
}

# A function refers to outputs by name. A frozen graph, unlike a SavedModel, does not order them.
_OUTPUT_NAMES = {
    kind: names.split()
    for kinds, names in {
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": "y batch_mean batch_variance "
        "reserve_space_1 reserve_space_2 reserve_space_3",
        "TopK TopKV2": "values indices",
        "Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2": "y idx count",
        "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits": "loss backprop",
        "Svd": "s u v",
        "Qr": "q r",
        "SelfAdjointEigV2": "e v",
        "LogMatrixDeterminant": "sign log_abs_determinant",
        "ListDiff": "out idx",
        "MaxPoolWithArgmax": "output argmax",
        "NonMaxSuppressionV4": "selected_indices valid_outputs",
        "NonMaxSuppressionV5": "selected_indices selected_scores valid_outputs",
        "LSTMBlockCell BlockLSTM BlockLSTMV2": "i cs f o ci co h",
        "GRUBlockCell": "r u c h",
        "Switch": "output_false output_true",
        "Merge": "output value_index",
        "TensorArrayV3": "handle flow",
        "TensorArrayConcatV3": "value lengths",
        "TensorListConcatV2": "tensor lengths",
    }.items()
    for kind in kinds.split()
}
_ONE_LIST_OF_OUTPUTS = ("Split", "SplitV", "Unpack", "IdentityN", "ShapeN", "DynamicPartition")


def by_name(listed: Iterable[Any]) -> dict[str, Any]:
    nodes = {}
    for proto in listed:
        if proto.name in nodes:
            raise ModelError(f"two nodes are named {proto.name!r}")
        nodes[proto.name] = proto
    return nodes


def require_inputs(protos: Mapping[str, Any]) -> None:
    for proto in protos.values():
        for text in proto.input:
            if source(text)[0] not in protos:
                raise _missing(f"the node {proto.name!r}", text)


def _missing(reader: str, text: str) -> ModelError:
    return ModelError(f"{reader} reads {text!r}, which is missing: the file may be truncated")


class Inliner:
    def __init__(self, graph: Any, definitions: Iterable[Any]) -> None:
        self.graph, self.protos = graph, by_name(graph.node)
        self.functions = {function.signature.name: function for function in graph.library.function}
        self.definitions = {definition.name: definition for definition in definitions}
        self.nodes: Nodes = {}
        self._costs: dict[str, tuple[int, int]] = {}
        require_inputs(self.protos)

    def add(self, roots: Iterable[str]) -> None:
        """The graph's nodes that the roots need."""
        roots = list(roots)
        if missing := [name for name in roots if name not in self.protos]:
            raise _missing("the signature", missing[0])
        needed = reached(roots, lambda name: [source(text)[0] for text in self.protos[name].input])
        protos = [proto for name, proto in self.protos.items() if name in needed]
        copied = sum(self._cost(f, 1)[0] for proto in protos for f in self._used_by(proto))
        if copied > _MOST_COPIED_BYTES + self.graph.library.ByteSize():
            raise ModelError(
                f"a copy of each function for each call would add over {_MOST_COPIED_BYTES:,} "
                "bytes to the graph"
            )
        for proto in protos:
            inputs = [self.output(text) for text in data_inputs(proto)]
            waits = [self._awaited(self.protos[name], "") for name in control_inputs(proto)]
            self._add(proto, proto.name, inputs, waits)
        for node in self.nodes.values():
            if missing := [name for name in node.sources if name not in self.nodes]:
                raise _missing(f"the node {node.name!r}", missing[0])

    def output(self, text: str) -> Output:
        """Where the table has the graph's tensor of that name."""
        name, position = source(text)
        return self._output(self.protos[name], "", position)

    def _output(self, proto: Any, prefix: str, position: int) -> Output:
        # Each result of a call is a node of its own, so that the others need not be imported.
        if position and self._is_call(proto):
            return f"{prefix}{proto.name}:{position}", 0
        return prefix + proto.name, position

    def _awaited(self, proto: Any, prefix: str) -> str:
        return f"{prefix}{proto.name}{'/^' if self._is_call(proto) else ''}"

    def _is_call(self, proto: Any) -> bool:
        return proto.op in _CALLS or proto.op in self.functions

    def _used_by(self, proto: Any) -> list[Any]:
        names = [proto.op] if proto.op in self.functions else []
        for key in _FUNCTION_ATTRIBUTES.get(proto.op, ()):
            if key not in proto.attr:
                raise ModelError(f"the node {proto.name!r} lacks the attribute {key!r}")
            names += [named.name for named in proto.attr[key].list.func or [proto.attr[key].func]]
        if missing := [name for name in names if name not in self.functions]:
            raise _missing(f"the node {proto.name!r}", missing[0])
        return [self.functions[name] for name in names]

    def _cost(self, function: Any, depth: int) -> tuple[int, int]:
        """Its bytes once all its calls are copied in, and how deep they nest."""
        name = function.signature.name
        if name not in self._costs and depth <= DEEPEST:
            protos = function.node_def
            inner = [self._cost(f, depth + 1) for proto in protos for f in self._used_by(proto)]
            own = max(function.ByteSize(), _LEAST_NODE_BYTES * (len(protos) + 1))
            height = 1 + max((height for _, height in inner), default=0)
            self._costs[name] = own + sum(size for size, _ in inner), height
        if depth > DEEPEST or depth + self._costs[name][1] - 1 > DEEPEST:
            raise ModelError(
                f"the function {name!r} calls itself, or functions nest over {DEEPEST} deep"
            )
        return self._costs[name]

    def _put(self, node: Node) -> Node:
        if self.nodes.setdefault(node.name, node) is not node:
            raise ModelError(f"two nodes are named {node.name!r}")
        return node

    def _add(self, proto: Any, name: str, inputs: list[Output], waits: list[str]) -> Node:
        functions = self._used_by(proto)
        if self._is_call(proto):
            body = self._copy(functions[0], f"{name}/", inputs)
            for position, result in enumerate(body.results):
                own = f"{name}:{position}" if position else name
                self._put(Node(own, "Identity", [result], [f"{name}/^"]))
            return self._put(Node(f"{name}/^", "NoOp", [], [*waits, *body.waits]))
        node = self._put(Node(name, proto.op, inputs, waits, proto.attr))
        if functions:
            node.op = proto.op.removeprefix("Stateless")
        elif proto.op in self.definitions:
            defaults = {
                attribute.name: attribute.default_value
                for attribute in self.definitions[proto.op].attr
                if attribute.HasField("default_value") and attribute.name not in proto.attr
            }
            node.attr, node.defaults = {**defaults, **proto.attr}, defaults
        for number, function in enumerate(functions):
            prefix = f"{name}/{number}/"
            if node.op != "While":
                node.bodies.append(self._copy(function, prefix, inputs[1:]))
                continue
            parameters = [f"{prefix}^{position}" for position in range(len(inputs))]
            for position, parameter in enumerate(parameters):
                self._put(Node(parameter, ARGUMENT, owner=(name, position)))
            node.bodies.append(self._copy(function, prefix, [(p, 0) for p in parameters]))
            node.bodies[-1].parameters = parameters
        counts = [len(body.results) for body in node.bodies]
        expected = [1, len(inputs)] if node.op == "While" else counts[:1] * len(counts)
        if functions and (counts != expected or not inputs):
            raise ModelError(f"the functions of {name!r} do not fit it: they give {counts} values")
        return node

    def _copy(self, function: Any, prefix: str, inputs: Sequence[Output]) -> Body:
        signature, protos = function.signature, by_name(function.node_def)
        label = f"the function {signature.name!r}"
        if len(prefix) > _LONGEST_PREFIX:
            raise ModelError(f"{label} is called under a name of over {_LONGEST_PREFIX} letters")
        if len(signature.input_arg) != len(inputs):
            raise ModelError(f"{label} takes {len(signature.input_arg)} values, not {len(inputs)}")
        arguments = {a.name: given for a, given in zip(signature.input_arg, inputs, strict=True)}

        def output(text: str) -> Output:
            if text in arguments:
                return arguments[text]
            rest, index = source(text)
            name, _, output_name = rest.partition(":")
            if name not in protos:
                raise _missing(label, text)
            names = self._output_names(protos[name]) or [output_name]
            if output_name not in names:
                raise _missing(label, text)
            return self._output(protos[name], prefix, names.index(output_name) + index)

        def awaited(name: str) -> str:
            return self._awaited(protos[name], prefix) if name in protos else output(name)[0]

        for proto in protos.values():
            read, waits = map(output, data_inputs(proto)), map(awaited, control_inputs(proto))
            node = self._add(proto, prefix + proto.name, [*read], [*waits])
            is_known = node.bodies or proto.op in _ONE_LIST_OF_OUTPUTS or self._output_names(proto)
            node.has_unknown_outputs = not is_known
        results = [output(function.ret.get(result.name, "")) for result in signature.output_arg]
        # A function runs its nodes with effects, even those that it does not list.
        effects = {name for name, proto in protos.items() if proto.op.startswith(_WITH_EFFECTS)}
        body = Body(results, [*map(awaited, sorted(effects.union(function.control_ret.values())))])
        if missing := [n for n, _ in results if n.startswith(prefix) and n not in self.nodes]:
            raise _missing(label, missing[0])
        return body

    def _output_names(self, proto: Any) -> list[str]:
        if proto.op in self.functions:
            return [output.name for output in self.functions[proto.op].signature.output_arg]
        if proto.op in self.definitions:
            return [output.name for output in self.definitions[proto.op].output_arg]
        return _OUTPUT_NAMES.get(proto.op, [])
