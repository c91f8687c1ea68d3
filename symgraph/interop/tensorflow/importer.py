"""A frozen graph or a SavedModel, from its files to a graph with its names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.types_pb2 import DT_STRING, DT_VARIANT

from symgraph.core.errors import GraphError, InvalidArgumentError, UnsupportedOperationError
from symgraph.core.extras import require_extra
from symgraph.core.variable import SDVariable
from symgraph.interop.building import refuse_unsupported
from symgraph.interop.files import FilePath
from symgraph.interop.inputs import InputOptions
from symgraph.interop.tensorflow import frames, protos
from symgraph.interop.tensorflow.functions import Inliner
from symgraph.interop.tensorflow.needs import Needs, writes_variable, written_variable
from symgraph.interop.tensorflow.node import OPERATORS
from symgraph.interop.tensorflow.protos import source
from symgraph.interop.tensorflow.scopes import FED, Import, Scope
from symgraph.interop.tensorflow.structure import ARGUMENT, PASS, STORED, Nodes, Output, reached
from symgraph.samediff import SameDiff

# A loop that TensorFlow has differentiated also fills lists that only its gradient reads.
_GIVE_NO_NUMBERS = ("NoOp", "Assert", "Enter", "TensorArrayCloseV3", "EmptyTensorList")


def import_model(
    path: FilePath, outputs: Sequence[str] | None, signature: str, options: InputOptions
) -> SameDiff:
    file = Path(path)
    if file.is_dir() or file.name in ("saved_model.pb", "saved_model.pbtxt"):
        return _import_saved_model(
            file if file.is_dir() else file.parent, outputs, signature, options
        )
    if signature != "serving_default":
        raise InvalidArgumentError(f"{path} is no SavedModel, so it has no signature {signature!r}")
    return _import_frozen(path, outputs, options)


def _import_frozen(
    path: FilePath, outputs: Sequence[str] | None, options: InputOptions
) -> SameDiff:
    inliner = Inliner(protos.read_graph(path), ())
    nodes, listed = inliner.nodes, inliner.protos
    options.require_inputs([name for name, proto in listed.items() if proto.op in FED])
    if missing := [name for name in outputs or () if source(name)[0] not in listed]:
        raise GraphError(f"{path} has no node named {', '.join(map(repr, missing))}")
    inliner.add(listed if outputs is None else [source(name)[0] for name in outputs])
    inner = _rewrite_control_flow(nodes)
    if outputs is not None:
        return _imported(nodes, inner, [*map(inliner.output, outputs)], {}, {}, options)
    wanted = [
        (name, position)
        for name, node in nodes.items()
        if name not in inner and (proto := listed.get(source(name)[0]))
        for position in range(len(node.bodies[-1].results) if node.bodies else 1)
        if _is_wanted(proto, position + source(name)[1])
    ]
    return _imported(nodes, inner, [], {}, {}, options, wanted)


def _import_saved_model(
    folder: Path, outputs: Sequence[str] | None, signature: str, options: InputOptions
) -> SameDiff:
    require_extra("google_crc32c", "tensorflow", "importing a SavedModel")
    from symgraph.interop.tensorflow.saved_model import SavedModel

    model = SavedModel(folder, signature)
    options.require_inputs(model.inputs)
    keys = list(model.outputs) if outputs is None else outputs
    if missing := [key for key in keys if key not in model.outputs]:
        raise GraphError(
            f"the signature {model.signature!r} has no output {', '.join(map(repr, missing))}: "
            f"its outputs are {list(model.outputs)}"
        )
    inliner = Inliner(model.meta.graph_def, model.meta.meta_info_def.stripped_op_list.op)
    inliner.add(
        source(text)[0] for text in (*model.inputs.values(), *map(model.outputs.__getitem__, keys))
    )
    nodes = inliner.nodes
    model.attach_variables(nodes)
    inputs = {key: inliner.output(text) for key, text in model.inputs.items()}
    results = {
        f"{key}_output" if key in inputs else key: inliner.output(model.outputs[key])
        for key in keys
    }
    # A feed that the signature takes must be taken here too, even if nothing reads it.
    unread = [*inputs.values()] if outputs is None else []
    inner = _rewrite_control_flow(nodes)
    return _imported(nodes, inner, [*results.values()], inputs, results, options, unread)


def _rewrite_control_flow(nodes: Nodes) -> set[str]:
    """Returns the nodes of TensorFlow 1's loops and branches, which have no value outside them."""
    frames.rewrite_loops(nodes)
    in_branches, readers = frames.rewrite_conditionals(nodes), defaultdict(list)
    for node in nodes.values():
        for name in node.sources:
            readers[name].append(node.name)
    parameters = (name for name, node in nodes.items() if node.op == ARGUMENT)
    return in_branches.union(reached(parameters, readers.__getitem__))


def _is_wanted(proto: Any, position: int) -> bool:
    """Whether the output is imported by default: it is numbers, and no part of an assertion."""
    is_text = "value" in proto.attr and proto.attr["value"].tensor.dtype == DT_STRING
    # Freezing leaves a placeholder, of any type, where a loop's input is never read.
    is_leftover = proto.op == "Placeholder" and proto.name.startswith("unused_control_flow_input")
    if "AssertGuard" in proto.name or is_leftover or (proto.op == "Const" and is_text):
        return False
    declared = next((proto.attr[key] for key in ("Tout", "T") if key in proto.attr), None)
    types = [] if declared is None else declared.list.type[position:] or [declared.type]
    return proto.op not in _GIVE_NO_NUMBERS and DT_VARIANT not in types[:1]


def _imported(
    nodes: Nodes,
    inner: set[str],
    outputs: list[Output],
    input_keys: Mapping[str, Output],
    output_keys: Mapping[str, Output],
    options: InputOptions,
    others: Sequence[Output] = (),
) -> SameDiff:
    """`outputs` must be tensors, while `others` may be lists."""
    if hidden := [name for name, _ in (*outputs, *others) if name in inner]:
        raise UnsupportedOperationError(
            f"the node {hidden[0]!r} lies in a loop or a conditional, so it cannot be an output"
        )
    roots = [*others, *outputs]
    needs = Needs(nodes, roots)
    unsupported = defaultdict(list)
    for node in needs.computed:
        if (
            node.op not in OPERATORS
            and node.op not in (ARGUMENT, PASS, STORED)
            and not node.bodies
            and not writes_variable(node)
        ):
            unsupported[node.op].append(node.name)
    for name in dict.fromkeys(name for name, _ in needs.live):
        if writes_variable(nodes[name]):
            kind, variable = nodes[name].op, written_variable(nodes, nodes[name])
            if variable is None:
                unsupported[kind].append(name)
            # Keras advances the seed of a dropout even in inference, where nothing reads it.
            elif (variable, 0) in needs.live or not kind.startswith("Assign"):
                unsupported[f"{kind} on the variable {variable!r}"].append(name)
    refuse_unsupported(unsupported)
    protos.require_modest_constants(needs.computed)

    scope = Scope(Import(needs, options, input_keys, output_keys))
    scope.add([name for name, _ in roots])
    for output in outputs:
        if not isinstance(scope.value(output), SDVariable):
            raise UnsupportedOperationError(f"{output[0]!r} is a list, so it cannot be an output")
    target = scope.shared.target
    for key, output in output_keys.items():
        with target.node("output", key):
            target.named(scope.tensor(output), key)
    scope.shared.name_inner_constants()
    scope.shared.state_weights()
    return target.sd
