"""What a graph keeps through saving and loading."""

import struct

import numpy as np
import pytest

import symgraph as sg
from symgraph.core import edits, registry
from symgraph.ops.control_flow import scan
from symgraph.storage import model
from tests.snapshots import unchanged


@pytest.fixture
def reloaded(tmp_path):
    def reload(sd):
        with unchanged(sd):
            sd.save(tmp_path / "model")
        loaded = sg.SameDiff.load(tmp_path / "model")
        assert [*map(repr, loaded.variables)] == [*map(repr, sd.variables)]
        assert model.snapshot(loaded)[0] == model.snapshot(sd)[0]
        return loaded

    return reload


class Keeper(sg.DynamicCustomOp):
    opName = "storage_keeper"

    def __init__(self, x, **lists):
        super().__init__([x], **lists)

    def calculateOutputDataTypes(self, dtypes):
        return dtypes

    def calculateOutputShape(self, shapes):
        return shapes

    def exec(self, x):
        return [x]


class PositiveTwice(sg.Composite):
    def decompose(self, x):
        return [self.sd.concat([x[x > 0]] * 2, 0)]


def test_values_in_any_layout_under_any_name(reloaded):
    sd, grid = sg.SameDiff(), np.arange(12.0).reshape(3, 4)
    values = {
        "__metadata__": grid.T,
        "document": grid[::-1, 1::2],
        "": grid > 4,
        'a"\n\0\ud83d\ude00é': np.float16(-0.0),
        "empty": np.zeros((0, 3), np.uint8),
        "big-endian": grid.astype(">i4"),
    }
    for name, value in values.items():
        sd.constant(name, value)
    sd.placeholder("x", ("?1", "a' + \"b", None))
    loaded = reloaded(sd)
    for name, value in values.items():
        np.testing.assert_array_equal(loaded[name].value, value)


def test_a_custom_op_gets_its_lists_without_init(reloaded, monkeypatch):
    sd, floats = sg.SameDiff(), [np.nan, -np.nan, np.inf, -np.inf, -0.0, 0.1, 1e300]
    x = sd.placeholder("x", ("n",))
    integers = [2**64 - 1, -(2**63), x.shape[0] // 2 * 3 - 1]
    lists = {"iArgs": integers, "bArgs": [True], "dArgs": ["uint64"], "sArgs": ["\n"]}
    Keeper(x, tArgs=floats, **lists).outputVariable("y")
    monkeypatch.setattr(Keeper, "__init__", None)
    op = reloaded(sd)["y"].op
    assert {name: getattr(op, name) for name in lists} == lists
    assert struct.pack("7d", *op.tArgs) == struct.pack("7d", *floats)


def test_a_custom_op_that_is_missing_changed_or_has_attributes(tmp_path, monkeypatch):
    sd, path = sg.SameDiff(), tmp_path / "model"
    y = Keeper.of(sd.placeholder("x", (2,)))
    sd.save(path)
    y.op.scale = 2
    with pytest.raises(sg.StorageError, match=r"'scale'.*argument lists"):
        sd.save(path)
    monkeypatch.setattr(Keeper, "calculateOutputShape", lambda self, shapes: [(3,)])
    with pytest.raises(sg.StorageError, match=r"storage_keeper.*class has changed"):
        sg.SameDiff.load(path)
    monkeypatch.delitem(registry.USER_OPS, "storage_keeper")
    with pytest.raises(sg.StorageError, match="custom op 'storage_keeper'"):
        sg.SameDiff.load(path)


def test_sizes_that_depend_on_data(reloaded, run):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (None,), "float64")
    twice = PositiveTwice([x]).outputVariable("twice")
    gradient = sd.grad(x, of=(x[x < 0] ** 2).mean())
    results = run(reloaded(sd), {"x": [1, -2, 3, -4]}, [twice.name, gradient.name])
    assert [value.tolist() for value in results.values()] == [[1, 3, 1, 3], [0, -2, 0, -4]]


def test_a_size_fixed_later_stops_only_the_op_that_it_breaks(reloaded, run):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (1, "n"))
    broken, product = x[0, 5], x @ np.ones((3, 1), np.float32)
    loaded, feeds = reloaded(sd), {"x": [[1, 2, 3]]}
    assert run(loaded, feeds, [product.name])[product.name] == 6
    with pytest.raises(sg.OutOfRangeError):
        run(loaded, feeds, [broken.name])


def test_edits(reloaded, run):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n",))
    mean, variance = sd.math.moments(x, 0)
    gradient = sd.grad(x, of=mean * mean)
    edits.replace(sd.graph, {mean: x.max()})
    edits.rename(variance, "spread")
    results = run(reloaded(sd), {"x": [1, 5]}, [mean.name, "spread", gradient.name])
    assert [value.tolist() for value in results.values()] == [5, 4, [5, 5]]


def test_a_gradient_keeps_its_origin_and_what_it_skipped(reloaded):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("n",))
    probabilities = sd.nn.softmax(x, name="p")
    gradient = sd.grad(x, of=sd.math.log(probabilities)[3])
    loaded = reloaded(sd)
    with pytest.raises(sg.OutOfRangeError, match=r"at test_graphs\.py:\d+"):
        loaded[gradient.name].eval({"x": [1, 2]})
    with pytest.raises(sg.GraphError, match="stabler"):
        loaded[gradient.name].eval({"x": np.ones(4), "p": np.ones(4)})
    assert sd.nn.softmax(x).name == loaded.nn.softmax("x").name


def nested(depth):
    sd = sg.SameDiff()

    def deeper(carries, level):
        if not level:
            return [carries[0] + 1]
        return scan(sd.graph, lambda inner: deeper(inner, level - 1), carries, [], 1)

    edits.rename(deeper([sd.placeholder("x", ())], depth)[0], "y")
    return sd


def test_loops_nest_up_to_the_limit(reloaded, tmp_path):
    assert reloaded(nested(32))["y"].eval({"x": 1}) == 2
    with pytest.raises(sg.StorageError, match="limit of 32"):
        nested(33).save(tmp_path / "model")


def test_depth_is_no_limit(reloaded):
    sd = sg.SameDiff()
    y = sd.placeholder("x", ("n",))
    for _ in range(1500):
        y = y + 1
    assert reloaded(sd)[y.name].eval({"x": [0]}) == 1500
