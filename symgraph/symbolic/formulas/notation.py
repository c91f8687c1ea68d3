"""The term for one op, given those of its inputs."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from symgraph.core.control_flow import ControlFlow
from symgraph.core.graph import Graph
from symgraph.core.sizes import LONGEST_TEXT, Extent, Size
from symgraph.symbolic.formulas.arguments import shown_arguments
from symgraph.symbolic.formulas.names import FreshNames
from symgraph.symbolic.formulas.terms import Term, Terms

MAXIMUM_ITEMS = 16
"""How many of an op's inputs, or of a list's entries, are written."""
MAXIMUM_CHARACTERS = 60
"""How much of a text argument is written."""

_ALGEBRA = {"add", "subtract", "multiply", "divide", "power", "negative", "square"}
_NOTATIONS = {
    *("matmul", "sqrt", "abs", "floor", "ceil", "where", "by_mode", "and", "or"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
}
_REDUCTIONS = {f"reduce_{name}": name for name in ("sum", "prod", "mean", "max", "min")}


class Notation(Terms):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.names = FreshNames(graph)
        self.anonymous: dict[str, str] = {}
        self.ellipsis = self.make("ellipsis")

    def of(self, op: Any, inputs: Sequence[Term]) -> list[Term]:
        """A term for each output. An op without a notation is a named function."""
        if op.is_built_in and op.opName == "moments":
            return [self._reduction(name, inputs[0], op.axes) for name in ("mean", "var")]
        term = self._special(op, inputs) if op.is_built_in else None
        if term is None:
            arguments = shown_arguments(op)
            if isinstance(op, ControlFlow):  # two that differ only in their bodies must not merge
                arguments["name"] = op.output.name
            term = self.call(op.opName, *inputs, *self.keywords(**arguments))
        if len(op.outputs) == 1:
            return [term]
        return [self.make("index", term, self.number(i)) for i in range(len(op.outputs))]

    def _special(self, op: Any, inputs: Sequence[Term]) -> Term | None:
        name = op.opName
        if name in _ALGEBRA:
            term: Term = getattr(self, name)(*inputs)
            return term
        if name in _NOTATIONS:
            return self.make(name, *inputs)
        if name in _REDUCTIONS:
            return self._reduction(_REDUCTIONS[name], inputs[0], op.axes)
        match name:
            case "scalar":
                return self.value(op.value)
            case "permute" if op.axes == (1, 0):
                return self.transpose(inputs[0])
            case "deviations":
                return self.subtract(inputs[0], self._reduction("mean", inputs[0], op.axes))
            case "one_hot" if op.axis == op.output.ndim - 1:
                return self.call(name, *inputs)
            case "reduce_loss" if len(inputs) == 1 and op.reduction.name != "NONE":
                kind = "sum" if op.reduction.name == "SUM" else "mean"
                return self._reduction(kind, inputs[0], tuple(range(op.arg().ndim)))
            case "reduce_loss" if len(inputs) == 1:
                return inputs[0]
            case "reduce_loss":
                return self.call(name, *inputs, *self.keywords(reduction=op.reduction.name))
            case "slice":
                spans = map(self._span, op.starts, op.steps, op.shape, op.arg().shape)
                return self.make("index", inputs[0], self.make("list", *spans))
            case "contract":
                return self.call("einsum", self.value("{},{}->{}".format(*op.labels)), *inputs)
        return None

    def _reduction(self, kind: str, term: Term, axes: tuple[int, ...]) -> Term:
        if not axes and kind != "var":
            return term
        return self.make(kind, term, self.value(axes[0] if len(axes) == 1 else axes))

    def _span(self, start: Extent, step: int, count: Extent, size: Extent) -> Term:
        """One axis of a slice, as Python writes it."""
        blank, stop = self.make("word"), start + step * (count - 1) + (1 if step > 0 else -1)
        first = blank if start == (0 if step > 0 else size - 1) else self.value(start)
        last = blank if stop == (size if step > 0 else -1) else self.value(stop)
        span = self.make("span", first, last)
        return span if step == 1 else self.make("span", span, self.number(step))

    def keywords(self, **arguments: object) -> list[Term]:
        return [self.make("keyword", self.value(v), text=name) for name, v in arguments.items()]

    def value(self, value: object) -> Term:
        if isinstance(value, Size) and value.length <= LONGEST_TEXT:
            return self._size(value)
        if isinstance(value, tuple):
            rest = [self.ellipsis] if len(value) > MAXIMUM_ITEMS else []
            return self.make("tuple", *map(self.value, value[:MAXIMUM_ITEMS]), *rest)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return self.number(value)
        if isinstance(value, str):
            value = repr(value[:MAXIMUM_CHARACTERS] + "..." * (len(value) > MAXIMUM_CHARACTERS))
        return self.make("word", text=str(value))

    def _size(self, size: Size) -> Term:
        products = (
            reduce(self.multiply, map(self._atom, monomial), self.number(factor))
            for monomial, factor in size.terms.items()
        )
        return reduce(self.add, products)

    def _atom(self, atom: Size) -> Term:
        if atom.function:
            # max(1, n) only guards the mean of an empty batch.
            if atom.function == "max" and len(atom.operands) == 2 and 1 in atom.operands:
                return self.value(next(size for size in atom.operands if size != 1))
            return self.call(atom.function, *map(self.value, atom.operands))
        if atom.is_anonymous and atom.text not in self.anonymous:
            self.anonymous[atom.text] = self.names.take("n", first=0)
        return self.symbol(self.anonymous.get(atom.text, atom.text))
