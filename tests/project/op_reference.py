"""Writes docs/ops.md from the code: `python -m tests.project.op_reference`."""

import inspect
from operator import attrgetter
from pathlib import Path

import symgraph as sg
from symgraph.core.tracing import topological_order
from tests.ops.case import Case
from tests.ops.test_records import RECORDS

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"
INTRODUCTION = """# Op reference

Generated from the code by `python -m tests.project.op_reference`. Every op also takes `name=`.
Gradients are of any order, unless an entry says otherwise.
"Zero" marks a result that is constant between jumps, and a dash one
that is not floating or has no floating input.
"""


def gradient_kind(record):
    """Found by differentiating the op's own test sample."""
    sd = sg.SameDiff()
    case = Case(sd, record, record.samples[0], record.dtypes[0], named=False).define()
    inputs, outputs = (
        [v for v in side if v.dtype.kind == "f"] for side in (case.inputs, case.outputs)
    )
    if not inputs or not outputs:
        return "-"
    seeds = [sd.placeholder(None, y.shape, y.dtype) for y in outputs]
    try:
        ops = topological_order(sd.grad(inputs, of=outputs, seed=seeds))
    except sg.UnsupportedOperationError:
        return "No"
    return "Yes" if any(v in seeds for op in ops for v in op.inputs) else "Zero"


def row(record):
    method = attrgetter(record.name.removeprefix("sd."))(sg.SameDiff())
    signature = inspect.signature(method)
    kept = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "name"
    ]
    call = str(inspect.Signature(kept)).replace(
        f"{sg.LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT!r}", "..."
    )
    summary = " ".join(inspect.getdoc(method).split("\n\n")[0].split()).replace("|", r"\|")
    return f"| `{method.__name__}{call}` | {summary} | {gradient_kind(record)} |"


def page():
    namespaces = {}
    for name, record in sorted({r.name: r for r in RECORDS if r.name.startswith("sd.")}.items()):
        namespaces.setdefault(name.rpartition(".")[0], []).append(row(record))
    heading = "| Op | Gives | Gradient |\n|---|---|---|"
    sections = (
        "\n".join([f"## `{name}`\n", heading, *rows, ""])
        for name, rows in sorted(namespaces.items())
    )
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
