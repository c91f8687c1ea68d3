"""Splitting a term into a main line and definitions."""

from collections import Counter
from typing import NamedTuple

from symgraph.core.names import differentiated_name, has_given_name
from symgraph.core.variable import SDVariable
from symgraph.symbolic.formulas.reading import MAXIMUM_OPS, Reader
from symgraph.symbolic.formulas.terms import Term

MAXIMUM_DEFINITIONS = 20
LINE_WEIGHT = 28
"""How many symbols and operators a line holds. It also bounds the printers' recursion."""
_PUNCTUATION = ("keyword", "tuple", "list", "span")


class Formula(NamedTuple):
    subject: Term | None
    body: Term
    names: dict[Term, Term]
    """The symbol that stands for each defined term."""
    definitions: list[Term]
    assumptions: list[Term]
    note: str


def lay_out(variable: SDVariable) -> Formula:
    reader = Reader(variable)
    body, terms = reader.term(), reader.notation
    assumptions = list(terms.assumptions)
    defined = _worth_defining(list(terms.made.values()), [body, *assumptions])
    # Numbered as the reader meets them, so that a cut loses the farthest.
    lines, names = [body, *assumptions], dict[Term, Term]()
    for position, line in enumerate(lines):
        if position > len(assumptions) + MAXIMUM_DEFINITIONS:
            break
        stack = list(line.children[::-1])
        while stack:
            term = stack.pop()
            if term not in defined:
                stack.extend(term.children[::-1])
            elif term not in names:
                names[term] = terms.symbol(terms.names.take("t"))
                lines.append(term)
    subject, note = None, ""
    if (name := differentiated_name(variable)) is not None:
        subject = terms.make("gradient", terms.symbol(name))
    elif variable.op and has_given_name(variable):
        subject = terms.symbol(variable.name)
    if len(names) > MAXIMUM_DEFINITIONS:
        note = f"cut at {MAXIMUM_DEFINITIONS} definitions: name variables to shorten it"
    elif reader.is_cut:
        note = f"cut at {MAXIMUM_OPS} ops: name variables to shorten it"
    return Formula(subject, body, names, list(names)[:MAXIMUM_DEFINITIONS], assumptions, note)


def _worth_defining(ordered: list[Term], roots: list[Term]) -> set[Term]:
    """Terms that are used twice, have several cases, or would make a line too long."""
    uses = Counter(roots)
    for term in reversed(ordered):
        if uses[term]:
            uses.update(term.children)
    defined: set[Term] = set()
    weights: dict[Term, int] = {}
    for term in filter(uses.__getitem__, ordered):
        parts = [part for part in term.children if part.children and part.kind not in _PUNCTUATION]
        weight = 1 + sum(weights[child] for child in term.children)
        for part in sorted(parts, key=weights.__getitem__, reverse=True):
            if weight > LINE_WEIGHT and weights[part] > 3:
                defined.add(part)
                weight -= weights[part] - 1
                weights[part] = 1
        is_small = term.kind in ("negative", "transpose") and not parts
        is_shared = uses[term] > 1 and bool(term.children) and not is_small
        if term.kind == "by_mode" or (is_shared and term.kind not in _PUNCTUATION):
            defined.add(term)
            weight = 1
        weights[term] = weight
    return defined
