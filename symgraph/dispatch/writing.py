"""`x[key] = y` and `x += y` under `sd.call`, where a variable takes part.

Nothing is written in place: the statement makes a new variable and gives it the old one's name.
That agrees with NumPy unless the old value is seen again. `Overwrites` watches for this among
variables. An array must be gone once it has lost its name, since nothing shows who reads it.
"""

from __future__ import annotations

import gc
import operator
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.errors import (
    DataTypeError,
    InvalidArgumentError,
    ShapeError,
    UnsupportedOperationError,
)
from symgraph.dispatch.assigning import as_node, assigned
from symgraph.dispatch.complex_numbers.variable import ComplexVariable, parts_of
from symgraph.dispatch.overwriting import SHARED_ARRAY, Overwrites, is_symbolic
from symgraph.ops.composites.expectations import expect_shape

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _is_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in "biufc"


def _in_place(name: str, target: Any, operand: Any) -> Any:
    """The result of an operator such as "iadd", which keeps the shape and dtype of `target`."""
    result = getattr(operator, name)(target, operand)
    if not (parts_of(target) and target.ndim):  # NumPy's scalars are replaced too
        return result
    pairs = zip(target.shape, result.shape, strict=False)
    if result.ndim != target.ndim or any(old == 1 and new != 1 for old, new in pairs):
        raise ShapeError(f"{target.describe()} cannot take a result of shape {result.shape}")
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise DataTypeError(f"{target.describe()} cannot take a result of dtype {result.dtype}")
    if result.shape != target.shape:  # an unknown size may be 1
        parts = [expect_shape(x, target.shape, "the updated value") for x in parts_of(result)]
        result = ComplexVariable(*parts) if parts[1:] else parts[0]
    return result if result.dtype == target.dtype else result.astype(target.dtype)


class Writes:
    """The assignments of one `sd.call`. `recompiling` shows the statements that use it."""

    def __init__(self, sd: SameDiff) -> None:
        self.sd, self.overwrites = sd, Overwrites(sd.graph)
        # Both are of the statement that is running. The first is by the identity of the old value.
        self._replaced: dict[int, tuple[Any, Any]] = {}
        self._arrays: list[weakref.ref[Any]] = []
        self._viewed: list[tuple[Any, Any]] = []  # arrays, each with a variable that is its view

    def read(self, array: np.ndarray, key: Any) -> Any:
        if not is_symbolic(key):
            return array[key]
        whole = as_node(self.sd, array)
        part = whole[key]
        if parts_of(whole)[0] in self.overwrites.bases(parts_of(part)[0]):
            self._viewed.append((array, part))
        return part

    def note_views(self, views: list[tuple[Any, Any]]) -> None:
        self.overwrites.note_views(views)
        self._viewed += ((base, view) for view, base in views if _is_array(base))

    def fill_diagonal(self, a: Any, val: Any, wrap: bool = False) -> None:
        if is_symbolic([a, val]) and np.ndim(a) == 2 and not wrap:
            places = self.sd.range(sizes.minimum(*a.shape))
            self.store(a, (places, places), val)
        else:
            self._changing(a)
            np.fill_diagonal(a, val, wrap)

    def _changing(self, array: Any) -> None:
        for viewed, part in self._viewed if _is_array(array) else ():
            if np.may_share_memory(array, viewed):
                self.overwrites.note(part)

    def writable(self, container: Any, name: str) -> _Items:
        """What to assign into in place of `container`. `name` is an augmented operator's, or ""."""
        return _Items(self, container, name)

    def update(self, name: str, target: Any, operand: Any) -> Any:
        """The new value of an augmented assignment, by the name of its function in `operator`."""
        old = target
        if _is_array(target) and is_symbolic(operand):
            target = as_node(self.sd, target)
        self._changing(old)
        result = _in_place(name, target, operand)
        if result is not old:
            self._retire(old)
        return result

    def store(self, container: Any, key: Any, value: Any) -> None:
        _, current = self._replaced.get(id(container), (None, container))
        if parts_of(current) or (_is_array(current) and is_symbolic([key, value])):
            self._replaced[id(container)] = container, assigned(self.sd, current, key, value)
            self._retire(current)
        else:
            self._changing(container)
            container[key] = value

    def _retire(self, old: Any) -> None:
        if not _is_array(old):
            self.overwrites.note(old)
            return
        if not old.flags.writeable:
            raise InvalidArgumentError("the array is read-only")
        while isinstance(old, np.ndarray):
            self._arrays.append(weakref.ref(old))
            old = old.base
        if old is not None:  # the memory is a buffer's, which anything may hold
            raise UnsupportedOperationError(SHARED_ARRAY)

    def is_pending(self) -> bool:
        return bool(self._replaced or self._arrays)

    def is_replaced(self, container: Any) -> bool:
        return id(container) in self._replaced

    def replacement(self, container: Any) -> Any:
        return self._replaced.pop(id(container))[1]

    def finish(self) -> None:
        """Raise unless each new variable has wholly taken the place of the old value."""
        unnamed, arrays, self._replaced, self._arrays = bool(self._replaced), self._arrays, {}, []
        if unnamed:
            raise UnsupportedOperationError(
                "a variable cannot be written in place, and no name here can take the new value: "
                "assign through a local name or an attribute, with one index, as in a[i, j] = y"
            )
        if any(array() is not None for array in arrays):
            gc.collect()
        if any(array() is not None for array in arrays):
            raise UnsupportedOperationError(SHARED_ARRAY)


class _Items:
    """Stands for the container in `container[key] = y`, or in `container[key] += y`."""

    def __init__(self, writes: Writes, container: Any, name: str) -> None:
        self.writes, self.container, self.name = writes, container, name
        self.item: Any = None

    def __getitem__(self, key: Any) -> _Items:
        is_indexed_by_node = _is_array(self.container) and is_symbolic(key)
        source = as_node(self.writes.sd, self.container) if is_indexed_by_node else self.container
        self.item = source[key]
        return self

    def __iadd__(self, operand: Any) -> Any:
        if not (parts_of(self.container) or _is_array(self.container)):
            return self.writes.update(self.name, self.item, operand)
        # The item is a temporary, so only the store that follows overwrites anything.
        needs_node = _is_array(self.item) and is_symbolic(operand)
        item = as_node(self.writes.sd, self.item) if needs_node else self.item
        return _in_place(self.name, item, operand)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.writes.store(self.container, key, value)
