"""Loop fusion: statements are grouped into kernels.

A kernel cuts one axis of each of its statements into the same number of *units*, and runs them all
on one *tile* of units before the next. What one statement writes, the next then reads from cache.
Each thread takes a *part* of the units. For a softmax the units are rows; for a channels-first
batch norm they are channels. A reduction over the tiled axis can join, but its readers cannot.
"""

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice

from symgraph.compiler.ir.calls import Call
from symgraph.compiler.ir.expressions import Access, Buffer, nominal
from symgraph.compiler.ir.statements import Statement
from symgraph.core import sizes
from symgraph.core.shapes import is_static, with_size
from symgraph.core.sizes import Extent

_MOST_STATEMENTS = 96  # in a kernel; it keeps the search, and so compile time, linear
_TINY_CYCLES = 4000  # less work than this is not worth tiles or threads
_ENOUGH_UNITS = 8
_CACHED_ELEMENTS = 1 << 18
_SMALL_FACTOR, _FEW_ROWS = 1 << 14, 256
SHORTEST_RUN = 64
"""The fewest neighbouring elements that a tile may take from each row of an array."""


@dataclass
class FusionGroup:
    """The statements of one kernel, each with its tiled axis. Without `units`, nothing is tiled."""

    units: Extent | None
    axes: dict[Statement, int] = field(default_factory=dict)
    benefit: float = 0
    """Elements of memory traffic saved."""


def span(statement: Statement, access: Access, axis: int) -> Extent | None:
    """The length of the buffer's blocks that the axis runs through once, from end to end.

    Two accesses with equal spans touch the same elements in the same unit.
    """
    length = access.strides[axis] * statement.shape[axis]
    if length != 0 and (access.is_whole or length == access.buffer.size):
        return length
    # Windows and borders take only some pixels, but all the channels of each.
    others = [access.offset, access.buffer.size, *with_size(access.strides, axis, 0)]
    if access.strides[axis] == 1 and access.indirect is None and isinstance(length, int):
        return length if all(isinstance(n, int) and n % length == 0 for n in others) else None
    return None


def _cycles(statement: Statement) -> float:
    return statement.elements * statement.cycles_each


def _is_tiny(statement: Statement) -> bool:
    return is_static(statement.shape) and _cycles(statement) < _TINY_CYCLES


