"""One training step as one plan: loss, gradients, updater and moving statistics."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add, and_
from typing import NamedTuple, TypeAlias

import numpy as np

from symgraph.core.builder import Builder
from symgraph.core.dtypes import FLOAT64, Array, DType, accumulator
from symgraph.core.errors import GraphError
from symgraph.core.graph import Graph
from symgraph.core.tracing import topological_order
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.primitives.arithmetic import Maximum, Minimum, Sign
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.logic import IsFinite
from symgraph.ops.primitives.reductions import AllTrue
from symgraph.ops.primitives.sources import Scalar
from symgraph.training.averaging import LossParts, total
from symgraph.training.updaters import STEPS, TrainingConfig
from symgraph.transforms.autodiff import gradients
from symgraph.transforms.autodiff.reach import reached
from symgraph.transforms.inline import in_mode
from symgraph.transforms.planning import Plan, make_plan, triggered_updates

Slots: TypeAlias = dict[tuple[SDVariable, str], SDVariable]
"""The updater's state, by trained variable and slot."""
FINE, BAD_LOSS = -1, -2
"""A step's fault is one of these, or the position of a variable in `at_risk`."""


def outside_state(graph: Graph, array: Array) -> SDVariable:
    """State that a step reads and writes, but that is no variable of the named graph."""
    variable = SDVariable(graph, "state", VariableType.STATE, array.dtype, array.shape)
    variable.builder = Builder(graph)  # a builder that never runs keeps its variables valid
    variable.array = array
    return variable


def slot_type(variable: SDVariable, slot: str) -> tuple[tuple[int, ...], DType]:
    assert variable.array is not None
    return ((), FLOAT64) if slot == STEPS else (variable.array.shape, accumulator(variable.dtype))


def at_risk(graph: Graph) -> list[SDVariable]:
    """What a step can spoil: the trainable variables, then the moving statistics."""
    return [*gradients.trainable(graph), *(update.arg() for update in graph.updates)]


class Objective(NamedTuple):
    """What a step minimises. `positions` count among all trainable variables."""

    positions: dict[SDVariable, int]
    loss: SDVariable
    gradients: list[SDVariable]
    assignments: dict[SDVariable, SDVariable]
    parts: dict[str, SDVariable]
    """The results from which `MeanLoss` averages the loss over an epoch."""


ObjectiveOf: TypeAlias = Callable[[Sequence[SDVariable]], Objective]
"""From the fed variables, the objective."""


def trained_positions(graph: Graph, fed: Sequence[SDVariable]) -> dict[SDVariable, int]:
    """Any variable that no gradient reaches is left alone, by weight decay too."""
    trainable = gradients.trainable(graph)
    found = reached(graph, graph.losses, trainable, fed).difference(fed)
    positions = {variable: i for i, variable in enumerate(trainable) if variable in found}
    if not positions:
        raise GraphError("the loss depends on no trainable variable, so nothing can be fitted")
    return positions


def local_objective(graph: Graph, fed: Sequence[SDVariable]) -> Objective:
    losses, positions = gradients.losses(graph), trained_positions(graph, fed)
    found = gradients.gradients(graph, list(positions), losses, [1] * len(losses), leaves=fed)
    return Objective(positions, total(losses), found, {}, LossParts(losses, fed, True).results())


def plan_step(
    graph: Graph,
    objective: ObjectiveOf,
    config: TrainingConfig,
    rate: SDVariable,
    slots: Slots,
    fed: Sequence[SDVariable],
) -> tuple[Plan, list[str]]:
    """Its results are the loss, the fault and the loss's parts. Missing slots join `slots`."""
    positions, loss, found, assignments, parts = objective(fed)
    found = [cast(gradient, accumulator(gradient.dtype)) for gradient in found]
    fault = Scalar.of(FINE, "int64", graph)
    for variable, raw, gradient in zip(positions, found, _clipped(found, config), strict=True):
        state = {slot: _slot(variable, slot, slots) for slot in config.updater.slots}
        moved = _moved(variable, gradient, config, rate, state)
        assignments |= moved
        watched = [raw, *(value for value in moved.values() if value.shape == raw.shape)]
        fault = Where.of(_all_finite(watched), fault, positions[variable])
    if config.clip_norm is not None:  # one bad gradient spoils all: blame that one
        for variable, raw in zip(positions, found, strict=True):
            fault = Where.of(_all_finite([raw]), fault, positions[variable])
    # A moving statistic can overflow while the loss and the gradients stay finite.
    numbers = {variable: number for number, variable in enumerate(at_risk(graph))}
    triggered = triggered_updates(graph, topological_order([loss, fault], fed, in_mode(True)), fed)
    for update in graph.updates:
        if update.arg() in assignments or update in triggered:
            value = assignments.get(update.arg(), update.output)
            fault = Where.of(_all_finite([value]) | fault.neq(FINE), fault, numbers[update.arg()])
    results = [loss, Where.of(IsFinite.of(loss), fault, BAD_LOSS), *parts.values()]
    plan = make_plan(
        graph, fed, results, training=True, updates_state=True, assignments=assignments
    )
    return plan, ["loss", "fault", *parts]


def _slot(variable: SDVariable, slot: str, slots: Slots) -> SDVariable:
    (shape, dtype), kept = slot_type(variable, slot), slots.get((variable, slot))
    if kept is None or kept.dtype != dtype:  # it is new, or the graph has changed its dtype
        start = np.zeros(shape, dtype) if kept is None else kept.value.astype(dtype)
        kept = outside_state(variable.graph, start)
        # Ctrl-C undoes this, since a model with only some of its slots could not be loaded.
        variable.graph.journal.set_item(slots, (variable, slot), kept)
    return kept


def _joint_norm(found: list[SDVariable]) -> SDVariable:
    return Sqrt.of(reduce(add, [(gradient * gradient).sum() for gradient in found]))


def _clipped(found: list[SDVariable], config: TrainingConfig) -> list[SDVariable]:
    if (bound := config.clip_value) is not None:
        found = [Minimum.of(Maximum.of(gradient, -bound), bound) for gradient in found]
    if (bound := config.clip_norm) is not None:
        wide = [cast(gradient, FLOAT64) for gradient in found]  # large squares overflow float32
        norm = _joint_norm(wide)
        if any(gradient.dtype == FLOAT64 for gradient in found):  # whose squares overflow too
            scaled = _joint_norm([gradient * 2.0**-600 for gradient in wide])
            norm = Where.of(IsFinite.of(norm), norm, scaled * 2.0**600)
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
