"""The smallest graph for each fault that random graphs have shown."""

import numpy as np
import pytest

import symgraph as sg
from tests.properties.pressure import guarded_memory


@pytest.mark.parametrize("shape", [(40, 6, 5), ("a", "b", "c")])
@pytest.mark.parametrize("key", [0, (0, 0), slice(0, 1)])
def test_the_start_of_a_temporary_as_a_result_does_not_hold_the_rest(shape, key):
    sd = sg.SameDiff()
    y = sd.placeholder("x", shape, "float64").sum(2)[key]
    x = np.arange(1200.0).reshape(40, 6, 5)
    with guarded_memory():
        np.testing.assert_array_equal(sd.compile([y])({"x": x})[y.name], x.sum(2)[key])
