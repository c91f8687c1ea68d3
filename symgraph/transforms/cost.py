"""Rough estimates of a program's work and memory, for choosing between equal programs."""

import math
from collections.abc import Iterable
from functools import reduce

from symgraph.core import sizes
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.ops.control_flow import Loop
from symgraph.ops.primitives.linear_algebra import MatrixOp
from symgraph.ops.primitives.products import Contract, MatMul

# An unknown size counts as large, so that growth with it outweighs any known factor.
_UNKNOWN_SIZE = 2**16
_FOUND_SIZE = 256  # the guess for a size that only running the program tells


def nominal(size: Extent, unknown: int = _UNKNOWN_SIZE) -> int:
    value = sizes.substitute(size, dict.fromkeys(sizes.symbols(size), unknown))
    assert isinstance(value, int)
    return value


def elements(shape: Iterable[Extent], unknown: int = _UNKNOWN_SIZE) -> int:
    return math.prod(nominal(size, unknown) for size in shape)


def work(program: Program) -> int:
    """About how many elements it touches."""
    return sum(work_of(instruction, program) for instruction in program.instructions)


def work_of(instruction: Instruction, program: Program) -> int:
    op, inputs, outputs = instruction
    counts = [elements(program.shapes[number]) for number in (*inputs, *outputs)]
    if op.bodies:
        steps = nominal(program.shapes[outputs[-1]][0]) if isinstance(op, Loop) else 1
        return steps * sum(map(work, op.bodies))
    if isinstance(op, MatMul | Contract | MatrixOp):
        # Exact for a plain product. Its multiplications are far cheaper than passes over memory.
        return max(*counts, math.isqrt(math.prod((counts * 2)[:3])) // 8)
    return 0 if op.returns_view else max(counts)


def largest(program: Program) -> Shape:
    """The shape of the largest array that it makes, in sizes that are known before it runs."""
    made = (n for op, _, outputs in program.instructions if not op.returns_view for n in outputs)
    inner = (largest(body) for op, _, _ in program.instructions for body in op.bodies)
    shapes = (program.shapes[number] for number in made if number in program.used)
    known = (tuple(_beforehand(s, program) for s in shape) for shape in (*shapes, *inner))
    return max(known, key=elements, default=())


def _beforehand(size: Extent, program: Program) -> Extent:
    """An estimate that needs no run. Sizes in a branch that is not taken may not broadcast."""
    maxima = dict[Size, Extent]()
    for whole, members in sizes.broadcasts(size):
        maxima[whole] = reduce(sizes.maximum, (sizes.substitute(m, maxima) for m in members))
    guesses = dict.fromkeys(program.found_sizes, _FOUND_SIZE)
    return sizes.substitute(sizes.substitute(size, maxima), guesses)
