"""Splitting a variable's term into a main line and definitions."""

import re
from typing import NamedTuple

from symgraph.core.names import differentiated_name, has_given_name
from symgraph.core.variable import SDVariable
from symgraph.symbolic.formulas.arranging.control_flow import Simplifier
from symgraph.symbolic.formulas.arranging.terms import Term
from symgraph.symbolic.formulas.layout.recurrences import Recurrences
from symgraph.symbolic.formulas.layout.scopes import Line
from symgraph.symbolic.formulas.reading.reader import MAXIMUM_OPS

MAXIMUM_DEFINITIONS = 20
_DERIVATIVE = re.compile(r"(.*)-(jacobian|hessian)(_\d+)?", re.DOTALL)


class Formula(NamedTuple):
    main: Line
    definitions: list[Line]
    assumptions: list[Line]
    note: str
    terms: Simplifier


def lay_out(variable: SDVariable) -> Formula:
    terms = Simplifier(variable.graph)
    body = terms.simplified(variable)
    scope = Recurrences(terms, [body])
    # Numbered as the reader meets them, so that a cut loses the farthest.
    met = list[Term]()
    for parts in (queue := [[body] if body in terms.blocks else list(body.children)]):
        stack = parts[::-1]
        while stack:
            term = stack.pop()
            if term not in scope.defined and term not in terms.blocks:
                stack.extend(term.children[::-1])
            elif term not in scope.names:
                scope.name(term)
                met.append(term)
                if len(met) <= MAXIMUM_DEFINITIONS:
                    block = terms.blocks.get(term)
                    queue.append(scope.inputs[block] if block else list(term.children))
    lines = [line for term in met[:MAXIMUM_DEFINITIONS] for line in scope.lines_of(term)]
    subject, note = None, ""
    if (name := differentiated_name(variable)) is not None:
        subject = terms.make("gradient", terms.symbol(name))
    elif (match := _DERIVATIVE.fullmatch(variable.name)) and match[1] in variable.graph.variables:
        subject = terms.make(match[2], terms.symbol(match[1]))
    elif variable.op and has_given_name(variable):
        subject = terms.symbol(variable.name)
    if body in terms.blocks and lines[0].right.kind == "cases":
        body = lines.pop(0).right
    if len(met) > MAXIMUM_DEFINITIONS:
        note = f"cut at {MAXIMUM_DEFINITIONS} definitions: name variables to shorten it"
    elif terms.is_cut:
        note = f"cut at {MAXIMUM_OPS} ops: name variables to shorten it"
    assumptions = [scope.line(*term.children) for term in terms.assumptions]
    for bound in terms.least_sizes.items():
        assumptions.append(scope.line(None, terms.make("greater_equal", *map(terms.value, bound))))
    return Formula(scope.line(subject, body), lines, assumptions, note, terms)
