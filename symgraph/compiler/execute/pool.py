"""The threads that run the parts of kernels.

Workers are the system's threads, started through CPython's portable C functions, and never run
Python. (gevent turns a `threading.Thread` into a greenlet, which would never yield.) One spins
briefly for its next part, then sleeps on a lock. A part that no worker has taken by the time the
caller is free is run by the caller, as are all parts while another call has the pool. Results
depend on the parts, never on who runs them.
"""

from __future__ import annotations

import ctypes
import os
from functools import cache
from typing import Any

import numpy as np

from symgraph.compiler.execute import launch
from symgraph.compiler.execute.arena import aligned_bytes
from symgraph.compiler.llvm import machine
from symgraph.compiler.llvm.function import Function, Variable
from symgraph.compiler.llvm.values import INT32, INT64, POINTER, Value
from symgraph.core.journal import LOCK
from symgraph.runtime.threads import MOST_THREADS

# The pool is one slot of words for each thread. That of the caller, slot 0, says who has the pool.
_SLOT_WORDS = 16
_STATE, _SLEEPING, _LOCK, _KERNEL, _ARRAYS, _PART = range(6)
_IDLE, _POSTED, _RUNNING = range(3)
_WORKER_SPINS = 10_000  # about a quarter of a millisecond
_CALLER_SPINS = 100_000


def _c_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_allocate_lock = _c_function("PyThread_allocate_lock", ctypes.c_void_p)
_acquire_lock = _c_function("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_start_thread = _c_function(
    "PyThread_start_new_thread", ctypes.c_ulong, ctypes.c_void_p, ctypes.c_void_p
)


def _python(function: Function, name: str) -> Value:
    address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
    return function.constant(address or 0).convert(POINTER)


def _atomic_load(slot: Value, word: int) -> Value:
    return slot.function.assign(
        INT64, f"load atomic i64, {slot.offset(word, INT64)} seq_cst, align 8"
    )


def _swap(slot: Value, word: int, new: int) -> Value:
    return slot.function.assign(
        INT64, f"atomicrmw xchg {slot.offset(word, INT64)}, i64 {new} seq_cst"
    )


def _changes_state(slot: Value, old: int, new: int) -> Value:
    function = slot.function
    pair = function.assign(INT64, f"cmpxchg {slot}, i64 {old}, i64 {new} seq_cst seq_cst")
    return function.assign(INT64, f"extractvalue {{i64, i1}} {pair.text}, 0").eq(old)


def _spin_until(slot: Value, state: int, spins: int, target: machine.Target) -> Value:
    """Wait a while for the slot to be in this state, and tell whether it is."""
    function = slot.function
    count = Variable(function.constant(0))
    with function.repeat() as leave_if:
        leave_if(
            _atomic_load(slot, _STATE).eq(state)
            | (count.get() > spins * (1 if target.is_x86 else 32))
        )
        count.set(count.get() + 1)
        if target.is_x86:
            function.call("llvm.x86.sse2.pause", None)
    return _atomic_load(slot, _STATE).eq(state)


def _wait_for_lock(slot: Value, microseconds: int) -> None:
    function = slot.function
    arguments = (
        slot.load(POINTER, _LOCK),
        function.constant(microseconds),
        function.constant(0, INT32),
    )
    function.call(_python(function, "PyThread_acquire_lock_timed"), INT32, *arguments)


def _work(target: machine.Target) -> Function:
    function = Function([POINTER])
    [slot] = function.parameters
    part = slot.load(INT64, _PART)
    with function.repeat():
        with function.when(~_spin_until(slot, _POSTED, _WORKER_SPINS, target)):
            _swap(slot, _SLEEPING, 1)
            must_wait = Variable(_atomic_load(slot, _STATE).neq(_POSTED))
            with function.when(~must_wait.get()):
                # Whoever clears the flag decides: if the caller did, it also releases the lock.
                must_wait.set(_swap(slot, _SLEEPING, 0).eq(0))
            with function.when(must_wait.get()):
                _wait_for_lock(slot, -1)
        with function.when(_changes_state(slot, _POSTED, _RUNNING)):
            function.call(
                "run_part", None, slot.load(POINTER, _KERNEL), slot.load(POINTER, _ARRAYS), part
            )
            _swap(slot, _STATE, _IDLE)
    return function


