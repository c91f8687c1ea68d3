"""The GEMM's microkernels: a range of a block's rows and columns, one register tile at a time.

Every shape of tile adds an element's terms in the same order. A tile that reaches past the last
row repeats that row, and so stores the same sums twice.
"""

import operator

from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.pairs import add_product
from symgraph.compiler.llvm.values import INT32, INT64, POINTER, Value
from symgraph.compiler.product.geometry import DOT_ROWS, Geometry
from symgraph.compiler.product.packing import prefetch
from symgraph.compiler.product.records import Record


def functions(geometry: Geometry) -> dict[str, IRFunction]:
    found = {f"dots_{width}": dots(geometry, width) for width in geometry.dot_widths}
    tallest = {tile.vectors: tile for tile in geometry.tiles}
    for rows, vectors in geometry.tiles:
        found[f"tiles_{rows}_{vectors}"] = tiles(geometry, rows, vectors, False)
        if (rows, vectors) == tallest[vectors] and rows > 2 and vectors > 1:
            found[f"prefetching_tiles_{rows}_{vectors}"] = tiles(geometry, rows, vectors, True)
    return found


def _pointers(
    base: Value, offsets: Value, first: Value, count: int, stop: Value, geometry: Geometry
) -> list[Value]:
    """Pointers for `count` indices from `first`. Those from `stop` on repeat the last valid one."""
    last = stop - 1
    indices = [first, *((first + step).minimum(last) for step in range(1, count))]
    return [base.offset(offsets.load(INT64, index), geometry.element) for index in indices]


def tiles(geometry: Geometry, height: int, vectors: int, prefetches: bool) -> IRFunction:
    """Tiles whose vectors run along the columns. The last vector may be cut short.

    With `prefetches`, the right operand is packed, and each tile brings a panel of its next block
    into the cache. One kernel for both cases would run out of general registers on x86.
    """
    function = IRFunction([POINTER] + [INT64] * 4)
    address, row_start, row_stop, column_start, column_stop = function.parameters
    block = Record(address)
    element, vector, lanes = geometry.element, geometry.vector, geometry.lanes
    with function.loop(row_start, row_stop, height) as row:
        lefts = _pointers(block["left"], block["left_rows"], row, height, row_stop, geometry)
        with function.loop(column_start, column_stop, vectors * lanes) as column:
            corner = block["right"].offset(column * block["column_step"], element)
            gap = block["column_step"] * lanes
            rights = [corner.offset(gap * index, element) for index in range(vectors)]
            ahead = _next_panel(block, corner, gap, geometry) if prefetches else None
            right_step = lanes if prefetches else block["right_step"]
            # Counting up to 0 saves a register, of which x86 has none to spare here.
            depth = block["depth"]
            left_depths, position = (
                block["left_depths"].offset(depth, INT64),
                Variable(depth.like(0)),
            )
            sums = [[Variable(function.constant(0, vector)) for _ in rights] for _ in lefts]
            with function.loop(-depth, 0) as step:
                offset, down = left_depths.load(INT64, step), position.get()
                position.set(down + right_step)
                if ahead is not None:
                    prefetch(ahead.offset(down, element))
                factors = [right.load(vector, down) for right in rights]
                for left, row_sums in zip(lefts, sums, strict=True):
                    scale = left.load(element, offset).splat(lanes)
                    for factor, total in zip(factors, row_sums, strict=True):
                        total.set(add_product(scale, factor, total.get()))

            results = _pointers(
                block["result"], block["result_rows"], row, height, row_stop, geometry
            )
            columns = block["result_columns"].offset(column, INT64)
            places = [columns.load(INT64, index * lanes) for index in range(vectors)]
            cells = [
                (result.offset(place, element), total)
                for result, row_sums in zip(results, sums, strict=True)
                for place, total in zip(places, row_sums, strict=True)
            ]
            last = cells[vectors - 1 :: vectors]
            del cells[vectors - 1 :: vectors]
            _store(block, cells)
            used = column_stop - column - (vectors - 1) * lanes
            with function.when(used >= lanes):
                _store(block, last)
            with function.when(used < lanes):
                numbers = function.vector([function.constant(n, INT32) for n in range(lanes)])
                _store(block, last, numbers < used.convert(INT32).splat(lanes))
    return function


