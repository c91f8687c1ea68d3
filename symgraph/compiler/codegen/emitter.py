"""IR for the expressions of one loop nest, at one position or one vector of positions."""

import operator
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeAlias

from symgraph.compiler.ir.expressions import (
    Access,
    Apply,
    Buffer,
    Expression,
    Immediate,
    SizeValue,
    Storage,
    walk,
)
from symgraph.compiler.ir.operations import OPERATIONS
from symgraph.compiler.llvm.casts import cast
from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.values import BOOL, BYTE, INT32, INT64, POINTER, Type, Value
from symgraph.compiler.schedule.nesting import COUNT, LoopNest, per_unit, same_address, varies
from symgraph.core.dtypes import INT64 as INT64_DTYPE
from symgraph.core.dtypes import DType
from symgraph.core.sizes import Extent, Shape
from symgraph.ops.primitives.elementwise import Cast
from symgraph.ops.primitives.indexing import CheckIndex

ERROR_FLAG = Buffer(INT64_DTYPE, 1, Storage.TEMPORARY)
"""Set when an index is out of range. It is the first word of every arena."""


Known: TypeAlias = dict[Expression | tuple[int, Shape], Value]
"""What has been emitted for the current position: expressions, and each operand's address."""


class Lanes(NamedTuple):
    """Vectors of `width` lanes that start at `start`. Those from `used` on repeat the others."""

    start: Value
    width: int
    used: int


def in_memory(dtype: DType, lanes: int = 1) -> Type:
    return BYTE.with_lanes(lanes) if dtype.kind == "b" else Type.of(dtype, lanes)


def _element(access: Access) -> Type:
    """The type that the access's addresses step over."""
    return Type("u", 8 * access.buffer.spacing)


