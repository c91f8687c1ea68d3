"""Copying an operand's block into the panels that microkernels read, and a staged result out."""

from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.values import INT32, INT64, POINTER, Value
from symgraph.compiler.product.geometry import Geometry
from symgraph.compiler.product.records import Packing


def prefetch(address: Value) -> None:
    """Only a hint, so the address may lie anywhere."""
    read, second_level, data = (address.function.constant(flag, INT32) for flag in (0, 2, 1))
    address.function.call("llvm.prefetch.p0", None, address, read, second_level, data)


def _spacing(offsets: Value, count: Value) -> Value:
    """A guess at the stride of a table of offsets, which starts with at least one."""
    return offsets.load(INT64, (count - 1).minimum(1)) - offsets.load(INT64)


def pack(geometry: Geometry) -> IRFunction:
    """Packs columns into panels. Spare lanes repeat the last column, and are never stored."""
    function = IRFunction([POINTER] * 5 + [INT64] * 4)
    packed, source, columns, depths, pieces, count, depth, pitch, packing = function.parameters
    element, vector, lanes = geometry.element, geometry.vector, geometry.lanes

    copied = packing.eq(Packing.COPY).select(count & -lanes, 0)
    # The streams are too short for the processor to follow, so each prefetches the next one.
    below, beside = _spacing(depths, depth) * 8, _spacing(columns, count) * lanes
    with function.loop(0, depth, 8) as top:
        # A few steps at a time, so that both the reads and the writes stay in a few streams.
        bottom = (top + 8).minimum(depth)
        with function.loop(0, copied, lanes) as column:
            origin = source.offset(columns.load(INT64, column), element)
            panel = packed.offset(column * pitch, element)
            with function.loop(top, bottom) as step:
                line = origin.offset(depths.load(INT64, step), element)
                prefetch(line.offset(below, element))
                panel.store(line.load(vector), step * lanes)

    period = packing.eq(Packing.TRANSPOSE).select(pieces.load(INT64), depth + 1)
    piece_count = pieces.load(INT64, 1)
    transposed = depth - depth % period
    with function.loop(copied, count, lanes) as column:
        indices = [(column + lane).minimum(count - 1) for lane in range(lanes)]
        origins = [source.offset(columns.load(INT64, index), element) for index in indices]
        panel = packed.offset(column * pitch, element)
        with function.loop(0, transposed, period) as top, function.loop(0, piece_count) as number:
            piece = pieces.offset(2 + number * (1 + lanes), INT64)
            offset = depths.load(INT64, top) + piece.load(INT64)
            for origin in origins:
                prefetch(origin.offset(offset + beside, element))
            corner = panel.offset(top * lanes, element)
            for lane, row in enumerate(_transpose([o.load(vector, offset) for o in origins])):
                step = piece.load(INT64, 1 + lane)
                with function.when(step >= 0):
                    corner.store(row, step * lanes)
        with function.loop(transposed, depth) as step:
            offset = depths.load(INT64, step)
            panel.store(function.vector([o.load(element, offset) for o in origins]), step * lanes)
    return function


def unpack(geometry: Geometry) -> IRFunction:
    """Copies or adds a staged block to the result. Its rows are padded to whole vectors."""
    function = IRFunction([POINTER] * 6 + [INT64] * 3)
    staged, staged_rows, result, rows, columns, runs, height, width, adds = function.parameters
    element, vector, lanes = geometry.element, geometry.vector, geometry.lanes

    def deliver(value: Value, row_start: Value, column: Value) -> None:
        cell, total = row_start.offset(columns.load(INT64, column), element), Variable(value)
        with function.when(adds.neq(0)):
            total.set(value + cell.load(value.type))
        cell.store(total.get())

    transposed = height - height % runs.load(INT64)
    with function.loop(0, width, lanes) as column, function.loop(0, transposed, lanes) as top:
        run = [runs.offset(top, INT64).load(INT64, 1 + lane) for lane in range(lanes)]
        source = staged.offset(column, element)
        square = [source.load(vector, staged_rows.load(INT64, row)) for row in run]
        row_start = result.offset(rows.load(INT64, run[0]), element)
        for lane, value in enumerate(_transpose(square)):
            with function.when(column + lane < width):
                deliver(value, row_start, column + lane)
    with function.loop(transposed, height) as row:
        source = staged.offset(staged_rows.load(INT64, row), element)
        row_start = result.offset(rows.load(INT64, row), element)
        with function.loop(0, width) as column:
            deliver(source.load(element, column), row_start, column)
    return function


def _transpose(square: list[Value]) -> list[Value]:
    """In two stages, because shuffles are cheap within 16 bytes, and of whole 16 bytes."""
    lanes, side = len(square), 128 // square[0].type.bits
    blocks = [_unzipped(square[index::side], side, lanes) for index in range(side)]
    return [row for group in zip(*blocks, strict=True) for row in _unzipped([*group], 1, side)]


def _unzipped(vectors: list[Value], grain: int, span: int) -> list[Value]:
    """Transposes the square within each `span` lanes, whose elements are `grain` lanes each."""
    lanes = vectors[0].type.lanes
    even = [
        base + second + start + lane
        for base in range(0, lanes, span)
        for second in (0, lanes)
        for start in range(0, span, 2 * grain)
        for lane in range(grain)
    ]
    odd = [index + grain for index in even]
    for _ in range(len(vectors).bit_length() - 1):
        pairs = [*zip(vectors[::2], vectors[1::2], strict=True)]
        vectors = [first.shuffle(picks, second) for picks in (even, odd) for first, second in pairs]
    return vectors
