"""Loops and branches, with their carries and results as scalars."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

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
from symgraph.compiler.registers.scalars import Node
from symgraph.compiler.registers.tracing import Site, scalarises, trace
from symgraph.core import sizes
from symgraph.core.sizes import Shape
from symgraph.ops.control_flow import IfCond, Scan, While


def _flat(arrays: Iterable[Tensor]) -> list[Node]:
    return [node for array in arrays for node in elements(array).flat]


def _split(nodes: Iterable[Node], shapes: Iterable[Shape]) -> list[Tensor]:
    remaining = iter(nodes)
    return [shaped([next(remaining) for _ in range(math.prod(small(s)))], s) for s in shapes]


def run_loop(
    site: Site, inputs: Sequence[Tensor], stacked: Mapping[int, Memory]
) -> tuple[Node, list[Tensor]]:
    """The number of steps and the last carries. `stacked` has the other outputs, by position."""
    graph, op, count = site.graph, site.op, site.op.carry_count
    shapes, body = [carry.shape for carry in inputs[:count]], op.bodies[-1]
    positions = op.sequence_positions if isinstance(op, Scan) else ()
    sequences = {position: addressable(inputs[position]) for position in positions}

    def goes_on(counter: Node, carries: list[Node]) -> Node:
        if isinstance(op, Scan):
            return counter < graph.size(op.length)
        return _flat(trace(graph, op.bodies[0], [*_split(carries, shapes), *inputs[count:]]))[0]

    def step(counter: Node, carries: list[Node]) -> list[Node]:
        is_reversed = isinstance(op, Scan) and op.reverse
        row = graph.size(op.length - 1) - counter if is_reversed else counter
        arguments = [*_split(carries, shapes), *inputs[count:]]
        for position, sequence in sequences.items():
            arguments[position] = sequence.at(row)
        for position, memory in stacked.items():
            if position >= len(body.results):
                memory.at(row).store(arguments[position - len(body.results)])
        results = trace(graph, body, arguments)
        for position, memory in stacked.items():
            if position < len(body.results):
                memory.at(row).store(results[position])
        return _flat(results[:count])

    steps, last = bodies.loop(graph, _flat(inputs[:count]), goes_on, step)
    return steps, _split(last, shapes)


@scalarises(Scan, While)
def inner_loop(site: Site, *inputs: Tensor) -> list[Any]:
    graph, program, (op, _, outputs) = site
    stacked = {
        position: on_stack(graph, program.dtypes[number], program.shapes[number])
        for position, number in enumerate(outputs)
        if position >= site.op.carry_count and number in program.used
    }
    if isinstance(op, While):
        graph.hidden_symbols.update(sizes.symbols(program.shapes[outputs[-1]][0]))
    steps, last = run_loop(site, inputs, stacked)
    others = range(len(last), len(outputs))
    return [*last, *(stacked[p].after(steps) if p in stacked else None for p in others)]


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
