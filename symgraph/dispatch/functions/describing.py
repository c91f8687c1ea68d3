"""Functions that read only a variable's shape or dtype."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.shapes import (
    Axes,
    normalize_axes,
)
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    entry,
    known,
)

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.size)
def size(sd: SameDiff, a: SDVariable, axis: Axes = None) -> Extent:
    return sizes.product(a.shape[i] for i in normalize_axes(axis, a.ndim))


def _by_dtype(function: Callable[..., Any], sd: SameDiff, *values: Any) -> Any:
    return function(*(np.empty(0, x.dtype) if isinstance(x, SDVariable) else x for x in values))


def _by_shape(
    function: Callable[..., Any], sd: SameDiff, arr: SDVariable, *arguments: Any, **options: Any
) -> Any:
    shape = [known(size, "each size") for size in arr.shape]
    return function(np.broadcast_to(0, shape), *arguments, **options)


_function: Callable[..., Any]
for _function in (np.result_type, np.iscomplexobj, np.isrealobj):
    entry(_function)(functools.partial(_by_dtype, _function))
for _function in (np.diag_indices_from, np.triu_indices_from, np.tril_indices_from):
    entry(_function)(functools.partial(_by_shape, _function))
