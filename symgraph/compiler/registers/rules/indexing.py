"""Gathers and scatters. Indices that come from data go through memory, and are checked."""

from typing import Any

import numpy as np

from symgraph.compiler.lower.rules.indexing import SCATTER_REDUCERS
from symgraph.compiler.registers.arrays import (
    Memory,
    Tensor,
    addressable,
    elements,
    on_stack,
    shaped,
    small,
)
from symgraph.compiler.registers.rules.elementwise import checked
from symgraph.compiler.registers.scalars import Node
from symgraph.compiler.registers.tracing import Site, scalarises
from symgraph.core.dtypes import Array
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.primitives import indexing


def _places(site: Site, indices: Tensor, shape: Shape, size: Extent) -> list[Any]:
    """For each position in `shape`, the one that the indices put in its place."""
    axis, limit = site.op.axis, site.graph.size(size)
    valid = shaped((checked(i, -limit, limit) for i in elements(indices).flat), indices.shape)
    return [
        (*at[:axis], index if index.constant is None else int(index.constant), *at[axis + 1 :])
        for at, index in np.ndenumerate(np.broadcast_to(valid, small(shape)))
    ]


@scalarises(indexing.TakeAlong)
def take_along(site: Site, x: Tensor, indices: Tensor) -> Array:
    axis = site.op.axis
    places = _places(site, indices, site.shape, x.shape[axis])
    if isinstance(x, Memory) or any(isinstance(place[axis], Node) for place in places):
        return shaped(map(addressable(x).load, places), site.shape)
    return shaped(map(x.__getitem__, places), site.shape)


def _reducer(site: Site) -> type:
    return SCATTER_REDUCERS[type(site.op)][site.dtype.kind == "b"]


@scalarises(*SCATTER_REDUCERS)
def scatter(site: Site, values: Tensor, indices: Tensor) -> Tensor:
    graph = site.graph
    result = np.full(small(site.shape), graph.constant(site.op.neutral(site.dtype), site.dtype))
    if any(index.constant is None for index in elements(indices).flat):
        memory = on_stack(graph, site.dtype, site.shape)
        memory.store(result)
        return scatter_into(site, memory, values, indices)
    places = _places(site, indices, values.shape, site.op.size)
    for place, value in zip(places, elements(values).flat, strict=True):
        result[place] = graph.apply(_reducer(site), result[place], value)
    return result


def scatter_into(site: Site, memory: Memory, values: Tensor, indices: Tensor) -> Memory:
    places = _places(site, indices, values.shape, site.op.size)
    for place, value in zip(places, elements(values).flat, strict=True):
        memory = memory.pinned()
        memory.store_at(place, site.graph.apply(_reducer(site), memory.load(place), value))
    return memory.pinned()
