"""Scatters that combine by something other than a sum."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from symgraph.core.dtypes import BOOL, DType
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.indexing import ScatterReduce
from symgraph.ops.primitives.views import Pad


class ScatterProd(ScatterReduce):
    opName = "scatter_prod_along_axis"
    ufunc = np.multiply


class ScatterMax(ScatterReduce):
    opName = "scatter_max_along_axis"
    ufunc = np.maximum

    def neutral(self, dtype: DType) -> Any:
        return _limits(dtype)[0]


class ScatterMin(ScatterReduce):
    opName = "scatter_min_along_axis"
    ufunc = np.minimum

    def neutral(self, dtype: DType) -> Any:
        return _limits(dtype)[1]


def _limits(dtype: DType) -> tuple[float, float]:
    if dtype.kind == "f":
        return -math.inf, math.inf
    return (False, True) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def size_to_hold(ids: SDVariable) -> Extent:
    """One more than the largest of a vector of int64 ids, or 0 if there is none."""
    return as_size(Pad.of(ids, [0], [1], [ids.shape[0] + 1], -1).max() + 1)
