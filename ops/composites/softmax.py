"""Softmax and its kin. A row that is -inf throughout counts as fully masked."""

import math
from typing import NamedTuple

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import accumulator, floating
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import OverAxis
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Exp, Log, Log1p
from symgraph.ops.primitives.logic import IsFinite
from symgraph.ops.primitives.reductions import OverAxes, largest
from symgraph.ops.primitives.views import reshape


class Exponentials(NamedTuple):
    """`shifted = x - shift`, its exponentials and their sum. Plans share these between ops."""

    shift: SDVariable
    shifted: SDVariable
    powers: SDVariable
    total: SDVariable

    @property
    def divisor(self) -> SDVariable:
        """The total, or 1 for a fully masked row, whose probabilities are then 0."""
        return Where.of(self.total.eq(0), 1, self.total)

    def logarithm(self, total: SDVariable, axes: tuple[int, ...]) -> SDVariable:
        """`log(total)`, accurate also where one class dominates and the total is close to 1."""
        others = Where.of(self.shifted.eq(0), 0, self.powers).sum(axes, keepdims=True)
        return Where.of(total < 1.5, Log1p.of(others), Log.of(total))


def exponentials(x: SDVariable, axes: tuple[int, ...]) -> Exponentials:
    x = cast(x, accumulator(floating(x.dtype)))
    top = largest(x, axes)
    shift = Where.of(IsFinite.of(top), top, 0)
    shifted = x - shift
    powers = Exp.of(shifted)
    return Exponentials(shift, shifted, powers, powers.sum(axes, keepdims=True))


class OverClasses(OverAxis, Composite):
    """Works along `axis` or, with `flatten`, over all axes from `axis` on, as one."""

    flatten = Argument[bool]("bArgs")

    def __init__(self, x: Operand, axis: int = -1, *, flatten: bool = False) -> None:
        super().__init__([x], iArgs=[axis], bArgs=[flatten])

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(self.axis, self.arg().ndim)) if self.flatten else (self.axis,)


class Softmax(OverClasses):
    opName = "softmax"
    tensorflowNames = onnxNames = ("Softmax",)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        terms = exponentials(inputs[0], self.axes)
        return [cast(terms.powers * (1 / terms.divisor), floating(inputs[0].dtype))]


class LogSoftmax(OverClasses):
    opName = "log_softmax"
    tensorflowNames = onnxNames = ("LogSoftmax",)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        # Not x - logsumexp(x), where the logarithm is lost beside a large maximum.
        terms = exponentials(inputs[0], self.axes)
        logs = terms.shifted - terms.logarithm(terms.divisor, self.axes)
        return [cast(logs, floating(inputs[0].dtype))]


class LogSumExp(OverAxes, Composite):
    opName = "log_sum_exp"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        [x] = inputs
        terms = exponentials(x, self.axes)
        logarithm = Where.of(terms.total.eq(0), -math.inf, terms.logarithm(terms.total, self.axes))
        result = reshape(logarithm + terms.shift, self.reduced_shape(x.shape))
        return [cast(result, floating(x.dtype))]
