"""From a tensor's term to a term for one of its entries, in which everything is a scalar."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from symgraph.symbolic.formulas.algebra.arithmetic import OPPOSITES
from symgraph.symbolic.formulas.arranging.notation import Notation
from symgraph.symbolic.formulas.arranging.terms import PUNCTUATION, Term
from symgraph.symbolic.formulas.layout.letters import BATCH, COLUMN, Letters
from symgraph.symbolic.formulas.layout.lines import Formula
from symgraph.symbolic.formulas.reading.calls import Call

ELEMENTWISE = {"add", "subtract", "negative", "multiply", "divide", "power", "sqrt", "abs"}
ELEMENTWISE |= {"floor", "ceil", "where", "by_mode", "or", "not", *OPPOSITES}
REDUCTIONS = ("sum", "prod", "max", "min", "mean", "var")
# These bind or limit their own indices, or are too long to read inside another formula.
_ON_OWN_LINE = {"softmax", "log_softmax", "pad", "convolution", "transposed_convolution"}
_ON_OWN_LINE |= {"max_pooling", "average_pooling"}

Rule = Callable[["Entries", Call, Sequence[Term], Sequence[Term]], Term | None]
"""An op's entry from its inputs and its indices, or None if it has to stay a function."""


class Row(NamedTuple):
    indices: list[Term]
    entry: Term


