"""Several optimisers on one graph."""

import pickle

import numpy as np
import pytest

import symgraph as sg

FEEDS = {"x": np.array([1.0, 3.0])}


def game(config, **options):
    sd = sg.SameDiff()
    u, v = sd.var("u", np.array(1.0)), sd.var("v", np.array(2.0))
    value = (sd.placeholder("x", ("batch",), "float64") * u * v).mean()
    player = sd.training_step(value, [u], config, name="player", **options)
    return sd, player, sd.training_step(-value, "v*", config, name="critic", **options)


def test_steps_take_turns_without_planning_again(monkeypatch):
    sd, player, critic = game(sg.TrainingConfig(sg.Sgd(sg.ExponentialSchedule(0.1, 0.5))))
    assert "kernel" in player.explain(FEEDS) and "kernel" in str(player.profile(FEEDS)).lower()
    u, v = 1.0, 2.0
    for rate in (0.1, 0.05, 0.025):
        assert player(FEEDS) == pytest.approx(2 * u * v)
        critic(FEEDS)
        u -= rate * 2 * v
        v += rate * 2 * u
        monkeypatch.setattr("symgraph.training.step.make_plan", None)
    np.testing.assert_allclose([sd["u"].value, sd["v"].value], [u, v])


@pytest.mark.parametrize("accumulate", [1, 2])
def test_a_step_resumes_exactly(tmp_path, accumulate):
    config = sg.TrainingConfig(sg.Adam(0.1), accumulate=accumulate, groups={"u": {"l2": 1}})
    sd, player, critic = game(config, compiled=False)
    for scale in (1, 2, 3):
        player({"x": FEEDS["x"] * scale})
        critic(FEEDS)
    sd.save(tmp_path / "game")
    graphs = [sg.SameDiff.load(tmp_path / "game"), sd.dup()]
    copies = [graph.training_steps["player"] for graph in graphs]
    copies.append(pickle.loads(pickle.dumps(player)))
    del sd.training_steps["player"]
    copies.append(pickle.loads(pickle.dumps(player)))
    expected = [player(FEEDS) for _ in range(3)]
    for step in copies:
        assert [step(FEEDS) for _ in range(3)] == expected
        assert step.graph["u"].value == sd["u"].value


def test_a_step_follows_edits():
    sd, player, _ = game(sg.TrainingConfig(sg.Sgd(0.1)), compiled=False)
    player(FEEDS)
    sd.rename_variable("u", "renamed")
    sd.replace_variable("x", sd["x"] * 2)
    player(FEEDS)
    assert sd["renamed"].value == pytest.approx(1 - 0.4 - 0.8)
    sd.convert_to_constants("renamed")
    with pytest.raises(sg.GraphError, match="no trainable variable"):
        player(FEEDS)
    assert not sd.extract("x", "x").dup().training_steps


def test_mistakes_are_refused_at_once():
    config = sg.TrainingConfig(sg.Sgd(0.1))
    sd, *_ = game(config)
    loss, by_epoch = sd["u"] ** 2, sg.Sgd(sg.CosineSchedule(1, 2, by="epoch"))
    for variables, given, name, message in [
        ("u", config, "critic", "already named"),
        ("x", config, "new", "not trainable"),
        ("v", config, "new", "no trainable variable"),
        ("z*", config, "new", "matches no weight"),
        ("u", sg.TrainingConfig(by_epoch), "new", "no epochs"),
    ]:
        with pytest.raises(sg.SymgraphError, match=message):
            sd.training_step(loss, variables, given, name=name)
    assert [*sd.training_steps] == ["player", "critic"]
