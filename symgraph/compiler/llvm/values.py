"""Typed LLVM values with Python's operators.

IR is written as text: `llvmlite.ir` takes longer to build a module than LLVM takes to compile it.
No instruction carries a fast-math flag, so LLVM neither reorders nor contracts arithmetic.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from symgraph.compiler.llvm.function import IRFunction


class Type(NamedTuple):
    """A scalar or vector type. `kind` is NumPy's letter (f, i, u, b), or p for a pointer."""

    kind: str
    bits: int
    lanes: int = 1

    @staticmethod
    def of(dtype: np.dtype[Any], lanes: int = 1) -> Type:
        return Type(dtype.kind, 1 if dtype.kind == "b" else 8 * dtype.itemsize, lanes)

    def with_lanes(self, lanes: int) -> Type:
        return Type(self.kind, self.bits, lanes)

    def with_kind(self, kind: str) -> Type:
        return Type(kind, 1 if kind == "b" else self.bits, self.lanes)

    @property
    def suffix(self) -> str:
        """How the name of an overloaded intrinsic spells this type."""
        element = f"{'f' if self.kind == 'f' else 'i'}{self.bits}"
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def __str__(self) -> str:
        if self.kind == "f":
            element = {16: "i16", 32: "float", 64: "double"}[self.bits]  # see casts.py
        else:
            element = "ptr" if self.kind == "p" else f"i{self.bits}"
        return element if self.lanes == 1 else f"<{self.lanes} x {element}>"


BOOL, BYTE, INT32, INT64 = Type("b", 1), Type("u", 8), Type("i", 32), Type("i", 64)
FLOAT16, FLOAT32, FLOAT64, POINTER = Type("f", 16), Type("f", 32), Type("f", 64), Type("p", 64)


def literal(number: float, of_type: Type) -> str:
    """The IR spelling of a constant, in every lane."""
    if of_type.with_lanes(1) == FLOAT16:
        text = str(np.float16(number).view(np.uint16))
    elif of_type.kind == "f":
        rounded = np.float64(np.float32(number) if of_type.bits == 32 else number)
        text = f"0x{int(rounded.view(np.uint64)):016X}"
    else:
        text = "null" if of_type.kind == "p" else str(int(number) % (1 << of_type.bits))
    return text if of_type.lanes == 1 else f"splat ({of_type.with_lanes(1)} {text})"


def _binary(floating: str, signed: str, unsigned: str) -> Callable[[Value, Value | float], Value]:
    """An operator of `Value`, from its LLVM instruction for each kind of type."""

    def emit(left: Value, right: Value | float) -> Value:
        name = {"f": floating, "i": signed}.get(left.type.kind, unsigned)
        result = left.type.with_kind("b") if "cmp" in name else left.type
        return left.function.assign(result, f"{name} {left}, {left.like(right).text}")

    return emit


