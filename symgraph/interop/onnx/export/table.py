"""The table from a class of op to the function that writes it as ONNX nodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from symgraph.core.dtypes import DType
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Shape
from symgraph.interop.onnx.export.builder import Builder, Tensor


class Call(NamedTuple):
    """One instruction of a plan."""

    op: Any
    inputs: list[Tensor]
    shapes: list[Shape]
    dtype: DType
    """Of the result. An entry may return another, which is then cast."""
    shape: Shape


Entry: TypeAlias = Callable[[Builder, Call], Tensor]
ENTRIES: dict[type[DynamicCustomOp], Entry] = {}


def exports(*kinds: type[DynamicCustomOp]) -> Callable[[Entry], Entry]:
    def register(entry: Entry) -> Entry:
        ENTRIES.update(dict.fromkeys(kinds, entry))
        return entry

    return register
