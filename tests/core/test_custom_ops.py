"""Ops that users define."""

import numpy as np
import pytest

import symgraph as sg
from symgraph.core import registry
from tests.snapshots import unchanged


class ScaledTanh(sg.DynamicCustomOp):
    opName = "scaled_tanh"

    def __init__(self, x, scale):
        super().__init__([x], tArgs=[scale])

    def calculateOutputDataTypes(self, dtypes):
        return [dtypes[0]]

    def calculateOutputShape(self, shapes):
        return [shapes[0]]

    def exec(self, x):
        return [self.tArgs[0] * np.tanh(x)]

    def doDiff(self, grads):
        t = self.sd.math.tanh(self.arg(0))
        return [grads[0] * self.tArgs[0] * (1 - t * t)]


class SineAndCosine(sg.DynamicCustomOp):
    def calculateOutputDataTypes(self, dtypes):
        return dtypes * 2

    def calculateOutputShape(self, shapes):
        return shapes * 2

    def exec(self, x):
        return [np.sin(x), np.cos(x)]

    def doDiff(self, grads):
        sine, cosine = self.outputVariables()
        return [grads[0] * cosine - grads[1] * sine]


class Unique(sg.DynamicCustomOp):
    def calculateOutputDataTypes(self, dtypes):
        return dtypes

    def calculateOutputShape(self, shapes):
        return [(None,)]

    def exec(self, x):
        return [np.unique(x)]


class Hypotenuse(sg.Composite):
    def decompose(self, a, b):
        return [self.sd.math.sqrt(a * a + b * b)]


class Positives(sg.Composite):
    def decompose(self, x):
        return [x[x > 0]]


def variant(**methods):
    return type("Variant", (ScaledTanh,), {"opName": "variant", **methods})


POINTS = np.array([-1.0, 0.5, 2.0])


@pytest.fixture
def x(sd):
    return sd.placeholder("x", ("n",), "float64")


def test_values_and_gradients_between_built_in_ops(sd, x, run):
    y = ScaledTanh(x * 2, 3.0).outputVariable() + ScaledTanh(x * 2, 1.0).outputVariable()
    results = run(sd, {x: POINTS}, [y, sd.grad(x, y.sum())])
    np.testing.assert_allclose(results[y.name], 4 * np.tanh(2 * POINTS))
    np.testing.assert_allclose(results["x-grad"], 8 / np.cosh(2 * POINTS) ** 2)


def test_arguments_are_open_until_the_op_joins(sd, x):
    op = ScaledTanh(x, 2)
    op.addIArgument(1, np.int8(2))
    op.addTArgument(3)
    op.addBArgument(True)
    op.addDArgument("int32")
    op.addSArgument("text")
    assert sd.variables == [x]
    assert op.outputVariables() == op.outputVariables() == [sd["scaled_tanh"]]
    lists = op.iArgs, op.tArgs, op.bArgs, op.dArgs, op.sArgs
    assert lists == ([1, 2], [2, 3], [True], [np.int32], ["text"])
    with pytest.raises(sg.GraphError, match="fixed"):
        op.addIArgument(3)


def test_an_unused_output_has_a_zero_gradient(sd, x, run):
    _, cosine = SineAndCosine([x]).outputVariables("wave")
    first = sd.grad(x, cosine.sum())
    results = run(sd, {x: POINTS}, ["wave", "wave:1", first, sd.grad(x, first.sum())])
    sines, cosines = np.sin(POINTS), np.cos(POINTS)
    np.testing.assert_allclose(list(results.values()), [sines, cosines, -sines, -cosines])


def test_a_size_may_depend_on_the_data(sd, x, run):
    unique = Unique([x]).outputVariable()
    centred = sd.identity(unique - unique.mean(), name="centred")
    assert unique.shape == (None,)
    assert run(sd, {x: [1, 3, 3]}, centred)["centred"].tolist() == [-1, 1]
    assert run(sd, {x: [1, 2, 3]}, centred)["centred"].tolist() == [-1, 0, 1]


def test_a_new_definition_replaces_the_old_but_not_its_nodes(sd, x, run):
    old, new = (variant(exec=lambda self, x, k=k: [x * k]) for k in (2, 3))
    assert registry.USER_OPS["variant"] is new
    results = run(sd, {x: [1]}, [old.of(x, 1), new.of(x, 1)])
    assert [result.item() for result in results.values()] == [2, 3]


def test_a_built_in_name_does_not_replace_the_built_in_op(sd, x, run):
    own = variant(opName="add", exec=lambda self, x: [-x]).of(x, 1)
    assert [r.item() for r in run(sd, {x: [1]}, [own, x + x]).values()] == [-1, 2]


def test_an_op_may_return_its_input_or_a_buffer_that_it_keeps(sd, x, run):
    buffer, feed = np.ones(3), POINTS.copy()
    kept = variant(exec=lambda self, x: [buffer]).of(x, 1)
    same = variant(exec=lambda self, x: [x]).of(x, 1)
    y = kept * 2 + same * 2
    np.testing.assert_array_equal(run(sd, {x: feed}, y)[y.name], 2 + 2 * POINTS)
    assert buffer.tolist() == [1, 1, 1] and feed.tolist() == POINTS.tolist()


def test_an_op_cannot_write_to_its_inputs(sd, x, run):
    y = variant(exec=lambda self, x: [np.negative(x, out=x)]).of(x, 1)
    with pytest.raises(ValueError, match="read-only") as caught:
        run(sd, {x: POINTS.copy()}, y)
    assert "variant('x'" in caught.value.__notes__[0]


