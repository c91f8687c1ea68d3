"""Index notation: sums of products of indexed atoms, with rational coefficients.

An index that is 0 or more is free, and is an axis of the result. A negative index is summed over
within its own monomial. So `X @ w` is the monomial `X[0, -1] * w[-1]`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise, permutations
from typing import Any, NamedTuple, TypeAlias

from symgraph.core.sizes import Extent, Shape

Indices: TypeAlias = tuple[int, ...]
Exponent: TypeAlias = int | Fraction
Factor: TypeAlias = tuple["Atom", Indices, Exponent]
Monomial: TypeAlias = tuple[Factor, ...]
Polynomial: TypeAlias = Mapping[Monomial, Fraction]
Key: TypeAlias = frozenset[tuple[Monomial, Fraction]]

ONE: Polynomial = {(): Fraction(1)}


class Tensor(NamedTuple):
    """Free index i is axis i. It is absent where the tensor is constant along that axis."""

    polynomial: Polynomial
    shape: Shape


class Normaliser(NamedTuple):
    """Says of a sum S that `numerator = ratio * S**exponent`, where the ratio has a name."""

    numerator: Atom
    indices: Indices
    """Those of the numerator within S."""
    ratio: Atom
    exponent: Exponent


@dataclass(eq=False)
class Atom:
    """What the algebra does not look into. Equal atoms are one object. No axis has size 1.

    A `leaf` is a variable, a `size` a named size, a `constant` a number such as π, and a `delta`
    the identity matrix. A `group` is a polynomial in brackets, which may be multiplied out; a
    `bracket` is one that stays. An `op` is any op on whole tensors. Every other kind is a function
    of its arguments, index by index.
    """

    number: int
    kind: str
    shape: Shape
    arguments: tuple[Polynomial, ...] = ()
    detail: Any = None
    depth: int = 0
    is_indicator: bool = False
    is_total: bool = True
    """Whether it is finite for all finite leaves, so that multiplying it by 0 gives 0."""
    totals: dict[Indices, int] = field(default_factory=dict)
    """Its known sums over some axes: 1 for a softmax, and 0 for deviations from a mean."""
    centred: Polynomial | None = None
    """The x of `x - mean(x)`."""
    normaliser: Normaliser | None = None

    def __lt__(self, other: Atom) -> bool:
        return self.number < other.number


def key(polynomial: Polynomial) -> Key:
    return frozenset(polynomial.items())


def constant(value: Exponent) -> Polynomial:
    return {(): Fraction(value)} if value else {}


def single(atom: Atom, indices: Iterable[int] = (), exponent: Exponent = 1) -> Polynomial:
    return {((atom, tuple(indices), exponent),): Fraction(1)}


def only_factor(polynomial: Polynomial) -> Factor | None:
    """The factor, if the polynomial is nothing else."""
    if len(polynomial) == 1:
        [(monomial, coefficient)] = polynomial.items()
        if len(monomial) == coefficient == 1:
            return monomial[0]
    return None


def scaled(polynomial: Polynomial, by: Exponent) -> Polynomial:
    return polynomial if by == 1 else {m: c * by for m, c in polynomial.items() if by}


def added(*polynomials: Polynomial) -> Polynomial:
    total: dict[Monomial, Fraction] = {}
    for polynomial in polynomials:
        for monomial, coefficient in polynomial.items():
            total[monomial] = total[monomial] + coefficient if monomial in total else coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def index_sizes(factors: Iterable[Factor]) -> dict[int, Extent]:
    return {i: atom.shape[axis] for atom, indices, _ in factors for axis, i in enumerate(indices)}


def summed_sizes(factors: Iterable[Factor]) -> dict[int, Extent]:
    return {index: size for index, size in index_sizes(factors).items() if index < 0}


def free_sizes(*polynomials: Polynomial) -> dict[int, Extent]:
    found = index_sizes(f for polynomial in polynomials for m in polynomial for f in m)
    return {index: found[index] for index in sorted(found) if index >= 0}


def lowest_index(factors: Iterable[Factor]) -> int:
    return min((index for _, indices, _ in factors for index in indices if index < 0), default=0)


def relabelled(factors: Iterable[Factor], names: Mapping[int, int], shift: int = 0) -> list[Factor]:
    """With indices renamed. Other summed indices move by `shift`, to keep two sums apart."""
    return [
        (atom, tuple([names.get(i, i + shift if i < 0 else i) for i in indices]), exponent)
        for atom, indices, exponent in factors
    ]


def canonical(factors: Sequence[Factor]) -> Monomial:
    """The factors in order, with summed indices named so that equal sums are equal tuples."""
    if not lowest_index(factors):
        return tuple(sorted(factors))

    def outline(factor: Factor) -> tuple[int, list[int], Exponent]:
        return factor[0].number, [max(index, -1) for index in factor[1]], factor[2]

    ordered = sorted(factors, key=outline)
    summed = list(summed_sizes(ordered))
    has_ties = any(outline(a) == outline(b) for a, b in pairwise(ordered))
    # Beyond three sums, like terms may go uncollected, which is longer but still true.
    orders: Iterable[Sequence[int]] = [summed]
    if has_ties and len(summed) <= 3:
        orders = permutations(summed)
    namings = ({index: -1 - n for n, index in enumerate(order)} for order in orders)
    return min(tuple(sorted(relabelled(ordered, names))) for names in namings)


def atoms_of(polynomial: Polynomial) -> list[Atom]:
    return list(dict.fromkeys(atom for monomial in polynomial for atom, _, _ in monomial))


def is_total(polynomial: Polynomial) -> bool:
    return all(
        atom.is_total
        and (atom.kind in ("size", "constant") or (exponent > 0 and exponent.denominator == 1))
        for monomial in polynomial
        for atom, _, exponent in monomial
    )
