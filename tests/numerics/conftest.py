import numpy as np
import pytest

import symgraph as sg


@pytest.fixture
def sd():
    return sg.SameDiff()


@pytest.fixture
def check(run):
    """Compares `formula(sd, x)`, and the gradient of its sum, with what is expected."""

    def compare(formula, data, value, slope=None, dtype="float64"):
        sd, data = sg.SameDiff(), np.asarray(data, dtype)
        x = sd.placeholder("x", ("n", *data.shape[1:]) if data.ndim else (), dtype)
        y = formula(sd, x)
        wanted = {y: value}
        if slope is not None:
            wanted[sd.grad(x, of=y.sum())] = slope
        results = run(sd, {x: data}, list(wanted))
        for variable, expected in wanted.items():
            result = results[variable.name]
            assert result.dtype == variable.dtype
            tolerance = 2e-3 if dtype == "float16" else 1e-6
            if expected is not None:
                np.testing.assert_allclose(result, expected, rtol=tolerance, atol=1e-12)

    return compare
