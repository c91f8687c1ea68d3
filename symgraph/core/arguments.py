"""An op's argument lists: checking what goes in, and reading them by name."""

import numbers
from typing import Any, Generic, TypeVar

import numpy as np

from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import as_integer
from symgraph.core.sizes import Extent, Size

T = TypeVar("T")


class Argument(Generic[T]):
    """A named attribute backed by one entry of an argument list, or by a slice of it."""

    def __init__(self, list_name: str, position: int | slice = 0) -> None:
        self.list_name, self.position = list_name, position

    def __get__(self, op: object, owner: type | None = None) -> T:
        value: Any = self if op is None else getattr(op, self.list_name)[self.position]
        result: T = tuple(value) if type(value) is list else value  # type: ignore[assignment]
        return result

    def __set__(self, op: object, value: T) -> None:
        getattr(op, self.list_name)[self.position] = value

    def positions(self, op: Any, start: int = 0) -> range:
        """The entries of the list that it reads, if its position is counted from `start`."""
        own = self.position
        entries = range(start, len(getattr(op, self.list_name)))
        return entries[own if isinstance(own, slice) else slice(own, own + 1)]


class OptionalArgument(Argument[T | None]):
    """An entry at the end of its list, which reads as None if it was left out."""

    def __get__(self, op: object, owner: type | None = None) -> T | None:
        try:
            return super().__get__(op, owner)
        except IndexError:
            return None


def integer_argument(value: object) -> Extent:
    if type(value) is int or isinstance(value, Size):
        return value
    return as_integer(value, "an axis, size or other integer argument")


def float_argument(value: object) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise InvalidArgumentError(f"a float argument must be a number, not {value!r}")
    return float(value)


def bool_argument(value: object) -> bool:
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise InvalidArgumentError(f"a flag must be True or False, not {value!r}")
    return bool(value)


def string_argument(value: object) -> str:
    if not isinstance(value, str):
        raise InvalidArgumentError(f"a string argument must be text, not {value!r}")
    return value
