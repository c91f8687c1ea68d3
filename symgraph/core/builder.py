"""`Builder`: where new nodes go while they are no part of the user's named graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar, copy_context
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate

import numpy as np

from symgraph.core.journal import Owner, Parameters, Result, without_collection
from symgraph.core.origin import Origin, user_origin
from symgraph.core.variable import SDVariable, VariableType

if TYPE_CHECKING:
    from symgraph.core.derivations import Derivation
    from symgraph.core.graph import Graph
    from symgraph.core.op import DynamicCustomOp
    from symgraph.core.shapes import SizeTable

ACTIVE: ContextVar[Mapping[Graph, Builder]] = ContextVar("builders", default={})  # noqa: B039
"""The innermost builder that this thread runs, for each graph that has one."""


class Builder:
    """While it runs, every op defined on its graph goes to it, and gets no name in the graph.

    So rules, decompositions and loop bodies are written as ordinary code, and may read any variable
    from outside. What they make is then traced into a program, kept, or simply dropped.
    """

    def __init__(
        self,
        graph: Graph,
        origin: Origin | None = None,
        *,
        is_body: bool = False,
        is_conditional: bool = False,
    ) -> None:
        """A body hands the constants that it makes to the builder around it.

        Conditional ops may never run, so the sizes that they need equal are only checked.
        """
        self.graph, self.outer = graph, graph.builder
        self.origin: Origin | None = origin or self.outer.origin
        self.sizes: SizeTable = self.outer.sizes
        self.is_conditional: bool = is_conditional or self.outer.is_conditional
        self.constant_owner: Builder = self.outer.constant_owner if is_body else self
        self.is_open, self.is_private = True, False
        # What random nodes draw from, in a body that gives each of its runs a state of its own.
        self.random_state: SDVariable | None = self.outer.random_state
        self.streams: Iterator[int] | None = self.outer.streams  # for a state that is its alone
        self.made: list[SDVariable] = []
        self.variables: dict[str, SDVariable] = {}  # those that were given a name
        self.literals: dict[object, tuple[SDVariable, DynamicCustomOp]] = {}
        self.derivations: dict[SDVariable, Derivation] = {}

    @classmethod
    def closed(cls) -> Builder:
        """The builder of the variables that have left their graph."""
        builder = object.__new__(cls)
        builder.is_open = False
        return builder

    def stand_in_state(self) -> SDVariable:
        """What a body draws from while it is recorded. Its op then gives each run a real state.

        Draws from outside keep the outer state, also where a gradient inside repeats them.
        """
        state = SDVariable(
            self.graph, "random_state", VariableType.PLACEHOLDER, np.dtype(np.uint64), ()
        )
        state.builder = Builder(self.graph)  # which never runs, and so never makes it void
        return state

    def captured(self, results: Sequence[SDVariable]) -> list[SDVariable]:
        """The variables from outside that its nodes read, or that are among `results`."""
        read = (given for v in self.made if v._op for given in v._op.inputs)
        return [v for v in dict.fromkeys((*read, *results)) if v.builder is not self]

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call `function`, once. Afterwards, the variables that were not kept are void."""
        context = copy_context()  # which restores the outer builder even after Ctrl-C
        context.run(ACTIVE.set, {**ACTIVE.get(), self.graph: self})
        try:
            return context.run(function, *arguments)
        finally:
            self.is_open, self.made, self.literals = False, [], {}

    @property
    def count(self) -> int:
        """How many variables it holds."""
        return len(self.made if self.outer is not self else self.variables)

    def add(
        self,
        variables: Sequence[SDVariable],
        name: str | None,
        default: str,
        scope: str | None = None,
    ) -> None:
        """Take in a leaf, or the outputs of one op. `scope` overrides the graph's current one."""
        self.made += variables
        for variable in variables:
            variable.builder = self
        if name is not None:
            # A name within a body never replaces a variable of the graph.
            graph, first = self.graph, f"{self.graph.scope}{name}"
            names = [first, *(f"{first}:{i}" for i in range(1, len(variables)))]
            names = names if graph.is_redefining else graph.claim_names(name, default, len(names))
            for variable, own in zip(variables, names, strict=True):
                variable._name, self.variables[own] = own, variable

    def size_finders(self) -> list[SDVariable]:
        """The outputs made here that tell a size which only a run can find."""
        ops = (v._op for v in self.made) if self.sizes.sources else ()
        finders = (op for op in ops if op and op.may_find_sizes and op.found_symbols())
        return [output for op in finders for output in op.outputs]

    def keep(self, results: Sequence[SDVariable], scope: str | None = None) -> None:
        """Hand the nodes that `results` need to the builder around this one."""
        needed = set(results)
        kept: list[SDVariable] = []
        for variable in reversed(self.made):  # each comes after its inputs
            op = variable._op
            if op is None:
                kept += needed.intersection([variable])
            elif variable is op.outputs[0] and not needed.isdisjoint(op.outputs):
                needed.update(op.inputs)
                kept.append(variable)
        self.outer.adopt(kept[::-1], scope)

    def adopt(self, variables: Sequence[SDVariable], scope: str | None) -> None:
        """Take in these leaves, and all outputs of the ops whose first outputs are among them."""
        for variable in variables:
            self.add(
                variable._op.outputs if variable._op else [variable], None, variable._name, scope
            )


def private(
    function: Callable[Concatenate[Owner, Parameters], Result],
) -> Callable[Concatenate[Owner, Parameters], Result]:
    """Let a function build freely on the graph of its first argument, which it leaves untouched."""

    @wraps(function)
    @without_collection
    def wrapper(owner: Any, /, *arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        graph: Graph = owner.graph
        if graph.builder.is_private:
            return function(owner, *arguments, **options)

        def build() -> Result:
            builder = Builder(graph, user_origin(), is_conditional=True)
            builder.is_private, builder.sizes = True, builder.sizes.copy()
            return builder.run(lambda: function(owner, *arguments, **options))

        return graph.journal.run(build)  # which keeps other threads' edits out

    return wrapper
