"""Formulas that overflow or cancel, replaced by equal ones that do not.

These run before differentiation as well as before execution, so gradients gain too. Several add
0 to a result: that turns -0 into the +0 which the written formula gives.
"""

import math
from collections.abc import Callable, Collection, Container
from functools import partial

import numpy as np

from symgraph.core.dtypes import is_floating
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Program
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.activations import Softplus
from symgraph.ops.composites.functions import Hypot, exact_if_whole
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.composites.moments import Moments, Norm2
from symgraph.ops.composites.normalization import BatchNorm, TrainingBatchNorm
from symgraph.ops.composites.softmax import LogSoftmax, LogSumExp, Softmax
from symgraph.ops.primitives.arithmetic import (
    Abs,
    Add,
    Divide,
    Multiply,
    Negative,
    Power,
    Square,
    Subtract,
)
from symgraph.ops.primitives.elementwise import Cast, cast, gate
from symgraph.ops.primitives.functions import (
    Exp,
    Expm1,
    Log,
    Log1p,
    Log2,
    Log10,
    Sigmoid,
    Sqrt,
    Tanh,
)
from symgraph.ops.primitives.linear_algebra import Eigh
from symgraph.ops.primitives.logic import IsInfinite
from symgraph.ops.primitives.products import MatMul
from symgraph.ops.primitives.reductions import Max, OverAxes, Sum
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.special import XLogY
from symgraph.ops.primitives.views import Reshape
from symgraph.transforms.stabilise import norms, probabilities, rows, spectral
from symgraph.transforms.stabilise.logarithms import LogarithmSearch
from symgraph.transforms.stabilise.matching import Matcher, Rewrite, Rewriter, Rule

_RULES: list[Rule] = []


def stabilise(
    graph: Graph,
    program: Program,
    only: Container[int] | None = None,
    protected: Container[int] = (),
) -> tuple[Program, set[int]]:
    """The stabler program, and the values that its new formulas skip.

    `only` limits the values that may be rewritten. No formula skips a `protected` one.
    """
    rewriter = Rewriter(graph, program, _RULES, only, protected)
    return rewriter.run() if rewriter.rewrites else program, rewriter.bypassed - {-1}


def stabilises(
    *kinds: type[DynamicCustomOp], needs: Collection[type[DynamicCustomOp]] = ()
) -> Callable[[Rewrite], None]:
    """A decorator that adds a rule. `needs` spares the commonest ops a search that must fail."""
    return lambda rewrite: _RULES.append(Rule(rewrite, kinds, needs))


@stabilises(Log)
def log_of_exponentials(op: Log, match: Matcher) -> SDVariable | None:
    return LogarithmSearch(match).stable(op.arg(), op.output.dtype)


@stabilises(XLogY)
def weighted_log_of_exponentials(op: XLogY, match: Matcher) -> SDVariable | None:
    weights, y = op.inputs
    if (logs := LogarithmSearch(match).stable(y, op.output.dtype)) is None:
        return None
    return gate(weights.eq(0) & IsInfinite.of(logs), 0, logs) * weights


@stabilises(Log2, Log10)
def other_log_of_exponentials(op: Log2 | Log10, match: Matcher) -> SDVariable | None:
    natural = LogarithmSearch(match).stable(op.arg(), op.output.dtype)
    base = 2 if type(op) is Log2 else 10
    return None if natural is None else exact_if_whole(natural / math.log(base))


@stabilises(Log, Log1p)
def log_of_tanh_slope(op: Log | Log1p, match: Matcher) -> SDVariable | None:
    """`log(1 - tanh(z)**2)`, which is -inf as soon as the tanh rounds to 1."""
    minus = match.producer(op.arg(), Subtract if type(op) is Log else Negative)
    if minus is None or (type(op) is Log and not match.is_literal(minus.arg(0), 1)):
        return None
    base = norms.squared(match.producer(minus.inputs[-1], Square, Multiply, Power), match)
    if (z := match.argument(base, Tanh)) is None:
        return None
    size = abs(z := cast(z, op.output.dtype))
    far = 2 * (math.log(2) - size - Softplus.of(-2 * size))
    return gate(size < 1, Log1p.of(0 - Square.of(Tanh.of(z))), far)


@stabilises(Log)
def log_near_one(op: Log, match: Matcher) -> SDVariable | None:
    dtype = op.output.dtype
    if op.arg().dtype != dtype:
        return None
    if (x := match.beside(match.producer(op.arg(), Add), 1)) is not None:
        return Log1p.of(cast(x, dtype) + 0)
    if (difference := match.producer(op.arg(), Subtract)) and match.is_literal(
        difference.arg(0), 1
    ):
        return Log1p.of(0 - cast(difference.arg(1), dtype))
    return None


@stabilises(Log1p)
def log1p_of_exponentials(op: Log1p, match: Matcher) -> SDVariable | None:
    if (z := match.argument(op.arg(), Exp)) is not None:
        return Softplus.of(z)
    if (negated := match.producer(op.arg(), Negative)) is None:
        return None
    conversion = match.producer(p := negated.arg(), Cast)
    z = match.argument(conversion.arg() if conversion and is_floating(p.dtype) else p, Sigmoid)
    return None if z is None else -Softplus.of(cast(z, np.result_type(z.dtype, op.output.dtype)))


