"""The formula tree, and the little algebra that removes noise from it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Term:
    """`text` is the name of a symbol, function or keyword, or the digits of a number."""

    kind: str
    text: str
    children: tuple[Term, ...]


class Terms:
    """Makes each distinct term once, after its children, so that equal terms are one object."""

    def __init__(self) -> None:
        self.made: dict[tuple[str, str, tuple[Term, ...]], Term] = {}
        self.one = self.number(1)
        self.assumptions: dict[Term, None] = {}

    def make(self, kind: str, *children: Term, text: str = "") -> Term:
        return self.made.setdefault((kind, text, children), Term(kind, text, children))

    def symbol(self, name: str) -> Term:
        return self.make("symbol", text=name)

    def call(self, name: str, *arguments: Term) -> Term:
        return self.make("call", *arguments, text=name)

    def number(self, value: float) -> Term:
        if value < 0:
            return self.negative(self.number(-value))
        digits = f"{value:.6g}" if type(value) is float else str(value)
        if digits.isdigit() and int(digits) != value:  # 1 - 1e-7 must not pass for 1
            digits = repr(value)
        return self.make("number", text=digits)

    def negative(self, term: Term) -> Term:
        return term.children[0] if term.kind == "negative" else self.make("negative", term)

    def add(self, left: Term, right: Term) -> Term:
        if right.kind == "negative":
            return self.subtract(left, right.children[0])
        return self.make("add", left, right)

    def subtract(self, left: Term, right: Term) -> Term:
        if right.kind == "negative":
            return self.add(left, right.children[0])
        return self.make("subtract", self._with_unit_total(left, right), right)

    def _with_unit_total(self, product: Term, labels: Term) -> Term:
        """The textbook's softmax(z) - y is softmax(z) sum(y) - y, given that y sums to 1."""
        if product.kind == "multiply":
            softmax, total = product.children
            is_softmax = (softmax.kind, softmax.text) == ("call", "softmax")
            if is_softmax and total.kind == "sum" and total.children[0] is labels:
                self.assumptions[self.make("equal", total, self.one)] = None
                return softmax
        return product

    def multiply(self, left: Term, right: Term) -> Term:
        if left.kind == "negative":
            return self.negative(self.multiply(left.children[0], right))
        if right.kind == "negative":
            return self.negative(self.multiply(left, right.children[0]))
        for factor, other in ((left, right), (right, left)):
            if factor is self.one:
                return other
        for factor, other in ((right, left), (left, right)):
            if factor.kind == "divide" and factor.children[0] is self.one:
                return self.divide(other, factor.children[1])
        if left is right:
            return self.square(left)
        if right.kind == "number" and left.kind != "number":
            left, right = right, left
        return self.make("multiply", left, right)

    def divide(self, left: Term, right: Term) -> Term:
        if right is self.one:
            return left
        if left.kind == "negative":
            return self.negative(self.divide(left.children[0], right))
        if left.kind == "divide":
            return self.make("divide", left.children[0], self.multiply(left.children[1], right))
        return self.make("divide", left, right)

    def power(self, base: Term, exponent: Term) -> Term:
        return base if exponent is self.one else self.make("power", base, exponent)

    def square(self, base: Term) -> Term:
        return self.power(base, self.number(2))

    def transpose(self, term: Term) -> Term:
        return term.children[0] if term.kind == "transpose" else self.make("transpose", term)