def _can_tile(statement: Statement, axis: int) -> bool:
    target = statement.target
    if target.strides[axis] == 0:  # each thread would need its own copy of the result
        if statement.accumulates:
            return False
        terms = statement.elements // nominal(target.buffer.size)
        is_long = terms >= (512 if statement.is_product else 16)
        least = min(nominal(a.buffer.size) for a in statement.reads) if statement.is_product else 0
        return is_long and nominal(target.buffer.size) <= max(1 << 16, min(least // 16, 1 << 22))
    if statement.accumulates and target.indirect is None and span(statement, target, axis) is None:
        return False  # neighbouring units may add to one element
    for access in [target] if statement.is_product else statement.accesses:
        block = access.strides[axis] * statement.shape[axis]
        is_wide = nominal(access.strides[axis]) >= 4 * SHORTEST_RUN
        if axis == 0 or block in (0, access.buffer.size) or is_wide:
            continue
        # A narrow strip of a wide array wastes most of what the hardware prefetches.
        is_cached = isinstance(access.buffer.size, int) and access.buffer.size <= _CACHED_ELEMENTS
        if nominal(block) < (4 if is_cached else 64) * SHORTEST_RUN:
            return False
    return True


def _has_few_rows(statement: Statement, axis: int) -> bool:
    """Whether every thread would read a product's larger factor, to share a tile of its smaller."""
    if not statement.is_product or statement.target.strides[axis] == 0:
        return False
    shared = [a.buffer.size for a in statement.reads if a.strides[axis] == 0]
    tiled = [a.buffer.size for a in statement.reads if a.strides[axis] != 0]
    if not (shared and tiled and is_static((*shared, *tiled))):
        return False
    weights = nominal(shared[0])
    is_larger = weights > max(nominal(tiled[0]), _SMALL_FACTOR)
    return is_larger and statement.elements <= _FEW_ROWS * weights


def _common_units(first: Extent, second: Extent) -> Extent:
    if sizes.exact_quotient(first, second) is not None:
        return second
    if sizes.exact_quotient(second, first) is not None:
        return first
    return math.gcd(first, second) if isinstance(first, int) and isinstance(second, int) else 1


def _loses_a_size(units: Extent, before: Extent) -> bool:
    """Whether a symbol drops out, as from `batch * length` to `batch`, which may well be 1."""
    return 0 < len(set(sizes.symbols(units))) < len(set(sizes.symbols(before)))


def _are_enough(units: Extent, before: Extent) -> bool:
    """Whether coarser units still give threads their share."""
    enough = min(nominal(before), _ENOUGH_UNITS)
    return nominal(units) >= enough and not _loses_a_size(units, before)


class _Scheduler:
    """List scheduling: a ready statement seeds a kernel, which grows greedily."""

    def __init__(self, statements: list[Statement | Call]) -> None:
        self.position = {statement: index for index, statement in enumerate(statements)}
        self.waiting_for: dict[Statement | Call, int] = {}
        self.followers: dict[Statement | Call, list[Statement | Call]] = defaultdict(list)
        last_writer: dict[Buffer, Statement | Call] = {}
        for statement in statements:
            earlier = {last_writer[a.buffer] for a in statement.accesses if a.buffer in last_writer}
            self.waiting_for[statement] = len(earlier)
            for other in earlier:
                self.followers[other].append(statement)
            last_writer |= {access.buffer: statement for access in statement.writes}
        self.queue: list[tuple[int, int, Statement | Call]] = []
        self.ready_readers: dict[Buffer, dict[Statement | Call, None]] = defaultdict(dict)
        self.done: set[Statement | Call] = set()
        for statement in statements:
            if not self.waiting_for[statement]:
                self._make_ready(statement)

    def _make_ready(self, statement: Statement | Call) -> None:
        # The smallest go first, so that as many large ones as possible become ready together.
        size = 0 if isinstance(statement, Call) or _is_tiny(statement) else statement.elements
        if size and isinstance(statement, Statement) and statement.is_product:
            size = nominal(statement.target.buffer.size)  # a weight's gradient frees its factors
        heapq.heappush(self.queue, (size, self.position[statement], statement))
        for access in statement.reads:
            self.ready_readers[access.buffer][statement] = None

    def _finish(self, statement: Statement | Call) -> None:
        self.done.add(statement)
        for access in statement.reads:
            self.ready_readers[access.buffer].pop(statement, None)
        for follower in self.followers[statement]:
            self.waiting_for[follower] -= 1
            if not self.waiting_for[follower]:
                self._make_ready(follower)

    def run(self) -> list[FusionGroup | Call]:
        groups: list[FusionGroup | Call] = []
        while self.queue:
            seed = heapq.heappop(self.queue)[-1]
            if seed in self.done:
                continue
            if isinstance(seed, Call):
                groups.append(seed)
                self._finish(seed)
                continue
            axes = [a for a in range(len(seed.shape)) if not _is_tiny(seed) and _can_tile(seed, a)]
            if axes:
                groups.append(
                    best := max((self._grow(seed, a) for a in axes[:4]), key=lambda g: g.benefit)
                )
                members = list(best.axes)
            else:  # untiled statements that follow each other share a kernel
                last = groups[-1] if groups else None
                if (
                    not isinstance(last, FusionGroup)
                    or last.units is not None
                    or len(last.axes) >= _MOST_STATEMENTS
                ):
                    groups.append(last := FusionGroup(None))
                last.axes[seed] = 0
                members = [seed]
            for statement in members:
                self._finish(statement)
        return groups

    def _grow(self, seed: Statement, seed_axis: int) -> FusionGroup:
        """The kernel that tiling this axis of `seed` would give. It changes nothing."""
        growth = _Growth(seed, seed_axis)
        satisfied: dict[Statement | Call, int] = defaultdict(int)
        members = [seed]
        for member in members:
            candidates = []
            for follower in islice(self.followers[member], 4 * _MOST_STATEMENTS):
                satisfied[follower] += 1
                if satisfied[follower] == self.waiting_for[follower]:
                    candidates.append(follower)
            for access in member.reads:
                candidates += islice(self.ready_readers[access.buffer], 16)
            for candidate in candidates:
                has_room = len(members) < _MOST_STATEMENTS
                if has_room and isinstance(candidate, Statement) and growth.admit(candidate):
                    members.append(candidate)
        return growth.finished()


class _Growth:
    """A candidate kernel, to which statements are admitted one by one."""

    def __init__(self, seed: Statement, axis: int) -> None:
        self.units, self.group = seed.shape[axis], FusionGroup(None)
        self.largest = seed.elements
        self.is_small = all(nominal(a.buffer.size) <= 4096 for a in seed.accesses)
        self.written: dict[Buffer, set[Extent | None]] = defaultdict(set)
        self.touched: set[tuple[Buffer, Extent | None]] = set()
        self._add(seed, axis)

    def _add(self, statement: Statement, axis: int) -> None:
        self.group.axes[statement] = axis
        self.written[statement.target.buffer].add(span(statement, statement.target, axis))
        for access in statement.accesses:
            key, size = (access.buffer, span(statement, access, axis)), nominal(access.buffer.size)
            if access.strides[axis] == 0:
                self.group.benefit -= size * (8 if access is statement.target else 1)
            elif key[1] is not None and key in self.touched:
                self.group.benefit += size * (size <= 4 * _CACHED_ELEMENTS * nominal(self.units))
            self.touched.add(key)

    def admit(self, statement: Statement) -> bool:
        # A kernel over small arrays must not dictate the tiling of the large ones that use them.
        is_too_large = self.is_small and statement.elements > 8 * self.largest
        if statement in self.group.axes or is_too_large:
            return False
        for axis, length in enumerate(statement.shape):
            spans = [(a.buffer, span(statement, a, axis)) for a in statement.accesses]
            # What it shares with the kernel's writers, it must touch in the same unit as they do.
            shared = [(self.written[b], block) for b, block in spans if b in self.written]
            is_in_step = all(block is not None and blocks == {block} for blocks, block in shared)
            is_linked = any(key[1] is not None and key in self.touched for key in spans)
            if is_in_step and is_linked and _can_tile(statement, axis):
                if _has_few_rows(statement, axis):
                    continue
                units = _common_units(self.units, length)
                is_coarse_product = statement.is_product and _loses_a_size(units, length)
                if _are_enough(units, self.units) and not is_coarse_product:
                    self.units = units
                    self._add(statement, axis)
                    return True
        return False

    def finished(self) -> FusionGroup:
        count = nominal(self.units)
        if count < 2 * _ENOUGH_UNITS:  # so few units do not divide evenly among threads
            idle = 1 / count if count % 2 else 0.25 / count
            self.group.benefit -= 8 * idle * sum(map(_cycles, self.group.axes))
        self.group.units = self.units
        return self.group


def fuse(statements: list[Statement | Call]) -> list[FusionGroup | Call]:
    """The kernels, in an order in which they can run."""
    return _Scheduler(_with_fills_split(statements)).run()


def _with_fills_split(statements: list[Statement | Call]) -> list[Statement | Call]:
    """A border gets the last axis of the image within it, so that tiles of channels suit both."""
    rows: dict[Buffer, Extent] = {}
    result: list[Statement | Call] = []
    for statement in statements:
        if isinstance(statement, Statement) and statement.shape:
            *outer, last = statement.shape
            row = rows.setdefault(statement.target.buffer, last)
            count = sizes.exact_quotient(last, row)
            if not statement.reads and count is not None and count != 1:
                statement = statement.reshaped((*outer, count, row)) or statement
        result.append(statement)
    return result


def with_backgrounds(group: FusionGroup | Call) -> list[FusionGroup | Call]:
    """Add the statements that fill buffers: in the writer's tiles, or else in a kernel before."""
    if isinstance(group, Call):
        return [group]
    groups, axes = [], {}
    for statement, axis in group.axes.items():
        buffer = statement.target.buffer
        if statement.background is not None:
            fill = Statement((buffer.size,), Access(buffer, (1,)), statement.background)
            block = group.units and span(statement, statement.target, axis)
            if group.units is None or block == buffer.size:
                axes[fill] = 0
            elif block and (count := sizes.exact_quotient(buffer.size, block)) is not None:
                axes[Statement((count, block), Access(buffer, (block, 1)), fill.value)] = 1
            else:
                groups.append(FusionGroup(buffer.size, {fill: 0}))
        axes[statement] = axis
    return [*groups, FusionGroup(group.units, axes)]