@stabilises(Subtract, needs=[Exp, Sigmoid])
def difference_from_one(op: Subtract, match: Matcher) -> SDVariable | None:
    left, right = op.inputs
    if match.is_literal(right, 1) and (z := match.argument(left, Exp)) is not None:
        return Expm1.of(z) + 0
    if match.is_literal(left, 1):
        if (z := match.argument(right, Exp)) is not None:
            return 0 - Expm1.of(z)
        if (z := match.argument(right, Sigmoid)) is not None:
            return Sigmoid.of(-z)
    return None


@stabilises(Add, needs=[Exp])
def exponential_plus_minus_one(op: Add, match: Matcher) -> SDVariable | None:
    z = match.argument(match.beside(op, -1), Exp)
    return None if z is None else Expm1.of(z) + 0


def _with_factor(
    x: SDVariable, z: SDVariable, build: Callable[[], SDVariable], match: Matcher, depth: int = 4
) -> SDVariable | None:
    """`x` with `build()` in place of its factor `exp(z)`, or None if it has no such factor."""
    known = len(match.opened)
    if (own := match.argument(x, Exp)) is not None and match.same(own, z):
        return build()
    if depth and (op := match.producer(x, Multiply, Divide, Negative)):
        for position in range(1 + (type(op) is Multiply)):
            if (new := _with_factor(op.arg(position), z, build, match, depth - 1)) is not None:
                inputs = [new if i == position else given for i, given in enumerate(op.inputs)]
                return op.copy(inputs).outputVariable()
    del match.opened[known:]
    return None


@stabilises(Divide, needs=[Exp])
def spelled_out_sigmoid(op: Divide, match: Matcher) -> SDVariable | None:
    """`a / (1 + exp(z))`, whose gradient is inf / inf for large z."""
    z = match.argument(match.beside(match.producer(op.arg(1), Add), 1), Exp)
    if z is None:
        return None
    if (scaled := _with_factor(op.arg(0), z, partial(Sigmoid.of, z), match)) is not None:
        return scaled
    return Sigmoid.of(-z) if match.is_literal(op.arg(0), 1) else op.arg(0) * Sigmoid.of(-z)


def _row_reduction(
    variable: SDVariable, kind: type[OverAxes], match: Matcher
) -> tuple[OverAxes, int, bool] | None:
    """A reduction that broadcasts back over its own input, with softmax's axis and flatten."""
    restored = match.producer(variable, Reshape)
    op = match.producer(restored.arg() if restored else variable, kind)
    if op is None or not op.axes:
        return None
    rank = op.arg().ndim
    if (1,) * (rank - variable.ndim) + variable.shape != op.kept_shape(op.arg().shape):
        return None
    if len(op.axes) > 1 and op.axes != tuple(range(op.axes[0], rank)):
        return None
    return op, op.axes[0], len(op.axes) > 1


@stabilises(Divide, needs=[Exp])
def spelled_out_softmax(op: Divide, match: Matcher) -> SDVariable | None:
    if not (row := _row_reduction(op.arg(1), Sum, match)):
        return None
    total, axis, flatten = row
    if (z := match.argument(total.arg(), Exp)) is None or 0 in z.shape:
        return None

    def softmax() -> SDVariable:
        return Softmax.of(_unshifted(z, total.axes, match), axis, flatten=flatten)

    return _with_factor(op.arg(0), z, softmax, match)


def _unshifted(z: SDVariable, axes: tuple[int, ...], match: Matcher) -> SDVariable:
    """`x`, if `z` is `x - max(x)`: softmax shifts by itself, and copes with a fully masked row."""
    difference = match.producer(z, Subtract)
    row = difference and _row_reduction(difference.arg(1), Max, match)
    if difference and row and row[0].axes == axes and match.same(difference.arg(), row[0].arg()):
        return difference.arg()
    return z


@stabilises(Subtract, needs=[LogSumExp, Log])
def spelled_out_log_softmax(op: Subtract, match: Matcher) -> SDVariable | None:
    row = _row_reduction(op.arg(1), LogSumExp, match)
    if row is None or not match.same(op.arg(0), row[0].arg()):
        return None
    return LogSoftmax.of(op.arg(0), row[1], flatten=row[2])


stabilises(*spectral.SUMS, needs=[Eigh])(spectral.function_of_matrix)
stabilises(Sqrt, Power)(norms.spelled_out_norm)
stabilises(Sqrt, Power)(norms.standard_deviation)
stabilises(Square, Multiply, Power, needs=[Norm2, Hypot, Abs, Sqrt, Power])(norms.squared_norm)
stabilises(Multiply, MatMul, needs=[Log, Log1p, LogSoftmax, LogSumExp])(
    probabilities.weighted_logarithms
)
stabilises(Sqrt, Power)(probabilities.power_of_saturated)
stabilises(Gather, needs=[Arange])(rows.gather_within_rows)


@stabilises(BatchNorm)
def batch_norm_with_own_moments(op: BatchNorm, match: Matcher) -> SDVariable | None:
    """Avoids rounding the mean to the data's precision before it is subtracted."""
    x, mean, variance, *affine = op.inputs
    moments = match.producer(mean, Moments)
    if moments is None or match.producer(variance, Moments) is not moments:
        return None
    is_own = match.same(moments.arg(), x) and moments.axes == op.other_axes
    if not is_own or not (
        match.same(mean, moments.outputs[0]) and match.same(variance, moments.outputs[1])
    ):
        return None
    gamma, beta = affine[0] if op.has_gamma else None, affine[-1] if op.has_beta else None
    return TrainingBatchNorm.of(x, gamma, beta, epsilon=op.epsilon, axis=op.axes)
