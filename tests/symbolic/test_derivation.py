"""The chain rule step by step, against backpropagation as it is derived by hand."""

import pytest

import symgraph as sg


@pytest.fixture
def sd():
    return sg.SameDiff()


def test_backpropagation(sd):
    x, k = sd.placeholder("X", ("n", 4)), sd.placeholder("k", ("n",), "int64")
    first, second = sd.var("W1", shape=(4, 5)), sd.var("W2", shape=(5, 3))
    hidden = sd.math.tanh(sd.identity(x @ first, name="A"), name="H")
    logits = sd.identity(hidden @ second, name="Z")
    sd.set_loss_variables(sd.loss.sparse_softmax_cross_entropy(k, logits, name="loss"))
    before = list(sd.graph.variables)
    derivation = sd.derivation(first)
    assert str(derivation).splitlines() == [
        "grad(Z) = (softmax(Z, axis=1) - one_hot(k)) / n",
        "grad(H) = grad(Z) @ W2.T",
        "grad(A) = grad(H) * (1 - H**2)",
        "grad(W1) = X.T @ grad(A)",
    ]
    assert r"X^{\top} \, \nabla_{A}" in derivation._repr_latex_()
    assert list(sd.graph.variables) == before


def test_a_variable_with_two_users_sums_their_parts(sd):
    t = sd.placeholder("t", ())
    u = sd.math.sin(t, name="u")
    v = sd.math.exp(u, name="v")
    lines = str(sd.derivation(t, of=u * v)).splitlines()
    assert lines[0] == "grad(v) = u"
    assert lines[1] == "grad(u) = v * (grad(v) + 1)"
    assert lines[2] == "grad(t) = cos(t) * grad(u)"


def test_a_long_derivation_keeps_its_ends(sd):
    h = t = sd.placeholder("t", ())
    for layer in range(50):
        h = sd.math.sin(h, name=f"h{layer}")
    lines = str(sd.derivation(t, of=2 * h)).splitlines()
    assert (lines[0], lines[-2]) == ("grad(h49) = 2", "(11 more steps)")
    assert lines[-1] == "grad(t) = cos(t) * grad(h0)"


def test_refusals(sd):
    x, y = sd.placeholder("x", (3,)), sd.placeholder("y", ())
    with pytest.raises(sg.GraphError, match="does not depend on 'x'"):
        sd.derivation(x, of=y * 2)
    with pytest.raises(sg.SymgraphError, match=r"'twice'.* is not a scalar"):
        sd.derivation(x, of=sd.identity(x * 2, name="twice"))


def test_dropout_is_a_mask(sd):
    x = sd.placeholder("x", (3,))
    steps = sd.derivation(x, of=(sd.nn.dropout(x, 0.25, training=True, name="d") ** 2).sum())
    mask = "dropout(ones(3), random_state, rate=0.25, stream=0)"
    assert str(steps).splitlines() == ["grad(d) = 2 * d", f"grad(x) = grad(d) * {mask}"]


def test_no_index_has_the_name_of_a_gradient(sd):
    x, w = sd.placeholder("x", ("n", 2, 9)), sd.placeholder("w", (3, 2, 4))
    steps = sd.derivation(w, of=(sd.cnn.conv1d(x, w, name="c") ** 2).sum())
    assert "grad(c)[" in str(steps)
    assert ", c," not in str(steps)
