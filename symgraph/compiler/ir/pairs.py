"""`PairedContract`: a product of 16-bit integers, two to each 32-bit element.

The GEMM then has half the depth and half the memory, and is otherwise as it is for float32.
"""

import numpy as np

from symgraph.core.dtypes import INT32, Array
from symgraph.core.registry import USER_OPS
from symgraph.ops.primitives.products import Contract


class PairedContract(Contract):
    """Each term is the sum of two products: that of the low halves, and that of the high ones."""

    opName = "paired contract"

    def exec(self, *arrays: Array) -> list[Array]:
        lows = [array.astype(np.int16).astype(np.float64) for array in arrays]
        highs = [(array >> 16).astype(np.float64) for array in arrays]
        return [(super().exec(*lows)[0] + super().exec(*highs)[0]).astype(INT32)]


# It is the library's own, but no graph or file may hold it.
del USER_OPS[PairedContract.opName]
PairedContract.is_built_in, PairedContract.may_find_sizes = True, False
