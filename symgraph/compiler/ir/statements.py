"""A statement: one expression, evaluated at each position of a shape and written to memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from symgraph.compiler.ir import expressions
from symgraph.compiler.ir.expressions import Access, Expression, Immediate, aligned, map_accesses
from symgraph.compiler.ir.operations import cost
from symgraph.core import sizes
from symgraph.core.dtypes import DType
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.primitives.arithmetic import Add, Maximum, Multiply
from symgraph.ops.primitives.logic import And, Or


@dataclass(eq=False)
class Statement:
    """`target = value` at each position. A reduction's target has stride 0 on the reduced axes."""

    shape: Shape
    target: Access
    value: Expression
    reducer: type[Any] | None = None
    """The elementwise op that combines the values written to one address."""
    accumulates: bool = False
    """Whether what the target already holds is combined too."""
    is_product: bool = False
    """Whether it sums the product of two accesses, by the GEMM routine."""
    background: Immediate | None = None
    """What the whole of the target's buffer is filled with first."""
    source: DynamicCustomOp | None = None

    @cached_property
    def reads(self) -> list[Access]:
        index = [] if self.target.indirect is None else expressions.accesses(self.target.indirect)
        return expressions.accesses(self.value) + index

    @property
    def writes(self) -> list[Access]:
        return [self.target]

    @property
    def accesses(self) -> list[Access]:
        return [self.target, *self.reads]

    @cached_property
    def elements(self) -> int:
        """A typical number of positions."""
        return math.prod(map(expressions.nominal, self.shape))

    @cached_property
    def cost(self) -> int:
        """Roughly how many instructions its value takes."""
        return cost(self.value)

    @cached_property
    def cycles_each(self) -> float:
        """Roughly what one position costs."""
        in_float32 = 1 / 16 if self.is_product else (self.cost + 2) / 12
        return in_float32 * self.value.dtype.itemsize / 4

    def changed(self, shape: Shape, change: Callable[[Access], Access]) -> Statement:
        target, value = map_accesses(self.target, change), map_accesses(self.value, change)
        return replace(self, shape=shape, target=target, value=value)

    def permuted(self, order: Sequence[int]) -> Statement:
        """With these of its axes, in this order."""
        rank = len(self.shape)
        if [*order] == [*range(rank)] and all(len(a.strides) == rank for a in self.accesses):
            return self

        def change(access: Access) -> Access:
            strides = aligned(access.strides, len(self.shape))
            return access._replace(strides=tuple([strides[axis] for axis in order]))

        return self.changed(tuple(self.shape[axis] for axis in order), change)

    def reshaped(self, shape: Shape) -> Statement | None:
        if shape == self.shape:
            return self
        result = expressions.reshaped([self.target, self.value], self.shape, shape)
        return result and replace(self, shape=shape, target=result[0], value=result[1])  # type: ignore[return-value]


@dataclass(eq=False)
class MapStatement(Statement):
    """At each position, a few elements near `target` are signed sums of some near `value`.

    It has a loop nest to itself.
    """

    terms: Mapping[Extent, list[tuple[Extent, float]]] = field(kw_only=True)
    """For each offset from the target, the offsets from the source and their factors."""
    is_checked: bool = field(kw_only=True)
    """Whether a result that is not finite sets the error flag."""
    after: Access | None = field(kw_only=True)
    """It counts as read, so that the statement is scheduled with or after that array's writer."""

    @cached_property
    def reads(self) -> list[Access]:
        return expressions.accesses(self.value) + ([self.after] if self.after else [])

    def changed(self, shape: Shape, change: Callable[[Access], Access]) -> Statement:
        result: Any = super().changed(shape, change)
        return replace(result, after=self.after and change(self.after))  # type: ignore[no-any-return]

    @cached_property
    def cycles_each(self) -> float:
        return sum(len(terms) + 2 for terms in self.terms.values()) * self.value.dtype.itemsize / 48


def merge_axes(statements: Sequence[Statement]) -> list[Statement]:
    """Statements of one shape, with axes of size 1 dropped and neighbours joined if possible."""
    shape, rank = statements[0].shape, len(statements[0].shape)
    layouts = {aligned(access.strides, rank) for s in statements for access in s.accesses}
    innermost: list[int] = []  # of each run of joined axes
    merged: list[Extent] = []
    for axis, size in enumerate(shape):
        if size == 1:
            continue
        if merged and all(strides[innermost[-1]] == strides[axis] * size for strides in layouts):
            merged[-1], innermost[-1] = merged[-1] * size, axis
        else:
            merged.append(size)
            innermost.append(axis)
    if len(merged) == rank:
        return [statement.permuted(innermost) for statement in statements]
    return [replace(statement.permuted(innermost), shape=tuple(merged)) for statement in statements]


def reduced_count(statement: Statement, axes: Sequence[int]) -> Extent:
    """How many values are combined into each element, along these axes."""
    return sizes.product(
        statement.shape[axis] for axis in axes if statement.target.strides[axis] == 0
    )


def identity_of(reducer: type | None, dtype: DType) -> Immediate:
    value: Any
    if reducer in (Add, Or, Multiply, And):
        value = reducer in (Multiply, And)
    elif dtype.kind == "f":
        value = -np.inf if reducer is Maximum else np.inf
    else:
        value = np.iinfo(dtype).min if reducer is Maximum else np.iinfo(dtype).max
    return Immediate.of(value, dtype)
