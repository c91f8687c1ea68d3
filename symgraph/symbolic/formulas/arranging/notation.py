"""The terms for sizes, for the settings of ops, and for ops that index notation leaves whole."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from symgraph.core.dtypes import DType
from symgraph.core.graph import Graph
from symgraph.core.sizes import LONGEST_TEXT, Extent, Size
from symgraph.symbolic.formulas.arranging.names import FreshNames
from symgraph.symbolic.formulas.arranging.terms import Term, Terms, reachable
from symgraph.symbolic.formulas.reading.calls import Call

_REDUCTIONS = {f"reduce_{name}": name for name in ("prod", "max", "min")}
_SHORT_NAMES = {"matrix_determinant": "det", "matrix_inverse": "inv", "log_sum_exp": "logsumexp"}
_SHORT_NAMES["signed_log_determinant"] = "slogdet"
_ALONG_ONE_AXIS = {"roll", "concat", "cumsum", "cumprod", "logcumsumexp"}


def _is_near_end(start: Extent, stop: Extent, size: Extent) -> bool:
    """Whether a slice's stop reads better when it is counted from the end, as in `x[:-1]`."""
    left = size - stop
    if not isinstance(left, int) or left <= 0:
        return False
    count = stop - start
    return not isinstance(count, int) or count > 2 * left


