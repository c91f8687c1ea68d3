"""A graph's randomness: a seed, and a count of what has been drawn from it."""

from __future__ import annotations

import os
from typing import NamedTuple

import numpy as np

from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import as_integer


class RandomState(NamedTuple):
    seed: int
    streams: int = 0
    """How many initialisers and random nodes have taken a stream of their own."""

    @staticmethod
    def from_seed(seed: int | None) -> RandomState:
        if seed is not None and as_integer(seed, "the seed") < 0:
            raise InvalidArgumentError(f"the seed cannot be negative, but is {seed}")
        return RandomState(int.from_bytes(os.urandom(8)) if seed is None else int(seed))

    def generator(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))
