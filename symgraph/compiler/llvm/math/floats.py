"""The layout of floating-point numbers, and the small steps that every family shares."""

from collections.abc import Callable, Sequence

from symgraph.compiler.llvm.function import Variable
from symgraph.compiler.llvm.values import Value

FRACTION_BITS = {32: 23, 64: 52}
EXPONENT_BIAS = {32: 127, 64: 1023}


def to_bits(x: Value) -> Value:
    return x.reinterpret(x.type.with_kind("i"))


def from_bits(bits: Value) -> Value:
    return bits.reinterpret(bits.type.with_kind("f"))


def absolute(x: Value) -> Value:
    return x.intrinsic("fabs")


def round_half_even(x: Value) -> Value:
    # Not llvm.roundeven: many C libraries lack the function that it falls back on.
    return x.intrinsic("rint")


def times_sign(x: Value, source: Value) -> Value:
    """`x`, negated where `source` has its sign bit set."""
    return from_bits(to_bits(x) ^ (to_bits(source) & (1 << (source.type.bits - 1))))


def at_most(x: Value, limit: float) -> Value:
    """A minimum that keeps NaN, in the form that is one instruction on x86."""
    return (x > limit).select(limit, x)


def clamp(x: Value, lowest: float, highest: float) -> Value:
    return at_most((x < lowest).select(lowest, x), highest)


def leading_bits(x: Value, count: int) -> Value:
    """`x` cut to `count` significant bits, so that products of such parts are exact."""
    return from_bits(to_bits(x) & -(1 << (FRACTION_BITS[x.type.bits] + 1 - count)))


def sum_with_error(larger: Value, smaller: Value) -> tuple[Value, Value]:
    """The rounded sum, and exactly what the rounding lost."""
    total = larger + smaller
    return total, (larger - total) + smaller


def nearest_multiple(x: Value, step: float, offset: int = 0) -> tuple[Value, Value]:
    """k = round(x / step) as a float, and an integer whose low bits hold k + offset."""
    # At this magnitude the spacing of floats is one, so the addition itself rounds.
    shift = 1.5 * 2.0 ** FRACTION_BITS[x.type.bits] + offset
    shifted = x.multiply_add(1 / step, shift)
    return shifted - shift, to_bits(shifted)


def power_of_two(biased_exponent: Value) -> Value:
    """The float with this exponent field: all zeros give 0 and all ones give infinity."""
    return from_bits(biased_exponent << FRACTION_BITS[biased_exponent.type.bits])


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The polynomial with these coefficients, constant term first."""
    terms = [x.like(coefficient) for coefficient in coefficients]
    if len(terms) < 6:
        return _horner(x, terms)
    # Two chains in x^2 halve the latency. The constant comes last, so it is rounded only once.
    square = x * x
    rest = _horner(square, terms[2::2]).multiply_add(x, _horner(square, terms[1::2]))
    return rest.multiply_add(x, terms[0])


def _horner(x: Value, terms: Sequence[Value]) -> Value:
    total = terms[-1]
    for term in reversed(terms[:-1]):
        total = total.multiply_add(x, term)
    return total


def odd_series(x: Value, square: Value, coefficients: Sequence[float]) -> Value:
    """x + x^3 P(x^2)."""
    # Adding zero turns a product of -0 into +0, which lets the result keep the sign of x = -0.
    return square.multiply_add(polynomial(square, coefficients), 0).multiply_add(x, x)


def replaced(result: Value, is_other: Value, other: Callable[[], Value]) -> Value:
    """`other()` in the chosen lanes. It is computed only if there are any."""
    answer = Variable(result)
    with result.function.when(is_other.any()):
        answer.set(is_other.select(other(), result))
    return answer.get()
