"""Sums with a small constant, as one statement over the axes that the constant does not touch."""

import numpy as np

from symgraph.compiler.convolution.linear_map import LinearMap
from symgraph.compiler.ir.expressions import Access, Apply, Expression, SizeValue, converted
from symgraph.compiler.ir.statements import MapStatement
from symgraph.compiler.lower.lowering import Lowering, Output, lowers, positions
from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.primitives.arithmetic import FloorDivide


@lowers(LinearMap, needs_memory=(0,))
def linear_map(
    lowering: Lowering, op: LinearMap, output: Output, x: int, matrix: int, *others: int
) -> Expression:
    given, own, made = op.sArgs
    constant, result = lowering.constants[matrix], lowering.new_access(*output)
    kept = [letter for letter in made if letter not in own]

    def split(access: Access, letters: str) -> tuple[Access, list[Extent]]:
        """The access over the kept axes, and its offset for each entry of the constant."""
        stride = dict(zip(letters, access.strides, strict=True))
        steps = [stride.get(letter, 0) for letter in own]
        offsets = [
            sum(a * b for a, b in zip(at, steps, strict=True)) for at in np.ndindex(constant.shape)
        ]
        return access._replace(strides=tuple(stride[letter] for letter in kept)), offsets

    (source, reads), (target, writes) = split(lowering.stored(x), given), split(result, made)
    terms: dict[Extent, list[tuple[Extent, float]]] = {}
    for write, read, factor in zip(writes, reads, constant.ravel().tolist(), strict=True):
        terms.setdefault(write, []).extend([(read, factor)] * (factor != 0))
    shape = tuple(output.shape[made.index(letter)] for letter in kept)
    shape, source, target = _with_joined_images(shape, source, target)
    after = None
    for other in others:  # its axes are the result's, but for the number of channels
        own_axes = split(lowering.stored(other), made)[0].strides[-len(shape) : -1]
        after = lowering.stored(other)._replace(strides=(*own_axes, 0))
    lowering.write(
        MapStatement(shape, target, source, terms=terms, is_checked=op.bArgs[0], after=after)
    )
    return result


def _with_joined_images(
    shape: Shape, source: Access, target: Access
) -> tuple[Shape, Access, Access]:
    """With one axis for the rows of all images, so that a tile can be less than an image.

    Padding leaves a gap between images, which the source jumps by an index.
    """
    if len(shape) < 4 or 1 in shape[:2] or target.strides[0] != target.strides[1] * shape[1]:
        return shape, source, target
    gap = source.strides[0] - source.strides[1] * shape[1]
    if gap == 0:
        return shape, source, target
    joined = (sizes.product(shape[:2]), *shape[2:])
    row = converted(positions((joined[0], *[1] * len(shape[2:]))), INT64)
    image = Apply(FloorDivide, INT64, (row, SizeValue(shape[1])))
    source = source._replace(
        strides=source.strides[1:], is_whole=False, indirect=image, indirect_stride=gap
    )
    return joined, source, target._replace(strides=target.strides[1:])
