"""Ops that only move elements, which their NumPy kernels can do with nodes as well."""

import numpy as np

from symgraph.compiler.ir.expressions import restride
from symgraph.compiler.registers.arrays import Memory, Tensor, cast, elements, shaped, small
from symgraph.compiler.registers.scalars import Unsuitable
from symgraph.compiler.registers.tracing import Site, scalarises
from symgraph.core.dtypes import Array
from symgraph.core.shapes import is_static
from symgraph.ops.primitives import views
from symgraph.ops.primitives.reductions import First
from symgraph.ops.primitives.windows import Overlap, Windows


@scalarises(views.Identity, views.StopGradient)
def identity(site: Site, x: Tensor) -> Tensor:
    return x


@scalarises(views.BroadcastTo, Windows, First)
def moved(site: Site, x: Tensor) -> Array:
    small(site.shape)
    if not is_static(site.op.iArgs):
        raise Unsuitable
    nodes = elements(x)
    [positions] = site.op.exec(np.arange(nodes.size).reshape(nodes.shape))
    return shaped(nodes.flat[positions.ravel()], site.shape)


@scalarises(views.Reshape)
def reshape(site: Site, x: Tensor) -> Tensor:
    if isinstance(x, Memory) and (strides := restride(x.shape, x.strides, site.shape)) is not None:
        return x._replace(shape=site.shape, strides=strides)
    return elements(x).reshape(small(site.shape))


@scalarises(views.Permute)
def permute(site: Site, x: Tensor) -> Tensor:
    if isinstance(x, Memory):
        return x._replace(shape=site.shape, strides=tuple(x.strides[a] for a in site.op.axes))
    return x.transpose(site.op.axes)


@scalarises(views.Slice)
def strided_slice(site: Site, x: Tensor) -> Tensor:
    if not isinstance(x, Memory):
        return moved(site, x)
    small(site.shape, most=2**62)  # a named size could be 0, and nothing may then be loaded
    strides = tuple(stride * step for stride, step in zip(x.strides, site.op.steps, strict=True))
    return Memory(x.moved(site.op.starts), x.dtype, site.shape, strides)


@scalarises(views.Pad)
def pad(site: Site, x: Tensor) -> Array:
    if not is_static(site.op.iArgs):
        raise Unsuitable
    fill = site.graph.constant(site.op.fill_as(site.dtype), site.dtype)
    result, nodes = np.full(small(site.shape), fill), elements(x)
    result[site.op.key(nodes.shape)] = nodes
    return result


@scalarises(views.Concat)
def concat(site: Site, *parts: Tensor) -> Array:
    small(site.shape)
    return np.concatenate([cast(part, site.dtype) for part in parts], site.op.axis)


@scalarises(Overlap)
def overlap(site: Site, windows: Tensor) -> Array:
    result = np.full(small(site.shape), site.graph.constant(0, site.dtype))
    if site.dtype.kind == "b" or not is_static(site.op.iArgs):
        raise Unsuitable
    positions = site.op.window_view(np.arange(result.size).reshape(result.shape))
    for position, node in zip(positions.flat, elements(windows).flat, strict=True):
        result.flat[position] += node
    return result
