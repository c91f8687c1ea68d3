"""Exported files pass ONNX's checker, and onnxruntime reproduces their values and gradients."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from scipy import special

import symgraph as sg
from symgraph.interop.onnx.export import exporter
from tests.ops.case import Case, all_feeds
from tests.ops.test_records import RECORDS, assert_close, for_each

DATA = Path(__file__).parents[1] / "data"
MODELS = sorted([*DATA.glob("onnx_models/*.onnx"), *DATA.glob("tf_graphs/*.pb")])

REFUSED_RECORDS = """
    sd.bitwise.left_shift sd.bitwise.right_shift sd.bitwise.left_shift_cyclic
    sd.bitwise.right_shift_cyclic sd.bitwise.bits_hamming_distance sd.bitwise.bitcast
    left_shift right_shift bit_count
    sd.invert_permutation sd.math.list_diff is_in sd.image.non_max_suppression
    sd.linalg.matrix_determinant sd.linalg.logdet sd.linalg.matrix_inverse sd.linalg.cholesky
    sd.linalg.lu sd.linalg.qr sd.linalg.svd sd.linalg.solve sd.linalg.triangular_solve
    sd.linalg.lstsq cofactors inverse_or_nan pseudo_inverse
    sd.linalg.eigh sd.linalg.expm sd.linalg.pinv sd.linalg.slogdet
    matrix_function divided_differences
    sd.random.binomial binomial
