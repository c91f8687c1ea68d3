"""Products of small integers, as quantised models have, in the cheapest form that is exact.

An importer can only choose float64 for them, since the weights may change. A plan knows more.
"""

import math
import string
from typing import Any, NamedTuple

import numpy as np

from symgraph.compiler.ir.pairs import PairedContract
from symgraph.compiler.llvm import machine
from symgraph.compiler.rewrite.pairing import Pairing
from symgraph.compiler.rewrite.retyping import SPREADING
from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, Array
from symgraph.core.program import Instruction, Program
from symgraph.core.shapes import is_static
from symgraph.core.sizes import Shape
from symgraph.ops.primitives.arithmetic import Add, Multiply, Subtract
from symgraph.ops.primitives.elementwise import Cast
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.views import Pad, Permute, Reshape
from symgraph.transforms.unpacking import constant_values, is_byte, unpacked

_ROOMY = (FLOAT32, FLOAT64, INT32, INT64)  # which hold every small integer
_LARGEST_SMALL = 2**15 - 1
_LARGEST_IN_FLOAT32, _LARGEST_IN_INT32 = 2**24, 2**31
_LARGEST_SCALE = 2.0**40  # so that neither two of them nor a scaled sum leave float32's range
_LEAST_PAIRED_DEPTH = 16
# Winograd's form of a 3 by 3 convolution counts in quarters, in sums up to 16 times as large.
_WINOGRAD_MARGIN = 64
_MOST_INSPECTED = 256  # elements of a constant that is not of bytes, such as a zero point


class _Small(NamedTuple):
    """What is known of a value whose elements are all small integers, or those times a scale."""

    twin: int
    """The integers as int32."""
    low: int
    high: int
    is_constant: bool
    scale: Array | None = None
    """One number, or one for each element of a constant."""

    @property
    def largest(self) -> int:
        return max(-self.low, self.high)


def with_integer_products(program: Program) -> Program:
    """The program with those products, and with the weights that it keeps as bytes unpacked."""
    has_bytes = any(map(is_byte, set(program.dtypes)))
    return _IntegerProducts(program).run() if has_bytes else program


class _IntegerProducts(Pairing):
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
        elif type(op) is Multiply and (small := self._scaled(instruction)):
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
        low, high, scale = x.low, x.high, x.scale
        if scale is not None or y.scale is not None:
            if scale is None or type(op) not in SPREADING:
                return None
            if scale.ndim:
                if type(op) not in (Reshape, Permute) or not is_static(op.iArgs):
                    return None
                [scale] = op.exec(scale)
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
        return _Small(twin, low, high, is_constant, scale)

    def _scaled(self, instruction: Instruction) -> _Small | None:
        """Small integers times a constant, as `DequantizeLinear` gives them."""
        _, (x, factor), [output] = instruction
        small, scale = self._known.get(x), self.constants.get(factor)
        if small is None or scale is None or small.scale is not None:
            return None
        is_plain = self.dtypes[output] == FLOAT32 and self.shapes[x] == self.shapes[output]
        if not is_plain or not ((scale > 1 / _LARGEST_SCALE) & (scale < _LARGEST_SCALE)).all():
            return None
        if scale.size == 1:
            return small._replace(scale=scale.astype(FLOAT32).reshape(()))
        shape: Any = self.shapes[x]
        spread = np.broadcast_to(scale.astype(FLOAT32), shape) if small.is_constant else None
        return None if spread is None else small._replace(scale=spread)

    def _product(self, instruction: Instruction) -> int | None:
        """The same product in pairs or else in float32, if no partial sum can be too large."""
        op, inputs, [output] = instruction
        left, right = map(self._small, inputs)
        if not (left and right):
            return None
        shape, weights = self.shapes[output], self.shapes[right.twin]
        axes = _summed_axes(op, len(weights))
        depth = sizes.product(weights[axis] for axis in axes)
        bound = left.largest * right.largest * depth if isinstance(depth, int) else math.inf
        may_pair = bound < _LARGEST_IN_INT32 and machine.host().is_x86
        if may_pair and (total := self._in_pairs(op, left, right, shape)) is not None:
            return total
        if self.dtypes[output] == FLOAT32 or left.scale is not None or right.scale is not None:
            return None
        if right.is_constant:
            bound = left.largest * int(abs(self._array(right.twin)).sum(axes, INT64).max(initial=0))
        is_dense_3x3 = axes == (0, 1, 2) and weights[:2] == (3, 3) and weights[2] not in range(8)
        if bound * (_WINOGRAD_MARGIN if is_dense_3x3 else 1) > _LARGEST_IN_FLOAT32:
            return None
        factors = [self.cast(small.twin, FLOAT32) for small in (left, right)]
        return self.apply(op, factors, FLOAT32, shape)

    def _in_pairs(self, op: Any, left: _Small, right: _Small, shape: Shape) -> int | None:
        """The product as a `PairedContract`, if it sums over a long axis whose size is even."""
        labels = _labels(op, len(self.shapes[left.twin]), len(self.shapes[right.twin]))
        if labels is None:
            return None
        size = dict(zip(labels[1], self.shapes[right.twin], strict=True))
        summed = [letter for letter in labels[1] if letter not in labels[2]]
        depths = {c: n for c in summed if isinstance(n := size[c], int) and n % 2 == 0}
        if max(depths.values(), default=0) < _LEAST_PAIRED_DEPTH:
            return None
        scale = None
        if left.scale is not None or right.scale is not None:
            scale = _result_scale(left.scale, right.scale, labels)
            if scale is None:
                return None
        letter = max(depths, key=depths.__getitem__)
        factors = [
            self.paired(small.twin, own.index(letter))
            for small, own in zip((left, right), labels, strict=False)
        ]
        total = self.apply(self.new_op(PairedContract, sArgs=labels), factors, INT32, shape)
        if scale is None:
            return total
        operands = self.cast(total, FLOAT32), self.constant(scale)
        return self.apply(self.new_op(Multiply), operands, FLOAT32, shape)

    def _array(self, number: int) -> Array:
        so_far = Program(self.dtypes, self.shapes, (), self.instructions, (), self.constants)
        return constant_values(so_far, [number])[0]


def _summed_axes(op: Any, right_rank: int) -> tuple[int, ...]:
    """Those of the right factor."""
    if type(op) is MatMul:
        return (max(right_rank - 2, 0),)
    _, right, result = op.labels
    return tuple(axis for axis, letter in enumerate(right) if letter not in result)


def _labels(op: Any, left_rank: int, right_rank: int) -> tuple[str, ...] | None:
    """Those of an Einstein sum. A stack of right matrices is too seldom read to repay pairing."""
    if type(op) is Contract:
        return tuple(op.labels)
    rows = string.ascii_letters[: left_rank - 1]
    return (f"{rows}Y", "YZ", f"{rows}Z") if right_rank == 2 else None


def _result_scale(left: Array | None, right: Array | None, labels: tuple[str, ...]) -> Array | None:
    """What the sum of the integers is multiplied by, if no scale changes along the sum."""
    if left is None or right is None or left.ndim:
        return None
    if right.ndim:
        _, own, result = labels
        first = right[tuple(slice(None if letter in result else 1) for letter in own)]
        if (right != first).any():
            return None
        kept = "".join(letter for letter in result if letter in own)
        shape = [right.shape[own.index(letter)] if letter in own else 1 for letter in result]
        right = np.einsum(f"{own}->{kept}", first).reshape(shape)
    return np.asarray(left * right)
