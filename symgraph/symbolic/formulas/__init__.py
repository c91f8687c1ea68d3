"""Variables as simplified formulas: in plain text, in LaTeX and as NumPy code."""

from typing import Literal

from symgraph.core.variable import SDVariable
from symgraph.symbolic.formulas.layout.lines import lay_out
from symgraph.symbolic.formulas.printing.latex import LatexPrinter
from symgraph.symbolic.formulas.printing.text import TextPrinter


def formula(variable: SDVariable, language: Literal["text", "latex", "python"]) -> str:
    if language == "python":
        # It imports SciPy, which printing does without.
        from symgraph.symbolic.formulas.printing.python import module

        return module(variable)
    return (LatexPrinter() if language == "latex" else TextPrinter()).formula(lay_out(variable))
