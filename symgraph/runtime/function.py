"""A callable from feeds to results, which plans on first use and again after each edit."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from symgraph.core.builder import private
from symgraph.core.dtypes import Array, convert
from symgraph.core.errors import FeedError, NonFiniteError
from symgraph.core.graph import Graph
from symgraph.core.journal import transaction, without_collection
from symgraph.core.variable import Feeds, SDVariable
from symgraph.runtime.interpreter import Interpreter
from symgraph.runtime.kernels import Backend, Kernel
from symgraph.runtime.results import Labels, Results
from symgraph.runtime.size_values import SizeValues
from symgraph.transforms.planning import Plan

Planning: TypeAlias = Callable[[Sequence[SDVariable]], tuple[Plan, Sequence[str]]]
"""From the fed variables, the plan and the names of its leading results.

It runs in a private builder, so the nodes that it makes never join the graph.
"""
T = TypeVar("T")
_array_of = attrgetter("array")


class Recent(dict[Hashable, T], Generic[T]):
    """A cache that forgets its oldest entries. It needs no lock."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity

    def remember(self, key: Hashable, value: T) -> T:
        self[key] = value
        if len(self) > self.capacity:
            self.pop(list(self)[0], None)  # noqa: RUF015  (another thread may change it meanwhile)
        return value


class Prepared(NamedTuple):
    """All that runs with one set of feed keys share."""

    revision: object
    plan: Plan
    names: Sequence[str]
    feeds: list[tuple[Any, np.dtype[Any], SDVariable]]
    run: Kernel
    sizes: Recent[SizeValues]
    labels: Labels


class Function:
    """A run stores the state that its plan writes, and refuses any that is not finite."""

    def __init__(self, graph: Graph, planning: Planning, backend: Backend = Interpreter) -> None:
        self.graph, self._planning, self._backend = graph, planning, backend
        self._prepared = Recent[Prepared](16)

    @private
    def _plan(
        self, keys: Sequence[Any]
    ) -> tuple[object, Plan, Sequence[str], Labels, dict[SDVariable, Any]]:
        graph = self.graph
        fed = {graph[key]: key for key in keys}
        if len(fed) < len(keys):
            twice = next(graph[key] for key in keys if fed[graph[key]] is not key)
            raise FeedError(f"{twice.name!r} is fed twice")
        revision, (plan, names) = graph.revision, self._planning(list(fed))
        return revision, plan, names, Labels(graph, names), fed

    @without_collection
    def _prepare(self, feeds: Feeds) -> Prepared:
        revision, plan, names, labels, keys = self._plan(tuple(feeds))
        types = plan.program.types(plan.program.parameters)
        needed = [(keys[v], dtype, v) for v, (dtype, _) in zip(plan.fed, types, strict=False)]
        run = self._kernel(plan, names)
        prepared = Prepared(revision, plan, names, needed, run, Recent(64), labels)
        return self._prepared.remember(tuple(feeds), prepared)

    def _kernel(self, plan: Plan, names: Sequence[str]) -> Kernel:
        stored = zip(plan.program.parameters[len(plan.fed) :], plan.stored, strict=True)
        changing = {*plan.written, *plan.deferred}
        steady = frozenset(number for number, variable in stored if variable not in changing)
        return self._backend(plan.program.changed(steady=steady))

    def checked(self, feeds: Feeds | None) -> tuple[Prepared, list[Array], SizeValues]:
        """The `feeds` as arrays that fit the plan, and the sizes that they tell."""
        given: Any = {} if feeds is None else feeds
        if type(given) is not dict and not isinstance(given, Mapping):
            kind = type(feeds).__name__
            raise FeedError(
                f"feeds come first, and must be a dict of arrays by variable or name, not a {kind}"
            )
        prepared = self._prepared.get(tuple(given))
        if prepared is None or prepared.revision is not self.graph.revision:
            prepared = self._prepare(given)
        _, plan, _, needed, _, known_sizes, _ = prepared
        arguments, shapes = [], []
        for key, dtype, variable in needed:
            array = given[key]
            if type(array) is not np.ndarray or array.dtype is not dtype:
                array = convert(
                    array, dtype, f"the feed for {variable.name!r} (defined at {variable.line})"
                )
            arguments.append(array)
            shapes.append(array.shape)
        sizes = known_sizes.get(signature := tuple(shapes))
        if sizes is None:
            sizes = known_sizes.remember(signature, SizeValues(plan, shapes))
        return prepared, arguments, sizes

    def __call__(self, feeds: Feeds | None = None) -> Results:
        """The outputs by name or variable, from `feeds`, which are arrays by name or variable."""
        prepared, arguments, sizes = self.checked(feeds)
        _, plan, names, _, run, _, labels = prepared
        if plan.written or plan.deferred:
            with self.graph.state_lock:
                results = run(self.with_stored(arguments, plan), sizes)
                del arguments  # an array that is still referred to cannot be updated in place
                self._commit(prepared, results)
        else:
            results = run(self.with_stored(arguments, plan) if plan.stored else arguments, sizes)
        named = Results(zip(names, results))  # noqa: B905  (the keyword alone costs a tenth of a small call)
        named.labels = labels
        return named

    @transaction
    def _commit(self, prepared: Prepared, results: Sequence[Array]) -> None:
        written = prepared.plan.written
        for variable, array in zip(written, results[-len(written) :], strict=True):
            if not np.isfinite(array).all():
                raise NonFiniteError(
                    f"the next value of {variable.name!r} (defined at {variable.line}) is not "
                    "finite, so the run changed nothing. Look for NaN or huge values in the "
                    "data, with sd.find_nan"
                )
            self.graph.journal.set_attribute(variable, "array", array)

    def with_stored(self, arguments: list[Any], plan: Plan) -> list[Array]:
        """`arguments`, extended by the stored arrays that `plan` reads."""
        with self.graph.journal.lock:  # never half of another thread's update
            arguments += map(_array_of, plan.stored)
        return arguments
