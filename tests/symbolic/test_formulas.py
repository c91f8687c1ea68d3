"""Formulas against the textbook's, written out by hand."""

from pathlib import Path

import numpy as np
import pytest

import symgraph as sg
from tests.ops.case import Case
from tests.ops.test_records import RECORDS


@pytest.fixture
def sd():
    return sg.SameDiff()


@pytest.mark.parametrize(("size", "written"), [(4, "4"), ("n", "n"), (None, "n")])
def test_cross_entropy_gradients(sd, size, written):
    z = sd.placeholder("z", (size, 3))
    y, k = sd.placeholder("y", z.shape), sd.placeholder("k", z.shape[:1], "int64")
    dense = sd.grad(z, of=sd.loss.softmax_cross_entropy(y, z))
    sparse = sd.grad(z, of=sd.loss.sparse_softmax_cross_entropy(k, z))
    p = "softmax(z, axis=1)"
    assert str(dense) == f"grad(z) = (sum(y, axis=1)[:, None] * {p} - y) / {written}"
    assert str(sparse) == f"grad(z) = ({p} - one_hot(k)) / {written}"


def test_batch_norm_gradients(sd):
    x, g = sd.placeholder("x", ("n", 3)), sd.placeholder("g", ("n", 3))
    gamma, beta = sd.var("gamma", shape=(3,)), sd.var("beta", shape=(3,))
    slope = sd.grad(x, of=sd.nn.batch_norm(x, *sd.math.moments(x, 0), gamma, beta), seed=g)
    assert str(slope).splitlines() == [
        "grad(x) = gamma * (g - mean(g, axis=0) - mean(g * x_hat, axis=0) * x_hat) / sigma",
        "where x_hat = (x - mean(x, axis=0)) / sigma",
        "      sigma = sqrt(var(x, axis=0) + 0.001)",
    ]
    lines = str(sd.grad(x, of=sg.BatchNormalization(name="bn")(x), seed=g)).splitlines()
    assert len(lines) == 4
    assert lines[0].endswith("* x_hat) / sigma  in training")
    assert lines[1].endswith("'bn/gamma' * g / sqrt('bn/moving_variance' + 0.001)  in inference")


def test_readme_formula(sd):
    x, labels = sd.placeholder("x", ("batch", 64)), sd.placeholder("labels", ("batch",), "int64")
    w = sd.var("w", shape=(64, 10))
    slope = sd.grad(w, of=sd.loss.sparse_softmax_cross_entropy(labels, x @ w))
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    assert f"```math\n{slope.to_latex()}\n```" in readme


def test_noise_goes_and_meaning_stays(sd):
    x, y, m = sd.placeholder("x", (3,)), sd.placeholder("y", (3,)), sd.placeholder("m", (2, 3))
    negated = -x
    expected = {
        -negated * 1 + (+y).cast_to("float64"): "x + y",
        x.reshape((1, 3)) * m: "x * m",
        x - (y - m): "x + m - y",
        negated**2: "x**2",
        sd.math.sqrt(x * x): "sqrt(x**2)",
        x * (1 - 1e-7): "0.9999999 * x",
        x.cast_to("int32"): "cast(x, dtype='int32')",
        sd.broadcast_to(x, (2, 3)).sum(0): "2 * x",
        sd.broadcast_to(x, (2, 3)): "x * ones((2, 3))",
        m.sum(0, keepdims=True).sum(1): "sum(m) * ones(1)",
        x[:, None] * y: "outer(x, y)",
        x[:, None] - x[None, :]: "x[:, None] - x",
        m[1:, ::-1]: "m[1:, ::-1]",
        sd.nn.softmax(m, 0): "softmax(m, axis=0)",
        sd.math.exp(x) + sd.math.exp(x): "2 * exp(x)",
        sd.where(x > 0, sd.math.log(x), 0): "where(x > 0, log(x), 0)",
    }
    assert list(map(str, expected)) == list(expected.values())


