"""What a run returns."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from symgraph.core.dtypes import Array
from symgraph.core.errors import UnknownVariableError
from symgraph.core.graph import Graph
from symgraph.core.variable import SDVariable, VariableLike

_NO_NAME = object()


class Labels:
    """Which variable each name stood for in a run.

    The graph keeps the variables, so that results do not keep a whole model alive.
    """

    def __init__(self, graph: Graph, names: Iterable[str]) -> None:
        variables = {graph.variables[name]: name for name in names if name in graph.variables}
        self._names = frozenset(variables.values())
        graph.labelled[self] = variables

    def name_of(self, variable: SDVariable) -> object:
        """A name that the run did not give was added by the user, and any variable may read it."""
        otherwise = _NO_NAME if variable.name in self._names else variable.name
        return variable.graph.labelled.get(self, {}).get(variable, otherwise)


class Results(dict[str, Array]):
    """A dict of arrays by name, in which a variable stands for the name that it had in the run.

    Making one and reading it by name run no Python code, which would slow small compiled calls.
    """

    __slots__ = ("labels",)
    labels: Labels | None

    def _name(self, key: Any) -> Any:
        if not isinstance(key, SDVariable):
            return key
        labels = getattr(self, "labels", None)
        return key.name if labels is None else labels.name_of(key.resolved())

    def __missing__(self, key: Any) -> Array:
        if key in self:
            return self[self._name(key)]
        if self._name(key) is _NO_NAME:
            raise UnknownVariableError(
                f"the result {key.name!r} is of another variable, which had that name in the run"
                if self.labels in key.graph.labelled
                else f"{key.name!r} belongs to another graph than these results"
            )
        raise UnknownVariableError(f"{self._name(key)!r} is not among the results, {list(self)}")

    def __contains__(self, key: object) -> bool:
        return super().__contains__(self._name(key))

    def get(self, key: VariableLike, default: Any = None, /) -> Any:
        return super().get(self._name(key), default)

    def pop(self, key: VariableLike, /, *default: Any) -> Any:
        return super().pop(self._name(key), *(default or [self[key]]))

    def copy(self) -> "Results":
        twin = Results(self)
        twin.labels = getattr(self, "labels", None)
        return twin

    __copy__ = copy

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle or a deep copy leaves the graph behind, so there a variable is just its name.
        return Results, (dict(self),)

    if TYPE_CHECKING:

        def __getitem__(self, key: VariableLike) -> Array: ...
