"""The Euclidean norm."""

from __future__ import annotations

from symgraph.core.composite import Composite
from symgraph.core.dtypes import FLOAT64, floating
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.reductions import OverAxes


class Norm2(OverAxes, Composite):
    """The Euclidean norm."""

    opName = "norm2"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = floating(inputs[0].dtype)
        x = cast(inputs[0], FLOAT64)  # where no square of a narrower float overflows or vanishes
        return [cast(Sqrt.of((x * x).sum(self.axes, self.keepdims)), dtype)]
