"""Matrix products."""

import math
import string
from collections.abc import Sequence

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import Array, DType
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand
from symgraph.ops.primitives.base import Primitive


class MatMul(Primitive):
    """Like `np.matmul`: leading axes broadcast, and a vector counts as one row or column."""

    opName = "matmul"
    arity = 2

    def __init__(self, left: Operand, right: Operand) -> None:
        super().__init__([left, right])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [np.result_type(*dtypes)]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        left, right = shapes
        if not left or not right:
            raise ShapeError("a scalar has no matrix product: use *")
        self.unify(left[-1], right[-2:][0], "the inner sizes differ")
        return [self.broadcast(left[:-2], right[:-2]) + left[-2:-1] + right[1:][-1:]]

    def exec(self, *arrays: Array) -> list[Array]:
        left, right = arrays
        if left.ndim > 2 and right.ndim == 2:  # one large product beats many small ones
            rows = left.reshape(math.prod(left.shape[:-1]), left.shape[-1])
            return [(rows @ right).reshape(*left.shape[:-1], right.shape[1])]
        return [left @ right]


class Contract(Primitive):
    """An Einstein sum of two inputs, with one letter for each axis.

    `labels` holds the letters of both inputs and of the result. A letter occurs in two or three
    of them, and never twice in one. So nothing broadcasts, and each gradient is a `Contract` too.
    """

    opName = "contract"
    arity = 2
    labels = Argument[tuple[str, ...]]("sArgs", slice(None))

    def __init__(
        self, left: Operand, right: Operand, left_labels: str, right_labels: str, labels: str
    ) -> None:
        super().__init__([left, right], sArgs=[left_labels, right_labels, labels])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [np.result_type(*dtypes)]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        letters = "".join(self.labels)
        has_repeats = any(len(set(part)) < len(part) for part in self.labels)
        if has_repeats or 1 in map(letters.count, letters):
            raise InvalidArgumentError(
                f"each letter of {self.labels} must stand once in two or three"
            )
        if [*map(len, shapes)] != [*map(len, self.labels[:2])]:
            raise ShapeError(f"the labels {self.labels[:2]} do not fit the ranks")
        known = dict(zip(self.labels[0], shapes[0], strict=True))
        for letter, size in zip(self.labels[1], shapes[1], strict=True):
            known[letter] = self.unify(
                known.get(letter, size), size, f"the sizes of {letter!r} differ"
            )
        return [tuple(known[letter] for letter in self.labels[2])]

    def exec(self, *arrays: Array) -> list[Array]:
        left, right, result = self.labels
        size = dict(zip(left + right, arrays[0].shape + arrays[1].shape, strict=True))
        batch = [letter for letter in result if letter in left and letter in right]
        rows, columns = ([c for c in result if c not in other] for other in (right, left))
        larger = left if arrays[0].size >= arrays[1].size else right  # its order saves most copying
        summed = [letter for letter in larger if letter not in result]

        def count(letters: list[str]) -> int:
            return math.prod(size[letter] for letter in letters)

        def matrices(array: Array, labels: str, first: list[str], second: list[str]) -> Array:
            if first and second and labels.index(first[-1]) > labels.index(second[-1]):
                # Transposing last lets the reshape copy in memory order, or not at all.
                return matrices(array, labels, second, first).mT
            moved = array.transpose([labels.index(letter) for letter in batch + first + second])
            return moved.reshape(count(batch), count(first), count(second))

        a, b = matrices(arrays[0], left, rows, summed), matrices(arrays[1], right, summed, columns)
        order = batch + rows + columns
        product = (a @ b).reshape([size[letter] for letter in order])
        return [product.transpose([order.index(letter) for letter in result])]


def product_labels(op: MatMul | Contract) -> tuple[str, ...]:
    """A letter for each axis of the two inputs and the output, as in an Einstein sum."""
    if isinstance(op, Contract):
        return op.labels
    left, right = (x.ndim for x in op.inputs)
    batch = string.ascii_letters[: max(left, right, 2) - 2][::-1]
    return (
        (batch + "XY")[-left:] if left > 1 else "Y",
        (batch + "YZ")[-right:] if right > 1 else "Y",
        batch + "X" * (left > 1) + "Z" * (right > 1),
    )
