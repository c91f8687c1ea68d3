"""Removing work without changing a bit of any result: identities, duplicates and constants.

`x + 0` and `x * 0` stay: the first changes the sign of a zero, and the second keeps NaNs.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Numbers, Program
from symgraph.core.registry import register_in
from symgraph.core.shapes import is_static
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.arithmetic import Divide, Multiply, Negative, Power, Square
from symgraph.ops.primitives.elementwise import Cast, Elementwise, Where, cast
from symgraph.ops.primitives.reductions import Sum, Unbroadcast
from symgraph.ops.primitives.sources import Scalar, literal_value
from symgraph.ops.primitives.views import (
    BroadcastTo,
    Concat,
    Identity,
    Permute,
    Reshape,
    StopGradient,
    broadcast_to,
    permute,
    reshape,
)
from symgraph.transforms.editor import Editor
from symgraph.transforms.unpacking import is_byte

# Folding must not turn a few numbers into a large array that the plan then keeps.
_FREELY_FOLDED_ELEMENTS = 256

Replacement: TypeAlias = int | Callable[[], SDVariable] | None
"""An equal value, or how to build one. It is cast and broadcast to the type that it replaces."""

_RULES: dict[type[DynamicCustomOp], Callable[[Instruction, _Simplifier], Replacement]] = {}
_LOOKED_INTO = {Scalar, BroadcastTo, Reshape, Permute, Negative}
_simplifies = partial(register_in, _RULES)


def simplify(graph: Graph, program: Program, *, fold: bool) -> Program:
    """With `fold`, small results that depend only on constants are computed now."""
    return _Simplifier(graph, program, fold).run()


class _Simplifier(Editor):
    def __init__(self, graph: Graph, program: Program, fold: bool) -> None:
        super().__init__(graph, program)
        self.fold = fold
        self.literals: dict[int, float | None] = {}
        self.ones: set[int] = set()
        self.spread: dict[int, int] = {}  # from a broadcast value to the one before
        self._has_no_spread = self.spread.keys().isdisjoint
        self._without_settings = {
            k for k in program.kinds if issubclass(k, Elementwise) and k.ufunc
        }
        self._computed: dict[object, Numbers] = {}

    def visit(self, instruction: Instruction) -> None:
        op, inputs, outputs = instruction
        kind, constants = type(op), self.constants
        replacement = _RULES[kind](instruction, self) if kind in _RULES else None
        if replacement is None and not self._has_no_spread(inputs):
            replacement = _broadcast_last(instruction, self)
        if replacement is not None:
            return self._replace(instruction, replacement)
        if op.may_find_sizes and not _is_mergeable(op):
            return self.instructions.append(instruction)
        key = (kind, inputs) if kind in self._without_settings else op.identity(inputs)
        earlier = self._computed.setdefault(key, outputs)
        if earlier is not outputs:
            return self.aliases.update(zip(outputs, earlier, strict=True))
        if kind in _LOOKED_INTO:
            self.producers[outputs[0]] = instruction
            if type(op) is Scalar:
                self.literals[outputs[0]] = value = literal_value(op)
                self.ones.update(outputs if value == 1 else ())
            elif kind is BroadcastTo:
                self.spread[outputs[0]] = inputs[0]
                self.ones.update(outputs if inputs[0] in self.ones else ())
        is_constant = not inputs or (inputs[-1] in constants and inputs[0] in constants)
        if not (is_constant and self.fold and self._folded(instruction)):
            self.instructions.append(instruction)

    def _replace(
        self, instruction: Instruction, replacement: int | Callable[[], SDVariable]
    ) -> None:
        [output] = instruction.outputs
        dtype, shape = self.dtypes[output], self.shapes[output]
        if isinstance(replacement, int):
            if (self.dtypes[replacement], self.shapes[replacement]) == (dtype, shape):
                self.aliases[output] = replacement
                return
            replacement = partial(self.variable, replacement)
        self.builder.origin = instruction.op.derived_origin()
        self.compute([output], [broadcast_to(cast(replacement(), dtype), shape)])

    def _folded(self, instruction: Instruction) -> bool:
        op, inputs, outputs = instruction
        is_known = is_static(op.iArgs) and all(number in self.constants for number in inputs)
        if op.conditions or op.bodies or not is_known:
            return False
        arrays = [self.constants[number] for number in inputs]
        if (
            type(op) is Cast
            and is_byte(arrays[0].dtype)
            and arrays[0].size > _FREELY_FOLDED_ELEMENTS
        ):
            return False  # see unpacking.py
        allowed = max(sum(array.size for array in arrays), _FREELY_FOLDED_ELEMENTS)
        shapes: list[Any] = [self.shapes[number] for number in outputs]
        if not all(is_static(shape) and math.prod(shape) <= allowed for shape in shapes):
            return False
        with op.blamed(), np.errstate(all="ignore"):
            self.constants.update(zip(outputs, map(np.asarray, op.exec(*arrays)), strict=True))
        return True

    def made_by(self, number: int, kind: type[DynamicCustomOp]) -> Instruction | None:
        producer = self.producers.get(number)
        return producer if producer and type(producer.op) is kind else None


def _is_mergeable(op: DynamicCustomOp) -> bool:
    """A user's op may keep state that its argument lists do not show, so it always runs."""
    parts = (op, *(part for body in op.bodies for part in body.ops()))
    return all(part.is_built_in and not part.has_data_dependent_shape for part in parts)


