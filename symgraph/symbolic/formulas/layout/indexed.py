"""A formula entry by entry, for what matrix notation cannot say, or says badly."""

from collections.abc import Callable

from symgraph.symbolic.formulas.arranging.terms import Term, reachable
from symgraph.symbolic.formulas.layout.entries import REDUCTIONS, Entries, entry_of
from symgraph.symbolic.formulas.layout.entry_rules import RULES
from symgraph.symbolic.formulas.layout.lines import Formula
from symgraph.symbolic.formulas.layout.scopes import Line

_MOVING = RULES.keys() - {"tri"}


def is_beyond_numpy(term: Term) -> bool:
    """Whether the term's name and settings say less than its indices would."""
    return term.kind == "call" and term.text in _MOVING - {"pad", "one_hot", "slice"}


def is_beyond_matrices(term: Term) -> bool:
    is_along_axis = term.kind in REDUCTIONS and term.ndim > 0
    is_moved = term.kind in ("einsum", "index") or (term.kind == "call" and term.text in _MOVING)
    return term.ndim > 2 or is_along_axis or is_moved


def with_indices(formula: Formula, is_needed: Callable[[Term], bool]) -> Formula:
    """The formula with indices on every line, if any of its terms `is_needed`."""
    terms, (subject, body, _, _) = formula.terms, formula.main
    everything = reachable([body])
    # The rows of a recurrence have indices of their own.
    if terms.blocks or not any(map(is_needed, everything)):
        return formula

    def needs_indices(term: Term) -> bool:
        return any(is_needed(part) for part in _on_line(term, entries.names) if part.children)

    taken = set(terms.names.taken)
    entries = Entries(formula, RULES, needs_indices)
    for term in everything:
        if term.kind == "var":
            entries.define(entries.centre(term))
    defined = {line.right for line in formula.definitions}
    # Inner definitions come first, which bounds the recursion.
    for term in [term for term in terms.made.values() if term in defined]:
        entries.line(term)
    shown = [body]
    for term in shown:
        entry = entries.line(term).entry
        parts = term.children if _is_whole(entries, term) else [entry]
        found = (inner for part in parts for inner in _on_line(part, entries.names))
        shown += dict.fromkeys(
            part
            for part in found
            if part in entries.names and part not in entries.cut and part not in shown
        )
    names = entries.names
    if subject is None and body.ndim and not _is_whole(entries, body):
        subject = terms.symbol(terms.names.take("y", first=0))
    rows: list[tuple[Term | None, Term]] = []
    for term in shown:
        left = subject if term is body else names[term]
        if not _is_whole(entries, term):
            indices, entry = entries.line(term)
            limits = [i for i in map(entries.letters.with_limit, indices) if i.kind == "less"]
            term = terms.make("row", entry, *limits)
            left = left and entry_of(terms, left, indices)
        rows.append((left, term))
    labels = reachable([*names.values(), *(left for left, _ in rows if left)])
    symbols = [*everything, *labels, *terms.sizes.values()]
    names |= entries.letters.names({t.text for t in symbols if t.kind in ("symbol", "size")})
    terms.names.taken = taken  # A formula that is printed again gets the same names.
    note = "; ".join(filter(None, [*entries.notes, formula.note]))
    main, *definitions = (Line(left, right, names) for left, right in rows)
    return formula._replace(main=main, definitions=definitions, note=note)


def _is_whole(entries: Entries, term: Term) -> bool:
    """Whether the term stays a function of whole arrays, to which indices would add nothing."""
    entry = entries.line(term).entry
    return entry is term or (entry.kind == "entry" and entry.children[0] is term)


def _on_line(term: Term, names: dict[Term, Term]) -> list[Term]:
    """The term and its parts, from left to right, without the parts of definitions."""
    parts = () if term in names else term.children
    return [term, *(inner for part in parts for inner in _on_line(part, names))]
