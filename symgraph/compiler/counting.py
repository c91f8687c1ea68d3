"""A `While` whose length matters becomes a loop that only counts the steps, and then a `Scan`.

Both are native, and the scan knows its length, so it writes its histories in place. The count
needs only the carries that the condition depends on, which is often just a counter, and those
that can fail, since an error may be all that ends the loop.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from symgraph.compiler.ir.writing import op_in_place_of
from symgraph.compiler.lower.rules.control_flow import has_native_bodies
from symgraph.compiler.lower.support import finds_needed_size
from symgraph.core.dtypes import BOOL, INT64, Array
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Extent, Shape, symbol
from symgraph.ops.control_flow import Scan, While
from symgraph.ops.primitives.arithmetic import Add
from symgraph.runtime.interpreter import Block
from symgraph.runtime.size_values import SizeValues
from symgraph.transforms.loops.stages import never_fails


class _TellLength(Block):
    """Makes a count the value of a size. Its output has that shape, and is never read."""

    has_data_dependent_shape = may_find_sizes = True

    def __init__(self, length: Extent, loop: DynamicCustomOp) -> None:
        def tell(arrays: list[Array], sizes: SizeValues) -> list[Array]:
            sizes.match((length,), (int(arrays[0]),), "the number of steps")
            sizes.check_conditions()
            return arrays

        super().__init__(tell, loop.twin(opName="reading the number of steps"))
        self.iArgs = []


def _with_values(program: Program, *types: tuple[Any, Shape]) -> tuple[Program, range]:
    dtypes, shapes = zip(*types, strict=True)
    grown = replace(program, dtypes=[*program.dtypes, *dtypes], shapes=[*program.shapes, *shapes])
    return grown, range(len(program.shapes), len(grown.shapes))


def _may_fail(body: Program, position: int) -> bool:
    ops = body.pruned([body.results[position]]).ops()
    return not all(op.bodies or never_fails(op) for op in ops)


def _counter(op: Any) -> tuple[While, list[int]]:
    """The loop with a count as its first carry, and the positions of the inputs that it keeps."""
    (test, body), count = op.bodies, op.carry_count
    carries = [p for p in range(count) if test.parameters[p] in test.used or _may_fail(body, p)]
    while True:
        step = body.pruned(body.results[p] for p in carries)
        needed = [p for p in range(count) if p in carries or step.parameters[p] in step.used]
        if needed == carries:
            break
        carries = needed
    kept = [*carries, *range(count, len(body.parameters))]
    test, [unused] = _with_values(test, (INT64, ()))
    test = replace(test, parameters=(unused, *(test.parameters[p] for p in kept)))
    step, [before, one, after] = _with_values(step, *[(INT64, ())] * 3)
    add = Instruction(op_in_place_of(op, Add), (before, one), (after,))
    step = replace(
        step,
        parameters=(before, *(step.parameters[p] for p in kept)),
        instructions=[*step.instructions, add],
        results=(after, *step.results),
        constants={**step.constants, one: np.array(1, INT64)},
    )
    return op.twin(bodies=(test, step), iArgs=[len(carries) + 1]), kept


def with_counted_loops(program: Program) -> Program:
    if While not in program.kinds:
        return program
    grown, work, constants = program, [], dict(program.constants)
    for instruction in program.instructions:
        op, inputs, outputs = instruction
        is_counted = isinstance(op, While) and finds_needed_size(instruction, program)
        if not (is_counted and has_native_bodies(instruction, program)):
            work.append(instruction)
            continue
        (counter, kept), length = _counter(op), program.shapes[outputs[-1]][0]
        grown, [zero, told] = _with_values(grown, (INT64, ()), (BOOL, (length,)))
        constants[zero] = np.array(0, INT64)
        operands = (zero, *(inputs[position] for position in kept))
        types, rows = grown.types(operands[: counter.carry_count]), symbol(f"#steps{told}")
        histories = [(dtype, (rows, *shape)) for dtype, shape in types]
        grown, counted = _with_values(grown, *types, *histories)
        settings = {"iArgs": [op.iArgs[0], 0, length], "bArgs": [False]}
        scan = op_in_place_of(op, Scan, bodies=op.bodies[1:], **settings)
        work += [
            Instruction(counter, operands, tuple(counted)),
            Instruction(_TellLength(length, op), (counted[0],), (told,)),
            Instruction(scan, inputs, outputs),
        ]
    return replace(grown, instructions=work, constants=constants)
