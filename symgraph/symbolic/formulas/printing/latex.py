"""Formulas in the LaTeX that MathJax, KaTeX and GitHub share."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from symgraph.symbolic.formulas.algebra.arithmetic import OPPOSITES
from symgraph.symbolic.formulas.arranging.terms import Term, reachable
from symgraph.symbolic.formulas.layout.indexed import is_beyond_matrices, with_indices
from symgraph.symbolic.formulas.layout.lines import Formula
from symgraph.symbolic.formulas.printing.latex_names import ABBREVIATIONS, symbol, upright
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

_REDUCTIONS = {
    "sum": r"\sum",
    "prod": r"\prod",
    "max": r"\max",
    "min": r"\min",
    "mean": r"\mathrm{mean}",
    "var": r"\mathrm{var}",
}
_FUNCTIONS = {"sigmoid": r"\sigma", "lgamma": r"\log\Gamma"}
_FUNCTIONS |= {"log_ndtr": r"\log\Phi", "ndtri": r"\Phi^{-1}", "betaln": r"\log\mathrm{B}"}
_FUNCTIONS |= {"ndtr": r"\Phi", "gamma": r"\Gamma", "beta": r"\mathrm{B}"}
_FUNCTIONS |= {"log2": r"\log_{2}", "log10": r"\log_{10}"}
_FUNCTIONS |= {"erfinv": r"\mathrm{erf}^{-1}", "erfcinv": r"\mathrm{erfc}^{-1}"}
_FUNCTIONS |= {name: "\\" + name for name in ("exp", "log", "sin", "cos", "tan", "tanh", "det")}
_LETTERS = {"sigmoid": "sigma", "ndtr": "Phi", "gamma": "Gamma"}
_ELEMENTWISE = {"add", "subtract", "divide", "power"}
_TRUTHS = {"or", *OPPOSITES}
_ONE = Term("number", "1", (), 0, False)


def _scalar(kind: str, left: Term, right: Term) -> Term:
    return Term(kind, "", (left, right), 0, False)


def _cases(first: str, second: str) -> Template:
    return Template(rf"\begin{{cases}} {first} \\ {second} \end{{cases}}", ANY)


def _number(digits: str) -> str:
    mantissa, _, exponent = digits.partition("e")
    if exponent:
        return rf"{mantissa} \times 10^{{{int(exponent)}}}".removeprefix(r"1 \times ")
    return {"inf": r"\infty", "pi": r"\pi", "nan": upright("NaN")}.get(digits, digits)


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
        "norm": Template(r"\lVert %s\rVert"),
        "trace": Template(r"\mathrm{tr}\left(%s\right)"),
        "diagonal": Template(r"\mathrm{diag}\left(%s\right)"),
        "one_hot": Template(r"\mathrm{onehot}\left(%s\right)%.0s"),
        "eye": Template("I_{%s}"),
        "ones": Template(r"\mathbf{1}_{%s}"),
        "trues": Template(r"\mathbf{1}_{%s}"),
        "zeros": Template(r"\mathbf{0}_{%s}"),
        "span": Template("%s{:}%s"),
        "gradient": Template(r"\nabla_{%s}"),
        "hessian": Template(r"\nabla^{2}_{%s}"),
        "jacobian": Template(r"\frac{\partial}{\partial %s}"),
        "within": Template(r"%s \le %s \lt %s", COMPARISON, (SUM, SUM, SUM)),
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

    def formula(self, formula: Formula) -> str:
        formula = with_indices(formula, is_beyond_matrices)
        lines = [formula.main, *formula.definitions]
        roots = [side for line in lines for side in (line.left, line.right) if side]
        self.symbols = {term.text for term in reachable(roots) if term.kind in ("symbol", "size")}
        return super().formula(formula)

    def _uses(self, letter: str) -> bool:
        """Whether a variable has this Greek letter, which then cannot also be an operator."""
        return any(re.search(rf"\\{letter}(?![a-z])", symbol(name)) for name in self.symbols)

    def _named(self, term: Term) -> Term:
        """The term as it is printed. Mathematics has no casts."""
        term = self.names.get(term, term)
        return self._named(term.children[0]) if term.kind == "numeric" else term

    def condition(self, term: Term) -> str:
        """A truth value as a statement. Anywhere else it is a number, in Iverson's brackets."""
        term = self._named(term)
        if term.kind == "all_of":
            return r",\ ".join(map(self.condition, term.children))
        return self._elementwise(term) if term.kind in _TRUTHS else self.write(term)

    def _elementwise(self, term: Term) -> str:
        """On matrices, a plain power or fraction could be taken for that of linear algebra."""
        pattern, _, needs = self.templates[term.kind]
        if term.kind == "power" and self._named(term.children[0]).ndim == 2:
            pattern = r"%s^{\odot %s}"
        elif self._is_matrix_quotient(term):
            pattern, needs = r"%s \oslash %s", (FRACTION, FRACTION)
        operands = map(self._named, term.children)
        return pattern % tuple(map(partial(self._spread, term), operands, needs))

    def _is_matrix_quotient(self, term: Term) -> bool:
        return term.kind == "divide" and term.ndim == 2 and term.children[1].ndim > 0

    def binding(self, term: Term) -> int:
        if (term.kind == "number" and "e" in term.text) or term.kind == "over":
            return PRODUCT
        if term.kind == "call" and term.text == "inv":
            return POWER
        if term.kind in _TRUTHS:
            return ATOM
        if self._is_matrix_quotient(term):
            return SIGN
        if term.kind == "divide" and self._fraction_in_front(term):
            return PRODUCT
        return FRACTION if term.kind in _REDUCTIONS else super().binding(term)

    def expand(self, term: Term) -> str:
        children = list(map(self._named, term.children))
        if term.kind in ("multiply", "divide", "matmul") and (
            parts := self._fraction_in_front(term)
        ):
            return self._product(term, *parts)
        match term.kind, children:
            case "where", _:
                condition, chosen, other = (self._spread(term, child, ANY) for child in children)
                if children[0].ndim == term.ndim:
                    condition = self.condition(children[0])
                return self.templates["where"].pattern % (chosen, condition, other)
            case "cases", [chosen_value, test, other_value]:
                sides = self.write(chosen_value), self.condition(test), self.write(other_value)
                return self.templates["cases"].pattern % sides
            case "if" | "while", _:
                return self.templates[term.kind].pattern % tuple(map(self.condition, children))
            case "multiply", [left, right]:
                return self._product(term, left, right)
            case "matmul", [left, right]:
                first = self._factor(left) if left.ndim > 1 else self._transposed(left)
                # Brackets would say only in which order to multiply.
                return rf"{first} \, {self._factor(right)}"
            case "outer", [left, right] if right.kind == "matmul":
                return rf"{self._factor(left)} \, {self._transposed(right)}"
            case "transpose", [inner]:
                return self._transposed(inner)
            case "call", [matrix] if term.text == "inv":
                return f"{self.write(matrix, ATOM)}^{{-1}}"
            case "call", [logits, axis] if term.text.endswith("softmax") and term.ndim == 2:
                along = "row" if axis.children[0].text == "1" else "column"
                return (
                    f"{upright(term.text)}_{{{upright(along)}}}{self.brackets % self.write(logits)}"
                )
            case "new_axes", [inner] if term.ndim == 2 and inner.ndim == 1:
                return (
                    self.write(inner, ATOM) if term.text == ":, None" else self._transposed(inner)
                )
            case "new_axes", [inner]:
                axes = term.text.replace("None", r"\mathrm{None}").replace(":", "{:}")
                return rf"{self.write(inner, ATOM)}\lbrack {axes}\rbrack"
            case "size_function", [above, below] if term.text == "floordiv":
                quotient = f"{self.write(above, ATOM)} / {self.write(below, ATOM)}"
                return self.templates["floor"].pattern % quotient
            case kind, _ if kind in _TRUTHS:
                return rf"\left\lbrack {self._elementwise(term)}\right\rbrack"
            case kind, _ if kind in _ELEMENTWISE:
                return self._elementwise(term)
        return self._with_indices(term, children) or super().expand(term)

    def _with_indices(self, term: Term, children: list[Term]) -> str | None:
        match term.kind, children:
            case "entry", [array, indices]:
                text = self.write(array, ATOM)
                is_bare = array.kind == "symbol" and "_" not in text.replace(r"\_", "")
                text = text if is_bare or array.kind == "call" else self.brackets % text
                return f"{text}_{{{self._subscript(indices.children)}}}"
            case "delta", _ if self._uses("delta"):
                return self.expand(replace(term, kind="equal"))
            case "delta", _:
                return rf"\delta_{{{self._subscript(children)}}}"
            case "over", [indices, body]:
                ranges = r",\,".join(map(self.condition, indices.children))
                return f"{_REDUCTIONS[term.text]}_{{{ranges}}} {self.write(body, PRODUCT)}"
            case "along", [index, body]:
                name = f"{upright(term.text)}_{{{self.write(index)}}}"
                return name + self.brackets % self.write(body)
            case "row", [entry, *limits]:
                ranges = r",\ ".join(map(self.condition, limits))
                return self.write(entry) + (rf" \qquad ({ranges})" if limits else "")
        return None

    def _subscript(self, indices: Sequence[Term]) -> str:
        texts = list(map(self.write, indices))
        return ("" if all(len(t) == 1 and t.isalpha() for t in texts) else r",\,").join(texts)

    def _transposed(self, term: Term) -> str:
        if term.kind == "call" and term.text == "inv":
            return rf"{self.write(term.children[0], ATOM)}^{{-\top}}"
        return rf"{self.write(term, ATOM)}^{{\top}}"

    def _factor(self, term: Term) -> str:
        """A factor of a matrix product."""
        is_chain = term.kind in ("matmul", "outer") or (
            term.kind == "multiply" and self._scaling(term) is not None
        )
        return self.write(term, PRODUCT if is_chain and term.ndim else FRACTION)

    def _scalars(self, term: Term) -> tuple[list[Term], list[Term], Term]:
        """The scalars that multiply and divide a tensor, and the tensor without them."""
        if term.kind not in ("multiply", "divide", "matmul") or not term.ndim:
            return [], [], term
        left, right = map(self._named, term.children)
        if term.kind == "matmul":
            (above, below, left), (more, fewer, right) = map(self._scalars, (left, right))
            return above + more, below + fewer, replace(term, children=(left, right))
        if not right.ndim or (term.kind == "multiply" and not left.ndim):
            scalar, tensor = (left, right) if right.ndim else (right, left)
            above, below, rest = self._scalars(tensor)
            (above if term.kind == "multiply" else below).append(scalar)
            return above, below, rest
        return [], [], term

    def _fraction_in_front(self, term: Term) -> tuple[Term, Term] | None:
        """A small fraction and what it multiplies, in place of a tall or wide one."""
        if term.ndim:
            above, below, rest = self._scalars(term)
            if not below or not rest.children:
                return None
        elif term.kind == "divide":
            above, below, rest = [], [term.children[1]], self._named(term.children[0])
            if rest.kind == "multiply":
                above, rest = [rest.children[0]], self._named(rest.children[1])
            if not self._is_tall(rest) or any(map(self._is_tall, above + below)):
                return None
        else:
            return None
        sides = (reduce(partial(_scalar, "multiply"), side or [_ONE]) for side in (above, below))
        return _scalar("divide", *sides), rest

    def _is_tall(self, term: Term) -> bool:
        return term.kind == "over" or any(self._is_tall(self._named(c)) for c in term.children)

    def _is_open(self, term: Term) -> bool:
        """Whether the term ends in a sum, which would take in a factor after it."""
        if term.kind == "divide" and self._fraction_in_front(term):
            return self._is_open(self._named(term.children[0]))
        is_product = term.kind == "multiply"
        return self._is_open(self._named(term.children[1])) if is_product else term.kind == "over"

    def _vector(self, part: Term) -> tuple[Term, bool] | None:
        """The vector that is repeated to fill a matrix, and whether it is each column."""
        if part.kind == "new_axes" and part.text == ":, None":
            return self._named(part.children[0]), True
        if part.kind == "multiply" and part.ndim == 2:
            match [self._vector(self._named(child)) for child in part.children]:
                case [(first, True), (second, True)]:
                    return replace(part, children=(first, second), ndim=1), True
        return (part, False) if part.ndim == 1 else None

    def _spread(self, whole: Term, part: Term, needs: int) -> str:
        """An operand of an elementwise op, which shows along which axis it is repeated."""
        if whole.ndim != 2 or not (found := self._vector(part)):
            return self.write(part, needs)
        if found[1]:
            text = rf"{self._factor(found[0])} \, \mathbf{{1}}^{{\top}}"
        else:
            text = rf"\mathbf{{1}} \, {self._transposed(part)}"
        return self.brackets % text if needs > PRODUCT else text

    def _scaling(self, term: Term) -> str | None:
        """A product that scales the rows or columns of a matrix, as a matrix product."""
        left, right = map(self._named, term.children)
        if term.ndim != 2 or not left.ndim or not right.ndim:
            return None
        match self._vector(left), self._vector(right):
            case ((column, True), (row, False)) | ((row, False), (column, True)):
                return rf"{self._factor(column)} \, {self._transposed(row)}"
            case ((vector, is_column), None) | (None, (vector, is_column)):
                matrix = right if self._vector(left) else left
                factors = [
                    rf"\mathrm{{diag}}\left({self.write(vector)}\right)",
                    self._factor(matrix),
                ]
                return r" \, ".join(factors if is_column else factors[::-1])
        return None

    def _product(self, term: Term, left: Term, right: Term) -> str:
        if not left.ndim or not right.ndim:
            scalar, other = (right, left) if left.ndim else (left, right)
            is_closed = scalar.kind != "matmul" and not self._is_open(scalar)
            first = self.write(scalar, PRODUCT if is_closed else ATOM)
            is_inner = other.kind == "matmul" and not other.ndim
            second = self.write(other, FRACTION if is_inner else PRODUCT)
            # A digit or a fraction after a number would read as one number.
            is_joined = second[0].isdigit() or (first[-1].isdigit() and second.startswith(r"\frac"))
            sign = r"\cdot" if is_joined else r"\,"
            return f"{first} {sign} {second}"
        if scaling := self._scaling(term):
            return scaling
        parts = list(map(self._named, left.children))
        is_chain = left.kind == "multiply" and all(c.ndim in (0, term.ndim) for c in parts)
        is_chain &= not any(part.kind in ("matmul", "outer", "new_axes") for part in parts)
        first = self._spread(term, left, PRODUCT if is_chain else FRACTION)
        return rf"{first} \odot {self._spread(term, right, FRACTION)}"

    def plain(self, term: Term, children: list[str]) -> str:
        listed = ", ".join(children)
        match term.kind:
            case "symbol" | "size":
                full = ABBREVIATIONS.get(term.text, term.text)
                return symbol(term.text if full in self.symbols else full)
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
            case "call" if term.text in _LETTERS and self._uses(_LETTERS[term.text]):
                pass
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