def test_execute():
    [value] = sg.execute(ScaledTanh(POINTS, 2.0))
    np.testing.assert_array_equal(value, 2 * np.tanh(POINTS))
    out = [np.zeros(3), np.zeros(6)[::2]]
    results = sg.execute(SineAndCosine([POINTS]), out=out)
    assert results[0] is out[0] and results[1] is out[1]
    np.testing.assert_array_equal(out, [np.sin(POINTS), np.cos(POINTS)])
    assert sg.execute(Hypotenuse([3.0, 4.0])) == [5]


@pytest.mark.parametrize(
    ("error", "rest"),
    [
        (sg.InvalidArgumentError, []),
        (sg.ShapeError, [np.zeros(4)]),
        (sg.DataTypeError, [np.zeros(3, np.float32)]),
        (sg.InvalidArgumentError, [np.broadcast_to(0.0, 3)]),
    ],
)
def test_execute_fills_nothing_unless_all_of_out_fits(error, rest):
    first = np.zeros(3)
    with pytest.raises(error):
        sg.execute(SineAndCosine([POINTS]), out=[first, *rest])
    assert not first.any()


def test_arrays_need_execute_and_variables_need_output(x):
    with pytest.raises(sg.GraphError, match=r"sd\.output"):
        sg.execute(ScaledTanh(x, 1))
    with pytest.raises(sg.GraphError, match=r"sg\.execute"):
        ScaledTanh(POINTS, 1).outputVariable()


@pytest.mark.parametrize(
    "methods",
    [
        {"calculateOutputDataTypes": lambda self, dtypes: dtypes[0]},
        {"calculateOutputDataTypes": lambda self, dtypes: dtypes * 2},
        {"calculateOutputDataTypes": lambda self, dtypes: ["complex64"]},
        {"calculateOutputShape": lambda self, shapes: shapes[0]},
        {"calculateOutputShape": lambda self, shapes: [(-2,)]},
        {"calculateOutputShape": sg.DynamicCustomOp.calculateOutputShape},
    ],
)
def test_bad_declarations(sd, x, methods):
    with unchanged(sd), pytest.raises(sg.SymgraphError, match=r"variant\('x'"):
        variant(**methods).of(x, 1)


@pytest.mark.parametrize(
    "result",
    [
        lambda x: x,
        lambda x: None,
        lambda x: [x, x],
        lambda x: [x.tolist()],
        lambda x: [x.astype(np.float32)],
        lambda x: [x[1:]],
        lambda x: [x[None]],
    ],
)
def test_results_that_differ_from_the_declaration(sd, x, run, result):
    y = variant(exec=lambda self, x: result(x))(x, 1).outputVariable() + 1
    with unchanged(sd), pytest.raises(sg.OpContractError, match=r"variant\('x'") as caught:
        run(sd, {x: POINTS}, y)
    assert "y = variant(" in str(caught.value)


@pytest.mark.parametrize(
    "result",
    [
        lambda grad: grad,
        lambda grad: [grad, grad],
        lambda grad: [POINTS],
        lambda grad: [grad.sum()],
        lambda grad: [grad[1:]],
        lambda grad: [grad > 0],
        lambda grad: [grad.reshape((-1, 1))],
        lambda grad: [grad * np.ones((2, 1))],
        lambda grad: [sg.SameDiff().constant(None, POINTS)],
    ],
)
@pytest.mark.parametrize("size", [3, "n"])
def test_gradients_that_do_not_fit(sd, result, size):
    x = sd.placeholder("x", (size,), "float64")
    sd.set_loss_variables(variant(doDiff=lambda self, grads: result(grads[0])).of(x, 1))
    with unchanged(sd), pytest.raises(sg.SymgraphError, match=r"gradient of variant\('x'"):
        sd.calculate_gradients({x: POINTS}, x)


def test_no_dependence_differs_from_no_rule(sd, x):
    constant = variant(doDiff=lambda self, grads: [None]).of(x, 1)
    assert not sd.grad(x, constant.sum()).eval({x: POINTS}).any()
    total, w = Unique([x]).outputVariable().sum(), sd.var("w", 1.0)
    assert sd.grad(w, w * total).eval({x: POINTS}) == 1.5
    with unchanged(sd), pytest.raises(sg.UnsupportedOperationError, match="doDiff"):
        sd.grad(x, total)


def test_a_composite_stays_one_node_and_is_differentiable(sd, x, run):
    twice = x + x
    y = Hypotenuse([x, twice]).outputVariable()
    assert sd.variables == [x, twice, y] and (y.name, y.shape) == ("Hypotenuse", ("n",))
    results = run(sd, {x: POINTS}, [y, sd.grad(x, y.sum())])
    np.testing.assert_allclose(results[y.name], 5**0.5 * abs(POINTS))
    np.testing.assert_allclose(results["x-grad"], 5**0.5 * np.sign(POINTS))


def test_a_composite_with_a_size_that_depends_on_the_data(sd, x, run):
    mean = Positives([x]).outputVariable().mean(name="mean")
    results = run(sd, {x: POINTS}, [mean, sd.grad(x, mean)])
    assert (results["mean"], results["x-grad"].tolist()) == (1.25, [0, 0.5, 0.5])


@pytest.mark.parametrize("result", [lambda x: -x, lambda x: [POINTS], lambda x: None, lambda x: []])
def test_a_decomposition_must_be_a_list_of_variables(sd, x, result):
    broken = type("Broken", (sg.Composite,), {"decompose": lambda self, x: result(x)})
    with unchanged(sd), pytest.raises(sg.OpContractError, match="decompose must return"):
        broken([x]).outputVariable()
