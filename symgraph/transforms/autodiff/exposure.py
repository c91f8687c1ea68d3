"""Which masks a variable's cotangent needs, given the ops that it has yet to pass.

Masks cost most at products. A gate such as `relu` never leaves out a NaN, so its mask is carried
through a product only towards an op that can turn finite numbers into an infinite value or slope.
"""

import enum
from collections.abc import Sequence
from functools import cache

from symgraph.core.control_flow import ControlFlow
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.composites.functions import Beta, CubeRoot, Gamma, InverseErf, InverseErfc
from symgraph.ops.composites.losses import WeightedLog, WeightedLosses
from symgraph.ops.composites.matrix_functions import MatrixFunction
from symgraph.ops.composites.moments import Mean
from symgraph.ops.composites.normalization import Normalization
from symgraph.ops.composites.rolling import Roll
from symgraph.ops.primitives import arithmetic, functions, reductions, views
from symgraph.ops.primitives.beta import BetaLn, PolygammaDifference
from symgraph.ops.primitives.elementwise import Cast, Where
from symgraph.ops.primitives.functions import LogGamma, Polygamma, Relu
from symgraph.ops.primitives.indexing import ScatterAlong, ScatterMax, ScatterMin, TakeAlong
from symgraph.ops.primitives.linear_algebra import MatrixOp, TriangularSolve
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.scans import CumSum, Cumulative, LogCumSumExp
from symgraph.ops.primitives.sources import literal_value
from symgraph.ops.primitives.special import Ndtri, XLogY
from symgraph.ops.primitives.windows import Overlap, Windows


class Exposure(enum.IntEnum):
    NONE = 0
    """Zeros stay zeros all the way back, so no mask is needed."""
    PRODUCT = 1
    """A product comes next, so only the guard is needed."""
    ELEMENTWISE = 2
    SINGULAR = 3


_NONE, _SINGULAR_EXPOSURE = Exposure.NONE, Exposure.SINGULAR  # looking up a member is slow
_KEEP_ZEROS = (
    *(views.View, views.Pad, views.Concat, Overlap, TakeAlong, ScatterAlong, ScatterMax),
    *(arithmetic.Add, arithmetic.Subtract, arithmetic.Negative, arithmetic.Maximum),
    *(reductions.Sum, Mean, reductions.Unbroadcast, reductions.Max, reductions.Min),
    *(arithmetic.Minimum, ScatterMin, Cast, Where, Relu, ByMode, CumSum, Roll),
)
_PRODUCTS = (MatMul, Contract, Normalization, ControlFlow)
_SINGULAR = (
    *(XLogY, Ndtri, BetaLn, PolygammaDifference),
    *(functions.Exp, functions.Expm1, functions.Sinh, functions.Cosh, functions.Log1p),
    *(functions.Asin, functions.Acos, functions.Acosh, functions.Atanh),
    *(LogGamma, Polygamma, MatrixOp, MatrixFunction, Gamma, Beta, InverseErf, InverseErfc),
)
_SINGULAR_AT_ZERO: dict[type, int] = {
    functions.Sqrt: 0,
    functions.Log: 0,
    functions.Log2: 0,
    functions.Log10: 0,
    CubeRoot: 0,
    arithmetic.Power: 0,
    arithmetic.Divide: 1,
}
SELECTING = (
    *(XLogY, LogCumSumExp),
    *(Where, Relu, WeightedLog, views.Slice, TakeAlong, Windows, ScatterMax, ScatterMin),
    *(arithmetic.Maximum, arithmetic.Minimum, reductions.Max, reductions.Min),
    *(WeightedLosses, TriangularSolve),
)


def may_select(op: DynamicCustomOp) -> bool:
    """Whether the op can leave elements of an input out, so that its gradient starts a mask."""
    is_exclusive = isinstance(op, Cumulative) and op.exclusive
    return isinstance(op, SELECTING) or is_exclusive or not op.is_built_in


def may_start_mask(kind: type[DynamicCustomOp]) -> bool:
    return issubclass(kind, (*SELECTING, Cumulative, ControlFlow, ByMode)) or not kind.is_built_in


def exposure_after(op: DynamicCustomOp, exposures: Sequence[Exposure | None]) -> Exposure:
    """That of the op's outputs, from those of its inputs; None marks one that gets no gradient."""
    kind: type = type(op)
    before = max([_NONE, *filter(None, exposures)])
    if before is _SINGULAR_EXPOSURE or (level := _exposure_of(kind)) is None:
        return before
    if (position := _SINGULAR_AT_ZERO.get(kind)) is not None:
        is_polynomial = type(op) is arithmetic.Power and _number(op.arg(1)) >= 1
        is_safe = is_polynomial or exposures[position] is None or _has_epsilon(op.arg(position).op)
        return Exposure.ELEMENTWISE if is_safe else Exposure.SINGULAR
    return Exposure.SINGULAR if op.bodies and is_singular(op) else level


@cache
def _exposure_of(kind: type[DynamicCustomOp]) -> Exposure | None:
    """What an op of this class exposes its inputs to; None if it keeps zeros."""
    if issubclass(kind, _KEEP_ZEROS):
        return None
    if issubclass(kind, _SINGULAR) or kind in _SINGULAR_AT_ZERO or not kind.is_built_in:
        return Exposure.SINGULAR
    return Exposure.PRODUCT if issubclass(kind, _PRODUCTS) else Exposure.ELEMENTWISE


def is_singular(op: DynamicCustomOp) -> bool:
    kinds: set[type] = {type(op), *(type(inner) for body in op.bodies for inner in body.ops())}
    return Exposure.SINGULAR in map(_exposure_of, kinds)


def _number(variable: SDVariable) -> float:
    """The value of a fixed scalar, and 0 for anything else."""
    if variable.variable_type is VariableType.CONSTANT and not variable.ndim:
        return float(variable.value)
    return literal_value(variable.op) or 0


def _has_epsilon(op: DynamicCustomOp | None) -> bool:
    """Whether `op` is a sum with a positive number, or its root, as in a normalisation."""
    if type(op) is functions.Sqrt:
        op = op.arg().op
    return type(op) is arithmetic.Add and any(_number(term) > 0 for term in op.inputs)
