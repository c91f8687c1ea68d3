"""A SavedModel folder: its graph, one of its signatures, and where its variables' values are."""

from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph
from tensorboard.compat.proto.variable_pb2 import VariableDef

from symgraph.core.dtypes import Array
from symgraph.core.errors import GraphError, ModelError, UnsupportedOperationError
from symgraph.interop.files import file_within, read_model
from symgraph.interop.tensorflow import protos
from symgraph.interop.tensorflow.checkpoint import Checkpoint
from symgraph.interop.tensorflow.structure import STORED, Node, Nodes

VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
_META_GRAPHS = 2


class SavedModel:
    def __init__(self, folder: Path, signature: str) -> None:
        self.folder, self.signature = folder, signature
        if not (folder / "saved_model.pb").exists() and (folder / "saved_model.pbtxt").exists():
            raise UnsupportedOperationError(f"{folder} is a SavedModel in text: save it as binary")
        file = file_within(folder, "saved_model.pb")
        with protos.parsing(file, "a SavedModel"):
            fields = protos.read_fields(read_model(file))
            graphs = [MetaGraphDef.FromString(data) for key, data in fields if key == _META_GRAPHS]
        if not graphs:
            raise ModelError(f"{file} is truncated, or is not a SavedModel: it has no graph")
        # TensorFlow 1 may also save graphs for training, or for other devices.
        self.meta = min(graphs, key=lambda graph: list(graph.meta_info_def.tags) != ["serve"])
        if signature not in self.meta.signature_def:
            names = sorted(name for name in self.meta.signature_def if not name.startswith("__"))
            raise GraphError(f"{folder} has no signature {signature!r}: its signatures are {names}")
        definition = self.meta.signature_def[signature]
        self.inputs, self.outputs = _tensors(definition.inputs), _tensors(definition.outputs)

    def attach_variables(self, nodes: Nodes) -> None:
        """Each is read only when an output turns out to need it."""
        for node in nodes.values():
            if node.op in VARIABLES:
                load = cache(partial(self._value, node))
                is_trainable = node.name in self._trainable
                nodes[node.name] = Node(node.name, STORED, load=load, is_trainable=is_trainable)

    def _value(self, node: Node) -> Array:
        key = self._keys.get(node.name) if self.meta.object_graph_def.nodes else node.name
        if key is None:
            raise ModelError(f"{self.folder} holds no value for the variable {node.name!r}")
        value = self._checkpoint.tensor(key)
        dtype = protos.read_dtype(node.attr["dtype"].type)
        shape = protos.read_attribute(node.attr["shape"])
        fits = shape is None or (
            len(shape) == value.ndim
            and all(size in (None, own) for size, own in zip(shape, value.shape, strict=True))
        )
        if dtype != value.dtype or not fits:
            raise ModelError(
                f"the graph declares {dtype}{shape}, but the checkpoint holds "
                f"{value.dtype}{list(value.shape)}: it may be another model's"
            )
        return value

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.folder)

    @cached_property
    def _keys(self) -> dict[str, str]:
        """TensorFlow 2 stores a variable under the path of its object, not its node's name."""
        with protos.parsing(self.folder, "a SavedModel"):
            data = self._checkpoint.string("_CHECKPOINTABLE_OBJECT_GRAPH")
            stored = TrackableObjectGraph.FromString(data).nodes
            return {
                name: attribute.checkpoint_key
                for name, number in self._objects.items()
                for attribute in stored[number].attributes
                if attribute.name == "VARIABLE_VALUE"
            }

    @cached_property
    def _objects(self) -> dict[str, int]:
        """The number of each variable's object, by its node's name.

        The objects that the signature's function captured are the last inputs of its call.
        """
        objects = self.meta.object_graph_def
        with protos.parsing(self.folder, "a SavedModel"):
            found = objects.nodes[0]
            for name in ("signatures", self.signature):
                found = objects.nodes[_children(found)[name]]
            function = found.bare_concrete_function.concrete_function_name
            captured = objects.concrete_functions[function].bound_inputs
            called = {protos.source(text)[0] for text in self.outputs.values()}
            [call] = [node for node in self.meta.graph_def.node if node.name in called]
            handles = reversed(protos.data_inputs(call))
            return {
                protos.source(handle)[0]: number
                for handle, number in zip(handles, reversed(captured), strict=False)
                if objects.nodes[number].HasField("variable")
            }

    @cached_property
    def _trainable(self) -> set[str]:
        objects = self.meta.object_graph_def.nodes
        with protos.parsing(self.folder, "a SavedModel"):
            if not objects:
                listed = self.meta.collection_def["trainable_variables"].bytes_list.value
                return {protos.source(VariableDef.FromString(v).variable_name)[0] for v in listed}
            # The variables of a frozen Keras layer keep their flag, so only these lists tell.
            lists, frozen = _children(objects[0]), set()
            if "variables" in lists and "trainable_variables" in lists:
                frozen = set(_children(objects[lists["variables"]]).values())
                frozen -= set(_children(objects[lists["trainable_variables"]]).values())
            return {
                name
                for name, number in self._objects.items()
                if objects[number].variable.trainable and number not in frozen
            }


def _children(saved: Any) -> dict[str, int]:
    return {child.local_name: child.node_id for child in saved.children}


def _tensors(infos: Any) -> dict[str, str]:
    if composite := sorted(key for key, info in infos.items() if not info.name):
        raise UnsupportedOperationError(f"sparse and ragged tensors are not supported: {composite}")
    return {key: infos[key].name for key in sorted(infos)}
