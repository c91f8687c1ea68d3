"""The tree that all three printers write. Its meaning is NumPy's, broadcasting included."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import inf
from sys import float_info

from symgraph.symbolic.formulas.algebra.arithmetic import OPPOSITES

PUNCTUATION = ("keyword", "tuple", "list", "span")
REARRANGEMENTS = ("transpose", "new_axes")


@dataclass(frozen=True, eq=False)
class Term:
    """`text` is the name of a symbol, function or keyword, or the digits of a number."""

    kind: str
    text: str
    children: tuple[Term, ...]
    ndim: int
    is_boolean: bool


class Terms:
    """Makes each distinct term once, after its children, so that equal terms are one object."""

    def __init__(self) -> None:
        self.made: dict[tuple[str, str, tuple[Term, ...]], Term] = {}
        self.meanings: dict[Term, str] = {}
        """The customary name of a term, in case it becomes a definition."""
        self.one = self.number(1)

    def make(
        self,
        kind: str,
        *children: Term,
        text: str = "",
        ndim: int | None = None,
        is_boolean: bool = False,
    ) -> Term:
        if (kind, text, children) not in self.made:
            if ndim is None:
                ndim = max((child.ndim for child in children), default=0)
            if kind in ("multiply", "outer", "diag", "diagonal", "index", *REARRANGEMENTS):
                is_boolean = all(c.is_boolean for c in children if c.kind not in PUNCTUATION)
            is_boolean |= kind in OPPOSITES or kind in ("not", "or")
            self.made[kind, text, children] = Term(kind, text, children, ndim, is_boolean)
        return self.made[kind, text, children]

    def symbol(self, name: str, ndim: int = 0, *, is_boolean: bool = False) -> Term:
        return self.make("symbol", text=name, ndim=ndim, is_boolean=is_boolean)

    def call(self, name: str, *arguments: Term, ndim: int | None = None) -> Term:
        return self.make("call", *arguments, text=name, ndim=ndim)

    def number(self, value: float | Fraction) -> Term:
        if value < 0:
            return self.negative(self.number(-value))
        if isinstance(value, Fraction):
            is_whole = value.denominator == 1 and value < 2**63
            value = int(value) if is_whole else float(value) if value <= float_info.max else inf
        return self.make("number", text=repr(value))

    def numeric(self, term: Term) -> Term:
        """NumPy neither adds nor negates booleans as numbers."""
        return self.make("numeric", term) if term.is_boolean else term

    def negative(self, term: Term) -> Term:
        if term.kind == "negative":
            return term.children[0]
        return self.make("negative", self._led_by_number(term))

    def _led_by_number(self, term: Term) -> Term:
        """In `-a * b`, Python applies the sign to `a`."""
        if term.kind not in ("multiply", "divide", "matmul") or term.is_boolean:
            return self.numeric(term)
        left, right = term.children
        return self.make(term.kind, self._led_by_number(left), right, ndim=term.ndim)

    def add(self, left: Term, right: Term) -> Term:
        if right.kind == "negative":
            kind, right = "subtract", right.children[0]
            right = right.children[0] if right.kind == "numeric" else right
        else:
            kind = "add"
            if left.kind == "transpose" and left.children[0] is right:
                left, right = right, left
        return self.make(kind, self.numeric(left) if right.is_boolean else left, right)

    def multiply(self, left: Term, right: Term) -> Term:
        if self.one in (left, right):
            return left if right is self.one else right
        if right.kind == "matmul":
            # Each sum has indices of its own, so the algebra does not see that two are equal.
            if left is right:
                return self.power(right, 2)
            if left.kind == "multiply" and left.children[1] is right:
                return self.multiply(left.children[0], self.power(right, 2))
        return self.make("multiply", left, right)

    def divide(self, left: Term, right: Term) -> Term:
        return left if right is self.one else self.make("divide", left, right)

    def power(self, base: Term, exponent: int | Fraction) -> Term:
        """To an exponent above 0."""
        if exponent.denominator == 2:
            return self.power(self._root(base), exponent.numerator)
        if exponent == 1:
            return base
        return self.make("power", base, self.number(Fraction(exponent)))

    def _root(self, term: Term) -> Term:
        match term:
            case Term("matmul", _, (left, right), 0) if left is right:
                return self.make("norm", left, ndim=0)
            case Term("sum", _, (Term("power", _, (base, Term("number", "2"))),)) if base.ndim < 3:
                return self.make("norm", base, ndim=0)
        root = self.make("sqrt", self.numeric(term))
        if "var" in (term.kind, *(child.kind for child in term.children)):
            self.meanings[root] = "sigma"
        return root

    def matmul(self, left: Term, right: Term) -> Term:
        ndim = max(left.ndim, right.ndim) - (left.ndim == 1 or right.ndim == 1)
        left = self.numeric(left) if right.is_boolean else left
        return self.make("matmul", left, right, ndim=ndim)

    def permuted(self, term: Term, axes: Sequence[int]) -> Term:
        if list(axes) == sorted(axes):
            return term
        if len(axes) > 2:
            order = self.make("tuple", *map(self.number, axes))
            return self.make("call", term, order, text="transpose", is_boolean=term.is_boolean)
        match term:
            case Term("transpose", _, (inner,)):
                return inner
            case Term("matmul", _, (left, right)) if left.ndim == right.ndim == 2:
                return self.matmul(self.permuted(right, axes), self.permuted(left, axes))
            case Term("outer", _, (left, right)):
                return self.make("outer", right, left, ndim=2)
            case Term("negative", _, (inner,)):
                return self.negative(self.permuted(inner, axes))
            case Term("multiply", _, (left, right)) if not left.ndim:
                return self.multiply(left, self.permuted(right, axes))
            case Term("divide", _, (left, right)) if not right.ndim:
                return self.divide(self.permuted(left, axes), right)
            case Term("add", _, (left, Term("transpose", _, (right,)))) if left is right:
                return term
            case Term("eye" | "diag"):
                return term
        return self.make("transpose", term)

    def with_new_axes(self, term: Term, are_new: Sequence[bool]) -> Term:
        if not any(are_new):
            return term
        text = _axes_text(are_new)
        if term.kind == "index" and term.text == text:  # It had only lost these axes.
            return term.children[0]
        return self.make("new_axes", term, text=text, ndim=len(are_new))

    def without_axes(self, term: Term, are_dropped: Sequence[bool]) -> Term:
        """The first element along these axes."""
        if not any(are_dropped):
            return term
        whole = self.make("span", self.make("word"), self.make("word"))
        picks = self.make("list", *(self.number(0) if drop else whole for drop in are_dropped))
        return self.make(
            "index", term, picks, text=_axes_text(are_dropped), ndim=are_dropped.count(False)
        )


def _axes_text(are_new: Sequence[bool]) -> str:
    return ", ".join("None" if is_new else ":" for is_new in are_new)


def reachable(roots: Sequence[Term]) -> list[Term]:
    found = dict.fromkeys(roots)
    stack = list(found)
    while stack:
        for child in stack.pop().children:
            if child not in found:
                found[child] = None
                stack.append(child)
    return list(found)
