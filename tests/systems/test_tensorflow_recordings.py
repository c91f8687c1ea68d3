"""Fused batch norm and moments against TensorFlow."""

import numpy as np
import pytest

import symgraph as sg
from symgraph.ops import FusedBatchNorm
from tests.systems.recordings import assert_matches, each, load, placeholders

FUSED, MOMENTS = load("tf_fused_batch_norm"), load("tf_moments")
FUSED_CASES = {case["name"].partition("_")[0]: case for case in FUSED["cases"]}
EDGES = {case["name"]: case for case in MOMENTS["edge_cases"]}


def define(sd, case):
    """The op's outputs, the feeds, and the share of the batch in TensorFlow's statistics."""
    attributes = FUSED["defaults"] | case["attrs"]
    is_training = attributes["is_training"]
    names = ["x", "scale", "offset"] + ([] if is_training else ["mean", "variance"])
    inputs, feeds = placeholders(sd, **{name: case["inputs"][name] for name in names})
    op = FusedBatchNorm(
        *inputs,
        data_format=int(attributes["data_format"].startswith("NC")),
        is_training=is_training,
        epsilon=attributes["epsilon"],
    )
    op.addDArgument(inputs[0].dtype, "float32")
    return op.outputVariables(), feeds, attributes["exponential_avg_factor"] if is_training else 1


@each([case for case in FUSED["cases"] if case["outputs"]])
def test_fused_batch_norm(case, run):
    sd = sg.SameDiff()
    (y, mean, variance), feeds, share = define(sd, case)
    is_half = y.dtype == np.float16
    results = run(sd, feeds, [y, mean, variance])
    if share != 1:
        for variable, old in ((mean, "mean"), (variance, "variance")):
            blended = (1 - share) * case["inputs"][old] + share * results[variable.name]
            results[variable.name] = blended
    recorded = case["outputs"]
    assert_matches(results, {y: recorded["y"]}, 5e-3 if is_half else 2e-5)
    assert_matches(
        results, {mean: recorded["batch_mean"], variance: recorded["batch_variance"]}, 2e-5
    )

    sd.unfuse_batch_norm()
    expected = dict(
        zip(sd.grad(list(case["grads"]), y, seed=case["w"]), case["grads"].values(), strict=True)
    )
    expected[y] = recorded["y"]
    assert_matches(run(sd, feeds, list(expected)), expected, 5e-3 if is_half else 4e-5)


@pytest.mark.parametrize(("number", "message"), [("30", "each channel"), ("32", "rank 4 or 5")])
def test_refuses_what_tensorflow_refuses(number, message):
    with pytest.raises(sg.ShapeError, match=message):
        define(sg.SameDiff(), FUSED_CASES[number])


@pytest.mark.parametrize("number", ["29", "31"])
def test_runs_what_only_tensorflows_signature_refuses(number, run):
    """Version 1 has no float16 kernel, and blending needs statistics. Neither limit exists here."""
    case, sd = FUSED_CASES[number], sg.SameDiff()
    (y, _, _), feeds, _ = define(sd, case)
    x = feeds["x"].astype(np.float64)
    spread = np.sqrt(x.var((0, 1, 2)) + case["attrs"]["epsilon"])
    expected = (x - x.mean((0, 1, 2))) / spread * feeds["scale"] + feeds["offset"]
    tolerance = 2e-3 if y.dtype == np.float16 else 2e-5
    assert_matches(run(sd, feeds, [y]), {y: expected.astype(y.dtype)}, tolerance)


def tolerance_for(array):
    return 2e-5 if array.dtype == np.float32 else 1e-12


def split_shift(case):
    """The shift as the ops take it, a number, and the rest: a tensor that the test subtracts."""
    shift = case["shift"]
    if shift is None:
        return 0.0, 0
    return (0.0, shift) if shift.ndim else (float(shift), 0)


def objective(case, mean, variance):
    return (mean * case["w_mean"] + variance * case["w_variance"]).sum()


@each(MOMENTS["cases"])
def test_moments_directly_and_from_sufficient_statistics(case, run):
    sd = sg.SameDiff()
    [x], feeds = placeholders(sd, x=case["x"])
    shift, tensor = split_shift(case)
    statistics = sd.math.sufficient_statistics(x - tensor, case["axes"], shift, case["keepdims"])
    mean, variance = sd.math.normalize_moments(*statistics, shift)
    mean = mean + tensor
    expected, names = {}, ("counts", "mean_ss", "variance_ss")
    for recorded, pair in (
        (case["normalize_moments"], (mean, variance)),
        (case["moments"], sd.math.moments(x, case["axes"], case["keepdims"])),
    ):
        expected |= {pair[0]: recorded["mean"], pair[1]: recorded["variance"]}
        expected[sd.grad(x, objective(case, *pair))] = recorded["grad_x"]
    slopes = sd.grad(statistics, objective(case, mean, variance))
    for name, statistic, slope in zip(names, statistics, slopes, strict=True):
        expected[statistic] = case["sufficient_statistics"][name]
        expected[slope] = case["normalize_moments"]["grads"][name]
    assert_matches(run(sd, feeds, list(expected)), expected, tolerance_for(case["x"]))


@each(MOMENTS["edge_cases"])
def test_normalize_moments_neither_clamps_nor_guards(case, run):
    sd = sg.SameDiff()
    inputs, feeds = placeholders(sd, **{k: case[k] for k in ("counts", "mean_ss", "variance_ss")})
    mean, variance = sd.math.normalize_moments(*inputs, split_shift(case)[0])
    results = run(sd, feeds, [mean, variance])
    assert_matches(results, {mean: case["mean"]}, 2e-6)
    if case["name"] == "cancellation_no_shift":  # the recorded variance is rounding noise
        noise = 4 * np.spacing(case["mean"] ** 2)
        assert np.all(np.abs(results[variance.name] - case["variance"]) <= noise)
    else:
        assert_matches(results, {variance: case["variance"]}, 2e-6)


def test_a_shift_or_moments_avoids_cancellation(run):
    case, sd = EDGES["cancellation_shift"], sg.SameDiff()
    [x], feeds = placeholders(sd, x=case["x"])
    shift = float(case["shift"])
    statistics = sd.math.sufficient_statistics(x, case["axes"], shift)
    variances = sd.math.normalize_moments(*statistics, shift)[1], sd.math.moments(x, 0)[1]
    for result in run(sd, feeds, variances).values():
        np.testing.assert_allclose(result, case["x"].astype(np.float64).var(0), rtol=1e-5)
