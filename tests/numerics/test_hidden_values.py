"""Zeros in scattered products, NaNs behind attention masks, and indices that are out of range."""

import numpy as np
import pytest

import symgraph as sg


@pytest.mark.parametrize(
    "product",
    [
        lambda sd, x: sd.segment_prod(x, [0, 0, 0], 1),
        lambda sd, x: sd.scatter_mul(np.ones(1), [0, 0, 0], x),
        lambda sd, x: sd.scatter_div(np.ones(1), [0, 0, 0], x),
    ],
)
def test_third_derivatives_of_scattered_products_are_refused(product):
    sd = sg.SameDiff()
    x = sd.var("x", np.array([0.0, 0.0, 2.0]))
    second = sd.grad(x, of=sd.grad(x, of=product(sd, x).sum())[0])
    with pytest.raises(sg.UnsupportedOperationError, match="up to the second"):
        sd.grad(x, of=second[1])


def test_hessian_of_a_segment_with_two_zeros():
    sd = sg.SameDiff()
    x = sd.var("x", np.array([0.0, 0.0, 2.0]))
    hessian = sd.hessian(sd.segment_prod(x, [0, 0, 0], 1).sum(), x)
    np.testing.assert_array_equal(hessian.eval(), [[0, 2, 0], [2, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("queries", [1, 2])
def test_attention_ignores_a_masked_row(run, queries, bad):
    sd = sg.SameDiff()
    q = sd.var("q", np.zeros((2, 1)))
    k, v = (sd.var(name, np.array([[1.0], [3.0], [bad]])) for name in "kv")
    y = sd.nn.dot_product_attention(q, k, v, [[True, True, False]] * queries)
    results = run(sd, {}, [y, *(sd.grad(x, of=y.sum()) for x in (q, k, v))])
    # Both weights are 1/2, and the slope in a query is the covariance of keys and values.
    expected = [2, 2], [1, 1], [0, 0, 0], [1, 1, 0]
    for actual, wanted in zip(results.values(), expected, strict=True):
        np.testing.assert_allclose(actual.ravel(), wanted)


@pytest.mark.parametrize("spoiled", ["k", "v"])
def test_a_nan_reaches_only_the_queries_that_see_it(run, spoiled):
    sd = sg.SameDiff()
    q = sd.var("q", np.zeros((3, 1)))
    k, v = (sd.var(n, np.array([[1.0], [3.0], [np.nan if n == spoiled else 5]])) for n in "kv")
    y = sd.nn.dot_product_attention(q, k, v, causal=True)
    value, slope = run(sd, {}, [y, sd.grad(q, of=y.sum())]).values()
    np.testing.assert_allclose(value.ravel(), [1, 2, np.nan])
    np.testing.assert_allclose(slope.ravel(), [0, 1, np.nan])


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda sd, x, i: sd.math.embedding_lookup(x, i), r"row number 7 .*\(0 to 1\)"),
        (lambda sd, x, i: sd.reverse_sequence(x, i), r"sequence length 7 .*\(0 to 3\)"),
        (lambda sd, x, i: sd.segment_sum(x, i, 4), r"id 7 .*\(0 to 3\)"),
    ],
)
def test_a_bad_index_is_called_what_it_is(run, define, message):
    sd = sg.SameDiff()
    y = define(sd, sd.var("x", np.ones((2, 3))), sd.placeholder("i", (2,), "int64"))
    with pytest.raises(sg.OutOfRangeError, match=message):
        run(sd, {"i": [0, 7]}, [y])
