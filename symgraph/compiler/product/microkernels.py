"""The GEMM's microkernels: a block's product, one register tile at a time.

A tile that reaches past the last row repeats that row, and stores only the rows that exist.
"""

import operator

from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.values import BOOL, INT64, POINTER, Value
from symgraph.compiler.product.geometry import DOT_ROWS, DOT_VECTORS, Geometry
from symgraph.compiler.product.packing import clamped_pointers, panel_offset
from symgraph.compiler.product.records import Record

SCATTER = "scatter"


def tiles(geometry: Geometry, height: int, width: int) -> IRFunction:
    """Multiplies a range of rows and columns, in tiles whose vectors run along the columns.

    Every tile shape adds an element's terms in the same order.
    """
    function = IRFunction([POINTER] + [INT64] * 4)
    address, row_start, row_stop, column_start, column_stop = function.parameters
    block = Record(address)
    element, vector, lanes = geometry.element, geometry.vector, geometry.lanes
    places = range(0, width, lanes)
    with function.loop(row_start, row_stop, height) as row:
        lefts = clamped_pointers(block["left"], block["left_rows"], row, height, row_stop, geometry)
        with function.loop(column_start, column_stop, width) as column:
            in_place = column < block["first_packed_column"]
            packed_offset = panel_offset(column, block["pitch"], geometry.panel)
            origin = in_place.select(block["right"], block["packed_right"])
            right = Variable(origin.offset(in_place.select(column, packed_offset), element))
            right_step = in_place.select(block["right_step"], geometry.panel)
            left_depths = block["left_depths"]
            sums = [[Variable(function.constant(0, vector)) for _ in places] for _ in lefts]
            with function.loop(0, block["depth"]) as step:
                offset, here = left_depths.load(INT64, step), right.get()
                factors = [here.load(vector, place) for place in places]
                right.set(here.offset(right_step, element))
                for left, row_sums in zip(lefts, sums, strict=True):
                    scale = left.load(element, offset).splat(lanes)
                    for factor, total in zip(factors, row_sums, strict=True):
                        total.set(scale.multiply_add(factor, total.get()))

            cells = [
                (index, place, total)
                for index, row_sums in enumerate(sums)
                for place, total in zip(places, row_sums, strict=True)
            ]
            whole = (row + height <= row_stop) & (column + width <= column_stop)
            # This loop runs once, as an if-else, so that no sum is live across the call.
            with function.repeat() as leave_if:
                with function.when(whole & block["result_has_runs"].neq(0)):
                    _store(block, cells, row, column, height)
                    leave_if(function.constant(True, BOOL))
                spilled = block["spilled"]
                for index, place, total in cells:
                    spilled.store(total.get(), index * geometry.panel + place)
                rows = (row_stop - row).minimum(height)
                columns = (column_stop - column).minimum(width)
                function.call(SCATTER, None, address, row, rows, column, columns)
                leave_if(function.constant(True, BOOL))
    return function


def _store(
    block: Record, cells: list[tuple[int, int, Variable]], row: Value, column: Value, height: int
) -> None:
    """Writes a whole tile, given as the row, the column and the sum of each vector."""
    vector = cells[0][2].type
    corner = block["result"].offset(block["result_columns"].load(INT64, column), vector)
    offsets = block["result_rows"].offset(row, INT64)
    results = [corner.offset(offsets.load(INT64, index), vector) for index in range(height)]
    with row.function.when(block["accumulate"].neq(0)):
        for index, place, total in cells:
            total.set(total.get() + results[index].load(vector, place))
    for index, place, total in cells:
        results[index].store(total.get(), place)


def dots(geometry: Geometry) -> IRFunction:
    """Multiplies a block with very few columns, with vectors that run along the depth."""
    function = IRFunction([POINTER, INT64, INT64])
    address, row_stop, column_stop = function.parameters
    block = Record(address)
    element, width = geometry.element, DOT_VECTORS * geometry.lanes
    wide = element.with_lanes(width)
    with function.loop(0, row_stop, DOT_ROWS) as row:
        lefts = clamped_pointers(
            block["left"], block["left_rows"], row, DOT_ROWS, row_stop, geometry
        )
        with function.loop(0, column_stop) as column:
            right = block["right"].offset(block["right_columns"].load(INT64, column), element)
            depth = block["depth"]
            vectorised = block["depth_is_flat"].neq(0).select(depth & -width, 0)
            vectors = [Variable(function.constant(0, wide)) for _ in lefts]
            with function.loop(0, vectorised, width) as step:
                factor = right.load(wide, step)
                for left, total in zip(lefts, vectors, strict=True):
                    total.set(left.load(wide, step).multiply_add(factor, total.get()))
            sums = [Variable(total.get().fold(operator.add)) for total in vectors]
            left_depths, right_depths = block["left_depths"], block["right_depths"]
            with function.loop(vectorised, depth) as step:
                offset = left_depths.load(INT64, step)
                factor = right.load(element, right_depths.load(INT64, step))
                for left, total in zip(lefts, sums, strict=True):
                    total.set(left.load(element, offset).multiply_add(factor, total.get()))
            spilled = block["spilled"]
            for index, total in enumerate(sums):
                spilled.store(total.get(), index * geometry.panel)
            rows = (row_stop - row).minimum(DOT_ROWS)
            function.call(SCATTER, None, address, row, rows, column, 1)
    return function


def scatter(geometry: Geometry) -> IRFunction:
    """Copies a spilled tile to the result, where that cannot take whole vectors."""
    function = IRFunction([POINTER] + [INT64] * 4)
    address, first_row, rows, first_column, columns = function.parameters
    block = Record(address)
    element = geometry.element
    result, accumulate = block["result"], block["accumulate"].neq(0)
    result_rows = block["result_rows"].offset(first_row, INT64)
    result_columns = block["result_columns"].offset(first_column, INT64)
    vectorised = block["result_has_runs"].neq(0).select(columns & -geometry.short_lanes, 0)
    passes = (geometry.short_lanes, 0, vectorised), (1, vectorised, columns)
    for width, start, stop in passes:
        piece = element.with_lanes(width)
        with function.loop(start, stop, width) as column:
            source = block["spilled"].offset(column, element)
            destination = result.offset(result_columns.load(INT64, column), element)
            with function.loop(0, rows) as row:
                cell = destination.offset(result_rows.load(INT64, row), element)
                total = Variable(source.load(piece, row * geometry.panel))
                with function.when(accumulate):
                    total.set(total.get() + cell.load(piece))
                cell.store(total.get())
    return function