def test_given_names_survive_saving(sd, tmp_path):
    x = sd.placeholder("t1", (3,))
    with sd.name_scope("block"):
        shared = sd.math.exp(x, name="h") + x
    sd.math.tanh(shared / abs(shared), name="y")
    sd.save(tmp_path / "model")
    for graph in (sd, sg.SameDiff.load(tmp_path / "model")):
        assert str(graph["y"]) == "y = tanh(t2 / abs(t2))\nwhere t2 = 'block/h' + t1"
    assert repr(sd["y"]) == "<ARRAY 'y': float32[3]>"


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("<script>", r"{\lt}script{\gt}"),
        ("a_b^c%", r"a\_b\hat{\ }c\%"),
        ('"x\\N', r'\text{"}x{\backslash}N'),
        ("$", r"\$"),
        ("}", r"{\rbrace}"),
        ("a\nb", r"a{\backslash}nb"),
    ],
)
def test_names_stay_text(sd, name, written):
    y = sd.placeholder(name, ()) + 1
    assert y._repr_latex_() == rf"$\displaystyle \mathrm{{{written}}} + 1$"
    assert str(y) == f"{name!r} + 1"


def test_long_formulas_are_cut(sd):
    doubled = chain = x = sd.placeholder("x", ())
    for _ in range(60):
        doubled = doubled + sd.math.sin(doubled)
    for _ in range(3000):
        chain = chain + x
    assert len(str(doubled).splitlines()) == 22
    assert "cut at 20 definitions" in doubled.to_latex()
    assert "cut at 300 ops" in str(chain)
    assert len(str(chain)) < 1500
    assert str(sd.concat([x.reshape((1,))] * 100, 0)).count("...") == 1


def test_users_op_is_a_named_function(sd):
    class Scaled(sg.DynamicCustomOp):
        def calculateOutputDataTypes(self, dtypes):
            return dtypes

        def calculateOutputShape(self, shapes):
            return shapes

    x = sd.constant("x", np.ones(2))
    assert str(Scaled([x], tArgs=[0.5]).outputVariable()) == "Scaled(x, tArgs=(0.5,))"


def test_every_op_displays():
    for record in RECORDS:
        dtype = record.dtypes[0]
        sample = next(sample for sample in record.samples if sample.fits(dtype))
        for output in Case(sg.SameDiff(), record, sample, dtype, named=True).define().outputs:
            latex = output.to_latex()
            assert latex.count("{") == latex.count("}"), record.name
            assert str(output), record.name


def test_guards_against_overflow_do_not_show(sd):
    x, w = sd.placeholder("x", (3,)), sd.placeholder("w", (3,))
    swish = sd.grad(x, of=sd.nn.swish(x).sum())
    assert str(swish) == "grad(x) = s * (x * (1 - s) + 1)\nwhere s = sigmoid(x)"
    mixture = sd.math.log((sd.nn.softmax(x) * w).sum())
    for loss in (sd.nn.gelu(x).sum(), sd.standard_deviation(x), mixture):
        assert not {"<", ">", "!"} & set(str(sd.grad(x, of=loss)))
    clipped = sd.where(x > 40, 40, x * x)  # A user's own limit stays.
    assert "x <= 40" in str(sd.grad(x, of=clipped.sum()))


def test_a_dropout_mask_stays_whole(sd):
    x = sd.placeholder("x", (3,))
    [line] = str(sd.grad(x, of=sd.nn.dropout(x, 0.5, training=True).sum())).splitlines()
    assert "random_bits(" in line


def test_slices_of_a_named_axis_assume_that_it_is_long_enough(sd):
    x = sd.placeholder("x", ("n",))
    assert str(x[2:] - x[:-2]) == "x[2:] - x[:-2]\ngiven n >= 2"
    assert x[2:].to_latex().endswith("n \\ge 2\n\\end{aligned}")
    module = {}
    exec(x[-2::-1].to_python(), module)
    for n in range(4):
        assert module["formula"](np.arange(n)).tolist() == list(range(n))[-2::-1]
