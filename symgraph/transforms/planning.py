"""Deciding what a run computes: trace, pick the mode, stabilise, inline, simplify and hoist."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from symgraph.core import derivations, sizes
from symgraph.core.builder import private
from symgraph.core.control_flow import ControlFlow
from symgraph.core.errors import FeedError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program
from symgraph.core.shapes import Condition, symbols_of
from symgraph.core.tracing import Trace, topological_order, trace
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.composites.random import advanced
from symgraph.transforms.autodiff.reach import reached
from symgraph.transforms.constant_masks import fold_masks
from symgraph.transforms.inline import in_mode, inline, pick_mode
from symgraph.transforms.joining import join_pieces
from symgraph.transforms.loops.hoisting import hoist
from symgraph.transforms.simplify import simplify
from symgraph.transforms.stabilise.rules import stabilise
from symgraph.transforms.weight_gradients import streamline_gradients


class Plan(NamedTuple):
    """A program of primitives, and the variables of the graph that a run connects it to."""

    program: Program
    fed: list[SDVariable]
    """Its first parameters."""
    stored: list[SDVariable]
    """Its other parameters."""
    written: list[SDVariable]
    """The stored variables that take its last results as their next values."""
    deferred: tuple[SDVariable, ...] = ()
    """The variables for which a training step gives gradients, and leaves the update for later."""


@private
def make_plan(
    graph: Graph,
    fed: Sequence[SDVariable],
    outputs: Sequence[SDVariable],
    *,
    training: bool = False,
    updates_state: bool = False,
    assignments: Mapping[SDVariable, SDVariable] | None = None,
    optimise: bool = True,
    fold: bool = True,
    hoists: bool = True,
    keep: Callable[[Instruction], bool] | None = None,
) -> Plan:
    """The plan for `outputs`. `assignments` give stored variables their next values.

    The composites that `keep` picks are not inlined, for a caller that has its own form of them.
    Without `hoists`, loops keep all the work that they were given.
    """
    graph.require_not_folded(fed, "fed")
    written, state = dict(assignments or {}), graph.generator

    def traced(*first: SDVariable) -> Trace:
        return trace([*first, *outputs, *written.values()], fed, in_mode(training))

    if updates_state and graph.updates:
        ops = topological_order([*outputs, *written.values()], fed, in_mode(training))
        written |= _next_states(triggered_updates(graph, ops, fed))
    found = traced()
    if state is not None and state not in fed and _is_read(found, state):
        written[state] = advanced(state)
    finders = _size_finders(graph, fed, found.program)
    program, variables, _ = traced(*finders) if finders or state in written else found
    program = program.pruned(program.results[len(finders) :]) if finders else program
    derivations.require_not_bypassed(
        graph, fed, (op.output.op for op, *_ in program.instructions), "fed"
    )

    leaves = {number: variables[number] for number in program.parameters[len(fed) :]}
    constants = {
        number: leaf._stored()
        for number, leaf in leaves.items()
        if leaf.variable_type is VariableType.CONSTANT and (fold or leaf.builder is not graph)
    }
    program = pick_mode(graph, program.with_constants(constants), training)
    program = _lowered(graph, program, training, optimise, fold, keep)
    if optimise and hoists:
        program = streamline_gradients(graph, hoist(graph, fold_masks(graph, program)))

    needed = [number for number in program.parameters if number in program.used]
    tellers, unfed = _size_tellers(graph, program, len(fed), needed)
    unfed += [leaves[n] for n in needed if n in leaves and leaves[n].array is None]
    if unfed:
        listed = "; ".join(f"{v.describe()}, defined at {v.line}" for v in dict.fromkeys(unfed))
        raise FeedError(f"the outputs need a feed for the placeholder {listed}")
    numbers = sorted({*needed, *tellers})
    return Plan(
        program.changed(parameters=tuple(numbers)),
        [fed[number] for number in numbers if number < len(fed)],
        [leaves[number] for number in numbers if number in leaves],
        list(written),
    )


def _is_read(found: Trace, variable: SDVariable) -> bool:
    number = found.numbers.get(variable)
    return number is not None and any(number in item.inputs for item in found.program.instructions)


def _lowered(
    graph: Graph,
    program: Program,
    training: bool,
    optimise: bool,
    fold: bool,
    keep: Callable[[Instruction], bool] | None,
) -> Program:
    """The program in primitives, and likewise the bodies within it."""
    # Conditions hold even if a pass removes the op that needs them.
    checked = [op for op, _, _ in program.instructions if op.conditions]
    program = program.changed(conditions={c: op for op in checked[::-1] for c in op.conditions})
    if optimise:
        program, _ = stabilise(graph, program)
    program = pick_mode(graph, inline(graph, program, keep), training)
    if optimise:
        program = join_pieces(graph, simplify(graph, program, fold=fold))

    def with_lowered_bodies(instruction: Instruction) -> Instruction:
        op, inputs, outputs = instruction
        if not isinstance(op, ControlFlow):
            return instruction
        op, kept = op.narrowed([number in program.used for number in outputs])
        bodies = (pick_mode(graph, body, training) for body in op.bodies)
        op = op.twin(
            bodies=(*(_lowered(graph, b, training, optimise, True, None) for b in bodies),)
        )
        return Instruction(op, inputs, tuple(outputs[position] for position in kept))

    if any(issubclass(kind, ControlFlow) for kind in program.kinds):
        program = replace(program, instructions=[*map(with_lowered_bodies, program.instructions)])
    return _with_broadcast_conditions(program)


def _with_broadcast_conditions(program: Program) -> Program:
    """A size that came of broadcasting can be in use although the op that made it is not."""
    conditions: dict[Condition, DynamicCustomOp] = {}
    users = {size: op for op, _, _ in program.instructions if op.iArgs for size in op.iArgs}
    for size, op in users.items():
        for result, members in sizes.broadcasts(size):
            what = f"the sizes in {result} do not broadcast"
            conditions |= {
                Condition(member, "broadcast to", result, what): op for member in members
            }
    return (
        program.changed(conditions={**program.conditions, **conditions}) if conditions else program
    )


def triggered_updates(
    graph: Graph, ops: Sequence[DynamicCustomOp], fed: Sequence[SDVariable]
) -> list[DynamicCustomOp]:
    """The updates whose layer runs in training, forward or backward, if these ops do."""
    running = set(ops) if graph.updates else set()
    waiting = {u.inputs[-1] for u in graph.updates if u.inputs[-1].op not in running}
    for gradient, derivation in graph.derivations.items():
        if waiting and gradient.op in running:
            waiting -= reached(graph, [*derivation.of], derivation.wrt, fed)
    return [update for update in graph.updates if update.inputs[-1] not in waiting]


def _next_states(updates: Sequence[DynamicCustomOp]) -> dict[SDVariable, SDVariable]:
    """Several updates of one state apply one after another."""
    latest: dict[SDVariable, SDVariable] = {}
    for update in updates:
        state, *others = update.inputs
        with state.graph.deriving(update.origin):
            latest[state] = update.copy([latest.get(state, state), *others]).outputVariable()
    return latest


def _size_finders(graph: Graph, fed: Sequence[SDVariable], program: Program) -> list[SDVariable]:
    """The outputs that tell the sizes which are in use, and no feed tells. They must come first."""
    resolve, told = graph.sizes.resolve, symbols_of(variable.shape for variable in fed)
    sources = {
        str(size): source
        for symbol, source in reversed(graph.sizes.sources.items())
        if source is not None and source.op is not None
        if str(size := resolve(sizes.symbol(symbol))) not in told
    }
    found: list[SDVariable] = []
    while sources and program.instructions:
        used = program.symbols()
        more = [sources.pop(symbol) for symbol in list(sources) if symbol in used]
        found, program = [*more[::-1], *found], trace(more, fed).program
    return [*found, *graph.builder.size_finders()]


def _size_tellers(
    graph: Graph, program: Program, fed_count: int, needed: Sequence[int]
) -> tuple[list[int], list[SDVariable]]:
    """The feeds that a run needs only for their shapes, and the placeholders that it lacks."""
    told = {str(size) for number in needed for size in program.shapes[number]}
    tellers, unfed = [], []
    if told.issuperset(graph.sizes.sources):
        return [], []
    order = [*(number for number in needed if number < fed_count), *range(fed_count)]
    for symbol in sorted(program.symbols() - told):
        telling = [n for n in order if symbol in map(str, program.shapes[n])]
        telling += [n for n in order if symbol in symbols_of([program.shapes[n]])]
        source = graph.sizes.sources.get(symbol)
        if telling:
            tellers.append(telling[0])
        elif symbol not in program.found_sizes and source is not None and source.op is None:
            unfed.append(source)
    return tellers, unfed
