"""The dispatch table, and the native code that walks it, so that a whole region is one call.

A table is a list of entries, ended by 0. Each starts with its kind and its length in words.

A kernel is a `KernelEntry` and two lists of steps, each ended by 0: those that start a thread's
part, and those for each tile. A step calls one function. It is a `StepEntry` and its
`OperandEntry`s. A loop is a `LoopEntry`, its `CursorEntry`s, and the table of one step. If that
table is one kernel whose units never mix, the loop may be *parted*: each thread then runs its part
of a whole *stretch* of steps, with its own copy of the cursors.
"""

from enum import IntEnum
from typing import Any, NamedTuple

from symgraph.compiler.ir.calls import ERROR, STATUS_WORDS, fail, must_stop
from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.values import BYTE, INT64, POINTER, Value

# The words that start an arena: the run's status, then the base addresses of operands. Those are
# null, for an absolute address; the arena itself; each of the call's arrays; and each body's.
ABSOLUTE, ARENA, FIRST_ARRAY = range(STATUS_WORDS, STATUS_WORDS + 3)
MOST_OPERANDS = 512
_CYCLES_PER_STRETCH = 50_000_000  # between stretches, the calling thread looks for Ctrl-C


class Kind(IntEnum):
    END = 0
    STEPS = 1
    """Steps that run once on the calling thread: kernels that have one part and one tile."""
    KERNEL = 2
    LOOP = 3
    GUARD = 4
    FAIL = 5
    STRETCH = 6
    """Never in a table: a parted loop hands these to the pool, in place of its kernel."""


class KernelEntry(NamedTuple):
    kind: int
    length: int
    parts: int
    units: int
    part_units: int
    tile_units: int
    tile_steps: int
    """Where the steps for each tile begin, after this entry."""


class StepEntry(NamedTuple):
    function: int
    sizes: int
    operand_count: int
    units: int
    """Its count, among `Kind.STEPS`. In a kernel, the tile tells that."""


class OperandEntry(NamedTuple):
    """The address `arena[base] + start + first unit * per_unit + part * per_part`."""

    base: int
    start: int
    per_unit: int
    per_part: int


class LoopEntry(NamedTuple):
    kind: int
    length: int
    steps: int
    cycles: int
    """Roughly what a step costs, which tells when to look for Ctrl-C."""
    cursors: int
    moving: int
    """How many of the cursors, which come first, change from step to step."""
    parity_base: int
    parity_start: int
    """Where to note whether the number of whole steps was odd, unless the base is 0."""
    copies: int = 0
    copy_words: int = 0
    """If it is parted, the word of the arena from which each part has room for the first words."""


class StretchEntry(NamedTuple):
    """Some steps of a parted loop. It starts as a `KernelEntry` does."""

    kind: int
    length: int
    parts: int
    loop: int
    first: int
    stop: int


class CursorEntry(NamedTuple):
    """Sets `arena[target]` to `arena[base] + start + step * stride + step % 2 * flip`."""

    target: int
    base: int
    start: int
    stride: int
    flip: int


class GuardEntry(NamedTuple):
    """Ends the loop unless the bool at `arena[base] + start` is `wanted`."""

    kind: int
    length: int
    base: int
    start: int
    wanted: int


def read(entry: Value, layout: Any) -> list[Value]:
    """Each field of the entry at this address."""
    return [entry.load(INT64, index) for index in range(len(layout._fields))]


def _walk_steps(steps: Value, arena: Value, tile: list[Value] | None = None) -> None:
    """`tile` is the part, the first unit and the count, within a kernel."""
    function = steps.function
    pointers, cursor = function.allocate(POINTER, MOST_OPERANDS), Variable(steps)
    with function.repeat() as leave_if:
        leave_if(cursor.get().load(INT64).eq(0))
        code, sizes, operand_count, units = read(cursor.get(), StepEntry)
        cursor.set(cursor.get().offset(len(StepEntry._fields), INT64))
        with function.loop(0, operand_count) as index:
            base, start, per_unit, per_part = read(cursor.get(), OperandEntry)
            address = arena.load(INT64, base) + start
            pointers.store(
                address + tile[1] * per_unit + tile[0] * per_part if tile else address, index
            )
            cursor.set(cursor.get().offset(len(OperandEntry._fields), INT64))
        count = tile[2] if tile else units
        function.call(code.convert(POINTER), None, pointers, sizes.convert(POINTER), count)


def _run_steps() -> IRFunction:
    function = IRFunction([POINTER, POINTER, INT64, INT64, INT64])
    steps, arena, *tile = function.parameters
    _walk_steps(steps, arena, tile)
    return function


def _run_part() -> IRFunction:
    """Runs one thread's part of a kernel, tile by tile."""
    function = IRFunction([POINTER, POINTER, INT64])
    kernel, arena, part = function.parameters
    with function.when(kernel.load(INT64).eq(Kind.STRETCH)):
        function.call("run_stretch", None, kernel, arena, part)
        function.return_value(None)
    *_, units, part_units, tile_units, tile_steps = read(kernel, KernelEntry)
    steps = kernel.offset(len(KernelEntry._fields), INT64)
    start = part * part_units
    stop = (start + part_units).minimum(units)
    function.call("run_steps", None, steps, arena, part, start, tile_units)
    with function.loop(start, stop, tile_units) as first:
        count = (stop - first).minimum(tile_units)
        function.call("run_steps", None, steps.offset(tile_steps, INT64), arena, part, first, count)
    return function