class Value:
    """An SSA value. A Python number as the other operand becomes a constant of its type."""

    __slots__ = ("function", "text", "type")

    def __init__(self, function: IRFunction, of_type: Type, text: str) -> None:
        self.function, self.type, self.text = function, of_type, text

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    def like(self, other: Value | float) -> Value:
        """`other` itself if it is a value, else a constant of this value's type."""
        return other if isinstance(other, Value) else self.function.constant(other, self.type)

    __add__ = __radd__ = _binary("fadd", "add", "add")
    __sub__ = _binary("fsub", "sub", "sub")
    __mul__ = __rmul__ = _binary("fmul", "mul", "mul")
    __truediv__ = _binary("fdiv", "sdiv", "udiv")  # truncates for integers
    __mod__ = _binary("frem", "srem", "urem")  # has the sign of the dividend
    __and__ = _binary("and", "and", "and")
    __or__ = _binary("or", "or", "or")
    __xor__ = _binary("xor", "xor", "xor")
    __lshift__ = _binary("shl", "shl", "shl")
    __rshift__ = _binary("ashr", "ashr", "lshr")
    __lt__ = _binary("fcmp olt", "icmp slt", "icmp ult")
    __le__ = _binary("fcmp ole", "icmp sle", "icmp ule")
    __gt__ = _binary("fcmp ogt", "icmp sgt", "icmp ugt")
    __ge__ = _binary("fcmp oge", "icmp sge", "icmp uge")
    eq = _binary("fcmp oeq", "icmp eq", "icmp eq")
    neq = _binary("fcmp une", "icmp ne", "icmp ne")

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __neg__(self) -> Value:
        if self.type.kind == "f":
            return self.function.assign(self.type, f"fneg {self}")
        return 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def select(self, chosen: Value | float, otherwise: Value | float) -> Value:
        """`chosen` where this bool value holds. At least one of the two must be a value."""
        model = chosen if isinstance(chosen, Value) else otherwise
        assert isinstance(model, Value)
        text = f"select {self}, {model.like(chosen)}, {model.like(otherwise)}"
        return self.function.assign(model.type, text)

    def intrinsic(self, name: str, *others: Value | float) -> Value:
        """An LLVM intrinsic whose operands and result share a type: sqrt, fabs, copysign."""
        operands = [self, *map(self.like, others)]
        return self.function.call(f"llvm.{name}.{self.type.suffix}", self.type, *operands)

    def minimum(self, other: Value | int) -> Value:
        """The lesser of two signed integers."""
        return self.intrinsic("smin", other)

    def any(self) -> Value:
        """Whether any lane of this bool value is true."""
        return self.reinterpret(Type("u", self.type.lanes)).neq(0)

    def fold(self, combine: Callable[[Value, Value], Value]) -> Value:
        """A horizontal reduction: all lanes combined, pairwise."""
        vector = self
        while half := vector.type.lanes // 2:
            vector = combine(vector.shuffle(range(half)), vector.shuffle(range(half, 2 * half)))
        return vector

    def multiply_add(self, factor: Value | float, addend: Value | float) -> Value:
        """`self * factor + addend`, rounded once where the processor can and twice elsewhere."""
        return self.intrinsic("fmuladd", factor, addend)

    def reinterpret(self, target: Type) -> Value:
        """The same bits as another type."""
        return self.function.assign(target, f"bitcast {self} to {target}")

    def convert(self, element: Type) -> Value:
        """The same number in another element type, as C casts it; out of range is unspecified.

        To or from float16, use `casts.cast`.
        """
        source, target = self.type, element.with_lanes(self.type.lanes)
        if str(source) == str(target):
            return Value(self.function, target, self.text)
        if target.kind == "b":
            return self.neq(0)
        if "p" in (source.kind, target.kind):
            name = "ptrtoint" if source.kind == "p" else "inttoptr"
        elif source.kind == "f" and target.kind == "f":
            name = "fpext" if target.bits > source.bits else "fptrunc"
        elif source.kind == "f":
            name = "fptosi" if target.kind == "i" else "fptoui"
            # Frozen, because an out-of-range result is poison, which would spread to addresses.
            converted = self.function.assign(target, f"{name} {self} to {target}")
            return self.function.assign(target, f"freeze {converted}")
        elif target.kind == "f":
            name = "sitofp" if source.kind == "i" else "uitofp"
        elif target.bits < source.bits:
            name = "trunc"
        else:
            name = "sext" if source.kind == "i" else "zext"
        return self.function.assign(target, f"{name} {self} to {target}")

    def lane(self, index: int) -> Value:
        if self.type.lanes == 1:
            return self
        return self.function.assign(self.type.with_lanes(1), f"extractelement {self}, i32 {index}")

    def shuffle(self, indices: Sequence[int], second: Value | None = None) -> Value:
        """Lanes picked from this value followed by `second`. A scalar counts as one lane."""
        if self.type.lanes == 1:
            return self.function.vector([second if i and second else self for i in indices])
        if len(indices) == 1 and second is None:
            return self.lane(indices[0])
        picks = ", ".join(f"i32 {index}" for index in indices)
        other = second or f"{self.type} poison"
        text = f"shufflevector {self}, {other}, <{len(indices)} x i32> <{picks}>"
        return self.function.assign(self.type.with_lanes(len(indices)), text)

    def splat(self, lanes: int) -> Value:
        """A scalar in every lane; a value that already has that many lanes is returned as it is."""
        if self.type.lanes == lanes:
            return self
        vector = self.type.with_lanes(lanes)
        first = self.function.assign(vector, f"insertelement {vector} poison, {self}, i32 0")
        text = f"shufflevector {first}, {vector} poison, <{lanes} x i32> zeroinitializer"
        return self.function.assign(vector, text)

    def offset(self, index: Value | int, element: Type = BYTE) -> Value:
        """This pointer plus `index` elements."""
        if isinstance(index, int) and index == 0:
            return self
        text = f"getelementptr {element.with_lanes(1)}, {self}, {self.function.integer(index)}"
        return self.function.assign(POINTER, text)

    def load(self, of_type: Type, index: Value | int = 0) -> Value:
        """An unaligned load from this pointer plus `index` elements (not vectors)."""
        address = self.offset(index, of_type)
        return self.function.assign(of_type, f"load {of_type}, {address}, align 1")

    def store(self, value: Value, index: Value | int = 0) -> None:
        self.function.write(f"store {value}, {self.offset(index, value.type)}, align 1")
