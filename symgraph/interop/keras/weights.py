"""Giving each weight its value. The three kinds of file each find a layer's arrays differently."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from symgraph.core.errors import ModelError
from symgraph.core.variable import SDVariable
from symgraph.interop.keras.containers import Container
from symgraph.interop.keras.description import Layer

Matches = Iterator[tuple[SDVariable, str]]


def _by_group(layer: Layer, group: str = "") -> Matches:
    counts = Counter[str]()
    for name, weight in layer.weights.items():
        part = name[: name.rfind("/") + 1]
        yield weight.variable, f"{group}{part}vars/{counts[part]}"
        counts[part] += 1
    for part, inner in layer.parts.items():
        yield from _by_group(inner, f"{group}{part}/")


def _by_position(model: Layer, listed: dict[str, list[str]]) -> Matches:
    for layer in model.parts.values():
        weights = {id(w): w for inner in layer.walk() for w in inner.weights.values()}.values()
        keys = listed.get(layer.name, [])
        if len(keys) != len(weights):
            raise ModelError(
                f"{layer.name!r} needs {len(weights)} weights, and the file has {len(keys)}"
            )
        # Trainable weights come first, but a frozen layer reports none, even if some are thawed.
        ordered = sorted(weights, key=lambda weight: layer.is_trainable and not weight.is_trainable)
        yield from zip((weight.variable for weight in ordered), keys, strict=True)


def _by_name(layer: Layer, unused: dict[str, list[str]], owners: tuple[str, ...] = ()) -> Matches:
    """Writers differ in the scopes between a layer's name and its weight's, and keep the order."""
    owners = (layer.name, *owners)
    for name, weight in layer.weights.items():
        keys = unused[name.rpartition("/")[2]]
        found = (key for owner in owners for key in keys if f"/{owner}/" in f"/{key}")
        if key := next(found, None):
            keys.remove(key)
        yield weight.variable, key or ""
    for inner in layer.parts.values():
        yield from _by_name(inner, unused, owners if layer.path else ())


def fill_weights(model: Layer, container: Container) -> None:
    """Every weight needs an array of its shape, and every array a weight."""
    arrays = container.arrays
    if container.kind == "keras":
        matches = list(_by_group(model))
    elif container.kind == "h5":
        matches = list(_by_position(model, container.listed))
    else:
        by_ending = defaultdict(list)
        for key in arrays:
            by_ending[key.rpartition("/")[2]].append(key)
        matches = list(_by_name(model, by_ending))
    # A layer that two models share has two keys, of which the file may hold only one.
    keys = {variable: key for variable, key in matches if key in arrays}
    if missing := [variable.name for variable, _ in matches if variable not in keys]:
        raise ModelError(f"the file lacks {len(missing)} of the weights: {missing[:8]}")
    if unused := sorted(set(arrays).difference(key for _, key in matches)):
        raise ModelError(f"no layer uses {len(unused)} of the file's weights: {unused[:8]}")
    for variable, key in keys.items():
        if arrays[key].shape != variable.shape:
            raise ModelError(
                f"{variable.name!r} must have the shape {variable.shape}, "
                f"and the file's {key!r} has {arrays[key].shape}"
            )
        variable.graph.store(variable, np.array(arrays[key].read(), variable.dtype, order="C"))
