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


def is_distribution_method(path):
    return path.startswith("scipy.stats.") and path.count(".") == 3


def distributions(paths):
    """A table with a row for the distributions that have the same methods."""
    methods, rows = {}, {}
    for path in paths:
        name, method = path.split(".")[2:]
        methods.setdefault(name, []).append(method)
    for name, own in methods.items():
        rows.setdefault(", ".join(own), []).append(name)
    head = "\n| Distributions of `scipy.stats`, also frozen | Methods |\n|---|---|\n"
    return head + "".join(f"| {', '.join(rows[key])} | {key} |\n" for key in sorted(rows))


def page():
    # A part of SciPy is listed once it is imported.
    for part in ["special", *(m.name for m in pkgutil.iter_modules(scipy_functions.__path__))]:
        importlib.import_module(f"scipy.{part}")
    shared = set(dir(sg.SDVariable)) & set(dir(np.ndarray))
    methods = {"Methods and attributes": sorted(name for name in shared if name[0] != "_")}
    called = ["len", *supported_names(by_protocol=False)]
    return (
        PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
        + HEADING
        + lists(supported_names(), **methods)
        + "\n### Through `sd.call`\n"
        + lists(path for path in called if not is_distribution_method(path))
        + distributions(filter(is_distribution_method, called))
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
