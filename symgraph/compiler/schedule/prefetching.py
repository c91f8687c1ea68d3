"""Software prefetching, which overlaps a kernel's memory traffic with its arithmetic.

A kernel's loops take turns on a tile, so the one that first touches an array only waits for
memory, and the others leave memory idle. So the busiest loop prefetches what the rest need.
"""

from symgraph.compiler.ir.expressions import Access, Buffer, Storage, nominal, restride
from symgraph.compiler.schedule.nesting import COUNT, LoopNest

_LARGE_ELEMENTS = 1 << 17  # a smaller array is probably in cache already
_BUSY_COST = 12
_SHORT_ROW = 16
_HUGE_ELEMENTS = 1 << 20  # such an array is far beyond a core's own caches
_ELEMENTS_AHEAD = 1536


def _is_streamed(access: Access) -> bool:
    """Whether each tile brings a new, predictable piece of a large array from memory."""
    is_whole_array = access.buffer.storage in (Storage.ARRAY, Storage.TEMPORARY)
    is_large = nominal(access.buffer.size) >= _LARGE_ELEMENTS
    return is_whole_array and is_large and access.step != 0 and access.indirect is None


def _prefetch_next_block(nest: LoopNest) -> None:
    """A block is read column by column, which the processor's own prefetching follows poorly."""
    assert nest.blocking is not None
    for access in dict.fromkeys(filter(_is_streamed, nest.accesses)):
        moves = [access.strides[axis] * n for axis, n in nest.blocking.lengths.items() if n > 1]
        if access.strides[-1] == 1 and any(move != 0 for move in moves):
            nest.prefetches.append((access, max(moves, key=nominal)))


def _prefetch_ahead(nest: LoopNest) -> None:
    """The processor's own prefetching does not look far enough ahead to hide memory's latency."""
    for access in dict.fromkeys(filter(_is_streamed, nest.accesses)):
        if access.strides[-1] == 1 and nominal(access.buffer.size) >= _HUGE_ELEMENTS:
            nest.prefetches.append((access, _ELEMENTS_AHEAD))


def plan_prefetches(nests: list[LoopNest]) -> None:
    loops = [nest for nest in nests if not nest.is_generic and not nest.is_product]
    for nest in loops:
        if not nest.blocking:
            _prefetch_ahead(nest)
        elif not nest.blocking.unrolled and nominal(nest.shape[-1]) > _SHORT_ROW:
            _prefetch_next_block(nest)
    busiest = max(loops, key=lambda nest: nest.cost * nest.statements[0].elements, default=None)
    if busiest is None or busiest.cost < _BUSY_COST:
        return
    seen, is_past_busiest = set[Buffer](), False
    for nest in nests:
        is_past_busiest |= nest is busiest
        for access in nest.accesses:
            if nest is not busiest and access.buffer not in seen and _is_streamed(access):
                strides = restride(nest.shape, access.strides, busiest.shape)
                if strides and strides[-1] == 1:
                    ahead = 0 if is_past_busiest else COUNT * access.step  # this tile, or the next
                    busiest.prefetches.append((access._replace(strides=strides), ahead))
            seen.add(access.buffer)
