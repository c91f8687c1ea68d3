"""The inlined elementary functions against NumPy and SciPy in a wider type, and mpmath."""

import ctypes
import re
from functools import cache

import mpmath
import numpy as np
import pytest
from scipy import special

from symgraph.compiler.ir.operations import OPERATIONS
from symgraph.compiler.llvm.function import IRFunction
from symgraph.compiler.llvm.machine import Library, Target, assembly, host
from symgraph.compiler.llvm.values import INT64, POINTER, Type

BINARY = ("atan2", "power", "floor_divide", "remainder")
ROUNDING = ("floor", "ceil", "round")
TRIGONOMETRIC = ("sin", "cos", "tan")
NAMES = (
    *ROUNDING, *TRIGONOMETRIC, "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cosh",
    "erf", "erfc", "exp", "expm1", "log", "log1p", "power", "sigmoid", "sinh", "tanh",
    "log2", "log10",
)  # fmt: skip
EMITTERS = {op.opName: operation.emit for op, operation in OPERATIONS.items()}
REFERENCES = {
    "erf": special.erf,
    "erfc": special.erfc,
    "sigmoid": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x))),
    "round": np.rint,
}
# Baseline x86-64 has neither fused multiply-add nor rounding instructions.
TARGETS = [host(), *([Target(host().triple, "x86-64")] if host().is_x86 else [])]

every_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
every_target = pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.cpu)


def build(name, dtype, lanes):
    function = IRFunction([INT64, POINTER, POINTER, POINTER])
    count, output, *inputs = function.parameters
    vector = Type.of(np.dtype(dtype), lanes)
    with function.loop(0, count, lanes) as index:
        operands = [pointer.load(vector, index) for pointer in inputs[: 1 + (name in BINARY)]]
        output.store(EMITTERS[name](*operands), index)
    return {"kernel": function}


@cache
def library(name, dtype, target, lanes):
    return Library(build(name, dtype, lanes), target)


def run(name, arguments, target, lanes=4):
    count = len(arguments[0])
    padded = [np.pad(argument, (0, -count % lanes)) for argument in arguments]
    output = np.empty_like(padded[0])
    address = library(name, output.dtype, target, lanes).addresses["kernel"]
    kernel = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * 3)(address)
    kernel(len(output), output.ctypes.data, padded[0].ctypes.data, padded[-1].ctypes.data)
    return output[:count]


@np.errstate(all="ignore")
def reference(name, arguments):
    function = REFERENCES.get(name) or getattr(np, name)
    if arguments[0].dtype == np.float32:
        return function(*(argument.astype(np.float64) for argument in arguments))
    if name not in ("erf", "erfc"):
        return function(*(argument.astype(np.longdouble) for argument in arguments))
    # SciPy has these in float64 only, and its erfc is many ulp off in the tail.
    (x,) = arguments
    result = function(x).astype(np.longdouble)
    inner = (abs(x) > 1e-20) & (abs(x) < 28)
    with mpmath.workprec(70):
        result[inner] = [np.longdouble(str(getattr(mpmath, name)(value))) for value in x[inner]]
    return result


@np.errstate(all="ignore")
def ulp_errors(actual, expected):
    """Infinite where a NaN, an infinity or a sign differs."""
    limits, rounded = np.finfo(actual.dtype), expected.astype(actual.dtype)
    exponent = np.frexp(np.maximum(abs(expected), limits.tiny))[1]
    errors = abs(actual - expected) / np.ldexp(np.ones_like(expected), exponent - limits.nmant - 1)
    exact = ~np.isfinite(rounded) | ~np.isfinite(actual) | (expected == 0)
    errors[exact] = np.where(actual == rounded, 0, np.inf)[exact]
    errors[np.signbit(actual) != np.signbit(rounded)] = np.inf
    errors[np.isnan(actual) & np.isnan(rounded)] = 0
    return errors


def special_values(dtype):
    limits = np.finfo(dtype)
    whole = 2.0**limits.nmant
    centres = [0, limits.tiny, limits.eps, 0.5, 1, 1.5, 2, 2.5, 3, 2.0**20, whole, 2 * whole]
    centres += [np.log(limits.max), np.log(limits.max) + np.log(2), -np.log(limits.tiny), 1e9]
    centres = np.array(centres, dtype)
    neighbours = [np.nextafter(centres, dtype(towards)) for towards in (0, np.inf)]
    extremes = np.array([limits.max, limits.max * 0.75, np.inf, np.nan], dtype)
    values = np.concatenate([centres, *neighbours, extremes])
    return np.concatenate([values, -values])


