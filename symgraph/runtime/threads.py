"""How many threads compiled code uses."""

from __future__ import annotations

import os

from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import as_integer

MOST_THREADS = 256
requested: int | None = None


def set_threads(count: int | None) -> None:
    """Use this many threads in compiled code; None means one for each CPU the process may use.

    The same inputs and thread count give the same bits.
    """
    global requested
    if count is not None and not 1 <= as_integer(count, "the thread count") <= MOST_THREADS:
        raise InvalidArgumentError(
            f"the thread count must be from 1 to {MOST_THREADS}, not {count}"
        )
    requested = None if count is None else int(count)


def get_threads() -> int:
    """How many threads compiled code may use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return requested or min(usable or 1, MOST_THREADS)
