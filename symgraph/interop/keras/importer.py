"""Following a model's connections, and calling the table's entry for each layer."""

import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from symgraph.core.errors import ModelError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import dependency_order
from symgraph.interop.files import FilePath, require_modest
from symgraph.interop.keras import layers  # noqa: F401
from symgraph.interop.keras.containers import read_container, reading
from symgraph.interop.keras.description import MODELS, Layer, Parser, Reference, leaves
from symgraph.interop.keras.regularizers import regularize_activity, regularize_weights
from symgraph.interop.keras.support import require_support
from symgraph.interop.keras.table import TABLE, Call, KerasTarget, imports
from symgraph.interop.keras.weights import fill_weights
from symgraph.ops.primitives.elementwise import cast
from symgraph.samediff import SameDiff

_MOST_CALLS = 100_000
# A layer's name, and the number of one of its calls.
Node = tuple[str, int]


def import_model(path: FilePath, regularizers: bool, constraints: bool) -> SameDiff:
    container = read_container(Path(path))
    with reading(str(path)):
        target = KerasTarget(container, regularizers, constraints)
        model = Parser(target.is_keras3).layer(container.config)
        require_support(model, target.left_out)
        if model.kind not in MODELS:
            raise ModelError(f"{path} holds a {model.kind}, which is not a model")
        results = _run_model(Call(target, model, "", None, _apply), _placeholders(target, model))
        fill_weights(model, container)
        regularize_activity(target, model, results)
        regularize_weights(target, model)
    if not model.is_trainable:
        # Keras trains nothing of a frozen outermost model, not even its thawed layers.
        weights = (weight for layer in model.walk() for weight in layer.weights.values())
        if thawed := list(dict.fromkeys(w.variable for w in weights if w.is_trainable)):
            target.sd.convert_to_constants(thawed)
    if target.left_out:
        listed = "; ".join(f"{what} (as in {at!r})" for what, at in target.left_out.items())
        warnings.warn(f"import_keras leaves out {listed}", stacklevel=3)
    return target.sd


@imports("InputLayer")
def input_layer(call: Call, x: SDVariable) -> SDVariable:
    return x


def _placeholders(target: KerasTarget, model: Layer) -> list[SDVariable]:
    members = {layer.name: layer for layer in model.parts.values()}
    firsts = [members[reference.layer] for reference in model.inputs]
    placeholders = []
    for layer in firsts or list(members.values())[:1]:
        name = layer.name if layer.kind == "InputLayer" else f"{layer.name}_input"
        # A Sequential model may leave its input to its first layer, which may be a model.
        keys = ("batch_shape", "batch_input_shape", "build_input_shape")
        stated = ((o, o.options.get(key)) for o in (*layer.walk(), model) for key in keys)
        owner, shape = next((pair for pair in stated if pair[1] is not None), (layer, None))
        if shape is None:
            raise ModelError(f"the shape of {name!r} is not stated: build the model, then save it")
        require_modest(shape, f"the input {name!r}")
        dtype = owner.policy.removeprefix("mixed_")
        placeholder = target.sd.placeholder(name, [shape[0] or "batch", *shape[1:]], dtype)
        placeholders.append(target.named(placeholder, name))
    return placeholders


def _apply(
    outer: Call, layer: Layer, arguments: list[Any], keywords: dict[str, Any], name: str = ""
) -> list[SDVariable]:
    """The results of one call, under their names and with their masks."""
    target = outer.target
    target.call_count += 1
    if target.call_count > _MOST_CALLS:
        raise ModelError(f"the model calls layers past the limit of {_MOST_CALLS:,} times")
    name = name or f"{outer.name}/{layer.name}"
    call = Call(target, layer, name, _mode(outer, keywords), _apply)
    if layer.kind in MODELS:
        results = _run_model(call, leaves(arguments or keywords["inputs"]))
    else:
        results = _run_layer(call, arguments, keywords)
    regularize_activity(target, layer, results)
    return results


def _run_layer(call: Call, arguments: list[Any], keywords: dict[str, Any]) -> list[SDVariable]:
    target, layer, name = call.target, call.layer, call.name
    entry = TABLE[layer.kind]
    given = entry.accepted(layer.options | keywords)
    with target.node(layer.kind, name):
        if not layer.is_op and layer.kind != "Embedding":
            arguments = _mapped(arguments, SDVariable, lambda x: _in_precision(call, x))
        results = leaves(entry.function(call, *arguments, **given))
        if entry.keeps_mask:
            call.masks = [call.mask_of(leaves(arguments)[0])]
        return [
            _named(target, result, f"{name}:{index}" if index else name, mask)
            for index, (result, mask) in enumerate(
                zip(results, call.masks + [None] * len(results), strict=False)
            )
        ]


