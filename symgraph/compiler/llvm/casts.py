"""Casts between all dtypes, float16 included.

A float16 is held as 16 bits, and nothing computes with it. Given LLVM's own type, a processor
without conversion instructions would call a runtime library that the process may lack.
"""

from symgraph.compiler.llvm import machine
from symgraph.compiler.llvm.values import FLOAT16, FLOAT32, FLOAT64, INT32, Type, Value

_SHORT = Type("u", 16)
_EXTRA_BITS = 13  # of a float32's fraction
_EXTRA_BIAS = (127 - 15) << 23  # of its exponent
_SIGN, _INFINITY, _NAN, _LEAST_NORMAL = 0x8000, 0x7C00, 0x7E00, 0x0400
_WIDE_INFINITY = 0x7F800000


def cast(x: Value, element: Type) -> Value:
    """The same number in another element type, rounded as NumPy rounds it."""
    source = x.type.with_lanes(1)
    if source == element or FLOAT16 not in (source, element):
        return x.convert(element)
    if source == FLOAT16:
        return _widened(x).convert(element)
    # An integer that float32 would round is too large for float16 anyway.
    return _narrowed(_rounded_to_odd(x) if source == FLOAT64 else x.convert(FLOAT32))


def _native_type(lanes: int) -> str | None:
    """LLVM's own type, if the processor converts it."""
    target = machine.host()
    if not (target.has("f16c") or target.triple.startswith(("aarch64", "arm64"))):
        return None
    return "half" if lanes == 1 else f"<{lanes} x half>"


def _as(x: Value, element: Type) -> Value:
    return x.reinterpret(element.with_lanes(x.type.lanes))


def _widened(x: Value) -> Value:
    function, wide = x.function, FLOAT32.with_lanes(x.type.lanes)
    if native := _native_type(x.type.lanes):
        half = function.assign(x.type, f"bitcast {x} to {native}")
        return function.assign(wide, f"fpext {native} {half.text} to {wide}")
    bits = _as(x, _SHORT).convert(INT32)
    size = bits & ~_SIGN
    moved = size << _EXTRA_BITS
    large = (size < _INFINITY).select(moved + _EXTRA_BIAS, moved | _WIDE_INFINITY)
    subnormal = _as(size.convert(FLOAT32) * 2.0**-24, INT32)
    return _as((size < _LEAST_NORMAL).select(subnormal, large) | (bits & _SIGN) << 16, FLOAT32)


def _narrowed(x: Value) -> Value:
    function, narrow = x.function, FLOAT16.with_lanes(x.type.lanes)
    if native := _native_type(x.type.lanes):
        half = function.assign(narrow, f"fptrunc {x} to {native}")
        return function.assign(narrow, f"bitcast {native} {half.text} to {narrow}")
    magnitude = x.intrinsic("fabs")
    size = _as(magnitude, INT32)
    # Just under half of the last place, and the last kept bit, carry a tie to the even side.
    carry = (size >> _EXTRA_BITS & 1) + (1 << _EXTRA_BITS - 1) - 1
    normal = ((size - _EXTRA_BIAS + carry) >> _EXTRA_BITS).minimum(_INFINITY)
    # The last place of 0.5 is the least float16, so this addition does the rounding.
    subnormal = _as(magnitude + 0.5, INT32) - _as(x.like(0.5), INT32)
    bits = x.neq(x).select(_NAN, (magnitude < 2.0**-14).select(subnormal, normal))
    return _as((bits | _as(x, INT32) >> 16 & _SIGN).convert(_SHORT), FLOAT16)


def _rounded_to_odd(x: Value) -> Value:
    """A float32 that rounds to the same float16 as this float64. The nearest one may be a tie."""
    nearest = x.convert(FLOAT32)
    back, bits = nearest.convert(FLOAT64), _as(nearest, INT32)
    truncated = (back.intrinsic("fabs") > x.intrinsic("fabs")).select(bits - 1, bits)
    return _as(back.eq(x).select(bits, truncated | 1), FLOAT32)
