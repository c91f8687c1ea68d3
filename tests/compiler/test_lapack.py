"""Matrices that are too large for scalar code, on each back end, against NumPy in float64."""

import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import symgraph as sg

ORDER = 45


def definite(*batch, dtype="float64"):
    """Not symmetric, and with a symmetric part that is positive definite."""
    noise = np.random.default_rng(0).normal(size=(*batch, ORDER, ORDER))
    return (np.eye(ORDER) + noise / 30).astype(dtype)


def results_of(sd, outputs, feeds, is_compiled, monkeypatch):
    if not is_compiled:
        return [*sd.output(feeds, outputs).values()]
    function = sd.compile(outputs)
    assert "not fused" not in function.explain(feeds)
    monkeypatch.setattr("symgraph.compiler.execute.region.Interpreter", None)  # no second run
    return [*function(feeds).values()]


each_back_end = pytest.mark.parametrize("is_compiled", [False, True])


@each_back_end
@pytest.mark.parametrize(
    ("dtype", "batch", "order", "right_shape"),
    [
        ("float32", (), ORDER, (ORDER,)),
        ("float64", (), "n", (3, ORDER, 70)),
        ("float32", (2, 1), "n", (3, ORDER, 7)),
    ],
)
def test_values(dtype, batch, order, right_shape, is_compiled, monkeypatch):
    monkeypatch.setattr("symgraph.runtime.threads.requested", 3)
    a, b = definite(*batch, dtype=dtype), np.random.default_rng(1).normal(size=right_shape)
    sd, b = sg.SameDiff(), b.astype(dtype)
    x, y = sd.placeholder("x", (*batch, order, order), dtype), sd.placeholder("y", b.shape, dtype)
    flipped, linalg = x.permute((*range(len(batch)), x.ndim - 1, x.ndim - 2)), sd.linalg
    pivoted, wide = x[..., [1, 0, *range(2, ORDER)], :] if order == ORDER else x, a.astype(float)
    swapped = wide[..., [1, 0, *range(2, ORDER)], :] if order == ORDER else wide
    cases = [
        (linalg.solve(pivoted, y), np.linalg.solve(swapped, b)),
        (linalg.solve(flipped, y), np.linalg.solve(wide.mT, b)),
        (linalg.matrix_inverse(x), np.linalg.inv(wide)),
        (linalg.matrix_determinant(pivoted), np.linalg.det(swapped)),
        (linalg.logdet(x), np.linalg.slogdet(wide)[1]),
        (linalg.cholesky(x), np.linalg.cholesky((wide + wide.mT) / 2)),
        (linalg.triangular_solve(x, y), np.linalg.solve(np.tril(wide), b)),
        (linalg.triangular_solve(flipped, y), np.linalg.solve(np.tril(wide.mT), b)),
        (linalg.triangular_solve(x, y, lower=False), np.linalg.solve(np.triu(wide), b)),
    ]
    results = results_of(sd, [case[0] for case in cases], {x: a, y: b}, is_compiled, monkeypatch)
    for result, (_, expected) in zip(results, cases, strict=True):
        assert result.dtype == dtype
        np.testing.assert_allclose(result, expected, rtol=0, atol=40 * np.finfo(dtype).eps)


def test_a_gradient_uses_the_factors_of_the_forward_pass(monkeypatch):
    sd, a, b = sg.SameDiff(), definite(), np.arange(ORDER) / ORDER
    x = sd.placeholder("x", a.shape, "float64")
    slope = sd.grad(x, of=sd.linalg.solve(x, b).sum() + sd.linalg.logdet(x))
    [result], inverse = results_of(sd, [slope], {x: a}, True, monkeypatch), np.linalg.inv(a)
    np.testing.assert_allclose(result, inverse.T - np.outer(inverse.sum(0), inverse @ b))
    assert sd.compile([slope]).explain({x: a}).count("routine:") == 4  # one LU, and three solves


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["solve", "matrix_inverse", "cholesky", "triangular_solve"])
def test_singular_matrices_are_refused_and_nearly_singular_ones_are_not(name, dtype, run):
    a = np.eye(ORDER, dtype=dtype)
    a[:3, :3] = [[3, 7, 11], [13, 17, 19], [16, 24, 30]]
    if name in ("cholesky", "triangular_solve"):
        a[:3, :3] = [[4, 2, 0], [2, 1, 0], [0, 0, name == "cholesky"]]
    sd = sg.SameDiff()
    x = sd.placeholder("x", a.shape, dtype)
    right = [np.ones(ORDER, dtype)] if "solve" in name else []
    y = getattr(sd.linalg, name)(x, *right)
    with pytest.raises(sg.InvalidArgumentError, match=r"singular|not positive definite"):
        run(sd, {x: a}, [y])
    a[range(3), range(3)] += 2.0**-18
    wide = a.astype(float)
    if name == "cholesky":
        expected = np.linalg.cholesky(wide)
    else:
        expected = np.linalg.inv(np.tril(wide) if name == "triangular_solve" else wide)
    [result] = run(sd, {x: a}, [y]).values()
    np.testing.assert_allclose(result, expected @ right[0] if right else expected, 1e-5, 1e-9)


def test_a_loop_with_a_solve_is_native(monkeypatch):
    sd, a = sg.SameDiff(), definite(4)
    x = sd.placeholder("x", a.shape, "float64")
    last, _ = sd.scan(
        lambda v, m: (sd.linalg.solve(m, v), v), sd.constant("start", np.ones(ORDER)), x
    )
    [result] = results_of(sd, [last], {x: a}, True, monkeypatch)
    np.testing.assert_allclose(a[0] @ a[1] @ a[2] @ a[3] @ result, 1)


def test_an_endless_loop_of_solves_yields_to_ctrl_c():
    sd = sg.SameDiff()
    x, a = sd.placeholder("x", (ORDER,), "float64"), sd.var("a", np.eye(ORDER))
    end = sd.while_loop(x, lambda v: v.sum() > 0, lambda v: sd.linalg.solve(a, v))
    function = sd.compile([end])
    function({x: np.zeros(ORDER)})
    pools, before = threadpool_info(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            function({x: np.ones(ORDER)})
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert threadpool_info() == pools


def test_scipy_imports_as_usual_afterwards():
    code = """
import sys, numpy as np, symgraph as sg
sd = sg.SameDiff()
sd.compile([sd.linalg.cholesky(sd.var("x", np.eye(40)))])()
assert "scipy.linalg" not in sys.modules
import scipy.linalg.cython_lapack
assert scipy.linalg.cython_lapack.__pyx_capi__ and scipy.linalg.det(np.eye(3)) == 1
"""
    subprocess.run([sys.executable, "-c", code], check=True)
