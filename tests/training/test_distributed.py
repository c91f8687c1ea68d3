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


@pytest.mark.parametrize("compiled", [False, True])
def test_moving_statistics_are_those_of_the_whole_batch(client, compiled):
    layer, x = sg.BatchNormalization(momentum=0.25), DATA["x"] + 1e6
    x[:3] += 10
    data = spread() | {"x": da.from_array(x, ((3, 9), -1))}
    model(layer=lambda x: layer(x) + layer(2 * x)).fit(data, client=client, compiled=compiled)
    mean, variance = 0, 1
    for seen in (x, 2 * x):
        mean, variance = (mean + 3 * seen.mean(0)) / 4, (variance + 3 * seen.var(0)) / 4
    np.testing.assert_allclose(layer.moving_mean.value, mean)
    np.testing.assert_allclose(layer.moving_variance.value, variance)


def test_statistics_that_overflow_are_not_stored(client):
    layer, x = sg.BatchNormalization(), DATA["x"].copy()
    x[0, 0] = 1e200
    with pytest.raises(sg.NonFiniteError):
        model(layer=layer).fit(spread() | {"x": da.from_array(x)}, client=client, compiled=False)
    assert (layer.moving_variance.value == 1).all()


HARD_LOSSES = {
    "log_sum_exp": lambda sd, z: sd.math.log_sum_exp(z + 1000),
    "log of a sum": lambda sd, z: sd.math.log(sd.math.exp(z + 1000).sum()),
    "log of a mean": lambda sd, z: sd.math.log(sd.math.exp(z - 1000).mean()),
    "root at 0": lambda sd, z: sd.math.sqrt(((0 * z) ** 2).sum()) + z.mean(),
    "root of a mean at 0": lambda sd, z: ((0 * z) ** 2).mean() ** 0.5 + z.mean(),
    "root with a shard of 0": lambda sd, z: sd.math.sqrt(((z * sd["weights"]) ** 2).mean()),
    "norm": lambda sd, z: sd.norm2(z),
    "over a count": lambda sd, z: (z * z).sum() / (sd["weights"] > 0).sum(),
    "over a count of results": lambda sd, z: (z * z).sum() / sd.math.max((z > 0).sum(), 1),
    "over the rows": lambda sd, z: (z * z).sum() / z.shape[0],
    "over the elements": lambda sd, z: (z * z).sum() / (2 * z.shape[0]),
    "unused": lambda sd, z: sd.where(z.sum() < 1e9, z.mean(), sd.math.sqrt(-z * z).sum()),
}


@pytest.mark.parametrize("name", HARD_LOSSES)
def test_stabilised_losses_give_the_local_step(client, name):
    shared, alone = model(), model()
    for sd in (shared, alone):
        sd.set_loss_variables(HARD_LOSSES[name](sd, sd["x"] @ sd["w"]))
    history = shared.fit(spread(), 2, client=client, compiled=name == "log of a mean")
    np.testing.assert_allclose(history.loss, alone.fit(DATA, 2, compiled=False).loss, 1e-12)
    np.testing.assert_allclose(shared["w"].value, alone["w"].value, 1e-10)


def test_an_epochs_loss_does_not_depend_on_the_batches(client):
    sd = model()
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0)))
    whole = sum(sd.output(DATA, sd.graph.losses).values())
    assert sd.fit(spread(), 1, 5, client=client, compiled=False).loss == pytest.approx([whole])


def test_an_epochs_loss_with_a_count_for_a_divisor(client):
    sd, kept = model(), DATA["weights"] > 0
    mask = sd["weights"] > 0
    sd.set_loss_variables((sd["x"] @ sd["w"] * mask).sum() / sd.math.max(mask.sum(), 1))
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0)))
    whole = (DATA["x"] @ sd["w"].value * kept).sum() / kept.sum()
    assert sd.fit(spread(), 1, 5, client=client, compiled=False).loss == pytest.approx([whole])


