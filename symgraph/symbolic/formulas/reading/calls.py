"""An op that index notation leaves whole."""

from typing import Any, NamedTuple

from symgraph.core.dtypes import DType
from symgraph.core.sizes import Shape


class Call(NamedTuple):
    """What an atom of the kind `op` stands for."""

    name: str
    settings: tuple[tuple[str, Any], ...]
    input_shapes: tuple[Shape, ...]
    shape: Shape
    output: int | None
    """Which of its outputs, if it has several."""
    is_boolean: bool
    is_built_in: bool = True
    dtypes: tuple[DType, ...] = ()
    """Those of its inputs, if the formula is for running."""
