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
