"""Activation functions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symgraph.core.dtypes import Array, DType, floating, require_kind
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.elementwise import Elementwise, ElementwiseComposite, RealFunction, cast
from symgraph.ops.functions import Exp, Log1p


class Relu(Elementwise):
    """Not `Maximum(x, 0)`, whose slope at 0 is one half: this one's is 0."""

    opName = "relu"

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        require_kind(dtypes[0], "fiu", "x")
        return [dtypes[0]] * 2

    def compute(self, *arrays: Array) -> Array:
        return np.maximum(arrays[0], 0)


class Sigmoid(RealFunction):
    opName = "sigmoid"

    def function(self, x: Array) -> Array:
        small = np.exp(-np.abs(x))  # never overflows, and keeps the precision of tiny results
        return np.maximum(small, x >= 0) / (1 + small)  # type: ignore[no-any-return]


class Softplus(ElementwiseComposite):
    """log(1 + exp(x))."""

    opName = "softplus"

    def __init__(self, x: Operand) -> None:
        super().__init__([x])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x = cast(inputs[0], floating(inputs[0].dtype))
        return [Relu.of(x) + Log1p.of(Exp.of(-abs(x)))]