@np.errstate(all="ignore")
def samples(name, dtype, count, seed=0):
    """Arguments: random bit patterns, every scale that matters, and each function's hard spots."""
    generator, limits = np.random.default_rng(seed), np.finfo(dtype)

    def spread(lowest, highest):
        return generator.choice([-1, 1], count) * 2 ** generator.uniform(lowest, highest, count)

    def draw():
        patterns = np.frombuffer(generator.bytes(count * limits.bits // 8), dtype)
        parts = [generator.uniform(-limit, limit, count) for limit in (1, 3, 10, 30, 110, 750)]
        parts += [patterns, spread(-60, 60), spread(-8, 1), 1 + spread(-limits.nmant, 0)]
        parts += [spread(-limits.nmant, 0) - 1, spread(-limits.nmant, 4) * limits.tiny]
        if name in TRIGONOMETRIC:
            parts += [spread(0, 22), np.rint(spread(0, 21)) * np.arccos(np.longdouble(0))]
        return np.concatenate(parts).astype(dtype)

    x, edges = draw(), special_values(dtype)
    if name not in BINARY:
        return [np.concatenate([edges, x])]
    if name == "power":
        logarithms = generator.uniform(limits.minexp - limits.nmant - 2, limits.maxexp + 2, len(x))
        partner = logarithms / np.log2(abs(x))
        partner = np.where(x < 0, np.rint(partner), partner)
    else:
        partner = x * generator.uniform(-3, 3, len(x))
    first, second = (grid.ravel() for grid in np.meshgrid(edges, edges))
    others = [second, generator.permutation(draw()), partner.astype(dtype)]
    return [np.concatenate([first, x, x]), np.concatenate(others)]


@every_dtype
@pytest.mark.parametrize("name", NAMES)
def test_accuracy_and_special_values(name, dtype):
    through_mpmath = name in ("erf", "erfc") and dtype == np.float64
    arguments = samples(name, dtype, 300 if through_mpmath else 3000)
    expected = reference(name, arguments)
    for target in TARGETS:
        errors = ulp_errors(run(name, arguments, target), expected)
        worst = [argument[errors.argmax()] for argument in arguments]
        assert errors.max() <= (0 if name in ROUNDING else 4), (target.cpu, worst)


@every_dtype
@pytest.mark.parametrize("lanes", [1, 2, 8, 16, 32])
@pytest.mark.parametrize("name", ["sigmoid", "log1p", "power", "tan"])
def test_lane_count_does_not_change_results(name, lanes, dtype):
    arguments = samples(name, dtype, 50)
    np.testing.assert_array_equal(run(name, arguments, host(), lanes), run(name, arguments, host()))


@every_dtype
@every_target
def test_exact_values(dtype, target):
    cases = [("exp", 0, 1), ("cos", 0, 1), ("cosh", 0, 1), ("erfc", 0, 1), ("sigmoid", 0, 0.5)]
    cases += [("log", 1, 0), ("exp", -1e9, 0), ("sigmoid", -1e9, 0), ("erfc", -np.inf, 2)]
    cases += [(name, np.inf, 1) for name in ("tanh", "erf", "sigmoid")]
    cases += [(name, -np.inf, -1) for name in ("tanh", "erf", "expm1")]
    for name, argument, expected in cases:
        assert run(name, [np.array([argument], dtype)], target)[0] == expected, name


@every_dtype
@every_target
def test_powers_of_small_whole_numbers_are_exact(dtype, target):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(x, y, x**y) for x in range(-99, 100) for y in range(54) if abs(x**y) <= limit]
    x, y, expected = np.array(cases, dtype).T
    np.testing.assert_array_equal(run("power", [x, y], target), expected)


@every_dtype
@every_target
@pytest.mark.parametrize("name", ["tanh", "erf", "sigmoid", "sin", "cos"])
def test_bounded_functions_stay_within_one(name, dtype, target):
    assert abs(run(name, [np.linspace(-40, 40, 200_000, dtype=dtype)], target)).max() <= 1


@every_dtype
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sigmoid", "erf"])
def test_hot_functions_call_nothing(name, dtype):
    text = assembly(build(name, dtype, 4), Target("x86_64-unknown-linux-gnu", "x86-64"))
    assert not re.search(r"\bcall", text)


@every_dtype
@pytest.mark.parametrize("name", ["floor_divide", "remainder"])
@np.errstate(all="ignore")
def test_floor_division_has_the_bits_of_numpy(name, dtype):
    x, y = samples(name, dtype, 300)
    actual, expected = run(name, [x, y], host()), getattr(np, name)(x, y)
    assert not ulp_errors(actual, expected).any()
