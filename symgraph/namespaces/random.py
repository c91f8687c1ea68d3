"""`sd.random`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.dtypes import DType, accumulator, as_dtype, floating, require_kind
from symgraph.core.graph import Graph
from symgraph.core.shapes import ShapeLike
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites import random
from symgraph.ops.composites.random import random_bits
from symgraph.ops.primitives.arithmetic import Maximum
from symgraph.ops.primitives.binomial import Binomial
from symgraph.ops.primitives.bounds import within
from symgraph.ops.primitives.elementwise import Cast, cast
from symgraph.ops.primitives.functions import Exp
from symgraph.ops.primitives.sources import literal_value
from symgraph.ops.primitives.views import BroadcastTo, broadcast_to


def _working(dtype: DType, *parameters: SDVariable) -> list[SDVariable]:
    return [cast(parameter, accumulator(dtype)) for parameter in parameters]


class Random(Namespace):
    """Draws that are new in each run and for each node, and the same on both back ends.

    Parameters broadcast to `shape`, which by default is their own. `dtype` is by default that of
    the floating parameters, or the graph's if all are plain numbers. Continuous draws are
    differentiable in their parameters.
    """

    def _layout(
        self,
        parameters: list[SDVariable],
        shape: ShapeLike | None,
        dtype: DTypeLike | None,
        kinds: str = "f",
    ) -> tuple[Shape, DType]:
        """The result's shape and dtype."""
        if dtype is None:
            typed = [
                p.dtype for p in parameters if p.dtype.kind == "f" and literal_value(p.op) is None
            ]
            dtype = floating(*typed) if typed else self.graph.dtype
        dtype = as_dtype(dtype)
        require_kind(dtype, kinds, "the dtype")
        joint = functools.reduce(Maximum.of, parameters)
        return (joint if shape is None else BroadcastTo.of(joint, shape)).shape, dtype

    def _scaled(
        self,
        sampler: Callable[[Graph, Shape, DType], SDVariable],
        mean: Operand,
        stddev: Operand,
        shape: ShapeLike | None,
        dtype: DTypeLike | None,
    ) -> tuple[SDVariable, DType]:
        """Standard draws moved to `mean` and `stddev`, and the dtype to round them to."""
        mean, stddev = self._variables(mean, stddev)
        shape, dtype = self._layout([mean, stddev], shape, dtype)
        mean, stddev = _working(dtype, mean, within(stddev, 0, math.inf, "stddev"))
        return mean + stddev * sampler(self.graph, shape, accumulator(dtype)), dtype

    def uniform(
        self,
        low: Operand = 0.0,
        high: Operand = 1.0,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`low + (high - low) * u`, for `u` uniform in [0, 1).

        Parameters
        ----------
        low, high
            The ends of the interval.
        shape
            What the parameters broadcast to; by default, their own shape.
        dtype
            By default that of the floating parameters, or `sd.dtype` for plain numbers.

        Examples
        --------
        >>> sd.random.uniform(-1, 1, (2, 3)).eval().shape
        (2, 3)
        """
        low, high = self._variables(low, high)
        shape, dtype = self._layout([low, high], shape, dtype)
        low, high = _working(dtype, low, high)
        fraction = random.uniform(self.graph, shape, dtype)
        return self._add(Cast(low + (high - low) * fraction, dtype), name)

    def normal(
        self,
        mean: Operand = 0.0,
        stddev: Operand = 1.0,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """Gaussian draws: `mean + stddev * z`, for a standard normal `z`.

        Parameters
        ----------
        mean, stddev
            The mean, and the standard deviation, which is at least 0.
        shape
            What the parameters broadcast to; by default, their own shape.
        dtype
            By default that of the floating parameters, or `sd.dtype` for plain numbers.

        Examples
        --------
        >>> sd.random.normal([0.0, 10.0], 1.0, (5, 2)).eval().shape
        (5, 2)
        """
        draws, dtype = self._scaled(random.normal, mean, stddev, shape, dtype)
        return self._add(Cast(draws, dtype), name)

    def normal_truncated(
        self,
        mean: Operand = 0.0,
        stddev: Operand = 1.0,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """Gaussian draws, given that they lie within two `stddev` of `mean`.

        Parameters
        ----------
        mean, stddev
            Those of the Gaussian before it is cut.
        shape
            What the parameters broadcast to; by default, their own shape.
        dtype
            By default that of the floating parameters, or `sd.dtype` for plain numbers.
        """
        draws, dtype = self._scaled(random.truncated_normal, mean, stddev, shape, dtype)
        return self._add(Cast(draws, dtype), name)

    def log_normal(
        self,
        mean: Operand = 0.0,
        stddev: Operand = 1.0,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """Draws whose logarithm is Gaussian with this `mean` and `stddev`.

        Parameters
        ----------
        mean, stddev
            Those of the logarithm, not of the draws.
        shape
            What the parameters broadcast to; by default, their own shape.
        dtype
            By default that of the floating parameters, or `sd.dtype` for plain numbers.
        """
        draws, dtype = self._scaled(random.normal, mean, stddev, shape, dtype)
        return self._add(Cast(Exp.of(draws), dtype), name)

    def exponential(
        self,
        rate: Operand = 1.0,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """Waiting times whose mean is `1 / rate`.

        Parameters
        ----------
        rate
            Above 0. The density is `rate * exp(-rate * x)`.
        shape
            What the parameters broadcast to; by default, their own shape.
        dtype
            By default that of the floating parameters, or `sd.dtype` for plain numbers.
        """
        rate = self._variable(rate)
        shape, dtype = self._layout([rate], shape, dtype)
        [rate] = _working(dtype, within(rate, math.ulp(0), math.inf, "the rate"))
        noise = random.exponential(self.graph, shape, accumulator(dtype))
        return self._add(Cast(noise / rate, dtype), name)

    def bernoulli(
        self,
        p: Operand = 0.5,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """1 with probability `p`, and otherwise 0.

        Parameters
        ----------
        p
            In [0, 1].
        shape
            What the parameters broadcast to; by default, their own shape.
        dtype
            By default that of the floating parameters, or `sd.dtype` for plain numbers.
        """
        p = self._variable(p)
        shape, dtype = self._layout([p], shape, dtype, "fiub")
        [p] = _working(dtype, within(p, 0, 1, "the probability"))
        return self._add(Cast(random.uniform(self.graph, shape, p.dtype) < p, dtype), name)

    def binomial(
        self,
        trials: Operand,
        p: Operand,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """How many of `trials` attempts succeed, each with probability `p`.

        Parameters
        ----------
        trials
            A count of at least 0.
        p
            In [0, 1].
        shape
            What the parameters broadcast to; by default, their own shape.
        dtype
            By default that of the floating parameters, or `sd.dtype` for plain numbers.
        """
        trials, p = self._variable(trials), self._variable(p)
        shape, dtype = self._layout([trials, p], shape, dtype, "fiu")
        most = np.finfo(dtype).max.item() if dtype.kind == "f" else np.iinfo(dtype).max
        trials = within(trials, 0, min(most, 2**62), "the number of trials")
        p = broadcast_to(within(p, 0, 1, "the probability"), shape)
        counts = Binomial.of(random_bits(self.graph, (4,)), trials, p)
        return self._add(Cast(counts, dtype), name)
