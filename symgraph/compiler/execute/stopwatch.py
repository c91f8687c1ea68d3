"""Clock readings that a dispatch table takes between its kernels, for a profile."""

import ctypes
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any


class Stopwatch:
    """Each piece of work has a list of readings: a start, an end, a start, and so on."""

    def __init__(self) -> None:
        self._readings: dict[object, list[float]] = defaultdict(list)
        self._callbacks: dict[object, Any] = {}
        self._best: dict[object, tuple[int, float]] = {}

    def address(self, work: object) -> int:
        """That of a native function that takes the next reading for this work."""
        if work not in self._callbacks:
            # It runs no bytecode, so Ctrl-C cannot be raised inside it, where it would be lost.
            read = partial(next, map(self._readings[work].append, iter(perf_counter, None)))
            self._callbacks[work] = ctypes.CFUNCTYPE(None)(read)
        return ctypes.cast(self._callbacks[work], ctypes.c_void_p).value or 0

    def around(self, work: Callable[..., Any], *arguments: Any) -> Any:
        start, result = perf_counter(), work(*arguments)
        self._readings[work] += start, perf_counter()
        return result

    def end_lap(self) -> None:
        """Total the readings since the last lap, and keep each total that is the least so far."""
        for work, times in self._readings.items():
            pairs = [*zip(times[::2], times[1::2], strict=False)]
            lap = len(pairs), sum(end - start for start, end in pairs)
            self._best[work] = min(self._best.get(work, lap), lap)
            times.clear()

    def reading(self, work: object) -> tuple[int, float]:
        """How often the work ran in a lap, and the seconds that took."""
        return self._best.get(work, (0, 0.0))
