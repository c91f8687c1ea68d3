"""How a kernel's units are divided among threads and into tiles, once its sizes are known."""

import math
from collections.abc import Callable
from typing import NamedTuple

from symgraph.compiler.ir.calls import RoutineCall
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.llvm.machine import host
from symgraph.compiler.schedule.buffers import FusedKernel
from symgraph.compiler.schedule.fusion import SHORTEST_RUN
from symgraph.core.sizes import Extent

_TILE_BYTES = 96 << 10  # of all the arrays together: well within any second-level cache
CYCLES_PER_PART = 6000  # less work is not worth handing to a thread that is awake
CYCLES_TO_WAKE = 100_000  # a call with less work is not worth waking a thread
_PRODUCT_ROWS = 192  # a product packs one operand again for each tile
_CYCLES_PER_BYTE = 0.25  # of a factor that is too large for the cache


class Tiling(NamedTuple):
    parts: int = 1
    units: int = 1
    part_units: int = 1
    tile_units: int = 1

    @property
    def counts(self) -> tuple[int, ...]:
        """The numbers of units that its tiles have."""
        parts = min(self.part_units, self.units), self.units % self.part_units
        sizes = {n for part in parts for n in (min(part, self.tile_units), part % self.tile_units)}
        return tuple(sorted(sizes - {0}))

    @property
    def granule(self) -> int:
        """Every tile's first unit is a multiple of this."""
        return math.gcd(*(n for n in (self.part_units, self.tile_units) if n < self.units))


def _ceiling(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def cycles(kernel: FusedKernel | RoutineCall, size_of: Callable[[Extent], int]) -> float:
    """Roughly what the kernel costs. `size_of` counts a tile as one unit."""
    if isinstance(kernel, RoutineCall):
        return size_of(kernel.cycles) * size_of(kernel.units or 1)
    each = sum(math.prod(map(size_of, s.shape)) * s.cycles_each for s in _statements(kernel))
    return each * size_of(kernel.units or 1)


def _statements(kernel: FusedKernel) -> list[Statement]:
    return [s for nest in kernel.nests if not nest.is_generic for s in nest.statements]


def divides_products(kernel: FusedKernel, size_of: Callable[[Extent], int], threads: int) -> bool:
    """Whether the threads had better divide each product by itself, and leave the rest to one.

    That is so if the units are too few for them, or too few to repay reading a large factor.
    """
    units = size_of(kernel.units or 1)
    if threads == 1 or units > (kernel.most_units or units):
        return False
    share = _ceiling(units, threads) / units
    usual, divided = 0.0, 0.0
    for statement in _statements(kernel):
        work = math.prod(map(size_of, statement.shape)) * statement.cycles_each * units
        if not statement.is_product:
            usual, divided = usual + work * share, divided + work
            continue
        common = (a.buffer for a in statement.reads if a.step == 0)
        size = max((size_of(b.size) * b.dtype.itemsize for b in common), default=0)
        reading = min(size * _CYCLES_PER_BYTE, 16 * work) * (size > host().second_cache)
        usual += max(work * share, reading)
        divided += max(work, reading) / threads + 2 * CYCLES_PER_PART
    return divided < 0.8 * usual


def even_parts(units: int, threads: int) -> Tiling:
    """One tile for each thread, of whole vectors where that is possible."""
    part_units = min(units, _in_whole_vectors(_ceiling(units, threads), 16))
    return Tiling(_ceiling(units, part_units), units, part_units, part_units)


def _fewest_units(statement: Statement, units: int, size_of: Callable[[Extent], int]) -> int:
    """The smallest tile on which the statement runs well."""
    fewest = 1
    for access in statement.accesses:
        step, size = abs(size_of(access.step)), size_of(access.buffer.size)
        if 0 < step * units < size:  # a strip of each row
            fewest = max(fewest, _ceiling(4 * SHORTEST_RUN, step))
        elif not step and size > 1 and (statement.is_product or access is statement.target):
            # Each tile packs or flushes this buffer again, so it must use each element often.
            uses = max(math.prod(map(size_of, statement.shape)) // size, 1)
            fewest = max(fewest, _ceiling(_PRODUCT_ROWS if statement.is_product else 16, uses))
    return fewest


def choose_tiling(
    kernel: FusedKernel | RoutineCall, size_of: Callable[[Extent], int], threads: int
) -> Tiling:
    if kernel.units is None:
        return Tiling()
    units = size_of(kernel.units)
    parts = max(1, min(threads, units, int(cycles(kernel, size_of) / CYCLES_PER_PART)))
    if isinstance(kernel, RoutineCall):
        part_units = _ceiling(units, parts)
        return Tiling(_ceiling(units, part_units), units, part_units, part_units)
    if divides_products(kernel, size_of, threads):
        return Tiling(1, units, units, units)
    has_columns = any(s.is_product and s.target.step == 1 for s in _statements(kernel))
    wanted = part_units = _in_whole_vectors(_ceiling(units, parts), 16 if has_columns else 128)
    nests = [nest for nest in kernel.nests if not nest.is_generic]
    if len(nests) > 1:  # a single nest reads nothing twice, and needs no tiles
        statements = [s for nest in nests for s in nest.statements if s not in nest.unstored]
        tiled = {access.buffer for s in statements for access in s.accesses if access.step != 0}
        unit_bytes = sum(size_of(buffer.size) * buffer.dtype.itemsize for buffer in tiled) // units
        fewest = max(_fewest_units(statement, units, size_of) for statement in statements)
        wanted = max(fewest, _TILE_BYTES // max(unit_bytes, 1))
    tile_units = _in_whole_vectors(_ceiling(part_units, max(1, round(part_units / wanted))), 12)
    tile_units = min(tile_units, part_units, kernel.most_units or part_units)
    return Tiling(_ceiling(units, part_units), units, part_units, tile_units)


def _in_whole_vectors(count: int, least: int) -> int:
    return count if count < least else _ceiling(count, 16) * 16
