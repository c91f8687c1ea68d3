"""Every name of SameDiff is present or mapped, and the op reference is current."""

import keyword
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import symgraph as sg
from tests.project import numpy_list, op_reference, operator_list

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "samediff.md").read_text(encoding="utf-8")
MAPPINGS = [
    (names.replace("`", "").split(", "), code.replace(r"\|", "|"))
    for names, code in re.findall(
        r"^\| (`.+?`) \| `(.+?)` \|", PAGE.split("## Other spellings")[1].split("\n## ")[0], re.M
    )
]

METHODS = re.findall(
    r"^\| `(.+?)`[^|]* \| `(.+)` \|$", PAGE.split("## Methods")[1].split("\n## ")[0], re.M
)


def pep8(name):
    name = re.sub(r"(\d)D$", r"\1d", name).replace("NaN", "Nan").replace("ReLU", "Relu")
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", name).lower()
    return name + "_" * keyword.iskeyword(name)


def test_every_name_is_present_or_mapped():
    sd, mapped, missing, count = sg.SameDiff(), {n for names, _ in MAPPINGS for n in names}, [], 0
    for line in (ROOT / "tests" / "data" / "samediff_names.txt").read_text().splitlines()[1:]:
        space, *names = line.split()
        owner, prefix = (sd, "") if space == "sd" else (getattr(sd, space), f"{space}.")
        missing += [
            prefix + n for n in names if not hasattr(owner, pep8(n)) and prefix + n not in mapped
        ]
        count += len(names)
    assert (count, missing) == (313, [])


@pytest.mark.parametrize(("names", "code"), MAPPINGS, ids=[names[0] for names, _ in MAPPINGS])
def test_each_mapping_runs(names, code):
    sd, rng = sg.SameDiff(seed=0), np.random.default_rng(0)
    shapes = {"x": (2, 3), "y": (2, 3), "images": (1, 4, 4, 3)}
    scope = {name: sd.var(name, rng.uniform(0.1, 0.9, shape)) for name, shape in shapes.items()}
    result = eval(code, scope | {"sd": sd, "sg": sg, "np": np, "i": sd.constant("i", [1, 0])})
    for item in result if isinstance(result, tuple | list) else [result]:
        value = item.eval() if isinstance(item, sg.SDVariable) else item
        assert np.size(value) and np.isfinite(value).all()


def test_every_row_of_methods_is_found():
    section = PAGE.split("## Methods")[1].split("\n## ")[0]
    assert len(METHODS) == section.count("\n| `")
    assert {"getVariable", "outputSingle", "markAsLoss", "getIArgument"} <= dict(METHODS).keys()


@pytest.mark.parametrize(("name", "code"), METHODS, ids=[name for name, _ in METHODS])
def test_each_method_runs(name, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sd, config = sg.SameDiff(seed=0), sg.TrainingConfig(sg.Sgd(0.1))
    x, labels = sd.placeholder("x", ("batch", 3)), sd.placeholder("labels", ("batch",), "int64")
    w = sd.var("w", shape=(3, 2), init="xavier")
    y = sd.nn.softmax(x @ w, name="y")
    loss = sd.loss.sparse_softmax_cross_entropy(labels, x @ w, name="loss")
    sd.set_loss_variables(loss)
    sd.set_training_config(config)
    sd.save("model.safetensors")
    Path("frozen.pbtxt").write_text(
        'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }'
        ' attr { key: "shape" value { shape {} } } } node { name: "y" op: "Square" input: "x" }'
    )
    feeds = {"x": np.eye(3), "labels": [0, 1, 0]}
    scope = {"sg": sg, "np": np, "sd": sd, "x": x, "w": w, "y": y, "op": y.op, "loss": loss}
    exec(code, scope | {"feeds": feeds, "config": config})
    assert sd.output(feeds, [y])["y"].shape == (3, 2)


@pytest.mark.parametrize("generator", [numpy_list, op_reference, operator_list])
def test_generated_pages_are_current(generator):
    assert generator.PAGE.read_text(encoding="utf-8") == generator.page()


def test_importing_loads_none_of_the_slow_libraries():
    code = "import sys, symgraph; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"scipy", "sympy", "llvmlite", "onnx"}.intersection(loaded)
