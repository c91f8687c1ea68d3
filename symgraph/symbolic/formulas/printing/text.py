"""Formulas for terminals, close to NumPy's notation."""

from symgraph.symbolic.formulas.arranging.terms import Term
from symgraph.symbolic.formulas.layout.indexed import is_beyond_numpy, with_indices
from symgraph.symbolic.formulas.layout.lines import Formula
from symgraph.symbolic.formulas.printing.printer import (
    ANY,
    ATOM,
    COMPARISON,
    FRACTION,
    POWER,
    PRODUCT,
    SIGN,
    SUM,
    Printer,
    Template,
    comparison,
)


def _name(text: str) -> str:
    return text if text.isidentifier() else repr(text)


class TextPrinter(Printer):
    brackets, ellipsis = "(%s)", "..."
    templates = {
        "add": Template("%s + %s", SUM, (SUM, SUM)),
        "subtract": Template("%s - %s", SUM, (SUM, PRODUCT)),
        "negative": Template("-%s", SIGN, (PRODUCT,)),
        "multiply": Template("%s * %s", PRODUCT, (PRODUCT, FRACTION)),
        "numeric": Template("1 * %s", PRODUCT, (FRACTION,)),
        "divide": Template("%s / %s", PRODUCT, (PRODUCT, FRACTION)),
        "matmul": Template("%s @ %s", PRODUCT, (FRACTION, FRACTION)),
        "output": Template("%s[%s]", ATOM, (ATOM, ANY)),
        "diagonal": Template("diag(%s)"),
        "trues": Template("ones(%s, bool)"),
        "one_hot": Template("one_hot(%s)%.0s"),
        "power": Template("%s**%s", POWER, (ATOM, ATOM)),
        "transpose": Template("%s.T", ATOM, (ATOM,)),
        "index": Template("%s[%s]", ATOM, (ATOM, ANY)),
        "span": Template("%s:%s"),
        "gradient": Template("grad(%s)"),
        "entry": Template("%s[%s]", ATOM, (ATOM, ANY)),
        "within": Template("%s <= %s < %s", COMPARISON, (SUM, SUM, SUM)),
        "delta": comparison("=="),
        "by_mode": Template("%s  in training\n%s  in inference"),
        "cases": Template("%s  if %s\n%s  otherwise"),
        "next": Template("%s + 1", SUM),
        "if": Template("if %s:"),
        "else": Template("else:"),
        "up": Template("for %s = 0, ..., %s:"),
        "down": Template("for %s = %s, ..., 0:"),
        "while": Template("for %s = 0, 1, ... while %s (%s steps):"),
        "or": Template("%s | %s", COMPARISON, (ATOM, ATOM)),
        "not": Template("~%s", SIGN, (ATOM,)),
        "equal": comparison("=="),
        "not_equal": comparison("!="),
        "less": comparison("<"),
        "less_equal": comparison("<="),
        "greater": comparison(">"),
        "greater_equal": comparison(">="),
    }

    def formula(self, formula: Formula) -> str:
        return super().formula(with_indices(formula, is_beyond_numpy))

    def expand(self, term: Term) -> str:
        if term.kind == "new_axes":
            return f"{self.write(term.children[0], ATOM)}[{term.text}]"
        if term.kind == "index" and (picks := self._merged_picks(term)):
            return f"{self.write(term.children[0].children[0], ATOM)}[{', '.join(picks)}]"
        if term.kind in ("over", "along"):
            indices, body = map(self.write, term.children)
            return f"{term.text}({body} {'for' if term.kind == 'over' else 'along'} {indices})"
        if term.kind == "all_of":
            return " and ".join(map(self.write, term.children))
        if term.kind == "row":
            entry, *limits = map(self.write, term.children)
            return f"{entry}  for {', '.join(limits)}" if limits else entry
        if term.kind == "size_function" and term.text == "floordiv":
            return "({} // {})".format(*(self.write(child, ATOM) for child in term.children))
        if term.kind in ("multiply", "matmul"):
            # Python reads `2 * A @ x` from the left, which has the same value.
            left, right = (self.names.get(child, child) for child in term.children)
            if right.kind == "matmul" and term.kind == "multiply" and left.ndim == 0 < right.ndim:
                return f"{self.write(left, PRODUCT)} * {self.write(right)}"
            if left.kind == term.kind == "matmul":
                return f"{self.write(left)} @ {self.write(right, FRACTION)}"
            if left.kind == "matmul":
                return f"{self.write(left, FRACTION)} * {self.write(right, FRACTION)}"
        return super().expand(term)

    def _merged_picks(self, term: Term) -> list[str] | None:
        """The indices that say `x[2:3][0]` as `x[2]`, if the term is of that form."""
        inner = term.children[0]
        if not term.text or inner.kind != "index" or inner in self.names:
            return None
        spans, picks = inner.children[1].children, []
        if any(span.kind != "span" for span in spans) or len(spans) != inner.ndim:
            return None
        for span, pick in zip(spans, term.children[1].children, strict=True):
            if pick.kind == "span":
                picks.append(self.write(span))
            elif span.children[0].kind == "span":  # It has a step, so it may start at the end.
                return None
            else:
                picks.append(self.write(span.children[0]) or "0")
        return picks

    def plain(self, term: Term, children: list[str]) -> str:
        listed = ", ".join(children)
        match term.kind:
            case "symbol" | "size":
                return _name(term.text)
            case "number" | "word":
                return term.text
            case "string":
                return repr(term.text)
            case "keyword":
                return f"{term.text}={listed}"
            case "list":
                return listed
            case "tuple":
                return f"({listed}{',' * (len(children) == 1)})"
        return f"{self.function(term)}({listed})"

    def function(self, term: Term) -> str:
        return _name(term.text or term.kind)

    def join(self, rows: list[tuple[str, str, str]], note: str) -> str:
        lines = []
        for position, (word, left, right) in enumerate(rows):
            start = (f"{word:6}" if position else "") + (f"{left} = " if left else "")
            lines.append(start + right.replace("\n", "\n" + " " * len(start)))
        return "\n".join([*lines, f"({note})"] if note else lines)
