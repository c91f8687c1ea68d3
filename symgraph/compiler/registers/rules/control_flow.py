"""Loops and branches, with their carries and results as scalars."""

import math
from collections.abc import Iterable, Mapping, Sequence

from symgraph.compiler.registers import bodies
from symgraph.compiler.registers.arrays import (
    Memory,
    Tensor,
    addressable,
    elements,
    on_stack,
    shaped,
    small,
)
from symgraph.compiler.registers.rules.accumulators import Accumulator
from symgraph.compiler.registers.scalars import Node
from symgraph.compiler.registers.tracing import Site, scalarises, trace
from symgraph.core.sizes import Shape
from symgraph.ops.control_flow import IfCond, Scan, While


def _flat(arrays: Iterable[Tensor]) -> list[Node]:
    return [node for array in arrays for node in elements(array).flat]


def _split(nodes: Iterable[Node], shapes: Iterable[Shape]) -> list[Tensor]:
    remaining = iter(nodes)
    return [shaped([next(remaining) for _ in range(math.prod(small(s)))], s) for s in shapes]


def run_loop(
    site: Site,
    inputs: Sequence[Tensor],
    stacked: Mapping[int, Memory],
    accumulators: Mapping[int, Accumulator],
) -> dict[int, Tensor]:
    """The last carries that are no accumulators. Each mapping is by the position of an output."""
    graph, op, body = site.graph, site.op, site.op.bodies[-1]
    held = [position for position in range(op.carry_count) if position not in accumulators]
    positions = op.sequence_positions if isinstance(op, Scan) else ()
    sequences = {position: addressable(inputs[position]) for position in positions}
    rows = [*body.results, *body.parameters[: op.carry_count]]  # what each output takes of a step
    wanted = [rows[position] for position in (*held, *stacked)]
    wanted += [number for item in accumulators.values() for number in item.operands]

    def unpacked(carries: list[Node]) -> dict[int, Tensor]:
        return dict(zip(held, _split(carries, (inputs[p].shape for p in held)), strict=True))

    def arguments(own: dict[int, Tensor]) -> list[Tensor]:
        return [own.get(position, given) for position, given in enumerate(inputs)]

    def goes_on(counter: Node, carries: list[Node]) -> Node:
        if isinstance(op, Scan):
            return counter < graph.size(op.length)
        return _flat(trace(graph, op.bodies[0], arguments(unpacked(carries))))[0]

    def step(counter: Node, carries: list[Node]) -> list[Node]:
        is_reversed = isinstance(op, Scan) and op.reverse
        row = graph.size(op.length - 1) - counter if is_reversed else counter
        own = unpacked(carries) | {p: sequence.at(row) for p, sequence in sequences.items()}
        values = dict(zip(wanted, trace(graph, body.pruned(wanted), arguments(own)), strict=True))
        for position, memory in stacked.items():
            memory.at(row).store(values[rows[position]])
        for accumulator in accumulators.values():
            accumulator.add(body, values)
        return _flat(values[rows[position]] for position in held)

    return unpacked(bodies.loop(graph, _flat(inputs[p] for p in held), goes_on, step))


@scalarises(Scan, While)
def inner_loop(site: Site, *inputs: Tensor) -> list[Tensor | None]:
    graph, program, (_, _, outputs) = site
    stacked = {
        position: on_stack(graph, program.dtypes[number], program.shapes[number])
        for position, number in enumerate(outputs)
        if position >= site.op.carry_count and number in program.used
    }
    results = run_loop(site, inputs, stacked, {})
    results |= {position: memory.pinned() for position, memory in stacked.items()}
    return [*map(results.get, range(len(outputs)))]


@scalarises(IfCond)
def if_cond(site: Site, predicate: Tensor, *captures: Tensor) -> list[Tensor]:
    graph, program, (op, _, outputs) = site
    shapes = [small(program.shapes[number]) for number in outputs]
    first, second = op.bodies
    results = bodies.branch(
        _flat([predicate])[0],
        lambda: _flat(trace(graph, first, captures)),
        lambda: _flat(trace(graph, second, captures)),
    )
    return _split(results, shapes)