def _mode(outer: Call, keywords: dict[str, Any]) -> bool | None:
    """Whether a call trains. None follows the run."""
    target, stated = outer.target, keywords.get("training")
    if target.release >= (3, 16):
        # Keras never restores the mode, so it holds for all layers that run later.
        if "training" in keywords:
            target.stated_mode = bool(stated)
        return target.stated_mode
    # Earlier releases of Keras 3 write a layer's default, False, and override it in training.
    if stated is None or (target.is_keras3 and not stated):
        return outer.training
    return bool(stated)


def _in_precision(call: Call, x: SDVariable) -> SDVariable:
    if x.dtype.kind != "f" or x.dtype == call.dtype:
        return x
    converted = cast(x, call.dtype)
    if (mask := call.mask_of(x)) is not None:
        call.target.masks[converted] = mask
    return converted


def _named(target: KerasTarget, x: SDVariable, name: str, mask: SDVariable | None) -> SDVariable:
    x = target.named(x, name)
    if mask is not None:
        target.masks[x] = mask
    return x


def _mapped(value: Any, kind: type, function: Any) -> Any:
    if isinstance(value, list):
        return [_mapped(item, kind, function) for item in value]
    if isinstance(value, dict):
        return {key: _mapped(item, kind, function) for key, item in value.items()}
    return function(value) if isinstance(value, kind) else value


def _run_model(call: Call, inputs: list[SDVariable]) -> list[SDVariable]:
    prefix = f"{call.name}/" if call.name else ""
    if call.layer.kind == "Sequential":
        results, counts = inputs, Counter[str]()
        for layer in call.layer.parts.values():
            if layer.kind != "InputLayer":
                name = prefix + _call_name(layer.name, counts[layer.name])
                counts[layer.name] += 1
                given = results[0] if len(results) == 1 else results
                results = _apply(call, layer, [given], {}, name)
                if not prefix and layer.kind in MODELS:
                    results = _as_results(call, results, name)
        return results
    return _run_functional(call, inputs, prefix)


def _as_results(call: Call, results: list[SDVariable], name: str) -> list[SDVariable]:
    """The results of an inner model, under that model's name."""
    return [
        _named(call.target, x, f"{name}:{index}" if index else name, call.mask_of(x))
        for index, x in enumerate(results)
    ]


def _call_name(layer: str, number: int) -> str:
    return f"{layer}#{number}" if number else layer


def _described(node: Node) -> str:
    return repr(node[0])


def _keras3_order(outputs: list[Node], needs: Callable[[Node], list[Node]]) -> list[Node]:
    """Masks and modes depend on it. The calls that are farthest from the outputs run first.

    Ties are in the order in which a walk back from the last output meets them.
    """
    depths: dict[Node, int] = {}
    layer_depths = Counter[str]()
    for node in reversed(dependency_order(outputs, needs, _described)):
        depth = max(depths.get(node, 0), layer_depths[node[0]])
        depths[node] = layer_depths[node[0]] = depth
        for source in needs(node):
            depths[source] = max(depths.get(source, 0), depth + 1)
    return sorted(depths, key=lambda node: -depths[node])


def _run_functional(call: Call, inputs: list[SDVariable], prefix: str) -> list[SDVariable]:
    model, is_keras3 = call.layer, call.target.is_keras3
    members = {layer.name: layer for layer in model.parts.values()}
    links = [leaf for m in members.values() for leaf in leaves(m.calls)]
    from_zero = {r.layer for r in links + model.outputs if isinstance(r, Reference) and not r.call}

    def key(reference: Reference, is_output: bool = False) -> Node:
        """An inner model's own graph may count as its call 0, which the file leaves out."""
        kind = members[reference.layer].kind
        if is_keras3:
            skips = is_output and kind in MODELS[1:] and reference.call > 0
        else:
            skips = kind in MODELS and reference.layer not in from_zero
        return reference.layer, reference.call - skips

    def needs(node: Node) -> list[Node]:
        given = [] if node in values else leaves(members[node[0]].calls[node[1]])
        return [key(leaf) for leaf in given if isinstance(leaf, Reference)]

    values = {key(r): [x] for r, x in zip(model.inputs, inputs, strict=True)}
    wanted = [key(reference, is_output=True) for reference in model.outputs]
    # Of a shared layer's calls, the one that gives an output takes the plain name.
    plain = dict(reversed(wanted))
    listed = [(name, 0) for name, layer in members.items() if layer.calls]
    running = _keras3_order(wanted, needs) if is_keras3 else []
    for node in dependency_order(running + listed + wanted, needs, _described):
        if node not in values:
            layer, first = members[node[0]], plain.get(node[0], 0)
            name = prefix + _call_name(layer.name, 0 if node[1] == first else node[1] or first)
            given = _mapped([*layer.calls[node[1]]], Reference, lambda r: values[key(r)][r.output])
            values[node] = _apply(call, layer, given[0], given[1], name)
            if not prefix and layer.kind in MODELS:
                values[node] = _as_results(call, values[node], name)
    return [values[node][r.output] for node, r in zip(wanted, model.outputs, strict=True)]
