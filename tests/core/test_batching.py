"""`vmap`, forward mode and Jacobians, against plain loops, derivations and differences."""

import numpy as np
import pytest

import symgraph as sg
from symgraph.transforms import cost, jacobians
from symgraph.transforms.planning import make_plan
from tests.snapshots import unchanged

RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=(5, 3)), RANDOM.normal(size=(3, 3))


def values(run, sd, feeds, *outputs):
    results = run(sd, feeds, list(outputs))
    return [results[y.name] for y in outputs]


def differences(function, point):
    """The Jacobian, with the point's axes last."""
    steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    columns = np.stack([(function(point + s) - function(point - s)) / 2e-6 for s in steps], -1)
    return columns.reshape(columns.shape[:-1] + point.shape)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, 1e-6, 1e-7)


def model():
    sd = sg.SameDiff(seed=0)
    return sd, sd.placeholder("x", ("n", 3), "float64"), sd.var("w", W)


def planned_work(y, *fed):
    return cost.work(make_plan(y.graph, fed, [y]).program)


def test_nested_maps_other_axes_and_saving(run, tmp_path):
    sd, x, w = model()
    sd.vmap(lambda a: sd.vmap(lambda b: sd.math.tanh(a @ w) @ b, x), x, name="pairs")
    sd.vmap(lambda column: (column.sum(), column[::-1], w[0]), x, axis=1, name="columns")
    sd.save(tmp_path / "model")
    sd = sg.SameDiff.load(tmp_path / "model")
    names = ["pairs", "columns", "columns:1", "columns:2"]
    expected = [np.tanh(X @ W) @ X.T, X.sum(0), X.T[:, ::-1], [W[0]] * 3]
    for actual, own in zip(run(sd, {"x": X}, names).values(), expected, strict=True):
        close(actual, own)
    assert run(sd, {"x": X[:0]}, ["pairs"])["pairs"].shape == (0, 0)


def test_gradients_inside_and_outside(run):
    sd, x, w = model()

    def loss(row):
        return sd.math.log(sd.nn.softmax(row @ w))[0]

    each = sd.vmap(lambda row: sd.grad(w, of=loss(row)), x)
    whole = sd.grad(w, of=sd.vmap(loss, x).sum())
    expected = differences(lambda w: (X @ w)[:, 0] - np.log(np.exp(X @ w).sum(1)), W)
    for actual in values(run, sd, {x: X}, each, sd.jacobian(sd.vmap(loss, x), w)):
        close(actual, expected)
    close(*values(run, sd, {x: X}, whole), expected.sum(0))


def test_each_row_takes_its_own_branch(run):
    sd = sg.SameDiff()
    x, at = sd.placeholder("x", ("n",), "float64"), sd.placeholder("at", ("n",), "int64")
    table = sd.var("table", np.array([2.0, 3.0]))

    def function(v, i):
        return sd.if_cond(v > 0, lambda: sd.math.sqrt(v) * table[i], lambda: v * v)

    y = sd.vmap(function, x, at)
    slopes = sd.grad([x, table], of=y.sum())
    inside = sd.vmap(lambda v, i: sd.grad(v, of=function(v, i)), x, at)
    # The rows that do not take the branch have indices that it would refuse.
    found = values(run, sd, {x: [4, -3, 1], at: [1, 9, 0]}, y, *slopes, inside)
    assert [v.tolist() for v in found] == [[6, 9, 2], [0.75, -6, 1], [1, 2], [0.75, -6, 1]]
    assert values(run, sd, {x: [-1, -2], at: [7, 7]}, y)[0].tolist() == [1, 4]
    with pytest.raises(sg.OutOfRangeError):
        run(sd, {x: [4, -3], at: [2, 0]}, [y])


def test_each_row_takes_its_own_number_of_steps(run):
    sd, x, w = model()
    lengths, counts = sd.placeholder("lengths", ("n",), "int64"), [3, 0, 1, 2, 3]

    def function(row, length):
        def body(i, total):
            return i + 1, sd.math.tanh(total * w[0, 0] + row[i])  # past the end of a finished row

        return sd.while_loop([0, row[0]], lambda i, total: i < length, body)[1]

    def reference(w):
        totals = X[:, 0].copy()
        for row, count in enumerate(counts):
            for i in range(count):
                totals[row] = np.tanh(totals[row] * w[0, 0] + X[row, i])
        return totals

    y = sd.vmap(function, x, lengths)
    inside = sd.vmap(lambda *row: sd.grad(w, of=function(*row)), x, lengths)
    assert not any(v.op and v.op.opName == "scan" and v.op.steps == "n" for v in sd.variables)
    curved = sd.vmap(lambda *row: sd.grad(w, of=sd.grad(w, of=function(*row))[0, 0]), x, lengths)
    feeds, expected = {x: X, lengths: counts}, differences(reference, W)
    found = values(run, sd, feeds, y, inside, sd.grad(w, of=y.sum()), sd.jacobian(y, w), curved)
    for actual, own in zip(
        found, [reference(W), expected, expected.sum(0), expected], strict=False
    ):
        close(actual, own)
    close(found[4], differences(lambda v: inside.eval(feeds | {w: v})[:, 0, 0], W))