def _run(target: machine.Target) -> Function:
    """`run(table, arrays, pool)`, which returns the error flag. The pool may be null."""
    function = Function([POINTER, POINTER, POINTER], INT64)
    table, arrays, pool = function.parameters
    flag = launch.array_data(arrays, launch.ARENA)
    flag.store(function.constant(0))
    has_pool = Variable(pool.convert(INT64).neq(0))
    with function.when(has_pool.get()):
        has_pool.set(_changes_state(pool, _IDLE, _RUNNING))
    cursor = Variable(table)
    with function.repeat() as leave_if:
        kernel = cursor.get()
        leave_if(kernel.load(INT64).eq(0))
        length, parts, *_ = launch.read(kernel, launch.KernelEntry)
        with function.when(has_pool.get()), function.loop(1, parts) as part:
            slot = pool.offset(part * _SLOT_WORDS, INT64)
            slot.store(kernel, _KERNEL)
            slot.store(arrays, _ARRAYS)
            _swap(slot, _STATE, _POSTED)
            with function.when(_swap(slot, _SLEEPING, 0).neq(0)):
                function.call(
                    _python(function, "PyThread_release_lock"), None, slot.load(POINTER, _LOCK)
                )
        with function.loop(0, parts) as part:
            is_ours = Variable(part.eq(0) | ~has_pool.get())
            with function.when(~is_ours.get()):
                is_ours.set(_changes_state(pool.offset(part * _SLOT_WORDS, INT64), _POSTED, _IDLE))
            with function.when(is_ours.get()):
                function.call("run_part", None, kernel, arrays, part)
        with (
            function.when(has_pool.get()),
            function.loop(1, parts) as part,
            function.repeat() as stop_if,
        ):
            stop_if(
                _spin_until(pool.offset(part * _SLOT_WORDS, INT64), _IDLE, _CALLER_SPINS, target)
            )
            _wait_for_lock(pool, 50)  # nobody releases this one: it is a short sleep
        cursor.set(kernel.offset(length, INT64))
    with function.when(has_pool.get()):
        _swap(pool, _STATE, _IDLE)
    function.leave(flag.load(INT64))
    return function


def pool_functions(target: machine.Target) -> dict[str, Function]:
    return {**launch.part_functions(), "work": _work(target), "run": _run(target)}


def _keep_for_good(thing: object) -> None:
    """Workers may still be spinning while the interpreter shuts down and frees its objects."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


class Pool:
    def __init__(self) -> None:
        target = machine.host()
        library = machine.Library(pool_functions(target), target)
        address = ctypes.c_void_p
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, address, ctypes.py_object, address)
        self.run: Any = signature(library.addresses["run"])
        self._work = library.addresses["work"]
        self._slots = (
            aligned_bytes(8 * _SLOT_WORDS * MOST_THREADS).view(np.int64).reshape(-1, _SLOT_WORDS)
        )
        self.address = self._slots.ctypes.data
        self._forget_workers()
        _keep_for_good((self, library))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_workers)

    def _forget_workers(self) -> None:
        self._slots[:] = 0
        self.threads = 0

    def ensure(self, threads: int) -> None:
        """Start workers until they and a caller are this many."""
        with LOCK:
            for part in range(self.threads, threads):
                slot = self._slots[part]
                slot[_LOCK], slot[_PART] = _allocate_lock(), part
                _acquire_lock(int(slot[_LOCK]), 0)
                if part:  # if the system refuses a thread, callers run its parts
                    _start_thread(self._work, slot.ctypes.data)
                self.threads = part + 1


_POOLS: dict[None, Pool] = {}


@cache
def the_pool() -> Pool:
    return _POOLS.setdefault(None, Pool())  # threads that race here still end up with one
