"""What both importers do around their tables: order, naming, errors and shape tensors."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from symgraph.core import edits, sizes
from symgraph.core.dtypes import INT64, Array, DType, as_dtype
from symgraph.core.errors import ModelError, SymgraphError, UnsupportedOperationError
from symgraph.core.names import INNER_SCOPE
from symgraph.core.shapes import is_static
from symgraph.core.sizes import Extent, Size
from symgraph.core.variable import SDVariable, VariableType
from symgraph.interop.branches import BranchChoices
from symgraph.interop.files import require_modest
from symgraph.interop.known import KnownValues
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import Identity
from symgraph.samediff import SameDiff

Key = TypeVar("Key", bound=Hashable)

_MOST_LISTED = 100_000
_REQUIRED: Any = object()


def dependency_order(
    roots: Iterable[Key], needs: Callable[[Key], Iterable[Key]], describe: Callable[[Key], str]
) -> list[Key]:
    """The roots and all that they need, each after what it needs."""
    is_done: dict[Key, bool] = {}
    order, stack = [], [(root, False) for root in reversed(list(roots))]
    while stack:
        key, is_leaving = stack.pop()
        if is_leaving:
            is_done[key] = True
            order.append(key)
        elif key not in is_done:
            is_done[key] = False
            stack += [(key, True), *((other, False) for other in reversed(list(needs(key))))]
        elif not is_done[key]:
            raise ModelError(f"the graph has a cycle through {describe(key)}")
    return order


def refuse_unsupported(nodes: Mapping[str, Sequence[str]]) -> None:
    """One error for all the op types that cannot be imported, each with its nodes' names."""
    if nodes:
        listed = []
        for kind, names in sorted(nodes.items()):
            more = f" and {len(names) - 8} more" if len(names) > 8 else ""
            listed.append(f"{kind} ({', '.join(map(repr, names[:8]))}{more})")
        raise UnsupportedOperationError(
            f"the outputs need ops that cannot be imported: {'; '.join(listed)}"
        )


def as_list(value: Array) -> Any:
    """Sizes or axes as Python's numbers, which take far more memory and time than an array's."""
    if value.size > _MOST_LISTED:
        raise ModelError(
            f"a list of sizes or axes has {value.size:,} entries, "
            f"past the limit of {_MOST_LISTED:,}"
        )
    return value.tolist()


