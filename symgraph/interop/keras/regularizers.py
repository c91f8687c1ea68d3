"""Regularisers as penalties for training to add, and refusals for what it cannot do."""

import re
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

from symgraph.core.names import INNER_SCOPE
from symgraph.core.variable import SDVariable
from symgraph.interop.keras.description import Layer, is_keras_class
from symgraph.interop.keras.table import KerasTarget


def regularize_weights(target: KerasTarget, model: Layer) -> None:
    for layer in model.walk():
        for name, (weight, _) in layer.weights.items():
            role = name.rpartition("/")[2].removesuffix("_kernel")
            if role == "kernel" and layer.kind.startswith("Depthwise"):
                role = "depthwise"
            constraint, regularizer = f"{role}_constraint", f"{role}_regularizer"
            if weight in target.sd.graph.regularizers:  # two models share the layer
                continue
            if target.has_constraints and (given := layer.options.get(constraint)):
                _refuse(target, layer, [weight], f"the {constraint} {_kind(given)}", "constraints")
            elif target.has_regularizers and (given := layer.options.get(regularizer)):
                _penalize(target, layer, [weight], regularizer, given)


def regularize_activity(target: KerasTarget, layer: Layer, results: Sequence[SDVariable]) -> None:
    """For one call of the layer."""
    if not target.has_regularizers:
        return
    option = "activity_regularizer"
    given = layer.options.get(option)
    if layer.kind == "ActivityRegularization":
        given = {"class_name": "L1L2", "config": layer.options}
    # In these, Keras penalises inner results, or does so for each step, by release.
    is_inner = layer.state.get("is_time_distributed") or re.search("Head|Query", layer.kind)
    cells = [part for part in layer.walk() if layer.kind == "RNN" and part is not layer]
    if (given and is_inner) or any(cell.options.get(option) for cell in cells):
        _refuse(target, layer, results, f"an {option} on inner results", "regularizers")
    elif given:
        _penalize(target, layer, results, option, given)


def _kind(given: Any) -> str:
    name: str = given["class_name"]
    return name if is_keras_class(given) else f"custom class {name}"


def _refuse(
    target: KerasTarget, layer: Layer, subjects: Sequence[SDVariable], what: str, switch: str
) -> None:
    reason = (
        f"the Keras layer {layer.path or layer.name!r} has {what}, which is not implemented. "
        f"To train without it, import with {switch}=False"
    )
    target.sd.graph.regularizers |= dict.fromkeys(subjects, reason)


def _penalize(
    target: KerasTarget, layer: Layer, subjects: Sequence[SDVariable], option: str, given: Any
) -> None:
    """The results of one call share a penalty, since Keras counts even those that are not used."""
    if (kind := _kind(given)) not in ("L1", "L2", "L1L2"):
        return _refuse(target, layer, subjects, f"the {option} {kind}", "regularizers")
    graph, name = target.sd.graph, f"{subjects[0].name}/penalty"
    # A model's results are those of its last layers, which may have their own.
    if not graph.regularizers.keys().isdisjoint(subjects):
        return _refuse(target, layer, subjects, f"a second {option}", "regularizers")
    l1, l2 = (float(given["config"].get(key) or 0) for key in ("l1", "l2"))
    with graph.scoped(name + INNER_SCOPE):
        terms = [l1 * _total(abs(x), x) for x in subjects if l1]
        terms += [l2 * _total(x * x, x) for x in subjects if l2]
        if terms:
            graph.regularizers |= dict.fromkeys(subjects, target.named(reduce(add, terms), name))


def _total(values: SDVariable, subject: SDVariable) -> SDVariable:
    """A result's penalty is a mean over its rows, so that batches can be joined and split."""
    if subject.op is None or not values.ndim:
        return values.sum()
    return (values.sum(tuple(range(1, values.ndim))) if values.ndim > 1 else values).mean()
