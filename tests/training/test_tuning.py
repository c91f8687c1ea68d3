"""Groups, the cosine schedule, each term's history, best checkpoints and feeds without rows."""

import numpy as np
import pytest

import symgraph as sg


def bowl(**options):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("batch",), "float64")
    w, bias, other = (sd.var(name, np.array(1.0)) for name in ("w", "a/bias", "b/bias"))
    scaled = sd.math.mul(x, w, name="/encoder/product")
    sd.set_loss_variables(scaled.mean(name="fit"), sd.math.add(bias, other, name="penalty"))
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0.1), **options))
    return sd


def test_a_weight_takes_its_first_group():
    groups = {
        "a/*": {"rate_scale": 3},
        "*bias": {"rate_scale": 2, "weight_decay": 0},
        "/encoder/*": {"l2": 4},
    }
    sd = bowl(weight_decay=0.5, groups=groups).dup()
    sd.fit({"x": [2.0]}, compiled=False)
    values = [sd[name].value for name in ("a/bias", "b/bias", "w")]
    np.testing.assert_allclose(values, [1 - 0.3 * 1.5, 1 - 0.2, 1 - 0.1 * (2 + 4 + 0.5)])


def test_bad_groups_are_refused():
    with pytest.raises(sg.UnknownVariableError, match="'\\*baias' matches no weight"):
        bowl(groups={"*baias": {"l1": 1}}).fit({"x": [2.0]})
    for groups in ({"w": {"rate": 1}}, {"w": {"rate_scale": -1}}, {"w": 2}, ["w"]):
        with pytest.raises(sg.InvalidArgumentError, match="groups"):
            bowl(groups=groups)


def test_the_cosine_schedule():
    schedule = sg.CosineSchedule(5, 6, 1)
    np.testing.assert_allclose([*map(schedule.at, (0, 2, 3, 6, 9))], [5, 4, 3, 1, 1])


def test_each_term_has_a_history():
    sd = bowl()
    history = sd.fit({"x": [1.0, 3.0]}, 2, validation={"x": [10.0]}, compiled=False)
    assert history.terms == {"fit": pytest.approx([2, 1.6]), "penalty": pytest.approx([2, 1.8])}
    assert history.validation_terms["fit"] == pytest.approx([8, 6])
    assert sd.dup().trainer.history.terms == history.terms


def test_a_new_checkpoint_keeps_a_better_file(tmp_path):
    for x, best in [(2.0, 4), (5.0, 4), (1.0, 3)]:
        listener = sg.Checkpoint(tmp_path / "best", best_only=True)
        bowl().fit({"x": [x]}, listeners=listener, compiled=False)
        assert sg.SameDiff.load(tmp_path / "best").trainer.history.loss == [best]


@pytest.mark.parametrize("batch_size", [2, 6])
@pytest.mark.parametrize(("rows", "classes"), [(6, 6), (6, "classes"), (4, 6)])
def test_a_feed_for_each_class_goes_whole_to_every_batch(rows, classes, batch_size):
    sd = sg.SameDiff(seed=0)
    labels = sd.placeholder("labels", ("batch",), "int64")
    costs = sd.placeholder("costs", (classes,), "float64")
    w = sd.var("w", np.zeros(6))
    sd.set_loss_variables((sd.gather(costs, labels) * sd.gather(w, labels)).sum())
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(1)))
    sd.fit({labels: np.arange(rows), costs: np.arange(6.0)}, 1, batch_size, compiled=False)
    np.testing.assert_array_equal(w.value[:rows], -np.arange(rows))
