"""A trainer's configuration, counters, history and slots as plain data, and back."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from symgraph.core.dtypes import Array, is_floating
from symgraph.core.graph import Graph
from symgraph.training.history import Epoch, History, Terms
from symgraph.training.settings import count, finite, from_document, to_document
from symgraph.training.step import Slots, outside_state, slot_type
from symgraph.training.updaters import STEPS, TrainingConfig

Snapshot: TypeAlias = tuple[dict[str, Any], dict[str, Array]]


def _written(loss: float | None) -> float | str | None:
    return loss if loss is None or math.isfinite(loss) else str(loss)  # JSON has no NaN


def _read(loss: object) -> float:
    return float(str(loss)) if loss in ("nan", "inf", "-inf") else finite(loss)


def history_document(history: History) -> dict[str, Any]:
    return {
        "history": [[_written(e.loss), _written(e.validation_loss)] for e in history.records],
        "terms": [
            [{name: _written(value) for name, value in terms.items()} for terms in pair]
            for pair in history.term_records
        ],
    }


def restored_history(document: Any) -> list[tuple[Epoch, Terms]]:
    losses, epochs = document["history"], []
    terms = document.get("terms", [[{}, {}]] * len(losses))  # older files have none
    if not isinstance(losses, list) or not isinstance(terms, list):
        raise TypeError("the history must be a list")
    for number, ((loss, validation), pair) in enumerate(zip(losses, terms, strict=True), 1):
        checked = None if validation is None else _read(validation)
        trained, held_out = ({name: _read(value) for name, value in t.items()} for t in pair)
        epochs.append((Epoch(number, _read(loss), checked), (trained, held_out)))
    return epochs


def updater_snapshot(
    graph: Graph, config: TrainingConfig | None, iteration: int, slots: Slots
) -> Snapshot:
    entries, arrays = [], {}
    for (variable, slot), kept in slots.items():
        if graph.has(variable) and variable.array is not None and kept.array is not None:
            key = f"{slot}/{variable.name}"
            entries.append({"variable": variable.name, "slot": slot, "array": key})
            arrays[key] = kept.array.astype(slot_type(variable, slot)[1], copy=False)
    return {"config": to_document(config), "iteration": iteration, "slots": entries}, arrays


def restored_updater(
    graph: Graph, document: Any, arrays: Mapping[str, Array]
) -> tuple[TrainingConfig | None, int, Slots]:
    config = from_document(document["config"])
    if config is not None and not isinstance(config, TrainingConfig):
        raise TypeError("the configuration is not a TrainingConfig")
    if not isinstance(document["slots"], list):
        raise TypeError("the slots must be a list")
    slots = Slots()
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
    return config, count(document["iteration"], "the iteration", 0), slots