def test_each_row_draws_its_own_numbers_and_its_gradient_sees_them(run):
    sd = sg.SameDiff(seed=0)
    x = sd.var("x", np.ones((4, 50)))
    outer = sd.nn.dropout(x, 0.5, training=True)

    def function(row):
        y = sd.nn.dropout(row, 0.5, training=True)
        return y, sd.grad(row, of=y.sum()), sd.grad(x, of=outer.sum())

    y, slopes, outer_slopes, outer = values(run, sd, {}, *sd.vmap(function, x), outer)
    assert len({row.tobytes() for row in y}) == 4 and (slopes == y).all()
    assert (outer_slopes == outer).all()


def test_a_users_op_and_rows_of_their_own_sizes_run_in_a_loop(run):
    class Reversed(sg.DynamicCustomOp):
        def calculateOutputDataTypes(self, dtypes):
            return dtypes

        def calculateOutputShape(self, shapes):
            return shapes

        def exec(self, x):
            return [x[::-1]]

        def doDiff(self, grads):
            return [Reversed(grads).outputVariable()]

    sd, x, w = model()
    flipped = sd.vmap(lambda row: Reversed([row @ w]).outputVariable(), x)
    positive = sd.vmap(lambda row: row[row > 0].sum(), x)
    found = values(run, sd, {x: X}, flipped, positive, sd.jacobian(flipped, w))
    close(found[0], (X @ W)[:, ::-1])
    close(found[1], np.maximum(X, 0).sum(1))
    close(found[2], differences(lambda w: (X @ w)[:, ::-1], W))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda sd, x: sd.vmap(lambda row: row), "at least one"),
        (lambda sd, x: sd.vmap(lambda row: None, x), "must return"),
        (lambda sd, x: sd.vmap(lambda row: row, x, axis=2), "axis 2"),
        (lambda sd, x: sd.vmap(lambda a, b: a, sd["w"], np.ones(4)), "size that is mapped"),
        (lambda sd, x: sd.vmap(lambda row: row[row > 0], x), "may differ"),
        (lambda sd, x: sd.jvp(x, [x, x], [1.0]), "list of 2"),
    ],
)
def test_bad_input(call, message):
    sd, x, _ = model()
    with unchanged(sd), pytest.raises(sg.SymgraphError, match=message):
        call(sd, x)


def recurrent(sd, x, w):
    weights = sd.concat([w, w.T, w], 1)
    return sd.rnn.gru(sd.stack([x, -x, x]), weights, weights)[1].sum(1)


ROW_WISE = {
    "layers": lambda sd, x, w: sd.math.log_sum_exp(sd.nn.relu(x @ w) @ w, 1),
    "selected": lambda sd, x, w: sd.math.sqrt(sd.where(x @ w > 0, x @ w, 1) @ (w * w)).sum(1),
    "tokens": lambda sd, x, w: sd.math.tanh(sd.stack([x, 2 * x], 1) @ w).mean((1, 2)),
    "looked up": lambda sd, x, w: (w[sd.where(x > 0, 2, 0)] ** 2).sum((1, 2)),
    "convolved": lambda sd, x, w: (
        sd.cnn.conv1d(sd.stack([x, -x, x, x], 1), w[None] * [[[1]], [[2]]], data_format="NWC") ** 2
    ).sum((1, 2)),
    "recurrent": recurrent,
}


@pytest.mark.parametrize("name", ROW_WISE)
def test_the_jacobian_of_row_wise_losses_is_linear_in_the_rows(run, name):
    sd, x, w = model()
    losses = ROW_WISE[name](sd, x, w)
    each = sd.jacobian(losses, w)
    assert planned_work(each, x) < 20 * planned_work(sd.grad(w, of=losses.sum()), x)
    close(*values(run, sd, {x: X}, each), differences(lambda v: losses.eval({x: X, w: v}), W))
    spoiled = np.concatenate([X[:1], np.full((1, 3), np.nan)])
    close(values(run, sd, {x: spoiled}, each)[0][0], each.eval({x: X})[0])


def smoothed(sd, rates, seen):
    def step(level, item):
        miss = item - level
        return level + sd.if_cond(miss > 0, lambda: rates[0] * miss, lambda: rates[1] ** 2), miss

    return sd.scan(step, 0.0, seen)[1]


