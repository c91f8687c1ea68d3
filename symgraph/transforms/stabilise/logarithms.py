"""The logarithm of exponentials or of products, computed without forming them."""

import math

import numpy as np

from symgraph.core.dtypes import DType, accumulator, is_floating
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Shape
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.activations import Softplus
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.composites.moments import Mean
from symgraph.ops.composites.rolling import Roll
from symgraph.ops.composites.softmax import LogSoftmax, LogSumExp, Softmax
from symgraph.ops.primitives.arithmetic import (
    Abs,
    Add,
    Divide,
    Multiply,
    Negative,
    Power,
    Sign,
    Square,
)
from symgraph.ops.primitives.elementwise import Cast, Where, cast, gate
from symgraph.ops.primitives.functions import Exp, Log, Sigmoid, Sqrt
from symgraph.ops.primitives.indexing import TakeAlong
from symgraph.ops.primitives.linear_algebra import Determinant, SignedLogDeterminant
from symgraph.ops.primitives.logic import Greater, IsFinite, Less
from symgraph.ops.primitives.products import MatMul
from symgraph.ops.primitives.reductions import OverAxes, Prod, Sum, largest
from symgraph.ops.primitives.sources import scalar_like
from symgraph.ops.primitives.views import (
    BroadcastTo,
    Concat,
    Identity,
    Permute,
    Reshape,
    Slice,
    StopGradient,
    broadcast_to,
    full_like,
    reshape,
)
from symgraph.transforms.stabilise.matching import Matcher

MOVES = (Reshape, Permute, Slice, Identity, BroadcastTo, Gather, TakeAlong, Roll)
_EXPONENTS: dict[type[DynamicCustomOp], float] = {Abs: 1, Negative: 1, Sqrt: 0.5, Square: 2}
_MOST_STEPS = 64  # keeps the search linear in the graph
_SMALL_LOGARITHM = -30  # above it, a probability is far from underflow in float32


