"""Sizes that are known only at run time, and arithmetic on them.

A size is a polynomial over atoms, and an atom is a symbol or a function of sizes. Equal expressions
are one shared object, simplified as it is made. SymPy could do this, but importing it takes longer
than most graphs take to define and run.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import partial
from operator import attrgetter
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from symgraph.core import polylines
from symgraph.core.origin import is_called_by_array_code
from symgraph.core.polylines import Polyline
from symgraph.core.size_formulas import Unknown

_HIGHEST_POWER = 4  # higher powers are floats, since they soon overflow
LONGEST_TEXT = 100  # in atoms
# Past these, sizes stay as they are written, which bounds the work of each step.
_MOST_BENDS, _MOST_TERMS, _LARGEST_DIVISOR = 16, 256, 2**31


class Size(Unknown):
    """An unknown size. It equals its name, or None if it has none, and supports + - * // %.

    Sizes come from the shapes of variables, and are never made by hand. One may stand in a shape,
    or as an operand. So may `1 / n`, `0.5 * n` and `np.sqrt(n)`, as operands.

    Examples
    --------
    >>> x = sd.placeholder("x", ("batch", 3))
    >>> x.reshape((-1,)).shape == (x.shape[0] * 3,)
    True
    """

    def __init__(
        self, digest: str, text: str, function: str, operands: Shape, terms: Terms | None
    ) -> None:
        """Users get sizes from shapes, as in `x.shape[0]`, and never call this.

        `digest` identifies the size. It is a symbol called `text`, a `function` of `operands`, or
        the polynomial `terms`.
        """
        # A symbol has a text, a function has operands, and either is its own only term.
        self.digest, self.text, self.function, self.operands = digest, text, function, operands
        self._hash = hash(text or digest)
        self.terms: Terms = terms or {(self,): 1}
        self.is_symbol, self.is_anonymous = bool(text), text.startswith("?")
        inner = [atom for monomial in terms for atom in monomial] if terms else operands
        self.children = children = [size for size in inner if isinstance(size, Size)]
        names = (name for child in children for name in child.symbols)
        self.symbols: tuple[str, ...] = (text,) if text else tuple(dict.fromkeys(names))
        self.length: int = min((not terms) + sum(child.length for child in children), 2**62)
        """How many atoms it has when it is written out."""
        self.order: tuple[str, str] = text or function or children[0].order[0], digest
        self.is_natural: bool  # known not to be negative
        if terms:
            self.is_natural = min(terms.values()) > 0 and all(c.is_natural for c in children)
        else:
            signs = map(is_never_negative, operands)
            self.is_natural = function == "broadcast" or (any if function == "max" else all)(signs)
        self.base: Size = self
        self.line = Polyline()
        """The size as a function of `base`. It is monotonic, so a fed size can be traced back."""

    def __reduce__(self) -> tuple[Any, ...]:
        if self.text or self.function:
            return _intern, (self.text, self.function, self.operands)
        return _polynomial, (self.terms,)

    def __repr__(self) -> str:
        if self.length > LONGEST_TEXT:
            return f"<size {self.digest[:16]} of {', '.join(self.symbols[:3])}>"
        if self.text or self.function:
            return self.text or f"{self.function}({', '.join(map(str, self.operands))})"
        parts = (_term_text(monomial, factor) for monomial, factor in self.terms.items())
        return " + ".join(parts).replace(" + -", " - ")

    def __hash__(self) -> int:
        return self._refuse() if is_called_by_array_code() else self._hash

    def __bool__(self) -> bool:
        return self._refuse() if is_called_by_array_code() else True

    def __eq__(self, other: object) -> Any:
        if isinstance(other, str):
            return self.text == _quoted(other)
        if isinstance(other, Size | int):
            return self.digest == getattr(other, "digest", None) or Undecided(self, other, False)
        return self.is_anonymous if other is None else NotImplemented

    def __ne__(self, other: Any) -> Any:
        same = self.__eq__(other)
        if isinstance(same, Undecided):
            return Undecided(self, other, True)
        return same if same is NotImplemented else not same

    def __add__(self, other: Extent) -> Extent:
        return total((self, other)) if isinstance(other, int | Size) else self._real(np.add, other)

    def __mul__(self, other: Extent) -> Extent:
        if isinstance(other, int | Size):
            return product((self, other))
        return self._real(np.multiply, other)

    def _real(self, ufunc: np.ufunc, other: object) -> Extent:
        """It is typed as a size, since the library itself computes only with whole numbers."""
        result: Extent = self._formula(ufunc, self, other)
        return result

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Extent:
        return self * -1

    def __sub__(self, other: Extent) -> Extent:
        return self + -other if isinstance(other, int | Size) else self._real(np.subtract, other)

    def __rsub__(self, other: int) -> Extent:
        return -self + other

    def __pow__(self, other: Any) -> Any:
        is_whole = isinstance(other, int) and 0 <= other <= _HIGHEST_POWER
        return product([self] * other) if is_whole else super().__pow__(other)

    def __floordiv__(self, other: Extent) -> Extent:
        return floor_divide(self, other)

    def __rfloordiv__(self, other: int) -> Extent:
        return floor_divide(other, self)

    def __mod__(self, other: Extent) -> Extent:
        return self - self // other * other

    def __rmod__(self, other: int) -> Extent:
        return other - other // self * self


class Undecided(int):
    """`size == other` or `size != other`, where only a run can tell.

    To Python, sizes that are written differently differ. As an operand, it compares their values.
    """

    sides: tuple[Size, Extent]

    def __new__(cls, size: Size, other: Extent, truth: bool) -> Undecided:
        comparison = super().__new__(cls, truth)
        comparison.sides = size, other
        return comparison

    def __bool__(self) -> bool:
        return self.sides[0]._refuse() if is_called_by_array_code() else super().__bool__()

    def __repr__(self) -> str:
        return repr(bool(self))


Extent: TypeAlias = int | Size
Shape: TypeAlias = tuple[Extent, ...]
Monomial: TypeAlias = tuple[Size, ...]
Terms: TypeAlias = Mapping[Monomial, int]

# Sizes are compared by digest, so two threads that make the same one at once need no lock.
_interned: WeakValueDictionary[str, Size] = WeakValueDictionary()
_order = attrgetter("order")


def _intern(
    text: str = "", function: str = "", operands: Shape = (), terms: Terms | None = None
) -> Size:
    content: list[object] = [size if isinstance(size, int) else size.digest for size in operands]
    for monomial, factor in (terms or {}).items():
        content += [factor, *[atom.digest for atom in monomial]]
    from hashlib import blake2b  # slow to import, and seldom needed

    digest = blake2b(ascii((text, function, content)).encode(), digest_size=16).hexdigest()
    if (size := _interned.get(digest)) is None:
        size = Size(digest, text, function, operands, terms)
        if terms or function in ("max", "min"):
            size.base, size.line = _line_of_sum(size) if terms else _line_of_extreme(size)
        _interned[digest] = size
    return size


def _quoted(name: str) -> str:
    return name if name.isidentifier() else repr(name)


def _term_text(monomial: Monomial, factor: int) -> str:
    if not monomial:
        return str(factor)
    return {1: "", -1: "-"}.get(factor, f"{factor}*") + "*".join(map(str, monomial))


def terms_of(size: Extent) -> Terms:
    return size.terms if isinstance(size, Size) else {(): size} if size else {}


def _polynomial(terms: Terms) -> Extent:
    kept = [term for term in terms.items() if term[1]]
    if len(kept) > 1:
        kept.sort(key=lambda term: (not term[0], [*map(_order, term[0])]))
    elif not kept or not kept[0][0]:
        return terms.get((), 0)
    elif len(kept[0][0]) == kept[0][1] == 1:
        return kept[0][0][0]
    size = _intern(terms=dict(kept))
    return size if size.line.slope or size.line.bends else size.line.offset


def _sorted(operands: Iterable[Extent]) -> Shape:
    return tuple(sorted(operands, key=lambda size: getattr(size, "order", ())))


def symbol(text: str) -> Size:
    """The size that `symbols` gives as this text."""
    return _intern(text)


def named(name: str) -> Size:
    return _intern(_quoted(name))


def anonymous(number: int) -> Size:
    return _intern(f"?{number}")


def total(sizes: Iterable[Extent]) -> Extent:
    terms: dict[Monomial, int] = {}
    for size in sizes:
        for monomial, factor in terms_of(size).items():
            terms[monomial] = terms.get(monomial, 0) + factor
    return _polynomial(terms)


def product(sizes: Iterable[Extent]) -> Extent:
    number, unknown = 1, []
    for size in sizes:
        if isinstance(size, Size):
            unknown.append(size)
        else:
            number *= size
    if not unknown or (number == len(unknown) == 1):
        return unknown[0] if unknown else number
    terms: dict[Monomial, int] = {(): number}
    for size in unknown:
        before, terms = terms, {}
        for left, left_factor in before.items():
            for right, right_factor in size.terms.items():
                monomial = tuple(sorted(left + right, key=_order))
                terms[monomial] = terms.get(monomial, 0) + left_factor * right_factor
    return _polynomial(terms)


def exact_quotient(dividend: Extent, divisor: Extent) -> Extent | None:
    """`dividend / divisor`, if that is seen to be a whole number whatever the symbols are."""
    if divisor == 0 or dividend == divisor:
        return 1 if divisor != 0 else None
    if isinstance(divisor, int):
        terms = terms_of(dividend).items()
        is_exact = not any(factor % divisor for _, factor in terms)
        return _polynomial({m: factor // divisor for m, factor in terms}) if is_exact else None

    def rank(term: tuple[Monomial, int]) -> tuple[int, list[Any]]:
        return -len(term[0]), [*map(_order, term[0])]

    leading, leading_factor = min(divisor.terms.items(), key=rank)
    steps: list[Extent] = []
    while dividend != 0:  # long division
        monomial, factor = min(terms_of(dividend).items(), key=rank)
        rest = list(monomial)
        for atom in leading:
            if atom not in rest:
                return None
            rest.remove(atom)
        if factor % leading_factor or len(steps) + len(terms_of(dividend)) > _MOST_TERMS:
            return None
        steps.append(_polynomial({tuple(rest): factor // leading_factor}))
        dividend -= steps[-1] * divisor
    return total(steps)


def floor_divide(dividend: Extent, divisor: Extent) -> Extent:
    """Rounds down. Dividing by 0 gives 0, which leaves the op's own conditions to object."""
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor if divisor else 0
    if (exact := exact_quotient(dividend, divisor)) is not None:
        return exact
    if isinstance(divisor, Size) or divisor <= 0:
        return _intern("", "floordiv", (dividend, divisor))
    # Constant limits move outside, where those of the next slice merge with them.
    limits = []
    while (cases := next(_cases(dividend), None)) and isinstance(cases[1], int):
        limits.append((cases[0], cases[1] // divisor))
        dividend = cases[2]
    result = _quotient(dividend, divisor)
    for function, limit in reversed(limits):
        result = _extreme(function, result, limit)
    return result


def _quotient(dividend: Extent, divisor: int) -> Extent:
    """Only the constant is split off, so the rest is still a function of the same base."""
    common = math.gcd(divisor, *[factor for m, factor in terms_of(dividend).items() if m])
    dividend = _polynomial({m: factor // common for m, factor in terms_of(dividend).items()})
    divisor //= common
    whole = terms_of(dividend).get((), 0) // divisor
    rest = dividend - whole * divisor
    if divisor == 1 or isinstance(rest, int):
        return dividend // divisor
    line = rest.line
    levels_off = rest.base.is_natural and line.bends and not line.slopes[-1]
    if levels_off and line(0) // divisor == line(line.knots[-1]) // divisor:
        return whole + line(0) // divisor
    if rest.base.function == "floordiv" and line[1:] == (1, ()):
        inner, first = rest.base.operands  # (x // a + c) // b is (x + a * c) // (a * b)
        if isinstance(first, int) and 0 < first * divisor <= _LARGEST_DIVISOR:
            return whole + _quotient(inner + first * line.offset, first * divisor)
    return whole + _intern("", "floordiv", (rest, divisor))


def _cases(size: Extent) -> Iterator[tuple[str, Extent, Extent]]:
    """The ways to write `size` as a "max" or "min" of two sizes."""
    for monomial, factor in terms_of(size).items():
        if len(monomial) == 1 and (atom := monomial[0]).function in ("max", "min"):
            first, second = (total((size, factor * s, -factor * atom)) for s in atom.operands)
            yield "max" if (atom.function == "max") == (factor > 0) else "min", first, second


def is_never_negative(size: Extent, effort: int = 3) -> bool:
    """Whether that can be proved by taking at most `effort` functions apart, one in another."""
    if isinstance(size, int):
        return size >= 0
    if size.is_natural or size.line.is_never_negative(size.base.is_natural):
        return True
    if not effort or size.base.is_symbol or len(size.terms) > _MOST_BENDS:
        return False
    if cases := max(_cases(size), key=lambda case: case[0] == "min", default=None):
        proofs = (is_never_negative(case, effort - 1) for case in cases[1:])
        return any(proofs) if cases[0] == "max" else all(proofs)
    for monomial, factor in size.terms.items():
        if len(monomial) == 1 and (atom := monomial[0]).function == "floordiv":
            dividend, divisor = atom.operands
            if isinstance(divisor, int) and divisor > 0:  # x - d < x // d * d <= x
                worst = dividend - (divisor - 1) * (factor > 0)
                scaled = (size - factor * atom) * divisor + factor * worst
                return is_never_negative(scaled + divisor - 1, effort - 1)
    return False


def _primitive(terms: Terms) -> tuple[int, Terms]:
    """The terms that are not constant, as a factor times terms with no common factor."""
    factors = [factor for monomial, factor in terms.items() if monomial]
    common = math.gcd(*factors) * (-1 if factors and factors[0] < 0 else 1)
    return common, {monomial: factor // common for monomial, factor in terms.items() if monomial}


def _line_of_sum(size: Size) -> tuple[Size, Polyline]:
    offset = size.terms.get((), 0)
    atoms = [m[0] for m in size.terms if len(m) == 1 and m[0].base is not m[0]]
    if 0 < len(atoms) <= _MOST_BENDS:
        base = max((atom.base for atom in atoms), key=attrgetter("length"))
        bent = {(atom,): atom.line for atom in atoms if atom.base == base}
        slope, rest = _primitive({m: factor for m, factor in size.terms.items() if m not in bent})
        if not rest or rest == base.terms:
            line = polylines.fit(
                lambda t: offset + slope * t + sum(size.terms[m] * bent[m](t) for m in bent),
                (knot for line in bent.values() for knot in line.knots),
                base.is_natural,
            )
            if line.is_monotonic:
                return base, line
    slope, rest = _primitive(size.terms)
    whole = size if (offset, slope) == (0, 1) else _polynomial(rest)
    assert isinstance(whole, Size)
    return whole, Polyline(offset, slope)


def _line_of_extreme(atom: Size) -> tuple[Size, Polyline]:
    base, *others = {child.base: None for child in atom.children}
    first, second = (Polyline(s, 0) if isinstance(s, int) else s.line for s in atom.operands)
    if not others and len(first.bends + second.bends) <= _MOST_BENDS:
        line = polylines.envelope(atom.function == "max", first, second, base.is_natural)
        if line.is_monotonic:
            return base, line
    return atom, Polyline()


def _shortest(size: Extent) -> Extent:
    """`size` or, unless that is longer, its line written as a clamp or as a sum of bends."""
    if isinstance(size, int) or size.base is size:
        return size
    base, line = size.base, size.line
    slopes = [slope for slope in line.slopes if slope]
    if len(slopes) == 1 and line.bends:
        plain = line(line.knots[0]) + slopes[0] * (base - line.knots[0])
        for knot, change in line.bends:
            plain = _intern("", "max" if change > 0 else "min", (line(knot), plain))
    else:
        bends = (change * _intern("", "max", (0, base - knot)) for knot, change in line.bends)
        plain = total((line.offset, line.slope * base, *bends))
    return plain if isinstance(plain, int) or plain.length <= size.length else size


def _extreme(function: str, first: Extent, second: Extent) -> Extent:
    for larger, smaller in ((first, second), (second, first)):
        if is_never_negative(larger - smaller):
            kept = larger if function == "max" else smaller
            return _shortest(kept) if len(terms_of(kept).keys() - {()}) > 1 else kept
    return _shortest(_intern("", function, _sorted((first, second))))


maximum, minimum = partial(_extreme, "max"), partial(_extreme, "min")


def broadcast(*sizes: Extent) -> Extent:
    """The size that these broadcast to, supposing that they do."""
    members: list[Size] = []
    for size in sizes:
        if isinstance(size, Size):
            members += size.children if size.function == "broadcast" else [size]
        elif size != 1:
            return size
    # Of sizes that are equal but written differently, the shortest comes last and stays.
    members.sort(key=attrgetter("length", "order"), reverse=True)
    distinct = _sorted({(size.base, size.line): size for size in members}.values())
    if len(distinct) < 2:
        return distinct[0] if distinct else 1
    never_one = (size for size in distinct if is_never_negative(size - 2))
    return next(never_one, None) or _intern("", "broadcast", distinct)


FUNCTIONS: dict[str, Callable[..., Extent]] = {
    "floordiv": floor_divide,
    "max": maximum,
    "min": minimum,
    "broadcast": broadcast,
}


def parts(size: Extent, known: Container[Size] = ()) -> Iterator[Size]:
    """`size` and all sizes within it, once each and inner ones first. It skips those `known`."""
    seen, stack = set[Size](), [(size, False)] if isinstance(size, Size) else []
    while stack:
        part, is_ready = stack.pop()
        if is_ready:
            yield part
        elif part not in seen and part not in known:
            seen.add(part)
            stack += [(part, True), *[(child, False) for child in part.children]]


def symbols(size: Extent) -> tuple[str, ...]:
    """The text of each symbol in `size`."""
    return size.symbols if isinstance(size, Size) else ()


def broadcasts(size: Extent) -> Iterator[tuple[Size, Shape]]:
    """The result and the members of each broadcast within `size`."""
    return ((part, part.operands) for part in parts(size) if part.function == "broadcast")


def substitute(
    size: Extent, values: Mapping[Any, Extent], results: dict[Size, Extent] | None = None
) -> Extent:
    """`size` with parts replaced. A symbol's key is its text, and any other part is its own key.

    Calls with the same values may share `results`, to work out each part only once.
    """
    if isinstance(size, int):
        return size
    if size.is_symbol:
        return values.get(size.text, size)
    results = {} if results is None else results
    for part in parts(size, results):
        known = values.get(part.text or part)
        results[part] = _rebuilt(part, values, results) if known is None else known
    return results[size]


def _rebuilt(size: Size, values: Mapping[Any, Extent], results: Mapping[Size, Extent]) -> Extent:
    known = values.get(size.base.text or size.base)
    if isinstance(known, int):
        return size.line(known)
    if known is not None and not size.base.is_symbol:  # a base that is a sum may be merged in
        bends = (change * maximum(known - knot, 0) for knot, change in size.line.bends)
        return total((size.line.offset, size.line.slope * known, *bends))
    if size.function or size.is_symbol:
        operands = [s if isinstance(s, int) else results[s] for s in size.operands]
        return size if tuple(operands) == size.operands else FUNCTIONS[size.function](*operands)
    terms = []
    for monomial, factor in size.terms.items():
        term = product([results[atom] for atom in monomial])
        if len(monomial) > 1 and isinstance(term, Size):
            term = values.get(_polynomial({monomial: 1}), term)
        terms.append(term * factor)
    return total(terms)
