"""Activation functions."""

import math
from collections.abc import Callable
from typing import ClassVar

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import accumulator, floating
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.functions import Erfc, Exp, Expm1, Log1p, Relu, Sigmoid, Tanh
from symgraph.ops.primitives.logic import Greater, IsInfinite, Less


class Softplus(ElementwiseComposite):
    """log(1 + exp(x))."""

    opName = "softplus"

    def __init__(self, x: Operand) -> None:
        super().__init__([x])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x = cast(inputs[0], floating(inputs[0].dtype))
        return [Relu.of(x) + Log1p.of(Exp.of(-abs(x)))]


def clip(x: SDVariable, low: float, high: float) -> SDVariable:
    """Unlike `Maximum` and `Minimum`, this has slope 0 at its limits."""
    return gate(x <= low, low, gate(x >= high, high, x))


class Activation(ElementwiseComposite):
    """An elementwise `formula`, computed in float32 or wider and rounded once."""

    def __init__(self, x: Operand, *parameters: float) -> None:
        super().__init__([x], tArgs=parameters)

    def formula(self, x: SDVariable) -> SDVariable:
        raise NotImplementedError

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = floating(inputs[0].dtype)
        return [cast(self.formula(cast(inputs[0], accumulator(dtype))), dtype)]


class Gated(Activation):
    """`x * factor(x)`. Past `limit` the factor is exactly 0 or 1; clipping avoids `inf * 0`."""

    limit: ClassVar[float]

    def factor(self, x: SDVariable) -> SDVariable:
        raise NotImplementedError

    def formula(self, x: SDVariable) -> SDVariable:
        x = gate(Less.guard(x, -self.limit), -self.limit, x)
        return x * self.factor(gate(Greater.guard(x, self.limit), self.limit, x))


class Gelu(Gated):
    opName = "gelu"
    limit = 40.0

    def factor(self, x: SDVariable) -> SDVariable:
        return 0.5 * Erfc.of(x * -math.sqrt(0.5))  # 1 + erf would cancel in the left tail


class TanhGelu(Gated):
    opName = "tanh_gelu"
    limit = 40.0

    def factor(self, x: SDVariable) -> SDVariable:
        # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
        return Sigmoid.of(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))


class Swish(Gated):
    opName = "swish"
    limit = 800.0

    def factor(self, x: SDVariable) -> SDVariable:
        return Sigmoid.of(x)


class Elu(Activation):
    opName = "elu"
    alpha = Argument[float]("tArgs")

    def formula(self, x: SDVariable) -> SDVariable:
        return gate(x > 0, x, self.alpha * Expm1.of(gate(x > 0, 0, x)))


class Selu(Activation):
    opName = "selu"

    def formula(self, x: SDVariable) -> SDVariable:
        return 1.0507009873554805 * Elu.of(x, 1.6732632423543772)


def leaky(x: SDVariable, slope: SDVariable | float) -> SDVariable:
    return gate(x > 0, x, x * slope)


class LeakyRelu(Activation):
    opName = "leaky_relu"
    alpha = Argument[float]("tArgs")

    def formula(self, x: SDVariable) -> SDVariable:
        return leaky(x, self.alpha)


class ParametricRelu(ElementwiseComposite):
    opName = "prelu"

    def __init__(self, x: Operand, alpha: Operand) -> None:
        super().__init__([x, alpha])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [leaky(*inputs)]


class Relu6(Activation):
    opName = "relu6"

    def formula(self, x: SDVariable) -> SDVariable:
        return clip(x, 0, 6)


class HardTanh(Activation):
    opName = "hard_tanh"

    def formula(self, x: SDVariable) -> SDVariable:
        return clip(x, -1, 1)


class HardSigmoid(Activation):
    opName = "hard_sigmoid"

    def formula(self, x: SDVariable) -> SDVariable:
        return clip(x + 3, 0, 6) / 6


class LogSigmoid(Activation):
    opName = "log_sigmoid"

    def formula(self, x: SDVariable) -> SDVariable:
        return -Softplus.of(-x)


class Softsign(Activation):
    opName = "softsign"

    def formula(self, x: SDVariable) -> SDVariable:
        return gate(IsInfinite.of(x), clip(x, -1, 1), x / (1 + abs(x)))


NAMED_ACTIVATIONS: dict[str, tuple[Callable[..., SDVariable], dict[str, float]]] = {
    "relu": (Relu.of, {}),
    "sigmoid": (Sigmoid.of, {}),
    "tanh": (Tanh.of, {}),
    "softplus": (Softplus.of, {}),
    "softsign": (Softsign.of, {}),
    "affine": (lambda x, alpha, beta: alpha * x + beta, {"alpha": 1.0, "beta": 0.0}),
    "elu": (Elu.of, {"alpha": 1.0}),
    "leaky_relu": (LeakyRelu.of, {"alpha": 0.01}),
    "thresholded_relu": (lambda x, alpha: gate(x > alpha, x, 0), {"alpha": 1.0}),
    "hard_sigmoid": (lambda x, a, b: clip(a * x + b, 0, 1), {"alpha": 0.2, "beta": 0.5}),
    "scaled_tanh": (lambda x, a, b: a * Tanh.of(b * x), {"alpha": 1.0, "beta": 1.0}),
}
"""Those that a recurrent layer can name, with the usual values of what each takes after `x`."""
