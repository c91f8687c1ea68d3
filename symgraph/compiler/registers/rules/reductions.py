"""Reductions, running sums and matrix products, unrolled."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from symgraph.compiler.lower.rules.reductions import REDUCERS
from symgraph.compiler.registers.arrays import Tensor, cast, elements, shaped
from symgraph.compiler.registers.scalars import Node, Unsuitable
from symgraph.compiler.registers.tracing import Site, scalarises
from symgraph.core.dtypes import BOOL, FLOAT64, Array
from symgraph.ops.primitives.arithmetic import Add, Minimum
from symgraph.ops.primitives.logic import And, Or
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.reductions import ArgMax, ArgMin
from symgraph.ops.primitives.scans import CumProd, CumSum, LinearRecurrence


def _rows(x: Array, axes: Sequence[int]) -> Array:
    """A row for each result of a reduction over `axes`."""
    count = math.prod(x.shape[axis] for axis in axes)
    return np.moveaxis(x, axes, range(-len(axes), 0)).reshape(-1, count)


def combined(reducer: type, nodes: Sequence[Node]) -> Node:
    """Pairwise, which shortens the chain of dependent instructions."""
    if not (half := len(nodes) // 2):
        return nodes[0]
    left, right = combined(reducer, nodes[:half]), combined(reducer, nodes[half:])
    return left.graph.apply(reducer, left, right)


@scalarises(*REDUCERS)
def reduction(site: Site, x: Tensor) -> Array:
    reducer = REDUCERS[type(site.op)]
    if site.dtype == BOOL:
        reducer = And if reducer in (And, Minimum) else Or
    results = [combined(reducer, [*row]) for row in _rows(cast(x, site.dtype), site.op.axes)]
    # NumPy's sum starts from 0, so it is never -0.
    return shaped([total + 0 for total in results] if reducer is Add else results, site.shape)


@scalarises(ArgMax, ArgMin)
def argmax(site: Site, x: Tensor) -> Array:
    def first_extreme(row: Array) -> Node:
        best, found = row[0], site.graph.size(0)
        for position, node in enumerate(row[1:], 1):
            is_no_better = node <= best if site.op.ufunc is np.maximum else best <= node
            is_chosen = ~is_no_better & best.equals(best)  # the first NaN wins
            best, found = is_chosen.select(node, best), is_chosen.select(position, found)
        return found

    return shaped(map(first_extreme, _rows(elements(x), site.op.axes)), site.shape)


@scalarises(CumSum, CumProd)
def cumulative(site: Site, x: Tensor) -> Array:
    op, dtype = site.op, FLOAT64 if site.dtype.kind == "f" else site.dtype
    result = cast(x, dtype)
    running = op.in_running_order(result)
    running[...] = op.ufunc.accumulate(running)
    if op.exclusive:
        running[1:] = running[:-1].copy()
        running[0] = site.graph.constant(op.ufunc.identity, dtype)
    return cast(result, site.dtype)


@scalarises(LinearRecurrence)
def linear_recurrence(site: Site, factors: Tensor, terms: Tensor) -> Array:
    result = cast(terms, FLOAT64)
    scales, running = map(site.op.in_running_order, (cast(factors, FLOAT64), result))
    for index in range(1, len(running)):
        running[index] += scales[index] * running[index - 1]
    return cast(result, site.dtype)


def dot(left: Iterable[Node], right: Iterable[Node], start: Node) -> Node:
    for x, y in zip(left, right, strict=True):
        start = x.multiply_add(y, start)
    return start


def _dots(site: Site, left: Array, right: Array) -> Array:
    """Over the last axis. The other axes broadcast."""
    left, right = np.broadcast_arrays(left, right)
    if left.size > site.graph.most_nodes or site.dtype == BOOL:
        raise Unsuitable
    rows = (x.reshape(-1, x.shape[-1]) for x in (left, right))
    return shaped(map(partial(dot, start=site.graph.constant(0, site.dtype)), *rows), site.shape)


@scalarises(MatMul)
def matmul(site: Site, left: Tensor, right: Tensor) -> Array:
    rows, columns = np.atleast_2d(cast(left, site.dtype)), cast(right, site.dtype)
    columns = columns[None] if columns.ndim == 1 else columns.mT
    return _dots(site, rows[..., :, None, :], columns[..., None, :, :])


@scalarises(Contract)
def contract(site: Site, left: Tensor, right: Tensor) -> Array:
    *labels, kept = site.op.labels
    order = [*kept, *(letter for letter in labels[0] if letter not in kept)]

    def arranged(x: Tensor, own: str) -> Array:
        nodes = cast(x, site.dtype)
        shape = [nodes.shape[own.index(letter)] if letter in own else 1 for letter in kept]
        axes = [own.index(letter) for letter in order if letter in own]
        return nodes.transpose(axes).reshape(*shape, -1)

    return _dots(site, arranged(left, labels[0]), arranged(right, labels[1]))
