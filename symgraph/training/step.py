"""One training step as one plan: loss, gradients, updater and moving statistics."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple, TypeAlias

from symgraph.compiler.execute.arena import aligned_zeros
from symgraph.core.builder import Builder
from symgraph.core.dtypes import FLOAT64, Array, DType, accumulator
from symgraph.core.errors import GraphError
from symgraph.core.graph import Graph
from symgraph.core.tracing import topological_order
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.primitives.arithmetic import Abs, Maximum
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.logic import IsFinite
from symgraph.ops.primitives.reductions import AllTrue
from symgraph.ops.primitives.sources import Scalar
from symgraph.training.averaging import loss_results, total
from symgraph.training.groups import Groups
from symgraph.training.penalties import require_honoured, with_penalties
from symgraph.training.safe_ranges import safe_ranges
from symgraph.training.update_rule import GRADIENT, WEIGHT, clipping_factor, next_values
from symgraph.training.updaters import STEPS, TrainingConfig
from symgraph.transforms.autodiff import gradients
from symgraph.transforms.autodiff.reach import reached
from symgraph.transforms.inline import in_mode
from symgraph.transforms.planning import Plan, make_plan, triggered_updates

Slots: TypeAlias = dict[tuple[SDVariable, str], SDVariable]
"""The updater's state, by trained variable and slot."""
FINE, BAD_LOSS = -1, -2
"""A step's fault is one of these, or the position of a variable in `at_risk`."""
_LARGE_VARIABLE, _LARGE_MODEL = 1 << 13, 1 << 20  # elements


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
    """The results from which `MeanLosses` averages the loss over an epoch."""


ObjectiveOf: TypeAlias = Callable[[Sequence[SDVariable]], Objective]
"""From the fed variables, the objective."""


class Goal(NamedTuple):
    losses: tuple[SDVariable, ...]
    variables: tuple[SDVariable, ...] | None = None
    """Those that may change, if they are trainable. None stands for all."""


def trained_positions(graph: Graph, goal: Goal, fed: Sequence[SDVariable]) -> dict[SDVariable, int]:
    """Any variable that no gradient reaches is left alone, by weight decay too."""
    trainable, losses = gradients.trainable(graph), graph.select(goal.losses)
    found = reached(graph, with_penalties(graph, losses, fed), trainable, fed).difference(fed)
    if goal.variables is not None:
        found = found.intersection(goal.variables)
    positions = {variable: i for i, variable in enumerate(trainable) if variable in found}
    if not positions:
        among = "" if goal.variables is None else " among the step's"
        raise GraphError(
            f"the loss depends on no trainable variable{among}, so nothing can be fitted"
        )
    require_honoured(graph, losses, fed, positions)
    return positions


def local_objective(graph: Graph, goal: Goal, fed: Sequence[SDVariable]) -> Objective:
    positions, losses = trained_positions(graph, goal, fed), with_penalties(graph, goal.losses, fed)
    found = gradients.gradients(graph, list(positions), losses, [1] * len(losses), leaves=fed)
    parts = loss_results(losses, fed, True) if goal.variables is None else {}  # only fit has epochs
    return Objective(positions, total(losses), found, {}, parts)


def plan_step(
    graph: Graph,
    objective: ObjectiveOf,
    config: TrainingConfig,
    groups: Groups,
    rate: SDVariable,
    slots: Slots,
    may_defer: bool,
    fed: Sequence[SDVariable],
) -> tuple[Plan, list[str]]:
    """Its named results are the loss, the fault and the loss's parts. Missing slots join `slots`.

    If it defers variables, their gradients follow, then the greatest magnitude in those, and then
    the factor that clips them.
    """
    positions, loss, found, assignments, parts = objective(fed)
    found = [cast(gradient, accumulator(gradient.dtype)) for gradient in found]
    fault, factor = Scalar.of(FINE, "int64", graph), clipping_factor(found, config)
    deferred = _deferred([*positions], config, groups) if may_defer else ()
    handed, magnitudes, is_deferred = [], [], set(deferred).__contains__
    for variable, raw in zip(positions, found, strict=True):
        state = {slot: _slot(variable, slot, slots) for slot in config.updater.slots}
        if is_deferred(variable):
            assignments |= {kept: kept + 1 for slot, kept in state.items() if slot == STEPS}
            handed.append(raw)
            magnitudes.append(cast(Abs.of(raw).max(), FLOAT64))
            is_fine = IsFinite.of(magnitudes[-1])
        else:
            present = {WEIGHT: variable, GRADIENT: raw, **state}
            moved = next_values(present, config, groups[variable], rate, factor)
            assignments |= {present[key]: value for key, value in moved.items()}
            is_fine = _all_finite([raw, *(value for key, value in moved.items() if key != STEPS)])
        fault = Where.of(is_fine, fault, positions[variable])
    if factor is not None:  # one bad gradient spoils all: blame that one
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
    if deferred:
        factor = Scalar.of(1, FLOAT64, graph) if factor is None else factor
        results += [*handed, reduce(Maximum.of, magnitudes), factor]
    plan = make_plan(
        graph, fed, results, training=True, updates_state=True, assignments=assignments
    )
    return plan._replace(deferred=deferred), ["loss", "fault", *parts]


def _slot(variable: SDVariable, slot: str, slots: Slots) -> SDVariable:
    (shape, dtype), kept = slot_type(variable, slot), slots.get((variable, slot))
    if kept is None or kept.dtype != dtype:  # it is new, or the graph has changed its dtype
        start = aligned_zeros(shape, dtype) if kept is None else kept.value.astype(dtype)
        kept = outside_state(variable.graph, start)
        # Ctrl-C undoes this, since a model with only some of its slots could not be loaded.
        variable.graph.journal.set_item(slots, (variable, slot), kept)
    return kept


def _deferred(
    variables: Sequence[SDVariable], config: TrainingConfig, groups: Groups
) -> tuple[SDVariable, ...]:
    """Those that are worth updating in place, by a second native call.

    Without slots nothing is gained: the next weights take no more memory than the gradients would.
    """
    large = [v for v in variables if config.updater.slots and v._stored().size >= _LARGE_VARIABLE]
    if sum(variable._stored().size for variable in large) < _LARGE_MODEL:
        return ()
    safe = {kind for kind in {(v.dtype, groups[v]) for v in large} if safe_ranges(config, *kind)}
    return tuple(v for v in large if (v.dtype, groups[v]) in safe)


def _all_finite(values: list[SDVariable]) -> SDVariable:
    return AllTrue.of(reduce(and_, map(IsFinite.of, values)))
