"""Splitting a variable's term into a main line and definitions."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from symgraph.core.names import differentiated_name, has_given_name
from symgraph.core.variable import SDVariable
from symgraph.symbolic.formulas.algebra import Algebra
from symgraph.symbolic.formulas.arranging import Arranger
from symgraph.symbolic.formulas.lowering import Lowering
from symgraph.symbolic.formulas.notation import Notation
from symgraph.symbolic.formulas.reading import MAXIMUM_OPS, Reader
from symgraph.symbolic.formulas.terms import PUNCTUATION, REARRANGEMENTS, Term, reachable

MAXIMUM_DEFINITIONS = 20
LINE_WEIGHT = 28
"""How many symbols and operators a line holds. It also bounds the printers' recursion."""
_SHORT = (*REARRANGEMENTS, "negative", "numeric", "index")


class Formula(NamedTuple):
    subject: Term | None
    body: Term
    names: dict[Term, Term]
    """The symbol that stands for each defined term."""
    definitions: list[Term]
    assumptions: list[Term]
    note: str


class Simplified(NamedTuple):
    body: Term
    assumptions: list[Term]
    has_modes: bool
    is_cut: bool


def simplify(
    variable: SDVariable,
    terms: Notation,
    symbols: Container[SDVariable] = (),
    *,
    is_for_running: bool = False,
) -> Simplified:
    algebra = Algebra()
    lowering = Lowering(variable.graph, algebra, is_for_running=is_for_running)
    reader = Reader(variable, lowering, symbols)
    body = Arranger(algebra, terms).arrange(reader.tensor())
    assumptions = [terms.make("equal", *map(terms.value, pair)) for pair in lowering.equal_sizes]
    return Simplified(body, assumptions, lowering.has_modes, reader.is_cut)


def lay_out(variable: SDVariable) -> Formula:
    terms = Notation(variable.graph)
    body, assumptions, _, is_cut = simplify(variable, terms)
    defined = worth_defining(terms, [body])
    # Numbered as the reader meets them, so that a cut loses the farthest.
    lines, names = [body], dict[Term, Term]()
    for line in lines:
        stack = list(line.children[::-1])
        while stack:
            term = stack.pop()
            if term not in defined:
                stack.extend(term.children[::-1])
            elif term not in names:
                names[term] = name_for(terms, term)
                if len(lines) <= MAXIMUM_DEFINITIONS:
                    lines.append(term)
    subject, note = None, ""
    if (name := differentiated_name(variable)) is not None:
        subject = terms.make("gradient", terms.symbol(name))
    elif variable.op and has_given_name(variable):
        subject = terms.symbol(variable.name)
    if len(names) > MAXIMUM_DEFINITIONS:
        note = f"cut at {MAXIMUM_DEFINITIONS} definitions: name variables to shorten it"
    elif is_cut:
        note = f"cut at {MAXIMUM_OPS} ops: name variables to shorten it"
    return Formula(subject, body, names, lines[1:], assumptions, note)


def name_for(terms: Notation, term: Term) -> Term:
    meaning = terms.meanings.get(term)
    name = terms.names.take(meaning, first=0) if meaning else terms.names.take("t")
    return terms.symbol(name, term.ndim, is_boolean=term.is_boolean)


def worth_defining(terms: Notation, roots: Sequence[Term]) -> dict[Term, None]:
    """Terms that are used twice, have several cases, or would make a line too long."""
    used = set(reachable(roots))
    ordered = [term for term in terms.made.values() if term in used]
    uses = Counter([*roots, *(child for term in ordered for child in term.children)])
    for term in reversed(ordered):  # A short term is written out each time, and its operand too.
        if term.kind in _SHORT:
            uses[term.children[0]] += uses[term] - 1
    defined: set[Term] = set()
    weights: dict[Term, int] = {}
    for term in ordered:
        parts = [part for part in term.children if part.children and part.kind not in PUNCTUATION]
        weight = 1 + sum(weights[child] for child in term.children)
        for part in sorted(parts, key=weights.__getitem__, reverse=True):
            if weight > LINE_WEIGHT and weights[part] > 3:
                defined.add(part)
                weight -= weights[part] - 1
                weights[part] = 1
        is_shared = uses[term] > 1 and term.children and term.kind not in (*_SHORT, *PUNCTUATION)
        if is_shared or term.kind == "by_mode" or terms.meanings.get(term) == "x_hat":
            defined.add(term)
            weight = 1
        weights[term] = 1 if term.kind in PUNCTUATION else weight
    return {term: None for term in ordered if term in defined}
