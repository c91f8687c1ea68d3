"""What an entry of the operator table sees of a node."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from symgraph.core.dtypes import Array
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import ImportedNode, as_list
from symgraph.interop.tensorflow.protos import read_attribute

# These repeat what the inputs tell, or only choose between kernels with one result.
_HARMLESS = {"N", "use_cudnn_on_gpu", "validate_indices", "grad_a", "grad_b", "grad_x", "grad_y"}


class TensorFlowNode(ImportedNode):
    def decoded(self, attribute: Any) -> Any:
        return read_attribute(attribute)

    def choice(self, name: str, *supported: Any) -> Any:
        """An attribute of which only some values are implemented; the first is its default."""
        if (value := self.attribute(name, supported[0])) not in supported:
            raise UnsupportedOperationError(f"{name}={value!r} is not supported")
        return value

    def refuse_unread(self) -> None:
        unread = [
            name
            for name, value in self.attributes.items()
            if name not in self.read | _HARMLESS
            and not (name.startswith("_") or value.HasField("type") or value.list.type)
        ]
        if unread:
            raise UnsupportedOperationError(f"the attributes {sorted(unread)} are not supported")

    def integers(self, variable: SDVariable) -> Any:
        """The value of an input that has to be constant, as a number or nested lists."""
        return as_list(self._constant(variable))

    def integer(self, variable: SDVariable) -> int:
        return int(self._constant(variable).item())

    def _constant(self, x: SDVariable) -> Array:
        if (value := self.target.numbers(x)) is None:
            raise UnsupportedOperationError(
                f"this input must be a constant, unlike {x.name!r}{self.target.advice(x)}"
            )
        return value


Entry: TypeAlias = Callable[..., SDVariable | Sequence[SDVariable]]
"""`entry(node, *inputs)`."""
OPERATORS: dict[str, Entry] = {}
RESULT_TYPES: dict[str, tuple[str, str | None]] = defaultdict(lambda: ("T", None))
"""The attribute that gives the first result's dtype, unless that is bool, and its default."""


def imports(*kinds: str, result: str = "T", default: str | None = None) -> Callable[[Entry], Entry]:
    RESULT_TYPES.update(dict.fromkeys(kinds, (result, default)))

    def register(entry: Entry) -> Entry:
        OPERATORS.update(dict.fromkeys(kinds, entry))
        return entry

    return register


def imports_methods(namespace: str, same_names: str = "", **renamed: str) -> None:
    """Ops without attributes, whose inputs are the arguments of a method such as `sd.math.abs`.

    The method of each word in `same_names` is that word in lower case.
    """
    methods = {kind: kind.lower() for kind in same_names.split()} | renamed

    def entry(node: TensorFlowNode, *inputs: SDVariable) -> Any:
        owner = getattr(node.sd, namespace) if namespace else node.sd
        return getattr(owner, methods[node.kind])(*inputs)

    imports(*methods)(entry)
