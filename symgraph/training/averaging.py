"""The loss of many batches, in which each mean counts by its own divisor and not by its rows.

The two differ where labels are ignored, samples are weighted, or batches differ in length.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from operator import add, mul
from typing import NamedTuple

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64, Array
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import is_static
from symgraph.core.tracing import topological_order
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.losses import LossReduce, ReduceLoss, weighted
from symgraph.ops.composites.moments import Mean
from symgraph.ops.primitives.arithmetic import Add, Divide, Multiply, Negative, Power, Subtract
from symgraph.ops.primitives.elementwise import Cast, Elementwise, Where, cast
from symgraph.ops.primitives.functions import Log, Sqrt
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.reductions import Sum
from symgraph.ops.primitives.sources import Scalar, literal_value
from symgraph.ops.primitives.views import Identity, full_like
from symgraph.transforms.inline import in_mode

_LINEAR = (Add, Subtract, Negative, Multiply, Divide, Where)


def total(losses: Sequence[SDVariable]) -> SDVariable:
    return reduce(add, [cast(loss, FLOAT64).sum() for loss in losses])


class InMode:
    """The nodes that a run in one mode needs for the losses, seen without their `by_mode`."""

    def __init__(
        self, losses: Sequence[SDVariable], fed: Sequence[SDVariable], training: bool
    ) -> None:
        self._fed, self._training = set(fed), training
        ops = topological_order(losses, fed, in_mode(training))
        self.ops = [op for op in ops if type(op) is not ByMode]

    def resolve(self, variable: SDVariable) -> SDVariable:
        while type(variable.op) is ByMode and variable not in self._fed:
            variable = variable.op.branch(self._training)
        return variable

    def inputs(self, op: DynamicCustomOp) -> list[SDVariable]:
        return [*map(self.resolve, op.inputs)]


def _keeps_value(op: DynamicCustomOp) -> bool:
    """The sum or the mean of a scalar is that scalar."""
    return type(op) in (Cast, Identity) or (type(op) in (Sum, Mean) and not op.arg().ndim)


def is_mean(op: DynamicCustomOp | None) -> bool:
    if type(op) is ReduceLoss:
        return op.reduction not in (LossReduce.NONE, LossReduce.SUM)
    return type(op) is Mean


def values_and_weights(op: DynamicCustomOp) -> tuple[SDVariable, SDVariable | None]:
    """What a sum, a mean or a loss's reduction reduces, in float64. Only a loss has weights."""
    values, *factors = (cast(variable, FLOAT64) for variable in op.inputs)
    return values, reduce(mul, factors) if factors else None


def divisor(mean: SDVariable) -> SDVariable:
    """What this scalar mean divides its sum by, in float64."""
    op = mean.op
    assert op is not None
    values, weights = values_and_weights(op)
    if not isinstance(op, ReduceLoss) or weights is None:
        return Scalar.of(sizes.product(values.shape), FLOAT64, mean.graph)
    if op.reduction is LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT:
        weights = cast(weights.neq(0), FLOAT64)
    return ReduceLoss.of(full_like(values, 1), weights, LossReduce.SUM)


class _Sources(NamedTuple):
    """The batch-dependent values, such as sums and means, that a scalar is computed from."""

    kinds: frozenset[type]
    only: SDVariable | None
    """The source, if there is just one."""

    @staticmethod
    def itself(variable: SDVariable) -> _Sources:
        op = variable.op
        kind = Mean if is_mean(op) else Sum if type(op) is ReduceLoss else type(op)
        return _Sources(frozenset([kind]), variable)

    def joined(self, other: _Sources) -> _Sources:
        return _Sources(self.kinds | other.kinds, self.only if self.only is other.only else None)


