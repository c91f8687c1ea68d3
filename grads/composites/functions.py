"""Gradients of the named functions, as a table of derivatives has them."""

import math

from symgraph.core.dtypes import FLOAT64
from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites import functions as ops
from symgraph.ops.composites.elementwise import Exceptional
from symgraph.ops.expressions.widening import widened
from symgraph.ops.primitives.beta import PolygammaDifference
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.functions import Exp, Polygamma, Sigmoid


@gradient(ops.CubeRoot)
def cube_root(op: ops.CubeRoot, grad: SDVariable) -> Gradients:
    return [grad / (3 * op.output * op.output)]


@gradient(ops.Hypot)
def hypot(op: ops.Hypot, grad: SDVariable) -> Gradients:
    """At the origin, where it has a kink, the slope is taken as 0."""
    is_origin = Exceptional.of(op.output.eq(0))
    return [grad * gate(is_origin, 0, side / op.output) for side in op.inputs]


@gradient(ops.LogAddExp)
def log_add_exp(op: ops.LogAddExp, grad: SDVariable) -> Gradients:
    """Where both terms are masked with -inf, neither gets a share, as in a softmax."""
    _, (x, y) = widened(*op.inputs)
    is_masked = Exceptional.of(op.output.eq(-math.inf))
    return [grad * Sigmoid.of(gate(is_masked, -math.inf, gap)) for gap in (x - y, y - x)]


@gradient(ops.Gamma)
def gamma(op: ops.Gamma, grad: SDVariable) -> Gradients:
    return [grad * (op.output * Polygamma.of(op.arg(), 0))]


@gradient(ops.Beta)
def beta(op: ops.Beta, grad: SDVariable) -> Gradients:
    (a, b), share = op.inputs, -grad * op.output
    return [share * PolygammaDifference.of(a, b), share * PolygammaDifference.of(b, a)]


@gradient(ops.Ndtr)
def ndtr(op: ops.Ndtr, grad: SDVariable) -> Gradients:
    _, [x] = widened(op.arg())
    return [grad * (Exp.of(-x * x / 2) / math.sqrt(2 * math.pi))]


@gradient(ops.InverseErf, ops.InverseErfc)
def inverse_erf(op: ops.InverseErf | ops.InverseErfc, grad: SDVariable) -> Gradients:
    # The exponential magnifies the rounding of the result by its square.
    y = op.copy([cast(op.arg(), FLOAT64)]).outputVariable()
    factor = math.sqrt(math.pi) / (2 if type(op) is ops.InverseErf else -2)
    return [grad * (factor * Exp.of(y * y))]