def _next_panel(block: Record, own: Value, gap: Value, geometry: Geometry) -> Value:
    """A panel to prefetch. When none is left, it is the tile's own, which does no harm."""
    panel, left = block["ahead"], block["panels_ahead"]
    block["ahead"], block["panels_ahead"] = panel.offset(gap, geometry.element), left - 1
    return (left > 0).select(panel, own)


def _store(block: Record, cells: list[tuple[Value, Variable]], mask: Value | None = None) -> None:
    """Writes or adds each sum at its address. A mask tells the lanes that may be touched."""
    function = block.address.function
    alignment = function.constant(1, INT32)
    with function.when(block["accumulate"].neq(0)):
        for cell, total in cells:
            if mask is None:
                earlier = cell.load(total.type)
            else:
                name, zero = f"llvm.masked.load.{total.type.suffix}.p0", total.get().like(0)
                earlier = function.call(name, total.type, cell, alignment, mask, zero)
            total.set(total.get() + earlier)
    for cell, total in cells:
        if mask is None:
            cell.store(total.get())
        else:
            name = f"llvm.masked.store.{total.type.suffix}.p0"
            function.call(name, None, total.get(), cell, alignment, mask)


def dots(geometry: Geometry, width: int) -> IRFunction:
    """Tiles of dot products, whose vectors run along the depth."""
    function = IRFunction([POINTER] + [INT64] * 4)
    address, row_start, row_stop, column_start, column_stop = function.parameters
    block = Record(address)
    element, wide, height = geometry.element, geometry.vector, DOT_ROWS

    def add_products(sums: list[Variable], lefts: list[Value], rights: list[Value]) -> None:
        pairs = ((left, right) for left in lefts for right in rights)
        for total, (left, right) in zip(sums, pairs, strict=True):
            total.set(add_product(left, right, total.get()))

    with function.loop(row_start, row_stop, height) as row:
        lefts = _pointers(block["left"], block["left_rows"], row, height, row_stop, geometry)
        # Rows are too short for the processor to follow, so each tile prefetches the next one.
        rows = block["left_rows"]
        ahead = (rows.load(INT64, (row + 1).minimum(row_stop - 1)) - rows.load(INT64, row)) * height
        with function.loop(column_start, column_stop, width) as column:
            rights = _pointers(
                block["right"], block["right_columns"], column, width, column_stop, geometry
            )
            depth = block["depth"]
            vectorised = block["depth_is_flat"].neq(0).select(depth & -wide.lanes, 0)
            sums = [Variable(function.constant(0, wide)) for _ in range(height * width)]
            with function.loop(0, vectorised, wide.lanes) as step:
                for left in lefts:
                    prefetch(left.offset(step + ahead, element))
                add_products(
                    sums, *([p.load(wide, step) for p in side] for side in (lefts, rights))
                )
            sums = [Variable(total.get().fold(operator.add)) for total in sums]
            left_depths, right_depths = block["left_depths"], block["right_depths"]
            with function.loop(vectorised, depth) as step:
                along, down = left_depths.load(INT64, step), right_depths.load(INT64, step)
                scales = [left.load(element, along) for left in lefts]
                add_products(sums, scales, [right.load(element, down) for right in rights])
            cells = [
                cell
                for result in _pointers(
                    block["result"], block["result_rows"], row, height, row_stop, geometry
                )
                for cell in _pointers(
                    result, block["result_columns"], column, width, column_stop, geometry
                )
            ]
            _store(block, [*zip(cells, sums, strict=True)])
    return function
