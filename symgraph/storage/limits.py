"""What a saved model may hold. Saving checks the same limits, so what is saved can be loaded."""

from collections.abc import Sequence
from typing import Any, TypeVar

from symgraph.core.errors import StorageError

T = TypeVar("T")

BODY_DEPTH = 32
SIZE_DEPTH = 100
SIZE_PARTS = 10_000
ELEMENTS = 2**56  # so that no count of bytes overflows in native code


def require_within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise StorageError(f"{what} is above the limit of {limit:,}")


def expect(value: Any, kind: type[T]) -> T:
    """`value`, which must be of exactly this type: True is no int here."""
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value


def natural(value: Any) -> int:
    if type(value) is not int or value < 0:
        raise ValueError("expected a whole number that is not negative")
    return value


def pick(table: Sequence[T], numbers: Any) -> tuple[T, ...]:
    return tuple([table[natural(number)] for number in expect(numbers, list)])
