"""Variables as tensor-level formulas, in LaTeX and in plain text."""

from symgraph.core.variable import SDVariable
from symgraph.symbolic.formulas.latex import LatexPrinter
from symgraph.symbolic.formulas.layout import lay_out
from symgraph.symbolic.formulas.text import TextPrinter


def formula(variable: SDVariable, *, latex: bool) -> str:
    return (LatexPrinter() if latex else TextPrinter()).formula(lay_out(variable))
