"""Sharing the cores with the SciPy and LAPACK calls that run between native regions."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from symgraph.core.dtypes import Array
from symgraph.core.journal import LOCK
from symgraph.ops.primitives.elementwise import RealFunction
from symgraph.ops.primitives.linear_algebra import MatrixOp
from symgraph.runtime import threads
from symgraph.runtime.kernels import Kernel
from symgraph.runtime.plan import Instruction
from symgraph.runtime.size_values import SizeValues

_SHARED_ELEMENTS = 1 << 15  # fewer are not worth starting a thread
_LARGE_MATRIX = 1 << 20  # from here on, LAPACK's own threads gain more than they cost
_limits: list[Any] = []


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """BLAS threads spin after a call, in the way of ours. The last user restores the setting."""
    blas = _blas()
    with LOCK:
        _limits.append(_limits[0] if _limits else blas.limit(limits=1))
    try:
        yield
    finally:
        with LOCK:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


def shared_kernel(instruction: Instruction) -> Kernel | None:
    """For an op that treats the rows of its first axis apart, a kernel that splits them."""
    op = instruction.op
    if not op.is_built_in or not isinstance(op, RealFunction | MatrixOp):
        return None
    own_axes = 2 if isinstance(op, MatrixOp) else 0

    def part(*arrays: Array) -> Sequence[Array]:
        with op.blamed(), np.errstate(all="ignore"):
            return op.exec(*arrays)

    def split(arrays: list[Array]) -> Sequence[Array]:
        first = arrays[0]
        has_rows = all(a.ndim == first.ndim > own_axes and len(a) == len(first) for a in arrays)
        count = (
            min(threads.get_threads(), len(first), first.size // _SHARED_ELEMENTS)
            if has_rows
            else 1
        )
        if count < 2:
            return part(*arrays)
        with ThreadPoolExecutor(count) as pool:
            results = pool.map(part, *(np.array_split(array, count) for array in arrays))
            return [*map(np.concatenate, zip(*results, strict=True))]

    def run(arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        if own_axes and arrays[0].size > 1024 and math.prod(arrays[0].shape[-2:]) < _LARGE_MATRIX:
            with _one_blas_thread():
                return split(arrays)
        return split(arrays)

    return run
