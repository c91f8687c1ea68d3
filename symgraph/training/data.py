"""From what users call their data to batches of feeds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from symgraph.core.dtypes import Array, as_array, convert
from symgraph.core.errors import FeedError, InvalidArgumentError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.variable import SDVariable
from symgraph.training.settings import count

Data: TypeAlias = Mapping[Any, Any] | Iterable[Any] | Callable[[], Iterable[Any]]
"""A dict of arrays or a frame; an iterable of those; or a function that returns an iterable."""
Batch: TypeAlias = dict[Any, Array]
Shuffler: TypeAlias = Callable[[], np.random.Generator]
"""Seeding a generator takes as long as a small step, so it waits until one is needed."""


def _is_frame(value: object) -> bool:
    return hasattr(value, "columns")


def _is_table(value: object) -> bool:
    return isinstance(value, Mapping) or _is_frame(value)


def _array(value: Any, variable: SDVariable | None, what: str) -> Array:
    if hasattr(value, "__dask_graph__"):  # converting it would gather all of it here
        raise FeedError(
            f"{what} is a Dask collection: train on it with fit(data, client=client), "
            "or call .compute() on it if it fits in memory"
        )
    is_pandas = hasattr(value, "iloc")
    if is_pandas and _is_frame(value) and value.shape[1]:
        # A frame of mixed or nullable dtypes would become objects if it were converted whole.
        value = np.column_stack([as_array(c, f"column {n!r} of {what}") for n, c in value.items()])
    array = as_array(value, what)
    if variable is None:
        return array
    if is_pandas and array.size == len(array) and variable.ndim in (1, 2):
        array = array.reshape((len(array), 1)[: variable.ndim])
    # An array on disk may not fit in memory, so each batch of it is converted when it is fed.
    return array if isinstance(value, np.memmap) else convert(array, variable.dtype, what)


def checked_batch_size(batch_size: int | None) -> int:
    return count(32 if batch_size is None else batch_size, "batch_size")


def row_count(lengths: Mapping[str, int], default: int) -> int:
    """The one length that all these arrays have, or `default` if there are none."""
    if len(set(lengths.values())) > 1:
        listing = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise ShapeError(f"the arrays differ in their number of rows: {listing}")
    if not (rows := max(lengths.values(), default=default)):
        raise ShapeError("the data has no rows")
    return rows


class Batches:
    """Batches keyed by variable. `extra` is the one key that need not name a variable."""

    def __init__(
        self,
        graph: Graph,
        data: Data,
        batch_size: int | None,
        *,
        passes: int = 1,
        extra: str | None = None,
    ) -> None:
        self._graph, self._data, self._extra = graph, data, extra
        self._size = checked_batch_size(batch_size)
        self.is_table = _is_table(data)
        self._table = self._checked(data) if self.is_table else None
        self.count: int | None = None
        if self._table is not None:
            self.count = -(-self._table[1] // self._size)
        elif isinstance(data, str | np.ndarray) or not (
            callable(data) or hasattr(data, "__iter__") or hasattr(data, "__getitem__")
        ):
            raise FeedError(
                "the data must be a dict from placeholders to arrays, a frame, or an iterable of "
                f"those, not a {type(data).__name__}"
            )
        elif isinstance(data, Iterator) and passes > 1:
            raise InvalidArgumentError(
                "an iterator lasts for one epoch: pass a list, or a function that makes it anew"
            )
        elif isinstance(data, list | tuple):
            self.count = len(data)

    def _checked(self, table: Any) -> tuple[Batch, int]:
        if not _is_table(table):
            kind = type(table).__name__
            raise FeedError(f"a batch must be a dict from placeholders to arrays, not a {kind}")
        graph, arrays, lengths = self._graph, dict[Any, Array](), {}
        keys = table
        if _is_frame(table):
            keys = [key for key in table.columns if graph.has(key) or key == self._extra]
        for key in keys:
            variable = None if self._extra is not None and key == self._extra else graph[key]
            name = key if variable is None else variable.name
            if variable in arrays:
                raise FeedError(f"{name!r} is fed twice")
            array = _array(table[key], variable, f"the data for {name!r}")
            arrays[key if variable is None else variable] = array
            if array.ndim:
                lengths[name] = len(array)
        if self._extra is not None and self._extra not in arrays:
            raise FeedError(f"{self._extra!r} is neither in the data nor in the graph")
        if _is_frame(table) and not arrays:
            raise FeedError(
                "no column of the frame is named like a placeholder: "
                "pass a dict such as {'x': frame[columns]}"
            )
        return arrays, row_count(lengths, default=1)  # a loss may need no data

    def epoch(self, shuffler: Shuffler | None = None) -> Iterator[tuple[Batch, int]]:
        """Each batch and its number of rows. Ready-made batches keep their size and order."""
        if self._table is None:
            source: Any = self._data
            is_empty = True
            for batch in source() if callable(source) else source:
                is_empty = False
                yield self._checked(batch)
            if is_empty:
                raise InvalidArgumentError("the data gave no batches")
            return
        arrays, rows = self._table
        order = None if shuffler is None else shuffler().permutation(rows)
        for start in range(0, rows, self._size):
            stop = min(start + self._size, rows)
            chosen = slice(start, stop) if order is None else order[start:stop]
            yield {key: a[chosen] if a.ndim else a for key, a in arrays.items()}, stop - start
