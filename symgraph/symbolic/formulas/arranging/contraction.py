"""From one monomial back to products, transposes, sums, `diag` and outer products."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce
from string import ascii_letters
from typing import NamedTuple

from symgraph.core import sizes
from symgraph.core.sizes import Extent
from symgraph.symbolic.formulas.algebra.polynomials import Exponent, Indices
from symgraph.symbolic.formulas.arranging.notation import Notation
from symgraph.symbolic.formulas.arranging.terms import Term

_LETTERS = "ijklmpqrs" + "".join(letter for letter in ascii_letters if letter not in "ijklmpqrs")


class Part(NamedTuple):
    """A term with an index for each of its axes, as a factor of a product."""

    term: Term
    indices: Indices
    exponent: Exponent = 1


def aligned(terms: Notation, part: Part, target: Sequence[int], *, is_exact: bool = False) -> Term:
    """The term, made to broadcast against these indices, or with an axis for each of them."""
    order = [part.indices.index(index) for index in target if index in part.indices]
    are_new = [index not in part.indices for index in target]
    if not is_exact:
        are_new = are_new[are_new.index(False) :] if order else []
    return terms.with_new_axes(terms.permuted(part.term, order), are_new)


class Contraction:
    """Writes one product, summing its negative indices one by one."""

    def __init__(
        self, terms: Notation, parts: Iterable[Part], sums: dict[int, Extent], scale: Fraction
    ) -> None:
        self.terms, self.sums, self.scale = terms, dict(sums), scale
        self.parts = [self._without_repeats(part) for part in parts]

    def result(self) -> Part:
        while self.sums:
            self._sum(min(self.sums, key=lambda i: (len(_union(self._holding(i))), i)))
        indices = tuple(sorted(_union(self.parts)))
        if len(indices) == 2:
            self._form_matrices(indices)
        return Part(self._product(self.parts, indices, self.scale), indices)

    def _holding(self, index: int) -> list[Part]:
        return [part for part in self.parts if index in part.indices]

    def _without_repeats(self, part: Part) -> Part:
        indices = tuple(dict.fromkeys(part.indices))
        if indices == part.indices:
            return part
        if len(part.indices) == 2:
            return Part(self.terms.make("diagonal", part.term, ndim=1), indices, part.exponent)
        return self._einsum([part._replace(exponent=1)], indices)._replace(exponent=part.exponent)

    def _product(
        self, parts: Sequence[Part], indices: Sequence[int], scale: Fraction = Fraction(1)
    ) -> Term:
        terms = self.terms
        # A half reads better as a quotient, and a tenth as a decimal.
        is_decimal = scale.denominator % 5 == 0 and 10**20 % scale.denominator == 0
        if (
            scale.denominator > 10**4
            or (is_decimal and not parts)
            or (is_decimal and scale * 5 % 1)
        ):
            above, below = [terms.number(scale)], []
        else:
            above, below = (
                [terms.number(Fraction(scale.numerator))],
                [terms.number(scale.denominator)],
            )
        # Factors that need new axes get them together.
        for own in dict.fromkeys(part.indices for part in parts):
            alike = [part for part in parts if part.indices == own and part.exponent > 0]
            if (
                len(alike) > 1
                and own != tuple(indices[len(indices) - len(own) :])
                and len(own) < len(indices)
            ):
                parts = [self._merged(alike), *(part for part in parts if part not in alike)]
        for part in sorted(parts, key=lambda part: (len(part.indices), part.term.is_boolean)):
            raised = part._replace(term=terms.power(part.term, abs(Fraction(part.exponent))))
            (above if part.exponent > 0 else below).append(aligned(terms, raised, indices))
        numerator, denominator = (
            reduce(terms.multiply, side, terms.one) for side in (above, below)
        )
        return terms.divide(numerator, denominator)

    def _merged(self, parts: Sequence[Part]) -> Part:
        """The product, with its axes in the order of its widest factor."""
        widest = max(parts, key=lambda part: (len(part.indices), part.term.kind != "matmul"))
        indices = tuple(dict.fromkeys((*widest.indices, *_union(parts))))
        return Part(self._product(parts, indices), indices)

    def _form_matrices(self, indices: Indices) -> None:
        terms, (row, column) = self.terms, indices
        eyes = [part for part in self.parts if part.term.kind == "eye" and part.exponent == 1]
        down, across = ([p for p in self.parts if p.indices == (index,)] for index in (row, column))
        if eyes and down:
            used, term = [eyes[0], *down], terms.make("diag", self._merged(down).term, ndim=2)
        elif all(any(part.exponent > 0 for part in side) for side in (down, across)):
            used = down + across
            term = terms.make("outer", self._merged(down).term, self._merged(across).term, ndim=2)
        else:
            return
        self.parts = [*(part for part in self.parts if part not in used), Part(term, indices)]

    def _sum(self, index: int) -> None:
        parts = self._holding(index)
        self.parts = [part for part in self.parts if index not in part.indices]
        over = [i for i in _union(parts) if i in self.sums and not self._holding(i)]
        sets = list(dict.fromkeys(frozenset(part.indices) for part in parts))
        widest = [own for own in sets if not any(own < other for other in sets)]
        vectors = [part for part in parts if part.indices == (index,)]
        if len(widest) == 2 and (result := self._matmul(parts, widest, index)):
            over = [index]
        elif len(widest) > 1:
            merged = [self._merged([p for p in parts if set(p.indices) == own]) for own in sets]
            result = self._einsum(merged, tuple(i for i in _union(parts) if i not in over))
        elif len(widest[0]) == 2 and any(part.exponent > 0 for part in vectors):
            matrix, over = self._merged([part for part in parts if part not in vectors]), [index]
            [other] = widest[0] - {index}
            left = aligned(self.terms, matrix, (other, index))
            result = Part(self.terms.matmul(left, self._merged(vectors).term), (other,))
        else:
            result = self._reduction(parts, over)
        self.parts.append(result)
        self.sums = {i: size for i, size in self.sums.items() if i not in over}

    def _matmul(self, parts: list[Part], sides: list[frozenset[int]], index: int) -> Part | None:
        first, second = sides
        if len(first - second) != 1 or len(second - first) != 1:
            return None
        [row], [column], batch = first - second, second - first, sorted(first & second - {index})
        if row > column >= 0:
            first, second, row, column = second, first, column, row
        right = [part for part in parts if second.issuperset(part.indices)]
        left = self._merged([part for part in parts if part not in right])
        product = self.terms.matmul(
            aligned(self.terms, left, (*batch, row, index)),
            aligned(self.terms, self._merged(right), (*batch, index, column)),
        )
        return Part(product, (*batch, row, column))

    def _reduction(self, parts: list[Part], over: list[int]) -> Part:
        terms, is_mean = self.terms, self._take_count(over)
        whole, last = self._merged(parts), parts[-1]
        axes = [axis for axis, index in enumerate(whole.indices) if index in over]
        rest = tuple(index for index in whole.indices if index not in over)
        if is_mean and len(parts) == 1 and last.exponent == 2:
            match last.term:
                case Term("subtract", _, (x, centre)):
                    mean = Part(terms.reduction("mean", x, axes), rest)
                    if x.ndim == len(whole.indices) and centre is aligned(
                        terms, mean, whole.indices
                    ):
                        return Part(terms.reduction("var", x, axes), rest)
        if not is_mean and len(whole.indices) == 1:
            if len(parts) > 1 and all(part.exponent > 0 for part in parts):
                sides = self._merged(parts[:-1]).term, self._merged([last]).term
                return Part(terms.matmul(*sides), ())
            if len(parts) == 1 and last.exponent == 2 and last.term.kind == "symbol":
                return Part(terms.matmul(last.term, last.term), ())
        return Part(terms.reduction("mean" if is_mean else "sum", whole.term, axes), rest)

    def _take_count(self, over: list[int]) -> bool:
        """Whether the product is divided by the count of these sums. If so, a mean takes that."""
        [(symbols, number), *others] = sizes.terms_of(
            sizes.product(self.sums[index] for index in over)
        ).items() or [((), 0)]
        parts = list(self.parts)
        if others or not number or self.scale.denominator % number:
            return False
        for size in map(self.terms.value, symbols):
            found = [part for part in parts if part.term is size and part.exponent <= -1]
            if not found:
                return False
            parts[parts.index(found[0])] = found[0]._replace(exponent=found[0].exponent + 1)
        self.parts, self.scale = [part for part in parts if part.exponent], self.scale * number
        return True

    def _einsum(self, parts: Sequence[Part], indices: Indices) -> Part:
        letters = dict(zip(dict.fromkeys((*indices, *_union(parts))), _LETTERS, strict=False))
        *given, result = (
            "".join(map(letters.__getitem__, own)) for own in (*(p.indices for p in parts), indices)
        )
        equation = self.terms.make("string", text=f"{','.join(given)}->{result}")
        operands = [self.terms.numeric(part.term) for part in parts]
        return Part(self.terms.make("einsum", equation, *operands, ndim=len(indices)), indices)


def _union(parts: Iterable[Part]) -> list[int]:
    return list(dict.fromkeys(index for part in parts for index in part.indices))
