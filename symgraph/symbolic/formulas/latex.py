"""Formulas in the LaTeX that MathJax, KaTeX and GitHub share."""

from functools import partial

from symgraph.symbolic.formulas.algebra import OPPOSITES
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
_FUNCTIONS = {"sigmoid": r"\sigma", "lgamma": r"\log\Gamma"}
_FUNCTIONS |= {name: "\\" + name for name in ("exp", "log", "sin", "cos", "tan", "tanh", "det")}
_ELEMENTWISE = {"add", "subtract", "divide", "power", "or", *OPPOSITES}


def _cases(first: str, second: str) -> Template:
    return Template(rf"\begin{{cases}} {first} \\ {second} \end{{cases}}", ANY)


def _number(digits: str) -> str:
    mantissa, _, exponent = digits.partition("e")
    if exponent:
        return rf"{mantissa} \times 10^{{{int(exponent)}}}".removeprefix(r"1 \times ")
    return {"inf": r"\infty", "nan": upright("NaN")}.get(digits, digits)


class LatexPrinter(Printer):
    brackets, ellipsis = r"\left(%s\right)", r"\ldots"
    indent = r"\quad "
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
        "output": Template(r"%s\lbrack %s\rbrack", ATOM, (ATOM, ANY)),
        "outer": Template(r"%s \, %s^{\top}", PRODUCT, (FRACTION, ATOM)),
        "norm": Template(r"\left\Vert %s\right\Vert"),
        "trace": Template(r"\mathrm{tr}\left(%s\right)"),
        "diagonal": Template(r"\mathrm{diag}\left(%s\right)"),
        "one_hot": Template(r"\mathrm{onehot}\left(%s\right)%.0s"),
        "eye": Template("I_{%s}"),
        "ones": Template(r"\mathbf{1}_{%s}"),
        "trues": Template(r"\mathbf{1}_{%s}"),
        "zeros": Template(r"\mathbf{0}_{%s}"),
        "span": Template("%s{:}%s"),
        "gradient": Template(r"\nabla_{%s}"),
        "sqrt": Template(r"\sqrt{%s}"),
        "abs": Template(r"\left\vert %s\right\vert"),
        "floor": Template(r"\left\lfloor %s\right\rfloor"),
        "ceil": Template(r"\left\lceil %s\right\rceil"),
        "by_mode": _cases(r"%s & \text{in training}", r"%s & \text{in inference}"),
        "where": _cases(r"%s & \text{if } %s", r"%s & \text{otherwise}"),
        "cases": _cases(r"%s & \text{if } %s", r"%s & \text{otherwise}"),
        "next": Template("%s + 1", SUM),
        "if": Template(r"\text{if } %s\text{:}"),
        "else": Template(r"\text{otherwise:}"),
        "up": Template(r"\text{for } %s = 0, \ldots, %s\text{:}"),
        "down": Template(r"\text{for } %s = %s, \ldots, 0\text{:}"),
        "while": Template(r"\text{for } %s = 0, 1, \ldots \text{ while } %s \ (%s \text{ steps):}"),
        "not": Template(r"\neg %s", SIGN, (ATOM,)),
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
        if term.kind == "call" and term.text == "inv":
            return POWER
        return FRACTION if term.kind in _REDUCTIONS else super().binding(term)

    def expand(self, term: Term) -> str:
        children = [self.names.get(child, child) for child in term.children]
        match term.kind, children:
            case "where", _:
                condition, chosen, other = (self._spread(term, child, ANY) for child in children)
                return self.templates["where"].pattern % (chosen, condition, other)
            case "multiply", [left, right]:
                return self._product(term, left, right)
            case "matmul", [left, right]:
                first = self._factor(left) if left.ndim > 1 else self._transposed(left)
                # Brackets would say only in which order to multiply.
                return rf"{first} \, {self._factor(right)}"
            case "transpose", [inner]:
                return self._transposed(inner)
            case "call", [matrix] if term.text == "inv":
                return f"{self.write(matrix, ATOM)}^{{-1}}"
            case "new_axes", [inner]:
                axes = term.text.replace("None", r"\mathrm{None}").replace(":", "{:}")
                return rf"{self.write(inner, ATOM)}\lbrack {axes}\rbrack"
            case kind, _ if kind in _ELEMENTWISE:
                pattern, _, needs = self.templates[kind]
                return pattern % tuple(map(partial(self._spread, term), children, needs))
        return super().expand(term)

    def _transposed(self, term: Term) -> str:
        if term.kind == "call" and term.text == "inv":
            return rf"{self.write(term.children[0], ATOM)}^{{-\top}}"
        return rf"{self.write(term, ATOM)}^{{\top}}"

    def _factor(self, term: Term) -> str:
        """A factor of a matrix product."""
        is_chain = term.kind in ("matmul", "outer") and all(c.ndim <= 2 for c in term.children)
        return self.write(term, PRODUCT if is_chain and term.ndim else FRACTION)

    def _vector(self, whole: Term, part: Term) -> tuple[Term, bool] | None:
        """The vector that is repeated to fill a matrix, and whether it is each column."""
        if whole.ndim == 2 and part.kind == "new_axes" and part.text == ":, None":
            return self.names.get(part.children[0], part.children[0]), True
        return (part, False) if whole.ndim == 2 and part.ndim == 1 else None

    def _spread(self, whole: Term, part: Term, needs: int) -> str:
        """An operand of an elementwise op, which shows along which axis it is repeated."""
        if not (found := self._vector(whole, part)):
            return self.write(part, needs)
        if found[1]:
            text = rf"{self._factor(found[0])} \, \mathbf{{1}}^{{\top}}"
        else:
            text = rf"\mathbf{{1}} \, {self._transposed(part)}"
        return self.brackets % text if needs > PRODUCT else text

    def _product(self, term: Term, left: Term, right: Term) -> str:
        if not left.ndim or not right.ndim:
            scalar, other = (right, left) if left.ndim else (left, right)
            first = self.write(scalar, FRACTION if scalar.kind == "matmul" else PRODUCT)
            second = self.write(
                other, FRACTION if other.kind == "matmul" and not other.ndim else PRODUCT
            )
            sign = r"\cdot" if second[0].isdigit() else r"\,"
            return f"{first} {sign} {second}"
        for side, other in ((left, right), (right, left)):
            if (found := self._vector(term, side)) and not self._vector(term, other):
                factors = [
                    rf"\mathrm{{diag}}\left({self.write(found[0])}\right)",
                    self._factor(other),
                ]
                return r" \, ".join(factors if found[1] else factors[::-1])
        is_chain = left.kind == "multiply" and all(c.ndim in (0, term.ndim) for c in left.children)
        is_chain &= not any(
            child.kind in ("matmul", "outer", "new_axes") for child in left.children
        )
        first = self._spread(term, left, PRODUCT if is_chain else FRACTION)
        return rf"{first} \odot {self._spread(term, right, FRACTION)}"

    def plain(self, term: Term, children: list[str]) -> str:
        listed = ", ".join(children)
        match term.kind:
            case "symbol" | "size":
                return symbol(term.text)
            case "number":
                return _number(term.text)
            case "word" | "string":
                return upright(term.text)
            case "keyword":
                return f"{upright(term.text)}{{=}}{listed}"
            case "list":
                return listed
            case "tuple":
                return f"({listed})"
            case "call" if term.text in _FUNCTIONS:
                return _FUNCTIONS[term.text] + self.brackets % listed
            case kind if kind in _REDUCTIONS:
                axes = [self.write(keyword.children[0]) for keyword in term.children[1:]]
                which = rf"_{{\text{{axis }} {axes[0]}}}" if axes else ""
                return _REDUCTIONS[kind] + which + self.brackets % children[0]
        return upright(term.text or term.kind) + self.brackets % listed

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