class ExpressionEmitter:
    """Emits into a function `(operands, sizes, count)`, and lists what its two tables hold."""

    def __init__(self, nest: LoopNest) -> None:
        self.function = IRFunction([POINTER, POINTER, INT64])
        self.operands: list[Access] = []
        self.sizes: list[Extent] = []
        self.innermost = len(nest.shape) - 1
        self.indices: list[Value] = []
        """The counters of the outer loops around the code being emitted."""
        self.scalars: Known = {}
        """The expressions that were hoisted out of the innermost loop."""
        self._size_values: dict[Extent, Value] = {}
        self._levels: dict[Expression, int] = {}
        self._bases: dict[int, Value] = {}
        self._nest = nest
        self._failed: Variable | None = None
        written = [s for s in nest.statements if s.reducer is None]
        self.forwarded = {
            access: writer.value
            for statement in nest.statements
            for access in statement.reads
            for writer in written
            if same_address(access, writer.target)
        }
        """Store-to-load forwarding: what this nest itself has just written to each access."""

    # The two tables. Loads from them are placed at the top of the function.

    def size(self, size: Extent, *, is_opaque: bool = False) -> Value | int:
        if isinstance(size, int) and not is_opaque:
            return size
        if size not in self._size_values:
            with self.function.at_entry():
                _, table, count = self.function.parameters
                if size == COUNT:
                    value = count
                elif (share := per_unit(size)) is not None:
                    value = count * self.size(share, is_opaque=is_opaque)
                else:
                    value = table.load(INT64, len(self.sizes))
                    self.sizes.append(size)
                self._size_values[size] = value
        return self._size_values[size]

    def loop(
        self, start: Value | int, stop: Value | int, step: Value | int = 1
    ) -> AbstractContextManager[Value]:
        """Known bounds go in the table too, so that layers of different sizes share their code."""
        end = start + step if isinstance(start, int) and isinstance(step, int) else 0
        if isinstance(stop, int) and stop > end:
            stop = self.size(stop, is_opaque=True)
        return self.function.loop(start, stop, step)

    def _base(self, position: int) -> Value:
        if position not in self._bases:
            with self.function.at_entry():
                self._bases[position] = self.function.parameters[0].load(POINTER, position)
        return self._bases[position]

    def _operand_near(self, access: Access) -> tuple[int, int]:
        """Offsets go in the table, so that slices of one shape share their code."""
        for position, other in enumerate(self.operands):
            moves_alike = other.buffer is access.buffer and other.step == access.step
            if (
                moves_alike
                and isinstance(distance := access.offset - other.offset, int)
                and not (distance and self._nest.is_generic)
            ):
                return position, distance
        self.operands.append(access)
        return len(self.operands) - 1, 0

    # Expressions

    def level(self, expression: Expression) -> int:
        """The innermost loop that the expression changes with, or -1."""
        if expression not in self._levels:
            levels = [self.level(part) for part in self.parts(expression)]
            if isinstance(expression, Access) and expression not in self.forwarded:
                levels += [axis for axis, stride in enumerate(expression.strides) if stride != 0]
            self._levels[expression] = max(levels, default=-1)
        return self._levels[expression]

    def lanes_in(self, vector_bytes: int) -> int:
        """How many positions a vector takes, by the widest float that varies along it."""
        roots = [
            e for s in self._nest.statements for e in (s.value, s.target.indirect) if e is not None
        ]
        parts = {part for root in roots for part in walk(root)}
        dtypes = [part.dtype for part in parts if self.level(part) == self.innermost]
        dtypes += [statement.value.dtype for statement in self._nest.statements]
        floats = [dtype for dtype in dtypes if dtype.kind == "f"]
        return vector_bytes // max(4, *(dtype.itemsize for dtype in floats or dtypes))

    def parts(self, expression: Expression) -> tuple[Expression, ...]:
        if isinstance(expression, Access):
            inner = self.forwarded.get(expression, expression.indirect)
            return () if inner is None else (inner,)
        return expression.operands if isinstance(expression, Apply) else ()

    def value(self, expression: Expression, lanes: Lanes | None, known: Known) -> Value:
        """A vector or, without `lanes`, a scalar that the innermost loop holds fixed."""
        width = lanes.width if lanes else 1
        if isinstance(expression, Immediate):
            return self.function.constant(expression.value, Type.of(expression.dtype, width))
        if expression not in known:
            if lanes and expression in self.scalars:
                result = self.scalars[expression]
            elif isinstance(expression, SizeValue):
                result = self.function.integer(self.size(expression.size))
            elif isinstance(expression, Apply):
                operands = [self.value(operand, lanes, known) for operand in expression.operands]
                result = self._apply(expression, operands)
            elif expression in self.forwarded:
                result = self.value(self.forwarded[expression], lanes, known)
            elif expression.indirect is None and self.level(expression) < self.innermost:
                result = self.load(expression, None, known)
            else:
                result = self.load(expression, lanes, known)
            known[expression] = result.splat(width)
        return known[expression]

    def _apply(self, expression: Apply, operands: list[Value]) -> Value:
        if expression.operation is Cast:
            return cast(operands[0], Type.of(expression.dtype))
        if expression.operation is CheckIndex:
            return self._checked(*operands)
        return OPERATIONS[expression.operation].emit(*operands)

    def _checked(self, given: Value, lowest: Value, size: Value) -> Value:
        """A bad index becomes 0, so that nothing is read out of bounds before the call fails."""
        index = given.convert(INT64)
        is_bad = (index < (lowest if given.type.kind == "i" else 0)) | (index >= size)
        if self._failed is None:
            with self.function.at_entry():
                self._failed = Variable(self.function.constant(0, BOOL))
        self._failed.set(self._failed.get() | is_bad.fold(operator.or_))
        return is_bad.select(0, (index < 0).select(index + size, index))

    def finish(self) -> None:
        if self._failed is not None:
            self.fail_if(self._failed.get())

    def fail_if(self, condition: Value) -> None:
        flag = self._base(self._operand_near(Access(ERROR_FLAG, ()))[0])
        with self.function.when(condition):
            flag.store(self.function.constant(1))

    # Memory

    def addresses(self, access: Access, lanes: Lanes | None, known: Known) -> list[Value]:
        """One address if the lanes are neighbours in memory, and otherwise one for each lane."""
        element, (position, distance) = _element(access), self._operand_near(access)
        if (position, access.strides) not in known:
            pointer = self._base(position)
            indices = [*self.indices, lanes.start] if lanes else self.indices
            for axis, (index, stride) in enumerate(zip(indices, access.strides, strict=False)):
                if stride != 0 and index.text != "0":
                    is_outer = axis < self.innermost
                    move = index if stride == 1 else index * self.size(stride, is_opaque=is_outer)
                    pointer = pointer.offset(move, element)
            known[position, access.strides] = pointer
        pointer = known[position, access.strides].offset(distance, element)
        is_scattered = lanes is not None and varies(access, self.innermost)
        if access.indirect is not None and not is_scattered:
            indirect = self.value(access.indirect, lanes, known).lane(0)
            pointer = pointer.offset(indirect * self.size(access.indirect_stride), element)
        if lanes is None or (access.strides[-1] == 1 and not is_scattered):
            return [pointer]
        gap = self.size(access.strides[-1])
        pointers = [pointer.offset(gap * lane, element) for lane in range(lanes.used)]
        if access.indirect is None or not is_scattered:
            return pointers
        scattered = self.value(access.indirect, lanes, known)
        spacing = self.size(access.indirect_stride)
        return [
            p.offset(scattered.lane(lane) * spacing, element) for lane, p in enumerate(pointers)
        ]

    def prefetch(self, access: Access, index: Value, ahead: Extent) -> None:
        """Only a hint, so the address may lie past the end."""
        [pointer] = self.addresses(access, Lanes(index, 1, 1), {})
        read, second_level, data = (self.function.constant(flag, INT32) for flag in (0, 2, 1))
        address = pointer.offset(self.size(ahead, is_opaque=ahead != 0), in_memory(access.dtype))
        self.function.call("llvm.prefetch.p0", None, address, read, second_level, data)

    def load(self, access: Access, lanes: Lanes | None, known: Known) -> Value:
        pointers = self.addresses(access, lanes, known)
        width, used = lanes[1:] if lanes else (1, 1)
        if access.buffer.storage is Storage.POSITIONS:
            return self._positions(access, pointers, width, used)
        stride = access.strides[-1] if len(pointers) > 1 and access.indirect is None else 1
        if isinstance(stride, int) and 1 < stride <= 4:  # a wide load and a shuffle beat a gather
            loaded = pointers[0].load(in_memory(access.dtype, (used - 1) * stride + 1))
            loaded = loaded.shuffle([lane * stride for lane in range(used)])
        elif len(pointers) > 1:
            loaded = self.function.vector([p.load(in_memory(access.dtype)) for p in pointers])
        else:
            loaded = pointers[0].load(in_memory(access.dtype, used))
        if used < width:
            # Spare lanes hold real elements, so that they fail no index check. They must not all
            # repeat the first: for AVX-512, LLVM 22 can turn that into a load of the first alone.
            loaded = loaded.shuffle([lane % used for lane in range(width)])
        return loaded.convert(Type.of(access.dtype))

    def _positions(self, access: Access, pointers: list[Value], width: int, used: int) -> Value:
        """A load from `Storage.POSITIONS`: the addresses themselves, as numbers."""
        element, lanes = Type.of(access.dtype), [lane % used for lane in range(width)]
        if len(pointers) > 1 and access.indirect is not None:
            numbers = [pointer.convert(INT64).convert(element) for pointer in pointers]
            return self.function.vector([numbers[lane] for lane in lanes])
        first = pointers[0].convert(INT64).convert(element).splat(width)
        if used == 1:
            return first
        gap = self.function.integer(self.size(access.strides[-1])).convert(element).splat(width)
        steps = self.function.vector([self.function.constant(lane, element) for lane in lanes])
        return first + steps * gap

    def store(
        self,
        access: Access,
        value: Value,
        lanes: Lanes | None,
        known: Known,
        combine: Callable[[Value, Value], Value] | None = None,
    ) -> None:
        """Scattered lanes are stored one after another, since two may share an address."""
        pointers = self.addresses(access, lanes, known)
        if len(pointers) > 1:
            pieces = [value.lane(lane) for lane in range(len(pointers))]
        elif lanes and lanes.used < lanes.width:
            pieces = [value.shuffle(range(lanes.used))]
        else:
            pieces = [value]
        for pointer, piece in zip(pointers, pieces, strict=True):
            stored_type = in_memory(access.dtype, piece.type.lanes)
            piece = piece.convert(Type.of(access.dtype))
            if combine:
                piece = combine(pointer.load(stored_type).convert(piece.type), piece)
            pointer.store(piece.convert(stored_type))
