"""The discrete Fourier transform. A last axis of size 2 holds real and imaginary parts."""

from collections.abc import Sequence

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import Array, DType, accumulator
from symgraph.core.shapes import Condition
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand
from symgraph.ops.primitives.base import Primitive


class FourierTransform(Primitive):
    """Of (..., n, 2), or of real numbers as (..., n, 1). The inverse divides by n."""

    opName = "fourier_transform"
    has_rounding_errors = True
    is_inverse = Argument[bool]("bArgs")

    def __init__(self, x: Operand, is_inverse: bool) -> None:
        super().__init__([x], bArgs=[is_inverse])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [accumulator(dtypes[0])]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        *outer, length, parts = shapes[0]
        self.require(Condition(length, "be at least", 1, "a Fourier transform has no points"))
        self.require(Condition(parts, "broadcast to", 2, "a number has one part or two"))
        return [(*outer, length, 2)]

    def exec(self, *arrays: Array) -> list[Array]:
        import scipy.fft  # slow to import

        x = np.ascontiguousarray(arrays[0], accumulator(arrays[0].dtype))
        numbers = x if x.shape[-1] == 1 else x.view(np.result_type(x, np.complex64))
        result = (scipy.fft.ifft if self.is_inverse else scipy.fft.fft)(numbers[..., 0])
        return [result[..., None].view(x.dtype)]
