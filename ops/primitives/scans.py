"""Ops that carry a running result along one axis."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import FLOAT64, Array, DType, floating, is_floating
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand
from symgraph.ops.primitives.base import OverAxis, Primitive, unify_shapes

_MOST_SEQUENCES = 128
"""From this many on, a step of all at once costs NumPy less than their elements cost BLAS."""


class Running(OverAxis, Primitive):
    """Each result depends on the elements up to it on `axis`, or with `reverse` from it on."""

    reverse = Argument[bool]("bArgs", 0)

    def in_running_order(self, array: Array) -> Array:
        """A view whose first axis is the one scanned, in the direction of the scan."""
        return np.moveaxis(array, self.axis, 0)[:: -1 if self.reverse else 1]


class Cumulative(Running):
    """With `exclusive`, each result leaves out the element at its own position."""

    ufunc: ClassVar[np.ufunc]
    exclusive = Argument[bool]("bArgs", 1)

    def __init__(
        self, x: Operand, axis: int, exclusive: bool = False, reverse: bool = False
    ) -> None:
        super().__init__([x], iArgs=[axis], bArgs=[reverse, exclusive])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [self.ufunc.reduce(np.zeros(1, dtypes[0])).dtype]

    def exec(self, *arrays: Array) -> list[Array]:
        [x] = arrays
        [dtype] = self.calculateOutputDataTypes([x.dtype])
        result = np.empty(x.shape, FLOAT64 if is_floating(dtype) else dtype)
        source, target = self.in_running_order(x), self.in_running_order(result)
        if self.exclusive:
            target[:1] = self.ufunc.identity
            source, target = source[:-1], target[1:]
        self.ufunc.accumulate(source, 0, result.dtype, target)
        return [result.astype(dtype, copy=False)]


class CumSum(Cumulative):
    opName = "cumsum"
    ufunc = np.add


class CumProd(Cumulative):
    opName = "cumprod"
    ufunc = np.multiply


class LogCumSumExp(Cumulative):
    opName = "logcumsumexp"
    ufunc = np.logaddexp

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [floating(*dtypes)]


class LinearRecurrence(Running):
    """`h[i] = factors[i] * h[i - 1] + terms[i]`, from `h[0] = terms[0]`.

    The gradient of `CumProd` has this form, and so has this op's own gradient. It never
    divides, so zeros among the factors are harmless.
    """

    opName = "linear_recurrence"
    arity = 2

    def __init__(self, factors: Operand, terms: Operand, axis: int, reverse: bool = False) -> None:
        super().__init__([factors, terms], iArgs=[axis], bArgs=[reverse])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [floating(*dtypes)]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [unify_shapes(self, shapes[0], shapes[1], "factors and terms differ in shape")]

    def exec(self, *arrays: Array) -> list[Array]:
        factors, terms = map(self.in_running_order, arrays)
        is_long = 0 < terms[:1].size < min(len(terms) // 2, _MOST_SEQUENCES)
        running = (_each_sequence if is_long else _each_step)(factors, terms)
        result = np.moveaxis(running[:: -1 if self.reverse else 1], 0, self.axis)
        return [_contiguous(result, floating(arrays[0].dtype, arrays[1].dtype))]


def _each_step(factors: Array, terms: Array) -> Array:
    # Each step reads one slice of each, so those are made contiguous.
    factors, running = _contiguous(factors, factors.dtype), _contiguous(terms, FLOAT64)
    for index in range(1, len(running)):
        running[index] += factors[index] * running[index - 1]
    return running


def _each_sequence(factors: Array, terms: Array) -> Array:
    """A bidiagonal solve takes the same steps, where a blocked scan's products could overflow."""
    from scipy.linalg.blas import dtbsv

    running = np.moveaxis(terms, 0, -1).astype(FLOAT64, order="C")
    band = np.ones((2, len(terms)), order="F")
    for at in np.ndindex(terms.shape[1:]):
        band[0] = -factors[:, *at].astype(FLOAT64, copy=False)
        running[at] = dtbsv(1, band, running[at], trans=1, diag=1, overwrite_x=True)
    return np.moveaxis(running, -1, 0)


def _contiguous(array: Array, dtype: DType) -> Array:
    """A row-major copy, made in strips so that a transposed source stays in the cache."""
    if array.ndim < 2 or abs(array.strides[-1]) <= array.itemsize:
        return array.astype(dtype, order="C")
    result = np.empty(array.shape, dtype)
    for start in range(0, array.shape[-1], 64):
        result[..., start : start + 64] = array[..., start : start + 64]
    return result
