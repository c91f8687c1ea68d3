"""Slices without the clamps that only an axis too short for them needs."""

from typing import Any

from symgraph.core import sizes
from symgraph.core.sizes import Size
from symgraph.symbolic.formulas.reading.calls import Call


def unclamped(call: Call, least: dict[Size, int]) -> Call:
    """The call for long axes. `least` gains how long each named size is assumed to be."""

    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(plain, value))
        if not isinstance(value, Size) or not value.line.bends or not value.base.is_symbol:
            return value
        # Past its last bend, the size is a straight line in the symbol.
        base, line = value.base, value.line
        last = max(knot for knot, _ in line.bends)
        least[base] = max(last, least.get(base, last))
        slope = line(last + 1) - line(last)
        return sizes.total((base * slope, line(last) - slope * last))

    return call._replace(
        **{f: plain(getattr(call, f)) for f in ("settings", "input_shapes", "shape")}
    )
