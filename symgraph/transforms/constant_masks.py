"""Masks that follow from constants are worked out once, and one that hides nothing is dropped.

Taking one position of a sequence masks the gradient. A layer or two further back every position
counts again, but showing that takes larger arrays than constant folding is willing to keep.
"""

import math
from typing import Any

import numpy as np

from symgraph.core.dtypes import BOOL, Array
from symgraph.core.graph import Graph
from symgraph.core.program import Instruction, Program
from symgraph.core.shapes import is_static
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.reductions import AnyTrue
from symgraph.transforms.editor import Editor

_MOST_COMPUTED, _MOST_KEPT = 1 << 24, 1 << 14  # elements


def fold_masks(graph: Graph, program: Program) -> Program:
    return _Folder(graph, program).run() if {AnyTrue, Where} <= program.kinds else program


class _Folder(Editor):
    def __init__(self, graph: Graph, program: Program) -> None:
        super().__init__(graph, program)
        self._known: dict[int, Array] = dict(program.constants)

    def visit(self, instruction: Instruction) -> None:
        op, inputs, (output, *others) = instruction
        if self.dtypes[output] == BOOL and not others and self._is_computable(instruction):
            with op.blamed(), np.errstate(all="ignore"):
                [mask] = map(np.asarray, op.exec(*(self._known[number] for number in inputs)))
            self._known[output] = mask
            if mask.size <= _MOST_KEPT:
                self.constants[output] = mask
                return
        elif type(op) is Where and self._hides_nothing(inputs[0], inputs[1], output):
            self.aliases[output] = inputs[1]
            return
        self.emit(instruction)

    def _hides_nothing(self, mask: int, chosen: int, output: int) -> bool:
        is_whole = self.program.types([chosen]) == self.program.types([output])
        return is_whole and mask in self._known and bool(self._known[mask].all())

    def _is_computable(self, instruction: Instruction) -> bool:
        op, inputs, (output,) = instruction
        if not op.is_built_in or op.bodies or not all(n in self._known for n in inputs):
            return False
        shape: Any = self.shapes[output]
        is_known = not op.conditions and is_static((*shape, *op.iArgs))
        return is_known and math.prod(shape) <= _MOST_COMPUTED
