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


class Scaled(sg.Composite):
    def decompose(self, x):
        return [self.sd.nn.dropout(x * self.sd["gain"], 0.5, training=True)]


def test_a_decomposition_may_draw_and_read_other_variables(run, tmp_path):
    sd = sg.SameDiff(seed=0)
    x, gain = sd.var("x", np.ones(200)), sd.var("gain", np.array(3.0))
    y, other = Scaled([x]).outputVariable("y"), Scaled([x]).outputVariable("other")
    wanted = [v.name for v in (y, other, *sd.grad([x, gain], of=y.sum()))]
    sd.save(tmp_path / "model")
    loaded = sg.SameDiff.load(tmp_path / "model")
    values, others, by_x, by_gain = run(sd, {}, wanted).values()
    assert set(values) == {0, 6} and (values != others).any()
    assert by_x.tolist() == values.tolist() and by_gain == values.sum() / 3
    assert loaded["y"].eval().tolist() == values.tolist()


def test_a_size_that_only_a_removed_op_fixed_is_free_again(run):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n", "d"))
    centred = x - x.mean(0)
    x @ sd.var("w", np.ones(2, "float32"))
    assert centred.shape == ("n", 2)
    with sd.redefining():
        y = centred @ sd.var("w", np.float32([1, 2, 3]))
    assert centred.shape == ("n", 3)
    np.testing.assert_allclose(run(sd, {x: X}, [y])[y.name], (X - X.mean(0)) @ [1, 2, 3])


@pytest.mark.parametrize("is_earlier", [False, True])
def test_a_size_that_another_node_may_rely_on_stays_fixed(is_earlier):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n", "d"))
    if is_earlier:
        x @ sd.var("v", np.ones(2, "float32"))
    x @ sd.var("w", np.ones(2, "float32"))
    if not is_earlier:
        x[:, -1]
    with pytest.raises(sg.ShapeError, match="2 must equal 3"), sd.redefining():
        x @ sd.var("w", np.ones(3, "float32"))


def test_an_unnamed_size_bounds_a_slice(run):
    sd = sg.SameDiff()
    x, table = sd.placeholder("x", (None,)), sd.constant("table", [10, 20, 30])
    results = run(sd, {x: [0, 0]}, [table[: x.shape[0]], table[x.shape[0] :]])
    assert [result.tolist() for result in results.values()] == [[10, 20], [30]]


def test_each_thread_has_its_own_name_scope():
    sd = sg.SameDiff()
    with sd.name_scope("main"):
        thread = threading.Thread(target=sd.placeholder, args=("b", ()))
        thread.start()
        thread.join()
        sd.placeholder("a", ())
    assert [variable.name for variable in sd.variables] == ["b", "main/a"]


def test_a_cell_with_a_variable_in_a_body_can_run_again():
    sd = sg.SameDiff()
    for start in (1.0, 2.0):
        with sd.redefining():
            y = sd.if_cond(True, lambda s=start: sd.var("w", s).sum(name="h"), lambda: sd.scalar(0))
    assert y.eval() == 2


def test_two_classes_of_one_name_are_saved_only_if_their_code_is_the_same(tmp_path):
    sd = sg.SameDiff()
    x = sd.var("x", 1.0)
    for factor in (2, 2, 3):
        sd.save(tmp_path / "model")
        scope = {"sg": sg}
        exec(f"class Times(sg.Composite):\n def decompose(self, x): return [x * {factor}]", scope)
        scope["Times"]([x]).outputVariable()
    with pytest.raises(sg.StorageError, match="two classes"):
        sd.save(tmp_path / "model")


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
