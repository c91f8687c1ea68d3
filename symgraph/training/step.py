"""One training step as one plan: loss, gradients, updater and moving statistics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add, and_
from typing import NamedTuple, TypeAlias

import numpy as np

from symgraph.autodiff import gradients
from symgraph.core.dtypes import FLOAT64, Array, DType, accumulator, is_floating
from symgraph.core.errors import GraphError
from symgraph.core.graph import Graph
from symgraph.core.origin import user_line
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.arithmetic import Maximum, Minimum, Sign
from symgraph.ops.elementwise import Where, cast
from symgraph.ops.functions import Sqrt
from symgraph.ops.logic import IsFinite
from symgraph.ops.modes import ByMode
from symgraph.ops.reductions import AllTrue
from symgraph.ops.views import StopGradient
from symgraph.runtime.plan import Plan
from symgraph.runtime.planner import make_plan
from symgraph.training.config import TrainingConfig
from symgraph.training.updaters import STEPS

Slots: TypeAlias = dict[tuple[SDVariable, str], SDVariable]
"""The updater's state, by trained variable and slot."""
FINE, BAD_LOSS = -1, -2
"""A step's fault is one of these, or the position of a trainable variable."""


def outside_state(graph: Graph, array: Array) -> SDVariable:
    """State that joins the graph only while a step is planned."""
    variable = SDVariable(graph, "", VariableType.STATE, array.dtype, array.shape, user_line())
    variable.array = array
    return variable


def slot_type(variable: SDVariable, slot: str) -> tuple[tuple[int, ...], DType]:
    assert variable.array is not None
    return ((), FLOAT64) if slot == STEPS else (variable.array.shape, accumulator(variable.dtype))


def total_loss(graph: Graph) -> SDVariable:
    return reduce(add, [cast(loss, FLOAT64).sum() for loss in gradients.losses(graph)])


class Objective(NamedTuple):
    """What a step minimises. `positions` count among all trainable variables."""

    positions: dict[SDVariable, int]
    loss: SDVariable
    gradients: list[SDVariable]
    assignments: dict[SDVariable, SDVariable]


def trained_positions(graph: Graph, fed: Sequence[SDVariable]) -> dict[SDVariable, int]:
    reached = _reached(graph, fed)
    positions = {v: i for i, v in enumerate(gradients.trainable(graph)) if v in reached}
    if not positions:
        raise GraphError("the loss depends on no trainable variable, so nothing can be fitted")
    return positions


def local_objective(graph: Graph, fed: Sequence[SDVariable]) -> Objective:
    losses, positions = gradients.losses(graph), trained_positions(graph, fed)
    found = gradients.gradients(graph, list(positions), losses, [1] * len(losses), leaves=fed)
    return Objective(positions, total_loss(graph), found, {})


def plan_step(
    graph: Graph,
    fed: Sequence[SDVariable],
    config: TrainingConfig,
    rate: SDVariable,
    slots: Slots,
    objective: Callable[[Sequence[SDVariable]], Objective] | None = None,
) -> tuple[Plan, list[str]]:
    """Its results are the loss and the fault. Slots that are missing are added to `slots`."""
    with graph.journal.trial(), graph.scoped("\0step/"):  # a prefix that no name in use has
        positions, loss, found, assignments = (
            local_objective(graph, fed) if objective is None else objective(fed)
        )
        found = [cast(gradient, accumulator(gradient.dtype)) for gradient in found]
        join_state(rate)
        fault = graph.sd.scalar(FINE, "int64")
        for variable, raw, gradient in zip(positions, found, _clipped(found, config), strict=True):
            state = {slot: _slot(variable, slot, slots) for slot in config.updater.slots}
            moved = _moved(variable, gradient, config, rate, state)
            assignments |= moved
            watched = [raw, *(value for value in moved.values() if value.shape == raw.shape)]
            fault = Where.of(_all_finite(watched), fault, positions[variable])
        if config.clip_norm is not None:  # one bad gradient spoils all: blame that one
            for variable, raw in zip(positions, found, strict=True):
                fault = Where.of(_all_finite([raw]), fault, positions[variable])
        results = [loss, Where.of(IsFinite.of(loss), fault, BAD_LOSS)]
        plan = make_plan(
            graph, fed, results, training=True, updates_state=True, assignments=assignments
        )
        return plan, ["loss", "fault"]


def _reached(graph: Graph, fed: Sequence[SDVariable]) -> set[SDVariable]:
    """What a gradient can flow to. Any other variable is left alone, by weight decay too."""
    seen, pending = set(fed), list(graph.losses)
    while pending:
        variable = pending.pop()
        if variable in seen or not is_floating(variable.dtype):
            continue
        seen.add(variable)
        op = variable.op
        if op is not None and not isinstance(op, StopGradient):
            pending += [op.branch(True)] if isinstance(op, ByMode) else op.inputs
    return seen.difference(fed)


def join_state(state: SDVariable) -> SDVariable:
    [state.name] = state.graph.claim_names(None, "state")
    return state.graph.add(state)


def _slot(variable: SDVariable, slot: str, slots: Slots) -> SDVariable:
    (shape, dtype), kept = slot_type(variable, slot), slots.get((variable, slot))
    if kept is None or kept.dtype != dtype:  # it is new, or the graph has changed its dtype
        start = np.zeros(shape, dtype) if kept is None else kept.value.astype(dtype)
        kept = slots[variable, slot] = outside_state(variable.graph, start)
    return join_state(kept)


def _clipped(found: list[SDVariable], config: TrainingConfig) -> list[SDVariable]:
    if (bound := config.clip_value) is not None:
        found = [Minimum.of(Maximum.of(gradient, -bound), bound) for gradient in found]
    if (bound := config.clip_norm) is not None:
        wide = [cast(gradient, FLOAT64) for gradient in found]  # large squares overflow float32
        norm = Sqrt.of(reduce(add, [(gradient * gradient).sum() for gradient in wide]))
        factor = bound / Maximum.of(norm, bound)
        found = [gradient * cast(factor, gradient.dtype) for gradient in found]
    return found


def _moved(
    variable: SDVariable,
    gradient: SDVariable,
    config: TrainingConfig,
    rate: SDVariable,
    state: dict[str, SDVariable],
) -> dict[SDVariable, SDVariable]:
    """The next values of a variable and of its slots."""
    weight = cast(variable, gradient.dtype)
    if config.l1:
        gradient = gradient + config.l1 * Sign.of(weight)
    if config.l2:
        gradient = gradient + config.l2 * weight
    following = {slot: value + 1 if slot == STEPS else value for slot, value in state.items()}
    direction = config.updater.direction(gradient, following)
    if config.weight_decay:
        direction = direction + config.weight_decay * weight
    moved = {variable: weight - cast(rate, weight.dtype) * direction}
    moved |= {state[slot]: following[slot] for slot in state}
    return {stored: cast(value, stored.dtype) for stored, value in moved.items()}


def _all_finite(values: list[SDVariable]) -> SDVariable:
    return AllTrue.of(reduce(and_, map(IsFinite.of, values)))
