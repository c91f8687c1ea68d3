"""A model's config as a tree of layers, in which the two dialects look alike."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from symgraph.core.errors import ModelError
from symgraph.core.variable import SDVariable

MODELS = ("Sequential", "Functional", "Model")
_MOST_NESTED = 24


@dataclass(frozen=True)
class Reference:
    """One result of one call of a layer."""

    layer: str
    call: int
    output: int


class Arguments(NamedTuple):
    positional: list[Any]
    keywords: dict[str, Any]


class Weight(NamedTuple):
    variable: SDVariable
    is_trainable: bool


@dataclass(eq=False)
class Layer:
    """A model, a layer, a cell or an op. The kind of an op starts with `ops.` or `tf.`."""

    kind: str
    name: str
    path: str
    options: dict[str, Any]
    policy: str
    is_trainable: bool
    calls: list[Arguments] = field(default_factory=list)
    parts: dict[str, "Layer"] = field(default_factory=dict)
    """The layers within, by their groups in a `.keras` file."""
    weights: dict[str, Weight] = field(default_factory=dict)
    """In the order of the file. They are made at the first call, and get their values last."""
    state: dict[str, Any] = field(default_factory=dict)
    """Whatever else the calls of a layer share."""
    inputs: list[Reference] = field(default_factory=list)
    outputs: list[Reference] = field(default_factory=list)

    @property
    def is_op(self) -> bool:
        return self.kind.startswith(("ops.", "tf."))

    def walk(self) -> Iterator["Layer"]:
        yield self
        for part in self.parts.values():
            yield from part.walk()


def leaves(value: Any) -> list[Any]:
    """In the order in which Keras flattens a structure."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def _decoded(value: Any) -> Any:
    """JSON with the tuples, slices, arrays and tensors that it spells out."""
    if isinstance(value, list):
        return [*map(_decoded, value)]
    if not isinstance(value, dict):
        return value
    config: Any = value.get("config")
    match value.get("class_name"):
        case "__keras_tensor__":
            return Reference(*config["keras_history"])
        case "__tuple__":
            return _decoded(value["items"] if "items" in value else config["value"])
        case "TensorShape":
            return value["items"]
        case "__numpy__" | "__tensor__":
            return np.array(config["value"], np.dtype(config["dtype"]).name)
        case "__ellipsis__":
            return ...
        case "__slice__":
            return _decoded(config)
        case str():
            return value
    items = {key: _decoded(item) for key, item in value.items()}
    is_slice = set(items) == {"start", "stop", "step"}
    return slice(items["start"], items["stop"], items["step"]) if is_slice else items


def _linked(value: Any, keywords: dict[str, Any]) -> Any:
    """With references for lists of `[layer, call, output]`. Keywords that follow are collected."""
    match value:
        case [str(layer), int(call), output, *rest]:
            for given in rest:
                keywords |= _linked(given or {}, {})
            return output if layer == "_CONSTANT_VALUE" else Reference(layer, call, output)
        case list():
            return [_linked(item, keywords) for item in value]
        case dict():
            return {key: _linked(item, keywords) for key, item in value.items()}
    return value


def _arguments(node: Any) -> Arguments:
    node = _decoded(node)
    if isinstance(node, dict) and "args" in node:
        return Arguments(list(node["args"]), dict(node["kwargs"]))
    keywords: dict[str, Any] = {}
    first = _linked(node, keywords)
    is_single = isinstance(first, list) and len(first) == 1
    return Arguments([first[0] if is_single else first], keywords)


def is_keras_class(entry: Any) -> bool:
    """A user's class may have the name of one of Keras's."""
    return bool(re.match(r"(tf_)?keras(\.|$)", entry.get("module", "keras") or ""))


def _snake_case(name: str) -> str:
    name = re.sub("(.)([A-Z][a-z]+)", r"\1_\2", name)
    return re.sub("([a-z])([A-Z])", r"\1_\2", name).lower()


