"""Losses written by hand, at the points where a probability has rounded to 0 or 1."""

import math
import operator
from functools import reduce

import numpy as np

from symgraph.core.dtypes import is_floating
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.activations import LogSigmoid, Softplus
from symgraph.ops.composites.losses import CrossEntropy, ReduceLoss, WeightedLog
from symgraph.ops.composites.paired_losses import SigmoidCrossEntropy
from symgraph.ops.composites.softmax import LogSoftmax, Softmax
from symgraph.ops.primitives.arithmetic import Add, Divide, Multiply, Negative, Power, Subtract
from symgraph.ops.primitives.elementwise import Cast, Where, gate
from symgraph.ops.primitives.functions import Exp, Expm1, Log, Log1p, Sigmoid, Sqrt
from symgraph.ops.primitives.logic import IsFinite, IsInfinite
from symgraph.ops.primitives.products import MatMul
from symgraph.ops.primitives.reductions import Sum
from symgraph.ops.primitives.sources import Scalar
from symgraph.ops.primitives.views import StopGradient
from symgraph.transforms.stabilise.logarithms import MOVES
from symgraph.transforms.stabilise.matching import Matcher

_DEPTH = 8  # keeps each search short
_SAME_VALUES = (*MOVES, Cast)


def weighted_logarithms(op: Multiply | MatMul, match: Matcher) -> SDVariable | None:
    """A class of weight 0 adds nothing to an entropy, a cross-entropy or a divergence.

    The logarithms are looked at, but not bypassed: the replacement still reads them.
    """
    if type(op) is MatMul and op.output.ndim:
        return None
    for logs, weights in (op.inputs, op.inputs[::-1]):
        terms = _logarithms(logs, match, _DEPTH)
        if not terms or type(match.peek(weights)) is Scalar:
            continue
        sources = [_source(term, match) for term in terms]
        if len(terms) == 1 and type(sources[0]) is LogSoftmax:
            is_void = IsInfinite.of(logs)
        else:
            parts = (part for term in terms for part in _parts(term, match))
            is_void = reduce(operator.and_, parts, ~IsFinite.of(logs))
        is_dropped = weights.eq(0) & is_void
        is_masked = any(type(source) is LogSoftmax for source in sources)
        if is_masked or type(_source(weights, match)) in (Exp, Softmax, Sigmoid):
            product = gate(is_dropped, 0, logs) * weights
        else:
            product = WeightedLog.of(weights, logs, is_dropped)
        return product.sum() if type(op) is MatMul else product
    return None


def _source(x: SDVariable, match: Matcher) -> DynamicCustomOp | None:
    """The op that computes the elements of `x`, wherever they have moved since."""
    op = match.peek(x)
    for _ in range(_DEPTH):
        if op is None or not isinstance(op, _SAME_VALUES):
            break
        op = match.peek(op.arg())
    return op


def _logarithms(x: SDVariable, match: Matcher, depth: int) -> list[SDVariable]:
    """The logarithms that `x` is a sum or difference of, or nothing."""
    op = match.peek(x)
    if op is None or not depth:
        return []
    if type(_source(x, match)) in (Log, Log1p, LogSoftmax):
        return [x]
    terms = [v for v in op.inputs if type(match.peek(v)) is not Scalar]
    is_scaled = type(op) is Multiply or (type(op) is Divide and terms and terms[0] is op.arg())
    if type(op) not in (Add, Subtract, Negative, Cast) and not (is_scaled and len(terms) == 1):
        return []
    found: list[SDVariable] = []
    for term in terms:
        if not (inner := _logarithms(term, match, depth // len(terms) - (len(terms) == 1))):
            return []
        found += inner
    return found


def _parts(term: SDVariable, match: Matcher) -> list[SDVariable]:
    """Conditions under which a logarithm is finite, or not so only because of a zero."""
    op = match.peek(term)
    ratio = match.peek(op.arg()) if type(op) is Log else None
    if type(ratio) is Divide:
        return [(side >= 0) & (side < math.inf) for side in ratio.inputs]
    return [term < math.inf]


def power_of_saturated(op: Power | Sqrt, match: Matcher) -> SDVariable | None:
    """A root of a probability that has rounded to 0, as in the focal loss.

    Its slope there is infinite only through that rounding; by the logits, it is all but 0.
    """
    base, *others = op.inputs
    exponent = others and match.peek(others[0])
    is_whole = type(exponent) is Scalar and exponent.value in range(2**16)
    if is_whole or not is_floating(base.dtype) or not _is_probability(base, match, _DEPTH):
        return None
    is_saturated = base < float(np.finfo(base.dtype).tiny)
    return op.copy([gate(is_saturated, StopGradient.of(base), base), *others]).outputVariable()


def _is_probability(x: SDVariable, match: Matcher, depth: int, is_mixed: bool = False) -> bool:
    """Whether `x` reaches 0 or 1 only by rounding. `is_mixed` admits sums weighted by labels."""
    op = _source(x, match)
    if op is None or not depth or type(op) in (Sigmoid, Softmax):
        return op is not None and depth > 0

    def test(part: SDVariable) -> bool:
        return _is_probability(part, match, depth - 1, is_mixed)

    if type(op) is Exp:
        return _is_log_probability(op.arg(), match)
    if type(op) is Subtract and type(left := match.peek(op.arg())) is Scalar:
        right = match.peek(op.arg(1))
        if left.value == 0 and type(right) is Expm1:  # how `1 - exp(x)` was stabilised
            return _is_log_probability(right.arg(), match)
        return left.value == 1 and _is_probability(op.arg(1), match, depth - 1, is_mixed=True)
    if type(op) is Where:
        return all(map(test, op.inputs[1:]))
    if type(op) is Multiply:
        return is_mixed and any(map(test, op.inputs))
    return is_mixed and type(op) in (Add, Sum) and all(map(test, op.inputs))


def _is_log_probability(x: SDVariable, match: Matcher) -> bool:
    """Whether `x` is a log-softmax or a cross-entropy, up to its sign, picked or summed."""
    pending = [x]
    for _ in range(2 * _DEPTH):
        op = _source(pending.pop(), match) if pending else None
        if isinstance(op, (LogSoftmax, LogSigmoid, Softplus, CrossEntropy, SigmoidCrossEntropy)):
            return True
        if isinstance(op, (Negative, Subtract, Sum, Multiply, Where, ReduceLoss)):
            pending += op.inputs
    return False
