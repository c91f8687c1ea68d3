"""Arithmetic in index notation, with the identities that cancel terms."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import permutations
from typing import Any

from symgraph.core import sizes
from symgraph.core.sizes import Extent, Shape
from symgraph.symbolic.formulas.algebra.polynomials import (
    ONE,
    Atom,
    Exponent,
    Factor,
    Indices,
    Key,
    Normaliser,
    Polynomial,
    added,
    atoms_of,
    canonical,
    constant,
    free_sizes,
    is_total,
    key,
    lowest_index,
    only_factor,
    relabelled,
    scaled,
    single,
    summed_sizes,
)

HALF = Fraction(1, 2)
OPPOSITES = {"equal": "not_equal", "less": "greater_equal", "greater": "less_equal"}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}
_INDICATORS = {*OPPOSITES, "delta", "not", "or", "is_nan", "is_finite", "is_infinite"}
_TOTAL = {"leaf", "size", "arange", "group", "bracket", "softmax", "sigmoid", "tanh", "relu", "abs"}
_TOTAL |= {"sign", "sin", "cos", "maximum", "minimum", "erf", "softplus", "constant", "clip"}
_MOST_FACTORS, _MOST_SUMS, _MOST_BITS = 12, 5, 256


class Algebra:
    """Makes the atoms of one formula. Every result is true wherever both sides are defined."""

    def __init__(self) -> None:
        self.atoms: dict[Hashable, Atom] = {}
        self.leads: dict[Key, Fraction] = {}
        self.work = 0
        """How many products were formed. It bounds the search for a short form."""

    def atom(
        self, kind: str, shape: Shape, arguments: Sequence[Polynomial] = (), detail: Any = None
    ) -> Atom:
        identity = (kind, shape, detail, *map(key, arguments))
        if identity not in self.atoms:
            depth = max((a.depth + 1 for p in arguments for a in atoms_of(p)), default=0)
            atom = Atom(len(self.atoms), kind, shape, tuple(arguments), detail, depth)
            atom.is_indicator = kind in _INDICATORS
            atom.is_total = atom.is_indicator or (kind in _TOTAL and all(map(is_total, arguments)))
            self.atoms[identity] = atom
            if kind == "group":
                self._recognise_deviations(atom)
                self._recognise_normaliser(atom)
        return self.atoms[identity]

    def size(self, size: Extent) -> Polynomial:
        terms = sizes.terms_of(size).items()
        products = (([(self.atom("size", (), (), s), (), 1) for s in m], c) for m, c in terms)
        return added(*(scaled(self.product(factors), count) for factors, count in products))

    def positions(self, index: int, size: Extent) -> Polynomial:
        return single(self.atom("arange", (size,)), [index]) if size != 1 else {}

    def function(self, kind: str, *arguments: Polynomial, detail: Any = None) -> Polynomial:
        """A function of each element. The same function of a transpose is the same atom."""
        return single(*self._function(kind, arguments, detail))

    def _function(
        self, kind: str, arguments: Sequence[Polynomial], detail: Any = None
    ) -> tuple[Atom, Indices]:
        free = free_sizes(*arguments)
        first = only_factor(arguments[0])
        natural = first[1] if first and sorted(first[1]) == list(free) else tuple(free)
        forms = []
        for order in permutations(natural) if len(natural) <= 3 else [natural]:
            names = {index: axis for axis, index in enumerate(order)}
            inner = [self.renamed(argument, names) for argument in arguments]
            shape = tuple(free[index] for index in order)
            if known := self.atoms.get((kind, shape, detail, *map(key, inner))):
                return known, order
            forms.append((shape, inner))
        return self.atom(kind, *forms[0], detail), natural

    def softmax(self, logits: Polynomial, index: int, size: Extent) -> tuple[Atom, Indices]:
        # The positions along the classes mark their axis, in whatever order the axes end up.
        atom, indices = self._function("softmax", [logits, self.positions(index, size)])
        atom.totals[indices.index(index),] = 1
        return atom, indices

    def renamed(self, polynomial: Polynomial, names: Mapping[int, int]) -> Polynomial:
        if all(old == new for old, new in names.items()):
            return polynomial
        return added(
            *(scaled(self.product(relabelled(m, names)), c) for m, c in polynomial.items())
        )

    def grouped(self, polynomial: Polynomial) -> Polynomial:
        """As one monomial of bounded length, so that a product of two cannot blow up."""
        if len(polynomial) > 1:
            # `2 * x - 2 * y` and `y - x` share a bracket.
            scale = self.multiple(polynomial)
            return scaled(self.function("group", scaled(polynomial, 1 / scale)), scale)
        if any(len(m) > _MOST_FACTORS or -lowest_index(m) > _MOST_SUMS for m in polynomial):
            return self.function("bracket", polynomial)
        return polynomial

    def multiple(self, polynomial: Polynomial) -> Fraction:
        """How many times this sum holds the first one seen that is proportional to it."""
        first = next(iter(polynomial.values()), Fraction(1))
        names = {index: axis for axis, index in enumerate(free_sizes(polynomial))}
        outline = key(self.renamed(scaled(polynomial, 1 / first), names))
        is_shared = all(abs(scale) == abs(first) for scale in polynomial.values())
        return first / self.leads.setdefault(outline, first / abs(first) if is_shared else first)

    def whole(self, polynomial: Polynomial) -> Polynomial:
        """As one factor, which is never taken apart."""
        is_simple = (factor := only_factor(polynomial)) and not lowest_index([factor])
        return polynomial if is_simple or not polynomial else self.function("bracket", polynomial)

    def elementwise(self, left: Polynomial, right: Polynomial) -> Polynomial:
        """`times`, but a matrix product is bracketed, so that it can stay as the user wrote it."""
        if free_sizes(left) and free_sizes(right):
            left, right = (
                self.function("group", side)
                if len(side) == 1 and len(free_sizes(side)) > 1 and lowest_index(next(iter(side)))
                else side
                for side in (left, right)
            )
        return self.times(left, right)

    def times(self, left: Polynomial, right: Polynomial) -> Polynomial:
        """The product. A sum stays in brackets, unless it is only scaled by a number."""
        if not (left.keys() <= {()} or right.keys() <= {()}):
            left, right = self.grouped(left), self.grouped(right)
        return added(
            *(
                scaled(self.product([*first, *relabelled(second, {}, lowest_index(first))]), a * b)
                for first, a in left.items()
                for second, b in right.items()
            )
        )

    def power(self, base: Polynomial, exponent: Exponent) -> Polynomial:
        exponent = exponent.numerator if exponent.denominator == 1 else exponent
        if exponent in (0, 1):
            return base if exponent else ONE
        if len(base) == 1:
            [(monomial, coefficient)] = base.items()
            is_plain = not lowest_index(monomial)
            digits = (coefficient.numerator * coefficient.denominator).bit_length() - 1
            if is_plain and isinstance(exponent, int) and digits * abs(exponent) < _MOST_BITS:
                factors = [(atom, indices, e * exponent) for atom, indices, e in monomial]
                return scaled(self.product(factors), coefficient**exponent)
            # The root of x**2 is not x, nor that of x * y the product of their roots.
            if is_plain and (factor := only_factor(base)) and factor[2] == 1:
                return single(factor[0], factor[1], exponent)
        elif base and isinstance(exponent, int):
            return self.power(self.grouped(base), exponent)
        return single(*self._function("group" if base else "bracket", [base]), exponent)

    def summed(self, polynomial: Polynomial, over: Mapping[int, Extent]) -> Polynomial:
        """The sum over these free indices, each with its size."""
        parts = []
        for monomial, coefficient in polynomial.items():
            names = {index: lowest_index(monomial) - 1 - n for n, index in enumerate(over)}
            new = {names[index]: size for index, size in over.items()}
            parts.append(scaled(self.product(relabelled(monomial, names), new), coefficient))
        return added(*parts)

    def mean(self, polynomial: Polynomial, over: Mapping[int, Extent]) -> Polynomial:
        share = self.power(self.size(sizes.product(over.values())), -1)
        return self.times(self.summed(polynomial, over), share)

    def product(
        self, factors: Iterable[Factor], sums: Mapping[int, Extent] | None = None
    ) -> Polynomial:
        """The normal form of a product. `sums` has summed indices that no factor may mention."""
        self.work += 1
        exponents: dict[tuple[Atom, Indices], Exponent] = {}
        factors = list(factors)
        sums = {**summed_sizes(factors), **(sums or {})}
        for atom, indices, exponent in factors:
            place = atom, tuple(sorted(indices)) if atom.kind == "delta" else indices
            exponents[place] = exponents.get(place, 0) + exponent
        factors = [
            (atom, indices, 1 if atom.is_indicator and e > 0 else e if e % 1 else int(e))
            for (atom, indices), e in exponents.items()
            if e
        ]
        for position, factor in enumerate(factors):
            if rule := self._rule(factor):
                others = factors[:position] + factors[position + 1 :]
                if (rewritten := rule(factor, others, sums)) is not None:
                    return rewritten
        result: Polynomial = {canonical(factors): Fraction(1)}
        for index in sums.keys() - summed_sizes(factors).keys():
            result = self.times(result, self.size(sums[index]))
        return result

    def _rule(self, factor: Factor) -> Callable[..., Polynomial | None] | None:
        atom, _, exponent = factor
        if atom.kind == "constant":
            return self._by_square if atom.detail.is_whole and int(exponent) else None
        if exponent != 1:
            return self._by_ratio if exponent < 0 and atom.normaliser else None
        if atom.totals:
            return self._by_total
        return {"delta": self._by_delta, "inverse": self._by_inverse}.get(atom.kind)

    def _by_square(
        self, root: Factor, others: list[Factor], sums: Mapping[int, Extent]
    ) -> Polynomial | None:
        """The square of the root of a whole number joins the coefficient."""
        atom, _, exponent = root
        if abs(int(exponent)) > _MOST_BITS:
            return None
        rest = self.product([(atom, (), exponent - int(exponent)), *others], sums)
        return scaled(rest, Fraction(atom.detail.multiple) ** int(exponent))

    def _by_delta(
        self, delta: Factor, others: list[Factor], sums: Mapping[int, Extent]
    ) -> Polynomial | None:
        first, second = delta[1]
        if first == second:
            return self.product(others, sums)
        if first < 0:
            return self.product(relabelled(others, {first: second}), _without(sums, [first]))
        if any(second in indices for _, indices, _ in others):
            return self.product([delta, *relabelled(others, {second: first})], sums)
        return None

    def _by_inverse(
        self, inverse: Factor, others: list[Factor], sums: Mapping[int, Extent]
    ) -> Polynomial | None:
        atom, (row, column), _ = inverse
        matrix = only_factor(atom.arguments[0])
        if not matrix or matrix[1:] != ((0, 1), 1):
            return None
        uses = _uses([inverse, *others])
        for other in others:
            if other[0] is matrix[0] and other[2] == 1:
                left, right = other[1]
                for inner, is_joined, ends in [
                    (column, column == left, (row, right)),
                    (row, row == right, (left, column)),
                ]:
                    if is_joined and inner < 0 and uses[inner] == 2:
                        rest = [factor for factor in others if factor is not other]
                        delta = (self.atom("delta", atom.shape), ends, 1)
                        return self.product([delta, *rest], _without(sums, [inner]))
        return None

    def _by_total(
        self, factor: Factor, others: list[Factor], sums: Mapping[int, Extent]
    ) -> Polynomial | None:
        uses = _uses([factor, *others])
        for axes, total in factor[0].totals.items():
            over = [factor[1][axis] for axis in axes]
            if all(index < 0 and uses[index] == 1 for index in over):
                return scaled(self.product(others, _without(sums, over)), total)
        return None

    def _by_ratio(
        self, divisor: Factor, others: list[Factor], sums: Mapping[int, Extent]
    ) -> Polynomial | None:
        atom, own, exponent = divisor
        assert atom.normaliser
        numerator, pattern, ratio, share = atom.normaliser
        for other in others:
            found, indices, count = other
            if found is numerator and count > 0 and isinstance(count, int):
                pairs = zip(pattern, indices, strict=True)
                if all(axis < 0 or own[axis] == index for axis, index in pairs):
                    rest = [factor for factor in others if factor is not other]
                    changed = [(ratio, indices, count), (atom, own, exponent + count * share)]
                    return self.product([*rest, *changed], sums)
        return None

    def _recognise_deviations(self, group: Atom) -> None:
        [polynomial] = group.arguments
        if len(polynomial) == 2:
            x, rest = ({monomial: coefficient} for monomial, coefficient in polynomial.items())
            over = _without(free_sizes(x), free_sizes(rest))
            if over and scaled(self.mean(x, over), -1) == rest:
                group.centred, group.totals[tuple(over)] = x, 0

    def _recognise_normaliser(self, group: Atom) -> None:
        """A sum of exponentials divides them into a softmax; a variance standardises."""
        [polynomial] = group.arguments
        varying = [monomial for monomial in polynomial if monomial]
        factors = [
            factor for monomial in varying for factor in monomial if factor[0].kind != "size"
        ]
        if len(factors) != 1 or len(varying) != 1:
            return
        [(atom, indices, exponent)] = factors
        axes = tuple(axis for axis, index in enumerate(indices) if index < 0)
        if len(set(indices)) < len(indices):
            return
        if atom.kind == "exp" and len(axes) == exponent == 1 and only_factor(polynomial):
            ratio, order = self.softmax(atom.arguments[0], axes[0], atom.shape[axes[0]])
            if order == tuple(range(len(order))):
                group.normaliser = Normaliser(atom, indices, ratio, 1)
        elif atom.centred and exponent == 2 and axes in atom.totals:
            own = tuple(indices.index(index) for index in range(len(group.shape)))
            quotient = ((atom, tuple(range(len(indices))), 1), (group, own, -HALF))
            ratio = self.atom("bracket", atom.shape, [{quotient: Fraction(1)}], "standardised")
            ratio.totals[axes] = 0
            group.normaliser = Normaliser(atom, indices, ratio, HALF)

    def negation(self, condition: Polynomial) -> Polynomial:
        if condition in ({}, ONE):
            return constant(int(not condition))
        if (factor := only_factor(condition)) and factor[0].kind in ("not", *OPPOSITES):
            atom, indices, _ = factor
            if atom.kind == "not":
                return self.renamed(atom.arguments[0], dict(enumerate(indices)))
            return single(self.atom(OPPOSITES[atom.kind], atom.shape, atom.arguments), indices)
        return self.function("not", condition)


def _uses(factors: Iterable[Factor]) -> Counter[int]:
    return Counter(index for _, indices, _ in factors for index in indices)


def _without(sums: Mapping[int, Extent], indices: Iterable[int]) -> dict[int, Extent]:
    gone = set(indices)
    return {index: size for index, size in sums.items() if index not in gone}
