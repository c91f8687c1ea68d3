"""Which instructions become scalar code, and how a region calls it."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from symgraph.compiler.ir.expressions import Expression
from symgraph.compiler.llvm import machine
from symgraph.compiler.lower.lowering import LazyArray, Lowering, Output, form
from symgraph.compiler.registers import bodies
from symgraph.compiler.registers.arrays import Memory, constant, is_small, operand
from symgraph.compiler.registers.budget import budget
from symgraph.compiler.registers.routine import ScalarRoutine
from symgraph.compiler.registers.rules.accumulators import Accumulator, scatters_into
from symgraph.compiler.registers.rules.control_flow import if_cond, run_loop
from symgraph.compiler.registers.rules.linear_algebra import MATRIX_RULES, batch_rank, one_item
from symgraph.compiler.registers.scalars import Node, ScalarGraph, Unsuitable
from symgraph.compiler.registers.tracing import Site
from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.program import Instruction, Numbers, Program
from symgraph.core.sizes import Shape
from symgraph.ops.control_flow import IfCond, Scan, While

_NODES_PER_INSTRUCTION = 5  # constants and dead elements are nodes too

_ROUTINES = weakref.WeakKeyDictionary[Program, dict[Numbers, ScalarRoutine | None]]()
"""By the outputs of the instruction, since only writing a routine tells whether it is small."""


def _routine(instruction: Instruction, program: Program) -> ScalarRoutine | None:
    known = _ROUTINES.setdefault(program, {})
    if instruction.outputs not in known:
        try:
            known[instruction.outputs] = _written(instruction, program)
        except Unsuitable:
            known[instruction.outputs] = None
    return known[instruction.outputs]


def _written(instruction: Instruction, program: Program) -> ScalarRoutine:
    op, most = instruction.op, budget(instruction, program)
    graph = ScalarGraph(machine.host().vector_bytes, _NODES_PER_INSTRUCTION * most)
    site, write = Site(graph, program, instruction), _control_flow if op.bodies else _batch
    with np.errstate(all="ignore"):  # constants are folded as they would be computed
        body = bodies.Body(graph, [INT64], lambda count: write(site, *count), hoists=False)
    if body.cost > most:
        raise Unsuitable
    count = len(instruction.inputs) + len(_used_outputs(instruction, program))
    return ScalarRoutine(body, graph.tables, count)


def fits(instruction: Instruction, program: Program) -> bool:
    return _routine(instruction, program) is not None


def _used_outputs(instruction: Instruction, program: Program) -> list[int]:
    return [number for number in instruction.outputs if number in program.used]


def _operands(site: Site) -> tuple[list[Memory], dict[int, Memory]]:
    """The inputs, and by position the outputs that are used."""
    graph, program, instruction = site
    used, count = _used_outputs(instruction, program), len(instruction.inputs)
    types = enumerate(program.types([*instruction.inputs, *used]))
    arrays = [Memory.whole(operand(graph, position), *kind) for position, kind in types]
    return arrays[:count], dict(
        zip(map(instruction.outputs.index, used), arrays[count:], strict=True)
    )


def _control_flow(site: Site, units: Node) -> list[Node]:
    (given, outputs), constants = _operands(site), site.program.constants
    inputs = [
        constant(site.graph, constants[number]) if number in constants and is_small(x.shape) else x
        for number, x in zip(site.instruction.inputs, given, strict=True)
    ]
    if isinstance(site.op, IfCond):
        results = dict(enumerate(if_cond(site, *inputs)))
    else:
        stacked = {p: memory for p, memory in outputs.items() if p >= site.op.carry_count}
        accumulators = _accumulators(site, outputs)
        for position, accumulator in accumulators.items():
            accumulator.start(given[position])
        results = run_loop(site, inputs, stacked, accumulators)
    for position, result in results.items():
        if position in outputs:
            outputs[position].store(result)
    return []


def _accumulators(site: Site, outputs: dict[int, Memory]) -> dict[int, Accumulator]:
    """Only for a scan, which has a step at least: a region never runs with an empty history."""
    op, body = site.op, site.op.bodies[-1]
    return {
        position: Accumulator(outputs[position], scatters)
        for position in range(op.carry_count if isinstance(op, Scan) else 0)
        if position in outputs
        and len(body.results) + position not in outputs
        and (scatters := scatters_into(body, position))
    }


def _is_shared(shape: Shape) -> bool:
    """Whether one matrix or vector serves the whole batch."""
    return sizes.product(shape[:-2]) == 1


def _batch(site: Site, units: Node) -> list[Node]:
    (inputs, outputs), rank = _operands(site), batch_rank(site.instruction, site.program)

    def item(array: Memory, shape: Shape, index: Node | int) -> Memory:
        return Memory.whole(array.pointer, array.dtype, (2, *shape)).at(index)

    def step(index: Node, carries: list[Node]) -> list[Node]:
        items = [item(x, x.shape[-2:], 0 if _is_shared(x.shape) else index) for x in inputs]
        results = one_item(site, items)
        for position, output in outputs.items():
            item(output, output.shape[rank:], index).store(results[position])
        return []

    bodies.loop(site.graph, [], lambda index, _: index < units, step, is_interruptible=False)
    return []


def _call(
    lowering: Lowering,
    instruction: Instruction,
    program: Program,
    inputs: Sequence[int | LazyArray],
    **options: Any,
) -> list[Expression | None]:
    routine, used = _routine(instruction, program), _used_outputs(instruction, program)
    assert routine is not None
    results = lowering.call(
        routine.function,
        [*routine.tables, *inputs],
        [Output(program.shapes[number], program.dtypes[number]) for number in used],
        extents=routine.extents,
        cycles=routine.cost // 2,
        **options,
    )
    return [*map(dict(zip(used, results, strict=True)).get, instruction.outputs)]


@form(Scan, While, IfCond, accepts=fits)
def control_flow(
    lowering: Lowering, instruction: Instruction, program: Program
) -> list[Expression | None]:
    return _call(lowering, instruction, program, instruction.inputs)


@form(*MATRIX_RULES, accepts=fits)
def small_matrices(
    lowering: Lowering, instruction: Instruction, program: Program
) -> list[Expression | None]:
    batch = program.shapes[instruction.outputs[0]][: batch_rank(instruction, program)]
    inputs: list[int | LazyArray] = []
    shared = []
    for position, number in enumerate(instruction.inputs):
        own = program.shapes[number]
        if _is_shared(own):
            shared.append(position)
        shape = own if _is_shared(own) else batch + own[-2:]
        inputs.append(number if shape == own else LazyArray(shape, lowering.spread(number, shape)))
    return _call(lowering, instruction, program, inputs, units=sizes.product(batch), shared=shared)
