"""Sizes that are known only at run time, and arithmetic on them.

A size is a polynomial over atoms, kept in one canonical form, so that equal text means equal
size. SymPy could do this, but importing it takes longer than most graphs take to define and run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias


class Atom(NamedTuple):
    """A symbol, or a function of sizes that is no polynomial."""

    text: str
    function: str = ""
    operands: tuple[Extent, ...] = ()


Monomial: TypeAlias = tuple[Atom, ...]


class Size:
    """An unknown size. It equals its name, or None if it has none, and supports + - * // %."""

    __slots__ = ("terms", "text")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: (not term[0], _text(term[0]))))
        parts = (_term_text(monomial, factor) for monomial, factor in self.terms.items())
        self.text = " + ".join(parts).replace(" + -", " - ")

    @property
    def atom(self) -> Atom | None:
        """The atom that this size is, if it is nothing more."""
        (monomial, factor), *others = self.terms.items()
        return monomial[0] if not others and factor == 1 and len(monomial) == 1 else None

    @property
    def is_symbol(self) -> bool:
        return self.atom is not None and not self.atom.function

    @property
    def is_anonymous(self) -> bool:
        return self.is_symbol and self.text.startswith("?")

    def __repr__(self) -> str:
        return self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Size):
            return self.text == other.text
        if isinstance(other, str):
            return self.text == _quoted(other)
        return self.is_anonymous if other is None else NotImplemented

    def __add__(self, other: Extent) -> Extent:
        if not isinstance(other, int | Size):
            return NotImplemented
        terms = dict(self.terms)
        for monomial, factor in _terms(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return _polynomial(terms)

    def __mul__(self, other: Extent) -> Extent:
        if not isinstance(other, int | Size):
            return NotImplemented
        if other == 1:
            return self
        terms: dict[Monomial, int] = {}
        for left, left_factor in self.terms.items():
            for right, right_factor in _terms(other).items():
                monomial = tuple(sorted(left + right, key=lambda atom: atom.text))
                terms[monomial] = terms.get(monomial, 0) + left_factor * right_factor
        return _polynomial(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Extent:
        return self * -1

    def __sub__(self, other: Extent) -> Extent:
        return self + -other if isinstance(other, int | Size) else NotImplemented

    def __rsub__(self, other: int) -> Extent:
        return -self + other

    def __floordiv__(self, other: Extent) -> Extent:
        return floor_divide(self, other)

    def __rfloordiv__(self, other: int) -> Extent:
        return floor_divide(other, self)

    def __mod__(self, other: Extent) -> Extent:
        return self - self // other * other

    def __rmod__(self, other: int) -> Extent:
        return other - other // self * self


Extent: TypeAlias = int | Size
Shape: TypeAlias = tuple[Extent, ...]


def _quoted(name: str) -> str:
    return name if name.isidentifier() else repr(name)


def _text(monomial: Monomial) -> str:
    return "*".join(atom.text for atom in monomial)


def _term_text(monomial: Monomial, factor: int) -> str:
    if not monomial:
        return str(factor)
    return {1: "", -1: "-"}.get(factor, f"{factor}*") + _text(monomial)


def _terms(size: Extent) -> Mapping[Monomial, int]:
    return size.terms if isinstance(size, Size) else {(): size} if size else {}


def _polynomial(terms: Mapping[Monomial, int]) -> Extent:
    terms = {monomial: factor for monomial, factor in terms.items() if factor}
    return Size(terms) if any(terms) else terms.get((), 0)


def of_atom(atom: Atom) -> Size:
    return Size({(atom,): 1})


def named(name: str) -> Size:
    return of_atom(Atom(_quoted(name)))


def symbol(text: str) -> Size:
    """The size that `symbols` gives as this text."""
    return of_atom(Atom(text))


def anonymous(number: int) -> Size:
    return of_atom(Atom(f"?{number}"))


def call(function: str, *operands: Extent) -> Atom:
    return Atom(f"{function}({', '.join(map(str, operands))})", function, operands)


def _apply(function: str, *operands: Extent) -> Size:
    return of_atom(call(function, *operands))


def product(sizes: Iterable[Extent]) -> Extent:
    result: Extent = 1
    for size in sizes:
        result = result * size
    return result


def exact_quotient(dividend: Extent, divisor: Extent) -> Extent | None:
    """`dividend / divisor`, if that is a whole number whatever the symbols are."""
    if dividend == divisor:
        return 1 if divisor != 0 else None
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor if divisor and dividend % divisor == 0 else None
    if divisor == 0:
        return None

    def rank(term: tuple[Monomial, int]) -> tuple[int, list[str]]:
        return -len(term[0]), [atom.text for atom in term[0]]

    leading, leading_factor = min(_terms(divisor).items(), key=rank)
    quotient: Extent = 0
    while dividend != 0:  # long division
        monomial, factor = min(_terms(dividend).items(), key=rank)
        rest = list(monomial)
        for atom in leading:
            if atom not in rest:
                return None
            rest.remove(atom)
        if factor % leading_factor:
            return None
        step = _polynomial({tuple(rest): factor // leading_factor})
        quotient, dividend = quotient + step, dividend - step * divisor
    return quotient


def floor_divide(dividend: Extent, divisor: Extent) -> Extent:
    """Rounds down. Dividing by 0 gives 0, which leaves the op's own conditions to object."""
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor if divisor else 0
    exact = exact_quotient(dividend, divisor)
    if exact is not None:
        return exact
    if isinstance(divisor, int) and divisor > 0:
        terms = _terms(dividend).items()
        whole = _polynomial({monomial: factor // divisor for monomial, factor in terms})
        rest = dividend - whole * divisor
        return whole + (0 if isinstance(rest, int) else _apply("floordiv", rest, divisor))
    return _apply("floordiv", dividend, divisor)


def is_never_negative(size: Extent) -> bool:
    return all(
        factor > 0 and all(map(_atom_is_never_negative, monomial))
        for monomial, factor in _terms(size).items()
    )


def _atom_is_never_negative(atom: Atom) -> bool:
    if atom.function in ("", "broadcast"):
        return True
    return (any if atom.function == "max" else all)(map(is_never_negative, atom.operands))


def _extreme(function: str, first: Extent, second: Extent) -> Extent:
    for larger, smaller in ((first, second), (second, first)):
        if is_never_negative(larger - smaller):
            return larger if function == "max" else smaller
    return _apply(function, *sorted((first, second), key=str))


def maximum(first: Extent, second: Extent) -> Extent:
    return _extreme("max", first, second)


def minimum(first: Extent, second: Extent) -> Extent:
    return _extreme("min", first, second)


def broadcast(*sizes: Extent) -> Extent:
    """The size that these broadcast to, supposing that they do."""
    members: set[Extent] = set()
    for size in sizes:
        if isinstance(size, int):
            if size != 1:
                return size
        elif size.atom and size.atom.function == "broadcast":
            members.update(size.atom.operands)
        else:
            members.add(size)
    if len(members) > 1:
        return _apply("broadcast", *sorted(members, key=str))
    return members.pop() if members else 1


FUNCTIONS: dict[str, Callable[..., Extent]] = {
    "floordiv": floor_divide,
    "max": maximum,
    "min": minimum,
    "broadcast": broadcast,
}


def substitute(size: Extent, values: Mapping[str, Extent]) -> Extent:
    """`size` with atoms, or whole products of atoms, replaced by the values under their text."""
    if isinstance(size, int):
        return size
    if size.text in values:
        return values[size.text]
    total: Extent = 0
    for monomial, factor in size.terms.items():
        known = values.get(_text(monomial)) if len(monomial) > 1 else None
        if known is None:
            known = product(_substitute_atom(atom, values) for atom in monomial)
        total = total + known * factor
    return total


def _substitute_atom(atom: Atom, values: Mapping[str, Extent]) -> Extent:
    if atom.text in values:
        return values[atom.text]
    if not atom.function:
        return of_atom(atom)
    return FUNCTIONS[atom.function](*(substitute(operand, values) for operand in atom.operands))


def atoms(size: Extent) -> Iterator[Atom]:
    """Each atom in `size`, at any depth."""
    for monomial in _terms(size):
        for atom in monomial:
            yield atom
            for operand in atom.operands:
                yield from atoms(operand)


def symbols(size: Extent) -> Iterator[str]:
    """The text of each symbol in `size`."""
    return (atom.text for atom in atoms(size) if not atom.function)


def solve(size: Size, value: int) -> tuple[str, int] | None:
    """What `size == value` says: a part of `size` by its text, and its value; None if false."""
    unknown = [(monomial, factor) for monomial, factor in size.terms.items() if monomial]
    if len(unknown) > 1:
        return size.text, value
    [(monomial, factor)] = unknown
    quotient, remainder = divmod(value - size.terms.get((), 0), factor)
    is_impossible = remainder or (quotient < 0 and all(map(_atom_is_never_negative, monomial)))
    return None if is_impossible else (_text(monomial), quotient)
