"""Pairing the elements of a factor, for a `PairedContract`."""

from typing import Any

import numpy as np

from symgraph.compiler.rewrite.retyping import Retyper
from symgraph.core.dtypes import INT32
from symgraph.core.program import Program
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Shape
from symgraph.ops.primitives.logic import And, LeftShift, Or
from symgraph.ops.primitives.views import Pad, Reshape, Slice
from symgraph.ops.primitives.windows import Windows


class Pairing(Retyper):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._paired: dict[tuple[int, int, int], int] = {}

    def paired(self, number: int, axis: int, groups: int = 1) -> int:
        """The int32 value with each element in the first half of `axis` beside one in the second.

        With `groups`, the axis has that many equal parts, and each is halved.
        """
        key = number, axis, groups
        if key not in self._paired:
            shape = self.shapes[number]
            halved = with_size(shape, axis, shape[axis] // 2)
            result = self._paired_earlier(*key, halved)
            self._paired[key] = self._paired_here(*key, halved) if result is None else result
        return self._paired[key]

    def _paired_earlier(self, number: int, axis: int, groups: int, halved: Shape) -> int | None:
        """Before the ops that make a convolution's windows, which would else be written out."""
        if number not in self.producers:
            return None
        op: Any
        op, (x, *_), _ = self.producers[number]
        own, shape = self.shapes[x], self.shapes[number]
        if type(op) is Reshape and groups == 1 and axis > 0 and isinstance(shape[axis - 1], int):
            merged = (*shape[: axis - 1], shape[axis - 1] * shape[axis], *shape[axis + 1 :])
            if own != merged:
                return None
            op, source = op.twin(iArgs=halved), self.paired(x, axis - 1, shape[axis - 1])  # type: ignore[arg-type]
        elif type(op) is Windows and axis == (1 if op.channels_first else len(shape) - 1):
            source = self.paired(x, 1 if op.channels_first else len(own) - 1, groups)
        elif type(op) is Pad and own[axis] == shape[axis] and op.steps[axis] == 1:
            op = op.twin(iArgs=with_size(tuple(op.iArgs), 3 * axis + 2, halved[axis]))
            source = self.paired(x, axis, groups)
        else:
            return None
        return self.apply(op, [source], INT32, halved)

    def _paired_here(self, number: int, axis: int, groups: int, halved: Shape) -> int:
        before, after = halved[:axis], halved[axis + 1 :]
        count = halved[axis] // groups
        whole, half = ((*before, groups, size, *after) for size in (2 * count, count))
        split = self.reshaped(number, whole)

        def part(start: Any) -> int:
            starts = with_size((0,) * len(half), axis + 1, start)
            axes = zip(starts, half, strict=True)
            triples = [value for first, size in axes for value in (first, 1, size)]
            return self.apply(self.new_op(Slice, iArgs=triples), [split], INT32, half)

        def binary(kind: type, *operands: int) -> int:
            return self.apply(self.new_op(kind), operands, INT32, half)

        low = binary(And, part(0), self.constant(np.array(0xFFFF, INT32)))
        high = binary(LeftShift, part(count), self.constant(np.array(16, INT32)))
        return self.reshaped(binary(Or, low, high), halved)

    def reshaped(self, number: int, shape: Shape) -> int:
        return self.apply(self.new_op(Reshape, iArgs=shape), [number], self.dtypes[number], shape)
