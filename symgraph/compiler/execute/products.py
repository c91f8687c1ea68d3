"""A matrix product's call of the GEMM, for one set of sizes."""

from collections.abc import Callable, Collection

from symgraph.compiler.execute.tiling import Tiling
from symgraph.compiler.ir.expressions import Access, Apply, Storage
from symgraph.compiler.llvm.machine import Target
from symgraph.compiler.product.descriptor import GemmCall, prepare
from symgraph.compiler.product.groups import Dimension
from symgraph.compiler.schedule.nesting import LoopNest, per_unit
from symgraph.core.sizes import Extent

_MOST_SPARE_BYTES = 16 << 20  # of packed copies, beyond twice the factors' own size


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
    fixed_arrays: Collection[int],
) -> GemmCall:
    """`fixed_arrays` has the positions of the arrays that a surrounding loop does not change."""
    [statement], operands = nest.statements, product_operands(nest)
    layouts, dtype = [access.strides for access in operands], statement.target.dtype
    dimensions, tiled, share = [], None, 1
    for axis, (size, *strides) in enumerate(zip(statement.shape, *layouts, strict=True)):
        extent = size_of(size)
        if per_unit(size) is not None:
            tiled, share, extent = axis, extent, extent * tiling.tile_units
        dimensions.append(Dimension(extent, *map(size_of, strides)))
    # A thread keeps one packed piece of a factor, so all its tiles must read the same piece.
    fixed = {
        position: size_of(access.buffer.size) * dtype.itemsize
        for position, access in enumerate(operands[:2])
        if access.buffer.storage is Storage.ARRAY
        and access.buffer.position in fixed_arrays
        and (access.step == 0 or tiling.tile_units == tiling.part_units)
    }
    call = prepare(dimensions, dtype, target, tiled=tiled, per_unit=share, fixed=fixed)
    spare = call.workspace_bytes * tiling.parts - 2 * sum(fixed.values())
    if call.flag is not None and spare > _MOST_SPARE_BYTES:
        return prepare(dimensions, dtype, target, tiled=tiled, per_unit=share)
    return call