class Parser:
    def __init__(self, is_keras3: bool) -> None:
        self.is_keras3 = is_keras3
        self.shared: dict[int, Layer] = {}

    def layer(self, entry: Any, parent: Layer | None = None, depth: int = 0) -> Layer:
        if depth > _MOST_NESTED:
            raise ModelError(f"the layers are nested past the limit of {_MOST_NESTED} deep")
        config = entry["config"]
        # The oldest Sequential models are a bare list.
        options = {"layers": config} if isinstance(config, list) else dict(config)
        kind, name = self._kind(entry, options), options.pop("name", None)
        name = entry.get("name") or name or _snake_case(kind)
        if not isinstance(name, str):
            raise ModelError(f"a {kind} has the name {name!r}, which is not text")
        policy = None if kind.startswith("ops.") else options.pop("dtype", None)
        inherited = not parent or parent.is_trainable
        # Only Keras 3 trains a layer that was thawed within a frozen one.
        is_trainable = options.pop("trainable", inherited) is not False
        is_trainable &= self.is_keras3 or inherited
        layer = Layer(
            kind,
            name,
            "" if parent is None else f"{parent.path}/{name}" if parent.path else name,
            options,
            str(policy["config"]["name"] if isinstance(policy, dict) else policy or "float32"),
            is_trainable,
            [*map(_arguments, entry.get("inbound_nodes", []))],
        )
        # A layer that two models share is written in both.
        if (identity := entry.get("shared_object_id")) is not None:
            first = self.shared.setdefault(identity, layer)
            if first is not layer:
                layer.weights, layer.state, layer.parts = first.weights, first.state, first.parts
        parts = {
            group: self.layer(part, layer, depth + 1) for group, part in self._parts(layer).items()
        }
        layer.parts = layer.parts or parts
        layer.options = _decoded(options)
        if kind in MODELS:
            layer.options.setdefault("build_input_shape", _built_shape(entry))
        if kind in MODELS[1:]:
            layer.inputs, layer.outputs = (
                leaves(_linked(layer.options.pop(key), {}))
                for key in ("input_layers", "output_layers")
            )
        return layer

    def _kind(self, entry: Any, options: dict[str, Any]) -> str:
        kind, module = entry["class_name"] + "", entry.get("module", "keras")
        if not is_keras_class(entry):
            return f"custom class {kind}"
        if kind in ("TFOpLambda", "SlicingOpLambda"):
            del options["dtype"]
            return f"tf.{options.pop('function')}"
        # An `.h5` file names no modules. Its layers say whether they train, but for these.
        is_layer = "trainable" in options or kind.startswith((*MODELS, "InputLayer", "SpatialDrop"))
        is_op = ".ops." in module or (self.is_keras3 and not is_layer)
        return f"ops.{kind}" if is_op else kind

    def _parts(self, layer: Layer) -> dict[str, Any]:
        """Takes the entries of the layers within out of the options."""
        options = layer.options
        if layer.kind == "Bidirectional":
            forward = options.pop("layer")
            turned = {"go_backwards": not forward["config"].get("go_backwards")}
            mirror = {"class_name": forward["class_name"], "config": forward["config"] | turned}
            sides = {"forward": forward, "backward": options.pop("backward_layer", None) or mirror}
            return {
                f"{side}_layer": entry | {"name": _sided(side, entry["config"]["name"])}
                for side, entry in sides.items()
            }
        if key := {"TimeDistributed": "layer", "RNN": "cell"}.get(layer.kind):
            return {key: options.pop(key)}
        if layer.kind not in (*MODELS, "StackedRNNCells"):
            return {}
        key = "layers" if layer.kind in MODELS else "cells"
        parts, counts = {}, Counter[str]()
        for entry in options.pop(key):
            is_op = self._kind(entry, dict(entry["config"])).startswith("ops.")
            group = "op:" * is_op + _snake_case(entry["class_name"].rpartition(">")[2])
            parts[f"{key}/{group}" + (f"_{counts[group]}" if counts[group] else "")] = entry
            counts[group] += 1
        return parts


def _sided(side: str, name: str) -> str:
    return name if name.startswith(f"{side}_") else f"{side}_{name}"


def _built_shape(entry: Any) -> Any:
    return _decoded((entry.get("build_config") or {}).get("input_shape"))
