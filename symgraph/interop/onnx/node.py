"""What an entry of the operator table sees of a node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from symgraph.core.dtypes import DType
from symgraph.core.errors import ModelError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import ImportedNode
from symgraph.interop.onnx.tensors import dtype_of


@dataclass(frozen=True)
class TensorSequence:
    """A value of ONNX's sequence type. Only the sequence operators take one."""

    tensors: tuple[SDVariable, ...]


@dataclass
class OnnxNode(ImportedNode):
    """Among its attributes, tensors are arrays, and a graph is a function of variables."""

    opset: int
    inputs: list[Any]
    """Variables, with None for an optional input that is left out."""
    output_count: int
    unnamed_outputs: frozenset[int] = frozenset()
    """The positions of the outputs that the model leaves out by an empty name."""
    training_norms: list[list[SDVariable]] = field(default_factory=list)
    """The results of the model's batch norms in training mode, to be switched once it is whole."""

    def input(self, position: int) -> SDVariable | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def has_output(self, position: int) -> bool:
        return position < self.output_count and position not in self.unnamed_outputs

    def dtype(self, name: str, default: DType) -> DType:
        """The element type that an optional attribute states."""
        return dtype_of(code) if (code := self.attribute(name, 0)) else default

    def choice(self, name: str, *known: Any) -> Any:
        """An attribute that must be one of `known`, of which the first is its default."""
        value = self.attribute(name, known[0])
        if value not in known:
            raise ModelError(f"the attribute {name} must be one of {known}, not {value!r}")
        return value


Entry: TypeAlias = Callable[..., SDVariable | Sequence[SDVariable | None]]
"""`entry(node, *inputs)`. A result is cast to the dtype of the input whose type it shares."""
OPERATORS: dict[str, Entry] = {}


def imports(*kinds: str) -> Callable[[Entry], Entry]:
    def register(entry: Entry) -> Entry:
        OPERATORS.update(dict.fromkeys(kinds, entry))
        return entry

    return register
