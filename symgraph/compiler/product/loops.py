"""The GEMM's outer loops, which walk the segments, pack them and call the microkernels.

A packed block of the right operand stays in the L2 cache. A few rows of the left operand
stay in L1 while they meet each of its panels.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.values import BOOL, INT64, POINTER, Value
from symgraph.compiler.product import microkernels, packing
from symgraph.compiler.product.geometry import (
    NARROW_ROWS,
    SHORT_ROWS,
    SINGLE_ROW_LIMIT,
    TALL_ROWS,
    Geometry,
)
from symgraph.compiler.product.groups import LEFT, RESULT, RIGHT, IndexGroups
from symgraph.compiler.product.records import BLOCK_FIELDS, GroupHeader, Header, Record
from symgraph.compiler.product.strategy import Packing

ENTRY = "gemm"


def functions(geometry: Geometry) -> dict[str, IRFunction]:
    return {
        ENTRY: _gemm(geometry),
        "pack": packing.pack(geometry),
        "tall": microkernels.tiles(geometry, TALL_ROWS, geometry.panel),
        "short": microkernels.tiles(geometry, SHORT_ROWS, geometry.panel),
        "narrow": microkernels.tiles(geometry, NARROW_ROWS, geometry.lanes),
        "single": microkernels.tiles(geometry, 1, geometry.strip),
        "dots": microkernels.dots(geometry),
        microkernels.SCATTER: microkernels.scatter(geometry),
    }


class Segment(NamedTuple):
    start: Value
    length: Value
    offsets: Value

    def move(self, pointer: Value, operand: int, geometry: Geometry) -> Value:
        return pointer.offset(self.offsets.load(INT64, operand), geometry.element)


@contextmanager
def _segments(group: Record, sizes: Value, count: Value) -> Iterator[Segment]:
    """Loops over the segments that a call visits. An empty sum has one, so it writes its zeros."""
    function = sizes.function
    length, per_count = group["length"], group["per_count"]
    total = per_count.eq(0).select(length, (count * per_count).minimum(length))
    entry, position = Variable(sizes.offset(group["starts"], INT64)), Variable(function.constant(0))
    with function.repeat() as leave_if:
        offsets, start = entry.get(), position.get()
        stop = offsets.load(INT64, 3).minimum(total)
        yield Segment(start, stop - start, offsets)
        entry.set(offsets.offset(4, INT64))
        position.set(stop)
        leave_if(stop >= total)


def _gemm(geometry: Geometry) -> IRFunction:
    function = IRFunction([POINTER, POINTER, INT64])
    operands, sizes, count = function.parameters
    element = geometry.element
    header = Record(sizes, Header._fields)
    first, pitch = len(Header._fields), len(GroupHeader._fields)
    batches, rows, columns, depths = (
        Record(sizes.offset(first + index * pitch, INT64), GroupHeader._fields)
        for index in range(len(IndexGroups._fields))
    )

    def table(position: Value) -> Value:
        return sizes.offset(position, INT64)

    block = Record(function.allocate(INT64, len(BLOCK_FIELDS)))
    for name in ("right_step", "pitch", "result_has_runs", "depth_is_flat"):
        block[name] = header[name]
    block["spilled"] = function.allocate(element, NARROW_ROWS * geometry.panel)
    block["packed_right"] = workspace = operands.load(POINTER, 3)
    is_kept, must_pack = header["kept_block"].neq(0), Variable(function.constant(True, BOOL))
    with function.when(is_kept):
        must_pack.set(workspace.load(INT64, header["is_packed"]).eq(0))
        workspace.store(function.constant(1), header["is_packed"])
    block["right_columns"], block["right_depths"] = table(columns["right"]), table(depths["right"])
    block["result_rows"], block["result_columns"] = table(rows["result"]), table(columns["result"])
    packs_left = header["left_packing"].neq(Packing.IN_PLACE)
    block["left_rows"] = table(packs_left.select(header["packed_rows"], rows["left"]))
    block["left_depths"] = table(packs_left.select(header["packed_depths"], depths["left"]))

    with _segments(batches, sizes, count) as batch, function.loop(0, batch.length) as item:
        swapped = header["swapped"]
        bases = [operands.load(POINTER, index) for index in (swapped, 1 - swapped, 2)]
        left, right, result = (
            batch.move(bases[operand], operand, geometry).offset(
                table(batches[name]).load(INT64, item), element
            )
            for operand, name in enumerate(("left", "right", "result"))
        )
        with _segments(columns, sizes, count) as column, _segments(depths, sizes, count) as depth:
            block["depth"], block["accumulate"] = depth.length, depth.start
            block["right"] = depth.move(column.move(right, RIGHT, geometry), RIGHT, geometry)
            wide_stop = _pack_right(block, header, column.length, must_pack.get(), geometry)
            with _segments(rows, sizes, count) as row:
                block["result"] = row.move(column.move(result, RESULT, geometry), RESULT, geometry)
                block["left"] = row.move(depth.move(left, LEFT, geometry), LEFT, geometry)
                with function.when(header["left_packing"].neq(Packing.IN_PLACE)):
                    packed = workspace.offset(header["packed_left"], element)
                    source = block["left"], table(rows["left"]), table(depths["left"])
                    extents = 0, row.length, block["depth"]
                    layout = block["pitch"], geometry.lanes, header["left_packing"]
                    function.call("pack", None, packed, *source, *extents, *layout)
                    block["left"] = packed
                uses_dots = header["dots"].neq(0)
                with function.when(uses_dots):
                    function.call("dots", None, block.address, row.length, column.length)
                with function.when(~uses_dots):
                    _multiply(block, row.length, wide_stop, column.length, geometry)
            block["packed_right"] = block["packed_right"].offset(header["kept_block"], element)
    return function


def _pack_right(
    block: Record, header: Record, columns: Value, must_pack: Value, geometry: Geometry
) -> Value:
    """Packs what is not read in place, and returns how many columns go to full-width tiles."""
    function = columns.function
    whole_panels = columns & -geometry.panel
    nearly_whole = columns - whole_panels > geometry.panel - geometry.lanes
    # A tile that reaches past the last column cannot read in place.
    readable = nearly_whole.select(whole_panels, columns & -geometry.lanes)
    method = header["right_packing"]
    first = method.eq(Packing.IN_PLACE).select(readable, 0)
    block["first_packed_column"] = first
    with function.when((first < columns) & header["dots"].eq(0) & must_pack):
        source = block["right"], block["right_columns"], block["right_depths"]
        extents = first, columns, block["depth"]
        layout = block["pitch"], geometry.panel, method
        function.call("pack", None, block["packed_right"], *source, *extents, *layout)
    return nearly_whole.select(columns, whole_panels)


def _multiply(
    block: Record, rows: Value, wide_stop: Value, columns: Value, geometry: Geometry
) -> None:
    """Covers a block with microkernels of the shapes that fit."""
    function = rows.function
    # One or two rows left over join the last tall tile's, to make two short tiles.
    spare = rows % TALL_ROWS
    two_short = (spare > 0) & (spare <= 2 * SHORT_ROWS - TALL_ROWS) & (rows > TALL_ROWS)
    short_rows = (spare > SHORT_ROWS).select(0, two_short.select(spare + TALL_ROWS, spare))
    split = rows - short_rows
    # A strip spans several panels, so it needs a right operand that is not packed.
    strips = (rows <= SINGLE_ROW_LIMIT).select(block["first_packed_column"] & -geometry.strip, 0)
    with function.when(strips > 0):
        function.call("single", None, block.address, 0, rows, 0, strips)
    with function.when(strips < wide_stop):
        function.call("tall", None, block.address, 0, split, strips, wide_stop)
        function.call("short", None, block.address, split, rows, strips, wide_stop)
    with function.when(wide_stop < columns):
        function.call("narrow", None, block.address, 0, rows, wide_stop, columns)
