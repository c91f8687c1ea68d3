"""Gradients of arithmetic, rounding and choosing."""

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.elementwise import Exceptional
from symgraph.ops.primitives import arithmetic as ops
from symgraph.ops.primitives.base import Primitive
from symgraph.ops.primitives.elementwise import Elementwise, Where, cast, gate
from symgraph.ops.primitives.functions import Log
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.sources import literal_value
from symgraph.ops.primitives.views import StopGradient, full_like


@gradient(ops.Add)
def add(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad, grad]


@gradient(ops.Subtract)
def subtract(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad, -grad]


@gradient(ops.Multiply)
def multiply(op: Elementwise, grad: SDVariable) -> Gradients:
    x, y = op.inputs
    return [grad * y, grad * x]


@gradient(ops.Divide)
def divide(op: Elementwise, grad: SDVariable) -> Gradients:
    # Not -grad * x / y**2, whose square overflows long before the result does.
    share = grad / op.arg(1)
    return [share, -share * op.output]


@gradient(ops.Remainder)
def remainder(op: Elementwise, grad: SDVariable) -> Gradients:
    x, y = op.inputs
    return [grad, -grad * (x // y)]


@gradient(ops.Power)
def power(op: Elementwise, grad: SDVariable) -> Gradients:
    x, y = (cast(variable, op.output.dtype) for variable in op.inputs)
    exponent = literal_value(op.arg(1).op)
    if exponent is not None:
        lowered = x if exponent == 2 else x ** (exponent - 1)
        return [None if exponent == 0 else grad * (exponent * lowered), None]
    # At x = 0 both formulas give 0 * inf where the slope is 0. The guards touch no other point,
    # so that higher derivatives stay right.
    at_zero = x.eq(0)
    by_base = y * x ** gate(Exceptional.of(at_zero & y.eq(0)), 1, y - 1)
    by_exponent = op.output * Log.of(gate(Exceptional.of(at_zero & (y >= 0)), 1, x))
    return [grad * by_base, grad * by_exponent]


@gradient(ops.Maximum, ops.Minimum)
def extreme(op: Elementwise, grad: SDVariable) -> Gradients:
    """A tie shares the gradient equally."""
    x, y = op.inputs
    loses, wins = (x < y, x > y) if type(op) is ops.Maximum else (x > y, x < y)
    shared = gate(x.eq(y), grad * 0.5, grad)
    return [gate(loses, 0, shared), gate(wins, 0, shared)]


@gradient(ops.Sign, ops.Floor, ops.Ceil, ops.Round, ops.FloorDivide, StopGradient)
def piecewise_constant(op: Primitive, grad: SDVariable) -> Gradients:
    return [None] * len(op.inputs)


@gradient(ops.TruncatedRemainder)
def truncated_remainder(op: Elementwise, grad: SDVariable) -> Gradients:
    x, y = op.inputs
    return [grad, -grad * ops.Round.of((x - op.output) / y)]


@gradient(Where)
def where(op: Where, grad: SDVariable) -> Gradients:
    condition, choose = op.arg(0), gate if op.is_gate else Where.of
    return [None, choose(condition, grad, 0), choose(condition, 0, grad)]


@gradient(ByMode)
def by_mode(op: ByMode, grad: SDVariable) -> Gradients:
    """Each input gets the gradient in its own mode, and zeros in the other."""
    zeros = full_like(grad, 0)
    return [ByMode.of(grad, zeros), ByMode.of(zeros, grad)]
