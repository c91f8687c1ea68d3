"""Reductions get accumulators, and temporaries shrink to a tile or to registers.

A float32 sum adds at most `BLOCK` terms one after another; longer sums go on in float64. A
reduction over the tiled axis has a partial result in each thread's part, and the parts are
combined in a fixed order, so the same thread count gives the same bits.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from symgraph.compiler.ir.calls import Call
from symgraph.compiler.ir.expressions import Access, Buffer, Storage, converted, nominal
from symgraph.compiler.ir.statements import Statement, identity_of, merge_axes, reduced_count
from symgraph.compiler.schedule.fusion import FusionGroup, with_backgrounds
from symgraph.compiler.schedule.nesting import LoopNest, nest_statements, per_unit
from symgraph.compiler.schedule.prefetching import plan_prefetches
from symgraph.compiler.schedule.recomputing import recompute
from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, FLOAT64, DType
from symgraph.core.sizes import Extent
from symgraph.ops.primitives.arithmetic import Add

BLOCK = 256
_MOST_COPIED = 1 << 18  # elements, of a buffer that each thread has for itself
PARTS = sizes.symbol("#parts")
"""How many threads share the kernel."""


@dataclass(eq=False)
class FusedKernel:
    units: Extent | None
    before: list[LoopNest] = field(default_factory=list)
    """Run once by each part."""
    nests: list[LoopNest] = field(default_factory=list)
    """Run on each tile."""
    after: list[LoopNest] = field(default_factory=list)
    """Run once, when all parts are done."""
    most_units: int | None = None
    """A limit on the units in a tile, for the accuracy of float32 sums."""

    @property
    def all_nests(self) -> list[LoopNest]:
        return [*self.before, *self.nests, *self.after]

    @property
    def accesses(self) -> list[Access]:
        return [access for nest in self.all_nests for access in nest.accesses]


def register_level(statement: Statement) -> int:
    """The loop level from which a reduction's target is fixed, and so can stay in a register."""
    level = len(statement.shape)
    while level and statement.target.indirect is None and statement.target.strides[level - 1] == 0:
        level -= 1
    return level


def _terms_in_memory(nest: LoopNest, statement: Statement) -> Extent:
    """How often the loops come back to each element of the target."""
    if nest.blocking:
        return nest.blocking.visits(statement)
    return reduced_count(statement, range(register_level(statement)))


def _is_small(size: Extent, most: int) -> bool:
    return isinstance(size, int) and size <= most


def _helper(statement: Statement) -> LoopNest:
    return LoopNest(merge_axes([statement]), is_generic=True)


def _flat(buffer: Buffer) -> Access:
    return Access(buffer, (1,))


def _fill(buffer: Buffer, reducer: type | None) -> LoopNest:
    return _helper(Statement((buffer.size,), _flat(buffer), identity_of(reducer, buffer.dtype)))


def _wide(statement: Statement) -> DType:
    dtype = statement.target.dtype
    return FLOAT64 if dtype == FLOAT32 and statement.reducer is Add else dtype


def _add_nest(kernel: FusedKernel, nest: LoopNest) -> None:
    following: list[LoopNest] = []
    for index, statement in enumerate(nest.statements):
        if statement.reducer is None or statement.accumulates:
            continue
        if kernel.units is not None and statement.target.step == 0:
            nest.statements[index] = _across_tiles(kernel, nest, statement, following)
        elif not statement.is_product and _terms_in_memory(nest, statement) != 1:
            nest.statements[index] = _within_tile(kernel, nest, statement, following)
    kernel.nests += [nest, *following]


def _within_tile(
    kernel: FusedKernel, nest: LoopNest, statement: Statement, following: list[LoopNest]
) -> Statement:
    """A reduction that each tile completes, but which accumulates in memory."""
    target, count = statement.target, _terms_in_memory(nest, statement)
    dtype = target.dtype if _is_small(count, BLOCK) else _wide(statement)
    total = target
    if dtype != target.dtype:
        total = target._replace(buffer=Buffer(dtype, target.buffer.size))
    axes = zip(statement.shape, target.strides, strict=True)
    kept = tuple(1 if stride == 0 else size for size, stride in axes)
    kernel.nests.append(_helper(Statement(kept, total, identity_of(statement.reducer, dtype))))
    if total is not target:
        following.append(_helper(Statement(kept, target, converted(total, target.dtype))))
    return replace(statement, target=total, accumulates=True)


