"""Work that leaves a loop's body: the results stay, and the plan shows where the work went."""

import numpy as np
import pytest

import symgraph as sg
from symgraph.runtime.function import Function
from symgraph.transforms import cost
from symgraph.transforms.planning import make_plan

ROWS, WIDTH = 9, 12  # too large for a body that stays in registers


def loops(outputs, fed):
    program = make_plan(outputs[0].graph, fed, outputs).program
    return [op for op in program.ops() if op.opName in ("scan", "while_loop")]


def names(loop):
    return [op.opName for op in loop.bodies[-1].ops()]


def unoptimised(feeds, outputs):
    graph = outputs[0].graph

    def planning(fed):
        return make_plan(graph, fed, outputs, optimise=False), [y.name for y in outputs]

    return Function(graph, planning)(feeds)


def random_loop(seed):
    """A body that mixes carries, sequences and captures at random, with its gradients."""
    random, sd = np.random.default_rng(seed), sg.SameDiff()
    rows = [(), (ROWS,), ("batch",)][seed % 3]
    x = sd.placeholder("x", (5 if seed % 2 else "time", *rows, WIDTH), "float64")
    weights = [sd.var(name, random.normal(size=(WIDTH, WIDTH)) / 4) for name in "uvw"]

    def pick(items):
        return items[random.integers(len(items))]

    def inner(a, b):
        return sd.scan(lambda c, w: (sd.math.tanh(c @ w + a @ w), c), b, sd.stack(weights))[0]

    forms = [
        lambda a, b: sd.math.tanh(a @ pick(weights) + b),
        lambda a, b: a @ sd.math.sin(pick(weights)) * b,
        lambda a, b: sd.where(a > 0, sd.math.sqrt(a), b @ pick(weights)),
        lambda a, b: sd.nn.softmax(a @ pick(weights)) - b,
        lambda a, b: sd.nn.relu(a[..., ::-1]) @ pick(weights),
        lambda a, b: sd.if_cond(a.sum() > 0, lambda: a @ weights[0], lambda: b),
        inner,
    ]

    def step(carries, element):
        values = [*carries, element, element @ weights[0]]
        for _ in range(4):
            values.append(pick(forms)(pick(values), pick(values)))
        return (sd.math.tanh(values[-1]), pick(values)), pick(values) @ weights[1]

    (last, _), stacked = sd.scan(step, (x.sum(0), x.sum(0) + 1), x, reverse=seed % 4 == 0)
    loss = (last * last).sum() + sd.math.sin(stacked).sum() + sum(w.sum() for w in weights)
    return sd, x, [last, stacked, *sd.grad([x, *weights], of=loss)]


def assert_equals_unoptimised(run, seed):
    sd, x, outputs = random_loop(seed)
    for steps in (5,) if x.shape[0] == 5 else (0, 1, 4):
        shape = (steps, *[ROWS] * (x.ndim - 2), WIDTH)
        feeds = {x: np.random.default_rng(seed).normal(size=shape)}
        expected = unoptimised(feeds, outputs)
        for name, array in run(sd, feeds, outputs).items():
            assert np.isfinite(array).all()
            np.testing.assert_allclose(array, expected[name], 1e-9, 1e-11, strict=True)


@pytest.mark.parametrize("seed", range(30))
def test_random_loops_equal_their_unoptimised_plans(seed):
    assert_equals_unoptimised(lambda sd, *call: sd.output(*call), seed)


@pytest.mark.parametrize("seed", range(6))
def test_random_loops_compile(seed):
    assert_equals_unoptimised(lambda sd, feeds, outputs: sd.compile(outputs)(feeds), seed)


def test_a_cell_keeps_one_product_a_step_each_way(run):
    random, sd = np.random.default_rng(0), sg.SameDiff()
    xs, (w, u) = random.normal(size=(6, ROWS, WIDTH)), random.normal(size=(2, WIDTH, WIDTH)) / 3
    x = sd.placeholder("x", ("time", ROWS, WIDTH), "float64")
    weights, states = [sd.var("w", w), sd.var("u", u)], [np.ones((ROWS, WIDTH))]

    def step(h, element):
        return sd.math.tanh(element @ weights[0] + h @ weights[1]), h

    slopes = sd.grad(weights, of=sd.scan(step, states[0], x)[0].sum())
    for loop in loops(slopes, [x]):
        assert names(loop).count("matmul") == 1

    for element in xs:
        states.append(np.tanh(element @ w + states[-1] @ u))
    back, expected = np.ones((ROWS, WIDTH)), np.zeros((2, WIDTH, WIDTH))
    for t in reversed(range(len(xs))):
        back = back * (1 - states[t + 1] ** 2)
        expected += [xs[t].T @ back, states[t].T @ back]
        back = back @ u.T
    np.testing.assert_allclose([*run(sd, {x: xs}, slopes).values()], expected, 1e-9)


