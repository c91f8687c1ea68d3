"""Dropping the carries, sequences, captures and results of loops that nothing needs."""

from collections.abc import Collection
from dataclasses import replace

from symgraph.core.program import Instruction, Program
from symgraph.ops.control_flow import Loop, Scan


def trim(program: Program) -> Program:
    """Last to first, since a loop that reads less may free the histories of an earlier one."""
    if not any(issubclass(kind, Loop) for kind in program.kinds):
        return program
    live, instructions = set(program.results), []
    for instruction in reversed(program.instructions):
        is_needed = not live.isdisjoint(instruction.outputs)
        if is_needed and isinstance(instruction.op, Loop):
            instruction = _trimmed(instruction.op, instruction, live)
        if is_needed or program.found_sizes:  # an op may be needed only for a size that it finds
            live.update(instruction.inputs)
        instructions.append(instruction)
    return replace(program, instructions=instructions[::-1]).pruned()


def _trimmed(op: Loop, instruction: Instruction, live: Collection[int]) -> Instruction:
    _, inputs, outputs = instruction
    *tests, body = op.bodies
    count, first_history = op.carry_count, len(body.results)
    stacked = [p for p in range(count, first_history) if outputs[p] in live]
    carries = [p for p in range(count) if outputs[p] in live or outputs[first_history + p] in live]
    if tests and not carries:  # the history of a carry tells the number of steps
        carries = [0]
    while True:
        bodies = [*tests, body.pruned(body.results[p] for p in (*carries, *stacked))]
        read = {p for b in bodies for p, number in enumerate(b.parameters) if number in b.used}
        if (needed := sorted({*carries, *(p for p in read if p < count)})) == carries:
            break
        carries = needed
    kept = sorted({*carries, *read})
    if any(b.found_sizes for b in op.bodies):  # it tells these from its parameters' sizes
        kept = [*carries, *range(count, len(inputs))]
    counts = [len(carries)]
    if isinstance(op, Scan):
        counts += [sum(position in op.sequence_positions for position in kept), op.length]
    bodies = [replace(b, parameters=tuple(b.parameters[p] for p in kept)) for b in bodies]
    made = (*carries, *stacked, *(first_history + position for position in carries))
    return Instruction(
        op.twin(bodies=tuple(bodies), iArgs=counts),
        tuple(inputs[position] for position in kept),
        tuple(outputs[position] for position in made),
    )
