"""The native gamma functions against mpmath, and at their special points against SciPy."""

import mpmath
import numpy as np
import pytest
from scipy import special

import symgraph as sg
from symgraph.ops.primitives.functions import LogGamma, Polygamma
from tests.compiler.test_math import every_dtype, ulp_errors

every_order = pytest.mark.parametrize("order", [-1, 0, 1, 2, 3, 8])  # -1 stands for lgamma


def native(order, values):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n",), values.dtype)
    y = LogGamma.of(x) if order < 0 else Polygamma.of(x, order)
    function = sd.compile([y])
    assert "not fused" not in function.explain({x: values})
    return function({x: values})[y.name]


@mpmath.workprec(80)
def exact(order, values):
    def one(x):
        if order < 0:
            return mpmath.loggamma(x).real
        if order == 0:
            return mpmath.digamma(x)
        return mpmath.psi(order, x)

    return np.array([np.longdouble(str(one(mpmath.mpf(float(x))))) for x in values])


@every_dtype
@every_order
def test_accuracy_and_special_values(order, dtype):
    generator, count = np.random.default_rng(0), 150 if order < 1 else 15
    tiny = 2 ** generator.uniform(-22, -1, count) * generator.choice([-1, 1], count)
    parts = [generator.uniform(0, 3, count), generator.uniform(0, 12, count)]
    parts += [2 ** generator.uniform(-12, 12, count), [1e-30, 1e30, 0.25, 1.25, 5, 10]]
    parts += [generator.choice([1, 2, 1.4616321449683622], count) + tiny]
    positive = np.concatenate(parts).astype(dtype)
    negative = np.concatenate([generator.uniform(-12, 0, count), -abs(tiny), tiny - 3]).astype(
        dtype
    )
    edges = np.array([0, -0.0, -1, -2, -7, -(2.0**60), np.inf, np.nan], dtype)
    results = native(order, np.concatenate([positive, negative, edges]))
    at_positive, at_negative, at_edges = np.split(results, [len(positive), -len(edges)])

    limit = 1 if dtype == np.float32 else 5 + 2 * max(order, 0)
    assert ulp_errors(at_positive, exact(order, positive)).max() <= limit
    # Reflection subtracts a term of this size, so near a root only the absolute error is small.
    expected = exact(order, negative)
    scale = abs(expected) + abs(exact(order, 1 - negative)) + 1
    is_near = abs(at_negative - expected) <= scale * limit * np.finfo(dtype).eps
    assert (is_near | (ulp_errors(at_negative, expected) <= limit)).all()  # some overflow
    expected = special.gammaln(edges) if order < 0 else special.polygamma(order, edges)
    np.testing.assert_array_equal(at_edges, expected)


@every_dtype
def test_lgamma_at_its_roots_and_extremes(dtype):
    least, most = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    results = native(-1, np.array([1, 2, -np.inf, most, least, -least], dtype))
    assert results[:4].tolist() == [0, 0, np.inf, np.inf] and not np.signbit(results).any()
    np.testing.assert_allclose(results[4:], -np.log(float(least)), rtol=np.finfo(dtype).eps)
