"""The BatchNormalization layer against tfjs-layers."""

from functools import partial

import pytest

import symgraph as sg
from tests.systems.recordings import assert_matches, each, load

TOLERANCE = 1e-4  # how near the recordings themselves are to the formula in float64


@each(load("tfjs_batchnorm")["cases"])
@pytest.mark.parametrize("back_end", ["interpreted", "compiled"])
def test_three_steps_then_inference(case, back_end):
    sd, recorded = sg.SameDiff(), case[case["reference"]]

    def function(outputs, training):
        if back_end == "compiled":
            return sd.compile(outputs, training=training)
        return partial(sd.output, outputs=outputs, training=training)

    x = sd.placeholder("x", case["x_steps"][0].shape)
    layer = sg.BatchNormalization(**case["given"])
    y = layer(x)
    for name, value in case["config"].items():
        assert getattr(layer, name) == value
    wrt = {"x": x}
    for name in ("gamma", "beta", "moving_mean", "moving_variance"):
        variable = getattr(layer, name)
        assert (variable is None) == (case[name] is None)
        if variable is not None:
            variable.value = case[name]
            if name in ("gamma", "beta"):
                wrt[name] = variable
    slopes = dict(zip(wrt, sd.grad(list(wrt.values()), y, seed=case["w"]), strict=True))

    train = function([y, *slopes.values()], training=True)
    for number, (batch, step) in enumerate(zip(case["x_steps"], recorded["steps"], strict=True)):
        results = train({x: batch})
        expected = {y: step["y"]}
        if number == 0:
            expected |= {slope: recorded["grads"][name] for name, slope in slopes.items()}
        for name in ("moving_mean", "moving_variance"):
            state = getattr(layer, name)
            results[state.name], expected[state] = state.value, step[name]
        assert_matches(results, expected, TOLERANCE)

    results = function([y], training=False)({x: case["x_inference"]})
    assert_matches(results, {y: recorded["inference_y"]}, TOLERANCE)
