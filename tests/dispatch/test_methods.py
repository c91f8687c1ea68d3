"""A variable's methods and attributes, against those of an array."""

import inspect

import numpy as np
import pytest

import symgraph as sg

CALLS = """
x.reshape(2, 6); x.reshape((6, -1)); x.reshape(-1); x.reshape(6, 2, order="F"); x.transpose()
x.transpose(2, 0, 1); x.transpose((1, 0, 2)); x[0, 0].transpose(0); x.swapaxes(0, -1); x.mT; x.T
x.astype("int32"); x.astype(float, copy=False); x.dot(x[0].T); x.std(); x.std(0, ddof=1)
x.var((0, 2), keepdims=True); x.clip(-1, 1); x.clip(min=0); x.flatten(); x.ravel("F"); x.squeeze()
x.squeeze(1); x.cumsum(); x.cumprod(2); x.argmax(); x.argmin(2, keepdims=True); x.argsort()
x.argsort(None); (x > 1).any(0); (x > -1).all(); x.copy(); x.round(1); x.repeat(2, 0); x.real
x.take([2, 0], 2); x[:, 0].diagonal(1); x[:, 0].trace(); x.conj(); x.sum(0, dtype="float32")
x.mean(dtype="float32"); x.prod(2, dtype="float32"); x / len(x) + x.size; divmod(x, 0.3)[1]
divmod(2, x)[0]; x.argsort() << 2; 64 >> x.argsort(); x.imag; round(x[0, 0, 0], 2)
x.sum(0, np.float32); x.mean(0, "float32"); x.prod(0, np.dtype("f4")); x.std(0, np.float32)
x.sum(where=x > 0, initial=2); x.max(2, initial=0, where=x < 1); x.min(initial=-9)
x.mean(where=x > 0); x.var(where=x > 0); (x > 1).any(0, where=x < 1); (x > 0).all(where=x > 1)
x.take([-20, 20], mode="clip"); x.take([13], mode="wrap"); x.argsort(stable=True)
np.sort(x[0, 0]).searchsorted(x, "right"); x[(x > 0).nonzero()].sum()
"""


@pytest.mark.parametrize("code", CALLS.strip().replace("\n", "; ").split("; "))
def test_as_on_an_array(code):
    array = np.random.default_rng(0).normal(size=(3, 1, 4))
    node, expected = (
        eval(code, {"x": x, "np": np}) for x in (sg.SameDiff().var("x", array), array)
    )
    assert (node.shape, node.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(node.eval(), expected, rtol=1e-6)


def test_keepdims_is_still_the_second_argument_and_results_take_names():
    x = sg.SameDiff().placeholder("x", ("rows", 3))
    assert x.sum(0, True).shape == x.max(0, True).shape == (1, 3)
    assert x.reshape(shape=(-1,)).shape == (x.size,)
    assert x.std(name="spread").name == "spread"
    assert (x.sum() / x.size).eval({x: np.full((2, 3), 5)}) == 5


def test_round_gives_floats_with_halves_to_even():
    rounded = round(sg.SameDiff().constant("x", [0.5, 1.5, np.nan])).eval()
    np.testing.assert_array_equal(rounded, np.float32([0, 2, np.nan]), strict=True)


@pytest.mark.parametrize("dtype", [None, float])
def test_filling_an_array_with_a_variable_names_the_way(dtype):
    with pytest.raises(sg.SymgraphError, match=r"np\.full.*np\.broadcast_to"):
        np.full(3, sg.SameDiff().var("x", 1.0), dtype)


def test_every_public_member_explains_its_parameters():
    for name in dir(sg.SDVariable):
        member = getattr(sg.SDVariable, name)
        if not name.startswith("_") and (callable(member) or isinstance(member, property)):
            parameters = list(inspect.signature(member).parameters)[1:] if callable(member) else []
            explained = member.__doc__.partition("Parameters")[2]
            assert all(parameter in explained for parameter in parameters), name