@_simplifies(Identity, StopGradient, BroadcastTo, Unbroadcast, Cast)
def _unchanged(instruction: Instruction, editor: _Simplifier) -> Replacement:
    _, [x], [y] = instruction
    is_same = editor.dtypes[x] == editor.dtypes[y] and editor.shapes[x] == editor.shapes[y]
    return x if is_same else None


@_simplifies(Sum)
def _sum_of_nothing_else(instruction: Instruction, editor: _Simplifier) -> Replacement:
    op: Any = instruction.op
    return None if op.axes else instruction.inputs[0]


@_simplifies(Concat)
def _only_part(instruction: Instruction, editor: _Simplifier) -> Replacement:
    return instruction.inputs[0] if len(instruction.inputs) == 1 else None


@_simplifies(Reshape)
def _reshape_of_view(instruction: Instruction, editor: _Simplifier) -> Replacement:
    _, [x], [y] = instruction
    if editor.shapes[x] == editor.shapes[y]:
        return x
    if inner := editor.made_by(x, Reshape):
        return lambda: reshape(editor.variable(inner.inputs[0]), editor.shapes[y])
    return editor.spread[x] if x in editor.spread and not editor.shapes[editor.spread[x]] else None


@_simplifies(Permute)
def _permute_twice(instruction: Instruction, editor: _Simplifier) -> Replacement:
    op: Any = instruction.op
    inner: Any = editor.made_by(instruction.inputs[0], Permute)
    if inner is None:
        return None
    return lambda: permute(editor.variable(inner.inputs[0]), [inner.op.axes[i] for i in op.axes])


@_simplifies(Multiply)
def _times_one(instruction: Instruction, editor: _Simplifier) -> Replacement:
    x, y = instruction.inputs
    return y if x in editor.ones else x if y in editor.ones else None


@_simplifies(Divide, Power)
def _right_identity_or_square(instruction: Instruction, editor: _Simplifier) -> Replacement:
    op, [x, right], [y] = instruction
    if type(op) is Power and editor.literals.get(right) == 2:
        return lambda: Square.of(cast(editor.variable(x), editor.dtypes[y]))
    return x if editor.literals.get(right) == 1 else None


@_simplifies(Where)
def _same_either_way(instruction: Instruction, editor: _Simplifier) -> Replacement:
    _, if_true, if_false = instruction.inputs
    return if_true if if_true == if_false else None


@_simplifies(Negative)
def _negative_twice(instruction: Instruction, editor: _Simplifier) -> Replacement:
    inner = editor.made_by(instruction.inputs[0], Negative)
    return inner.inputs[0] if inner else None


def _broadcast_last(instruction: Instruction, editor: _Simplifier) -> Replacement:
    """Compute before broadcasting, on fewer elements."""
    op, inputs, _ = instruction
    if not (isinstance(op, Elementwise) and op.is_built_in):
        return None
    return op.copy([editor.variable(editor.spread.get(x, x)) for x in inputs]).outputVariable
