"""From the values that shards give to those of their whole batch."""

import enum
from typing import NamedTuple

import numpy as np

from symgraph.core.dtypes import FLOAT64, Array
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.losses import LossReduce, ReduceLoss
from symgraph.ops.composites.moments import Mean
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.functions import Log
from symgraph.ops.primitives.reductions import Sum
from symgraph.ops.primitives.sources import Scalar
from symgraph.training.averaging import divisor, is_mean, values_and_weights


class Pooling(enum.Enum):
    """Whether a value is a sum over the rows, the root of one, or the logarithm of one."""

    SUM = enum.auto()
    ROOT = enum.auto()
    LOGARITHM = enum.auto()

    def combine(self, values: Array, count: float) -> tuple[float, Array]:
        """The batch's value if its sum is divided by `count`, and its slope by each of `values`."""
        if not count:
            return 0.0, np.zeros_like(values)
        if self is Pooling.SUM:
            return values.sum() / count, np.full_like(values, 1 / count)
        if self is Pooling.ROOT:
            norm = np.hypot.reduce(values)
            slopes = values / norm if norm else np.zeros_like(values)
            return norm / np.sqrt(count), slopes / np.sqrt(count)
        logarithm = np.logaddexp.reduce(values)
        return logarithm - np.log(count), np.exp(values - logarithm)


class Term(NamedTuple):
    """A scalar of the loss that is pooled: `reduction` itself, or its root or logarithm."""

    variable: SDVariable
    reduction: SDVariable
    pooling: Pooling

    @property
    def is_mean(self) -> bool:
        return is_mean(self.reduction.op)

    def of_shard(self) -> tuple[SDVariable, SDVariable]:
        """The term with a sum in place of a mean, and that mean's divisor or else 1."""
        op, value = self.reduction.op, cast(self.variable, FLOAT64)
        assert op is not None
        count = divisor(self.reduction) if self.is_mean else Scalar.of(1, FLOAT64, value.graph)
        if self.pooling is Pooling.ROOT:
            return value * count**0.5, count
        if self.pooling is Pooling.LOGARITHM:
            return value + Log.of(count), count
        if isinstance(op, Scalar):
            return value, count
        values, weights = values_and_weights(op)
        if isinstance(op, Sum | Mean):
            return values.sum(), count
        return ReduceLoss.of(values, weights, LossReduce.SUM), count


def pooled_moments(means: Array, variances: Array, rows: list[int]) -> tuple[Array, Array]:
    """The batch's mean, and its variance: that within the shards plus that between them."""
    offsets = means - means[0]  # exactly 0 where the shards agree
    shift = np.average(offsets, 0, rows)
    return means[0] + shift, np.average(variances + (offsets - shift) ** 2, 0, rows)
