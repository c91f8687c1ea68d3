"""The table from NumPy's functions to the entries that build their nodes."""

from collections.abc import Callable
from typing import Any, TypeVar

Entry = TypeVar("Entry", bound=Callable[..., Any])

ENTRIES: dict[Any, Callable[..., Any]] = {}
# For a function that has no entry, a sentence that names the nearest way.
NEAREST: dict[Any, str] = {}


def implements(*functions: Any) -> Callable[[Entry], Entry]:
    """Register `entry(sd, *arguments, **options)`, which has the signature of these functions.

    An option that the entry does not take is refused by name.
    """

    def register(entry: Entry) -> Entry:
        ENTRIES.update(dict.fromkeys(functions, entry))
        return entry

    return register
