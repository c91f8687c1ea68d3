"""Large models are updated in place, and keep every promise that small ones do."""

import copy
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import symgraph as sg
from symgraph.training import step

UPDATERS = [
    *(sg.Nesterovs, sg.Adam, sg.AdaMax, sg.Nadam, sg.AMSGrad),
    *(sg.AdaBelief, sg.AdaGrad, sg.AdaDelta, sg.RmsProp),
]
OPTIONS = {"l1": 0.01, "l2": 0.02, "weight_decay": 0.1, "clip_value": 0.5, "clip_norm": 2.0}
X = np.random.default_rng(1).normal(size=(5, 37))


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(step, "_LARGE_VARIABLE", 100)
    monkeypatch.setattr(step, "_LARGE_MODEL", 100)


def model(updater=None, dtype="float64", **options):
    """The gradient of `gate` is the variable `u` itself, and the reverse."""
    sd, generator = sg.SameDiff(), np.random.default_rng(0)
    x = sd.placeholder("x", ("batch", 37), dtype)
    shapes = {"w": (37, 131), "b": (131,), "u": (131, 3), "gate": (131, 3), "c": (3,)}
    w, b, u, gate, c = (
        sd.var(name, generator.normal(0, 0.2, shape).astype(dtype))
        for name, shape in shapes.items()
    )
    y = sd.math.tanh(x @ w + b).sum(0) @ sd.constant("mix", np.ones((131, 3), dtype)) + c
    sd.set_loss_variables((y * y).mean() / 100 + (u * gate).sum())
    sd.set_training_config(sg.TrainingConfig(updater or sg.Adam(0.01), **options))
    return sd


def fit(sd, steps=1, x=X, **options):
    return sd.fit([{"x": x}] * steps, progress=False, **options)


def held(sd):
    return sd.trainer.snapshot()[1] | {v.name: v.array for v in sd.variables if v.array is not None}


def address(sd):
    return sd["w"].array.ctypes.data


def assert_same(found, expected, **tolerances):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], **{"rtol": 0} | tolerances)


@pytest.mark.parametrize(
    ("updater", "options"),
    [*((updater, {}) for updater in UPDATERS), (sg.Adam, OPTIONS), (sg.AdaDelta, OPTIONS)],
)
def test_it_takes_the_steps_of_the_interpreter(updater, options):
    sd, expected = model(updater(0.01), **options), model(updater(0.01), **options)
    fit(sd)
    place = address(sd)
    fit(sd, 3)
    assert address(sd) == place
    fit(expected, 4, compiled=False)
    assert_same(held(sd), held(expected), rtol=1e-7, atol=1e-12)


def test_what_is_held_never_changes():
    sd = model()
    remembered = weakref.ref(sd["w"].array)
    fit(sd)
    assert remembered() is None
    for take in (held, lambda sd: {name: array[...] for name, array in held(sd).items()}):
        arrays = take(sd)
        before = copy.deepcopy(arrays)
        fit(sd, 2)
        assert_same(arrays, before)
    remembered = weakref.ref(sd["w"].array)
    fit(sd)
    assert remembered() is None


def test_copies_go_on_alone_and_exactly(tmp_path):
    sd = model(dtype="float32")
    fit(sd, 2)
    sd.save(tmp_path / "model.sg")
    twins = [sd.dup(), copy.deepcopy(sd), sg.SameDiff.load(tmp_path / "model.sg")]
    fit(sd, 2)
    for twin in twins:
        fit(twin, 2)
        assert_same(held(twin), held(sd))


def scaled_sum(updater):
    """The gradient of every weight is the sum of `x`."""
    sd = sg.SameDiff()
    w = sd.var("w", np.zeros(300, np.float32))
    sd.set_loss_variables((sd.placeholder("x", ("batch", 1)) * w).sum())
    sd.set_training_config(sg.TrainingConfig(updater))
    return sd


@pytest.mark.parametrize(
    ("gradient", "rate"),
    [(np.nan, 0.1), (1e30, 0.1), (1.0, 1e39)],
    ids=["gradient", "square", "rate"],
)
def test_a_step_that_fails_changes_nothing(gradient, rate):
    sd = scaled_sum(sg.Adam(0.1))
    fit(sd, 2, [[1.0]])
    before = copy.deepcopy(held(sd))
    sd.set_training_config(sg.TrainingConfig(sg.Adam(rate)))
    with pytest.raises(sg.NonFiniteError, match="loss is nan" if gradient != gradient else "'w'"):
        fit(sd, 1, [[gradient]])
    assert_same(held(sd), before)
    assert sd.trainer.iteration == 2


def test_values_that_outgrow_the_safe_ranges_go_on_until_they_overflow():
    sd = scaled_sum(sg.Nesterovs(1.0, momentum=0.5))
    fit(sd, 1, [[2.0**60]])
    np.testing.assert_array_equal(sd["w"].value, -1.5 * 2.0**60)
    fit(sd, 1, [[0.0]])
    np.testing.assert_array_equal(sd["w"].value, -1.75 * 2.0**60)

    # A small gradient and a fair rate, but the decay multiplies each weight by -999.
    sd = scaled_sum(sg.Adam(1000.0))
    sd.set_training_config(sg.TrainingConfig(sg.Adam(1000.0), weight_decay=1.0))
    with pytest.raises(sg.NonFiniteError, match="'w'"):
        fit(sd, 20, [[1e-6]])
    assert sd.trainer.iteration == 12 and np.isfinite(sd["w"].value).all()