class _Loop:
    """A loop's entry, in native code."""

    def __init__(self, address: Value) -> None:
        _, _, _, _, count, *_ = read(address, LoopEntry)
        self._cursors = address.offset(len(LoopEntry._fields), INT64)
        self.table = self._cursors.offset(count * len(CursorEntry._fields), INT64)

    def set_cursors(self, arena: Value, count: Value | int, step: Value) -> None:
        with arena.function.loop(0, count) as index:
            cursor = self._cursors.offset(index * len(CursorEntry._fields), INT64)
            target, base, start, stride, flip = read(cursor, CursorEntry)
            distance = start + step * stride + (-(step & 1) & flip)
            arena.store(arena.load(INT64, base) + distance, target)


def _run_loop() -> IRFunction:
    function = IRFunction([POINTER] * 3)
    entry, arena, pool = function.parameters
    loop = _Loop(entry)
    _, _, steps, cycles, cursors, moving, parity_base, parity_start, copies, _ = read(
        entry, LoopEntry
    )
    with function.when(copies.neq(0)):
        function.call("run_parted_loop", None, entry, arena, pool)
        function.return_value(None)
    step, count = Variable(function.constant(0)), Variable(cursors)
    with function.repeat() as leave_if:
        leave_if((step.get() >= steps) | must_stop(arena, cycles))
        loop.set_cursors(arena, count.get(), step.get())
        leave_if(function.call("run_table", INT64, loop.table, arena, pool).eq(0))
        step.set(step.get() + 1)
        count.set(moving)
    with function.when(parity_base.neq(0)):
        arena.load(POINTER, parity_base).store((step.get() & 1).convert(BYTE), parity_start)
    return function


def _run_parted_loop() -> IRFunction:
    function = IRFunction([POINTER] * 3)
    entry, arena, pool = function.parameters
    loop, stretch = _Loop(entry), function.allocate(INT64, len(StretchEntry._fields))
    _, _, steps, cycles, cursors, *_ = read(entry, LoopEntry)
    _, _, parts, *_ = read(loop.table, KernelEntry)
    loop.set_cursors(arena, cursors, function.constant(0))
    first, most = Variable(function.constant(0)), _CYCLES_PER_STRETCH / cycles + 1
    with function.repeat() as leave_if:
        stop = (first.get() + most).minimum(steps)
        leave_if((first.get() >= steps) | must_stop(arena, (stop - first.get()) * cycles))
        words = (
            function.constant(Kind.STRETCH),
            function.constant(0),
            parts,
            entry,
            first.get(),
            stop,
        )
        for index, word in enumerate(words):
            stretch.store(word, index)
        function.call("run_kernel", None, stretch, arena, pool)
        first.set(stop)
    return function


def _run_stretch() -> IRFunction:
    """Runs one thread's part of some steps."""
    function = IRFunction([POINTER, POINTER, INT64])
    stretch, arena, part = function.parameters
    *_, address, first, stop = read(stretch, StretchEntry)
    entry = address.convert(POINTER)
    *_, moving, _, _, copies, copy_words = read(entry, LoopEntry)
    loop, bases = _Loop(entry), arena.offset(copies + part * copy_words, INT64)
    with function.loop(ABSOLUTE, copy_words) as word:
        bases.store(arena.load(INT64, word), word)
    with function.loop(first, stop) as step:
        loop.set_cursors(bases, moving, step)
        function.call("run_part", None, loop.table, bases, part)
    return function


def _run_table() -> IRFunction:
    """`run_table(table, arena, pool)` tells whether it came to the end. The pool may be null."""
    function = IRFunction([POINTER] * 3, INT64)
    table, arena, pool = function.parameters
    cursor = Variable(table)
    with function.repeat() as leave_if:
        entry = cursor.get()
        kind = entry.load(INT64)
        with function.when(kind.eq(Kind.END)):
            function.return_value(function.constant(1))
        with function.when(kind.eq(Kind.STEPS)):
            _walk_steps(entry.offset(2, INT64), arena)
        with function.when(kind.eq(Kind.KERNEL)):
            function.call("run_kernel", None, entry, arena, pool)
        with function.when(kind.eq(Kind.LOOP)):
            function.call("run_loop", None, entry, arena, pool)
        with function.when(kind.eq(Kind.GUARD)):
            *_, base, start, wanted = read(entry, GuardEntry)
            leave_if(arena.load(POINTER, base).load(BYTE, start).neq(0) ^ wanted.neq(0))
        with function.when(kind.eq(Kind.FAIL)):
            fail(arena)
        leave_if(arena.load(INT64, ERROR).neq(0))
        cursor.set(entry.offset(entry.load(INT64, 1), INT64))
    function.return_value(function.constant(0))
    return function


def table_functions() -> dict[str, IRFunction]:
    """They call `run_kernel`, which the pool supplies."""
    return {
        "run_steps": _run_steps(),
        "run_part": _run_part(),
        "run_loop": _run_loop(),
        "run_parted_loop": _run_parted_loop(),
        "run_stretch": _run_stretch(),
        "run_table": _run_table(),
    }
