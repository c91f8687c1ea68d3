"""What the records of sd.linalg cannot check: singular points and large matrices."""

import numpy as np
import pytest

import symgraph as sg


def test_the_determinant_has_its_gradient_at_a_singular_matrix():
    sd = sg.SameDiff()
    x = sd.var("x", np.array([[1.0, 2.0], [3.0, 6.0]]))
    gradient = sd.grad(x, sd.linalg.matrix_determinant(x))
    np.testing.assert_allclose(gradient.eval(), [[6, -3], [-2, 1]])


@pytest.mark.parametrize("lower", [True, False])
def test_a_large_triangular_solve_reads_one_triangle(lower):
    random = np.random.default_rng(0)
    matrices, right = random.normal(size=(2, 40, 40)) + 10 * np.eye(40), random.normal(size=(40, 3))
    solution = sg.SameDiff().linalg.triangular_solve(matrices, right, lower=lower).eval()
    triangles = np.tril(matrices) if lower else np.triu(matrices)
    np.testing.assert_allclose(triangles @ solution, [right, right])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_cholesky_factor_of_a_matrix_near_overflow(run, dtype):
    sd, scale = sg.SameDiff(), np.finfo(dtype).max / 6
    x = sd.placeholder("x", (2, 2), dtype)
    [factor] = run(sd, {x: scale * np.array([[4, 2], [2, 5]])}, [sd.linalg.cholesky(x)]).values()
    np.testing.assert_allclose(factor / np.sqrt(scale), [[2, 0], [1, 2]], 1e-6)


def test_the_gradient_of_a_large_cholesky_factor(run):
    noise, weights, direction = np.random.default_rng(0).normal(size=(3, 2, 259, 259))
    sd, matrices = sg.SameDiff(), np.eye(259) + noise / 99
    x = sd.var("x", matrices)
    [slope] = run(sd, {}, [sd.grad(x, of=(sd.linalg.cholesky(x) * weights).sum())]).values()
    above, below = (matrices + step * direction for step in (1e-6, -1e-6))
    change = np.linalg.cholesky((above + above.mT) / 2) - np.linalg.cholesky((below + below.mT) / 2)
    np.testing.assert_allclose((slope * direction).sum(), (change * weights).sum() / 2e-6, 1e-6)
