"""Writes the list at the end of docs/numpy.md: `python -m tests.project.numpy_list`."""

import importlib
import pkgutil
import textwrap
from pathlib import Path

import numpy as np

import symgraph as sg
from symgraph.dispatch import scipy_functions
from symgraph.dispatch.calls import supported_names

PAGE = Path(__file__).parents[2] / "docs" / "numpy.md"
HEADING = "## What takes variables\n"


def lists(paths, **others):
    groups = dict(others)
    for path in paths:
        module, _, name = path.rpartition(".")
        groups.setdefault(f"`{module}`" if module else "Python", []).append(name)
    texts = (f"**{title}:** {', '.join(groups[title])}." for title in sorted(groups))
    return "".join(f"\n{textwrap.fill(text, 110)}\n" for text in texts)


def page():
    # A part of SciPy is listed once it is imported.
    for part in ["special", *(m.name for m in pkgutil.iter_modules(scipy_functions.__path__))]:
        importlib.import_module(f"scipy.{part}")
    shared = set(dir(sg.SDVariable)) & set(dir(np.ndarray))
    methods = {"Methods and attributes": sorted(name for name in shared if name[0] != "_")}
    return (
        PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
        + HEADING
        + lists(supported_names(), **methods)
        + "\n### Through `sd.call`\n"
        + lists(["len", *supported_names(by_protocol=False)])
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
