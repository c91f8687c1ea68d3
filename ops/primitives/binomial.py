"""Sampling from the binomial distribution."""

from collections.abc import Sequence

import numpy as np

from symgraph.core.dtypes import INT64, Array, DType, require_kind
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand
from symgraph.ops.primitives.base import Primitive


class Binomial(Primitive):
    """NumPy's sampler, whose cost does not grow with the trials, seeded by random bits."""

    opName = "binomial"
    arity = 3
    index_inputs = (0, 1)

    def __init__(self, seed: Operand, trials: Operand, p: Operand) -> None:
        super().__init__([seed, trials, p])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        require_kind(dtypes[0], "iu", "the seed")
        require_kind(dtypes[1], "iu", "the number of trials")
        return [INT64]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [self.broadcast(*shapes[1:])]

    def exec(self, *arrays: Array) -> list[Array]:
        seed, trials, p = arrays
        generator = np.random.default_rng(seed.astype(np.uint32).ravel())
        return [np.asarray(generator.binomial(trials.astype(INT64, copy=False), p), INT64)]
