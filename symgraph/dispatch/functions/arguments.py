"""Reading the arguments of NumPy's functions."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.dtypes import as_dtype, floating, is_floating
from symgraph.core.errors import InvalidArgumentError, ShapeError, UnsupportedOperationError
from symgraph.core.operands import as_variables
from symgraph.core.shapes import normalize_axis
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.dispatch.table import implements
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import flattened, reshape

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


Entry = TypeVar("Entry", bound=Callable[..., Any])
Fixed: TypeAlias = Any  # an option of which only the default is implemented

_WAYS = {
    "out": "use the variable that the call returns",
    "order": "leave it out, and transpose the variable for another order",
    "casting": "leave it out, and use .astype",
}


def entry(*functions: Callable[..., Any]) -> Callable[[Entry], Entry]:
    """Registers an entry for NumPy's functions, and reads its arguments by their annotations.

    An `SDVariable` may come as an array, a number or a list. A `Fixed` option must be its default.
    """

    def register(define: Entry) -> Entry:
        signature = inspect.signature(define)

        @functools.wraps(define)
        def read(sd: SameDiff, *arguments: Any, **options: Any) -> Any:
            bound = signature.bind(sd, *arguments, **options)
            for name, value in bound.arguments.items():
                parameter = signature.parameters[name]
                default, annotation = parameter.default, parameter.annotation
                if annotation in ("SDVariable", "SDVariable | None") and value is not default:
                    bound.arguments[name] = variable(sd, value)
                elif annotation == "Fixed" and (
                    type(value) is not type(default) or value != default
                ):
                    raise unsupported(f"the option {name}", _WAYS.get(name, "only its default is"))
            return define(*bound.args, **bound.kwargs)

        for function in functions:
            implements(function)(read)
        return typing.cast(Entry, read)

    return register


def unsupported(what: str, way: str) -> UnsupportedOperationError:
    return UnsupportedOperationError(f"{what} is not supported on variables: {way}")


def leaves(value: Any) -> Iterator[Any]:
    """What is in nested lists, tuples and slices."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, slice):
        yield from (value.start, value.stop, value.step)
    else:
        yield value


def holds_variables(value: Any) -> bool:
    return any(isinstance(leaf, SDVariable) for leaf in leaves(value))


def _stacked(sd: SameDiff, nested: list[Any] | tuple[Any, ...]) -> SDVariable:
    """Numbers adapt to the variables of all rows, so a row such as [0, 0, 1] widens nothing."""
    elements = iter(as_variables(sd.graph, [*leaves(nested)]))

    def build(item: Any) -> SDVariable:
        return sd.stack([*map(build, item)]) if isinstance(item, list | tuple) else next(elements)

    return build(nested)


def variables(sd: SameDiff, *values: Any) -> tuple[SDVariable, ...]:
    """Python numbers take their dtype from the others, and lists of variables are stacked."""
    stacked = [
        _stacked(sd, v) if isinstance(v, list | tuple) and holds_variables(v) else v for v in values
    ]
    return as_variables(sd.graph, stacked)


def as_arrays(sd: SameDiff, *values: Any) -> tuple[SDVariable, ...]:
    """As `variables`, for the functions in which NumPy takes a Python integer as an int64."""
    found = [v for v in values if isinstance(v, SDVariable)]
    is_integral = not any(is_floating(v.dtype) for v in found)
    return variables(sd, *(np.array(v) if is_integral and type(v) is int else v for v in values))


def variable(sd: SameDiff, value: Any) -> SDVariable:
    return variables(sd, value)[0]


def in_dtype(x: SDVariable, dtype: DTypeLike | None) -> SDVariable:
    return x if dtype is None else cast(x, as_dtype(dtype))


def as_floating(x: SDVariable) -> SDVariable:
    return cast(x, floating(x.dtype))


def with_rank(x: SDVariable, rank: int) -> SDVariable:
    """`x` with leading axes of size 1, until it has at least `rank` axes."""
    return reshape(x, (1,) * (rank - x.ndim) + x.shape)


def on_axis(x: SDVariable, axis: int | None) -> tuple[SDVariable, int]:
    """`x` and an axis counted from the front, where None means the one axis of the flat array."""
    if axis is None:
        return x if x.ndim == 1 else flattened(x), 0
    return x, normalize_axis(axis, x.ndim)


def known(size: Extent, what: str) -> int:
    if not isinstance(size, int):
        raise ShapeError(f"{what} must be known when the graph is defined, but is {size}")
    return size


def choose(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InvalidArgumentError(f"on variables, {name} must be one of {listed}, not {value!r}")
