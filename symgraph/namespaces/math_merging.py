"""The methods of `sd.math` that combine a list of arrays."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Literal

from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.expressions.widening import widened
from symgraph.ops.primitives import logic
from symgraph.ops.primitives.arithmetic import Add, Maximum
from symgraph.ops.primitives.elementwise import Cast, Where
from symgraph.ops.primitives.views import BroadcastTo, Identity, along, broadcast_to


class Merging(Namespace):
    """The merges work element by element, and broadcast their parts together."""

    def _parts(self, parts: Sequence[Operand]) -> list[SDVariable]:
        if not isinstance(parts, list | tuple) or not parts:
            raise InvalidArgumentError("needs a list of at least one input")
        return self._variables(*parts)

    def merge_add(self, parts: Sequence[Operand], *, name: str | None = None) -> SDVariable:
        """The sum of the parts."""
        return self._add(Identity(functools.reduce(Add.of, self._parts(parts))), name)

    def merge_avg(self, parts: Sequence[Operand], *, name: str | None = None) -> SDVariable:
        """The mean of the parts."""
        dtype, terms = widened(*self._parts(parts))
        return self._add(Cast(functools.reduce(Add.of, terms) / len(terms), dtype), name)

    def merge_max(self, parts: Sequence[Operand], *, name: str | None = None) -> SDVariable:
        """The largest of the parts."""
        return self._add(Identity(functools.reduce(Maximum.of, self._parts(parts))), name)

    def merge_max_index(self, parts: Sequence[Operand], *, name: str | None = None) -> SDVariable:
        """Which part is the first largest. A NaN counts as the largest, as in `sd.argmax`."""
        terms = self._parts(parts)
        largest = functools.reduce(Maximum.of, terms)
        index = broadcast_to(self._variable(len(terms) - 1), largest.shape)
        for position, term in reversed(list(enumerate(terms[:-1]))):
            index = Where.of(term.eq(largest) | logic.IsNaN.of(term), position, index)
        return self._named(index, name)

    def meshgrid(
        self,
        vectors: Sequence[Operand],
        indexing: Literal["xy", "ij"] = "xy",
        *,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """Like `np.meshgrid`. With a `name`, the grids are `name`, `name:1` and so on."""
        parts = self._parts(vectors)
        if indexing not in ("xy", "ij"):
            raise InvalidArgumentError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
        if any(part.ndim != 1 for part in parts):
            raise ShapeError("each input must be a vector")
        axes = list(range(len(parts)))
        if indexing == "xy":
            axes[:2] = axes[:2][::-1]
        shape = [parts[axis].shape[0] for axis in axes]
        names = [f"{name}:{i}" if name and i else name for i in range(len(parts))]
        return tuple(
            self._add(BroadcastTo(along(part, axis, len(parts)), shape), own_name)
            for part, axis, own_name in zip(parts, axes, names, strict=True)
        )
