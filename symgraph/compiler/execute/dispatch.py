"""The dispatch table, and the native code that walks it, so that a whole region is one call.

The table is a list of kernels, ended by 0. A kernel is a `KernelEntry` and two lists of steps,
each ended by 0: those that start a thread's part, and those for each tile. A step calls one
function. It is a `StepEntry` and its `OperandEntry`s.
"""

from typing import NamedTuple

from symgraph.compiler.ir.calls import STATUS_WORDS
from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.values import INT64, POINTER, Value

# The words that start an arena: the run's status, then the base addresses of operands. Those are
# null, for an absolute address; the arena itself; and each of the call's arrays.
ABSOLUTE, ARENA, FIRST_ARRAY = range(STATUS_WORDS, STATUS_WORDS + 3)
MOST_OPERANDS = 512


class KernelEntry(NamedTuple):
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


class OperandEntry(NamedTuple):
    """The address `arena[base] + start + first unit * per_unit + part * per_part`."""

    base: int
    start: int
    per_unit: int
    per_part: int


def read(entry: Value, layout: type[KernelEntry | StepEntry | OperandEntry]) -> list[Value]:
    """Each field of the entry at this address."""
    return [entry.load(INT64, index) for index in range(len(layout._fields))]


def run_steps() -> IRFunction:
    function = IRFunction([POINTER, POINTER, INT64, INT64, INT64])
    steps, arena, part, first, count = function.parameters
    pointers, cursor = function.allocate(POINTER, MOST_OPERANDS), Variable(steps)
    with function.repeat() as leave_if:
        leave_if(cursor.get().load(INT64).eq(0))
        code, sizes, operand_count = read(cursor.get(), StepEntry)
        cursor.set(cursor.get().offset(len(StepEntry._fields), INT64))
        with function.loop(0, operand_count) as index:
            base, start, per_unit, per_part = read(cursor.get(), OperandEntry)
            address = arena.load(INT64, base) + start + first * per_unit + part * per_part
            pointers.store(address, index)
            cursor.set(cursor.get().offset(len(OperandEntry._fields), INT64))
        function.call(code.convert(POINTER), None, pointers, sizes.convert(POINTER), count)
    return function


def run_part() -> IRFunction:
    """Runs one thread's part of a kernel, tile by tile."""
    function = IRFunction([POINTER, POINTER, INT64])
    kernel, arena, part = function.parameters
    _, _, units, part_units, tile_units, tile_steps = read(kernel, KernelEntry)
    steps = kernel.offset(len(KernelEntry._fields), INT64)
    start = part * part_units
    stop = (start + part_units).minimum(units)
    function.call("run_steps", None, steps, arena, part, start, tile_units)
    with function.loop(start, stop, tile_units) as first:
        count = (stop - first).minimum(tile_units)
        function.call("run_steps", None, steps.offset(tile_steps, INT64), arena, part, first, count)
    return function
