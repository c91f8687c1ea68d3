"""The named graph: variables by name, and what else a graph remembers."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import removal
from symgraph.core.builder import ACTIVE, Builder
from symgraph.core.complex_values import TAKE_A_PART, is_complex
from symgraph.core.dtypes import FLOAT32, Array, DType, as_dtype, require_kind
from symgraph.core.errors import DataTypeError, GraphError, UnknownVariableError, suggestion
from symgraph.core.journal import Journal, transaction
from symgraph.core.origin import Origin, user_line
from symgraph.core.randomness import RandomState
from symgraph.core.shapes import SizeTable
from symgraph.core.sizes import Shape
from symgraph.core.variable import SDVariable, VariableLike, VariableType

if TYPE_CHECKING:
    from symgraph.core.op import DynamicCustomOp
    from symgraph.core.program import Program
    from symgraph.samediff import SameDiff

_GRAPHS: weakref.WeakSet[Graph] = weakref.WeakSet()


def _recover_from_fork() -> None:
    for graph in _GRAPHS:
        graph.state_lock = threading.RLock()
        graph.journal.recover_from_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_recover_from_fork)


class _ThreadState(threading.local):
    scope = ""


class Graph(Builder):
    """The outermost builder, which names and keeps its nodes. Changes go through `journal`."""

    def __init__(self, sd: SameDiff | None, seed: int | None, dtype: DTypeLike = FLOAT32) -> None:
        self._sd = sd
        self.set_default_dtype(dtype)
        self.journal = Journal()
        self.graph = self.outer = self.constant_owner = self
        self.origin, self.random_state, self.streams, self.is_open = None, None, None, True
        self.is_conditional = self.is_private = self.is_redefining = False
        self.sizes = SizeTable(self.journal, self.revise)
        self.variables, self.derivations, self.literals = {}, {}, {}
        self.random = RandomState.from_seed(seed)
        self.generator: SDVariable | None = None  # the state that random nodes draw from
        self.state_lock = threading.RLock()  # makes runs that write state take turns
        self.losses: tuple[SDVariable, ...] = ()
        # Ops that give the next value of their first input, a STATE variable, in definition order.
        self.updates: tuple[DynamicCustomOp, ...] = ()
        # Variables whose values an importer built into other ops, as shapes, axes or settings.
        self.folded: dict[SDVariable, None] = {}
        # Whether each stored variable is a weight, where an imported file says so.
        self.stated_weights: dict[SDVariable, bool] = {}
        # From an imported weight or result to the penalty that training adds for it, or else to
        # the reason why training must not change it.
        self.regularizers: dict[SDVariable, SDVariable | str] = {}
        # Replaced by each change that can alter what existing variables compute; plans hold it.
        self.revision = object()
        self.decompositions: dict[object, Program] = {}  # a cache, by op and input types
        # For the results of each plan, the variables with the names that they had then.
        self.labelled = weakref.WeakKeyDictionary[object, dict[SDVariable, str]]()
        self._thread = _ThreadState()
        self.name_counts: dict[str, int] = {}
        _GRAPHS.add(self)

    @property
    def sd(self) -> SameDiff:
        if self._sd is None:
            raise GraphError("an op on arrays alone has no `sd`: run it with sg.execute(op)")
        return self._sd

    @property
    def scope(self) -> str:
        """What this thread's new names start with."""
        return self._thread.scope

    @property
    def builder(self) -> Builder:
        """Where this thread's new nodes go."""
        return ACTIVE.get().get(self, self)

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (self.sd, "graph")

    def set_default_dtype(self, dtype: DTypeLike) -> None:
        require_kind(as_dtype(dtype), "f", "the graph's default dtype")
        self.dtype = as_dtype(dtype)

    def dtype_or_default(self, dtype: DTypeLike | None) -> DType:
        return self.dtype if dtype is None else as_dtype(dtype)

    def revise(self) -> None:
        self.journal.set_attribute(self, "revision", object())

    @transaction
    def new_stream(self) -> int:
        """A number that no other user of this graph's randomness has."""
        if (own := self.builder.streams) is not None:
            return next(own)
        stream = self.random.streams
        self.journal.set_attribute(self, "random", self.random._replace(streams=stream + 1))
        return stream

    def _named(self, name: str) -> SDVariable | None:
        builder = self.builder
        while name not in builder.variables and builder is not self:
            builder = builder.outer
        return builder.variables.get(name)

    def has(self, key: object) -> bool:
        if isinstance(key, SDVariable):
            return key.graph is self and key.resolved().builder.is_open
        names = (key, key.removesuffix(":0")) if isinstance(key, str) else ()
        return any(self._named(name) is not None for name in names)

    def __getitem__(self, key: VariableLike) -> SDVariable:
        """The variable of this graph that `key` is, or names."""
        if isinstance(key, SDVariable):
            if key.graph is not self:
                raise GraphError(f"{key.name!r} belongs to another graph")
            key = key.resolved()
            if not key.builder.is_open:
                is_inner = hasattr(key.builder, "outer")
                raise GraphError(
                    f"{key.name!r} was computed inside a body: return it from there to use it"
                    if is_inner
                    else f"this {key.name!r} is no longer in the graph: look it up again"
                )
            return key
        if not isinstance(key, str):
            if is_complex(key):
                raise DataTypeError(f"expected a variable, not a complex value: {TAKE_A_PART}")
            raise GraphError(f"expected a variable or its name, not a {type(key).__name__}")
        for name in (key, key.removesuffix(":0")):
            if (found := self._named(name)) is not None:
                return found
        raise UnknownVariableError(
            f"no variable is named {key!r}.{suggestion(key, self.variables)}"
        )

    def select(self, keys: VariableLike | Sequence[VariableLike]) -> list[SDVariable]:
        """The variables for one key or for several."""
        is_single = isinstance(keys, str | SDVariable) or not hasattr(keys, "__iter__")
        is_single = is_single or (not isinstance(keys, list | tuple) and is_complex(keys))
        return [self[keys]] if is_single else [self[key] for key in keys]  # type: ignore[index]

    def ops(self) -> list[DynamicCustomOp]:
        return list(dict.fromkeys(v.op for v in self.variables.values() if v.op is not None))

    def claim_names(
        self, name: str | None, default: str, count: int = 1, scope: str | None = None
    ) -> list[str]:
        """Free names in the current scope for `count` outputs: `name`, `name:1` and so on."""
        if name is not None and not isinstance(name, str):
            raise GraphError(f"a name must be text, not a {type(name).__name__}")
        base = (self.scope if scope is None else scope) + (default if name is None else name)
        number = self.name_counts.get(base, 0) if name is None else 0
        while True:
            first = f"{base}_{number}" if number else base
            names = [first] if count == 1 else [first, *(f"{first}:{i}" for i in range(1, count))]
            if self.variables.keys().isdisjoint(names):
                break
            if name is not None:
                taken = next(taken for taken in names if taken in self.variables)
                if not self.is_redefining:
                    raise self.name_clash(taken)
                removal.drop(self.variables[taken])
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

    def add(
        self,
        variables: Sequence[SDVariable],
        name: str | None,
        default: str,
        scope: str | None = None,
    ) -> None:
        first = variables[0]
        with self.journal.lock:
            base = (self._thread.scope if scope is None else scope) + default
            number = self.name_counts.get(base, 0)
            own = f"{base}_{number}"
            if number and name is None and len(variables) == 1 and own not in self.variables:
                self.journal.on_undo(Graph._take_back, self, variables, base, number)
                first._name, first.builder = own, self
                self.variables[own], self.name_counts[base] = first, number + 1
            else:
                names = self.claim_names(name, default, len(variables), scope)
                self.journal.on_undo(Graph._take_back, self, variables, base, 0)
                for variable, own in zip(variables, names, strict=True):
                    variable._name, variable.builder, self.variables[own] = own, self, variable
            if first._op is None or first._op.may_find_sizes:
                for variable in variables:
                    self.sizes.note_source(variable)

    def adopt(self, variables: Sequence[SDVariable], scope: str | None) -> None:
        """A gradient can bring a million nodes, so the plain ones share their journal entries."""
        prefix, taken, counts = (
            self.scope if scope is None else scope,
            self.variables,
            self.name_counts,
        )
        self.journal.on_undo(counts.update, dict(counts))
        self.journal.on_undo(Graph._take_back, self, variables, "", 0)
        for variable in variables:
            base, op = prefix + variable._name, variable._op
            own = f"{base}_{(number := counts.get(base, 0))}"
            if not number or op is None or len(op.outputs) > 1 or op.may_find_sizes or own in taken:
                super().adopt([variable], scope)
            else:
                variable._name, variable.builder, taken[own], counts[base] = (
                    own,
                    self,
                    variable,
                    number + 1,
                )

    def _take_back(self, variables: Sequence[SDVariable], base: str, number: int) -> None:
        if number:
            self.name_counts[base] = number
        for variable in variables:
            if self.variables.get(variable._name) is variable:
                del self.variables[variable._name]
            variable.builder = Builder.closed()

    @contextmanager
    def redefining(self) -> Iterator[None]:
        with self.journal.block():
            outer, self.is_redefining = self.is_redefining, True
            try:
                yield
            finally:
                self.is_redefining = outer

    @transaction
    def add_leaf(
        self, name: str | None, variable_type: VariableType, dtype: DType, shape: Shape
    ) -> SDVariable:
        """A leaf joins the named graph, unless it is a constant that a rule or a pass makes."""
        builder, default = self.builder, variable_type.name.lower()
        line = builder.origin.line if builder.origin else user_line()
        variable = SDVariable(self, default, variable_type, dtype, shape, line)
        owner = builder.constant_owner if variable_type is VariableType.CONSTANT else self
        owner.add([variable], name, default)
        return variable

    @transaction
    def add_stored(self, name: str | None, variable_type: VariableType, array: Array) -> SDVariable:
        """A leaf that takes over `array`, which must be in C order."""
        variable = self.add_leaf(name, variable_type, array.dtype, array.shape)
        variable.array = array
        return variable

    def add_constant(self, array: Array) -> SDVariable:
        return self.add_stored(None, VariableType.CONSTANT, array)

    def require_not_folded(self, variables: Iterable[SDVariable], action: str) -> None:
        for variable in filter(self.folded.__contains__, variables):
            raise GraphError(
                f"{variable.name!r} cannot be {action}: the import built its value into the ops "
                "that use it, as a shape, an axis or a setting. To vary it, make it an input of "
                "the model, with no stored value"
            )

    @transaction
    def store(self, variable: SDVariable, array: Array) -> None:
        if variable in self.folded and not np.array_equal(array, variable.value):
            self.require_not_folded([variable], "given another value")
        self.journal.set_attribute(variable, "array", array)
        if variable.variable_type is VariableType.CONSTANT:
            self.revise()  # plans fold constants

    @contextmanager
    def scoped(self, scope: str) -> Iterator[None]:
        """New names start with `scope`, which replaces the current prefix."""
        outer, self._thread.scope = self.scope, scope
        try:
            yield
        finally:
            self._thread.scope = outer

    @contextmanager
    def deriving(self, origin: Origin | None) -> Iterator[None]:
        """New nodes take this origin, so that an error in one points at the user's own op."""
        builder = self.builder
        outer, builder.origin = builder.origin, origin
        try:
            yield
        finally:
            builder.origin = outer
