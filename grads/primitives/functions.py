"""Gradients of roots, exponentials, trigonometry and special functions."""

from __future__ import annotations

import math

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives import functions as ops
from symgraph.ops.primitives.arithmetic import Maximum
from symgraph.ops.primitives.elementwise import Elementwise, gate
from symgraph.ops.primitives.functions import Relu, Sigmoid
from symgraph.ops.primitives.views import StopGradient


@gradient(ops.Sqrt)
def sqrt(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad / (2 * op.output)]


@gradient(ops.Exp)
def exp(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad * op.output]


@gradient(ops.Expm1)
def expm1(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad * ops.Exp.of(op.arg())]


@gradient(ops.Log)
def log(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad / op.arg()]


@gradient(ops.Log1p)
def log1p(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad / (1 + op.arg())]


@gradient(ops.Sin)
def sin(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad * ops.Cos.of(op.arg())]


@gradient(ops.Cos)
def cos(op: Elementwise, grad: SDVariable) -> Gradients:
    return [-grad * ops.Sin.of(op.arg())]


@gradient(ops.Tan)
def tan(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad * (1 + op.output * op.output)]


@gradient(ops.Asin)
def asin(op: Elementwise, grad: SDVariable) -> Gradients:
    x = op.arg()
    return [grad / ops.Sqrt.of((1 - x) * (1 + x))]


@gradient(ops.Acos)
def acos(op: Elementwise, grad: SDVariable) -> Gradients:
    x = op.arg()
    return [-grad / ops.Sqrt.of((1 - x) * (1 + x))]


@gradient(ops.Atan)
def atan(op: Elementwise, grad: SDVariable) -> Gradients:
    x = op.arg()
    return [grad / (1 + x * x)]


@gradient(ops.Atan2)
def atan2(op: Elementwise, grad: SDVariable) -> Gradients:
    y, x = op.inputs
    # Scaled, so that the squares neither overflow nor vanish. The slope at the origin is 0.
    largest = StopGradient.of(Maximum.of(abs(x), abs(y)))
    scale = gate(largest.eq(0), 1, largest)
    x, y = x / scale, y / scale
    share = grad / scale / gate(largest.eq(0), 1, x * x + y * y)
    return [share * x, -share * y]


@gradient(ops.Sinh)
def sinh(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad * ops.Cosh.of(op.arg())]


@gradient(ops.Cosh)
def cosh(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad * ops.Sinh.of(op.arg())]


@gradient(ops.Tanh)
def tanh(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad * (1 - op.output * op.output)]


@gradient(ops.Asinh)
def asinh(op: Elementwise, grad: SDVariable) -> Gradients:
    # cosh(asinh(x)) is sqrt(x**2 + 1), without the square that would overflow.
    return [grad / ops.Cosh.of(op.output)]


@gradient(ops.Acosh)
def acosh(op: Elementwise, grad: SDVariable) -> Gradients:
    x = op.arg()
    return [grad / (ops.Sqrt.of(x - 1) * ops.Sqrt.of(x + 1))]


@gradient(ops.Atanh)
def atanh(op: Elementwise, grad: SDVariable) -> Gradients:
    x = op.arg()
    return [grad / ((1 - x) * (1 + x))]


@gradient(ops.Erf, ops.Erfc)
def erf(op: Elementwise, grad: SDVariable) -> Gradients:
    x = op.arg()
    factor = (2 if type(op) is ops.Erf else -2) / math.sqrt(math.pi)
    return [grad * (factor * ops.Exp.of(-x * x))]


@gradient(Relu)
def relu(op: Relu, grad: SDVariable) -> Gradients:
    return [gate(op.arg() <= 0, 0, grad)]


@gradient(Sigmoid)
def sigmoid(op: Sigmoid, grad: SDVariable) -> Gradients:
    # 1 - sigmoid(x) would round to 0 for large x, and a logarithm downstream would magnify that.
    return [grad * (op.output * Sigmoid.of(-op.arg()))]
