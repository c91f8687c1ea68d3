"""The gradients of the slices of one value are joined, if they cover it exactly."""

import numpy as np
import pytest

import symgraph as sg
from symgraph.transforms.planning import make_plan

CUTS = {
    "in order": (True, np.s_[:, :2], np.s_[:, 2:6]),
    "in any order": (True, np.s_[:, 4:], np.s_[:, :1], np.s_[:, 1:4]),
    "with a gap": (False, np.s_[:, :2], np.s_[:, 3:]),
    "short": (False, np.s_[:, :2], np.s_[:, 2:5]),
    "overlapping": (False, np.s_[:, :4], np.s_[:, 2:]),
    "with one start": (False, np.s_[:, :2], np.s_[:, :3], np.s_[:, 3:]),
    "strided": (False, np.s_[:, :6:2], np.s_[:, 3:]),
    "on two axes": (False, np.s_[:, :3], np.s_[3:]),
}


@pytest.mark.parametrize("rows", [6, "rows"])
@pytest.mark.parametrize("case", CUTS)
def test_the_gradient_of_slices(run, case, rows):
    (is_joined, *cuts), sd = CUTS[case], sg.SameDiff()
    x = sd.placeholder("x", (rows, 6), "float64")
    slope = sd.grad(x, of=sum(sd.math.cos(x[cut]).sum() for cut in cuts))
    names = {op.opName for op in make_plan(sd.graph, [x], [slope]).program.ops()}
    assert ("pad" not in names) == is_joined

    values, expected = np.arange(36.0).reshape(6, 6), np.zeros((6, 6))
    for cut in cuts:
        expected[cut] -= np.sin(values[cut])
    result = run(sd, {x: values}, [slope])[slope.name]
    np.testing.assert_allclose(result, expected, 1e-12)
    assert not np.signbit(result[0, 0])  # it is the sum of -0 and 0
