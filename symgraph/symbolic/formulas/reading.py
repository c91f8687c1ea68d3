"""From the nodes near a variable to terms, leaving out the views that change no meaning."""

from collections import deque
from typing import NamedTuple

from symgraph.core.names import has_given_name
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.ops.primitives.reductions import OverAxes
from symgraph.symbolic.formulas.notation import MAXIMUM_ITEMS, Notation
from symgraph.symbolic.formulas.terms import Term

MAXIMUM_OPS = 150


class Reading(NamedTuple):
    """A variable's term, twice: arithmetic can omit a broadcast, but a sum over it cannot."""

    bare: Term
    exact: Term
    axes: frozenset[int]
    """The axes, counted from the end, along which `bare` varies."""


def _long_axes(variable: SDVariable) -> list[int]:
    return [axis for axis in range(-variable.ndim, 0) if variable.shape[axis] != 1]


def _whole(variable: SDVariable, term: Term) -> Reading:
    return Reading(term, term, frozenset(_long_axes(variable)))


def _changes_nothing(op: DynamicCustomOp) -> bool:
    if op.opName == "cast":  # to an integer or a bool, it rounds
        return op.output.dtype.kind == "f" or op.arg().dtype.kind in ("b", op.output.dtype.kind)
    if op.opName in ("reshape", "broadcast_to"):
        return op.output.shape == op.arg().shape
    return op.opName in ("identity", "check_index")


class Reader:
    def __init__(self, root: SDVariable) -> None:
        self.root = root
        self.notation = Notation(root.graph)
        self.readings: dict[SDVariable, Reading] = {}
        self.is_cut = False

    def term(self) -> Term:
        waiting = self._nearest_ops()
        stack = [self.root.op] if self.root.op else []
        while stack:
            op = stack[-1]
            needed = [source for source in self._sources(op) if source in waiting]
            if needed:
                stack.append(needed[0])
                continue
            waiting.remove(stack.pop())
            for output, reading in zip(op.outputs, self._read(op), strict=True):
                if output is self.root or not has_given_name(output):
                    self.readings[output] = reading
        return self._reading(self.root).bare

    def _sources(self, op: DynamicCustomOp) -> list[DynamicCustomOp]:
        return [v.op for v in op.inputs[:MAXIMUM_ITEMS] if v.op and not has_given_name(v)]

    def _nearest_ops(self) -> set[DynamicCustomOp]:
        """Breadth first, so that the cost does not depend on the size of the graph."""
        queue = deque([self.root.op] if self.root.op else [])
        chosen = set(queue)
        while queue:
            for source in self._sources(queue.popleft()):
                if source in chosen:
                    continue
                if len(chosen) >= MAXIMUM_OPS and source.inputs:
                    self.is_cut = True
                else:
                    chosen.add(source)
                    queue.append(source)
        return chosen

    def _reading(self, variable: SDVariable) -> Reading:
        if variable in self.readings:
            return self.readings[variable]
        is_literal = variable.variable_type is VariableType.CONSTANT and not variable.ndim
        if is_literal and not has_given_name(variable):
            return _whole(variable, self.notation.value(variable.value.item()))
        return _whole(variable, self.notation.symbol(variable.name))

    def _read(self, op: DynamicCustomOp) -> list[Reading]:
        inputs = [self._reading(variable) for variable in op.inputs[:MAXIMUM_ITEMS]]
        if op.is_built_in and _changes_nothing(op):
            return inputs[:1]
        if op.is_built_in and isinstance(op, Elementwise):
            axes = frozenset[int]().union(*(reading.axes for reading in inputs))
            # Otherwise it is an outer product or the like, which only its reshapes explain.
            if any(reading.axes == axes for reading in inputs):
                return [self._elementwise(op, inputs, axes)]
        exact = [reading.exact for reading in inputs]
        if len(op.inputs) > MAXIMUM_ITEMS:
            # Its text keeps two ops apart that differ only in what is left out.
            exact.append(self.notation.make("ellipsis", text=op.output.name))
        terms = self.notation.of(op, exact)
        if op.is_built_in and op.opName == "broadcast_to":
            return [inputs[0]._replace(exact=terms[0])]
        if op.is_built_in and op.opName == "reshape":
            old, new = _long_axes(op.arg()), _long_axes(op.output)
            if [op.arg().shape[axis] for axis in old] == [op.output.shape[axis] for axis in new]:
                moved = (to for axis, to in zip(old, new, strict=True) if axis in inputs[0].axes)
                return [Reading(inputs[0].bare, terms[0], frozenset(moved))]
        readings = list(map(_whole, op.outputs, terms))
        if isinstance(op, OverAxes) and op.keepdims:  # the axes of a later sum count the kept ones
            shape = self.notation.keywords(shape=op.kept_shape(op.arg().shape))
            return [
                r._replace(exact=self.notation.call("reshape", r.bare, *shape)) for r in readings
            ]
        return readings

    def _elementwise(
        self, op: DynamicCustomOp, inputs: list[Reading], axes: frozenset[int]
    ) -> Reading:
        [bare] = self.notation.of(op, [reading.bare for reading in inputs])
        pairs = zip(inputs, op.inputs, strict=True)
        if any(read.bare is read.exact and v.shape == op.output.shape for read, v in pairs):
            return Reading(bare, bare, axes)
        [exact] = self.notation.of(op, [reading.exact for reading in inputs])
        return Reading(bare, exact, axes)
