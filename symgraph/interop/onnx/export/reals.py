"""ONNX values in float64 with Python's operators, for formulas too long to write node by node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from symgraph.core.dtypes import FLOAT64
from symgraph.interop.onnx.export.nodes import NodeWriter, OnnxValue

Number: TypeAlias = "Real | float"


@dataclass(frozen=True)
class Real:
    """A tensor of float64, or the truth values that a comparison gave."""

    node: NodeWriter
    value: OnnxValue

    def apply(self, kind: str, *operands: Number) -> Real:
        values = (
            x.value if isinstance(x, Real) else self.node.constant(x, FLOAT64) for x in operands
        )
        return Real(self.node, self.node(kind, *values))

    def __add__(self, other: Number) -> Real:
        return self.apply("Add", self, other)

    def __radd__(self, other: float) -> Real:
        return self.apply("Add", other, self)

    def __sub__(self, other: Number) -> Real:
        return self.apply("Sub", self, other)

    def __rsub__(self, other: float) -> Real:
        return self.apply("Sub", other, self)

    def __mul__(self, other: Number) -> Real:
        return self.apply("Mul", self, other)

    def __rmul__(self, other: float) -> Real:
        return self.apply("Mul", other, self)

    def __truediv__(self, other: Number) -> Real:
        return self.apply("Div", self, other)

    def __rtruediv__(self, other: float) -> Real:
        return self.apply("Div", other, self)

    def __lt__(self, other: Number) -> Real:
        return self.apply("Less", self, other)

    def __le__(self, other: Number) -> Real:
        return self.apply("LessOrEqual", self, other)

    def __gt__(self, other: Number) -> Real:
        return self.apply("Greater", self, other)

    def __ge__(self, other: Number) -> Real:
        return self.apply("GreaterOrEqual", self, other)

    def eq(self, other: Number) -> Real:
        return self.apply("Equal", self, other)

    def __and__(self, other: Number) -> Real:
        return self.apply("And", self, other)

    def __or__(self, other: Number) -> Real:
        return self.apply("Or", self, other)

    def __neg__(self) -> Real:
        return self.apply("Neg", self)

    def __abs__(self) -> Real:
        return self.apply("Abs", self)

    def __invert__(self) -> Real:
        return self.apply("Not", self)

    def map(self, kind: str) -> Real:
        """ONNX's function of this name."""
        return self.apply(kind, self)


def where(condition: Real, chosen: Number, other: Number) -> Real:
    return condition.apply("Where", condition, chosen, other)


def polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """At least two coefficients, from the constant term up."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total