class LossParts:
    """Finds the summands of a loss that are means, or roots of means, with their own divisor.

    A mean is one of `sd.loss`, a scalar `mean`, or a quotient such as `sum(x * mask) / sum(mask)`.
    """

    def __init__(
        self, losses: Sequence[SDVariable], fed: Sequence[SDVariable], training: bool
    ) -> None:
        self._losses = losses
        self._view = InMode(losses, fed, training)
        self._rows = {variable.shape[0] for variable in fed if variable.ndim}
        self._sources = {v: _Sources.itself(v) for v in fed if v.ndim}  # what varies by batch
        self._means: dict[SDVariable, SDVariable] = {}  # from a mean or its root, to the mean
        self._parts: dict[SDVariable, SDVariable] = {}  # means whose divisor is not the rows
        self._linear: dict[SDVariable, DynamicCustomOp] = {}  # between the parts and the losses
        for op in self._view.ops:
            self._note_sources(op)
            if len(op.outputs) == 1 and not op.output.ndim and op.output in self._sources:
                self._classify(op)

    def _note_sources(self, op: DynamicCustomOp) -> None:
        below = [self._sources[v] for v in self._view.inputs(op) if v in self._sources]
        if below or not is_static(op.iArgs):
            is_plain = (
                bool(below)
                and (isinstance(op, Elementwise | Identity) or _keeps_value(op))
                and not op.output.ndim
                and not isinstance(op, Divide | Sqrt | Power | Log)
            )
            for output in op.outputs:
                self._sources[output] = (
                    reduce(_Sources.joined, below) if is_plain else _Sources.itself(output)
                )

    def _classify(self, op: DynamicCustomOp) -> None:
        output, inputs = op.output, self._view.inputs(op)
        is_root = type(op) is Sqrt or (type(op) is Power and literal_value(inputs[1].op) == 0.5)
        if _keeps_value(op):
            if inputs[0] in self._means:
                self._means[output] = self._means[inputs[0]]
        elif is_mean(op):
            self._means[output] = output
            free = [size for size in op.arg().shape if not isinstance(size, int)]
            if len(inputs) > 1 or len(free) != 1 or free[0] not in self._rows:
                self._parts[output] = output
        elif type(op) is Divide and self._is_quotient(*inputs):
            self._means[output] = self._parts[output] = output
        elif is_root and inputs[0] in self._means:
            self._parts[output] = self._means[inputs[0]]
        if output not in self._parts and self._is_linear(op, inputs):
            self._linear[output] = op

    def _is_quotient(self, above: SDVariable, below: SDVariable) -> bool:
        if above not in self._sources or below not in self._sources:
            return False
        top, bottom = self._sources[above], self._sources[below]
        if top.kinds == bottom.kinds == {Mean}:
            return bottom.only is not None
        return top.kinds == {Sum} and (bottom.kinds == {Sum} or bottom.kinds == {Scalar})

    def _is_linear(self, op: DynamicCustomOp, inputs: Sequence[SDVariable]) -> bool:
        if type(op) not in _LINEAR and not _keeps_value(op):
            return False
        if not any(v in self._parts or v in self._linear for v in inputs):
            return False
        if type(op) is Multiply:
            return not all(variable in self._sources for variable in inputs)
        if type(op) is Divide:
            return inputs[1] not in self._sources
        return op.output.dtype.kind == "f"

    def _passed_on(
        self, op: DynamicCustomOp, factor: SDVariable
    ) -> Iterator[tuple[SDVariable, SDVariable]]:
        """The inputs of a linear op, each with the factor that it has in the loss."""
        first, *others = inputs = self._view.inputs(op)
        if type(op) is Where:
            yield others[0], Where.of(first, factor, 0)
            yield others[1], Where.of(first, 0, factor)
        elif type(op) is Multiply:
            varying, fixed = inputs if first in self._sources else inputs[::-1]
            yield varying, factor * fixed
        elif type(op) is Divide:
            yield first, factor / others[0]
        else:
            yield first, -factor if type(op) is Negative else factor
            yield from ((other, -factor if type(op) is Subtract else factor) for other in others)

    def _weight(
        self, mean: SDVariable, divisor_of: Callable[[SDVariable], SDVariable]
    ) -> SDVariable:
        if mean.op is None or type(mean.op) is not Divide:
            return divisor_of(mean)
        below = self._view.inputs(mean.op)[1]
        if (count := self._sources[below].only) is not None:
            below = count  # without a guard such as `max(count, 1)`
        weight = abs(cast(below, FLOAT64))
        return weight * divisor_of(below) if is_mean(below.op) else weight

    def results(
        self, divisor_of: Callable[[SDVariable], SDVariable] = divisor
    ) -> dict[str, SDVariable]:
        """What `MeanLoss` needs of each batch; nothing, if weighing by rows is right."""
        losses = [*map(self._view.resolve, self._losses)]
        if not any(loss in self._parts or loss in self._linear for loss in losses):
            return {}
        graph = losses[0].graph
        factors = {loss: Scalar.of(losses.count(loss), FLOAT64, graph) for loss in losses}
        for output, op in reversed(self._linear.items()):
            if output in factors:
                for variable, factor in self._passed_on(op, factors.pop(output)):
                    earlier = factors.get(variable)
                    factors[variable] = factor if earlier is None else earlier + factor
        results = {"rest": Scalar.of(0, FLOAT64, graph)}
        for variable, factor in factors.items():
            share = weighted(total([variable]), factor)
            if variable in self._parts:
                mean = self._parts[variable]
                key = f"{'mean' if mean is variable else 'root'}/{variable.name}"
                results |= {key: share, f"weight/{key}": self._weight(mean, divisor_of)}
            else:
                results["rest"] += share
        return results


