import numpy as np
import pytest
from numpy.testing import assert_allclose

import symgraph as sg


@pytest.fixture
def sd():
    return sg.SameDiff(seed=0)


def values(run, sd, feeds, *outputs, training=False):
    return [result.tolist() for result in run(sd, feeds, outputs, training).values()]


def test_the_branch_not_taken_does_not_run(sd, run):
    x, index = sd.placeholder("x", (None,)), sd.placeholder("index", (), "int64")
    y = sd.if_cond(index < x.shape[0], lambda: x[index] ** 2, lambda: x.reshape((2, -1)).sum())
    slope = sd.grad(x, of=y)
    assert values(run, sd, {x: [1, 2, 3], index: 1}, y, slope) == [4, [0, 4, 0]]
    assert values(run, sd, {x: [1, 2], index: 9}, y, slope) == [3, [1, 1]]
    with pytest.raises(sg.ShapeError, match="reshape"):
        run(sd, {x: [1, 2, 3], index: 9}, [y])


def test_branches_may_differ_in_size(sd, run):
    x = sd.placeholder("x", (3,))
    y = sd.if_cond(x[0] > 0, lambda: x[x > 0], lambda: sd.concat([x, x])).mean()
    slope = sd.grad(x, of=y)
    assert values(run, sd, {x: [1, -1, 3]}, y, slope) == [2, [0.5, 0, 0.5]]
    assert_allclose(values(run, sd, {x: [0, 1, 2]}, slope)[0], [1 / 3] * 3)


@pytest.mark.parametrize("exponent", [0, 1, 5])
def test_a_loop_to_second_order(sd, run, exponent):
    x, n = sd.placeholder("x", (), "float64"), sd.placeholder("n", (), "int64")
    _, power = sd.while_loop((0, 1.0), lambda i, p: i < n, lambda i, p: (i + 1, p * x))
    slope = sd.grad(x, of=power)
    expected = [
        2**exponent,
        exponent * 2 ** (exponent - 1),
        exponent * (exponent - 1) * 2 ** (exponent - 2),
    ]
    assert values(run, sd, {x: 2, n: exponent}, power, slope, sd.grad(x, of=slope)) == expected


def nested(sd):
    xs, w = sd.placeholder("xs", ("time", "batch", 2)), sd.var("w", shape=(2, 2), init="xavier")

    def step(state, x):
        start = (0, sd.math.tanh(state @ w + x))
        _, state = sd.while_loop(
            start, lambda i, h: i < 2, lambda i, h: (i + 1, sd.math.sin(h @ w))
        )
        return sd.if_cond(x.sum() > 0, lambda: state * x, lambda: state - x), state.mean()

    last, means = sd.scan(step, xs[0], xs, reverse=True)
    sd.set_loss_variables(sd.identity(last.sum() + (means * means).sum(), name="loss"))
    return {"xs": np.random.default_rng(1).normal(size=(4, 3, 2))}


def test_nested_bodies_match_python_and_finite_differences(sd, run):
    feeds = nested(sd)
    w, state, total = sd["w"].value, feeds["xs"][0], 0
    for x in feeds["xs"][::-1]:
        hidden = np.sin(np.sin(np.tanh(state @ w + x) @ w) @ w)
        state, total = hidden * x if x.sum() > 0 else hidden - x, total + hidden.mean() ** 2
    loss, slope = values(run, sd, feeds, "loss", sd.grad("w"))
    assert_allclose(loss, state.sum() + total, rtol=1e-5)
    assert_allclose(slope, sd.calculate_gradients(feeds)["w"], atol=1e-5)


def test_nested_bodies_check_save_and_load(sd, tmp_path):
    feeds = nested(sd)
    assert sg.check_gradients(sd, feeds) < 1e-6
    slope = sd.grad("w")
    sd.save(tmp_path / "model")
    assert np.array_equal(
        sg.SameDiff.load(tmp_path / "model")[slope.name].eval(feeds), slope.eval(feeds)
    )


