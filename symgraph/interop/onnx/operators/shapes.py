"""Operators that measure, rearrange or fill tensors."""

from itertools import pairwise
from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, INT64
from symgraph.core.errors import ModelError, ShapeError, UnsupportedOperationError
from symgraph.core.shapes import is_static, normalize_axes, normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import real_range
from symgraph.interop.onnx.node import OPERATORS, OnnxNode, imports
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions.blocks import rearrange
from symgraph.ops.expressions.matrices import keep, offsets_like
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import slice_axis

OPERATORS.update(
    Size=lambda node, x: node.sd.scalar(sizes.product(x.shape), INT64),
    Concat=lambda node, *parts: node.sd.concat(parts, node.attribute("axis")),
)


def integers(node: OnnxNode, name: str, given: SDVariable | None) -> list[Any] | None:
    """The entries of what is an attribute in older opsets and an input in newer ones."""
    return node.attribute(name, None) if given is None else node.target.entries(given)


def are_fixed(entries: list[Any]) -> bool:
    return all(isinstance(entry, int) for entry in entries)


def by_axis(node: OnnxNode, defaults: list[Any], axes: list[Any], entries: list[Any]) -> list[Any]:
    """One entry for each axis: those given for `axes`, which may be fed, and else the default."""
    if not are_fixed(axes):
        vectors = [*map(node.target.vector, (defaults, axes, entries))]
        return list(node.sd.scatter_update(vectors[0], vectors[1], vectors[2]))
    given = dict(zip((normalize_axis(a, len(defaults)) for a in axes), entries, strict=True))
    if len(given) != len(axes):
        raise ModelError(f"the axes {axes} hold a repeat")
    return [given.get(axis, default) for axis, default in enumerate(defaults)]


def _other_axes(node: OnnxNode, axes: list[Any], rank: int) -> SDVariable:
    is_listed = node.target.vector(by_axis(node, [0] * rank, axes, [1] * len(axes)))
    return node.sd.argsort(is_listed)[: rank - len(axes)]


def squeezed(node: OnnxNode, x: SDVariable, axes: list[Any]) -> SDVariable:
    if are_fixed(axes):
        return node.sd.squeeze(x, axes)
    return x.reshape(node.target.sizes(node.sd.shape(x)[_other_axes(node, axes, x.ndim)]))


@imports("Shape")
def shape(node: OnnxNode, x: SDVariable) -> SDVariable:
    start, end = node.attribute("start", 0), node.attribute("end", None)
    return node.target.size_vector(x.shape[start:end])


@imports("Reshape")
def reshape(node: OnnxNode, x: SDVariable, target: SDVariable) -> SDVariable:
    entries = node.target.entries(target)
    if not node.attribute("allowzero", 0):
        for axis, (entry, own) in enumerate(zip(entries, x.shape, strict=False)):
            if isinstance(entry, SDVariable):
                entries[axis] = node.sd.where(entry.eq(0), node.sd.scalar(own, INT64), entry)
            elif entry == 0:
                entries[axis] = own
    return node.target.reshaped(x, entries)


@imports("Flatten")
def flatten(node: OnnxNode, x: SDVariable) -> SDVariable:
    axis = node.attribute("axis", 1)
    axis = axis if axis == x.ndim else normalize_axis(axis, x.ndim)
    return x.reshape((sizes.product(x.shape[:axis]), sizes.product(x.shape[axis:])))


@imports("Squeeze")
def squeeze(node: OnnxNode, x: SDVariable, given: SDVariable | None = None) -> SDVariable:
    axes = integers(node, "axes", given)
    if axes is None:
        if not is_static(x.shape):
            raise UnsupportedOperationError(
                f"without axes, the rank depends on the unknown sizes of {x.describe()}"
                + node.target.advice(x)
            )
        axes = [axis for axis, length in enumerate(x.shape) if length == 1]
    return squeezed(node, x, axes)


