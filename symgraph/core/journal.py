"""Undoable changes, so that a call that fails or is interrupted leaves its graph as it was."""

from __future__ import annotations

import gc
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# One lock serves all graphs: defining and planning are pure Python, which threads cannot overlap
# anyway, and a fork can wait for one lock, so that no child inherits a half-made change.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )

_ABSENT = object()


class ProcessLock:
    """A reentrant lock that a forked child finds free, whoever held it in the parent."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def __enter__(self) -> None:
        self._locks.setdefault(os.getpid(), threading.RLock()).acquire()

    def __exit__(self, *details: object) -> None:
        self._locks[os.getpid()].release()


def _restore_item(mapping: dict[Any, Any], key: object, value: object) -> None:
    if value is _ABSENT:
        mapping.pop(key, None)
    else:
        mapping[key] = value


@contextmanager
def collection_paused() -> Iterator[None]:
    """For passes that make many objects and no garbage: collecting meanwhile doubles their time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Journal:
    """`with journal:` is a transaction. Transactions nest, and an exception undoes one."""

    def __init__(self) -> None:
        self._undo: list[tuple[Callable[[Any, Any, Any], None], Any, Any, Any]] = []
        self._marks: list[int] = []

    def set_item(self, mapping: dict[Any, Any], key: object, value: object) -> None:
        self._undo.append((_restore_item, mapping, key, mapping.get(key, _ABSENT)))
        mapping[key] = value

    def remove_item(self, mapping: dict[Any, Any], key: object) -> None:
        """Undoing this puts the key back at the end of the mapping's order."""
        self._undo.append((_restore_item, mapping, key, mapping[key]))
        del mapping[key]

    def set_attribute(self, owner: object, name: str, value: object) -> None:
        self._undo.append((setattr, owner, name, getattr(owner, name)))
        setattr(owner, name, value)

    def __enter__(self) -> None:
        LOCK.acquire()
        self._marks.append(len(self._undo))

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        try:
            mark = self._marks.pop()
            if error_type is not None:
                self._roll_back(mark)
            elif not self._marks:
                self._undo.clear()
        finally:
            LOCK.release()

    def _roll_back(self, mark: int) -> None:
        while len(self._undo) > mark:
            restore, owner, key, value = self._undo[-1]
            restore(owner, key, value)
            self._undo.pop()

    @contextmanager
    def trial(self) -> Iterator[None]:
        """A transaction that is always undone: its nodes can be read, but do not stay."""
        with self:
            mark = len(self._undo)
            yield
            self._roll_back(mark)
