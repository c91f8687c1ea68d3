"""Pictures and the HTML summary, read back with an XML parser."""

# ruff: noqa: RUF001

import re
import sys
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import symgraph as sg

AWKWARD = ["<script>", "a_b^c%", '"x\\N', "&amp;", "{a|b}", "$x$", "漢字", "end\\"]


def groups(picture, *classes):
    root = ElementTree.fromstring(picture.svg)
    return [group for group in root if set(classes) <= set(group.get("class", "").split())]


def texts(picture, *classes):
    return [[t.text for t in g.findall("{*}text")] for g in groups(picture, *classes)]


def titles(picture, *classes):
    return {lines[0] for lines in texts(picture, *classes)}


def corners(group):
    x, y, width, height = (
        float(group.find("{*}rect").get(k)) for k in ["x", "y", "width", "height"]
    )
    return x, y, x + width, y + height


def network(layers, scope="layer{}/"):
    sd = sg.SameDiff()
    h = sd.placeholder("x", ("batch", 3))
    for index in range(layers):
        with sd.graph.scoped(scope.format(index)):
            h = sd.math.tanh(h @ sd.var(f"w{index}", shape=(3, 3)))
    sd.set_loss_variables(h.sum(name="loss"))
    return sd


def test_boxes_give_names_types_kinds_and_literals():
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("batch", 3))
    sd.math.tanh(2.5 - x * sd.var("w", shape=(3,)) / sd.constant("c", 4.0), name="y")
    picture = sd.draw()
    assert texts(picture, "box", "placeholder") == [["x", "float32[batch, 3]"]]
    assert texts(picture, "box", "variable") == [["w", "float32[3]"]]
    assert titles(picture, "box", "constant") == {"c"}
    assert titles(picture, "box", "array") == {"x × w", "· / c", "2.5 − ·", "y"}
    assert len(groups(picture, "arrow")) == 6
    assert titles(sd.draw("multiply"), "box") == {"x", "w", "x × w"}


def test_the_backward_part_lies_in_its_frame_and_no_boxes_overlap():
    sd = network(2)
    sd.grad("layer0/w0")
    picture = sd.draw()
    [frame] = [g for g in groups(picture, "scope") if g.find("{*}text").text == "gradients"]
    left, top, right, bottom = corners(frame)
    assert "layer0/w0-grad" in titles(picture, "box", "backward")
    for box in groups(picture, "box"):
        x, y, *_ = corners(box)
        assert (left < x < right and top < y < bottom) == ("backward" in box.get("class"))
    for a, b in combinations(map(corners, groups(picture, "box")), 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_boxes_show_formulas_and_no_generated_names():
    sd = sg.SameDiff()
    x, w = sd.placeholder("X", (2, 3)), sd.var("w", shape=(3, 3))
    h = sd.nn.softmax(2 * (x @ w) * -1.5) @ w.T
    (h - h * h).sum(0, name="total") + np.arange(3.0)
    assert titles(sd.draw(), "box", "array") == {
        *("X @ w", "× 2", "× (-1.5)", "softmax", "wᵀ", "matmul", "multiply", "subtract"),
        *("total", "+ total"),
    }
    assert ["total", "sum(axis=0)", "float32[3]"] in texts(sd.draw(), "box")
    assert titles(sd.draw(), "box", "constant") == {"[0, 1, 2]"}


def test_gradients_of_one_loss_share_their_backward_pass():
    def backward(sd):
        return sorted(texts(sd.draw(), "box", "backward")), len(groups(sd.draw(), "arrow"))

    together, apart, names = network(3), network(3), [f"layer{i}/w{i}" for i in range(3)]
    together.grad(names)
    for name in names:
        apart.grad(name)
    assert len(apart.variables) > len(together.variables)
    assert backward(apart) == backward(together)


def test_equal_gradients_and_forward_nodes_keep_their_boxes():
    sd = sg.SameDiff()
    a, b = sd.var("a", 1.0), sd.var("b", 2.0)
    loss = (a + b) * (a + b)
    sd.grad(a, of=loss), sd.grad(b, of=loss)
    shown = [lines[0] for lines in texts(sd.draw(), "box")]
    assert [shown.count(title) for title in ("a + b", "a-grad", "b-grad")] == [2, 1, 1]


def test_an_imported_model_shows_no_inner_names():
    sd = sg.import_onnx(Path(__file__).parents[1] / "data/onnx_models/resnet_legacy.onnx")
    picture = sd.draw()
    assert "conv2d(input, ·)" in {line for lines in texts(picture, "box") for line in lines}
    assert all(title and "~" not in title for title in titles(picture, "scope"))
    assert titles(sd.draw(collapse="/4/body"), "box", "group") == {"body/"}


def test_a_collapsed_scope_is_one_box():
    sd = network(2)
    [lines] = texts(sd.draw(collapse="layer1"), "box", "group")
    assert lines[:2] == ["layer1/", "2 ops, 9 parameters"]
    with pytest.raises(sg.InvalidArgumentError, match="no scope 'layer2'"):
        sd.draw(collapse=["layer2"])


@pytest.mark.parametrize("scope", ["", "model/", "layer{}/", "model/layer{}/"])
def test_an_overview_accounts_for_every_parameter(scope):
    picture = network(300, scope).draw()
    assert 8 <= len(groups(picture, "box")) <= 16
    assert "Overview of 902 nodes" in picture.svg
    assert sum(map(int, re.findall(r"(\d+) parameters", picture.svg))) == 300 * 9


def test_scopes_collapse_before_runs_form():
    picture = network(8).draw(max_boxes=20)
    assert titles(picture, "box") == {"x", "loss", *(f"layer{index}/" for index in range(8))}


@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text(name):
    sd = sg.SameDiff()
    sd.set_loss_variables(sd.placeholder(name, (name,)))
    with sd.name_scope(name):
        sd.math.exp(sd[name])
    picture = sd.draw()
    assert texts(picture, "box", "placeholder") == [[name, f"float32[{sd[name].shape[0]}]"]]
    assert titles(picture, "scope") == {name}
    assert {name, f"exp({name})"} <= set(ElementTree.fromstring(sd._repr_html_()).itertext())


def test_control_characters_are_spelt_out():
    sd = sg.SameDiff()
    sd.placeholder("a\0\n\ud800", ())
    assert titles(sd.draw(), "box") == {r"a\x00\n\ud800"}


def test_saving(tmp_path):
    picture = sg.SameDiff().draw()
    picture.save(tmp_path / "graph.svg")
    assert ElementTree.parse(tmp_path / "graph.svg").getroot().tag.endswith("svg")
    with pytest.raises(sg.InvalidArgumentError, match="svg"):
        picture.save(tmp_path / "graph.png")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(ImportError, match="`viz` extra"):
        network(1).draw()


def test_a_long_summary_is_cut_but_counts_everything():
    html = network(200)._repr_html_()
    rows = [list(row.itertext()) for row in ElementTree.fromstring(html).findall(".//tbody/tr")]
    assert len(rows) == 40
    assert rows[1] == ["layer0/w0", "variable", "float32", "(3, 3)", "9"]
    assert rows[-1][0] == "loss"
    assert "1,800 trainable parameters" in html
    assert "Not shown: 562 variables" in html
