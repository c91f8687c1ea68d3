"""Packed copies of constants and stored variables, which all compiled functions share.

Such arrays are replaced and never written into, so a copy is right for as long as its array lives.
It is dropped with the array.
"""

import ctypes
import weakref
from collections.abc import Sequence
from functools import partial

import numpy as np

from symgraph.compiler.execute.arena import aligned_bytes
from symgraph.compiler.product.descriptor import Panels
from symgraph.core.dtypes import Array

BUDGET = 512 << 20
"""The bytes of all copies in the process. Beyond it, products pack their blocks at each call."""

_ROUTINE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
_copies: dict[tuple[int, str], tuple[Array, weakref.ref[Array]]] = {}


def packed_bytes() -> int:
    return sum(copy.size for copy, _ in _copies.copy().values())


class Form:
    """One way to pack an array: these panels, of the factor that starts at element `offset`."""

    def __init__(self, panels: Panels, offset: int) -> None:
        self.panels, self._offset = panels, offset
        # Every call looks this up, and a string remembers its hash.
        self.name = repr((offset, panels.batch, panels.columns, panels.depth, panels.geometry))

    def copy_of(self, array: Array) -> Array | None:
        """The packed copy, made now if need be. None if the budget has no room for it."""
        key = id(array), self.name
        if key not in _copies:
            if packed_bytes() + self.panels.bytes > BUDGET:
                return None
            source, copy = np.ascontiguousarray(array), aligned_bytes(self.panels.bytes)
            start = source.ctypes.data + self._offset * source.itemsize
            operands, packing = (
                np.array([start, copy.ctypes.data], np.uint64),
                self.panels.packing(),
            )
            run = _ROUTINE(packing.address)
            run(operands.ctypes.data, packing.sizes.ctypes.data, self.panels.units)
            # The callback is a C function: one in Python could swallow a Ctrl-C.
            _copies.setdefault(key, (copy, weakref.ref(array, partial(_copies.pop, key))))
        return _copies[key][0]


class PackedVariables:
    """The copies that a dispatch table needs of the stored variables among a call's arrays."""

    def __init__(self) -> None:
        self.forms: list[tuple[int, Form]] = []
        """Each with the position of its array."""
        self._last_missing: set[int] | None = None

    def copies(self, arrays: Sequence[Array]) -> list[Array] | None:
        """None if the call had better do without, as when the values change at every call."""
        try:
            return [_copies[id(arrays[position]), form.name][0] for position, form in self.forms]
        except KeyError:
            pass
        pairs = [(arrays[position], form) for position, form in self.forms]
        missing = {
            (id(a), f.name): f.panels.bytes for a, f in pairs if (id(a), f.name) not in _copies
        }
        earlier, self._last_missing = self._last_missing, {number for number, _ in missing}
        has_settled = earlier is None or earlier == self._last_missing
        if not has_settled or packed_bytes() + sum(missing.values()) > BUDGET:
            return None
        copies = [copy for array, form in pairs if (copy := form.copy_of(array)) is not None]
        self._last_missing = set()
        return copies if len(copies) == len(pairs) else None