"""
REFUSED = set(REFUSED_RECORDS.split())
REFUSED_BY_DTYPE = {
    "float64": """
        sd.math.tan sd.math.asin sd.math.acos sd.math.atan sd.math.atan2 sd.math.sinh sd.math.cosh
        sd.math.asinh sd.math.acosh sd.math.atanh
    """,
    "int64": "sd.math.pow",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def start_from(state, path):
    """Puts our generator's state in place of the file's draw, so that the results can agree."""
    model = onnx.load(path)
    for node in model.graph.node:
        if node.output == [state.name]:
            value = onnx.numpy_helper.from_array(state.value)
            node.CopyFrom(onnx.helper.make_node("Constant", [], [state.name], value=value))
    onnx.save(model, path)


def served(sd, path, outputs, *, draws=False):
    sg.export_onnx(sd, path, outputs)
    onnx.checker.check_model(path, full_check=True)
    if sd.graph.generator is not None and not draws:
        start_from(sd.graph.generator, path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)

    def run(feeds):
        needed = {item.name: np.array(feeds[item.name], order="C") for item in session.get_inputs()}
        names = [item.name for item in session.get_outputs()]
        return dict(zip(names, session.run(None, needed), strict=True))

    return run


def assert_reproduced(sd, run, outputs, feeds, context=""):
    actual = run(feeds)
    for name, expected in sd.output(feeds, outputs).items():
        assert_close(actual[name], np.asarray(expected), 1e-4, f"{name} {context}")


@for_each(RECORDS)
def test_each_op_matches_or_is_refused(record, path):
    sd, dtype = sg.SameDiff(), "float32" if "float32" in record.dtypes else record.dtypes[0]
    samples = [sample for sample in record.samples if sample.fits(dtype)]
    cases = [Case(sd, record, sample, dtype, named=True).define() for sample in samples]
    if record.differentiable and cases[0].has_gradient:
        cases[0].differentiate()
    outputs = [variable for case in cases for variable in (*case.outputs, *case.first)]
    if record.name in REFUSED:
        with pytest.raises(sg.UnsupportedOperationError, match="no ONNX form"):
            sg.export_onnx(sd, path, outputs)
        assert not path.exists()
        return
    run = served(sd, path, outputs)
    feeds = {variable.name: array for variable, array in all_feeds(cases).items()}
    assert_reproduced(sd, run, outputs, feeds)


@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_what_is_refused_only_in_a_wider_dtype(dtype, path):
    refused = set()
    for record in RECORDS:
        samples = [sample for sample in record.samples if sample.fits(dtype)]
        if record.name not in REFUSED and dtype in record.dtypes and samples:
            case = Case(sg.SameDiff(), record, samples[0], dtype, named=False).define()
            try:
                sg.export_onnx(case.sd, path, case.outputs)
            except sg.UnsupportedOperationError:
                refused.add(record.name)
    assert refused == set(REFUSED_BY_DTYPE[dtype].split())


SIZES = np.array([1e-310, 1e-200, 1e-9, 0.01, 0.3, 0.49, 0.51, 1.7, 4.2, 6.4, 9.5, 10.5, 26.1, 1e4])
SIGNED = np.array([*SIZES, *-SIZES, 0, 1, -1, 2, -3, 37.3, -37.3, 1e150, -1e150, np.inf, np.nan])
PROBABILITIES = np.array([*SIZES, 0, 0.29, 0.5, 0.5 + 1e-12, 0.71, 1 - 1e-15, 1, -1, np.nan])
MODERATE = SIGNED[~(abs(SIGNED) < 1e-100) & ~(abs(SIGNED) > 1e100)]


@pytest.mark.parametrize(
    ("function", "points", "absolute"),
    [
        *((f, [*SIGNED, -np.inf], 0) for f in (special.erf, special.erfc, special.log_ndtr)),
        *((f, SIGNED, 0) for f in (special.i0e, special.i1e, np.log2, np.log10)),
        (special.ndtri, PROBABILITIES, 0),
        # Near their zeros, these are differences of larger terms.
        (special.gammaln, SIGNED[abs(SIGNED) != 1e-310], 1e-14),  # SciPy overflows there
        (special.digamma, MODERATE, 1e-14),
        (lambda x: special.betaln(x, 0.25), MODERATE[MODERATE < 100], 1e-14),
        (np.logaddexp.accumulate, [-np.inf, -np.inf, -900, -901, 0, -50, 800, np.inf, np.nan], 0),
    ],
)
def test_special_functions_hold_in_their_tails(function, points, absolute, path):
    sd = sg.SameDiff()
    y = function(sd.placeholder("x", (None,), "float64"))
    with np.errstate(all="ignore"):
        expected = function(np.array(points))
    actual = served(sd, path, y)({"x": points})[y.name]
    np.testing.assert_allclose(actual, expected, rtol=3e-13, atol=absolute + 1e-307)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logarithms_of_powers_are_whole(dtype, path):
    sd, n = sg.SameDiff(), np.arange(-22.0, 23.0)
    outputs = (
        np.log2(sd.placeholder("x", n.shape, dtype)),
        np.log10(sd.placeholder("y", n.shape, dtype)),
    )
    feeds = {"x": (2**n).astype(dtype), "y": np.array([f"1e{k:.0f}" for k in n]).astype(dtype)}
    for result in served(sd, path, outputs)(feeds).values():
        np.testing.assert_array_equal(result, n)


def test_each_listed_refusal_is_a_record():
    assert not REFUSED - {record.name for record in RECORDS}


@pytest.mark.parametrize("size", [None, "boxes"])
@pytest.mark.parametrize("labels_come_first", [False, True])
def test_labels_that_share_a_size_found_from_data_are_no_input(path, size, labels_come_first):
    sd = sg.SameDiff()

    def targets():
        return [sd.placeholder(name, (size,)) for name in ("labels", "weights")]

    early = targets() if labels_come_first else None
    x = sd.placeholder("x", (None,))
    kept = x[x > 0]
    for target in early or targets():
        kept @ target  # which makes their sizes one
    outputs = [sd.identity(kept / kept.shape[0], name="y"), sd.fill(kept.shape, 1.0, name="ones")]
    for output, expected in zip(outputs, ([1, 3], [1, 1]), strict=True):
        results = served(sd, path, output)({"x": np.float32([2, -1, 6])})
        assert results[output.name].tolist() == expected


def test_a_placeholder_that_alone_tells_a_size_is_an_input(path):
    sd = sg.SameDiff()
    y = sd.fill(sd.placeholder("x", (None,)).shape, 1.0, name="y")
    assert served(sd, path, y)({"x": np.float32([5, 5])})["y"].tolist() == [1, 1]


def test_integer_totals_are_exact(path):
    sd, large = sg.SameDiff(), 2**53 + 1
    x = sd.placeholder("x", (2, None), "int64")
    run = served(sd, path, [sd.sum(x, 1, name="sum"), sd.prod(x, 1, name="product")])
    results = run({"x": np.array([[large, 1, 3], [-large, 1, 1]])})
    assert results["sum"].tolist() == [large + 4, 2 - large]
    assert results["product"].tolist() == [3 * large, -large]
    results = run({"x": np.zeros((2, 0), "int64")})
    assert (results["sum"].tolist(), results["product"].tolist()) == ([0, 0], [1, 1])


def test_a_convolutional_network_keeps_its_names_and_gradient(path):
    sd, random = sg.SameDiff(seed=0), np.random.default_rng(0)
    x = sd.placeholder("x", ("batch", 8, 8, 1))
    sd.placeholder("unused", ("batch",))
    kernel = sd.var("kernel", shape=(3, 3, 1, 4), init="he")
    hidden = sd.cnn.conv2d(x, kernel, padding="same", data_format="NHWC")
    hidden = sd.nn.relu(sg.BatchNormalization()(hidden))
    hidden = sd.cnn.max_pooling2d(hidden, 2, data_format="NHWC").reshape((-1, 64))
    logits = sd.nn.dropout(hidden, 0.25) @ sd.var("w", shape=(64, 10), init="xavier")
    y = sd.nn.softmax(logits, name="probabilities")
    outputs = [y, sd.grad(x, of=y[:, 3].sum())]
    run = served(sd, path, outputs)
    for batch in (1, 5):
        assert_reproduced(sd, run, outputs, {"x": random.random((batch, 8, 8, 1), np.float32)})
    graph = onnx.load(path).graph
    assert [item.name for item in graph.input] == ["x"]
    assert graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert {"Conv", "MaxPool", "Softmax"} <= {node.op_type for node in graph.node}
    assert {"kernel", "w"} <= {tensor.name for tensor in graph.initializer}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_reference_models(model, path):
    sd = (sg.import_onnx if model.suffix == ".onnx" else sg.import_tensorflow)(model)
    sd.unfuse_batch_norm()
    variables, random = list(sd.graph.variables.values()), np.random.default_rng(0)
    inputs = [v for v in variables if v.variable_type is sg.VariableType.PLACEHOLDER]
    used = {v for op in sd.graph.ops() for v in op.inputs}
    outputs = [v for v in variables if v.op and v not in used and v.dtype.kind == "f"]
    loss = sum(sd.math.sin(y).sum() for y in outputs)
    floats = [v for v in inputs if v.dtype.kind == "f"]
    outputs += sd.grad(floats, of=loss) if floats else []
    run = served(sd, path, outputs)
    for batch in (2, 5):
        shapes = {v: [n if isinstance(n, int) else batch for n in v.shape] for v in inputs}
        feeds = {v.name: random.uniform(0, 2, shapes[v]).astype(v.dtype) for v in inputs}
        assert_reproduced(sd, run, outputs, feeds)


def test_each_run_draws_anew_and_a_gradient_sees_the_same_draws(path):
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", ("n",))
    y = sd.identity(x * sd.random.normal(0.0, 1.0, x.shape), name="y")
    slope = sd.grad(x, of=y.sum())
    run = served(sd, path, [y, slope], draws=True)
    first, second = (run({"x": np.full(4000, 2, "float32")}) for _ in range(2))
    np.testing.assert_allclose(first["y"], 2 * first[slope.name])
    # The runtime's seed is its own, so each bound lies more than nine standard errors away.
    assert abs(np.corrcoef(first["y"], second["y"])[0, 1]) < 0.15
    assert abs(first["y"].mean()) < 0.3
    assert abs(first["y"].std() - 2) < 0.3


def test_unsigned_shifts(path):
    sd, x, count = sg.SameDiff(), np.uint64([2**64 - 1] * 4), np.uint64([0, 63, 64, 2**63])
    sd.bitwise.right_shift(*(sd.placeholder(n, (4,), "uint64") for n in "xc"), name="y")
    assert served(sd, path, ["y"])({"x": x, "c": count})["y"].tolist() == [2**64 - 1, 1, 0, 0]


def test_a_bad_label_fails_in_the_served_model(path):
    sd = sg.SameDiff()
    run = served(sd, path, sd.one_hot(sd.placeholder("labels", (None,), "int64"), 3))
    with pytest.raises(Exception, match="label is out of range"):
        run({"labels": np.array([0, -1])})


def test_one_error_lists_everything_and_keeps_the_old_file(path):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (2, 2), "float64")
    path.write_text("old")
    with pytest.raises(sg.UnsupportedOperationError, match=r"(?s)cholesky.*test_onnx_export.*atan"):
        sg.export_onnx(sd, path, sd.math.atan(sd.linalg.cholesky(x)))
    assert path.read_text() == "old"


def test_a_model_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(exporter, "MAXIMUM_BYTES", 1000)
    sd = sg.SameDiff()
    with pytest.raises(sg.UnsupportedOperationError, match="2 GB"):
        sg.export_onnx(sd, path, sd.var("w", np.ones(1000)) * 2)


def test_a_long_fourier_transform_keeps_its_precision(path):
    sd, signal = sg.SameDiff(), np.random.default_rng(0).normal(size=48_000).astype("float32")
    sd.math.rfft(sd.placeholder("x", ("time",)), name="y")
    expected = np.fft.rfft(signal.astype("float64")).view("float64").reshape(-1, 2)
    for results in served(sd, path, ["y"])({"x": signal}), sd.output({"x": signal}, ["y"]):
        np.testing.assert_allclose(results["y"], expected, 0, 1e-3)
