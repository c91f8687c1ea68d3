"""A formula as a Python module that needs only NumPy and SciPy."""

import ast
import builtins
import inspect
import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from symgraph.core.control_flow import ControlFlow
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.names import differentiated_name, has_given_name
from symgraph.core.sizes import Extent, Size
from symgraph.core.tracing import trace
from symgraph.core.variable import SDVariable
from symgraph.symbolic.formulas.arranging.control_flow import Simplifier
from symgraph.symbolic.formulas.arranging.terms import Term, reachable
from symgraph.symbolic.formulas.printing import numpy_forms
from symgraph.symbolic.formulas.printing.printer import Template
from symgraph.symbolic.formulas.printing.statements import Statements
from symgraph.symbolic.formulas.printing.text import TextPrinter

_CALLS = {
    **{name: f"special.{name}" for name in ("softmax", "log_softmax", "logsumexp", "erf", "erfc")},
    **{name: f"np.linalg.{name}" for name in ("inv", "det", "norm", "qr", "slogdet")},
    **{name: f"np.arc{name[1:]}" for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    **{name: f"special.{name}" for name in ("xlogy", "log_ndtr", "ndtri", "betaln")},
    **{name: f"special.{name}" for name in ("gamma", "beta", "ndtr", "erfinv", "erfcinv")},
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
    "is_in": "np.isin",
    "true_positions": "np.flatnonzero",
}
_SAME_IN_NUMPY = {
    *("exp", "expm1", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh", "sqrt", "abs"),
    *("sign", "floor", "ceil", "maximum", "minimum", "remainder", "floor_divide", "where", "eye"),
    *("bitwise_and", "bitwise_or", "bitwise_not", "left_shift", "right_shift", "take_along_axis"),
    *("sum", "mean", "var", "prod", "max", "min", "any", "all", "outer", "diag", "trace", "einsum"),
    *("transpose", "arange", "size", "ones", "zeros", "roll"),
    *("log2", "log10", "cbrt", "trunc", "hypot", "logaddexp"),
}
_CALLS |= {name: f"np.{name}" for name in _SAME_IN_NUMPY}
_FORMS = {f.__name__: f for _, f in inspect.getmembers(numpy_forms, inspect.isfunction)}
_RESERVED = {"np", "special", "range", *keyword.kwlist, "__debug__"}
_SIZE_FUNCTIONS = {"max": "np.maximum", "min": "np.minimum"}


class PythonPrinter(TextPrinter):
    most_items = None
    templates = TextPrinter.templates | {
        "diagonal": Template("np.diag(%s)"),
        "trues": Template("np.ones(%s, np.bool_)"),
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
        "one_hot": Template("np.equal.outer(%s, np.arange(%s))"),
    }

    def __init__(self, variable: SDVariable, names: Iterable[str]) -> None:
        """`names` are those that the module may need, which nothing else may take."""
        self.variable, self.names = variable, {}
        self.clashes = Counter[str]()
        self.identifiers: dict[str, str] = {}
        self.taken, self.invented = {*_RESERVED, *names}, set(_RESERVED)
        self.forms: dict[str, str] = {}
        """The name in the module of each helper that it needs."""

    def identifier(self, name: str) -> str:
        if name not in self.identifiers:
            # Python reads identifiers in this normal form, so two that differ in it would collide.
            normal = unicodedata.normalize("NFKC", name)
            is_usable = name == normal and name.isidentifier() and name not in self.invented
            self.identifiers[name] = name if is_usable else self.unused(normal)
            self.taken.add(self.identifiers[name])
        return self.identifiers[name]

    def unused(self, name: str) -> str:
        """A new identifier like `name`."""
        stem = chosen = re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
        while chosen in self.taken or hasattr(builtins, chosen):
            self.clashes[stem] += 1
            chosen = f"{stem}_{self.clashes[stem] if self.clashes[stem] > 1 else ''}"
        self.taken.add(chosen)
        self.invented.add(chosen)
        return chosen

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
        if term.kind == "size_function" and name in _SIZE_FUNCTIONS:
            return _SIZE_FUNCTIONS[name]
        if term.kind != "custom" and name in _FORMS:
            if name not in self.forms:
                self.forms[name] = self.unused(name)
            return self.forms[name]
        if term.kind == "call" and name in ("random_bits", "binomial"):
            raise UnsupportedOperationError(
                f"{self.variable.name!r} needs a random draw, which has no form in plain NumPy"
            )
        if term.kind == "custom" or name not in _CALLS:
            raise UnsupportedOperationError(
                f"{self.variable.name!r} needs {name}, which has no form in plain NumPy"
            )
        return _CALLS[name]


def module(variable: SDVariable) -> str:
    """The source. Each variable that a formula leaves as a symbol gets a formula of its own."""
    variables, terms = variable.graph.variables, Simplifier(variable.graph, is_for_running=True)
    # A result may be needed for its size alone, so those that have new sizes come first.
    sized = [v for v in variables.values() if v.op and v.op.has_data_dependent_shape]
    sources = trace([*sized, variable]).variables
    sized = [result for result in sized if not isinstance(result.op, ControlFlow)]
    holders = _size_holders(variable.graph, sources, sized)
    bodies: dict[SDVariable, Term] = {}
    wanted, symbols, sizes = {variable}, set(sized), set[Term]()
    for source in reversed(sources):
        if source in wanted and (source.op or source is variable):
            bodies[source] = terms.typed(terms.simplified(source, symbols), source.dtype)
            used = set(reachable([bodies[source]]))
            needed = [variables[term.text] for term in used if term.kind == "symbol"]
            for size, term in terms.sizes.items():
                if term in used and term.kind == "size":
                    if size not in holders:
                        raise UnsupportedOperationError(
                            f"{variable.name!r} needs the size {size}, which no leaf has"
                        )
                    sizes.add(term)
                    needed += [holder for holder, _ in holders[size][:1] if holder.op]
            wanted.update(needed)
            symbols.update(needed)
    names = [v.name for v in variables.values() if not v.op or v in symbols]
    printer = PythonPrinter(variable, [*names, *(size.text for size in sizes)])
    parameters = [source for source in sources if not source.op and source in wanted]
    readings: dict[SDVariable | None, list[str]] = defaultdict(list)
    for size, term in terms.sizes.items():
        if term in sizes:
            holder, axis = min(holders[size], key=lambda place: place[0] not in wanted)
            parameters += [holder] * (holder not in wanted)
            wanted.add(holder)
            line = f"{printer.write(term)} = {printer.identifier(holder.name)}.shape[{axis}]"
            readings[holder if holder.op else None].append(line)
    notes = [f"Given {printer.write(term)}." for term in terms.assumptions]
    notes += ["As in inference."] * terms.has_modes
    lines = [f'"""{" ".join(notes)}"""'] * bool(notes) + readings[None]
    scope = Statements(terms, list(bodies.values()))
    for source, body in reversed(bodies.items()):
        lines += [row for line in scope.before(body) for row in printer.statement(line).split("\n")]
        printer.names = scope.names
        target = "return" if source is variable else f"{printer.identifier(source.name)} ="
        lines += [f"{target} {printer.write(body)}", *readings[source]]
    signature = ", ".join(printer.identifier(leaf.name) for leaf in parameters)
    function = "\n    ".join([f"def {_function_name(variable, printer)}({signature}):", *lines])
    code = "\n\n\n".join([*(_helper(*names) for names in printer.forms.items()), function])
    imports = ["import numpy as np"]
    imports += ["from scipy import linalg"] * any(form in printer.forms for form in ("lu", "expm"))
    imports += ["from scipy import special"] * bool(re.search(r"\bspecial\.", code))
    return "\n".join([*imports, "", "", code, ""])


def _helper(form: str, name: str) -> str:
    """The source of one of `numpy_forms` under this name, without annotations."""
    tree = ast.parse(inspect.getsource(_FORMS[form]))
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.name, node.returns = name if node.name == form else node.name, None
    return ast.unparse(tree)


def _function_name(variable: SDVariable, printer: PythonPrinter) -> str:
    if (name := differentiated_name(variable)) is not None:
        return printer.unused(f"grad_{name}")
    if not has_given_name(variable):
        return printer.unused("formula")
    name = printer.identifier(variable.name)
    # Unlike a parameter, it would hide these from the helpers.
    is_hiding = hasattr(builtins, name) or name in ("linalg", "__builtins__")
    return printer.unused(f"{name}_") if is_hiding else name


def _size_holders(
    graph: Graph, sources: Sequence[SDVariable], results: Sequence[SDVariable]
) -> dict[Extent, list[tuple[SDVariable, int]]]:
    """Where each size can be read: off leaves, or else off the result that it is the size of."""
    holders: dict[Extent, list[tuple[SDVariable, int]]] = {}
    leaves = (leaf for leaf in (*sources, *graph.variables.values()) if not leaf.op)
    for holder in dict.fromkeys((*leaves, *results)):
        for axis, size in enumerate(map(graph.sizes.resolve, holder.shape)):
            if isinstance(size, Size) and not (holder.op and size in holders):
                holders.setdefault(size, []).append((holder, axis))
    return holders
