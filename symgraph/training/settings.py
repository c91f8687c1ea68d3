"""Immutable settings whose fields are checked by their annotations, and saved as plain data."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, TypeAlias, dataclass_transform, get_type_hints

from symgraph.core.arguments import float_argument
from symgraph.core.errors import InvalidArgumentError, about
from symgraph.core.shapes import as_integer

Check: TypeAlias = Callable[[Any], Any]


def number(wanted: str, holds: Callable[[float], bool]) -> Callable[[object], float]:
    def check(value: object) -> float:
        result = float_argument(value)
        if not (math.isfinite(result) and holds(result)):
            raise InvalidArgumentError(f"expected {wanted}, not {value!r}")
        return result

    return check


def count(value: object, what: str = "a count", least: int = 1) -> int:
    result = as_integer(value, what)
    if result < least:
        raise InvalidArgumentError(f"{what} must be at least {least}, not {result}")
    return result


def one_of(*choices: str) -> Check:
    def check(value: object) -> object:
        if not isinstance(value, str) or value not in choices:
            raise InvalidArgumentError(f"expected {' or '.join(map(repr, choices))}, not {value!r}")
        return value

    return check


def optional(check: Check) -> Check:
    return lambda value: None if value is None else check(value)


finite = number("a finite number", lambda value: True)
positive = number("a number above 0", lambda value: value > 0)
non_negative = number("a number of at least 0", lambda value: value >= 0)
fraction = number("a number in [0, 1)", lambda value: 0 <= value < 1)

Finite: TypeAlias = Annotated[float, finite]
Positive: TypeAlias = Annotated[float, positive]
NonNegative: TypeAlias = Annotated[float, non_negative]
Fraction: TypeAlias = Annotated[float, fraction]
Count: TypeAlias = Annotated[int, count]

_CLASSES: dict[str, type[Settings]] = {}


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Settings:
    """Each subclass is a frozen dataclass. An `Annotated[type, check]` field is checked."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        _CLASSES[_saved_name(cls)] = cls

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, check in _checks(kind):
            with about(f"{kind.__name__}({name}=...)"):
                object.__setattr__(self, name, check(getattr(self, name)))


def _saved_name(kind: type) -> str:
    return kind.__name__ if kind.__module__.startswith("symgraph.") else f"user.{kind.__name__}"


@cache
def _checks(kind: type) -> list[tuple[str, Check]]:
    hints = get_type_hints(kind, include_extras=True).items()
    return [
        (name, check)
        for name, hint in hints
        for check in getattr(hint, "__metadata__", ())
        if callable(check)
    ]


def to_document(value: Any) -> Any:
    if isinstance(value, Settings):
        fields = {f.name: to_document(getattr(value, f.name)) for f in dataclasses.fields(value)}
        return {"class": _saved_name(type(value)), "fields": fields}
    return [to_document(item) for item in value] if isinstance(value, tuple | list) else value


def from_document(document: Any) -> Any:
    """The inverse of `to_document`. A class is only looked up among those already defined."""
    if isinstance(document, list):
        return tuple(map(from_document, document))
    if not isinstance(document, dict):
        return document
    if document["class"] not in _CLASSES:
        raise InvalidArgumentError(
            f"the updater or schedule {document['class']!r} is unknown: define its class first"
        )
    fields = {name: from_document(value) for name, value in document["fields"].items()}
    return _CLASSES[document["class"]](**fields)
