import pytest

import symgraph as sg


@pytest.fixture
def sd():
    return sg.SameDiff(seed=0)
