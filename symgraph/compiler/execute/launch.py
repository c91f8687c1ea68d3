"""The native code that walks a binding's table, so that a whole region is one call.

The table is a list of kernels, ended by 0. A kernel is a `KernelEntry` and two lists of steps,
each ended by 0: those that start a part, and those for each tile. A step is a `StepEntry` and its
`OperandEntry`s.
"""

from __future__ import annotations

from typing import NamedTuple

from symgraph.compiler.llvm.function import Function, Variable
from symgraph.compiler.llvm.values import INT64, POINTER, Value

ABSOLUTE, ARENA, FIRST_ARRAY = -1, 0, 1
MOST_OPERANDS = 512

# Native code gets a tuple of arrays and finds their data itself: asking NumPy for one address
# takes longer than a small graph runs. Both offsets are part of the libraries' binary interfaces.
_TUPLE_ITEMS = tuple.__basicsize__
_ARRAY_DATA = object.__basicsize__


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
    """The address `data(array) + start + first unit * per_unit + part * per_part`."""

    array: int
    start: int
    per_unit: int
    per_part: int


def read(entry: Value, layout: type[tuple[int, ...]]) -> list[Value]:
    """Each field of the entry at this address."""
    return [entry.load(INT64, index) for index in range(len(layout._fields))]  # type: ignore[attr-defined]


def array_data(arrays: Value, position: Value | int) -> Value:
    return arrays.offset(_TUPLE_ITEMS).load(POINTER, position).offset(_ARRAY_DATA).load(POINTER)


def _run_steps() -> Function:
    function = Function([POINTER, POINTER, INT64, INT64, INT64])
    steps, arrays, part, first, count = function.parameters
    pointers, cursor = function.allocate(POINTER, MOST_OPERANDS), Variable(steps)
    with function.repeat() as leave_if:
        leave_if(cursor.get().load(INT64).eq(0))
        code, sizes, operand_count = read(cursor.get(), StepEntry)
        cursor.set(cursor.get().offset(len(StepEntry._fields), INT64))
        with function.loop(0, operand_count) as index:
            array, start, per_unit, per_part = read(cursor.get(), OperandEntry)
            data = array_data(arrays, array.intrinsic("smax", 0)).convert(INT64)
            pointers.store(
                (array < 0).select(0, data) + start + first * per_unit + part * per_part, index
            )
            cursor.set(cursor.get().offset(len(OperandEntry._fields), INT64))
        function.call(code.convert(POINTER), None, pointers, sizes.convert(POINTER), count)
    return function


def _run_part() -> Function:
    function = Function([POINTER, POINTER, INT64])
    kernel, arrays, part = function.parameters
    _, _, units, part_units, tile_units, tile_steps = read(kernel, KernelEntry)
    steps = kernel.offset(len(KernelEntry._fields), INT64)
    start = part * part_units
    stop = (start + part_units).intrinsic("smin", units)
    function.call("run_steps", None, steps, arrays, part, start, tile_units)
    with function.loop(start, stop, tile_units) as first:
        count = (stop - first).intrinsic("smin", tile_units)
        function.call(
            "run_steps", None, steps.offset(tile_steps, INT64), arrays, part, first, count
        )
    return function


def part_functions() -> dict[str, Function]:
    """`run_part(kernel, arrays, part)`, and what it calls."""
    return {"run_steps": _run_steps(), "run_part": _run_part()}
