"""From what users call their data to batches of feeds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from symgraph.core.dtypes import Array, as_array, convert
from symgraph.core.errors import FeedError, InvalidArgumentError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.shapes import symbols_of
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.gathering import Gather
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


def uncut(graph: Graph, fed: Iterable[SDVariable]) -> set[SDVariable]:
    """The feeds whose first axis is not the rows, such as a weight for each class.

    Beside a feed with a free number of rows, such a one has a fixed length, or that of a later axis
    of the other, or is only a table in which fed indices look up.
    """
    arrays = [variable for variable in fed if variable.ndim]
    if len({str(variable.shape[0]) for variable in arrays}) < 2:
        return set()
    free = [variable for variable in arrays if not isinstance(variable.shape[0], int)]
    later = {size for v in free for size in symbols_of([v.shape[1:]]) - symbols_of([v.shape[:1]])}
    ops = [op for op in graph.ops() if not op.origin.is_backward]

    def is_table(variable: SDVariable) -> bool:
        readers = [op for op in ops if variable in op.inputs]
        return bool(readers) and all(
            type(op) is Gather and not op.axis and op.arg(1) is not variable and op.arg(1) in free
            for op in readers
        )

    rows = [v for v in free if later.isdisjoint(symbols_of([v.shape[:1]])) and not is_table(v)]
    return set(arrays).difference(rows) if rows else set()


def _may_have_length(variable: SDVariable, length: int) -> bool:
    """If not, a fixed length is that of a batch, into which the array is to be cut."""
    return not isinstance(variable.shape[0], int) or variable.shape[0] == length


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
        self._uncut: dict[tuple[Any, ...], set[SDVariable]] = {}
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
        graph, arrays = self._graph, dict[Any, Array]()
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
        if self._extra is not None and self._extra not in arrays:
            raise FeedError(f"{self._extra!r} is neither in the data nor in the graph")
        if _is_frame(table) and not arrays:
            raise FeedError(
                "no column of the frame is named like a placeholder: "
                "pass a dict such as {'x': frame[columns]}"
            )
        lengths = {getattr(key, "name", key): len(arrays[key]) for key in self._columns(arrays)}
        return arrays, row_count(lengths, default=1)  # a loss may need no data

    def _columns(self, arrays: Batch) -> list[Any]:
        """The keys of the arrays that have rows. The others go whole to every batch."""
        if (keys := tuple(arrays)) not in self._uncut:
            self._uncut[keys] = uncut(self._graph, (k for k in keys if isinstance(k, SDVariable)))
        whole = self._uncut[keys]
        return [
            key
            for key, array in arrays.items()
            if array.ndim and not (key in whole and _may_have_length(key, len(array)))
        ]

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
        columns = set(self._columns(arrays))
        # In a single batch the order is of no use, and a feed may only seem to have rows.
        firsts = [key.shape[0] for key in arrays if isinstance(key, SDVariable) and key.ndim]
        is_certain = len(set(map(str, firsts))) < 2 and not any(type(n) is int for n in firsts)
        if rows <= self._size and not is_certain:
            shuffler = None
        order = None if shuffler is None else shuffler().permutation(rows)
        for start in range(0, rows, self._size):
            stop = min(start + self._size, rows)
            chosen = slice(start, stop) if order is None else order[start:stop]
            yield (
                {key: a[chosen] if key in columns else a for key, a in arrays.items()},
                stop - start,
            )
