"""Sharing the cores with the SciPy and LAPACK calls, within native regions and between them."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from symgraph.compiler.llvm.lapack import LARGE_ORDER, lapack_capsules
from symgraph.compiler.locks import fork_safe_lock, uninterrupted
from symgraph.core.dtypes import Array
from symgraph.core.program import Instruction, Program
from symgraph.ops.primitives.linear_algebra import MatrixOp
from symgraph.runtime import threads
from symgraph.runtime.kernels import Kernel
from symgraph.runtime.size_values import SizeValues

_SHARED_ELEMENTS = 1 << 15  # fewer are not worth starting a thread
_UNTHREADED_ELEMENTS = 1024  # BLAS itself factorises so few on one thread
_limits: list[Any] = []  # for each call in progress, the thread counts that the first of them found


def _restore_blas() -> None:
    if _limits:
        for library, count in _limits[0]:
            library.set_num_threads(count)
        _limits.clear()


_lock = fork_safe_lock(in_child=_restore_blas)


@cache
def _blas() -> Any:
    lapack_capsules()  # SciPy has a BLAS of its own, which must be loaded to be found
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """BLAS's threads spin after a call and slow ours. The last call to end restores the count."""
    libraries = _blas().lib_controllers  # their own methods cost a fraction of what `limit` does
    with _lock:
        if _limits:
            _limits.append(_limits[0])
        else:
            _limits.append([(library, library.get_num_threads()) for library in libraries])
            for library in libraries:
                library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            if len(_limits) > 1:
                _limits.pop()
            else:
                _restore_blas()


def beside_blas(run: Callable[..., int], orders: list[int]) -> Callable[..., int]:
    """`run`, with BLAS held to one thread unless one of its matrices has a large order.

    Tiny ones need that too: OpenBLAS wakes its threads for any solve with several columns.
    """
    if not orders or max(orders) >= LARGE_ORDER:
        return run

    def limited(*arguments: Any) -> int:
        with uninterrupted() as interruptibly, _one_blas_thread():
            return interruptibly(lambda: run(*arguments))  # it may hold an endless loop

    return limited


def library_kernel(instruction: Instruction, program: Program) -> Kernel:
    """For an op that treats each index of its first axis apart, a kernel that splits that axis."""
    op = instruction.op
    own_axes = 2 if isinstance(op, MatrixOp) else 0

    def part(*arrays: Array) -> Sequence[Array]:
        with op.blamed(), np.errstate(all="ignore"):
            return op.exec(*arrays)

    def split(arrays: list[Array]) -> Sequence[Array]:
        first = arrays[0]
        has_rows = all(a.ndim == first.ndim > own_axes and len(a) == len(first) for a in arrays)
        most = min(len(first), first.size // _SHARED_ELEMENTS) if has_rows else 1
        if most < 2 or (count := min(most, threads.get_threads())) < 2:
            return part(*arrays)
        with uninterrupted(), ThreadPoolExecutor(count) as pool:
            results = pool.map(part, *(np.array_split(array, count) for array in arrays))
            return [*map(np.concatenate, zip(*results, strict=True))]

    def run(arrays: list[Array], sizes: SizeValues) -> Sequence[Array]:
        is_medium = (
            arrays[0].size > _UNTHREADED_ELEMENTS
            and math.prod(arrays[0].shape[-2:]) < LARGE_ORDER**2
        )
        if own_axes and is_medium:
            with uninterrupted(), _one_blas_thread():
                return split(arrays)
        return split(arrays)

    return run