class Entries:
    def __init__(
        self,
        formula: Formula,
        rules: Mapping[str, Rule],
        needs_indices: Callable[[Term], bool],
    ) -> None:
        self.terms, self.names, self.rules = formula.terms, dict(formula.main.names), rules
        self.cut = self.names.keys() - {line.right for line in formula.definitions}
        """The terms that have a name, but no line that defines it."""
        self.needs_indices, self.letters = needs_indices, Letters(self.terms)
        self.lines: dict[Term, Row] = {}
        self.notes: dict[str, None] = {}
        self.top: Term | None = None

    def line(self, term: Term) -> Row:
        """An axis that no array runs along has size 1, so its index is 0."""
        if term not in self.lines:
            letters, outer = self.letters, (self.top, self.letters.scope)
            self.top, letters.scope = self.core(term), []
            with letters.bound([None] * term.ndim) as indices:
                entry = self._expanded(term, indices)
            self.top, letters.scope = outer
            if term.ndim > 2:
                letters.suggest(indices[:1], [BATCH])
            indices = [index if index in letters.extents else letters.zero for index in indices]
            self.lines[term] = Row(indices, entry)
        return self.lines[term]

    def core(self, term: Term) -> Term:
        """The term under any axes of size 1 that were added or dropped."""
        while term.kind in ("new_axes", "index") and term not in self.terms.calls:
            term = term.children[0]
        return term

    def define(self, term: Term) -> None:
        if term.children and term not in self.names:
            self.names[term] = self.terms.name_for(term)

    def of(self, term: Term, indices: Sequence[Term]) -> Term:
        """The entry at the last of these indices, as NumPy broadcasts."""
        indices = indices[len(indices) - term.ndim :]
        if term.kind == "call" and term.text in _ON_OWN_LINE and term is not self.top:
            self.define(term)
        if term not in self.names or term.kind == "symbol":
            return self._expanded(term, indices)
        if term in self.cut:
            return self._entry(term, indices, [None] * term.ndim)
        own, letters = self.line(term).indices, self.letters
        indices = [i if j is not letters.zero else j for i, j in zip(indices, own, strict=True)]
        letters.suggest(indices, [letters.roles.get(index, "") for index in own])
        return self._entry(term, indices, [letters.extents.get(index) for index in own])

    def over(self, kind: str, indices: Sequence[Term], body: Term) -> Term:
        """A sum, maximum or other reduction over these indices."""
        terms = self.terms
        limits = [self.letters.with_limit(index) for index in indices if index.kind == "letter"]
        if not limits:
            return body
        if kind == body.text == "sum" and body.kind == "over":
            limits, body = [*limits, *body.children[0].children], body.children[1]
        return terms.make("over", terms.make("list", *limits), body, text=kind)

    def product(self, *factors: Term) -> Term:
        """Sums go last, where it is clear how far they reach."""
        flat, stack = [], list(factors[::-1])
        while stack:
            factor = stack.pop()
            if factor.kind == "multiply" and factor not in self.names:
                stack.extend(factor.children[::-1])
            else:
                flat.append(factor)
        return reduce(self.terms.multiply, sorted(flat, key=lambda factor: factor.kind == "over"))

    def mean(self, indices: Sequence[Term], body: Term) -> Term:
        terms = self.terms
        extents = [self.letters.extents.get(index) for index in indices if index.kind == "letter"]
        known = [extent for extent in extents if extent]
        if len(known) < len(extents):
            return self.over("mean", indices, body)
        number = terms.number(math.prod(int(e.text) for e in known if e.kind == "number"))
        count = reduce(terms.multiply, (e for e in known if e.kind != "number"), number)
        share = terms.divide(terms.one, count)
        return terms.make("multiply", share, self.over("sum", indices, body)) if known else body

    def _entry(self, term: Term, indices: Sequence[Term], extents: Sequence[Term | None]) -> Term:
        for index, extent in zip(indices, extents, strict=True):
            self.letters.addresses(index, extent)
        return entry_of(self.terms, term, indices)

    def _expanded(self, term: Term, indices: Sequence[Term]) -> Term:
        terms = self.terms
        extents: list[Term | None] = [None] * term.ndim
        if term.kind == "symbol" and term.text in terms.graph.variables:
            extents = list(map(terms.value, terms.graph.variables[term.text].shape))
        elif (call := terms.calls.get(term)) and term.kind not in REDUCTIONS:
            extents = list(map(terms.value, call.shape))
            for index, extent in zip(indices, extents, strict=True):
                self.letters.spans(index, extent)
            rule = self.rules.get(call.name) if call.is_built_in else None
            if rule and (entry := rule(self, call, term.children, indices)):
                return entry
        elif entry := self._by_kind(term, indices):
            return entry
        for child in term.children:
            if child.kind not in PUNCTUATION and self.needs_indices(child):
                self.define(child)
        return self._entry(term, indices, extents)

    def _by_kind(self, term: Term, indices: Sequence[Term]) -> Term | None:
        terms, children = self.terms, term.children
        if term.kind in ELEMENTWISE or (term.kind == "call" and term in terms.elementwise):
            parts = [c if c.kind == "keyword" else self.of(c, indices) for c in children]
            if term.kind == "multiply":
                return self.product(*parts)
            return terms.make(term.kind, *parts, text=term.text, ndim=0)
        match term.kind, term.text:
            case "numeric", _:
                return self.of(children[0], indices)
            case "transpose", _:
                return self.of(children[0], indices[::-1])
            case "call", "transpose":
                axes = _integers(children[1])
                return self.of(children[0], [indices[axes.index(a)] for a in range(term.ndim)])
            case "new_axes", text:
                pairs = zip(indices, text.split(", "), strict=True)
                return self.of(children[0], [index for index, axis in pairs if axis == ":"])
            case "index", _:
                rest, picks = iter(indices), children[1].children
                return self.of(children[0], [next(rest) if p.kind == "span" else p for p in picks])
            case "outer", _:
                return self.product(
                    *(self.of(c, [i]) for c, i in zip(children, indices, strict=True))
                )
            case "diagonal", _:
                return self.of(children[0], [*indices, *indices])
            case "diag", _:
                entry = self.of(children[0], indices[:1])
                self.letters.spans(indices[1], self.letters.extents.get(indices[0]))
                return self.product(terms.make("delta", *indices), entry)
            case "eye", _:
                for index in indices:
                    self.letters.spans(index, children[0])
                return terms.make("delta", *indices)
            case ("ones" | "trues" | "zeros", _) | ("call", "arange"):
                sizes = children[0].children if children[0].kind == "tuple" else children
                for index, size in zip(indices, sizes, strict=True):
                    if size is not terms.one:
                        self.letters.spans(index, size)
                return indices[0] if term.text else terms.number(int(term.kind != "zeros"))
            case "call", "softmax" | "log_softmax":
                axis = _integers(children[1].children[0])[0] if children[1:] else 0
                logits = self.of(children[0], indices)
                return terms.make("along", indices[axis], logits, text=term.text)
        return self._contracted(term, indices)

    def _contracted(self, term: Term, indices: Sequence[Term]) -> Term | None:
        terms, children, bound = self.terms, term.children, self.letters.bound
        match term.kind:
            case "matmul":
                left, right = children
                rest = list(indices)
                column = [rest.pop()] if right.ndim > 1 else []
                row = [rest.pop()] if left.ndim > 1 else []
                with bound([None]) as inner:
                    first = self.of(left, [*rest, *row, *inner])
                    second = self.of(right, [*rest, *inner, *column])
                return self.over("sum", inner, self.product(first, second))
            case "einsum":
                given, result = children[0].text.split("->")
                summed = [letter for letter in dict.fromkeys(given) if letter not in f",{result}"]
                with bound([None] * len(summed)) as inner:
                    places = dict(zip([*result, *summed], [*indices, *inner], strict=True))
                    pairs = zip(children[1:], given.split(","), strict=True)
                    factors = [self.of(x, [places[letter] for letter in own]) for x, own in pairs]
                return self.over("sum", inner, self.product(*factors))
            case "trace":
                with bound([None]) as inner:
                    return self.over("sum", inner, self.of(children[0], inner * 2))
            case "norm":
                with bound([None] * children[0].ndim) as inner:
                    square = terms.power(self.of(children[0], inner), 2)
                return terms.make("sqrt", self.over("sum", inner, square))
            case kind if kind in REDUCTIONS:
                return self._reduced(term, indices)
        return None

    def centre(self, variance: Term) -> Term:
        return self.terms.reduction("mean", variance.children[0], _axes(variance))

    def _reduced(self, term: Term, indices: Sequence[Term]) -> Term:
        terms, x, axes = self.terms, term.children[0], _axes(term)
        if x.ndim == 2 and axes == [0]:
            self.letters.suggest(indices, [COLUMN])
        with self.letters.bound([None] * len(axes)) as inner:
            kept, reduced = iter(indices), iter(inner)
            body = self.of(x, [next(reduced if axis in axes else kept) for axis in range(x.ndim)])
        inner = [index for index in inner if index in self.letters.extents]
        if term.kind == "var":
            body = terms.power(terms.make("subtract", body, self.of(self.centre(term), indices)), 2)
        is_mean = term.kind in ("mean", "var")
        return self.mean(inner, body) if is_mean else self.over(term.kind, inner, body)


def entry_of(terms: Notation, array: Term, indices: Sequence[Term]) -> Term:
    return terms.make("entry", array, terms.make("list", *indices), ndim=0) if indices else array


def _axes(reduction: Term) -> list[int]:
    x, *which = reduction.children
    return _integers(which[0].children[0]) if which else list(range(x.ndim))


def _integers(term: Term) -> list[int]:
    return [int(number.text) for number in (term.children if term.kind == "tuple" else [term])]
