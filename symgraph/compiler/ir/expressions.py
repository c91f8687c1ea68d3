"""Expressions: the formula for one element of an array, over strided memory.

Expressions are tuples, so equal formulas are equal objects and are computed once. Lowering keeps
them small, which bounds the recursion here.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import INT64, Array, DType
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.primitives.elementwise import Cast

# Decisions use this for every unknown size, never the first size that happens to be fed:
# results must not depend on what was run before.
_NOMINAL_SIZE = 256


class Storage(enum.Enum):
    ARRAY = "an argument or a result of the call"
    TABLE = "a constant of the plan"
    POSITIONS = "nowhere: each element is its own index, which the loops compute"
    TEMPORARY = "in the call's arena"
    PART = "in the arena, one for each thread's part of a kernel"
    TILE = "in the arena, with room for only one tile of each part"


@dataclass(eq=False)
class Buffer:
    dtype: DType
    size: Extent
    storage: Storage = Storage.TEMPORARY
    position: int = 0
    """For an ARRAY, its position among the call's arrays."""
    contents: Array | None = None
    """For a TABLE, its elements."""
    is_recomputable: bool = False
    """Whether it holds an elementwise result, which could be recomputed instead."""

    @property
    def spacing(self) -> int:
        """Bytes between its elements. With POSITIONS, an element's address is its value."""
        return 1 if self.storage is Storage.POSITIONS else self.dtype.itemsize

    @property
    def part_pitch(self) -> Extent:
        """Elements between the threads' copies of a PART, padded to prevent false sharing."""
        return (self.size + 127) // 64 * 64


class Access(NamedTuple):
    """`buffer[offset + sum(strides * position) + indirect * indirect_stride]`.

    Strides line up with the last axes, as in broadcasting, and are 0 on axes of size 1.
    """

    buffer: Buffer
    strides: Shape
    offset: Extent = 0
    is_whole: bool = True
    """Whether each of its axes runs over whole axes of the buffer, from end to end."""
    indirect: Expression | None = None
    """The index of a gather or a scatter, which comes from data."""
    indirect_stride: Extent = 0
    step: Extent = 0
    """How far it moves for each unit of its kernel's tiled axis."""

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype


class Immediate(NamedTuple):
    dtype: DType
    bits: bytes  # not the number, since 0.0 == -0.0

    @staticmethod
    def of(value: Any, dtype: DType) -> Immediate:
        return Immediate(dtype, np.array(value, dtype).tobytes())

    @property
    def value(self) -> Any:
        return np.frombuffer(self.bits, self.dtype).item()


class SizeValue(NamedTuple):
    size: Extent
    dtype: DType = INT64


class Apply(NamedTuple):
    operation: type[Any]
    """The class of an elementwise op."""
    dtype: DType
    operands: tuple[Expression, ...]


Expression: TypeAlias = Access | Immediate | SizeValue | Apply


def converted(expression: Expression, dtype: DType) -> Expression:
    if expression.dtype == dtype:
        return expression
    return Apply(Cast, dtype, (expression,))


def walk(expression: Expression) -> Iterator[Expression]:
    """The expression and all its parts, repeats included."""
    stack = [expression]
    while stack:
        yield (part := stack.pop())
        if isinstance(part, Apply):
            stack.extend(part.operands)
        elif isinstance(part, Access) and part.indirect is not None:
            stack.append(part.indirect)


def accesses(expression: Expression) -> list[Access]:
    return list(dict.fromkeys(part for part in walk(expression) if isinstance(part, Access)))


def map_accesses(expression: Any, change: Callable[[Access], Access]) -> Any:
    if isinstance(expression, Apply):
        operands = tuple([map_accesses(operand, change) for operand in expression.operands])
        return Apply(expression.operation, expression.dtype, operands)
    if not isinstance(expression, Access):
        return expression
    if expression.indirect is not None:
        expression = expression._replace(indirect=map_accesses(expression.indirect, change))
    return change(expression)


def aligned(strides: Shape, rank: int) -> Shape:
    return (0,) * (rank - len(strides)) + strides


def strided(access: Access, shape: Shape, strides: Iterable[Extent], **changes: Any) -> Access:
    """The access with these strides over `shape`, except 0 on each axis of size 1."""
    axes = zip(shape, strides, strict=True)
    return access._replace(strides=tuple(0 if n == 1 else stride for n, stride in axes), **changes)


def contiguous(shape: Sequence[Extent]) -> Shape:
    strides: list[Extent] = []
    stride: Extent = 1
    for size in reversed(shape):
        strides.append(0 if size == 1 else stride)
        stride = stride * size
    return tuple(strides[::-1])


def restride(shape: Shape, strides: Shape, new_shape: Shape) -> Shape | None:
    """The strides that visit the same addresses in the same order over `new_shape`, if any do."""
    axes = [pair for pair in zip(shape, aligned(strides, len(shape)), strict=True) if pair[0] != 1]
    result: list[Extent] = []
    stride: Extent = 0
    remaining: Extent = 1  # how much of an evenly spaced run is still to be handed out
    for size in reversed(new_shape):
        while (left := sizes.exact_quotient(remaining, size)) is None:
            if not axes or (remaining != 1 and axes[-1][1] != stride * remaining):
                return None
            length, spacing = axes.pop()
            stride, remaining = spacing if remaining == 1 else stride, remaining * length
        result.append(0 if size == 1 else stride)
        stride, remaining = stride * size, left
    return None if axes or remaining != 1 else tuple(result[::-1])


def reshaped(expressions: Sequence[Any], shape: Shape, new_shape: Shape) -> list[Any] | None:
    """The expressions over `new_shape`, or None if that would take a copy."""
    found: dict[Shape, Shape] = {}
    for expression in expressions:
        for access in accesses(expression):
            if access.strides not in found:
                strides = restride(shape, access.strides, new_shape)
                if strides is None:
                    return None
                found[access.strides] = strides
    return [map_accesses(e, lambda a: a._replace(strides=found[a.strides])) for e in expressions]


@lru_cache(maxsize=4096)
def nominal(size: Extent) -> int:
    """A typical magnitude of a size or a stride, for estimates. Only that of 0 is 0."""
    if isinstance(size, int):
        return abs(size)
    values: dict[Any, int] = dict.fromkeys(sizes.symbols(size), _NOMINAL_SIZE)
    if not _magnitude(size, values):
        # Native code never sees an empty array, so a part that vanishes here, as `n // 512` does,
        # is as unknown as a symbol.
        parts = [part for part in sizes.parts(size) if part.is_symbol or part.function]
        values = {part.text or part: _magnitude(part, values) or _NOMINAL_SIZE for part in parts}
    return _magnitude(size, values) or _NOMINAL_SIZE


def _magnitude(size: Extent, values: dict[Any, int]) -> int:
    value = sizes.substitute(size, values)
    assert isinstance(value, int)
    return abs(value)