@imports("Unsqueeze")
def unsqueeze(node: OnnxNode, x: SDVariable, given: SDVariable | None = None) -> SDVariable:
    axes = node.attribute("axes") if given is None else node.target.entries(given)
    rank = x.ndim + len(axes)
    if are_fixed(axes):
        new, old = normalize_axes(axes, rank), iter(x.shape)
        return x.reshape([1 if axis in new else next(old) for axis in range(rank)])
    target = by_axis(node, [1] * rank, list(_other_axes(node, axes, rank)), list(x.shape))
    return x.reshape([*map(as_size, target)])


@imports("Transpose")
def transpose(node: OnnxNode, x: SDVariable) -> SDVariable:
    return node.sd.permute(x, node.attribute("perm", list(reversed(range(x.ndim)))))


@imports("Split")
def split(node: OnnxNode, x: SDVariable, given: SDVariable | None = None) -> tuple[SDVariable, ...]:
    axis, parts = normalize_axis(node.attribute("axis", 0), x.ndim), integers(node, "split", given)
    if parts is not None or node.opset < 18:
        return node.sd.split(x, node.output_count if parts is None else parts, axis)
    count, whole = node.attribute("num_outputs"), x.shape[axis]
    if count != node.output_count:
        raise ModelError(f"num_outputs is {count}, but there are {node.output_count} outputs")
    each = (whole + count - 1) // count
    ends = [sizes.minimum(each * part, whole) for part in range(count)] + [whole]
    return tuple(slice_axis(x, axis, start, end - start) for start, end in pairwise(ends))


@imports("Expand")
def expand(node: OnnxNode, x: SDVariable, given: SDVariable) -> SDVariable:
    target = node.target.sizes(given)
    rank = max(x.ndim, len(target))
    own, wanted = ((1,) * (rank - len(s)) + s for s in (x.shape, tuple(target)))
    pairs = [pair for pair in zip(own, wanted, strict=True) if is_static(pair)]
    if any(second != 1 and first not in (1, second) for first, second in pairs):
        raise ShapeError(f"{x.describe()} does not broadcast with the shape {tuple(target)}")
    return node.sd.broadcast_to(x, [*map(sizes.broadcast, own, wanted)])


@imports("Tile")
def tile(node: OnnxNode, x: SDVariable, repeats: SDVariable) -> SDVariable:
    return node.sd.tile(x, node.target.sizes(expect_shape(repeats, (x.ndim,), "the repeats")))


@imports("DepthToSpace", "SpaceToDepth")
def move_blocks(node: OnnxNode, x: SDVariable) -> SDVariable:
    deep = "n ijc h w" if node.choice("mode", "DCR", "CRD") == "DCR" else "n cij h w"
    source, target = (deep, "n c hi wj")[:: 1 if node.kind == "DepthToSpace" else -1]
    return rearrange(x, source, target, **dict.fromkeys("ij", node.attribute("blocksize")))


@imports("ConstantOfShape")
def constant_of_shape(node: OnnxNode, target: SDVariable) -> SDVariable:
    value = node.attribute("value", np.zeros((), FLOAT32))
    scalar = node.sd.scalar(value.item(), value.dtype)
    return node.sd.broadcast_to(scalar, node.target.sizes(target))


@imports("Range")
def range_(node: OnnxNode, start: SDVariable, limit: SDVariable, delta: SDVariable) -> SDVariable:
    node.read.add("stash_type")  # float16 is counted in float32, whatever it asks for
    if start.dtype.kind == "f":
        return real_range(node.target, start, limit, delta)
    bounds: list[Any] = []
    for bound in (start, limit, delta):
        value = node.target.known(bound)
        bounds.append(bound.reshape(()) if value is None else value.item())
    if isinstance(bounds[2], sizes.Size):
        bounds[2] = delta.reshape(())
    return node.sd.range(bounds[0], bounds[1], bounds[2], start.dtype)


@imports("EyeLike")
def eye_like(node: OnnxNode, x: SDVariable) -> SDVariable:
    return cast(offsets_like(x).eq(node.attribute("k", 0)), node.dtype("dtype", x.dtype))


@imports("Trilu")
def triangle(node: OnnxNode, x: SDVariable, k: SDVariable | None = None) -> SDVariable:
    diagonals, edge = offsets_like(x), 0 if k is None else k
    return keep(diagonals >= edge if node.attribute("upper", 1) else diagonals <= edge, x)
