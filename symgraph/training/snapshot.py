"""A trainer's configuration, counters, history and slots as plain data, and back."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from symgraph.core.dtypes import Array, is_floating
from symgraph.core.graph import Graph
from symgraph.training.history import Epoch
from symgraph.training.settings import count, finite, from_document, to_document
from symgraph.training.step import Slots, outside_state, slot_type
from symgraph.training.updaters import STEPS, TrainingConfig


def _written(loss: float | None) -> float | str | None:
    return loss if loss is None or math.isfinite(loss) else str(loss)  # JSON has no NaN


def _read(loss: object) -> float:
    return float(str(loss)) if loss in ("nan", "inf", "-inf") else finite(loss)


def snapshot(
    graph: Graph, config: TrainingConfig | None, iteration: int, epochs: list[Epoch], slots: Slots
) -> tuple[dict[str, Any], dict[str, Array]]:
    entries, arrays = [], {}
    for (variable, slot), kept in slots.items():
        if graph.has(variable) and variable.array is not None and kept.array is not None:
            key = f"{slot}/{variable.name}"
            entries.append({"variable": variable.name, "slot": slot, "array": key})
            arrays[key] = kept.array.astype(slot_type(variable, slot)[1], copy=False)
    document = {
        "config": to_document(config),
        "iteration": iteration,
        "history": [[_written(e.loss), _written(e.validation_loss)] for e in epochs],
        "slots": entries,
    }
    return document, arrays


def restored(
    graph: Graph, document: Any, arrays: Mapping[str, Array]
) -> tuple[TrainingConfig | None, int, list[Epoch], Slots]:
    config = from_document(document["config"])
    if config is not None and not isinstance(config, TrainingConfig):
        raise TypeError("the configuration is not a TrainingConfig")
    if not all(isinstance(document[key], list) for key in ("history", "slots")):
        raise TypeError("the history and the slots must be lists")
    epochs, slots = [], Slots()
    for number, (loss, validation) in enumerate(document["history"], 1):
        checked = None if validation is None else _read(validation)
        epochs.append(Epoch(number, _read(loss), checked))
    names = () if config is None else config.updater.slots
    for entry in document["slots"]:
        variable, slot, array = graph[entry["variable"]], entry["slot"], arrays[entry["array"]]
        if slot not in names or variable.array is None or not is_floating(variable.dtype):
            raise ValueError(f"the updater keeps no {slot!r} for {variable.name!r}")
        if (array.shape, array.dtype) != slot_type(variable, slot):
            raise ValueError(f"{slot!r} of {variable.name!r} has the wrong shape or dtype")
        extremes = array.min(initial=0), array.max(initial=0)  # unlike isfinite, no large copy
        if not np.isfinite(extremes).all() or (slot == STEPS and array < 0):
            raise ValueError(f"{slot!r} of {variable.name!r} holds an impossible value")
        slots[variable, slot] = outside_state(graph, np.require(array, requirements=["C", "A"]))
    expected = len({variable for variable, _ in slots}) * len(names)
    if not expected == len(slots) == len(document["slots"]) == len(arrays):
        raise ValueError("the updater's arrays are incomplete, repeated or too many")
    return config, count(document["iteration"], "the iteration", 0), epochs, slots
