"""Formulas in the LaTeX that MathJax, KaTeX and GitHub share."""

from symgraph.symbolic.formulas.latex_names import symbol, upright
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

_REDUCTIONS = {
    "sum": r"\sum",
    "prod": r"\prod",
    "max": r"\max",
    "min": r"\min",
    "mean": r"\mathrm{mean}",
    "var": r"\mathrm{var}",
}


def _cases(first: str, second: str) -> Template:
    return Template(rf"\begin{{cases}} {first} \\ {second} \end{{cases}}", ANY)


def _number(digits: str) -> str:
    mantissa, _, exponent = digits.partition("e")
    if exponent:
        return rf"{mantissa} \times 10^{{{int(exponent)}}}".removeprefix(r"1 \times ")
    return {"inf": r"\infty", "nan": upright("NaN")}.get(digits, digits)


class LatexPrinter(Printer):
    brackets = r"\left(%s\right)"
    templates = {
        "add": Template("%s + %s", SUM, (SUM, SUM)),
        "subtract": Template("%s - %s", SUM, (SUM, PRODUCT)),
        "negative": Template("-%s", SIGN, (PRODUCT,)),
        "multiply": Template(r"%s \odot %s", PRODUCT, (PRODUCT, PRODUCT)),
        "divide": Template(r"\frac{%s}{%s}", FRACTION),
        "matmul": Template(r"%s \, %s", PRODUCT, (FRACTION, FRACTION)),
        "power": Template("%s^{%s}", POWER, (ATOM, ANY)),
        "transpose": Template(r"%s^{\top}", POWER, (ATOM,)),
        "index": Template(r"%s\lbrack %s\rbrack", ATOM, (ATOM, ANY)),
        "span": Template("%s{:}%s"),
        "gradient": Template(r"\nabla_{%s}"),
        "sqrt": Template(r"\sqrt{%s}"),
        "abs": Template(r"\left\vert %s\right\vert"),
        "floor": Template(r"\left\lfloor %s\right\rfloor"),
        "ceil": Template(r"\left\lceil %s\right\rceil"),
        "by_mode": _cases(r"%s & \text{in training}", r"%s & \text{in inference}"),
        "where": _cases(r"%s & \text{if } %s", r"%s & \text{otherwise}"),
        "and": Template(r"%s \land %s", ANY, (SUM, SUM)),
        "or": Template(r"%s \lor %s", ANY, (SUM, SUM)),
        "equal": comparison("="),
        "not_equal": comparison(r"\ne"),
        "less": comparison(r"\lt"),
        "less_equal": comparison(r"\le"),
        "greater": comparison(r"\gt"),
        "greater_equal": comparison(r"\ge"),
    }

    def binding(self, term: Term) -> int:
        if term.kind == "number" and "e" in term.text:
            return PRODUCT
        return FRACTION if term.kind in _REDUCTIONS else super().binding(term)

    def expand(self, term: Term) -> str:
        if term.kind == "where":
            condition, chosen, other = map(self.write, term.children)
            return self.templates["where"].pattern % (chosen, condition, other)
        if term.kind == "multiply":
            left, right = term.children
            if left.kind == "number":
                sign = r"\cdot" if (written := self.write(right, PRODUCT))[0].isdigit() else r"\,"
                return f"{self.write(left)} {sign} {written}"
            if right.kind == "matmul":  # the two products do not associate with each other
                return rf"{self.write(left, FRACTION)} \odot {self.write(right, FRACTION)}"
            if left.kind == "matmul":
                return rf"{self.write(left, FRACTION)} \odot {self.write(right, PRODUCT)}"
        return super().expand(term)

    def plain(self, term: Term, children: list[str]) -> str:
        listed = ", ".join(children)
        match term.kind:
            case "symbol":
                return symbol(term.text)
            case "number":
                return _number(term.text)
            case "word":
                return upright(term.text)
            case "ellipsis":
                return r"\ldots"
            case "keyword":
                return f"{upright(term.text)}{{=}}{listed}"
            case "list":
                return listed
            case "tuple":
                return f"({listed})"
            case "call":
                return upright(term.text) + self.brackets % listed
        operand, axes = children
        return rf"{_REDUCTIONS[term.kind]}_{{\text{{axis }} {axes}}}{self.brackets % operand}"

    def join(self, rows: list[tuple[str, str, str]], note: str) -> str:
        if len(rows) == 1 and not note:
            return " = ".join(filter(None, rows[0]))
        lines = [
            (rf"\text{{{word}}}\quad " if word else "") + (f"{left} &= " if left else "& ") + right
            for word, left, right in rows
        ]
        if note:
            lines.append(rf"& \text{{({note})}}")
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