class ImportTarget:
    """The graph that an importer fills."""

    def __init__(self, branches: BranchChoices | None = None) -> None:
        self.sd = SameDiff()
        self.branches = branches or BranchChoices()
        self.known = KnownValues()
        # For a quantised tensor, the floats whose gradient stands in for its own.
        self.surrogates: dict[SDVariable, SDVariable] = {}
        # The constants that a model gives among its ops, while it stores its weights apart.
        self.literals: set[SDVariable] = set()
        self._named: set[SDVariable] = set()

    @contextmanager
    def node(self, kind: str, name: str) -> Iterator[None]:
        """Around one node's entry. Its inner variables go in a scope that models do not use."""
        try:
            with self.sd.graph.scoped(name + INNER_SCOPE):
                yield
        except SymgraphError as error:
            detail = f": {error.subject}" if error.subject else ""
            error.subject = f"{kind} node {name!r}{detail}"
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # Entries take a node to be well formed, rather than each checking its inputs.
            raise ModelError(f"{kind} node {name!r} is malformed: {error!r}") from error

    def named(self, variable: SDVariable, name: str) -> SDVariable:
        """The value under the model's name for it, so that it can be fetched and fed."""
        require_modest(variable.shape, f"the value {name!r}")
        if variable in self._named or variable is self.sd.graph.generator:
            with self.sd.graph.scoped(""):
                copy = Identity(variable).outputVariable(name)
            if variable in self.surrogates:
                self.surrogates[copy] = self.surrogates[variable]
            variable = copy
        else:
            edits.rename(variable, name)
        self._named.add(variable)
        return variable

    def constant(self, array: Array) -> SDVariable:
        """Takes the array over, where `sd.constant` would copy it."""
        owned = np.asarray(array, as_dtype(array.dtype), order="C")
        return self.sd.graph.add_stored(None, VariableType.CONSTANT, owned)

    def advice(self, variable: SDVariable) -> str:
        """The end of a message, with the options that could make this known at import."""
        reached, pending = {variable}, [variable]
        while pending:
            if op := pending.pop().op:
                pending += [x for x in op.inputs if x not in reached]
                reached.update(op.inputs)
        inputs = [x for x in self._named if x.variable_type is VariableType.PLACEHOLDER]
        options = {
            "shapes": [x for x in inputs if not is_static(x.shape)],
            "constants": [x for x in inputs if x in reached and is_static(x.shape)],
        }
        ways = [
            f"{option}= for {', '.join(sorted(repr(x.name) for x in listed)[:8])}"
            for option, listed in options.items()
            if listed
        ]
        return f". Importing with {' or '.join(ways)} may settle it" if ways else ""

    def size_vector(self, shape: Sequence[Extent], dtype: DType = INT64) -> SDVariable:
        if not any(isinstance(size, Size) for size in shape):
            return self.constant(np.array(shape, dtype))
        return cast(self.sd.stack([self.sd.scalar(size, INT64) for size in shape]), dtype)

    def vector(self, entries: Sequence[Any]) -> SDVariable:
        """The inverse of `entries`."""
        if not any(isinstance(entry, SDVariable) for entry in entries):
            return self.size_vector(entries)
        sd = self.sd
        return sd.stack([e if isinstance(e, SDVariable) else sd.scalar(e, INT64) for e in entries])

    def numbers(self, variable: SDVariable) -> Array | None:
        """The value, if it is known and holds no unknown size."""
        value = self.known(variable)
        return None if value is None or value.dtype == object else value

    def entries(self, variable: SDVariable) -> list[Any]:
        """Each element of an integer tensor: an int, a `Size`, or an int64 scalar variable."""
        value, count = self.known(variable), sizes.product(variable.shape)
        if value is not None:
            return list(as_list(value.ravel()))
        if not isinstance(count, int) or count > 1024:
            raise UnsupportedOperationError(
                f"the length of {variable.describe()} must be known and small"
                + self.advice(variable)
            )
        return list(cast(variable, INT64).reshape((count,)))

    def sizes(self, variable: SDVariable) -> list[Extent]:
        """A tensor of sizes. One that only a run can tell must not be negative."""
        return [*map(as_size, self.entries(variable))]

    def reshaped(self, x: SDVariable, entries: Sequence[Any]) -> SDVariable:
        """`x` in a shape given as `entries`, of which any one may turn out to be -1."""
        if not any(isinstance(entry, SDVariable) for entry in entries):
            return x.reshape(entries)
        sd, given = self.sd, self.vector(entries)
        is_open = given.eq(-1)
        rest = sd.size(x) // sd.math.max(sd.where(is_open, 1, given).prod(), 1)
        resolved = sd.where(is_open, rest, given)
        is_known = [not isinstance(entry, SDVariable) and entry != -1 for entry in entries]
        return x.reshape(
            [e if is_known[i] else as_size(resolved[i]) for i, e in enumerate(entries)]
        )


@dataclass
class ImportedNode:
    """What an entry of an operator table sees of a node, in either format."""

    target: ImportTarget
    kind: str
    attributes: Mapping[str, Any]
    read: set[str] = field(default_factory=set, kw_only=True)

    @property
    def sd(self) -> SameDiff:
        return self.target.sd

    def attribute(self, name: str, default: Any = _REQUIRED) -> Any:
        """One that matters and is never read makes the import fail."""
        self.read.add(name)
        if name in self.attributes:
            return self.decoded(self.attributes[name])
        if default is _REQUIRED:
            raise ModelError(f"the attribute {name!r} is missing")
        return default

    def decoded(self, attribute: Any) -> Any:
        return attribute
