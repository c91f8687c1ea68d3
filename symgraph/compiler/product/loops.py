"""The GEMM's outer loops, which walk the segments, pack them and call the microkernels.

A packed block of the right operand stays in the L2 cache. A few rows of the left operand
stay in L1 while they meet each of its panels.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.values import INT64, POINTER, Value
from symgraph.compiler.product import microkernels, packing
from symgraph.compiler.product.geometry import Geometry
from symgraph.compiler.product.groups import LEFT, RESULT, RIGHT, IndexGroups
from symgraph.compiler.product.records import BLOCK_FIELDS, GroupHeader, Header, Packing, Record


def functions(geometry: Geometry) -> dict[str, IRFunction]:
    return {
        "gemm": _gemm(geometry),
        "pack_whole": _pack_whole(geometry),
        "multiply": _multiply(),
        "pack": packing.pack(geometry),
        "unpack": packing.unpack(geometry),
        **microkernels.functions(geometry),
    }


class Segment(NamedTuple):
    start: Value
    length: Value
    is_last: Value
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
        yield Segment(start, stop - start, stop >= total, offsets)
        entry.set(offsets.offset(4, INT64))
        position.set(stop)
        leave_if(stop >= total)


def _headers(sizes: Value) -> list[Record]:
    """The `Header`, and then each group's."""
    first, pitch = len(Header._fields), len(GroupHeader._fields)
    starts = (first + index * pitch for index in range(len(IndexGroups._fields)))
    groups = (Record(sizes.offset(start, INT64), GroupHeader._fields) for start in starts)
    return [Record(sizes, Header._fields), *groups]


def _pack_whole(geometry: Geometry) -> IRFunction:
    """Its operands are a right factor, and the room for all of it in panels."""
    function = IRFunction([POINTER, POINTER, INT64])
    operands, sizes, count = function.parameters
    element = geometry.element
    header, batches, _, columns, depths = _headers(sizes)
    tables = [sizes.offset(n, INT64) for n in (columns["right"], depths["right"], header["pieces"])]
    with _segments(batches, sizes, count) as batch, function.loop(0, batch.length) as item:
        matrix = batch.move(operands.load(POINTER), RIGHT, geometry)
        matrix = matrix.offset(sizes.load(INT64, batches["right"] + item), element)
        with _segments(columns, sizes, count) as column, _segments(depths, sizes, count) as depth:
            source = depth.move(column.move(matrix, RIGHT, geometry), RIGHT, geometry)
            place = _place(header, batch.start + item, column.start, depth.start, geometry)
            packed = operands.load(POINTER, 1).offset(place, element)
            layout = column.length, depth.length, header["whole_pitch"], header["right_packing"]
            function.call("pack", None, packed, source, *tables, *layout)
    return function


def _place(header: Record, matrix: Value, column: Value, step: Value, geometry: Geometry) -> Value:
    """Where a block starts, in a factor that is packed whole."""
    return matrix * header["batch_pitch"] + column * header["whole_pitch"] + step * geometry.lanes


