"""Running what `to_python` writes, against the interpreter."""

import ast
import inspect
import re

import numpy as np


def function_of(variable):
    source, scope = variable.to_python(), {}
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert getattr(node, "module", node.names[0].name) in ("numpy", "scipy")
        assert not getattr(node, "annotation", None)
    exec(source, scope)
    return scope[tree.body[-1].name]


def assumptions_hold(function, sizes):
    names = {"np": np, **function.__globals__, **sizes}
    claims = re.findall(r"Given (.*?)\.(?: |$)", function.__doc__ or "")
    return all(eval(claim, names) for claim in claims)


def run(function, sd, feeds):
    """`feeds` are by name. Stored leaves are taken from the graph."""
    given = {re.sub(r"\W", "_", name): value for name, value in feeds.items()}
    stored = {re.sub(r"\W", "_", name): leaf for name, leaf in sd.graph.variables.items()}
    names = inspect.signature(function).parameters
    with np.errstate(all="ignore"):
        return function(*(given[n] if n in given else stored[n].value for n in names))


def assert_same(actual, expected, tolerance=1e-8, *, may_be_undefined=False):
    """Where the interpreter's result is finite, the formula must have that value."""
    actual = np.asarray(actual)
    assert actual.shape == expected.shape
    if expected.dtype.kind != "f":
        assert actual.dtype.kind in ("b" if expected.dtype == bool else "iu")
        np.testing.assert_array_equal(actual, expected)
        return
    assert actual.dtype.kind in "fiu"
    is_defined = np.isfinite(expected) & (np.isfinite(actual) | (not may_be_undefined))
    scale = float(np.abs(expected[is_defined]).max(initial=1))
    np.testing.assert_allclose(actual[is_defined], expected[is_defined], 0, tolerance * scale)
