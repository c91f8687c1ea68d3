"""A random graph, with feeds for several sets of sizes."""

import math
import random

import numpy as np

import symgraph as sg
from symgraph.core import sizes
from tests.properties.steps import STEPS

SMALL = [0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 7, 8, 9, 16, 17, 33]
LARGE = [1, 2, 3, 5, 8, 16, 17, 31, 48, 64, 100, 129, 256, 300, 515, 1031, 4099]
ROWS = range(1, 70)  # every remainder by every vector width, after up to four whole vectors
LONG = range(520, 1100)  # past the 256 that the compiler assumes for a named size
MOST_ELEMENTS = 300_000


class RandomGraph:
    """`smooth` graphs are float64, with finite feeds and true derivatives.

    In `long` ones the size "a" is named, and long in every run. `first_shape` is that of the first
    input, and `steps` are the ways to extend the graph.
    """

    def __init__(
        self, seed, length, *, large=False, long=False, smooth=False, first_shape=None, steps=STEPS
    ):
        self.random, self.generator = random.Random(seed), np.random.default_rng(seed)
        self.sd, self.smooth, self.pick = sg.SameDiff(), smooth, self.random.choice
        mixes = [["float64"], ["float64"], ["float32"], ["float32", "float64"]]
        self.floats = mixes[0] if smooth else self.pick(mixes)
        self.has_specials = not smooth and self.chance(0.25)
        self._choose_sizes(large, long)
        self.feeds = [{} for _ in self.runs]
        self.inputs, self.weights, self.values = [], [], []
        self.exact = set()
        """The values with the same bits on each back end. Only they may meet a kink or a jump."""
        self.equal_pairs = []
        """Values made with loops or branches, each with the same value made without."""

        shape = self.random.sample(self.extents, 3 if large else self.pick([0, 1, 2, 2, 3, 3]))
        if long and "a" not in shape:
            shape.insert(self.random.randint(0, len(shape)), "a")
        self.values.append(self.placeholder(first_shape or shape))
        while len(self.values) <= length:
            x = self.pick(self.values[-2:] if self.chance(0.7) else self.values)
            result = self.pick(steps)(self, x)
            if result is not None and result.ndim <= 5 and self.most(result.shape) <= MOST_ELEMENTS:
                self.values.append(result)
        extra = self.random.sample(self.values, self.pick([0, 1, 2]))
        self.outputs = list(dict.fromkeys([self.values[-1], *extra]))

    def _choose_sizes(self, large, long):
        def three():
            while True:
                found = self.random.choices(LARGE if large else SMALL, k=3)
                found[self.random.randrange(3)] = self.pick(ROWS)
                if long:
                    return [self.pick(LONG), self.pick([1, 2, 3]), self.pick(ROWS[:18])]
                if not large or 10_000 <= math.prod(found) <= 100_000:
                    return found

        first = three()
        share = self.pick([0, 0.5, 1])
        self.extents = [n if self.chance(share) else s for n, s in zip("abc", first, strict=True)]
        if long:
            self.extents[0] = "a"
        self.runs = []
        for index in range(3 if share or long else 1):
            run = dict(zip("abc", first, strict=True))
            for name in "abc":
                if index and name in self.extents:
                    choices = LONG if long and name == "a" else range(run[name] + 3)
                    run[name] = self.pick(choices)
                run[f"{name}_or_1"] = self.pick([1, run[name], run[name]])
            self.runs.append(run)

    def chance(self, probability):
        return self.random.random() < probability

    def real_shape(self, shape, run):
        return tuple(run[s] if isinstance(s, str) else sizes.substitute(s, run) for s in shape)

    def most(self, shape):
        return max(math.prod(self.real_shape(shape, run)) for run in self.runs)

    def least(self, shape):
        return min(math.prod(self.real_shape(shape, run)) for run in self.runs)

    def placeholder(self, shape, dtype=None, limits=(-3, 4)):
        dtype = np.dtype(dtype or self.pick(self.floats))
        variable = self.sd.placeholder(f"x{len(self.inputs)}", tuple(shape), dtype)
        for run, feeds in zip(self.runs, self.feeds, strict=True):
            real = self.real_shape(shape, run)
            if dtype.kind == "f":
                array = self.generator.standard_normal(real).astype(dtype)
                if self.has_specials and array.size and self.chance(0.5):
                    specials = self.random.choices([np.nan, np.inf, -np.inf, 0.0, -0.0], k=2)
                    array.flat[self.generator.integers(array.size, size=2)] = specials
            else:
                array = self.generator.integers(*limits, size=real).astype(dtype)
            feeds[variable.name] = self._in_some_layout(array)
        self.inputs.append(variable)
        self.exact.add(variable)
        return variable

    def _in_some_layout(self, array):
        if not array.ndim:
            return array
        spaced = np.repeat(array, 2, axis=-1)[..., ::2]
        return self.pick([array, array.copy(order="F"), array[::-1].copy()[::-1], spaced])

    def partner(self, x):
        """An earlier value or a new input that broadcasts to `x`."""
        fitting = [
            value
            for value in self.values
            if value.ndim <= x.ndim
            and all(a in (1, b) for a, b in zip(value.shape[::-1], x.shape[::-1], strict=False))
        ]
        if self.chance(0.5):
            return self.pick(fitting or [x])
        shape = []
        for size in x.shape[self.random.randint(0, x.ndim) * self.chance(0.5) :]:
            if self.chance(0.25) or not self.is_plain(size):
                size = 1
            elif str(size) in ("a", "b", "c") and self.chance(0.2):
                size = f"{size}_or_1"
            shape.append(size)
        return self.placeholder(shape)

    def is_plain(self, size):
        """Whether a placeholder can have this size."""
        return isinstance(size, int) or str(size) in self.runs[0]

    def loss(self):
        """A scalar in which the outputs' elements count differently."""
        terms = [self.sd.math.sin(y + 0.5).sum() for y in self.outputs]
        return sum(terms[1:], terms[0])

    @property
    def float_inputs(self):
        return [x for x in self.inputs if np.dtype(x.dtype).kind == "f"]

    def tolerance(self, feeds):
        """Rounding errors grow with the largest value on the way, and with the longest sum."""
        arrays = self.sd.output(feeds, self.values).values()
        largest = max(np.abs(a[np.isfinite(a)]).max(initial=1) for a in arrays)
        epsilon = float(np.finfo(np.float32).eps) if "float32" in self.floats else 1e-13
        return epsilon * (200 * float(largest) + max(a.size for a in arrays) / 8)
