"""Splitting a plan into as few native regions as its unfused ops allow."""

from collections import defaultdict
from collections.abc import Callable

from symgraph.compiler.counting import with_counted_loops
from symgraph.compiler.execute.library_calls import library_kernel
from symgraph.compiler.execute.region import Region
from symgraph.compiler.lower.rules import can_lower
from symgraph.compiler.registers import forms  # noqa: F401 (it registers them)
from symgraph.compiler.rewrite.float16 import without_float16_arithmetic
from symgraph.compiler.rewrite.integers import with_integer_products
from symgraph.core.program import Instruction, Program
from symgraph.core.registry import BUILT_IN_OPS, register_in
from symgraph.ops.primitives.elementwise import RealFunction
from symgraph.ops.primitives.linear_algebra import MatrixOp
from symgraph.runtime.interpreter import Block, Interpreter
from symgraph.runtime.kernels import Kernel

UNFUSED_KERNELS: dict[type, Callable[[Instruction, Program], Kernel | None]] = {}
"""By op class, what makes a faster kernel than NumPy's for an op that runs between regions."""
_LIBRARY_OPS = [op for op in BUILT_IN_OPS.values() if issubclass(op, RealFunction | MatrixOp)]
register_in(UNFUSED_KERNELS, *_LIBRARY_OPS)(library_kernel)


def partition(program: Program) -> list[Instruction]:
    """The plan in rounds: one region, then the unfused ops whose inputs are ready after it."""
    native: dict[int, list[Instruction]] = defaultdict(list)
    unfused: dict[int, list[Instruction]] = defaultdict(list)
    made_in: dict[int, int] = {}  # the round of each value
    usable_in: dict[int, int] = {}  # the first round whose region can read it
    sizes_known_in = 0
    for instruction in program.instructions:
        op, is_native = instruction.op, can_lower(instruction, program)
        rounds = usable_in if is_native else made_in
        round_ = max([sizes_known_in, *(rounds.get(number, 0) for number in instruction.inputs)])
        for number in instruction.outputs:
            made_in[number], usable_in[number] = round_, round_ + (not is_native)
        (native if is_native else unfused)[round_].append(instruction)
        tells_sizes = not is_native and (op.has_data_dependent_shape or not op.is_built_in)
        if tells_sizes and program.found_sizes:
            sizes_known_in = round_ + 1

    # A region hands out the values that are read anywhere but in itself.
    escaping = {*program.results, *(n for work in unfused.values() for i in work for n in i.inputs)}
    for round_, work in native.items():
        escaping.update(n for i in work for n in i.inputs if made_in.get(n) != round_)

    steps: list[Instruction] = []
    for round_ in sorted({*native, *unfused}):
        if work := native[round_]:
            made = dict.fromkeys(number for instruction in work for number in instruction.outputs)
            read = dict.fromkeys(number for instruction in work for number in instruction.inputs)
            inputs = tuple(n for n in read if n not in made and n not in program.constants)
            outputs = tuple(number for number in made if number in escaping)
            steps.append(
                Instruction(Block(Region(program, work, inputs, outputs)), inputs, outputs)
            )
        for instruction in unfused[round_]:
            make_kernel = UNFUSED_KERNELS.get(type(instruction.op))
            kernel = make_kernel(instruction, program) if make_kernel else None
            steps.append(
                instruction._replace(op=Block(kernel, instruction.op)) if kernel else instruction
            )
    return steps


def compile_program(program: Program) -> Kernel:
    program = without_float16_arithmetic(with_integer_products(program))
    program = with_counted_loops(program)
    work = list(program.instructions)
    if work and all(can_lower(instruction, program) for instruction in work):
        return Region(
            program, work, program.parameters, program.results
        )  # the whole call is native
    return Interpreter(program, partition(program), compile_program)
