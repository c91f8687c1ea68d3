"""A frozen TensorFlow graph, node by node."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from tensorboard.compat.proto.types_pb2 import DT_STRING

from symgraph.core.dtypes import BOOL, as_dtype
from symgraph.core.errors import GraphError, ModelError, UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import Builder, dependency_order, refuse_unsupported
from symgraph.interop.files import FilePath
from symgraph.interop.tensorflow.node import RESULT_TYPES, Node
from symgraph.interop.tensorflow.operators import OPERATORS
from symgraph.interop.tensorflow.protos import read_nodes, require_modest_constants
from symgraph.ops.elementwise import cast
from symgraph.samediff import SameDiff


def import_graph(path: FilePath, outputs: Sequence[str] | None = None) -> SameDiff:
    nodes = _by_name(read_nodes(path))
    if outputs is None:
        outputs = [name for name, node in nodes.items() if _has_numbers(node)]
    if missing := [name for name in outputs if _source(name)[0] not in nodes]:
        raise GraphError(f"{path} has no node named {', '.join(map(repr, missing))}")

    def needs(name: str) -> list[str]:
        # A loop's back edge is no fault of the file: the loop is refused as unsupported.
        is_back_edge = nodes[name].op == "NextIteration"
        return [] if is_back_edge else [_source(text)[0] for text in _data_inputs(nodes[name])]

    order = dependency_order((_source(name)[0] for name in outputs), needs, repr)
    unsupported = defaultdict(list)
    for name in order:
        if nodes[name].op not in OPERATORS:
            unsupported[nodes[name].op].append(name)
    refuse_unsupported(unsupported)
    require_modest_constants(nodes[name] for name in order)

    builder = Builder()
    values: dict[str, list[SDVariable]] = {}
    for name in order:
        proto = nodes[name]
        with builder.node(proto.op, name):
            inputs = [_value(values, text) for text in _data_inputs(proto)]
            values[name] = [
                builder.named(result, f"{name}:{position}" if position else name)
                for position, result in enumerate(_results(builder, proto, inputs))
            ]
    for name in outputs:
        _value(values, name)
    return builder.sd


def _by_name(protos: list[Any]) -> dict[str, Any]:
    nodes = {}
    for proto in protos:
        if proto.name in nodes:
            raise ModelError(f"two nodes are named {proto.name!r}")
        nodes[proto.name] = proto
    for proto in protos:
        for text in proto.input:
            if _source(text.removeprefix("^"))[0] not in nodes:
                raise ModelError(
                    f"the node {proto.name!r} reads {text!r}, which is missing: "
                    "the file may be truncated"
                )
    return nodes


def _has_numbers(proto: Any) -> bool:
    is_text = "dtype" in proto.attr and proto.attr["dtype"].type == DT_STRING
    return proto.op not in ("NoOp", "Assert") and not (proto.op == "Const" and is_text)


def _data_inputs(proto: Any) -> list[str]:
    """Control inputs only order effects, and no op that can be imported has state."""
    return [text for text in proto.input if not text.startswith("^")]


def _source(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(.*):([0-9]{1,9})", text)
    return (match[1], int(match[2])) if match else (text, 0)


def _value(values: Mapping[str, list[SDVariable]], text: str) -> SDVariable:
    name, position = _source(text)
    if position >= len(values[name]):
        raise UnsupportedOperationError(
            f"the node {name!r} has no output {position} that can be imported"
        )
    return values[name][position]


def _results(builder: Builder, proto: Any, inputs: list[SDVariable]) -> list[SDVariable]:
    node = Node(builder, proto.op, proto.attr)
    made = OPERATORS[proto.op](node, *inputs)
    results = [made] if isinstance(made, SDVariable) else list(made)
    node.refuse_unread()
    # Our ops widen some integer results, where TensorFlow's keep their dtype.
    dtype = node.attribute(*RESULT_TYPES[proto.op])
    if dtype is not None and results and results[0].dtype != BOOL:
        results[0] = cast(results[0], as_dtype(dtype))
    return results
