"""Copying a block of an operand into panels, in the order that the microkernels read it."""

from symgraph.compiler.llvm.function import IRFunction
from symgraph.compiler.llvm.values import INT64, POINTER, Value
from symgraph.compiler.product.geometry import Geometry
from symgraph.compiler.product.strategy import Packing


def panel_offset(column: Value, pitch: Value, width: Value | int) -> Value:
    """Where a column starts, in panels of a power-of-two `width`. Depth steps by that width."""
    within = column & width - 1
    return (column - within) * pitch + within


def clamped_pointers(
    base: Value, offsets: Value, first: Value, count: int, stop: Value, geometry: Geometry
) -> list[Value]:
    """Pointers for `count` indices from `first`. Those from `stop` on repeat the last valid one."""
    last = stop - 1
    indices = [first, *((first + step).minimum(last) for step in range(1, count))]
    return [base.offset(offsets.load(INT64, index), geometry.element) for index in indices]


def pack(geometry: Geometry) -> IRFunction:
    """Packs columns `start` to `stop`. Spare lanes repeat the last column, and are never stored."""
    function = IRFunction([POINTER] * 4 + [INT64] * 6)
    packed, source, columns, depths, start, stop, depth, pitch, panel, packing = function.parameters
    element, lanes = geometry.element, geometry.lanes

    copied = packing.eq(Packing.COPY).select(stop & -lanes, start)
    with function.loop(0, depth, 8) as top:
        # A few steps at a time, so that both the reads and the writes stay in a few streams.
        bottom = (top + 8).minimum(depth)
        with function.loop(start, copied, lanes) as column:
            origin = source.offset(columns.load(INT64, column), element)
            destination = packed.offset(panel_offset(column, pitch, panel), element)
            with function.loop(top, bottom) as step:
                destination.store(
                    origin.load(geometry.vector, depths.load(INT64, step)), step * panel
                )

    transposed = packing.eq(Packing.TRANSPOSE).select(depth & -geometry.short_lanes, 0)
    with function.loop(copied, stop, lanes) as column:
        origins = clamped_pointers(source, columns, column, lanes, stop, geometry)
        destination = packed.offset(panel_offset(column, pitch, panel), element)
        with function.loop(0, transposed, geometry.short_lanes) as step:
            offset = depths.load(INT64, step)
            pieces = [
                origin.load(element.with_lanes(geometry.short_lanes), offset) for origin in origins
            ]
            corner = destination.offset(step * panel, element)
            for index, vector in enumerate(_transpose(pieces)):
                corner.store(vector, index * panel)
        with function.loop(transposed, depth) as step:
            offset = depths.load(INT64, step)
            vector = function.vector([origin.load(element, offset) for origin in origins])
            destination.store(vector, step * panel)
    return function


def _transpose(pieces: list[Value]) -> list[Value]:
    """Vector `i` holds lane `i` of every piece. Only `_join` shuffles across 16-byte lanes."""
    side, lanes = pieces[0].type.lanes, len(pieces)
    vectors = [_join(pieces[index::side]) for index in range(side)]
    half = side // 2
    low = [
        base + lane + second
        for base in range(0, lanes, side)
        for lane in range(half)
        for second in (0, lanes)
    ]
    high = [index + half for index in low]
    for _ in range(side.bit_length() - 1):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [first.shuffle(picks, second) for first, second in pairs for picks in (low, high)]
    return vectors


def _join(pieces: list[Value]) -> Value:
    if len(pieces) == 1:
        return pieces[0]
    first, second = _join(pieces[: len(pieces) // 2]), _join(pieces[len(pieces) // 2 :])
    return first.shuffle(range(2 * first.type.lanes), second)
