"""The graph store: variables by name, and what else a graph remembers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from symgraph.core.dtypes import Array, DType
from symgraph.core.errors import GraphError, UnknownVariableError, suggestion
from symgraph.core.journal import Journal, ProcessLock
from symgraph.core.origin import Origin, user_line
from symgraph.core.randomness import RandomState
from symgraph.core.shapes import SizeTable
from symgraph.core.sizes import Shape
from symgraph.core.variable import SDVariable, VariableLike, VariableType

if TYPE_CHECKING:
    from symgraph.core.derivations import Derivation
    from symgraph.core.op import DynamicCustomOp
    from symgraph.samediff import SameDiff


class Graph:
    """Changes go through `journal`, inside a transaction (`with graph.journal:`)."""

    blank: ClassVar[type[SameDiff]]
    """Makes an empty graph with its owner, for an op that has only arrays."""

    def __init__(self, sd: SameDiff, seed: int | None) -> None:
        self.sd = sd
        self.random = RandomState.from_seed(seed)
        self.generator: SDVariable | None = None  # the state that random nodes draw from
        self.journal = Journal()
        self.state_lock = ProcessLock()  # makes runs that write state take turns
        self.sizes = SizeTable(self.journal, self.revise)
        self.variables: dict[str, SDVariable] = {}
        self.losses: tuple[SDVariable, ...] = ()
        # Ops that give the next value of their first input, a STATE variable, in definition order.
        self.updates: tuple[DynamicCustomOp, ...] = ()
        self.derivations: dict[SDVariable, Derivation] = {}  # by gradient
        # Variables whose values an importer built into other ops, as shapes, axes or settings.
        self.folded: dict[SDVariable, None] = {}
        # Replaced by each change that can alter what existing variables compute; plans hold it.
        self.revision = object()
        self.inferred: dict[object, list[tuple[DType, Shape]]] = {}  # by a composite's description
        self.literals: dict[object, SDVariable] | None = None  # shared during a reverse sweep
        self.scope = ""
        self.is_redefining = False
        self.origin: Origin | None = None
        self.name_counts: dict[str, int] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (self.sd, "graph")

    def revise(self) -> None:
        self.journal.set_attribute(self, "revision", object())

    def new_stream(self) -> int:
        """A number that no other user of this graph's randomness has."""
        stream = self.random.streams
        self.journal.set_attribute(self, "random", self.random._replace(streams=stream + 1))
        return stream

    def has(self, key: object) -> bool:
        if isinstance(key, SDVariable):
            return key.graph is self and self.variables.get(key.name) is key.resolved()
        return isinstance(key, str) and not self.variables.keys().isdisjoint(
            (key, key.removesuffix(":0"))
        )

    def __getitem__(self, key: VariableLike) -> SDVariable:
        """The variable of this graph that `key` is, or names."""
        if isinstance(key, SDVariable):
            if key.graph is not self:
                raise GraphError(f"{key.name!r} belongs to another graph")
            key = key.resolved()
            if self.variables.get(key.name) is not key:
                raise GraphError(f"this {key.name!r} is no longer in the graph: look it up again")
            return key
        if not isinstance(key, str):
            raise GraphError(f"expected a variable or its name, not a {type(key).__name__}")
        for name in (key, key.removesuffix(":0")):
            if name in self.variables:
                return self.variables[name]
        raise UnknownVariableError(
            f"no variable is named {key!r}.{suggestion(key, self.variables)}"
        )

    def select(self, keys: VariableLike | Sequence[VariableLike]) -> list[SDVariable]:
        """The variables for one key or for several."""
        is_single = isinstance(keys, str | SDVariable) or not hasattr(keys, "__iter__")
        return [self[keys]] if is_single else [self[key] for key in keys]  # type: ignore[index]

    def ops(self) -> list[DynamicCustomOp]:
        return list(dict.fromkeys(v.op for v in self.variables.values() if v.op is not None))

    def claim_names(self, name: str | None, default: str, count: int = 1) -> list[str]:
        """Free names in the current scope for `count` outputs: `name`, `name:1` and so on."""
        if name is not None and not isinstance(name, str):
            raise GraphError(f"a name must be text, not a {type(name).__name__}")
        base = self.scope + (default if name is None else name)
        number = self.name_counts.get(base, 0) if name is None else 0
        if number and count == 1 and (first := f"{base}_{number}") not in self.variables:
            self.journal.set_item(self.name_counts, base, number + 1)
            return [first]
        while True:
            first = f"{base}_{number}" if number else base
            names = [first] if count == 1 else [first, *(f"{first}:{i}" for i in range(1, count))]
            if self.variables.keys().isdisjoint(names):
                break
            if name is not None:
                taken = next(taken for taken in names if taken in self.variables)
                if not self.is_redefining:
                    raise self.name_clash(taken)
                self.drop(self.variables[taken])
                continue
            number += 1
        if name is None:
            self.journal.set_item(self.name_counts, base, number + 1)
        return names

    def name_clash(self, name: str) -> GraphError:
        return GraphError(
            f"the name {name!r} is taken by the variable defined at {self.variables[name].line}. "
            f"Use that one as sd[{name!r}], choose another name or, to replace it (as when a cell "
            "runs again), define it under `with sd.redefining():`"
        )

    def add(self, variable: SDVariable, *, has_new_sizes: bool = True) -> SDVariable:
        self.journal.set_item(self.variables, variable.name, variable)
        if has_new_sizes:
            self.sizes.note_source(variable)
        return variable

    def added_since(self, count: int) -> list[SDVariable]:
        """The variables after the first `count`."""
        return [*islice(reversed(self.variables.values()), len(self.variables) - count)][::-1]

    def discard(self, variable: SDVariable) -> None:
        """Take out a variable that nothing in the graph uses."""
        self.journal.remove_item(self.variables, variable.name)
        if variable in self.derivations:
            self.journal.remove_item(self.derivations, variable)

    def drop(self, variable: SDVariable) -> None:
        """Take out a variable, and all that is computed from it."""
        users: dict[SDVariable, list[DynamicCustomOp]] = {}
        for op in self.ops():
            for given in op.inputs:
                users.setdefault(given, []).append(op)
        dropped, pending = (
            set[SDVariable](),
            [*(variable.op.outputs if variable.op else [variable])],
        )
        while pending:
            if (item := pending.pop()) not in dropped:
                dropped.add(item)
                pending += [output for op in users.get(item, ()) for output in op.outputs]
        self.remove(dropped)

    def remove(self, dropped: set[SDVariable]) -> None:
        """Take out variables that none of the others need."""
        change = self.journal.set_attribute
        change(self, "variables", {n: v for n, v in self.variables.items() if v not in dropped})
        kept = {g: d for g, d in self.derivations.items() if g not in dropped}
        change(self, "derivations", {g: d.mapped(lambda s: s - dropped) for g, d in kept.items()})
        change(self, "folded", {v: None for v in self.folded if v not in dropped})
        change(self, "losses", tuple(loss for loss in self.losses if loss not in dropped))
        change(self, "updates", tuple(op for op in self.updates if op.output not in dropped))
        change(self, "generator", None if self.generator in dropped else self.generator)
        self.sizes.forget_unused(list(self.variables.values()))
        self.revise()

    @contextmanager
    def redefining(self, is_allowed: bool = True) -> Iterator[None]:
        with self.journal:
            outer, self.is_redefining = self.is_redefining, is_allowed
            try:
                yield
            finally:
                self.is_redefining = outer

    def add_leaf(
        self, name: str | None, variable_type: VariableType, dtype: DType, shape: Shape
    ) -> SDVariable:
        with self.journal:
            [name] = self.claim_names(name, variable_type.name.lower())
            line = self.origin.line if self.origin else user_line()
            return self.add(SDVariable(self, name, variable_type, dtype, shape, line))

    def add_stored(self, name: str | None, variable_type: VariableType, array: Array) -> SDVariable:
        """A leaf that takes over `array`, which must be in C order."""
        with self.journal:
            variable = self.add_leaf(name, variable_type, array.dtype, array.shape)
            variable.array = array
            return variable

    def require_not_folded(self, variables: Iterable[SDVariable], action: str) -> None:
        for variable in filter(self.folded.__contains__, variables):
            raise GraphError(
                f"{variable.name!r} cannot be {action}: the import built its value into the ops "
                "that use it, as a shape, an axis or a setting. To vary it, make it an input of "
                "the model, with no stored value"
            )

    def store(self, variable: SDVariable, array: Array) -> None:
        if variable in self.folded and not np.array_equal(array, variable.value):
            self.require_not_folded([variable], "given another value")
        with self.journal:
            self.journal.set_attribute(variable, "array", array)
            if variable.variable_type is VariableType.CONSTANT:
                self.revise()  # plans fold constants

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Nodes made inside can be used, but leave the graph, and free their names, at the end."""
        count, name_counts = len(self.variables), self.name_counts
        self.name_counts = {}
        try:
            with self.scoped(f"\0{count}/"):  # a prefix that no name in use has
                yield
        finally:
            self.name_counts = name_counts
            while len(self.variables) > count:
                self.variables.popitem()

    @contextmanager
    def scoped(self, scope: str) -> Iterator[None]:
        """New names start with `scope`, which replaces the current prefix."""
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    @contextmanager
    def deriving(self, origin: Origin | None) -> Iterator[None]:
        """New nodes take this origin, so that an error in one points at the user's own op."""
        outer, self.origin = self.origin, origin
        try:
            yield
        finally:
            self.origin = outer