@pytest.mark.parametrize("length", [0, "time"])
def test_a_sum_of_no_steps_is_its_start(run, length):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (length, WIDTH), "float64")
    start = np.full((WIDTH, WIDTH), -0.0)
    total, _ = sd.scan(lambda total, row: (total + row[:, None] * row, row), start, x)
    assert not loops([total], [x])
    [result] = run(sd, {x: np.zeros((0, WIDTH))}, [total]).values()
    assert result.tobytes() == start.tobytes()


def test_a_sum_keeps_nans_where_they_are(run):
    sd, rows = sg.SameDiff(), np.ones((3, WIDTH))
    rows[1, 2] = np.nan
    x = sd.placeholder("x", ("time", WIDTH), "float64")
    total, _ = sd.scan(lambda total, row: (total + row[:, None] * row, row), np.eye(WIDTH), x)
    [result] = run(sd, {x: rows}, [total]).values()
    np.testing.assert_array_equal(result, np.eye(WIDTH) + sum(np.outer(r, r) for r in rows))


def test_what_can_fail_stays_in_a_loop_that_may_take_no_step(run):
    sd = sg.SameDiff()
    steps, index = sd.placeholder("steps", (), "int64"), sd.placeholder("index", (), "int64")
    m = sd.placeholder("m", (WIDTH, WIDTH), "float64")

    def body(i, total):
        return [i + 1, total + sd.linalg.cholesky(m) + m[index] + sd.math.exp(m)]

    _, total = sd.while_loop([0, 0 * m], lambda i, _: i < steps, body)
    [loop] = loops([total], [steps, index, m])
    assert "cholesky" in names(loop) and "exp" not in names(loop)
    eye = np.eye(WIDTH)
    assert not run(sd, {steps: 0, index: 99, m: -eye}, [total])[total.name].any()
    result = run(sd, {steps: 2, index: 1, m: eye}, [total])[total.name]
    np.testing.assert_allclose(result, 2 * (eye + eye[1] + np.exp(eye)))


def test_a_large_temporary_is_not_kept_for_all_steps():
    sd = sg.SameDiff()
    x, w = sd.placeholder("x", (10**5, 4), "float64"), sd.var("w", np.ones((4, 4000)))
    last, _ = sd.scan(lambda c, row: (sd.math.tanh(c + row @ w), row), np.zeros(4000), x)
    assert cost.elements(cost.largest(make_plan(sd.graph, [x], [last]).program)) <= 4000


def test_what_nothing_needs_is_dropped(run):
    sd = sg.SameDiff()
    x, other = (sd.placeholder(name, ("time",), "float64") for name in ("x", "other"))

    def step(carries, elements):
        first, second, unread = carries
        return (first + second, second * elements[0], unread + first * elements[1]), first

    (total, _, _), _ = sd.scan(step, (0.0, 1.0, 0.0), (x, other))
    [loop] = loops([total], [x, other])
    assert (loop.carry_count, loop.sequence_count) == (2, 1)
    assert run(sd, {x: [2, 3, 4], other: [0, 0, 0]}, [total])[total.name] == 1 + 2 + 6


def test_loops_that_differ_only_in_a_literal_stay_apart(run):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (3, ROWS, WIDTH), "float64")
    eye, start = sd.var("eye", np.eye(WIDTH)), x[0]

    def last(factor):
        return sd.scan(lambda c, row: (c * factor + row @ eye, c), start, x)[0]

    doubled, tripled = run(sd, {x: np.ones(x.shape)}, [last(2), last(3)]).values()
    assert (doubled == 15).all() and (tripled == 40).all()


@pytest.mark.parametrize("rows", [ROWS, "batch"])
def test_the_gradient_of_a_bias_is_summed_after_the_loop(run, rows):
    random, sd, width = np.random.default_rng(0), sg.SameDiff(), 32
    xs, u = random.normal(size=(4, ROWS, width)), random.normal(size=(width, width)) / 6
    x = sd.placeholder("x", ("time", rows, width), "float64")
    weights = [sd.var("u", u), sd.var("bias", np.zeros(width))]

    def step(h, element):
        return element * (h @ weights[0] + weights[1]), h

    slopes = sd.grad(weights, of=sd.scan(step, x[0], x)[0].sum())
    assert [loop.carry_count for loop in loops(slopes, [x])] == [1, 1]

    back, expected = np.ones((ROWS, width)), 0
    for element in xs[::-1]:
        expected += (back * element).sum(0)
        back = (back * element) @ u.T
    np.testing.assert_allclose(run(sd, {x: xs}, slopes)[slopes[1].name], expected, 1e-9)