@pytest.mark.parametrize("size", [lambda n: n + 1, lambda n: n * n, lambda n: n // 2])
def test_a_size_that_does_not_add_up_over_the_shards(client, size):
    sd = model()
    sd.set_loss_variables((sd["x"] @ sd["w"]).sum() / size(sd["x"].shape[0]))
    with pytest.raises(sg.UnsupportedOperationError, match="mix the rows"):
        sd.fit(spread(), client=client)


def test_groups_and_terms_are_as_in_one_process_and_accumulating_is_refused(client):
    shared, alone = model(), model()
    for sd in (shared, alone):
        sd.add_loss_variable(sd.math.mul(sd["x"] @ sd["w"], 0.01, name="by_row"))
        sd.set_training_config(sg.TrainingConfig(sg.Sgd(0.1), groups={"w": {"rate_scale": 3}}))
    options = {"batch_size": len(DATA["x"]), "compiled": False}
    terms = shared.fit(spread(), client=client, **options).terms
    assert terms == {k: pytest.approx(v) for k, v in alone.fit(DATA, **options).terms.items()}
    np.testing.assert_allclose(shared["w"].value, alone["w"].value)
    shared.set_training_config(sg.TrainingConfig(sg.Sgd(0.1), accumulate=2))
    with pytest.raises(sg.InvalidArgumentError, match="accumulate"):
        shared.fit(spread(), client=client)


def test_a_workers_error_names_the_users_line(client):
    with pytest.raises(sg.ShapeError) as caught:
        model().fit(spread() | {"x": da.ones((12, 4))}, client=client, compiled=False)
    assert caught.value.line.file == __file__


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


def as_steps(x):
    """Each column as a step of time, with one feature for every row."""
    return x.permute((1, 0))[..., None]


def recurrent(sd, z):
    weights = [np.sin(np.arange(8.0 * rows)).reshape(rows, 8) for rows in (1, 2)]
    return sd.rnn.lstm_layer(as_steps(z), *weights)[1]


class Cube(sg.DynamicCustomOp):
    opName = "sharded_cube"

    def calculateOutputDataTypes(self, dtypes):
        return dtypes

    def calculateOutputShape(self, shapes):
        return shapes

    def exec(self, x):
        return [x**3]

    def doDiff(self, grads):
        return [3 * self.arg() ** 2 * grads[0]]


def scanned(sd, z, step):
    return sd.scan(lambda h, item: (step(h, item), h), z, as_steps(z))[0]


KEEPING_ROWS_APART = {
    "lstm": recurrent,
    "scan": lambda sd, z: scanned(sd, z, lambda h, item: sd.nn.softmax(h * item)),
    "while": lambda sd, z: sd.while_loop([0, z], lambda i, h: i < 2, lambda i, h: [i + 1, h * z])[
        1
    ],
    "branch": lambda sd, z: sd.if_cond(sd["w"].sum() > 0, lambda: z * z, lambda: z),
    "vmap": lambda sd, z: sd.vmap(lambda row: sd.scan(lambda c, e: (c * e, c), 1.0, row)[1], z),
    "vmap of a custom op": lambda sd, z: sd.vmap(lambda row: Cube([row]).outputVariable(), z),
    "a step for each row": lambda sd, z: sd.scan(lambda c, row: (c, row * row.mean()), (), z)[1],
    "a table, by time": lambda sd, z: (
        sd["w"][(sd["x"] > 0).permute((1, 0)) * 2] * as_steps(sd["x"])
    ),
}
MIXING_ROWS = {
    "in a body": lambda sd, z: scanned(sd, z, lambda h, item: h * item.mean()),
    "a carry over the rows": lambda sd, z: sd.scan(lambda c, row: (c + row, c), np.ones(2), z)[1],
    "all rows at each row": lambda sd, z: sd.scan(lambda c, row: (c, (row * z).sum()), (), z)[1],
    "rows as time": lambda sd, z: recurrent(sd, z.permute((1, 0))),
    "a test": lambda sd, z: sd.while_loop([z], lambda h: h.sum() > 1, lambda h: [h / 2])[0],
    "a count in a body": lambda sd, z: sd.if_cond(
        sd["w"].sum() > 0, lambda: sd["w"] / z.shape[0], lambda: sd["w"]
    ),
    "hidden by a branch": lambda sd, z: sd.nn.softmax(
        sd.if_cond(sd["w"].sum() > 0, lambda: z, lambda: sd["w"]), axis=0
    ),
    "pairs": lambda sd, z: z @ z.permute((1, 0)),
    "interleaved": lambda sd, z: z.permute((1, 0)).reshape((-1, 2)),
    "positions": lambda sd, z: z * sd.range(0, z.shape[0])[:, None],
    "a custom op": lambda sd, z: Cube([z]).outputVariable(),
}


def model_with(layer):
    sd = model()
    sd.set_loss_variables(sd.math.sin(layer(sd, sd["x"] @ sd["w"])).mean())
    return sd


@pytest.mark.parametrize("name", KEEPING_ROWS_APART)
def test_loops_and_branches_that_keep_rows_apart_give_the_local_step(client, name):
    shared, alone = (model_with(KEEPING_ROWS_APART[name]) for _ in range(2))
    history = shared.fit(spread(), 2, client=client, compiled=name == "lstm")
    np.testing.assert_allclose(history.loss, alone.fit(DATA, 2, compiled=False).loss, 1e-12)
    np.testing.assert_allclose(shared["w"].value, alone["w"].value, 1e-10)


@pytest.mark.parametrize("name", MIXING_ROWS)
def test_what_may_mix_rows_is_refused(client, name):
    sd = model_with(MIXING_ROWS[name])
    with pytest.raises(sg.UnsupportedOperationError, match="mix the rows"):
        sd.fit(spread(), client=client)


def test_refusals(client):
    for mixing in (lambda x: x - x.mean(), lambda x: x.sd.nn.softmax(x, axis=0), lambda x: x[::-1]):
        with pytest.raises(sg.UnsupportedOperationError, match="mix the rows"):
            model(layer=mixing).fit(spread(), client=client)
    sd = model()
    sd.set_loss_variables(sd.math.log(+sd.math.exp(sd["x"] @ sd["w"]).sum()))
    with pytest.raises(sg.UnsupportedOperationError):
        sd.fit(spread(), client=client)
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
