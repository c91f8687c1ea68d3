"""Gradients of the functions of one variable, and of `atan2`."""

import math
from collections.abc import Callable

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.elementwise import Exceptional
from symgraph.ops.primitives import functions as ops
from symgraph.ops.primitives.arithmetic import Abs, Maximum, Negative, Sign, Square
from symgraph.ops.primitives.elementwise import Elementwise, gate
from symgraph.ops.primitives.views import StopGradient

# The gradient of `y = f(x)` by `x`, given that by `y`.
_RULES: dict[type[Elementwise], Callable[[SDVariable, SDVariable, SDVariable], SDVariable]] = {
    Negative: lambda grad, x, y: -grad,
    Abs: lambda grad, x, y: grad * Sign.of(x),
    Square: lambda grad, x, y: grad * (2 * x),
    ops.Sqrt: lambda grad, x, y: grad / (2 * y),
    ops.Exp: lambda grad, x, y: grad * y,
    ops.Expm1: lambda grad, x, y: grad * ops.Exp.of(x),
    ops.Log: lambda grad, x, y: grad / x,
    ops.Log2: lambda grad, x, y: grad / x / math.log(2),
    ops.Log10: lambda grad, x, y: grad / x / math.log(10),
    ops.Log1p: lambda grad, x, y: grad / (1 + x),
    ops.Sin: lambda grad, x, y: grad * ops.Cos.of(x),
    ops.Cos: lambda grad, x, y: -grad * ops.Sin.of(x),
    ops.Tan: lambda grad, x, y: grad * (1 + y * y),
    ops.Asin: lambda grad, x, y: grad / ops.Sqrt.of((1 - x) * (1 + x)),
    ops.Acos: lambda grad, x, y: -grad / ops.Sqrt.of((1 - x) * (1 + x)),
    ops.Atan: lambda grad, x, y: grad / (1 + x * x),
    ops.Sinh: lambda grad, x, y: grad * ops.Cosh.of(x),
    ops.Cosh: lambda grad, x, y: grad * ops.Sinh.of(x),
    ops.Tanh: lambda grad, x, y: grad * (1 - y * y),
    # cosh(asinh(x)) is sqrt(x**2 + 1), without the square that would overflow.
    ops.Asinh: lambda grad, x, y: grad / ops.Cosh.of(y),
    ops.Acosh: lambda grad, x, y: grad / (ops.Sqrt.of(x - 1) * ops.Sqrt.of(x + 1)),
    ops.Atanh: lambda grad, x, y: grad / ((1 - x) * (1 + x)),
    ops.Relu: lambda grad, x, y: gate(x <= 0, 0, grad),
    # 1 - sigmoid(x) would round to 0 for large x, and a logarithm downstream would magnify that.
    ops.Sigmoid: lambda grad, x, y: grad * (y * ops.Sigmoid.of(-x)),
    ops.LogGamma: lambda grad, x, y: grad * ops.Polygamma.of(x, 0),
}


@gradient(*_RULES)
def of_one_variable(op: Elementwise, grad: SDVariable) -> Gradients:
    return [_RULES[type(op)](grad, op.arg(), op.output)]


@gradient(ops.Atan2)
def atan2(op: Elementwise, grad: SDVariable) -> Gradients:
    y, x = op.inputs
    # Scaled, so that the squares neither overflow nor vanish. The slope at the origin is 0.
    largest = StopGradient.of(Maximum.of(abs(x), abs(y)))
    is_origin = Exceptional.of(largest.eq(0))
    scale = gate(Exceptional.of(largest.neq(0)), largest, 1)
    x, y = x / scale, y / scale
    share = grad / scale / gate(is_origin, 1, x * x + y * y)
    return [share * x, -share * y]


@gradient(ops.Erf, ops.Erfc)
def erf(op: Elementwise, grad: SDVariable) -> Gradients:
    x = op.arg()
    factor = (2 if type(op) is ops.Erf else -2) / math.sqrt(math.pi)
    return [grad * (factor * ops.Exp.of(-x * x))]


@gradient(ops.Polygamma)
def polygamma(op: ops.Polygamma, grad: SDVariable) -> Gradients:
    return [grad * ops.Polygamma.of(op.arg(), op.order + 1)]