class Notation(Terms):
    def __init__(self, graph: Graph, *, is_for_running: bool) -> None:
        super().__init__()
        self.is_for_running = is_for_running
        self.least_sizes: dict[Size, int] = {}
        self.graph, self.names = graph, FreshNames(graph)
        self.sizes: dict[Size, Term] = {}
        self.calls: dict[Term, Call] = {}
        """The op that each term stands for, if index notation left it whole."""
        self.elementwise: set[Term] = set()
        """The named functions that apply to each entry by itself."""

    def of(self, call: Call, inputs: Sequence[Term]) -> Term:
        """An op without a notation of its own is a named function."""
        name, settings, ndim = call.name, dict(call.settings), len(call.shape)
        if call.is_built_in:
            if call.dtypes:
                inputs = [*map(self.cast if name == "bitcast" else self.typed, inputs, call.dtypes)]
            if name in _REDUCTIONS:
                return self.reduction(_REDUCTIONS[name], inputs[0], settings["axes"])
            if name == "one_hot" and settings.get("axis", ndim - 1) == ndim - 1:
                depth = self.value(call.shape[-1])
                return self.make(name, inputs[0], depth, ndim=ndim, is_boolean=True)
            if name == "slice":
                grid = settings["starts"], settings["steps"], call.shape, call.input_shapes[0]
                spans = self.make("list", *map(self._span, *grid))
                return self.make("index", inputs[0], spans) if ndim else inputs[0]
            if name == "tri":
                sizes = map(self.value, dict.fromkeys(call.shape))
                arguments = (*sizes, *self.keywords(**settings))
                return self.make("call", *arguments, text=name, ndim=2, is_boolean=True)
            if name == "pad" and not self.is_for_running:
                inputs, settings = self._padding(call, inputs[0])
                if not settings and not inputs[1:]:
                    return inputs[0]
            if name == "roll" and not self.is_for_running:
                inputs = [*inputs, self.value(settings.pop("shift"))]
            if name in _ALONG_ONE_AXIS and ndim == 1 and not self.is_for_running:
                settings.pop("axis", None)
            if "axes" in settings:
                axes = settings.pop("axes")
                if not axes and name in ("argmax", "argmin"):
                    return self.make("zeros", self.value(call.shape), ndim=ndim)
                if not axes and name in ("first", "log_sum_exp"):
                    return inputs[0]
                settings["axis"] = axes[0] if len(axes) == 1 else axes
            name = _SHORT_NAMES.get(name, name)
        arguments = (*inputs, *self.keywords(**settings))
        kind = "call" if call.is_built_in else "custom"
        if call.output is None:
            return self.make(kind, *arguments, text=name, ndim=ndim, is_boolean=call.is_boolean)
        outputs, position = self.make(kind, *arguments, text=name), self.number(call.output)
        return self.make("output", outputs, position, ndim=ndim, is_boolean=call.is_boolean)

    def _padding(self, call: Call, x: Term) -> tuple[list[Term], dict[str, Any]]:
        """The arguments of a pad: NumPy's widths, unless it leaves gaps between the elements."""
        settings, [small] = dict(call.settings), call.input_shapes
        starts, steps = settings["starts"], settings["steps"]
        if small == call.shape and {*steps} <= {1, -1}:
            spans = map(self._span, starts, steps, small, small)
            return [self.make("index", x, self.make("list", *spans))], {}
        if {*steps} != {1}:
            return [x], settings
        grid = zip(starts, small, call.shape, strict=True)
        widths = tuple((start, size - start - count) for start, count, size in grid)
        fill = {"fill": settings["fill"]} if "fill" in settings else {}
        return [x, self.value(widths if widths[1:] else widths[0])], fill

    def typed(self, term: Term, dtype: DType) -> Term:
        """The algebra knows only numbers, while NumPy has booleans and indexes with integers."""
        if dtype.kind == "b":
            return term if term.is_boolean else self.cast(term, dtype)
        if dtype.kind != "f" and any(t.kind in ("ones", "zeros", "eye") for t in reachable([term])):
            return self.cast(term, dtype)
        return self.numeric(term)

    def cast(self, term: Term, dtype: DType) -> Term:
        arguments = term, *self.keywords(dtype=dtype)
        return self.make("call", *arguments, text="cast", is_boolean=dtype.kind == "b")

    def name_for(self, term: Term) -> Term:
        """A new symbol, for a definition of this term."""
        meaning = self.meanings.get(term)
        name = self.names.take(meaning, first=0) if meaning else self.names.take("t")
        return self.symbol(name, term.ndim, is_boolean=term.is_boolean)

    def reduction(self, kind: str, term: Term, axes: Sequence[int]) -> Term:
        if not axes:
            return term
        which = self.keywords(axis=axes[0] if len(axes) == 1 else tuple(axes))
        if kind == "sum" and term.kind == "diagonal":
            return self.make("trace", term.children[0], ndim=0)
        ndim = term.ndim - len(axes)
        is_boolean = term.is_boolean and kind in ("max", "min")
        result = self.make(kind, term, *which[:ndim], ndim=ndim, is_boolean=is_boolean)
        if kind == "mean" and term.kind == "symbol":
            self.meanings[result] = "mu"
        return result

    def _span(self, start: Extent, step: int, count: Extent, size: Extent) -> Term:
        """One axis of a slice, as Python writes it."""
        blank, stop = self.make("word"), start + step * (count - 1) + (1 if step > 0 else -1)
        if count == 0:
            return self.make("span", blank, self.number(0))
        first = blank if start == (0 if step > 0 else size - 1) else self.value(start)
        last = blank if stop == (size if step > 0 else -1) else self.value(stop)
        if step < 0 and isinstance(start, Size) and first is not blank:
            first = self.value(start - size)  # It too may be -1, where the slice is empty.
        if step < 0 and isinstance(stop, Size) and last is not blank:
            last = self.value(stop - size)  # Counted from the end, since it may be -1.
        if step == 1 and not self.is_for_running and _is_near_end(start, stop, size):
            last = self.value(stop - size)
        span = self.make("span", first, last)
        return span if step == 1 else self.make("span", span, self.number(step))

    def keywords(self, **arguments: object) -> list[Term]:
        return [self.make("keyword", self.value(v), text=name) for name, v in arguments.items()]

    def value(self, value: Any) -> Term:
        if isinstance(value, Size):
            value = self.graph.sizes.resolve(value)
        if isinstance(value, Size):
            if value.length > LONGEST_TEXT:
                return self.make("custom", text=repr(value))
            products = (
                (reduce(self.multiply, map(self._size, monomial), self.number(abs(count))), count)
                for monomial, count in sorted(value.terms.items(), key=lambda term: term[1] < 0)
            )
            return reduce(self.add, (p if count > 0 else self.negative(p) for p, count in products))
        if isinstance(value, tuple):
            return self.make("tuple", *map(self.value, value))
        if isinstance(value, bool):
            return self.make("word", text=str(value))
        if isinstance(value, int | float):
            return self.number(value)
        return self.make("string", text=getattr(value, "name", str(value)))

    def _size(self, atom: Size) -> Term:
        if atom.function:
            return self.make("size_function", *map(self.value, atom.operands), text=atom.function)
        if atom not in self.sizes:
            is_usable = atom.text.isidentifier() and atom.text not in self.graph.variables
            name = atom.text if is_usable else self.names.take("n", first=0)
            self.sizes[atom] = self.make("size", text=name)
        return self.sizes[atom]
