"""Every name of SameDiff is present or mapped, and the op reference is current."""

import keyword
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import symgraph as sg
from tests.project import op_reference, operator_list

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "samediff.md").read_text(encoding="utf-8")
MAPPINGS = [
    (names.replace("`", "").split(", "), code.replace(r"\|", "|"))
    for names, code in re.findall(
        r"^\| (`.+?`) \| `(.+?)` \|", PAGE.split("## Other spellings")[1].split("\n## ")[0], re.M
    )
]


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


@pytest.mark.parametrize("generator", [op_reference, operator_list])
def test_generated_pages_are_current(generator):
    assert generator.PAGE.read_text(encoding="utf-8") == generator.page()


def test_importing_loads_none_of_the_slow_libraries():
    code = "import sys, symgraph; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"scipy", "sympy", "llvmlite", "onnx"}.intersection(loaded)
