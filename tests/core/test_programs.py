"""Passes work on programs, apart from the user's graph."""

import gc
import threading
import weakref

import numpy as np
import pytest

import symgraph as sg
from tests.snapshots import unchanged

X = np.array([[0.5, -1.0, 2.0], [1.0, 0.0, 3.0]], "float32")


class Watched(sg.Composite):
    """Its decomposition runs while a plan is made."""

    watch = staticmethod(lambda sd: None)

    def decompose(self, x):
        y = self.sd.math.tanh(x) * self.sd.constant(None, np.float32([1, 2, 3]))
        self.watch(self.sd)
        return [y]


def watched_model():
    sd = sg.SameDiff(seed=0)
    x, w = sd.placeholder("x", ("n", 3)), sd.var("w", np.ones(3, "float32"))
    sd.set_loss_variables(Watched([x * w]).outputVariable("y").sum(name="loss"))
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0.0)))
    return sd


@pytest.mark.parametrize(
    "call",
    [
        lambda sd: sd.output({"x": X}, "loss"),
        lambda sd: sd.compile(["loss"])({"x": X}),
        lambda sd: sd.calculate_gradients({"x": X}),
        lambda sd: sd.fit({"x": X}, compiled=False),
        lambda sd: sd.profile({"x": X}, "loss"),
    ],
)
def test_the_graph_is_untouched_even_while_a_plan_is_made(call, monkeypatch):
    sd, seen = watched_model(), []
    before = list(sd.variables)
    monkeypatch.setattr(Watched, "watch", staticmethod(lambda sd: seen.append(sd.variables)))
    with unchanged(sd):
        call(sd)
    assert seen and all(variables == before for variables in seen)


def test_a_call_does_not_wait_for_a_thread_that_plans_another_graph(monkeypatch):
    slow, other = watched_model(), watched_model()
    function = other.compile(["loss"])
    expected = function({"x": X})
    has_begun, may_end = threading.Event(), threading.Event()

    def stall(sd):
        if sd is slow:
            has_begun.set()
            assert may_end.wait(60)

    monkeypatch.setattr(Watched, "watch", staticmethod(stall))
    planner = threading.Thread(target=slow.output, args=({"x": X}, "loss"))
    planner.start()
    try:
        assert has_begun.wait(60)
        assert function({"x": X}) == expected
        assert (other["loss"] * 2).eval({"x": X}) == pytest.approx(2 * expected["loss"])
        assert planner.is_alive()
    finally:
        may_end.set()
        planner.join()


def test_a_rule_may_use_the_graphs_own_variables(run):
    sd = sg.SameDiff()
    x, gain = sd.var("x", np.array([1.0, 2.0])), sd.var("gain", np.array(3.0))
    doubled = gain * 2

    class Steeper(sg.Composite):
        def decompose(self, x):
            return [+x]

        def doDiff(self, grads):
            return [grads[0] * sd.math.abs(doubled) * sd["gain"]]

    sd.set_loss_variables(Steeper([x]).outputVariable().sum())
    assert sd.calculate_gradients({}, x)["x"].tolist() == [18, 18]
    assert run(sd, {}, [sd.grad(x)])["x-grad"].tolist() == [18, 18]


def test_a_decomposition_may_use_only_its_inputs():
    sd = sg.SameDiff()
    x, hidden = sd.var("x", np.ones(2)), sd.var("hidden", np.ones(2))

    class Sly(sg.Composite):
        def decompose(self, x):
            return [x * hidden]

    with unchanged(sd), pytest.raises(sg.OpContractError, match="'hidden': pass it as an input"):
        Sly([x]).outputVariable()


def test_a_size_that_only_a_removed_op_fixed_is_free_again(run):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n", "d"))
    x @ sd.var("w", np.ones(2, "float32"))
    centred = x - x.mean(0)
    assert centred.shape == ("n", 2)
    with sd.redefining():
        y = centred @ sd.var("w", np.float32([1, 2, 3]))
    assert centred.shape == ("n", 3)
    np.testing.assert_allclose(run(sd, {x: X}, [y])[y.name], (X - X.mean(0)) @ [1, 2, 3])


@pytest.mark.parametrize("keeper", ["op", "gradient"])
def test_a_size_that_something_else_relies_on_stays_fixed(keeper):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n", "d"))
    x @ sd.var("w", np.ones(2, "float32"))
    if keeper == "op":
        x @ sd.var("v", np.ones(2, "float32"))
    else:
        sd.grad(x, of=(x * np.float32([1, 2])).sum())
    with pytest.raises(sg.ShapeError, match="2 must equal 3"), sd.redefining():
        x @ sd.var("w", np.ones(3, "float32"))


def test_constants_are_not_folded_past_a_failed_condition():
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n",))
    c = sd.constant("c", [1.0, 2.0]).reshape((x.shape[0],))
    x @ sd.constant("k", np.ones(3))
    with pytest.raises(sg.ShapeError, match="reshape"):
        c.eval()


@pytest.mark.parametrize("length", [2, 3])
def test_a_comparison_of_sizes_is_decided_by_each_run(run, length):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n",))
    n, values = x.shape[0], np.arange(1.0, length + 1)
    ys = [sd.if_cond(n == 2, lambda: +x, lambda: -x), sd.where(n % 2 != 0, -x, x)]
    for result in run(sd, {x: values}, ys).values():
        assert result.tolist() == (values if length == 2 else -values).tolist()
    assert x.shape != (2,) and not n == 2  # noqa: SIM201


def test_a_copy_with_a_loop_does_not_keep_its_source_alive():
    sd = sg.SameDiff()
    sd.scan(lambda total, item: (total + item / 3, None), 0.0, sd.placeholder("x", (3,)), name="y")
    twin, source = sd.dup(), weakref.ref(sd.graph)
    del sd
    gc.collect()
    assert source() is None
    assert twin["y"].eval({"x": [1, 1, 1]}) == pytest.approx(1)
