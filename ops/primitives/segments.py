"""Scatters that combine by something other than a sum."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from symgraph.core.dtypes import BOOL, DType
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.indexing import Scattering
from symgraph.ops.primitives.views import Pad, reshape


class ScatterProd(Scattering):
    opName = "scatter_prod_along_axis"
    ufunc = np.multiply


class ScatterMax(Scattering):
    opName = "scatter_max_along_axis"
    ufunc = np.maximum

    def neutral(self, dtype: DType) -> Any:
        return _limits(dtype)[0]


class ScatterMin(Scattering):
    opName = "scatter_min_along_axis"
    ufunc = np.minimum

    def neutral(self, dtype: DType) -> Any:
        return _limits(dtype)[1]


def _limits(dtype: DType) -> tuple[float, float]:
    if dtype.kind == "f":
        return -math.inf, math.inf
    return (False, True) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def combine(
    kind: type[Scattering], values: SDVariable, ids: SDVariable, size: Extent, axis: int = 0
) -> SDVariable:
    """Combines the slices of `values` on `axis` that have the same entry in the vector `ids`."""
    places = reshape(ids, with_size((1,) * values.ndim, axis, ids.shape[0]))
    return kind(values, places, axis, size).join(values.sd.graph, None)[0]


def size_to_hold(ids: SDVariable) -> Extent:
    """One more than the largest of a vector of int64 ids, or 0 if there is none."""
    return as_size(Pad.of(ids, [0], [1], [ids.shape[0] + 1], -1).max() + 1)
