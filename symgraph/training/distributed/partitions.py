"""Dask arrays as partitions that stay on the workers, and which rows each step takes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from symgraph.core.dtypes import Array, as_array
from symgraph.core.errors import FeedError, InvalidArgumentError, ShapeError
from symgraph.core.extras import require_extra
from symgraph.core.graph import Graph
from symgraph.training.data import Data, Shuffler, checked_batch_size, row_count


class Shard(NamedTuple):
    partition: int
    rows: slice
    shuffling: int | None
    """The seed of the order that `rows` counts in."""


class Partitions:
    """Partition `i` is held by worker `i % len(workers)`, for as long as that one lives."""

    def __init__(self, graph: Graph, data: Data, batch_size: int | None, client: Any) -> None:
        self.client = client
        require_extra("distributed", "dask", "fit with a client")
        import dask.array
        from distributed import Client

        if not isinstance(client, Client):
            raise InvalidArgumentError(f"client must be a dask.distributed.Client, not {client!r}")
        if not isinstance(data, Mapping):
            raise FeedError("with a client, the data must be a dict of Dask arrays")

        self._size = checked_batch_size(batch_size)
        self.columns: dict[str, Any] = {}
        self.scalars: dict[str, Array] = {}
        for key, value in data.items():
            name = graph[key].name
            if name in self.columns or name in self.scalars:
                raise FeedError(f"{name!r} is fed twice")
            if isinstance(value, dask.array.Array) and value.ndim:
                self.columns[name] = value
            elif np.ndim(value):
                raise FeedError(f"with a client, the data for {name!r} must be a Dask array")
            else:
                self.scalars[name] = as_array(value, f"the data for {name!r}")
        self._lengths = self._checked_lengths()
        self.workers = sorted(self.client.nthreads())
        if not self.workers:
            raise InvalidArgumentError("the client has no workers: call client.wait_for_workers(1)")
        self.count = sum(1 for _ in self.epoch())
        self.futures: dict[int, Any] = {}

    def _checked_lengths(self) -> list[int]:
        for name, array in self.columns.items():
            if np.isnan(array.shape).any():
                raise ShapeError(f"the size of {name!r} is unknown: call compute_chunk_sizes()")
        row_count({name: len(array) for name, array in self.columns.items()}, default=0)
        finest = max((array.chunks[0] for array in self.columns.values()), key=len)
        return [length for length in finest if length]

    def placement(self, number: int) -> dict[str, Any]:
        return {"workers": [self.workers[number % len(self.workers)]], "allow_other_workers": True}

    def load(self) -> None:
        """Have the workers compute the partitions. Dask computes a lost one again."""
        from dask.delayed import delayed

        blocks = {
            name: array.rechunk((tuple(self._lengths), *array.shape[1:])).to_delayed().ravel()
            for name, array in self.columns.items()
        }
        for worker in range(len(self.workers)):
            numbers = range(worker, len(self._lengths), len(self.workers))
            tables = [delayed(dict)([(k, b[i]) for k, b in blocks.items()]) for i in numbers]
            if tables:
                futures = self.client.compute(tables, **self.placement(worker))
                self.futures.update(zip(numbers, futures, strict=True))

    def epoch(self, shuffler: Shuffler | None = None) -> Iterator[tuple[list[Shard], int]]:
        """Each global batch and its rows. A worker reads one partition at a time."""
        lengths, width = self._lengths, len(self.workers)
        order = np.arange(len(lengths))
        generator = None if shuffler is None else shuffler()
        if generator is not None:
            for worker in range(width):
                generator.shuffle(order[worker::width])
        for first in range(0, len(order), width):
            seeds = {
                int(number): None if generator is None else int(generator.integers(2**63))
                for number in order[first : first + width]
            }
            steps = -(-sum(lengths[number] for number in seeds) // self._size)
            for step in range(steps):
                shards = []
                for number, seed in seeds.items():
                    start, stop = (lengths[number] * edge // steps for edge in (step, step + 1))
                    if start < stop:
                        shards.append(Shard(number, slice(start, stop), seed))
                if shards:
                    yield shards, sum(shard.rows.stop - shard.rows.start for shard in shards)
