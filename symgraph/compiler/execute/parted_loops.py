"""Loops whose units never mix, such as the rows of a batch in a recurrent layer.

Each thread takes its part of the units through many steps on its own. Threads then need not meet
after each step, so even a step of a microsecond is worth sharing.
"""

from collections.abc import Callable, Sequence

from symgraph.compiler.execute.tiling import CYCLES_TO_WAKE, Tiling, choose_tiling, cycles
from symgraph.compiler.ir.calls import Call
from symgraph.compiler.ir.expressions import Storage
from symgraph.compiler.ir.loops import LoopCall
from symgraph.compiler.schedule.buffers import FusedKernel
from symgraph.core.sizes import Extent

# Neighbouring parts may write to one cache line at every step, which so much work outweighs.
_CYCLES_PER_STEP = 1000


def _keeps_units_apart(loop: LoopCall, kernel: FusedKernel, units: Extent) -> bool:
    """Whether a unit touches only its own block of each array that the loop writes."""
    written, cursors = {access.buffer for access in loop.writes}, loop.bodies[0].cursors
    return all(
        access.indirect is None and access.step * units == access.buffer.size
        for access in kernel.accesses
        if access.buffer.storage is Storage.ARRAY
        and cursors[access.buffer.position].start.buffer in written
    )


def parted_tiling(
    loop: LoopCall,
    steps: Sequence[FusedKernel | Call],
    size_of: Callable[[Extent], int],
    threads: int,
) -> Tiling | None:
    """That of the loop's only kernel; None if threads cannot, or should not, go their own ways."""
    if loop.length is None or len(steps) != 1 or loop.bodies[0].guard:
        return None
    [kernel] = steps
    if not isinstance(kernel, FusedKernel) or kernel.units is None or kernel.before or kernel.after:
        return None
    usual, each = choose_tiling(kernel, size_of, threads), cycles(kernel, size_of)
    worthwhile = min(each / _CYCLES_PER_STEP, each * size_of(loop.length) / CYCLES_TO_WAKE)
    parts = min(threads, usual.units, int(worthwhile))
    if parts < 2 or not _keeps_units_apart(loop, kernel, kernel.units):
        return None
    if parts <= usual.parts:
        return usual
    share = -(-usual.units // parts)
    return Tiling(-(-usual.units // share), usual.units, share, min(usual.tile_units, share))
