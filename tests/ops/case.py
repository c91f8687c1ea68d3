"""A record's sample, set up in a graph."""

import numpy as np

from symgraph.core import sizes
from tests.ops.record import Drawn


def draw(item, dtype, domain, random):
    if not isinstance(item, Drawn):
        return item.astype(dtype) if item.dtype.kind == "f" else item
    dtype, (low, high) = np.dtype(item.dtype or dtype), item.domain or domain
    if dtype.kind == "f":
        return np.asarray(random.uniform(low, high, item.shape), dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(item.shape) < 0.5)
    low = max(np.ceil(low), np.iinfo(dtype).min)
    return np.asarray(random.integers(low, np.floor(high), item.shape, endpoint=True), dtype)


def scattered(array):
    """The same values, read-only, column by column, with gaps and with a negative stride."""
    view = np.zeros((2, *array.shape), array.dtype, order="F")[0, ...]
    view = view[::-1] if view.ndim else view
    view[...] = array
    view.flags.writeable = False
    return view


def is_floating(item):
    return item.dtype.kind == "f"


class Case:
    """With `named`, each size has a name of its own, and no feed is contiguous."""

    def __init__(self, sd, record, sample, dtype, *, named):
        self.sd, self.record, self.sample, self.dtype, self.named = sd, record, sample, dtype, named
        self.random = np.random.default_rng(0)
        self.arrays = [draw(item, dtype, record.domain, self.random) for item in sample.inputs]
        self.feeds, self.sizes, self.inputs = {}, {}, []
        for position, array in enumerate(self.arrays):
            shape = array.shape
            if named and position not in record.known_shapes:
                shape = [f"size_{len(sd.graph.variables)}_{axis}" for axis in range(array.ndim)]
                self.sizes.update(zip(shape, array.shape, strict=True))
            self.inputs.append(self.feed(array, shape))
        self.outputs, self.first, self.second = [], [], []

    def __str__(self):
        sizes = "named" if self.named else "static"
        return f"{self.record.name} of {self.sample} in {self.dtype}, with {sizes} sizes"

    def feed(self, array, shape):
        variable = self.sd.placeholder(None, shape, array.dtype)
        self.feeds[variable] = scattered(array) if self.named else array
        return variable

    def feed_like(self, variable, shape):
        array = np.asarray(self.random.uniform(0.5, 1.5, shape), variable.dtype)
        return self.feed(array, variable.shape)

    def define(self):
        self.outputs = self.record.build(self.sd, self.inputs, self.sample.options)
        return self

    def expected(self):
        """The reference's results, worked out in float64, in the dtypes that they must have."""
        record, options = self.record, self.sample.options
        wide = [array.astype(np.float64) if is_floating(array) else array for array in self.arrays]
        values = record.expected(wide, options)
        if record.result_dtype:
            dtypes = [record.result_dtype(np.dtype(self.dtype))] * len(values)
        else:
            dtypes = [result.dtype for result in record.expected(self.arrays, options)]
        with np.errstate(over="ignore"):
            return [value.astype(dtype) for value, dtype in zip(values, dtypes, strict=True)]

    def inferred_shape(self, variable):
        """A variable's shape for these feeds; None for a size that depends on the data."""
        known = (sizes.substitute(size, self.sizes) for size in variable.shape)
        return tuple(size if isinstance(size, int) else None for size in known)

    @property
    def has_gradient(self):
        floats = any(map(is_floating, self.inputs)) and any(map(is_floating, self.outputs))
        return floats and self.sample.has_gradient

    def differentiate(self):
        """Define the gradients of the weighted outputs, and their slopes in a random direction."""
        pairs = zip(self.outputs, self.expected(), strict=True)
        self.weights = {y: self.feed_like(y, value.shape) for y, value in pairs if is_floating(y)}
        self.wrt = list(filter(is_floating, self.inputs))
        self.directions = [self.feed_like(x, self.feeds[x].shape) for x in self.wrt]
        weights = list(self.weights.values())
        self.first = self.sd.grad(self.wrt, list(self.weights), seed=weights)
        self.second = self.sd.grad(self.wrt + weights, self.first, seed=self.directions)
        return self


def all_feeds(cases):
    return {variable: array for case in cases for variable, array in case.feeds.items()}
