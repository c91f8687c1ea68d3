"""A matrix product's call of the GEMM for one set of sizes, and how long its factors last."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from symgraph.compiler.execute.tiling import Tiling
from symgraph.compiler.ir.expressions import Access, Apply, Storage
from symgraph.compiler.llvm.machine import Target
from symgraph.compiler.product.descriptor import Panels, Product, Split
from symgraph.compiler.product.groups import Dimension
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


def prepare_product(
    nest: LoopNest,
    tiling: Tiling,
    size_of: Callable[[Extent], int],
    target: Target,
    reused: Collection[int],
) -> Product:
    """`reused` has the factors that stay the same over many runs of the kernel."""
    [statement], operands = nest.statements, product_operands(nest)
    layouts, dimensions, split = [access.strides for access in operands], [], Split()
    for axis, (size, *strides) in enumerate(zip(statement.shape, *layouts, strict=True)):
        extent = size_of(size)
        if per_unit(size) is not None:
            split, extent = (
                Split(axis, extent, tiling.counts, tiling.granule),
                extent * tiling.units,
            )
        dimensions.append(Dimension(extent, *map(size_of, strides)))
    product = Product(dimensions, statement.target.dtype, target, split, reused)
    # Packing writes out the elements that overlapping windows share.
    buffer = operands[product.factor].buffer
    room = 2 * size_of(buffer.size) * buffer.dtype.itemsize + _MOST_SPARE_BYTES
    if product.panels and product.panels.bytes > room:
        product.panels = None
    return product


def is_worth_sharing(panels: Panels, tiling: Tiling) -> bool:
    """Whether to pack a factor before the kernel, if all of its tiles read the whole of it."""
    tiles = math.ceil(tiling.part_units / tiling.tile_units)
    is_large = panels.bytes >= 2 * _BYTES_PER_PART
    return tiles > 2 or (is_large and tiles * tiling.parts > 1)


def packing_tiling(panels: Panels, threads: int) -> Tiling:
    units, lanes = panels.units, panels.geometry.lanes
    parts = max(1, min(threads, panels.bytes // _BYTES_PER_PART))
    part_units = min(units, math.ceil(units / parts / lanes) * lanes)
    return Tiling(math.ceil(units / part_units), units, part_units, part_units)
