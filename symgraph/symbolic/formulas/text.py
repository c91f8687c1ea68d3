"""Formulas for terminals, close to NumPy's notation."""

from symgraph.symbolic.formulas.printer import (
    ANY,
    ATOM,
    FRACTION,
    POWER,
    PRODUCT,
    SIGN,
    SUM,
    Printer,
    Template,
    comparison,
)
from symgraph.symbolic.formulas.terms import Term


def _name(text: str) -> str:
    return text if text.isidentifier() else repr(text)


class TextPrinter(Printer):
    brackets = "(%s)"
    templates = {
        "add": Template("%s + %s", SUM, (SUM, SUM)),
        "subtract": Template("%s - %s", SUM, (SUM, PRODUCT)),
        "negative": Template("-%s", SIGN, (PRODUCT,)),
        "multiply": Template("%s * %s", PRODUCT, (PRODUCT, FRACTION)),
        "divide": Template("%s / %s", PRODUCT, (PRODUCT, FRACTION)),
        "matmul": Template("%s @ %s", PRODUCT, (FRACTION, FRACTION)),
        "power": Template("%s**%s", POWER, (ATOM, ATOM)),
        "transpose": Template("%s.T", ATOM, (ATOM,)),
        "index": Template("%s[%s]", ATOM, (ATOM, ANY)),
        "span": Template("%s:%s"),
        "gradient": Template("grad(%s)"),
        "by_mode": Template("%s  in training\n%s  in inference"),
        "and": Template("%s and %s", ANY, (SUM, SUM)),
        "or": Template("%s or %s", ANY, (SUM, SUM)),
        "equal": comparison("=="),
        "not_equal": comparison("!="),
        "less": comparison("<"),
        "less_equal": comparison("<="),
        "greater": comparison(">"),
        "greater_equal": comparison(">="),
        **{
            kind: Template(f"{kind}(%s, axis=%s)")
            for kind in ("sum", "prod", "mean", "var", "max", "min")
        },
    }

    def plain(self, term: Term, children: list[str]) -> str:
        listed = ", ".join(children)
        match term.kind:
            case "symbol":
                return _name(term.text)
            case "number" | "word":
                return term.text
            case "ellipsis":
                return "..."
            case "keyword":
                return f"{term.text}={listed}"
            case "list":
                return listed
            case "tuple":
                return f"({listed}{',' * (len(children) == 1)})"
        return f"{_name(term.text or term.kind)}({listed})"

    def join(self, rows: list[tuple[str, str, str]], note: str) -> str:
        lines = []
        for position, (word, left, right) in enumerate(rows):
            start = (f"{word:6}" if position else "") + (f"{left} = " if left else "")
            lines.append(start + right.replace("\n", "\n" + " " * len(start)))
        return "\n".join([*lines, f"({note})"] if note else lines)
