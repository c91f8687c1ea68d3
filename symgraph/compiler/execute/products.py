"""A matrix product's call of the GEMM for one set of sizes, and how long its factors last."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from symgraph.compiler.execute.tiling import CYCLES_PER_PART, Tiling, even_parts
from symgraph.compiler.ir.expressions import Access, Apply, Storage
from symgraph.compiler.llvm.machine import Target
from symgraph.compiler.product.descriptor import Panels, Product, Split
from symgraph.compiler.product.groups import LEFT, RIGHT, Dimension
from symgraph.compiler.schedule.nesting import LoopNest, per_unit
from symgraph.core.sizes import Extent

_MOST_SPARE_BYTES = 1 << 20  # of a packed copy, beyond twice the factor's own size
_BYTES_PER_PART = 64 << 10  # less packing is not worth handing to a thread


@dataclass
class Scope:
    """The region itself, or a body."""

    first_array: int
    outer: "Scope | None" = None
    repeats: bool = False
    """Whether it is the body of a loop, and not a branch."""
    fixed: dict[int, Access] = field(default_factory=dict)
    """By position, the arrays that are the same at every step, as the outer scope sees them."""
    packing: list[tuple[Tiling, list[int]]] = field(default_factory=list)
    """The steps that pack such arrays before the loop starts."""
    kept: list[tuple[int, int]] = field(default_factory=list)
    """The blocks of the arena that they fill."""
    tiling: Tiling | None = None
    """That of its only kernel, if its loop is parted."""


class Source(NamedTuple):
    """Where a factor comes from."""

    weight: Access | None
    """The factor as part of a constant or of a steady variable, if it is that."""
    loop: tuple[Scope, Access] | None
    """The outermost loop that does not change it, and the factor as seen before that loop."""


def source_of(access: Access, scope: Scope, steady: Collection[int]) -> Source:
    """`steady` has the positions of the region's arrays that are stored, and that it leaves so."""
    loop = None
    while scope.outer and access.buffer.storage is Storage.ARRAY:
        if (start := scope.fixed.get(access.buffer.position)) is None:
            return Source(None, loop)
        access = access._replace(buffer=start.buffer, offset=start.offset + access.offset)
        loop, scope = (scope, access) if scope.repeats else loop, scope.outer
    is_steady = access.buffer.storage is Storage.ARRAY and access.buffer.position in steady
    return Source(access if is_steady or access.buffer.storage is Storage.TABLE else None, loop)


def product_operands(nest: LoopNest) -> list[Access]:
    """The left factor, the right factor and the result."""
    [statement] = nest.statements
    assert isinstance(statement.value, Apply)
    return [*(a for a in statement.value.operands if isinstance(a, Access)), statement.target]


class TiledProduct(NamedTuple):
    product: Product
    tiling: Tiling
    steps: list[int]
    """The bytes by which a unit moves each of its operands, if its tiling is not the kernel's."""


def prepare_product(
    nest: LoopNest,
    tiling: Tiling,
    size_of: Callable[[Extent], int],
    target: Target,
    threads: int,
    reused: Collection[int],
) -> TiledProduct:
    """`reused` has the factors that stay the same over many runs of the kernel.

    With more `threads` than one, the kernel is a single tile, and they divide just this product.
    """
    [statement], operands = nest.statements, product_operands(nest)
    layouts, dimensions, tiled, share = [access.strides for access in operands], [], None, 1
    dtype, steps = statement.target.dtype, []
    for axis, (size, *strides) in enumerate(zip(statement.shape, *layouts, strict=True)):
        extent = size_of(size)
        if per_unit(size) is not None:
            tiled, share, extent = axis, extent, extent * tiling.units
        dimensions.append(Dimension(extent, *map(size_of, strides)))
    if threads > 1 and (own := _own_tiling(dimensions, threads)):
        (tiled, tiling), share = own, 1
        steps = [stride * dtype.itemsize for stride in dimensions[tiled][1:]]
    split = Split(tiled, share, tiling.counts, tiling.granule)
    product = Product(dimensions, dtype, target, split, reused)
    # Packing writes out the elements that overlapping windows share.
    room = 2 * size_of(operands[product.factor].buffer.size) * dtype.itemsize + _MOST_SPARE_BYTES
    if product.panels and product.panels.bytes > room:
        product.panels = None
    return TiledProduct(product, tiling, steps)


def _own_tiling(dimensions: list[Dimension], threads: int) -> tuple[int, Tiling] | None:
    """A dimension of the result to divide: if possible, an outer one of the larger factor."""

    def elements(side: int) -> int:
        return math.prod(each.extent for each in dimensions if each.stride(side))

    larger = max(LEFT, RIGHT, key=elements)
    work = max(math.prod(each.extent for each in dimensions) // 16, elements(larger) // 4)
    parts = min(threads, int(work / CYCLES_PER_PART))
    ranks = [
        (
            each.extent % parts == 0 or each.extent >= 4 * parts,
            each.stride(larger) != 0,
            each.result,
            n,
        )
        for n, each in enumerate(dimensions)
        if parts > 1 and each.result and each.extent > 1
    ]
    if not ranks:
        return None
    position = max(ranks)[-1]
    return position, even_parts(dimensions[position].extent, parts)


def packing_tiling(panels: Panels, threads: int) -> Tiling:
    """Each part starts where a panel does."""
    parts = min(threads, panels.bytes // _BYTES_PER_PART, panels.units // 16)
    return even_parts(panels.units, max(parts, 1))