class LogarithmSearch:
    """Moves one logarithm towards the inputs, until it meets an exponential."""

    def __init__(self, match: Matcher) -> None:
        self.match, self.steps = match, 0

    def stable(self, x: SDVariable, dtype: DType) -> SDVariable | None:
        """`log(x)` in `dtype` or wider, or None if there is nothing better than the plain one."""
        self.steps += 1
        if self.steps > _MOST_STEPS or not is_floating(x.dtype):
            return None
        match, dtype = self.match, np.result_type(dtype, x.dtype)
        if softmax := match.producer(x, Softmax):
            return LogSoftmax.of(cast(softmax.arg(), dtype), softmax.axis, flatten=softmax.flatten)
        if (z := match.argument(x, Sigmoid)) is not None:
            return 0 - Softplus.of(-cast(z, dtype))
        if (z := match.argument(x, Exp)) is not None:
            return cast(z, dtype) + 0
        if conversion := match.producer(x, Cast):
            return self.stable(conversion.arg(), dtype)
        if move := match.producer(x, *MOVES):
            inner = self.stable(move.arg(), dtype)
            return None if inner is None else move.copy([inner, *move.inputs[1:]]).outputVariable()
        if choice := match.producer(x, Where, Concat):
            start = int(type(choice) is Where)
            logs = self._of_each(list(choice.inputs[start:]), dtype)
            return choice.copy([*choice.inputs[:start], *logs]).outputVariable() if logs else None
        if total := match.producer(x, Sum, Mean):
            return self._of_total(total, dtype)
        if contraction := match.producer(x, MatMul):
            return self._of_matrix_product(contraction, accumulator(dtype))
        if addition := match.producer(x, Add):
            return self._of_addition(addition, dtype)
        ratio = match.producer(x, Divide)
        if ratio and any(self._is_positive(side, Softmax, Sigmoid) for side in ratio.inputs):
            above, below = self._of_each(list(ratio.inputs), dtype) or (None, None)
            return None if above is None or below is None else above - below
        if product := self._signed(x, accumulator(dtype)):
            return product[1] + Log.of(StopGradient.of(product[0]))
        return None

    def _signed(self, x: SDVariable, dtype: DType) -> tuple[SDVariable, SDVariable] | None:
        """The sign and `log(abs(x))`, if `x` has a determinant or a long product as a factor."""
        self.steps += 1
        match, known = self.match, len(self.match.opened)
        op = match.producer(x, Determinant, Prod, Multiply, Divide, Power, *_EXPONENTS)
        if op is None or self.steps > _MOST_STEPS or not is_floating(x.dtype):
            del match.opened[known:]
            return None
        if type(op) is Determinant:
            sign, logarithm = SignedLogDeterminant(cast(op.arg(), dtype)).outputVariables()
            return sign, logarithm
        if isinstance(op, Prod):
            sign, logarithm = self._factor(op.arg(), dtype)
            return sign.prod(op.axes, op.keepdims), logarithm.sum(op.axes, op.keepdims)
        exponent = match.literal(op.arg(1)) if type(op) is Power else _EXPONENTS.get(type(op))
        if exponent and math.isfinite(exponent) and (base := self._signed(op.arg(), dtype)):
            return op.copy([base[0], *op.inputs[1:]]).outputVariable(), base[1] * exponent
        factors = op.inputs if type(op) in (Multiply, Divide) else ()
        found = [self._signed(factor, dtype) for factor in factors]
        if not any(found):
            del match.opened[known:]
            return None
        pairs = zip(found, op.inputs, strict=True)
        signs, logs = zip(*(own or self._factor(given, dtype) for own, given in pairs), strict=True)
        if type(op) is Multiply:
            return signs[0] * signs[1], logs[0] + logs[1]
        return signs[0] * gate(signs[1].eq(0), 1, signs[1]), logs[0] - logs[1]

    def _factor(self, x: SDVariable, dtype: DType) -> tuple[SDVariable, SDVariable]:
        if self._is_positive(x) and (logs := self.stable(x, dtype)) is not None:
            return full_like(logs, 1), logs
        x = cast(x, dtype)
        return Sign.of(x), Log.of(abs(x))

    def _of_each(self, parts: list[SDVariable], dtype: DType) -> list[SDVariable]:
        """The logarithms of all parts, if any of them has a stable one."""
        logs = [self.stable(part, dtype) for part in parts]
        if all(log is None for log in logs):
            return []
        pairs = zip(parts, logs, strict=True)
        return [Log.of(cast(part, dtype)) if log is None else log for part, log in pairs]

    def _of_total(self, total: OverAxes, dtype: DType) -> SDVariable | None:
        terms, dtype = total.arg(), accumulator(dtype)
        if product := self.match.producer(terms, Multiply):
            result = self._of_weighted_sum(
                product, [x.shape for x in product.inputs], total.axes, dtype
            )
            result = None if result is None else result.reshape(total.output.shape)
        else:
            logs = self.stable(terms, dtype) if self._is_positive(terms) else None
            result = None if logs is None else LogSumExp.of(logs, total.axes, total.keepdims)
        if result is None or type(total) is Sum:
            return result
        return result - Log.of(scalar_like(result, total.count))

    def _is_positive(self, x: SDVariable, *kinds: type[DynamicCustomOp]) -> bool:
        """Whether `x` holds only exponentials or probabilities, or only those of `kinds`."""
        for _ in range(_MOST_STEPS):
            if (move := self.match.producer(x, *MOVES)) is None:
                break
            x = move.arg()
        return self.match.producer(x, *(kinds or (Exp, Softmax, Sigmoid))) is not None

    def _of_matrix_product(self, product: MatMul, dtype: DType) -> SDVariable | None:
        """Only with a single row or column: otherwise the terms far outnumber the operands."""
        left, right = (x.shape for x in product.inputs)
        right = (*right, 1) if len(right) == 1 else (*right[:-2], 1, *right[-2:])
        if left[-2:-1] not in ((), (1,)) and right[-1] != 1:
            return None
        summed = max(len(left) + 1, len(right)) - 2
        result = self._of_weighted_sum(product, [(*left, 1), right], (summed,), dtype)
        return None if result is None else result.reshape(product.output.shape)

    def _of_weighted_sum(
        self, product: DynamicCustomOp, shapes: list[Shape], axes: tuple[int, ...], dtype: DType
    ) -> SDVariable | None:
        """`log(sum(softmax * weights))`, as when a one-hot row picks the class.

        The two factors are multiplied in these `shapes`, and the summed `axes` are kept.
        """
        for own, other in ((0, 1), (1, 0)):
            p = product.arg(own)
            if self.match.producer(p, Softmax) and (logs := self.stable(p, dtype)) is not None:
                logs, weights = (
                    reshape(logs, shapes[own]),
                    reshape(product.arg(other), shapes[other]),
                )
                top = largest(gate(weights.eq(0), -math.inf, logs), axes)
                is_small = IsFinite.of(top) & Less.guard(top, _SMALL_LOGARITHM)
                shift = StopGradient.of(gate(is_small, top, 0))
                # Only a term of weight 0 can reach the cap, which spares it 0 * inf.
                cap = math.floor(math.log(np.finfo(dtype).max))
                shifted = logs - shift
                scaled = Exp.of(gate(Greater.guard(shifted, cap), cap, shifted)) * weights
                return Log.of(scaled.sum(axes, keepdims=True)) + shift
        return None

    def _of_addition(self, addition: Add, dtype: DType) -> SDVariable | None:
        """Of any number of exponentials and probabilities."""
        match, shape = self.match, addition.output.shape
        if (z := match.argument(match.beside(addition, 1), Exp)) is not None:
            return Softplus.of(cast(z, dtype))
        pending, seen, logs = list(addition.inputs[::-1]), set(), []
        while pending:
            term = pending.pop()
            # A sum that is used twice is not opened again, since that can double the terms.
            if term not in seen and (inner := match.producer(term, Add)):
                seen.add(term)
                pending += inner.inputs[::-1]
            elif (
                self._is_positive(term)
                and (log := LogarithmSearch(match).stable(term, dtype)) is not None
            ):
                logs.append(log)
            else:
                return None
        rows = [broadcast_to(log, shape).reshape((1, *shape)) for log in logs]
        return LogSumExp.of(Concat.of(rows, 0), 0)
