"""Recognising patterns, and applying a table of rewrites to a program."""

from collections.abc import Callable, Collection, Container
from typing import Any, NamedTuple, TypeAlias, TypeVar

from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.sources import Scalar, literal_value
from symgraph.ops.primitives.views import broadcast_to
from symgraph.transforms.editor import Editor

Op = TypeVar("Op", bound=DynamicCustomOp)


class Matcher:
    """Looks at how variables are computed, and remembers which it looked into."""

    def __init__(
        self, editor: Editor, protected: Container[int], differentiated: Container[int]
    ) -> None:
        self.peek = editor.producer
        """The op that computes a variable, for a rewrite whose result still reads that variable."""
        self._numbers, self._protected = editor.numbers, protected
        self._differentiated = differentiated
        self.opened: list[SDVariable] = []

    def is_differentiated(self, variable: SDVariable) -> bool:
        """Whether a gradient is being taken through the op that has this first output."""
        return self._numbers.get(variable) in self._differentiated

    def producer(self, variable: SDVariable, *kinds: type[Op]) -> Op | None:
        """The op that computes `variable`, if it is exactly of one of these classes."""
        op = None if self._numbers.get(variable) in self._protected else self.peek(variable)
        if type(op) not in kinds:
            return None
        self.opened.append(variable)
        return op  # type: ignore[return-value]

    def argument(
        self, variable: SDVariable | None, kind: type[DynamicCustomOp]
    ) -> SDVariable | None:
        """`x`, if `variable` is `kind(x)`; in the dtype that the op computed in."""
        op = None if variable is None else self.producer(variable, kind)
        return None if op is None else cast(op.arg(), op.output.dtype)

    def is_literal(self, variable: SDVariable, value: float) -> bool:
        return self.literal(variable) == value

    def literal(self, variable: SDVariable) -> float | None:
        return literal_value(self.producer(variable, Scalar))

    def beside(self, op: DynamicCustomOp | None, value: float) -> SDVariable | None:
        """The other input of a commutative op, if one of the two is that literal."""
        if op is not None:
            for one, other in (op.inputs, op.inputs[::-1]):
                if self.is_literal(one, value):
                    return other
        return None

    def same(self, first: SDVariable, second: SDVariable, depth: int = 4) -> bool:
        """Whether they are one variable, or one short formula that was written out twice."""
        if first is second:
            return True
        one, other = self.peek(first), self.peek(second)
        if not depth or one is None or other is None or not _is_same_function(one, other):
            return False
        pairs = zip(one.inputs, other.inputs, strict=True)
        return all(self.same(*pair, depth - 1) for pair in pairs) and all(
            self.producer(variable, type(one)) for variable in (first, second)
        )


def _is_same_function(one: DynamicCustomOp, other: DynamicCustomOp) -> bool:
    is_same = one.identity(len(one.inputs)) == other.identity(len(other.inputs))
    return is_same and one.is_built_in and len(one.outputs) == 1


Rewrite: TypeAlias = Callable[[Any, Matcher], SDVariable | None]


class Rule(NamedTuple):
    rewrite: Rewrite
    kinds: Collection[type[DynamicCustomOp]]
    """The classes of the ops that it is tried on."""
    needs: Collection[type[DynamicCustomOp]]
    """If any are given, it can match only in a program that has an op of one of these."""


class Rewriter(Editor):
    """Tries the rules in order. A replacement takes the type of the output that it stands for."""

    def __init__(
        self,
        graph: Graph,
        program: Program,
        rules: Collection[Rule],
        only: Container[int] | None,
        protected: Container[int],
    ) -> None:
        super().__init__(graph, program)
        self.only, self.matcher = only, Matcher(self, protected, only or ())
        self.bypassed: set[int] = set()
        self.rewrites: dict[type[DynamicCustomOp], list[Rewrite]] = {}
        for rewrite, kinds, needs in rules:
            if not needs or not program.kinds.isdisjoint(needs):
                for kind in program.kinds.intersection(kinds):
                    self.rewrites.setdefault(kind, []).append(rewrite)

    def visit(self, instruction: Instruction) -> None:
        rewrites = self.rewrites.get(type(instruction.op))
        if rewrites and (self.only is None or instruction.outputs[0] in self.only):
            self.builder.origin, op = instruction.op.derived_origin(), self.node(instruction)
            for rewrite in rewrites:
                self.matcher.opened.clear()
                if (result := rewrite(op, self.matcher)) is not None:
                    result = broadcast_to(cast(result, op.output.dtype), op.output.shape)
                    self.bypassed.update(self.numbers.get(v, -1) for v in self.matcher.opened)
                    return self.compute(instruction.outputs, [result], self.emit)
        self.emit(instruction)
