"""Gradients of loops and branches: the same kind of op, around the gradient of the body."""

from __future__ import annotations

from collections.abc import Sequence

from symgraph.autodiff.gradients import gradients
from symgraph.autodiff.sweep import SUBGRAPH_RULES
from symgraph.core.dtypes import is_floating
from symgraph.core.registry import Gradients, gradient, register_in
from symgraph.core.sizes import Extent
from symgraph.core.subgraph import Body, ControlFlow, Subgraph
from symgraph.core.variable import SDVariable
from symgraph.ops.control_flow import IfCond, Loop, Scan, While, if_cond, scan
from symgraph.ops.views import full_like


def pull_back(
    body: Subgraph,
    arguments: Sequence[SDVariable],
    wanted: Sequence[int],
    seeds: dict[int, SDVariable],
    graph_of: ControlFlow,
) -> list[SDVariable]:
    """Replay `body`, and give the gradients at the `wanted` positions for its seeded results."""
    graph = graph_of.sd.graph
    # Copies keep the arguments apart, should one be given twice or depend on another.
    arguments = [+variable for variable in arguments]
    results = body.replay(graph, arguments)
    wrt = [arguments[position] for position in wanted]
    return gradients(
        graph, wrt, [results[position] for position in seeds], [*seeds.values()], arguments
    )


def loop_gradients(
    op: Loop,
    grads: Gradients,
    wanted: Sequence[bool],
    sequences: range,
    length: Extent,
    reverse: bool,
) -> Gradients:
    """A scan the other way, which computes each step again from the carries that it received."""
    count, body = op.carry_count, op.subgraphs[-1]
    first_history = len(op.outputs) - count
    carried = [position for position in range(count) if is_floating(op.arg(position).dtype)]
    others = [position for position in range(count, len(op.inputs)) if wanted[position]]
    sliced = [position for position in others if position in sequences]
    captured = [position for position in others if position not in sequences]
    stacked = {p: grad for p, grad in enumerate(grads) if p >= count and grad is not None}

    def step(parameters: list[SDVariable]) -> list[SDVariable]:
        take = iter(parameters).__next__
        seeds = {position: take() for position in carried}
        totals = [take() for _ in captured]
        arguments = [take() for _ in range(sequences.stop)] + list(op.inputs[sequences.stop :])
        arriving = {position: take() for position in stacked}
        seeds |= {p: grad for p, grad in arriving.items() if p < first_history}
        positions = [*carried, *captured, *sliced]
        found = dict(zip(positions, pull_back(body, arguments, positions, seeds, op), strict=True))
        for position in carried:
            if first_history + position in arriving:
                found[position] += arriving[first_history + position]
        for position, total in zip(captured, totals, strict=True):
            found[position] += total
        return list(found.values())

    starts = [full_like(op.arg(p), 0) if (grad := grads[p]) is None else grad for p in carried]
    starts += [full_like(op.arg(position), 0) for position in captured]
    inputs = [*op.outputs[first_history:], *(op.arg(p) for p in sequences), *stacked.values()]
    results = scan(op.sd.graph, step, starts, inputs, length, reverse=not reverse)
    by_position = dict(zip([*carried, *captured, *sliced], results, strict=True))
    return [by_position.get(position) for position in range(len(op.inputs))]


@register_in(SUBGRAPH_RULES, Scan)
def scan_gradients(op: Scan, grads: Gradients, wanted: Sequence[bool]) -> Gradients:
    return loop_gradients(op, grads, wanted, op.sequence_positions, op.length, op.reverse)


@register_in(SUBGRAPH_RULES, While)
def while_gradients(op: While, grads: Gradients, wanted: Sequence[bool]) -> Gradients:
    no_sequences, steps = range(op.carry_count, op.carry_count), op.outputs[-1].shape[0]
    return loop_gradients(op, grads, wanted, no_sequences, steps, reverse=False)


@register_in(SUBGRAPH_RULES, IfCond)
def branch_gradients(op: IfCond, grads: Gradients, wanted: Sequence[bool]) -> Gradients:
    predicate, *captures = op.inputs
    positions = [position for position in range(len(captures)) if wanted[position + 1]]
    seeds = {position: grad for position, grad in enumerate(grads) if grad is not None}

    def backward(branch: Subgraph) -> Body:
        return lambda _: pull_back(branch, captures, positions, seeds, op)

    found = (
        if_cond(predicate, backward(op.subgraphs[0]), backward(op.subgraphs[1]))
        if positions
        else []
    )
    by_position = dict(zip(positions, found, strict=True))
    return [None, *map(by_position.get, range(len(captures)))]


@gradient(*SUBGRAPH_RULES)
def for_every_input(op: ControlFlow, *grads: SDVariable | None) -> Gradients:
    return SUBGRAPH_RULES[type(op)](op, grads, [is_floating(v.dtype) for v in op.inputs])