def test_a_tall_jacobian_of_a_loop_runs_forward_and_keeps_no_history(run):
    sd = sg.SameDiff()
    rates, seen = sd.var("rates", np.array([0.4, 0.2])), sd.placeholder("seen", ("t",), "float64")
    y, feeds = smoothed(sd, rates, seen), {seen: X.ravel()}
    jacobian = sd.jacobian(y, rates)
    program = make_plan(sd.graph, [seen], [jacobian]).program
    assert sum(op.opName == "scan" for op in program.ops()) == 1
    expected = differences(lambda v: y.eval(feeds | {rates: v}), rates.value)
    close(*values(run, sd, feeds, jacobian), expected)


def test_blocks_of_a_hessian_and_its_product_through_a_loop(run):
    sd = sg.SameDiff()
    a, b = sd.var("a", np.array([0.3, 0.8])), sd.var("b", np.array(1.1))
    _, y = sd.while_loop([0, a], lambda i, v: i < 3, lambda i, v: (i + 1, sd.math.sin(v * b)[::-1]))
    loss = (y * y).sum()
    slopes, blocks = sd.grad([a, b], of=loss), sd.hessian(loss, [a, b])
    products = sd.jvp(slopes, [a, b], [[1.0, 2.0], 3.0])
    for slope, row, product in zip(slopes, blocks, products, strict=True):
        by_a, by_b = (differences(lambda v, x=x, g=slope: g.eval({x: v}), x.value) for x in (a, b))
        found = values(run, sd, {}, *row, product)
        for actual, own in zip(found, [by_a, by_b, by_a @ [1, 2] + 3 * by_b], strict=True):
            close(actual, own)


def test_an_infinite_slope_stays_in_its_own_column(run):
    sd = sg.SameDiff()
    x, seen = sd.var("x", np.array([0.0, 4.0])), sd.constant("seen", np.ones(9))
    _, y = sd.scan(lambda root, item: (root, item * sd.math.sqrt(root)), x, seen)
    plain, looped = values(run, sd, {}, sd.jacobian(sd.math.sqrt(x), x), sd.jacobian(y, x))
    assert plain.tolist() == looped[8].tolist() == [[np.inf, 0], [0, 0.25]]


def test_rows_that_mix_are_taken_in_chunks_of_bounded_memory(run, monkeypatch):
    monkeypatch.setattr(jacobians, "_CHUNK_ELEMENTS", 60)
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n",), "float64")
    y = sd.math.tanh(sd.cumsum(sd.math.sin(x[:, None] * x), 0)).sum(1)
    jacobian, point = sd.jacobian(y, x), X[:, 0]
    assert any(v.op and v.op.opName == "scan" for v in sd.variables)
    close(*values(run, sd, {x: point}, jacobian), differences(lambda v: y.eval({x: v}), point))
    assert values(run, sd, {x: point[:0]}, jacobian)[0].shape == (0, 0)


def _powers(sd, x):
    """`x ** 3` where `x[0]` is in (1, 2], by a loop whose length only a run tells."""
    return sd.while_loop([0, x], lambda i, v: i < x[0], lambda i, v: [i + 1, v * x])[1]


@pytest.mark.parametrize("kind", ["loop in branch", "loop in scan", "mask", "broadcast"])
def test_chunks_need_no_size_that_only_a_body_knows(run, monkeypatch, kind):
    monkeypatch.setattr(jacobians, "_CHUNK_ELEMENTS", 60)
    sd = sg.SameDiff()
    x, other = sd.placeholder("x", ("n",), "float64"), sd.placeholder("other", ("m",), "float64")

    def mixing(u):
        return sd.math.sin(u[:, None] * x.mean() * x).sum(0)

    if kind == "loop in scan":
        y = sd.scan(lambda c, _: (_powers(sd, c * (x.sum() / x.sum())), None), x, length=1)[0]
    elif kind == "loop in branch":
        y = sd.if_cond(x[0] > 0, lambda: _powers(sd, x * (x.sum() / x.sum())), lambda: x)
    elif kind == "mask":
        y = sd.if_cond(x[0] > 0, lambda: x**3 + 0 * mixing(x[x > 0]), lambda: x)
    else:
        y = sd.if_cond(x[0] > 0, lambda: x**3, lambda: mixing(x + other))
    point = np.array([1.5, -1, 3])
    outputs = sd.hessian(y.sum(), x), sd.jacobian(sd.concat([y, y]), x)
    hessian, jacobian = values(run, sd, {x: point, other: [1, 2]}, *outputs)
    close(hessian, np.diag(6 * point))
    close(jacobian, np.tile(np.diag(3 * point**2), (2, 1)))


def test_rows_may_take_their_own_ways_when_there_are_known_to_be_none(run):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (0, 3), "float64")
    y = sd.vmap(lambda row: sd.if_cond(row[1] > 0, lambda: _powers(sd, row), lambda: -row), x)
    results = values(run, sd, {x: X[:0]}, y, sd.grad(x, of=y.sum()))
    assert [result.shape for result in results] == [(0, 3), (0, 3)]
