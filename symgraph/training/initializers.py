"""Starting values for variables."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from symgraph.core.dtypes import Array, as_array
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.shapes import ShapeLike, as_extents, is_static

Initializer: TypeAlias = Callable[[tuple[int, ...], "np.random.Generator"], ArrayLike]


def _xavier(shape: tuple[int, ...], generator: np.random.Generator) -> Array:
    fans = math.prod(shape[:-2]) * sum(shape[-2:])
    return generator.normal(0, math.sqrt(2 / max(fans, 1)), shape)


_NAMED: dict[str, Initializer] = {
    "zeros": lambda shape, generator: np.zeros(shape),
    "ones": lambda shape, generator: np.ones(shape),
    "xavier": _xavier,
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
    if not callable(function):
        raise InvalidArgumentError(f"init must be one of {', '.join(_NAMED)}, not {init!r}")
    value = as_array(
        function(known, graph.random.generator(graph.new_stream())), "the initial value"
    )
    if value.shape != known:
        raise ShapeError(f"init gave {name!r} the shape {value.shape}, not {known}")
    return value
