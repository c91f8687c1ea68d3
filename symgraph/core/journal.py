"""Undoable changes, so that a call that fails or is interrupted leaves its graph as it was.

Transactions wrap a function, and are no `with` blocks: Ctrl-C can strike inside an `__enter__` or
`__exit__` that is written in Python, and would then leave a lock held or a transaction open.
"""

import gc
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from itertools import repeat
from operator import call
from typing import Any, Concatenate, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Owner = TypeVar("Owner")

_ABSENT = object()
_MANY_OBJECTS = 20_000


def _restore_item(mapping: dict[Any, Any], key: object, value: object) -> None:
    if value is _ABSENT:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def setter(owners: Iterable[object], name: str, values: Iterable[object]) -> Callable[[], object]:
    """What gives each owner its value of this attribute. It runs no Python code."""
    return partial(deque, map(setattr, owners, repeat(name), values), 0)


def at_once(*calls: Callable[[], object]) -> None:
    """Make calls that run no Python code and cannot fail. Ctrl-C cannot come between them."""
    deque(map(call, calls), 0)


# The first entry of a transaction, which shows that one is open. Undoing it does nothing.
_OPENING: Any = (_restore_item, {}, None, _ABSENT)


class Journal:
    """One graph's lock, and the changes of its open transaction. Transactions nest."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._undo: list[tuple[Any, ...]] = []

    def on_undo(self, *entry: Any) -> None:
        """Given a function and its arguments, call it if the open transaction is undone."""
        if self._undo:
            self._undo.append(entry)

    def set_item(self, mapping: dict[Any, Any], key: object, value: object) -> None:
        self.on_undo(_restore_item, mapping, key, mapping.get(key, _ABSENT))
        mapping[key] = value

    def remove_item(self, mapping: dict[Any, Any], key: object) -> None:
        """Undoing this puts the key back at the end of the mapping's order."""
        self.on_undo(_restore_item, mapping, key, mapping[key])
        del mapping[key]

    def set_attribute(self, owner: object, name: str, value: object) -> None:
        self.on_undo(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    def remember(self, owners: Sequence[object], name: str) -> None:
        """Undoing the open transaction gives each owner its present value of this attribute."""
        if self._undo:
            self.on_undo(setter(owners, name, [*map(getattr, owners, repeat(name))]))

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call `function` as one transaction, which any exception undoes."""
        with self.lock:
            undo = self._undo
            mark = len(undo)
            try:
                if not mark:
                    undo.append(_OPENING)
                return function(*arguments)
            except BaseException:
                self._roll_back(mark)
                raise
            finally:
                if not mark:
                    undo.clear()

    @contextmanager
    def block(self) -> Iterator[None]:
        """A transaction around a user's own statements, which cannot be passed as a function."""
        with self.lock:
            mark = len(self._undo)
            try:
                self._undo.append(_OPENING)
                yield
            except BaseException:
                self._roll_back(mark)
                raise
            finally:
                if not mark:
                    self._undo.clear()

    def _roll_back(self, mark: int) -> None:
        while len(self._undo) > mark:
            restore, *arguments = self._undo[-1]
            restore(*arguments)
            self._undo.pop()

    def recover_from_fork(self) -> None:
        """The parent's other threads do not exist in the child, so undo what one had begun."""
        if self.lock.acquire(blocking=False):
            self.lock.release()
        else:
            self.lock = threading.RLock()
            self._roll_back(0)


def transaction(
    function: Callable[Concatenate[Owner, Parameters], Result],
) -> Callable[Concatenate[Owner, Parameters], Result]:
    """Make each call one transaction of the graph that its first argument is, or belongs to."""

    @wraps(function)
    def wrapper(owner: Any, /, *arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        journal: Journal = owner.graph.journal
        return journal.run(lambda: function(owner, *arguments, **options))

    return wrapper


def without_collection(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For passes that make many objects and no garbage: collecting meanwhile doubles their time."""

    @wraps(function)
    def wrapper(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        was_enabled = gc.isenabled()
        try:
            gc.disable()
            return function(*arguments, **options)
        finally:
            if was_enabled:
                if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
                    # This files them as old at once, which spares scanning them three times.
                    gc.freeze()
                    gc.unfreeze()
                gc.enable()

    return wrapper
