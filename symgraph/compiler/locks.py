"""Critical sections that neither a fork nor Ctrl-C can leave half done."""

# `signal` wraps this module in conversions to enums, which take as long as a small LAPACK call.
import _signal as signal  # type: ignore[import-not-found]
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def fork_safe_lock(in_child: Callable[[], None] = lambda: None) -> threading.RLock:
    """A lock that a fork waits for. The new process finds it free, and calls `in_child`."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
        os.register_at_fork(after_in_child=in_child)
    return lock


@contextmanager
def uninterrupted() -> Iterator[Callable[[Callable[[], int]], int]]:
    """Postpone Ctrl-C to the end of the block.

    This is for libraries that take locks in Python code, where an exception can strand them.
    It yields a function that calls its argument with Ctrl-C allowed again.
    """
    handler, received = signal.getsignal(signal.SIGINT), []

    def postpone(_: int, frame: object) -> None:
        received.append(frame)

    def interruptibly(function: Callable[[], int]) -> int:
        if not callable(handler):
            return function()
        try:
            signal.signal(signal.SIGINT, handler)
            if received:
                handler(signal.SIGINT, received.pop())
            return function()
        finally:
            signal.signal(signal.SIGINT, postpone)

    try:
        if callable(handler):
            signal.signal(signal.SIGINT, postpone)
    except ValueError:  # only the main thread handles signals
        handler = None
    try:
        yield interruptibly
    finally:
        if callable(handler):
            signal.signal(signal.SIGINT, handler)
            if received:
                handler(signal.SIGINT, received.pop())
