"""What a run returns."""

from typing import TYPE_CHECKING, Any

from symgraph.core.dtypes import Array
from symgraph.core.errors import UnknownVariableError
from symgraph.core.variable import SDVariable, VariableLike


def _name(key: Any) -> Any:
    return key.name if isinstance(key, SDVariable) else key


class Results(dict[str, Array]):
    """A dict of arrays by name, in which a variable may stand for its name.

    Making one and reading it by name run no Python code, which would slow small compiled calls.
    """

    __slots__ = ()

    def __missing__(self, key: VariableLike) -> Array:
        if key in self:
            return self[_name(key)]
        raise UnknownVariableError(f"{_name(key)!r} is not among the results, {list(self)}")

    def __contains__(self, key: object) -> bool:
        return super().__contains__(_name(key))

    def get(self, key: VariableLike, default: Any = None, /) -> Any:
        return super().get(_name(key), default)

    def pop(self, key: VariableLike, /, *default: Any) -> Any:
        return super().pop(_name(key), *default)

    def copy(self) -> "Results":
        return Results(self)

    if TYPE_CHECKING:

        def __getitem__(self, key: VariableLike) -> Array: ...
