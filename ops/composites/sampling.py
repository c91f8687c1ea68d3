"""Turning random bits into draws from standard distributions."""

from __future__ import annotations

import math

import numpy as np

from symgraph.core.dtypes import FLOAT64, INT32, DType, accumulator
from symgraph.core.graph import Graph
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.activations import clip
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.composites.random import random_bits
from symgraph.ops.primitives import logic
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Cos, Erf, Exp, Log1p, Sqrt


def uniform(graph: Graph, shape: Shape, dtype: DType) -> SDVariable:
    """In [0, 1), with as many random bits as `dtype` holds exactly."""

    def fraction(count: int) -> SDVariable:
        bits = logic.RightShift.of(random_bits(graph, shape), 32 - count)
        return cast(cast(bits, INT32), accumulator(dtype)) * 2.0**-count

    if dtype == FLOAT64:
        return fraction(26) + fraction(27) * 2.0**-26
    return fraction(np.finfo(dtype).nmant + 1)


def exponential(graph: Graph, shape: Shape, dtype: DType) -> SDVariable:
    return -Log1p.of(-uniform(graph, shape, dtype))


def normal(graph: Graph, shape: Shape, dtype: DType) -> SDVariable:
    return StandardNormal.of(uniform(graph, shape, dtype), uniform(graph, shape, dtype))


def truncated_normal(graph: Graph, shape: Shape, dtype: DType) -> SDVariable:
    return TruncatedStandardNormal.of(uniform(graph, shape, dtype))


class Sampler(ElementwiseComposite):
    """Turns uniform draws in [0, 1) into those of another distribution."""

    def __init__(self, *draws: Operand) -> None:
        super().__init__(draws)


class StandardNormal(Sampler):
    """The Box-Muller transform of two draws."""

    opName = "standard_normal"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [Sqrt.of(-2 * Log1p.of(-inputs[0])) * Cos.of(math.pi * inputs[1])]


class TruncatedStandardNormal(Sampler):
    """Within [-2, 2], by inverting the error function, so that no draw is rejected."""

    opName = "truncated_normal"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        target = (2 * inputs[0] - 1) * math.erf(math.sqrt(2))
        # Polya's approximation is within 3% here, and each of Halley's steps cubes the error.
        root = Sqrt.of(-math.pi / 4 * Log1p.of(-target * target))
        root = Where.of(target < 0, -root, root)
        for _ in range(3 if target.dtype == FLOAT64 else 2):
            step = (Erf.of(root) - target) * Exp.of(root * root) * (math.sqrt(math.pi) / 2)
            root = root - step / (1 + root * step)
        return [clip(root * math.sqrt(2), -2, 2)]
