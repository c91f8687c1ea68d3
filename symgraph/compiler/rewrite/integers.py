"""Products of small integers, as quantised models have, in the cheapest form that is exact.

An importer can only choose float64 for them, since the weights may change. A plan knows more.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from symgraph.compiler.rewrite.retyping import SPREADING, Retyper
from symgraph.core.dtypes import FLOAT32, FLOAT64, INT32, INT64
from symgraph.core.program import Instruction, Program
from symgraph.core.shapes import is_static
from symgraph.ops.primitives.arithmetic import Add, Subtract
from symgraph.ops.primitives.elementwise import Cast
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.views import Pad, Reshape
from symgraph.transforms.unpacking import constant_values, is_byte, unpacked

_ROOMY = (FLOAT32, FLOAT64, INT32, INT64)  # which hold every small integer
_LARGEST_SMALL = 2**15 - 1
_LARGEST_IN_FLOAT32 = 2**24
# Winograd's form of a 3 by 3 convolution counts in quarters, in sums up to 16 times as large.
_WINOGRAD_MARGIN = 64
_MOST_INSPECTED = 256  # elements of a constant that is not of bytes, such as a zero point


class _Small(NamedTuple):
    """What is known of a value whose elements are all small integers."""

    twin: int
    """The same value as int32."""
    low: int
    high: int
    is_constant: bool

    @property
    def largest(self) -> int:
        return max(-self.low, self.high)


def with_integer_products(program: Program) -> Program:
    """The program with those products, and with the weights that it keeps as bytes unpacked."""
    has_bytes = any(map(is_byte, set(program.dtypes)))
    return _IntegerProducts(program).run() if has_bytes else program


class _IntegerProducts(Retyper):
    """Each small value gets a twin, and the twins that no product reads are pruned in the end."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._known: dict[int, _Small] = {}
        self._narrow: dict[int, int] = {}  # for a product's result, the same in a narrower dtype

    def run(self) -> Program:
        return unpacked(super().run())

    def visit(self, instruction: Instruction) -> None:
        op, inputs, outputs = instruction
        dtype = self.dtypes[outputs[0]]
        if dtype not in _ROOMY:
            return self.emit(instruction)
        if type(op) in (MatMul, Contract) and (total := self._product(instruction)) is not None:
            self._narrow[outputs[0]] = total
            return self.emit_cast(total, outputs[0])
        if type(op) in (Cast, Reshape) and inputs[0] in self._narrow:
            narrow = self._narrow[inputs[0]]
            if type(op) is Reshape:
                narrow = self.apply(op, [narrow], self.dtypes[narrow], self.shapes[outputs[0]])
            if dtype != FLOAT32 or type(op) is Reshape:  # which may round
                self._narrow[outputs[0]] = narrow
            return self.emit_cast(narrow, outputs[0])
        self.emit(instruction)
        if type(op) in (Cast, Add, Subtract, *SPREADING):
            small = self._derived(instruction)
            if small and small.largest <= _LARGEST_SMALL:
                self._known[outputs[0]] = small

    def _small(self, number: int) -> _Small | None:
        if number not in self._known and (span := self._span(number)):
            array = self.constants.get(number)
            if array is None or is_byte(array.dtype):
                self.emit_cast(number, twin := self.new_value(INT32, self.shapes[number]))
            else:
                twin = self.constant(array.astype(INT32))
            self._known[number] = _Small(twin, *span, array is not None)
        return self._known.get(number)

    def _span(self, number: int) -> tuple[int, int] | None:
        """The least and the greatest element of bytes, or of a constant of small integers."""
        dtype, array = self.dtypes[number], self.constants.get(number)
        if is_byte(dtype):
            return np.iinfo(dtype).min, np.iinfo(dtype).max
        if array is None or dtype not in _ROOMY or not 0 < array.size <= _MOST_INSPECTED:
            return None
        low, high = array.min(), array.max()
        is_small = low >= -_LARGEST_SMALL and high <= _LARGEST_SMALL
        return (int(low), int(high)) if is_small and (array.round() == array).all() else None

    def _derived(self, instruction: Instruction) -> _Small | None:
        op, inputs, [output] = instruction
        operands = [*filter(None, map(self._small, inputs))]
        if len(operands) < len(inputs):
            return None
        x, y = operands[0], operands[-1]
        low, high = x.low, x.high
        if type(op) is Cast:
            return x
        if type(op) is Add:
            low, high = low + y.low, high + y.high
        elif type(op) is Subtract:
            low, high = low - y.high, high - y.low
        elif isinstance(op, Pad):
            if op.fill != 0:
                return None
            low, high = min(low, 0), max(high, 0)
        twin = self.apply(op, [operand.twin for operand in operands], INT32, self.shapes[output])
        is_constant = x.is_constant and y.is_constant and is_static(self.shapes[output])
        return _Small(twin, low, high, is_constant)

    def _product(self, instruction: Instruction) -> int | None:
        """The same product in float32, if no partial sum can be too large to be exact there."""
        op, inputs, [output] = instruction
        left, right = map(self._small, inputs)
        if not (left and right) or self.dtypes[output] == FLOAT32:
            return None
        axes = _summed_axes(op, len(self.shapes[right.twin]))
        shape = self.shapes[right.twin]
        is_dense_3x3 = axes == (0, 1, 2) and shape[:2] == (3, 3) and shape[2] not in range(8)
        margin = _WINOGRAD_MARGIN if is_dense_3x3 else 1
        if margin * left.largest * self._largest_sum(right, axes) > _LARGEST_IN_FLOAT32:
            return None
        factors = [self.cast(small.twin, FLOAT32) for small in (left, right)]
        return self.apply(op, factors, FLOAT32, self.shapes[output])

    def _largest_sum(self, small: _Small, axes: tuple[int, ...]) -> float:
        """Of the magnitudes of the elements along these axes."""
        if small.is_constant:
            so_far = Program(self.dtypes, self.shapes, (), self.instructions, (), self.constants)
            [array] = constant_values(so_far, [small.twin])
            return float(abs(array).sum(axes, INT64).max(initial=0))
        depths: Any = [self.shapes[small.twin][axis] for axis in axes]
        return small.largest * math.prod(depths) if is_static(depths) else math.inf


def _summed_axes(op: Any, right_rank: int) -> tuple[int, ...]:
    """Those of the right factor."""
    if type(op) is MatMul:
        return (max(right_rank - 2, 0),)
    _, right, result = op.labels
    return tuple(axis for axis, letter in enumerate(right) if letter not in result)
