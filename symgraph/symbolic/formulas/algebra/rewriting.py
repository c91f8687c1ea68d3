"""The search for a short form: multiply brackets out so that terms cancel, then factor again."""

from collections.abc import Callable, Hashable, Iterator, Set
from fractions import Fraction
from math import gcd, lcm

from symgraph.symbolic.formulas.algebra.arithmetic import Algebra
from symgraph.symbolic.formulas.algebra.polynomials import (
    Atom,
    Factor,
    Indices,
    Key,
    Monomial,
    Polynomial,
    added,
    free_sizes,
    key,
    lowest_index,
    relabelled,
    scaled,
    single,
    summed_sizes,
)

STAGE = 10
"""Brackets are multiplied out through at most this many levels."""
_MOST_WORK, _MOST_TERMS, _MOST_FACTORED, _CHOICES = 3000, 64, 16, 3


class Rewriter:
    """When the work runs out, polynomials stay as they were read."""

    def __init__(self, algebra: Algebra, cost: Callable[[Polynomial], float]) -> None:
        self.algebra, self.cost, self.limit = algebra, cost, algebra.work + _MOST_WORK
        self.shortest_forms: dict[Key, Polynomial] = {}
        self.factored_forms: dict[Key, Polynomial] = {}

    def shortest(self, polynomial: Polynomial) -> Polynomial:
        identity = key(polynomial)
        if identity not in self.shortest_forms:
            # It may be asked for again, by a bracket that turns out to hold the same polynomial.
            self.shortest_forms[identity] = polynomial
            self.shortest_forms[identity] = self._search(polynomial)
        return self.shortest_forms[identity]

    def _search(self, polynomial: Polynomial) -> Polynomial:
        """Hill climbing on the set of brackets to multiply out, from all of them or from none."""
        groups = _groups(polynomial)
        if not groups or self.algebra.work > self.limit:
            return self._factored(polynomial)
        tried: dict[frozenset[Atom], tuple[float, Polynomial]] = {}

        def cost(opened: frozenset[Atom]) -> float:
            if opened not in tried:
                expanded = self._expanded(polynomial, opened)
                form = polynomial if expanded is None else self._factored(expanded)
                tried[opened] = (float("inf") if expanded is None else self.cost(form)), form
            return tried[opened][0]

        best = min(frozenset(groups), frozenset[Atom](), key=cost)
        for group in groups * 2:
            if self.algebra.work < self.limit:
                best = min(best, best ^ {group}, key=cost)
        return tried[best][1]

    def _expanded(self, polynomial: Polynomial, opened: Set[Atom]) -> Polynomial | None:
        """With these groups multiplied out; None if that is too long."""
        finished: list[Polynomial] = []
        while polynomial:
            if len(polynomial) > _MOST_TERMS or (opened and self.algebra.work > self.limit):
                return None
            pending = []
            for monomial, scale in polynomial.items():
                factors = [f for f in monomial if f[0] in opened and f[2] in (1, 2, 3)]
                if not factors:
                    finished.append({monomial: scale})
                    continue
                atom, indices, _ = max(factors)
                rest, sums = [*monomial, (atom, indices, -1)], summed_sizes(monomial)
                for inner, count in atom.arguments[0].items():
                    new = relabelled(inner, dict(enumerate(indices)), lowest_index(monomial))
                    pending.append(scaled(self.algebra.product(rest + new, sums), scale * count))
            polynomial = added(*pending)
        return added(*finished)

    def _factored(self, polynomial: Polynomial) -> Polynomial:
        if not 1 < len(polynomial) <= (_MOST_FACTORED if self.algebra.work < self.limit else 2):
            return polynomial
        identity = key(polynomial)
        if identity not in self.factored_forms:
            self.factored_forms[identity] = polynomial
            forms = [*self._factorings(polynomial), *self._joint_sums(polynomial), polynomial]
            if abs(_content(polynomial)) != 1:
                forms.append(self._bracketed(polynomial))
            self.factored_forms[identity] = min(forms, key=self.cost) if forms[1:] else polynomial
        return self.factored_forms[identity]

    def _factorings(self, polynomial: Polynomial) -> Iterator[Polynomial]:
        """For each of the commonest factors, the polynomial with that factor taken out."""
        first_unused = max(free_sizes(polynomial), default=-1) + 1
        holders: dict[tuple[Atom, Indices, bool], dict[Monomial, Factor]] = {}
        for monomial in polynomial:
            for factor in monomial:
                atom, indices, exponent = factor
                # A summed index stays summed outside the bracket, so it is free within.
                opened = tuple(i if i >= 0 else first_unused + indices.index(i) for i in indices)
                holders.setdefault((atom, opened, exponent > 0), {}).setdefault(monomial, factor)
        choices: dict[Hashable, tuple[Atom, Indices, dict[Monomial, Factor]]] = {}
        for (atom, opened, _), found in sorted(holders.items(), key=lambda item: -len(item[1])):
            if len(found) > 1 and len(choices) < _CHOICES:
                choices.setdefault(tuple(found), (atom, opened, found))
        for atom, opened, found in choices.values():
            rest = self._factored({m: c for m, c in polynomial.items() if m not in found})
            exponents = sorted(factor[2] for factor in found.values())
            exponents = exponents[::-1] if exponents[0] < 0 else exponents
            # The highest power of a denominator puts the terms over a common one.
            common = exponents[-1:] if exponents[0] < 0 and atom.kind == "group" else []
            for exponent in dict.fromkeys([exponents[0], *common]):
                taken = self._taken_out(polynomial, (atom, opened, exponent), found, first_unused)
                yield added(taken, rest)

    def _joint_sums(self, polynomial: Polynomial) -> Iterator[Polynomial]:
        """The polynomial as one sum, if every term has one sum of the same length."""
        sums = [summed_sizes(monomial) for monomial in polynomial]
        index = max(free_sizes(polynomial), default=-1) + 1
        for size in sums[0].values():
            found = [[i for i, own in sizes.items() if own == size] for sizes in sums]
            if all(len(indices) == 1 for indices in found):
                summands = (
                    scaled(self.algebra.product(relabelled(monomial, {own: index})), scale)
                    for (monomial, scale), [own] in zip(polynomial.items(), found, strict=True)
                )
                inner = self._bracketed(self._factored(added(*summands)))
                yield self.algebra.summed(inner, {index: size})

    def _taken_out(
        self, polynomial: Polynomial, common: Factor, found: dict[Monomial, Factor], unused: int
    ) -> Polynomial:
        algebra, (atom, opened, exponent) = self.algebra, common
        quotients = []
        for monomial, (_, indices, _) in found.items():
            factors = relabelled(monomial, dict(zip(indices, opened, strict=True)))
            quotient = algebra.product([*factors, (atom, opened, -exponent)])
            quotients.append(scaled(quotient, polynomial[monomial]))
        inner = added(*quotients)
        if exponent < 0 and atom.kind == "group":
            inner = self._expanded(inner, {atom}) or inner
        product = algebra.times(single(*common), self._bracketed(self._factored(inner)))
        over = {index: atom.shape[axis] for axis, index in enumerate(opened) if index >= unused}
        return algebra.summed(product, over)

    def _bracketed(self, polynomial: Polynomial) -> Polynomial:
        if len(polynomial) < 2:
            return polynomial
        content = _content(polynomial)
        inner = scaled(polynomial, 1 / content)
        return scaled(self.algebra.function("bracket", inner, detail="factored"), content)


def _content(polynomial: Polynomial) -> Fraction:
    """The number worth taking out of all terms."""
    scales = polynomial.values()
    common = Fraction(gcd(*(c.numerator for c in scales)), lcm(*(c.denominator for c in scales)))
    # A fraction in some terms only is often the count of a mean, and stays with its sum.
    is_useful = common in map(abs, scales) and (
        common.denominator == 1 or common == max(map(abs, scales))
    )
    return (common if is_useful else Fraction(1)) * (1 if max(scales) > 0 else -1)


def _groups(polynomial: Polynomial) -> list[Atom]:
    """The brackets that may be multiplied out, outermost first."""
    found: dict[Atom, None] = {}
    for outer in (stack := [polynomial]):
        for monomial in outer:
            for atom, _, exponent in monomial:
                is_open = atom.kind == "group" and not atom.centred and exponent in (1, 2, 3)
                if is_open and atom not in found and atom.depth % STAGE != STAGE - 1:
                    found[atom] = None
                    stack.append(atom.arguments[0])
    return list(found)