def _across_tiles(
    kernel: FusedKernel, nest: LoopNest, statement: Statement, following: list[LoopNest]
) -> Statement:
    """A reduction over the tiled axis: each thread has a partial result, combined at the end."""
    target, reducer, size = statement.target, statement.reducer, statement.target.buffer.size
    terms = reduced_count(statement, range(len(statement.shape)))
    rows = per_unit(terms)
    assert kernel.units is not None
    # A short product has so few tiles that their sum needs no wider dtype.
    is_short = statement.is_product and _is_small((rows or terms) * kernel.units, 8 * BLOCK)
    partial = Buffer(target.dtype if is_short else _wide(statement), size, Storage.PART)
    others = Access(partial, (partial.part_pitch, 1), partial.part_pitch)
    kernel.before.append(_fill(partial, reducer))
    kernel.after += [
        _helper(Statement((PARTS - 1, size), _flat(partial), others, reducer, accumulates=True)),
        _helper(Statement((size,), _flat(target.buffer), converted(_flat(partial), target.dtype))),
    ]
    if not statement.is_product:
        is_in_memory = not nest.blocking and register_level(statement) == len(statement.shape)
        fits = isinstance(rows, int) and rows <= 4 * BLOCK and nominal(size) <= 4096
        if not (is_in_memory and fits and partial.dtype != target.dtype):
            return replace(statement, target=target._replace(buffer=partial), accumulates=True)
        assert isinstance(rows, int)
        kernel.most_units = min(kernel.most_units or BLOCK, max(BLOCK // rows, 1))
    # Each tile is summed in the narrow dtype, and only that sum is widened.
    local = Buffer(target.dtype, size, Storage.PART)
    if not statement.is_product:
        kernel.nests.append(_fill(local, reducer))
    flush = Statement((size,), _flat(partial), _flat(local), reducer, accumulates=True)
    following.append(_helper(flush))
    target = target._replace(buffer=local)
    return replace(statement, target=target, accumulates=not statement.is_product)


def _shrink_buffers(kernels: list[FusedKernel], kept: set[Buffer]) -> None:
    users: dict[Buffer, list[tuple[FusedKernel, LoopNest, Statement, Access]]] = defaultdict(list)
    for kernel in kernels:
        for nest in kernel.all_nests:
            for statement in nest.statements:
                for access in statement.accesses:
                    users[access.buffer].append((kernel, nest, statement, access))
    for buffer, uses in users.items():
        kernel, nest, writer, _ = uses[0]
        if buffer.storage is not Storage.TEMPORARY or any(use[0] is not kernel for use in uses):
            continue
        if buffer in kept:
            continue
        units = kernel.units
        if writer.reducer is None and all(use[1] is nest for use in uses):
            nest.unstored.add(writer)
        elif units is not None and all(use[3].step * units == buffer.size for use in uses):
            buffer.storage = Storage.TILE
        elif all(use[3].step != 0 for use in uses) and _is_small(buffer.size, _MOST_COPIED):
            # Threads that write strips of the same rows would keep taking each other's cache lines.
            buffer.storage = Storage.PART


def _build_kernel(group: FusionGroup, vector_bytes: int) -> FusedKernel:
    kernel = FusedKernel(group.units)
    for nest in nest_statements(group, vector_bytes):
        _add_nest(kernel, nest)
    return kernel


def build_kernels(groups: list[FusionGroup | Call], vector_bytes: int) -> list[FusedKernel | Call]:
    recompute(groups)
    groups = [part for group in groups for part in with_backgrounds(group)]
    steps = [g if isinstance(g, Call) else _build_kernel(g, vector_bytes) for g in groups]
    kernels = [step for step in steps if isinstance(step, FusedKernel)]
    in_calls = {a.buffer for step in steps if isinstance(step, Call) for a in step.accesses}
    _shrink_buffers(kernels, in_calls)
    for kernel in kernels:
        plan_prefetches(kernel.nests)
    return steps
