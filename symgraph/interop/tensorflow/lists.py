"""A tensor list or a `TensorArray`, as import follows it. No run ever sees one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import INT64, DType
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.building import ImportTarget
from symgraph.interop.files import require_modest
from symgraph.ops.primitives.bounds import within
from symgraph.ops.primitives.data_sizes import size_to_hold
from symgraph.ops.primitives.elementwise import cast

PartialShape: TypeAlias = Sequence[Extent | None] | None
"""None stands for an unknown size, or for an unknown rank."""


class NeedsContents(Exception):
    """A step does more with a list than write to it. The argument is the list's `hidden_by`."""


@dataclass(frozen=True, eq=False)
class TensorList:
    target: ImportTarget
    dtype: DType
    length: Extent
    element_shape: PartialShape = None
    grows: bool = False
    """Whether a write past the end makes it longer."""
    base: SDVariable | None = None
    """The first elements, stacked. Those that were never written are zeros."""
    written: Mapping[int, SDVariable] = field(default_factory=dict)
    """Later writes at constant indices. These elements may differ in shape."""
    hidden_by: object = None
    """Set by a loop that does not carry the contents, and only collects each step's `writes`."""
    writes: tuple[SDVariable, ...] = ()
    """Indices and elements, in turn."""
    reader: Callable[[SDVariable], SDVariable | None] | None = None
    """Set by a loop that may supply the element at an index itself."""

    def size(self) -> Extent:
        if self.grows:
            self._require_contents()
        return self.length

    def holding(self, stacked: SDVariable) -> TensorList:
        """A list like this one, of the rows of `stacked`."""
        shape = stacked.shape
        return TensorList(self.target, stacked.dtype, shape[0], shape[1:], self.grows, stacked)

    def item(self, index: SDVariable, shape: PartialShape = None) -> SDVariable:
        self._require_contents()
        known = self.target.numbers(index)
        if known is not None and known.item() in self.written:
            return self.written[known.item()]
        index = _index(index).reshape(())
        supplied = self.reader(index) if self.reader else None
        return self.target.sd.gather(self.stacked(shape), index) if supplied is None else supplied

    def with_item(self, index: SDVariable, item: SDVariable, *, grows: bool = False) -> TensorList:
        if item.dtype != self.dtype:
            raise ModelError(f"a list of {self.dtype} cannot hold {item.describe()}")
        this = replace(self, grows=self.grows or grows, reader=None)
        if self.hidden_by:
            return replace(this, writes=(*self.writes, _index(index).reshape(()), item))
        if (known := self.target.numbers(index)) is None:
            return this.with_rows(index.reshape((1,)), item[None])
        position = int(known.item())
        length = sizes.maximum(self.length, position + 1) if this.grows else self.length
        if position < 0 or (isinstance(length, int) and position >= length):
            raise ModelError(f"a list of {length} elements has no index {position}")
        return replace(this, length=length, written={**self.written, position: item})

    def with_rows(self, indices: SDVariable, rows: SDVariable) -> TensorList:
        """Of two rows for one index, the later counts."""
        self._require_contents()
        indices = _index(indices)
        length = sizes.maximum(self.length, size_to_hold(indices)) if self.grows else self.length
        before = replace(self, length=length).stacked(rows.shape[1:])
        return self.holding(self.target.sd.scatter_update(before, indices, rows))

    def elements(self) -> list[SDVariable] | None:
        """Each by itself, if all were written at constant indices."""
        self._require_contents()
        if not self.written or len(self.written) != self.length:
            return None
        return [self.written[position] for position in sorted(self.written)]

    def stacked(self, shape: PartialShape = None) -> SDVariable:
        """`shape` tells what the caller knows of an element's shape."""
        sd, result = self.target.sd, self.base
        if elements := self.elements():
            return sd.stack(elements)
        if result is None or result.shape[0] != self.length:
            missing = self.length - (0 if result is None else result.shape[0])
            zeros_shape = (missing, *self._full_shape(shape))
            require_modest(zeros_shape, "the list")
            zeros = sd.fill(zeros_shape, 0, self.dtype)
            result = zeros if result is None else sd.concat([result, zeros])
        if not self.written:
            return result
        indices = self.target.constant(np.array([*self.written], INT64))
        return sd.scatter_update(result, indices, sd.stack([*self.written.values()]))

    def _full_shape(self, hint: PartialShape) -> Sequence[Extent]:
        if self.base is not None:
            return self.base.shape[1:]
        for item in self.written.values():
            return item.shape
        shapes = [shape for shape in (hint, self.element_shape) if shape is not None]
        known = [[s for s in each if s is not None] for each in zip(*shapes, strict=True)]
        if not shapes or not all(known):
            raise UnsupportedOperationError(
                "the shape of the list's elements is not known here: give it an element_shape"
            )
        return [each[0] for each in known]

    def _require_contents(self) -> None:
        if self.hidden_by:
            raise NeedsContents(self.hidden_by)


Value: TypeAlias = SDVariable | TensorList


def _index(index: SDVariable) -> SDVariable:
    # Our ops count a negative index from the end, where TensorFlow refuses it.
    return within(cast(index, INT64), 0, 2**31, "an index into a list")
