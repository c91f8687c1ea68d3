"""Updaters, schedules and initialisers against their formulas."""

import numpy as np
import pytest

import symgraph as sg

START, TARGET = np.array([1.5, -2.0, 0.3]), np.array([0.5, 1.0, 0.25])
NAMES = "Sgd Nesterovs Adam AdaMax Nadam AMSGrad AdaBelief AdaGrad AdaDelta RmsProp".split()  # noqa: SIM905
OPTIONS = {"Sgd": (), "Nesterovs": (0.8,), "AdaGrad": (1e-3,)}
OPTIONS |= {"AdaDelta": (0.6, 1e-3), "RmsProp": (0.6, 1e-3)}


def reference(name, rate):
    w, m, v, extra, a, b, e = START, 0, 0, 0, 0.8, 0.6, 1e-3
    for t in range(1, 11):
        g = 2 * (w - TARGET)
        if name == "Sgd":
            w = w - rate * g
        elif name == "Nesterovs":
            previous, m = m, a * m - rate * g
            w = w - a * previous + (1 + a) * m
        elif name == "AdaGrad":
            v = v + g**2
            w = w - rate * g / (v**0.5 + e)
        elif name == "AdaDelta":
            v = b * v + (1 - b) * g**2
            change = (extra + e) ** 0.5 / (v + e) ** 0.5 * g
            w, extra = w - rate * change, b * extra + (1 - b) * change**2
        else:
            m = a * m + (1 - a) * g
            v = (
                b * v + (1 - b) * (g - m) ** 2 + e
                if name == "AdaBelief"
                else b * v + (1 - b) * g**2
            )
            top, bottom = m / (1 - a**t), (v / (1 - b**t)) ** 0.5
            if name == "AdaMax":
                bottom = extra = np.maximum(b * extra, abs(g))
            elif name == "AMSGrad":
                extra = np.maximum(extra, v)
                bottom = (extra / (1 - b**t)) ** 0.5
            elif name == "Nadam":
                top = a * m / (1 - a ** (t + 1)) + (1 - a) * g / (1 - a**t)
            elif name == "RmsProp":
                top, bottom = g, v**0.5
            w = w - rate * top / (bottom + e)
    return w


def bowl(updater, **options):
    sd = sg.SameDiff()
    sd.set_loss_variables((sd.var("w", START) - TARGET) ** 2)
    sd.set_training_config(sg.TrainingConfig(updater, **options))
    return sd


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_ten_steps(name, compiled):
    sd = bowl(getattr(sg, name)(0.2, *OPTIONS.get(name, (0.8, 0.6, 1e-3))))
    sd.fit({}, 10, compiled=compiled)
    np.testing.assert_allclose(sd["w"].value, reference(name, 0.2), rtol=1e-10)


@pytest.mark.parametrize("compiled", [False, True])
def test_clipping_then_penalties_then_decay(compiled):
    sd = bowl(sg.AdaGrad(0.1, 1), l1=0.2, l2=0.3, weight_decay=0.4, clip_value=3, clip_norm=2)
    unused = sd.var("unused", 1.0)
    sd.fit({}, compiled=compiled)
    g = np.clip(2 * (START - TARGET), -3, 3)
    g = 2 * g / np.linalg.norm(g) + 0.2 * np.sign(START) + 0.3 * START
    np.testing.assert_allclose(sd["w"].value, START - 0.1 * g / (abs(g) + 1) - 0.04 * START)
    assert unused.value == 1


@pytest.mark.parametrize("compiled", [False, True])
def test_clipping_a_gradient_whose_square_overflows(compiled):
    sd = sg.SameDiff()
    sd.set_loss_variables(sd.var("w", np.zeros(2)) * np.array([3e200, 4e200]))
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(1), clip_norm=1))
    sd.fit({}, compiled=compiled)
    np.testing.assert_allclose(sd["w"].value, [-0.6, -0.8])


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (sg.FixedSchedule(2), [2, 2, 2]),
        (sg.ExponentialSchedule(2, 0.5), [2, 1, 0.5]),
        (sg.InverseSchedule(1, 1, 2), [1, 1 / 4, 1 / 9]),
        (sg.StepSchedule(1, 0.1, 2), [1, 1, 0.1, 0.1, 0.01]),
        (sg.SigmoidSchedule(4, -np.log(3), 1), [3, 2, 1]),
        (sg.PolySchedule(4, 2, 2), [4, 1, 0, 0]),
        (sg.MapSchedule({2: 5, 0: 1}), [1, 1, 5, 5]),
        (sg.RampSchedule(sg.FixedSchedule(2), 2), [1, 2, 2]),
        (sg.CycleSchedule(1, 3, 8, 0.5, 1 / 16), [1, 2, 3, 2, 1, 1 / 2, 1 / 4, 1 / 8, 1]),
    ],
)
def test_schedules(schedule, rates):
    assert [schedule(time, 0) for time in range(len(rates))] == pytest.approx(rates)
    assert bowl(sg.Sgd(schedule)).dup().trainer.config.updater.learning_rate == schedule


@pytest.mark.parametrize(("by", "moved"), [("epoch", 3), ("iteration", 1.875)])
def test_a_new_rate_needs_no_new_plan(by, moved):
    sd = sg.SameDiff()
    sd.set_loss_variables(sd.var("w", 0.0))
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(sg.ExponentialSchedule(1, 0.5, by=by))))
    sd.fit([{}, {}], 2, compiled=False)
    plan = sd.trainer._step.checked({})[0].plan
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(10)))
    sd.fit({}, compiled=False)
    assert sd["w"].value == -moved - 10
    assert sd.trainer._step.checked({})[0].plan is plan


@pytest.mark.parametrize(
    ("init", "variance"),
    [
        *((f"xavier{end}", 2 / 900) for end in ("", "_uniform")),
        *((f"he{end}", 2 / 180) for end in ("", "_uniform")),
        *((f"lecun{end}", 1 / 180) for end in ("", "_uniform")),
        (sg.VarianceScaling(3, "fan_out", "truncated_normal"), 3 / 720),
        (sg.Uniform(-1, 1), 1 / 3),
        (sg.Normal(0, 2), 4),
    ],
)
def test_initial_variance(init, variance):
    value = sg.SameDiff(0).var("w", shape=(3, 3, 20, 80), init=init).value
    assert np.mean(value**2) == pytest.approx(variance, rel=0.04)


def test_identity():
    assert (sg.SameDiff().var("w", shape=(3, 3), init="identity").value == np.eye(3)).all()
