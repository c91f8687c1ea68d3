"""The table of layers, and what an entry sees of one call.

An entry takes the call and then the layer's arguments and options, by Keras's names. So its
signature says which options are implemented, and a `Literal` says which of their values.
"""

import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from symgraph.core.dtypes import FLOAT32, FLOAT64, DType
from symgraph.core.errors import ModelError
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable, VariableType
from symgraph.interop.building import ImportTarget
from symgraph.interop.files import require_modest
from symgraph.interop.keras.containers import Container
from symgraph.interop.keras.description import Layer, Weight
from symgraph.ops.primitives.elementwise import cast
from symgraph.samediff import SameDiff

DataFormat = Literal["channels_last", "channels_first"]
Function = TypeVar("Function", bound=Callable[..., Any])


class Entry(NamedTuple):
    function: Callable[..., Any]
    parameters: Mapping[str, inspect.Parameter]
    keeps_mask: bool

    def accepted(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """An option that is null takes the entry's default."""
        return {k: v for k, v in options.items() if k in self.parameters and v is not None}


TABLE: dict[str, Entry] = {}


def imports(*kinds: str, keeps_mask: bool = False) -> Callable[[Function], Function]:
    """`{}` in a kind stands for 1D, 2D and 3D. With `keeps_mask`, the result has the input's."""

    def register(function: Function) -> Function:
        parameters = dict(list(inspect.signature(function).parameters.items())[1:])
        for kind in kinds:
            for rank in "123":
                TABLE[kind.format(f"{rank}D")] = Entry(function, parameters, keeps_mask)
        return function

    return register


class KerasTarget(ImportTarget):
    def __init__(self, container: Container, regularizers: bool, constraints: bool) -> None:
        super().__init__()
        self.has_regularizers, self.has_constraints = regularizers, constraints
        self.is_keras3 = container.version.startswith("3")
        # Masks travel as in the release that wrote the file, since the weights were trained so.
        self.release = tuple(
            map(int, re.findall(r"\d+", container.version)[:2] if self.is_keras3 else ())
        )
        self.is_tfjs = container.version.startswith("tfjs")
        self.stored_elements = sum(math.prod(array.shape) for array in container.arrays.values())
        self.masks: dict[SDVariable, SDVariable] = {}
        self.call_count = 0
        self.stated_mode: bool | None = None
        # What differs from Keras only in rounding, with a layer that has it.
        self.left_out: dict[str, str] = {}


@dataclass
class Call:
    target: KerasTarget
    layer: Layer
    name: str
    training: bool | None
    """None follows the run."""
    apply: Callable[..., list[SDVariable]]
    """Takes a call, one of its layer's parts, and the part's arguments and keywords."""
    masks: list[SDVariable | None] = field(default_factory=list)
    """An entry sets those of its results."""

    @property
    def sd(self) -> SameDiff:
        return self.target.sd

    @property
    def dtype(self) -> DType:
        return FLOAT64 if self.layer.policy == "float64" else FLOAT32

    def mask_of(self, x: SDVariable, given: SDVariable | None = None) -> SDVariable | None:
        """The mask that the call names, or else the one that `x` carries."""
        return self.target.masks.get(x) if given is None else cast(given, np.dtype(bool))

    def past_sequence(self, mask: SDVariable | None) -> SDVariable | None:
        """What is left of a mask after a layer that runs over time."""
        return None if self.target.release >= (3, 16) else mask

    def weight(self, name: str, shape: Sequence[Extent], *, is_fixed: bool = False) -> SDVariable:
        """Entries ask in the order of the file. Later calls of the layer get the same variable."""
        layer = self.layer
        if name not in layer.weights:
            known = tuple(size for size in shape if type(size) is int)
            if len(known) != len(shape):
                raise ModelError(f"the shape of the {name} must be known, and is {tuple(shape)}")
            require_modest(known, f"the {name}")
            is_trainable = layer.is_trainable and not is_fixed
            kind = VariableType.VARIABLE if is_trainable else VariableType.CONSTANT
            with self.sd.graph.scoped(f"{layer.path}/"):
                variable = self.sd.graph.add_leaf(name, kind, self.dtype, known)
            layer.weights[name] = Weight(variable, is_trainable)
        return layer.weights[name].variable

    def weight_if(self, is_wanted: bool, name: str, shape: Sequence[Extent]) -> SDVariable | None:
        return self.weight(name, shape) if is_wanted else None

    def constant(self, value: Any) -> SDVariable:
        return self.target.constant(np.array(value, self.dtype))


def plus(x: SDVariable, bias: SDVariable | None) -> SDVariable:
    return x if bias is None else x + bias


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def per_axis(value: Any, rank: int) -> list[Any]:
    values = as_list(value)
    if len(values) not in (1, rank):
        raise ModelError(f"{value!r} does not have one entry for each of {rank} axes")
    return values * (rank // len(values))


def spatial_axes(x: SDVariable, data_format: str) -> range:
    return range(2, x.ndim) if data_format == "channels_first" else range(1, x.ndim - 1)