def test_each_step_draws_its_own_mask_and_its_gradient_the_same(sd, run):
    x = sd.var("x", np.ones((3, 200)))
    _, y = sd.scan(lambda _, row: (None, sd.nn.dropout(row, 0.5)), None, x)
    masks, slope = values(run, sd, {}, y, sd.grad(x, of=y.sum()), training=True)
    assert masks == slope and len(set(map(tuple, masks))) == 3
    assert values(run, sd, {}, y, training=True)[0] != masks
    assert np.all(run(sd, {}, [y])[y.name] == 1)


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda sd, x: sd.if_cond(x > 0, lambda: x, lambda: x), "one bool"),
        (lambda sd, x: sd.if_cond(x.sum(), lambda: x, lambda: x), "must be bool"),
        (lambda sd, x: sd.if_cond(True, x, x), "must be a function"),
        (lambda sd, x: sd.if_cond(True, lambda: x, lambda: x.sum()), "must agree"),
        (
            lambda sd, x: sd.while_loop(x, lambda v: v[0, 0] > 0, lambda v: v[1:]),
            "turns the carried",
        ),
        (lambda sd, x: sd.while_loop(0, lambda v: v < 3, lambda v: v + 0.5), "cast it"),
        (lambda sd, x: sd.scan(lambda c, row: c + row, x[0], x), "a pair"),
        (lambda sd, x: sd.scan(lambda c, row: (c, row[row > 0]), None, x), "step to step"),
        (lambda sd, x: sd.if_cond(True, lambda: sg.BatchNormalization()(x), lambda: x), "moving"),
    ],
)
def test_bad_bodies_leave_nothing_behind(sd, define, message):
    x = sd.placeholder("x", (3, 2))
    with pytest.raises(sg.SymgraphError, match=message):
        define(sd, x)
    assert all(
        variable.op is None or x in variable.op.inputs or variable.ndim < 2
        for variable in sd.variables
    )
    assert not {"scan", "if_cond", "while_loop"} & {variable.name for variable in sd.variables}
    assert [v for v in sd.variables if v.op is None] == [x]


def test_edits_reach_compiled_functions(sd):
    x, w = sd.placeholder("x", (2,)), sd.var("w", [1.0, 2.0])
    y = sd.if_cond(x[0] > 0, lambda: x * w * 0.1, lambda: x, name="y")
    function = sd.compile([y])
    assert function({x: [1, 1]})["y"].dtype == "float32"
    sd.rename_variable(y, "z")
    sd.convert_data_types("float64")
    assert function({x: [1, 1]})["z"].tolist() == [0.1, 0.2]
    sd.replace_variable(w, x + 9)
    assert function({x: [1, 1]})["z"].tolist() == [1, 1]


def test_a_gradient_variable_never_goes_stale(sd):
    x = sd.var("x", 3.0)
    hidden = x * x
    slope = sd.grad(x, of=hidden * 2)
    with pytest.raises(sg.GraphError, match=slope.name):
        sd.replace_variable(hidden, x + 1)
    assert slope.eval() == 12


def test_extract_keeps_a_layer_working_and_the_original_whole(sd):
    x = sd.placeholder("x", ("batch", 1))
    hidden = sd.math.exp(x, name="hidden")
    y = sg.BatchNormalization(momentum=0.5, name="bn")(hidden)
    before = sd.summary()
    part = sd.extract(hidden, y)
    part.output({"hidden": [[1], [3]]}, y.name, training=True)
    assert part["bn/moving_mean"].value == 1 and sd["bn/moving_mean"].value == 0
    assert "x" not in part and sd.summary() == before
    with pytest.raises(sg.GraphError, match="also need 'x'"):
        sd.extract([], y)


@pytest.mark.parametrize("sequence", [[1.0, 2.0], [[1.0, 2.0]], [[1.0, 2.0], [3.0, 4.0]]])
@pytest.mark.parametrize("step", [lambda c, x: (c + x, c), lambda c, x: (c + x.sum(), c)])
def test_a_list_that_was_meant_as_one_sequence_is_explained(step, sequence):
    sd = sg.SameDiff()
    with pytest.raises(sg.SymgraphError, match="a list counts as several sequences"):
        sd.scan(step, 0.0, sequence)
    assert not sd.variables


def test_a_list_of_lists_is_several_sequences():
    total, _ = sg.SameDiff().scan(lambda c, x: (c + x[0] * x[1], None), 0, [[1, 2], [3, 4]])
    assert total.eval() == 11


def test_later_definitions_follow_a_converted_dtype():
    sd = sg.SameDiff()
    sd.var("w", 1e30)
    with pytest.raises(sg.SymgraphError):
        sd.convert_data_types("float16")
    assert sd.dtype == "float32"
    sd.convert_data_types("float64")
    assert sd.dtype == "float64" and sd.constant("c", 0.1).eval().item() == 0.1
