"""Reading the recordings in tests/data, and comparing with them."""

import json
from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).parents[1] / "data"


def _decode(fields):
    if fields.keys() >= {"dtype", "shape", "data"}:
        return np.array(fields["data"], dtype=fields["dtype"]).reshape(fields["shape"])
    return fields


def load(name):
    return json.loads((DATA / f"{name}.json").read_text(), object_hook=_decode)


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


def placeholders(sd, **arrays):
    """A placeholder for each array, and the feeds."""
    return [sd.placeholder(name, a.shape, a.dtype) for name, a in arrays.items()], arrays


def assert_matches(results, expected, tolerance):
    """`expected` maps variables to arrays, whose shapes and dtypes count too."""
    for variable, array in expected.items():
        np.testing.assert_allclose(
            results[variable.name], array, tolerance, tolerance, err_msg=variable.name, strict=True
        )