def _gemm(geometry: Geometry) -> IRFunction:
    function = IRFunction([POINTER, POINTER, INT64])
    operands, sizes, count = function.parameters
    element, lanes = geometry.element, geometry.lanes
    header, batches, rows, columns, depths = _headers(sizes)

    def table(position: Value) -> Value:
        return sizes.offset(position, INT64)

    block, workspace = (
        Record(function.allocate(INT64, len(BLOCK_FIELDS))),
        operands.load(POINTER, 3),
    )
    packs_left, is_staged = header["packs_left"].neq(0), header["is_staged"].neq(0)
    method, pieces = header["right_packing"], table(header["pieces"])
    is_in_place, is_done = method.eq(Packing.IN_PLACE), method.eq(Packing.DONE)
    block["depth_is_flat"] = header["depth_is_flat"]
    block["right_columns"], block["right_depths"] = table(columns["right"]), table(depths["right"])
    block["left_rows"] = table(packs_left.select(header["packed_rows"], rows["left"]))
    block["left_depths"] = table(packs_left.select(header["packed_depths"], depths["left"]))
    block["result_rows"] = table(is_staged.select(header["staged_rows"], rows["result"]))
    block["result_columns"] = table(is_staged.select(header["staged_columns"], columns["result"]))

    def multiply(right: Value, steps: tuple[Value, Value | int], *extents: Value | int) -> None:
        block["right"], block["column_step"], block["right_step"] = right, *steps
        function.call("multiply", None, block.address, sizes, *extents)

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
            block["depth"], block["accumulate"] = depth.length, is_staged.select(0, depth.start)
            source = depth.move(column.move(right, RIGHT, geometry), RIGHT, geometry)
            with function.when(is_done):
                _aim_prefetches(
                    block, header, bases[RIGHT], batch.start + item, column, depth, geometry
                )
            place = _place(header, batch.start + item, column.start, depth.start, geometry)
            source = is_done.select(bases[RIGHT].offset(place, element), source)

            # The columns before `split` are read where they are, and the others from the workspace.
            readable = header["packs_tail"].neq(0).select(column.length & -lanes, column.length)
            split = (is_in_place | is_done).select(readable, 0)
            with function.when(split < column.length):
                tables = block["right_columns"].offset(split, INT64), block["right_depths"], pieces
                layout = column.length - split, depth.length, header["pitch"], method
                function.call("pack", None, workspace, source, *tables, *layout)

            with _segments(rows, sizes, count) as row:
                corner = row.move(column.move(result, RESULT, geometry), RESULT, geometry)
                staged = workspace.offset(header["staged"], element)
                block["result"] = is_staged.select(staged, corner)
                block["left"] = row.move(depth.move(left, LEFT, geometry), LEFT, geometry)
                with function.when(packs_left):
                    packed = workspace.offset(header["packed_left"], element)
                    tables = table(rows["left"]), table(depths["left"]), pieces
                    extents = row.length, depth.length, header["pitch"], Packing.COPY
                    function.call("pack", None, packed, block["left"], *tables, *extents)
                    block["left"] = packed
                with function.when(split > 0):
                    steps = is_done.select(header["whole_pitch"], 1), header["right_step"]
                    multiply(source, steps, row.length, 0, split)
                with function.when(split < column.length):
                    origin = workspace.offset(-split * header["pitch"], element)
                    multiply(origin, (header["pitch"], lanes), row.length, split, column.length)
                with function.when(is_staged):
                    tables = table(rows["result"]), table(columns["result"]), table(header["runs"])
                    ends = staged, block["result_rows"], corner
                    function.call(
                        "unpack", None, *ends, *tables, row.length, column.length, depth.start
                    )
    return function


def _aim_prefetches(
    block: Record,
    header: Record,
    packed: Value,
    matrix: Value,
    column: Segment,
    depth: Segment,
    geometry: Geometry,
) -> None:
    """The next block lies deeper in the same panels, or else at the top of the next ones."""
    first = depth.is_last.select(column.start + column.length, column.start)
    step = depth.is_last.select(0, depth.start + depth.length)
    block["ahead"] = packed.offset(_place(header, matrix, first, step, geometry), geometry.element)
    block["panels_ahead"] = (column.length + (geometry.lanes - 1)) / geometry.lanes


def _multiply() -> IRFunction:
    """Covers some columns of a block with whole tiles, and then its edges with smaller ones."""
    function = IRFunction([POINTER, POINTER, INT64, INT64, INT64])
    block, sizes, rows, start, stop = function.parameters
    header = Record(sizes, Header._fields)
    height, width = header["tile_rows"], header["tile_columns"]
    kernels = header["kernels"].convert(POINTER)
    low, narrow = rows % height, (stop - start) % width
    for top, bottom, tile_rows in (0, rows - low, height), (rows - low, rows, low):
        for left, right, tile_columns in (
            (start, stop - narrow, width),
            (stop - narrow, stop, narrow),
        ):
            with function.when((bottom > top) & (right > left)):
                kernel = kernels.load(POINTER, (tile_rows - 1) * width + tile_columns - 1)
                function.call(kernel, None, block, top, bottom, left, right)
    return function
