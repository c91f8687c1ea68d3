"""`LinearMap`: the one op that only rewritten convolutions have."""

from collections.abc import Sequence

import numpy as np

from symgraph.compiler.convolution.writer import Writer
from symgraph.core.dtypes import Array
from symgraph.core.op import DynamicCustomOp


class LinearMap(DynamicCustomOp):
    """An Einstein sum of an array and a small constant, which is unrolled without its zeros.

    `sArgs` has the labels of the array, the constant and the result. With `bArgs[0]`, a result that
    is not finite hands the region to NumPy, since a rewrite may turn an infinity into a NaN.

    A third input is a value that the result will be multiplied with. The op waits for that, or
    the large result would take memory from the forward pass until the backward one.
    """


def mapped(
    writer: Writer,
    x: int,
    matrix: Array,
    *labels: str,
    is_checked: bool = False,
    after: Sequence[int] = (),
) -> int:
    if x in writer.constants:
        array = writer.constants[x]
        with np.errstate(all="ignore"):
            wide = np.einsum("{},{}->{}".format(*labels), array, matrix, optimize=True)
            result = wide.astype(array.dtype, order="C")
        if np.isfinite(result).all():
            return writer.constant(result)
    size = dict(zip(labels[0] + labels[1], writer.shapes[x] + matrix.shape, strict=True))
    inputs, shape = [x, writer.constant(matrix), *after], [size[letter] for letter in labels[2]]
    return writer.add(LinearMap, inputs, shape, sArgs=labels, bArgs=[is_checked])


def finite_copy(writer: Writer, x: int) -> int:
    """In row-major memory. If any element is not finite, NumPy runs the region."""
    letters = "abcdefghijkl"[: len(writer.shapes[x])]
    return mapped(writer, x, _ONE, letters, "", letters, is_checked=True)


_ONE = np.ones(())