def loss_results(
    losses: Sequence[SDVariable],
    fed: Sequence[SDVariable],
    training: bool,
    divisor_of: Callable[[SDVariable], SDVariable] = divisor,
) -> dict[str, SDVariable]:
    """What `MeanLosses` needs of each batch, beside the "loss". A number marks each term's."""
    results = LossParts(losses, fed, training).results(divisor_of)
    for number, loss in enumerate(losses if len(losses) > 1 else ()):
        own = LossParts([loss], fed, training).results(divisor_of) or {"loss": total([loss])}
        results |= {f"{number}:{key}": value for key, value in own.items()}
    return results


class MeanLoss:
    """Adds up the batches' `LossParts.results`, or without those their "loss"."""

    def __init__(self) -> None:
        self._rows, self._rest = 0, 0.0
        self._parts: dict[str, tuple[float, float, int]] = {}  # weighted sum, weight and rows

    def add(self, results: Mapping[str, Array], rows: int) -> None:
        self._rows += rows
        if "rest" not in results:
            self._rest += rows * float(results["loss"])
            return
        self._rest += rows * float(results["rest"])
        for key in results:
            if key.startswith(("mean/", "root/")):
                value, weight = float(results[key]), float(results[f"weight/{key}"])
                if key.startswith("root/"):
                    value *= abs(value)  # the sign is that of its factor in the loss
                summed, weights, seen = self._parts.get(key, (0.0, 0.0, 0))
                summed += value * weight if weight else 0  # a mean of nothing may be NaN
                self._parts[key] = summed, weights + weight, seen + rows

    @property
    def value(self) -> float:
        result = self._rest / self._rows
        for key, (summed, weights, seen) in self._parts.items():
            value = summed / weights if weights else 0.0
            if key.startswith("root/"):
                value = math.copysign(math.sqrt(abs(value)), value)
            result += value * (seen / self._rows)  # a listener may change the loss in an epoch
        return result


class MeanLosses:
    """Adds up the batches' `loss_results`, for the whole loss and for each loss variable."""

    def __init__(self) -> None:
        self._whole, self._terms = MeanLoss(), defaultdict[SDVariable, MeanLoss](MeanLoss)

    def add(self, results: Mapping[str, Array], rows: int, losses: Sequence[SDVariable]) -> None:
        self._whole.add(results, rows)
        if "0:loss" not in results and "0:rest" not in results:  # one loss, and no penalty
            self._terms[losses[0]].add(results, rows)
            return
        by_number = defaultdict[str, dict[str, Array]](dict)
        for key, value in results.items():
            number, _, own = key.partition(":")
            by_number[number][own] = value
        for position, loss in enumerate(losses):
            self._terms[loss].add(by_number[str(position)], rows)

    @property
    def value(self) -> float:
        return self._whole.value

    @property
    def terms(self) -> dict[str, float]:
        return {loss.name: mean.value for loss, mean in self._terms.items()}