def test_an_epsilon_that_rounds_to_zero_is_not_trusted():
    sd = scaled_sum(sg.Adam(0.1, epsilon=1e-60))
    with pytest.raises(sg.NonFiniteError, match="'w'"):
        fit(sd, 1, [[0.0]])
    assert not sd["w"].value.any()


def test_a_bad_index_changes_nothing():
    sd = sg.SameDiff()
    table, x = sd.var("w", np.ones((50, 4))), sd.placeholder("x", ("batch",), "int64")
    sd.set_loss_variables(table[x].sum())
    sd.set_training_config(sg.TrainingConfig(sg.Nesterovs(1.0, momentum=0.0)))
    fit(sd, 1, [3])
    with pytest.raises(sg.SymgraphError, match="50"):
        fit(sd, 1, [3, 50])
    fit(sd, 1, [3, 4, 4])
    np.testing.assert_array_equal(sd["w"].value[2:6, 0], [1, -1, -1, 1])


def test_a_failed_redefinition_takes_its_steps_back():
    sd = model()
    fit(sd, 2)
    before = copy.deepcopy(held(sd))
    with pytest.raises(ZeroDivisionError), sd.redefining():
        fit(sd, 2)
        raise ZeroDivisionError
    assert_same(held(sd), before)
    assert sd.trainer.iteration == 2


def test_other_threads_see_only_whole_steps():
    sd = sg.SameDiff()
    a, b = (sd.var(name, np.zeros(100_000)) for name in "ab")
    sd.set_loss_variables(a.sum() + b.sum())
    sd.set_training_config(sg.TrainingConfig(sg.Nesterovs(1.0, momentum=0.0)))
    difference = sd.math.abs(a - b[::-1]).max()
    trainer = threading.Thread(target=sd.fit, args=([{}] * 150,), kwargs={"progress": False})
    trainer.start()
    while trainer.is_alive():
        assert np.ptp(a.value) == 0 and difference.eval() == 0
    assert (b.value == -150).all()


def test_adam_needs_little_beyond_its_moments_and_the_gradients():
    sd = sg.SameDiff(seed=0)
    y = sd.placeholder("x", ("batch", 512))
    for _ in range(8):
        y = sd.math.tanh(y @ sd.var(None, shape=(512, 512), init="xavier"))
    sd.set_loss_variables(y.sum())
    sd.set_training_config(sg.TrainingConfig(sg.Adam()))
    fit(twin := sd.dup(), 1, np.ones((2, 512)))  # it imports and compiles what both need
    tracemalloc.start()
    try:
        fit(sd, 3, np.ones((2, 512)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert twin.trainer.iteration == 1
    assert peak < 4.7 * 8 * 512 * 512 * 4  # the weights count too, as they are copied once


@pytest.mark.parametrize("sorts", [False, True], ids=["native", "partly in NumPy"])
def test_batches_that_grow_and_shrink(sorts):
    def trained(compiled):
        sd, generator = sg.SameDiff(seed=0), np.random.default_rng(0)
        y = sd.placeholder("x", ("batch", 150), "float64")
        for name in "uvw":
            y = sd.math.tanh(y @ sd.var(name, generator.normal(0, 0.1, (150, 150))).T)
        sd.set_loss_variables((sd.sort(y) if sorts else y)[:, :9].mean())
        sd.set_training_config(sg.TrainingConfig(sg.Adam(0.01), clip_norm=0.01))
        batches = [{"x": generator.normal(size=(rows, 150))} for rows in (3, 900, 3, 1, 900)]
        sd.fit(batches, compiled=compiled, progress=False)
        return held(sd)

    assert_same(trained(True), trained(False), rtol=1e-6, atol=1e-10)


def test_compiled_functions_follow_the_weights():
    sd = model()
    product = sd["x"] @ sd["w"]
    function = sd.compile([product])
    for _ in range(4):
        fit(sd)
        for _ in range(3):  # often enough for it to pack the weights
            np.testing.assert_allclose(function({"x": X})[product.name], X @ sd["w"].value)


def test_groups_and_accumulation_update_in_place_as_the_interpreter_does():
    groups = {"w": {"rate_scale": 0.5, "weight_decay": 0}, "u": {"l1": 0.3}}
    native, plain = (model(groups=groups, accumulate=2, **OPTIONS) for _ in range(2))
    for sd in (native, plain):
        sd.set_loss_variables(sd.math.tanh(sd["x"] @ sd["w"] @ sd["u"]).mean())
        fit(sd, 5, compiled=sd is native)
    [(_, function)] = native.trainer._accumulations.values()
    assert function._updates
    for name in ("w", "u"):
        np.testing.assert_allclose(native[name].value, plain[name].value, atol=1e-12)
