"""The logarithm of the beta function and its derivatives, by the op's formulas in float64."""

from symgraph.compiler.llvm.math.floats import replaced
from symgraph.compiler.llvm.math.gamma import lgamma, polygamma
from symgraph.compiler.llvm.math.logarithm import log, log1p
from symgraph.compiler.llvm.values import FLOAT64, Value
from symgraph.ops.primitives import beta

_TOOLS = beta.Toolkit(
    Value.select, replaced, lambda x: x.intrinsic("floor"), log, log1p, lgamma, polygamma
)


def betaln(a: Value, b: Value) -> Value:
    result: Value = beta.log_beta(a.convert(FLOAT64), b.convert(FLOAT64), _TOOLS)
    return result.convert(a.type)


def polygamma_difference(x: Value, step: Value, order: int) -> Value:
    operands = x.convert(FLOAT64), step.convert(FLOAT64)
    result: Value = beta.polygamma_difference(*operands, order, _TOOLS)
    return result.convert(x.type)
