"""What the two printers share: templates, and where brackets go."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from symgraph.symbolic.formulas.arranging.terms import Term
from symgraph.symbolic.formulas.layout.lines import Formula
from symgraph.symbolic.formulas.layout.scopes import Line

ANY, COMPARISON, SUM, SIGN, PRODUCT, FRACTION, POWER, ATOM = range(8)


class Template(NamedTuple):
    """`pattern` has a `%s` for each child. One that binds less than it needs is bracketed."""

    pattern: str
    binding: int = ATOM
    needs: tuple[int, ...] = (ANY, ANY, ANY)


def comparison(sign: str) -> Template:
    return Template(f"%s {sign} %s", COMPARISON, (SUM, SUM))


class Printer(ABC):
    templates: dict[str, Template]
    brackets: str
    names: Mapping[Term, Term]
    indent = "    "
    most_items: int | None = 16
    """How many of an op's inputs, or of a list's entries, are written."""
    ellipsis: str

    @abstractmethod
    def plain(self, term: Term, children: list[str]) -> str:
        """A term whose kind has no template."""

    @abstractmethod
    def join(self, rows: list[tuple[str, str, str]], note: str) -> str:
        """The whole formula, from each row's leading word, left side and right side."""

    def formula(self, formula: Formula) -> str:
        rows = [("", *self.sides(formula.main))]
        for position, line in enumerate(formula.definitions):
            sides = ("", self.statement(line)) if line.depth else self.sides(line)
            rows.append(("" if position else "where", *sides))
        for line in formula.assumptions:
            left, right = self.sides(line)
            rows.append(("given", left, right if left else self.condition(line.right)))
        return self.join(rows, formula.note)

    def condition(self, term: Term) -> str:
        """A truth value as a statement."""
        return self.write(term)

    def sides(self, line: Line) -> tuple[str, str]:
        self.names = line.names
        if line.left is None:
            return "", self.write(line.right)
        is_definition = self.names.get(line.right) is line.left
        return self.write(line.left), (self.expand if is_definition else self.write)(line.right)

    def statement(self, line: Line) -> str:
        left, right = self.sides(line)
        start = self.indent * line.depth + (f"{left} = " if left else "")
        return start + right.replace("\n", "\n" + " " * len(start))

    def binding(self, term: Term) -> int:
        return self.templates[term.kind].binding if term.kind in self.templates else ATOM

    def write(self, term: Term, needs: int = ANY) -> str:
        term = self.names.get(term, term)
        if term.kind == "numeric" and term.kind not in self.templates:
            return self.write(term.children[0], needs)
        text = self.expand(term)
        return self.brackets % text if self.binding(term) < needs else text

    def expand(self, term: Term) -> str:
        if term.kind == "result":  # A size that an assumption names.
            return self.plain(replace(term, kind="symbol"), [])
        template = self.templates.get(term.kind)
        if template is None:
            shown = [self.write(child) for child in term.children[: self.most_items]]
            return self.plain(term, shown + [self.ellipsis] * (len(shown) < len(term.children)))
        return template.pattern % tuple(map(self.write, term.children, template.needs))
