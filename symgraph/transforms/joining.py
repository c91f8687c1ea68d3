"""Sums of padded pieces that fill an array exactly become concatenations.

The gradient of a value that was split, as into the gates of a cell, is such a sum. Written as it
stands, each piece would fill a whole array with zeros, and the sum would read them all.
"""

from collections import Counter
from typing import NamedTuple

from symgraph.core.graph import Graph
from symgraph.core.program import Instruction, Program
from symgraph.core.sizes import Extent
from symgraph.ops.primitives.arithmetic import Add
from symgraph.ops.primitives.views import Concat, Pad
from symgraph.transforms.editor import Editor


class _Piece(NamedTuple):
    number: int
    axis: int
    start: Extent


def join_pieces(graph: Graph, program: Program) -> Program:
    return _Joiner(graph, program).run() if Pad in program.kinds else program


class _Joiner(Editor):
    def __init__(self, graph: Graph, program: Program) -> None:
        super().__init__(graph, program)
        self._uses = Counter(n for item in program.instructions for n in item.inputs)
        self._pieces: dict[int, list[_Piece]] = {}
        """The values that are sums of pieces, each padded with zeros along one axis."""

    def visit(self, instruction: Instruction) -> None:
        op, inputs, (output, *_) = instruction
        if type(op) is Pad and (piece := self._padded(op, inputs[0], output)):
            self._pieces[output] = [piece]
        elif type(op) is Add and all(self._is_term(number, output) for number in inputs):
            pieces = [piece for number in inputs for piece in self._pieces.pop(number)]
            if parts := self._in_order(pieces, output):
                self.builder.origin = op.derived_origin()
                # Adding zero, as the sum did, turns -0 into 0.
                joined = Concat.of([self.variable(part) + 0 for part in parts], pieces[0].axis)
                return self.compute([output], [joined], self.emit)
            self._pieces[output] = pieces
        self.emit(instruction)

    def _padded(self, op: Pad, x: int, output: int) -> _Piece | None:
        places = zip(op.starts, self.shapes[x], self.shapes[output], strict=True)
        axes = [axis for axis, (start, own, full) in enumerate(places) if (start, own) != (0, full)]
        is_plain = op.fill == 0 and set(op.steps) == {1} and self.dtypes[x].kind == "f"
        return _Piece(x, axes[0], op.starts[axes[0]]) if is_plain and len(axes) == 1 else None

    def _is_term(self, number: int, total: int) -> bool:
        is_own = number in self._pieces and self._uses[number] == 1
        return is_own and self.program.types([number]) == self.program.types([total])

    def _in_order(self, pieces: list[_Piece], total: int) -> list[int]:
        """Their values, if each piece starts where another ends and they leave no gap."""
        axis, parts = pieces[0].axis, list[int]()
        starting = {piece.start: piece.number for piece in pieces if piece.axis == axis}
        end: Extent = 0
        while end in starting:
            parts.append(starting.pop(end))
            end = end + self.shapes[parts[-1]][axis]
        return parts if len(parts) == len(pieces) and end == self.shapes[total][axis] else []
