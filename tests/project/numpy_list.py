"""Writes the list at the end of docs/numpy.md: `python -m tests.project.numpy_list`."""

import textwrap
from pathlib import Path

import numpy as np
import scipy.special  # noqa: F401  (its ufuncs are listed once it is imported)

import symgraph as sg
from symgraph.dispatch.calls import supported_names

PAGE = Path(__file__).parents[2] / "docs" / "numpy.md"
HEADING = "## What takes variables\n"


def page():
    groups = {}
    for path in supported_names():
        module, _, name = path.rpartition(".")
        groups.setdefault(f"`{module}`", []).append(name)
    shared = set(dir(sg.SDVariable)) & set(dir(np.ndarray))
    groups["Methods and attributes"] = sorted(name for name in shared if name[0] != "_")
    lists = (f"**{title}:** {', '.join(groups[title])}." for title in sorted(groups))
    introduction = PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
    return introduction + HEADING + "".join(f"\n{textwrap.fill(text, 110)}\n" for text in lists)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
