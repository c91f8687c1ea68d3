"""A formula as a Python module that needs only NumPy and SciPy."""

import builtins
import inspect
import keyword
import re
import unicodedata

from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.names import differentiated_name, has_given_name
from symgraph.core.sizes import Size
from symgraph.core.tracing import trace
from symgraph.core.variable import SDVariable
from symgraph.symbolic.formulas import numpy_forms
from symgraph.symbolic.formulas.control_flow import Simplifier
from symgraph.symbolic.formulas.printer import ANY, ATOM, FRACTION, PRODUCT, Template
from symgraph.symbolic.formulas.statements import Statements
from symgraph.symbolic.formulas.terms import Term, reachable
from symgraph.symbolic.formulas.text import TextPrinter

_CALLS = {
    **{name: f"special.{name}" for name in ("softmax", "log_softmax", "logsumexp", "erf", "erfc")},
    **{name: f"np.linalg.{name}" for name in ("inv", "det", "norm", "cholesky")},
    **{name: f"np.arc{name[1:]}" for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    "sigmoid": "special.expit",
    "lgamma": "special.gammaln",
    "digamma": "special.digamma",
    "atan2": "np.arctan2",
    "is_nan": "np.isnan",
    "is_finite": "np.isfinite",
    "is_infinite": "np.isinf",
    "truncated_remainder": "np.fmod",
    "xor": "np.bitwise_xor",
    "round": "np.rint",
}
_SAME_IN_NUMPY = {
    *("exp", "expm1", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh", "sqrt", "abs"),
    *("sign", "floor", "ceil", "maximum", "minimum", "remainder", "floor_divide", "where", "eye"),
    *("bitwise_and", "bitwise_or", "bitwise_not", "left_shift", "right_shift", "take_along_axis"),
    *("sum", "mean", "var", "prod", "max", "min", "any", "all", "outer", "diag", "trace", "einsum"),
    *("transpose", "arange", "size", "ones", "zeros"),
}
_CALLS |= {name: f"np.{name}" for name in _SAME_IN_NUMPY}
_FORMS = {f.__name__: f for _, f in inspect.getmembers(numpy_forms, inspect.isfunction)}
_RESERVED = {"np", "special", "linalg", *_FORMS, *keyword.kwlist, "min", "max", "bool", "__debug__"}
_RESERVED |= {"range"}


class PythonPrinter(TextPrinter):
    most_items = None
    templates = TextPrinter.templates | {
        "numeric": Template("1 * %s", PRODUCT, (FRACTION,)),
        "diagonal": Template("np.diag(%s)"),
        "trues": Template("np.ones(%s, bool)"),
        "or": Template("np.logical_or(%s, %s)"),
        "up": Template("for %s in range(%s):"),
        "down": Template("for %s in range(%s)[::-1]:"),
        "while": Template("while %s:"),
        "unless": Template("if not %s:\n    break"),
        "typed": Template("np.array(%s, %s)"),
        "empty": Template("np.empty(%s, %s)"),
        "growing": Template("[%s]"),
        "append": Template("%s.append(%s)"),
        "stacked": Template("np.array(%s, %s).reshape(%s)"),
        "not": Template("np.logical_not(%s)"),
        "one_hot": Template("(%s[..., None] == np.arange(%s))", ATOM, (ATOM, ANY)),
    }

    def __init__(self, variable: SDVariable) -> None:
        self.variable, self.names = variable, {}
        self.identifiers: dict[str, str] = {}
        self.taken = {*_RESERVED, *variable.graph.variables}
        self.forms: dict[str, None] = {}

    def identifier(self, name: str) -> str:
        if name not in self.identifiers:
            # Python reads identifiers in this normal form, so two that differ in it would collide.
            normal = unicodedata.normalize("NFKC", name)
            chosen = re.sub(r"\W|^(?=\d)", "_", normal, flags=re.ASCII)
            if name == normal and name.isidentifier() and name not in _RESERVED:
                chosen = name
            while chosen != name and (chosen in self.taken or hasattr(builtins, chosen)):
                chosen += "_"
            self.identifiers[name] = f"{chosen}_" if chosen in _RESERVED else chosen
            self.taken.add(self.identifiers[name])
        return self.identifiers[name]

    def plain(self, term: Term, children: list[str]) -> str:
        match term.kind:
            case "symbol" | "size":
                return self.identifier(term.text)
            case "number" if term.text in ("inf", "nan"):
                return f"np.{term.text}"
            case "call" if term.text == "relu":
                return f"np.maximum({children[0]}, 0)"
            case "call" if term.text == "softplus":
                return f"np.logaddexp(0, {children[0]})"
        return super().plain(term, children)

    def function(self, term: Term) -> str:
        name = term.text or term.kind
        if term.kind == "size_function":
            return "max" if name == "broadcast" else name
        if term.kind != "custom" and name in _FORMS:
            self.forms[name] = None
            return name
        if term.kind == "custom" or name not in _CALLS:
            raise UnsupportedOperationError(
                f"{self.variable.name!r} needs {name}, which has no form in plain NumPy"
            )
        return _CALLS[name]


def module(variable: SDVariable) -> str:
    """The source. Each variable that a formula leaves as a symbol gets a formula of its own."""
    terms, printer = Simplifier(variable.graph, is_for_running=True), PythonPrinter(variable)
    sources = trace([variable]).variables
    bodies: dict[SDVariable, Term] = {}
    wanted = {variable}
    for source in reversed(sources):
        if source in wanted and (source.op or source is variable):
            bodies[source] = terms.simplified(source, wanted)
            symbols = (term.text for term in reachable([bodies[source]]) if term.kind == "symbol")
            wanted.update(map(variable.graph.variables.__getitem__, symbols))
    lines, scope = list[str](), Statements(terms, list(bodies.values()))
    for source, body in reversed(bodies.items()):
        lines += [row for line in scope.before(body) for row in printer.statement(line).split("\n")]
        printer.names = scope.names
        target = "return" if source is variable else f"{printer.identifier(source.name)} ="
        lines.append(f"{target} {printer.write(body)}")
    notes = [f"Given {printer.write(term)}." for term in terms.assumptions]
    notes += ["As in inference."] * terms.has_modes
    leaves = [source for source in sources if not source.op]
    parameters = [leaf for leaf in leaves if leaf in wanted]
    used = set(reachable(list(bodies.values())))
    for size, term in terms.sizes.items():
        if term in used and term.kind == "size":
            leaf, axis = _source_of(size, [*parameters, *leaves], variable)
            parameters += [leaf] * (leaf not in parameters)
            lines.insert(
                0, f"{printer.write(term)} = {printer.identifier(leaf.name)}.shape[{axis}]"
            )
    signature = ", ".join(printer.identifier(leaf.name) for leaf in parameters)
    body_text = "".join(
        f"    {line}\n" for line in [f'"""{" ".join(notes)}"""'] * bool(notes) + lines
    )
    function = f"def {_function_name(variable, printer)}({signature}):\n{body_text}"
    code = "\n\n".join([*(inspect.getsource(_FORMS[name]) for name in printer.forms), function])
    modules = [name for name in ("linalg", "special") if re.search(rf"(?<!np\.)\b{name}\.", code)]
    imports = ["import numpy as np", *(f"from scipy import {name}" for name in modules)]
    annotations = ["from __future__ import annotations\n"] * bool(printer.forms)
    return "\n".join([*annotations, *imports, "", "", code])


def _function_name(variable: SDVariable, printer: PythonPrinter) -> str:
    if (name := differentiated_name(variable)) is not None:
        return printer.identifier(f"grad {name}")
    return printer.identifier(variable.name if has_given_name(variable) else "formula")


def _source_of(size: Size, leaves: list[SDVariable], root: SDVariable) -> tuple[SDVariable, int]:
    for leaf in [*leaves, *(v for v in root.graph.variables.values() if not v.op)]:
        for axis, own in enumerate(leaf.shape):
            if root.graph.sizes.resolve(own) is size:
                return leaf, axis
    raise UnsupportedOperationError(f"{root.name!r} needs the size {size}, which no leaf has")
