"""Special functions of statistics: `x log y`, and those of the normal distribution."""

import math
from collections.abc import Sequence

import numpy as np

from symgraph.core.dtypes import FLOAT16, FLOAT64, Array, DType
from symgraph.ops.primitives.elementwise import Elementwise


class SpecialFunction(Elementwise):
    """Computed in float64 and rounded once. Integers are promoted as for `np.exp`."""

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        return [np.result_type(*dtypes, FLOAT16)] * (len(dtypes) + 1)

    def function(self, *arrays: Array) -> Array:
        """The result for float64 arrays."""
        raise NotImplementedError

    def compute(self, *arrays: Array) -> Array:
        result = self.function(*(x.astype(FLOAT64, copy=False) for x in arrays))
        return np.asarray(result, self.signature([x.dtype for x in arrays])[-1])


class XLogY(SpecialFunction):
    opName = "xlogy"
    arity = 2

    def function(self, *arrays: Array) -> Array:
        x, y = arrays
        return np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y))


class LogNdtr(SpecialFunction):
    opName = "log_ndtr"

    def function(self, *arrays: Array) -> Array:
        from scipy.special import log_ndtr

        return np.asarray(log_ndtr(*arrays))


class InverseMillsRatio(SpecialFunction):
    """The normal density over its distribution function, which is the slope of `LogNdtr`."""

    opName = "inverse_mills_ratio"

    def function(self, *arrays: Array) -> Array:
        from scipy.special import erfcx

        return np.asarray(math.sqrt(2 / math.pi) / erfcx(arrays[0] * -math.sqrt(0.5)))


class Ndtri(SpecialFunction):
    opName = "ndtri"

    def function(self, *arrays: Array) -> Array:
        from scipy.special import ndtri

        return np.asarray(ndtri(*arrays))
