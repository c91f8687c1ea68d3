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


class ScatterExtreme(ScatterReduce):
    def neutral(self, dtype: DType) -> Any:
        limits: tuple[float, float] = (False, True) if dtype == BOOL else (-math.inf, math.inf)
        if dtype.kind in "iu":
            limits = np.iinfo(dtype).min, np.iinfo(dtype).max
        return min(limits) if self.ufunc is np.maximum else max(limits)


class ScatterMax(ScatterExtreme):
    opName = "scatter_max_along_axis"
    ufunc = np.maximum


class ScatterMin(ScatterExtreme):
    opName = "scatter_min_along_axis"
    ufunc = np.minimum


def size_to_hold(ids: SDVariable) -> Extent:
    """One more than the largest of a vector of int64 ids, or 0 if there is none."""
    return as_size(Pad.of(ids, [0], [1], [ids.shape[0] + 1], -1).max() + 1)
