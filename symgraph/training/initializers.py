"""Starting values for variables."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from symgraph.core.dtypes import Array, as_array
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.shapes import ShapeLike, as_extents, is_static
from symgraph.training.settings import Finite, NonNegative, Positive, Settings, one_of

Initializer: TypeAlias = Callable[[tuple[int, ...], "np.random.Generator"], ArrayLike]


_TRUNCATED_DEVIATION = 0.8796256610342398  # of a standard normal that is cut off at -2 and 2


class Constant(Settings):
    """An `init` for `sd.var` that puts `value` everywhere.

    Examples
    --------
    >>> sd.var("w", shape=(2,), init=sg.Constant(0.5)).value.tolist()
    [0.5, 0.5]
    """

    value: Finite

    def __call__(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        return np.full(shape, self.value)


class Uniform(Settings):
    """An `init` for `sd.var` that draws uniformly from `low` up to `high`."""

    low: Finite = 0.0
    high: Finite = 1.0

    def __call__(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        if self.low > self.high:
            raise InvalidArgumentError(f"low is above high in {self}")
        return generator.uniform(self.low, self.high, shape)


class Normal(Settings):
    """An `init` for `sd.var` that draws normally, with this `mean` and standard `deviation`."""

    mean: Finite = 0.0
    deviation: NonNegative = 1.0

    def __call__(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        return generator.normal(self.mean, self.deviation, shape)


class TruncatedNormal(Normal):
    """Like `Normal`, but values further than two deviations from the mean are drawn again.

    Parameters
    ----------
    mean, deviation
        Those of the normal distribution before the cut. The values' own standard deviation is about
        0.88 of `deviation`.
    """

    def __call__(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        values = generator.standard_normal(math.prod(shape))
        while (outside := np.abs(values) > 2).any():
            values[outside] = generator.standard_normal(int(outside.sum()))
        return (self.mean + self.deviation * values).reshape(shape)


class VarianceScaling(Settings):
    """Mean 0 and variance `scale / fan`, for weights of shape `(kernel..., in, out)`.

    Parameters
    ----------
    scale
        1 for Xavier's and LeCun's rules, and 2 for He's.
    mode
        The fan is the kernel's size times `in` ("fan_in"), `out` ("fan_out") or their mean
        ("fan_average").
    distribution
        "normal", "truncated_normal" or "uniform". Each is scaled to that variance.
    """

    scale: Positive = 1.0
    mode: Annotated[str, one_of("fan_in", "fan_out", "fan_average")] = "fan_in"
    distribution: Annotated[str, one_of("normal", "truncated_normal", "uniform")] = "normal"

    def __call__(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        inputs, outputs = shape[-2:] if len(shape) > 1 else (math.prod(shape),) * 2
        fan = {"fan_in": inputs, "fan_out": outputs, "fan_average": (inputs + outputs) / 2}
        deviation = math.sqrt(self.scale / max(math.prod(shape[:-2]) * fan[self.mode], 1))
        if self.distribution == "uniform":
            return Uniform(-math.sqrt(3) * deviation, math.sqrt(3) * deviation)(shape, generator)
        if self.distribution == "truncated_normal":
            return TruncatedNormal(0, deviation / _TRUNCATED_DEVIATION)(shape, generator)
        return Normal(0, deviation)(shape, generator)


def _identity(shape: tuple[int, ...], generator: np.random.Generator) -> Array:
    """For a convolution, the identity is at the kernel's centre."""
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ShapeError(f"the identity needs two last axes of one size, unlike {shape}")
    values = np.zeros(shape)
    if values.size:
        values[tuple(size // 2 for size in shape[:-2])] = np.eye(shape[-1])
    return values


_NAMED: dict[str, Initializer] = {
    "zeros": Constant(0),
    "ones": Constant(1),
    "identity": _identity,
    "xavier": VarianceScaling(1, "fan_average"),
    "xavier_uniform": VarianceScaling(1, "fan_average", "uniform"),
    "he": VarianceScaling(2),
    "he_uniform": VarianceScaling(2, distribution="uniform"),
    "lecun": VarianceScaling(1),
    "lecun_uniform": VarianceScaling(1, distribution="uniform"),
}


def initial_value(
    graph: Graph, name: str | None, init: str | Initializer, shape: ShapeLike
) -> Array:
    known: Any = tuple(as_extents(shape))
    if not is_static(known) or min(known, default=0) < 0:
        raise ShapeError(
            f"every size of the stored variable {name!r} must be known, unlike {shape}"
        )
    function = _NAMED.get(init) if isinstance(init, str) else init
    if not callable(function) or isinstance(function, type):
        raise InvalidArgumentError(f"init must be one of {', '.join(_NAMED)}, not {init!r}")
    value = as_array(
        function(known, graph.random.generator(graph.new_stream())), "the initial value"
    )
    if value.shape != known:
        raise ShapeError(f"init gave {name!r} the shape {value.shape}, not {known}")
    return value
