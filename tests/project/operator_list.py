"""Writes docs/operators.md from the importers' tables: `python -m tests.project.operator_list`."""

import textwrap
from pathlib import Path

from symgraph.interop.onnx import importer as onnx_importer
from symgraph.interop.tensorflow.importer import OPERATORS

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"
TEXT = """# Supported operators

Generated from the code by `python -m tests.project.operator_list`.

## ONNX

{}

Any other operator whose schema has a function body is expanded, such as `Attention`,
`RotaryEmbedding` and the losses. So are a model's own functions.

## TensorFlow

{}
"""


def page():
    tables = onnx_importer.OPERATORS, OPERATORS
    return TEXT.format(*(textwrap.fill(", ".join(sorted(table)), 100) for table in tables))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
