"""Folding constant scales and shifts of each channel, as in inference batch norm, into weights."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from symgraph.compiler.convolution.recognition import Convolution, Role
from symgraph.core.dtypes import Array
from symgraph.core.program import Instruction, Program
from symgraph.ops.primitives.arithmetic import Add, Divide, Multiply, Subtract
from symgraph.ops.primitives.views import Reshape


class Folded(NamedTuple):
    """The value `result` is the convolution by `weights`, plus `shift`."""

    weights: Array
    shift: Array
    result: int


class Folder:
    def __init__(self, program: Program) -> None:
        self.program = program
        uses = Counter(
            [*program.results, *(n for item in program.instructions for n in item.inputs)]
        )
        self._only_user = {
            n: item for item in program.instructions for n in item.inputs if uses[n] == 1
        }

    def fold(self, job: Convolution, instruction: Instruction) -> Folded | None:
        """None unless a scale follows, and the new weights lose no range."""
        weights = self.program.constants.get(instruction.inputs[-1])
        ungrouping = self._only_user.get(instruction.outputs[0])
        if job.computes is not Role.OUTPUT or weights is None or not ungrouping:
            return None
        [result], channels = ungrouping.outputs, job.groups * job.outward
        rank = len(job.slides) + 2
        axis = 1 if job.channels_first else rank - 1
        shape = [job.batch, *job.positions]
        shape.insert(axis, channels)
        if type(ungrouping.op) is not Reshape or self.program.shapes[result] != tuple(shape):
            return None
        scale, shift = np.ones(channels), np.zeros(channels)
        with np.errstate(all="ignore"):
            while (vector := self._vector_after(result, rank - axis)) is not None:
                op: Any = self._only_user[result].op
                [result] = self._only_user[result].outputs
                shift = op.ufunc(shift, vector)
                scale = op.ufunc(scale, vector) if type(op) in (Multiply, Divide) else scale
            # A quantised model's sums of integers must stay exact.
            if (scale == 1).all() or (weights == np.rint(weights)).all():
                return None
            factors = scale.reshape(job.groups, -1).astype(weights.dtype)
            folded = Folded(weights * factors, shift.astype(weights.dtype), result)
        in_range = (abs(scale) > 2.0**-20) & (abs(scale) < 2.0**20)
        return folded if in_range.all() and np.isfinite(folded.shift).all() else None

    def _vector_after(self, number: int, place: int) -> Array | None:
        """The constant that the value's one user applies, if it varies only on axis `-place`."""
        user, program = self._only_user.get(number), self.program
        if not user or type(user.op) not in (Add, Subtract, Multiply, Divide):
            return None
        left, right = user.inputs
        other = program.constants.get(
            left if left != number and type(user.op) in (Add, Multiply) else right
        )
        if other is None or program.types(user.outputs) != program.types([number]):
            return None
        fits = other.size == 1 or (other.ndim >= place and other.shape[-place] == other.size)
        return other.ravel() if fits else None
