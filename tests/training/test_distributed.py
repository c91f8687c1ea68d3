import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import symgraph as sg

RANDOM = np.random.default_rng(0)
DATA = {"x": RANDOM.normal(size=(12, 3)), "y": RANDOM.normal(size=(12, 2))}
DATA["weights"] = np.array([0, 0, 0, 1, 2, 0, 3, 1, 1, 5, 0, 2.0])[:, None]
LOOPBACK = {
    "protocol": "tcp",
    "host": "127.0.0.1",
    "dashboard_address": None,
    "threads_per_worker": 1,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # any free port for its status
}


def spread(chunks=(3, 9)):
    return {name: da.from_array(array, (chunks, -1)) for name, array in DATA.items()}


def model(reduction=sg.LossReduce.MEAN_BY_WEIGHT, layer=lambda x: x):
    sd = sg.SameDiff(seed=0)
    x, y, weights = (sd.placeholder(k, ("batch", a.shape[1]), "float64") for k, a in DATA.items())
    w = sd.var("w", np.arange(6.0).reshape(3, 2) / 9)
    guess = sd.nn.softmax(layer(x) @ w)
    loss = sd.loss.mean_squared_error(y, guess, weights, reduction=reduction)
    sd.set_loss_variables(loss, sd.math.sqrt((guess * guess).mean()) + (w * w).sum() / 50)
    sd.set_training_config(sg.TrainingConfig(sg.Nesterovs(0.1), clip_norm=2.0))
    return sd


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, processes=False, **LOOPBACK) as cluster, Client(cluster) as made:
        yield made


@pytest.mark.parametrize("reduction", sg.LossReduce)
def test_steps_equal_those_of_one_process(client, reduction):
    shared, alone = model(reduction), model(reduction)
    history = shared.fit(spread(), 3, client=client, compiled=reduction is sg.LossReduce.SUM)
    np.testing.assert_allclose(history.loss, alone.fit(DATA, 3, compiled=False).loss, 1e-12)
    np.testing.assert_allclose(shared["w"].value, alone["w"].value, 1e-10)


def test_statistics_are_averaged_by_rows(client):
    layer = sg.BatchNormalization(momentum=0)
    model(layer=layer).fit(spread(), client=client, compiled=False)
    x = DATA["x"]
    np.testing.assert_allclose(layer.moving_mean.value, x.mean(0))
    np.testing.assert_allclose(layer.moving_variance.value, (x[:3].var(0) + 3 * x[3:].var(0)) / 4)


def test_shards_and_steps_draw_their_own_dropout(client):
    sd = sg.SameDiff(seed=0)
    w = sd.var("w", shape=(64,))
    sd.set_loss_variables((sd.nn.dropout(sd.placeholder("x", (None, 64)), 0.5) * w).sum())
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0.5)))
    data = {"x": da.ones((2, 64), chunks=(1, 64))}
    sd.fit(data, client=client, compiled=False)
    first = w.value
    sd.fit(data, client=client, compiled=False)
    assert set(first) == {0, -1, -2} and (w.value != 2 * first).any()


def test_refusals(client):
    for mixing in (lambda x: x - x.mean(), lambda x: x.sd.nn.softmax(x, axis=0), lambda x: x[::-1]):
        with pytest.raises(sg.UnsupportedOperationError, match="mix the rows"):
            model(layer=mixing).fit(spread(), client=client)
    with pytest.raises(sg.FeedError, match="client=client"):
        model().fit(spread())
    sd = model()
    with pytest.raises(sg.NonFiniteError):
        sd.fit(spread() | {"x": spread()["x"] * np.nan}, client=client, compiled=False)
    np.testing.assert_array_equal(sd["w"].value, model()["w"].value)


def test_training_goes_on_when_a_worker_is_killed():
    with LocalCluster(n_workers=2, **LOOPBACK) as cluster, Client(cluster) as client:

        class Kill(sg.Listener):
            def iteration_done(self, sd, iteration, loss):
                if iteration == 1:
                    cluster.workers[0].process.process._process.kill()

        shared, alone = model(), model()
        shared.fit(spread(), 1, 4, shuffle=False, client=client, listeners=Kill(), compiled=False)
    rows = [[i, 3 + 3 * i, 4 + 3 * i, 5 + 3 * i] for i in range(3)]
    alone.fit([{k: a[chosen] for k, a in DATA.items()} for chosen in rows], compiled=False)
    np.testing.assert_allclose(shared["w"].value, alone["w"].value, 1e-10)
