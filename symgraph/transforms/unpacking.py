"""Computing, once, the weights that a model keeps as bytes.

Planning leaves that to each back end. So a plan holds only the bytes, and the compiler can tell
that a product's factors are small integers.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symgraph.core.dtypes import Array, DType
from symgraph.core.program import Instruction, Program, evaluate
from symgraph.core.shapes import is_static
from symgraph.ops.primitives.elementwise import Cast


def is_byte(dtype: DType) -> bool:
    return dtype.kind in "iu" and dtype.itemsize == 1


def unpacked(program: Program) -> Program:
    """With a constant for each value that comes of casting constant bytes, and of no parameter.

    Such a value is no larger than the constants behind it, but one on the way to it may be.
    """
    if not any(is_byte(array.dtype) for array in program.constants.values()):
        return program
    allowed = {number: array.size for number, array in program.constants.items()}
    folded: set[int] = set()
    of_bytes: set[int] = set()
    for op, inputs, outputs in program.instructions:
        shapes: list[Any] = [program.shapes[number] for number in outputs]
        is_plain = op.is_built_in and not (op.conditions or op.bodies) and is_static(op.iArgs)
        if is_plain and all(n in allowed for n in inputs) and all(map(is_static, shapes)):
            most = sum(allowed[number] for number in inputs)
            allowed.update(dict.fromkeys(outputs, most))
            starts = type(op) is Cast and is_byte(program.dtypes[inputs[0]])
            if starts or not of_bytes.isdisjoint(inputs):
                of_bytes.update(outputs)
                folded.update(outputs if max(map(math.prod, shapes)) <= most else ())
    rest = [item for item in program.instructions if item.outputs[0] not in folded]
    remainder = replace(program, instructions=rest).pruned()
    numbers = sorted(folded & remainder.used)
    arrays = dict(zip(numbers, constant_values(program, numbers), strict=True))
    return remainder.changed(constants={**remainder.constants, **arrays})


def constant_values(program: Program, numbers: Sequence[int]) -> list[Array]:
    """The arrays of some values that depend only on constants."""

    def apply(instruction: Instruction, arrays: list[Array]) -> list[Array]:
        with instruction.op.blamed(), np.errstate(all="ignore"):
            return [*map(np.asarray, instruction.op.exec(*arrays))]

    return evaluate(program.pruned(numbers).changed(parameters=()), [], apply)
