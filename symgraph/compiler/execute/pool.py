"""The thread pool that runs the parts of kernels.

Workers are system threads that never run Python. (gevent would turn a `threading.Thread` into a
greenlet, which would never yield.) A worker spins briefly for its next part, then sleeps on a lock.
The caller runs any part that no worker has taken, and all parts while another call has the pool.
Results depend on the parts, never on who runs them.

Only native code takes, releases or grows the pool, so Ctrl-C cannot leave that half done.
"""

import ctypes
import os
from functools import cache, partial
from typing import Any

import numpy as np

from symgraph.compiler.execute import dispatch
from symgraph.compiler.execute.arena import aligned_bytes
from symgraph.compiler.execute.cpython import shim_functions
from symgraph.compiler.ir.calls import ERROR, SPENT
from symgraph.compiler.llvm import machine
from symgraph.compiler.llvm.function import IRFunction, Variable
from symgraph.compiler.llvm.values import INT32, INT64, POINTER, Value
from symgraph.runtime.threads import MOST_THREADS

# Each thread has a slot of words. Slot 0 is the caller's, and is _RUNNING while it has the pool.
_SLOT_WORDS = 16
_STATE, _SLEEPING, _LOCK, _KERNEL, _ARENA, _PART = range(6)
_IDLE, _POSTED, _RUNNING = range(3)
_WORKER_SPINS = 10_000  # about a quarter of a millisecond
_CALLER_SPINS = 100_000

_slots = aligned_bytes(8 * _SLOT_WORDS * MOST_THREADS).view(np.int64).reshape(-1, _SLOT_WORDS)
_slots.fill(0)
if hasattr(os, "register_at_fork"):  # a child has no workers
    os.register_at_fork(after_in_child=partial(_slots.fill, 0))


def _slot(pool: Value, part: Value) -> Value:
    return pool.offset(part * _SLOT_WORDS, INT64)


def _atomic_state(slot: Value) -> Value:
    return slot.function.assign(INT64, f"load atomic i64, {slot} seq_cst, align 8")


def _swap(slot: Value, word: int, new: int) -> Value:
    address = slot.offset(word, INT64)
    return slot.function.assign(INT64, f"atomicrmw xchg {address}, i64 {new} seq_cst")


def _compare_and_swap(address: Value, old: int, new: Value | int) -> Value:
    """Replace `old` by `new` atomically, and tell whether `old` was there."""
    function = address.function
    text = f"cmpxchg {address}, i64 {old}, {function.integer(new)} seq_cst seq_cst"
    pair = function.assign(INT64, text)
    return function.assign(INT64, f"extractvalue {{i64, i1}} {pair.text}, 0").eq(old)


def _spin_until(slot: Value, state: int, spins: int, target: machine.Target) -> Value:
    """Wait a while for the slot to be in this state, and tell whether it is."""
    function = slot.function
    count = Variable(function.constant(0))
    with function.repeat() as leave_if:
        is_late = count.get() > spins * (1 if target.is_x86 else 32)  # only x86 pauses
        leave_if(_atomic_state(slot).eq(state) | is_late)
        count.set(count.get() + 1)
        if target.is_x86:
            function.call("llvm.x86.sse2.pause", None)
    return _atomic_state(slot).eq(state)


def _acquire(lock: Value, microseconds: int) -> None:
    """Wait at most this long for the lock; -1 means for ever."""
    interruptible = lock.function.constant(0, INT32)
    lock.function.call("acquire_lock_timed", INT32, lock, microseconds, interruptible)


def _work(target: machine.Target) -> IRFunction:
    function = IRFunction([POINTER])
    [slot] = function.parameters
    part = slot.load(INT64, _PART)
    with function.repeat():
        with function.when(~_spin_until(slot, _POSTED, _WORKER_SPINS, target)):
            _swap(slot, _SLEEPING, 1)
            must_wait = Variable(_atomic_state(slot).neq(_POSTED))
            with function.when(~must_wait.get()):
                # If the caller cleared the flag first, it releases the lock: take that wake-up.
                must_wait.set(_swap(slot, _SLEEPING, 0).eq(0))
            with function.when(must_wait.get()):
                _acquire(slot.load(POINTER, _LOCK), -1)
        with function.when(_compare_and_swap(slot, _POSTED, _RUNNING)):
            kernel, arena = slot.load(POINTER, _KERNEL), slot.load(POINTER, _ARENA)
            function.call("run_part", None, kernel, arena, part)
            _swap(slot, _STATE, _IDLE)
    return function


def _start() -> IRFunction:
    """`start(pool, count, work)` gives each slot a held lock, and each but the first a worker."""
    function = IRFunction([POINTER, INT64, POINTER])
    pool, count, work = function.parameters
    with function.loop(0, count) as part:
        slot = _slot(pool, part)
        with function.when(slot.load(INT64, _LOCK).eq(0)):
            _acquire(lock := function.call("allocate_lock", POINTER), 0)
            is_ours = _compare_and_swap(slot.offset(_LOCK, INT64), 0, lock.convert(INT64))
            with function.when(is_ours & (part > 0)):
                slot.store(part, _PART)
                function.call("start_new_thread", INT64, work, slot)  # if refused, callers step in
    return function


def _run_kernel(target: machine.Target) -> IRFunction:
    """`run_kernel(kernel, arena, pool)`. The pool is the caller's, or null."""
    function = IRFunction([POINTER, POINTER, POINTER])
    kernel, arena, pool = function.parameters
    _, _, parts, *_ = dispatch.read(kernel, dispatch.KernelEntry)
    has_pool = pool.convert(INT64).neq(0)
    posted = has_pool.select(parts, 0)
    with function.loop(1, posted) as part:
        slot = _slot(pool, part)
        slot.store(kernel, _KERNEL)
        slot.store(arena, _ARENA)
        _swap(slot, _STATE, _POSTED)
        with function.when(_swap(slot, _SLEEPING, 0).neq(0)):
            function.call("release_lock", None, slot.load(POINTER, _LOCK))
    with function.loop(0, parts) as part:
        is_ours = Variable(part.eq(0) | ~has_pool)
        with function.when(~is_ours.get()):
            is_ours.set(_compare_and_swap(_slot(pool, part), _POSTED, _IDLE))
        with function.when(is_ours.get()):
            function.call("run_part", None, kernel, arena, part)
    with function.loop(1, posted) as part, function.repeat() as stop_if:
        stop_if(_spin_until(_slot(pool, part), _IDLE, _CALLER_SPINS, target))
        _acquire(pool.load(POINTER, _LOCK), 50)  # nobody releases this one: it is a short sleep
    return function


def _run() -> IRFunction:
    """`run(table, arena, pool)`, which returns the error flag. The pool may be null."""
    function = IRFunction([POINTER, POINTER, POINTER], INT64)
    table, arena, pool = function.parameters
    for word in (ERROR, SPENT, dispatch.ABSOLUTE):
        arena.store(function.constant(0), word)
    has_pool = Variable(pool.convert(INT64).neq(0))
    with function.when(has_pool.get()):
        has_pool.set(_compare_and_swap(pool, _IDLE, _RUNNING))
    function.call("run_table", INT64, table, arena, has_pool.get().select(pool, 0))
    with function.when(has_pool.get()):
        _swap(pool, _STATE, _IDLE)
    function.return_value(arena.load(INT64, ERROR))
    return function


def pool_functions(target: machine.Target) -> dict[str, IRFunction]:
    own = {"start": _start(), "work": _work(target), "run_kernel": _run_kernel(target)}
    return shim_functions() | dispatch.table_functions() | own | {"run": _run()}


class Pool:
    """The native entry points. Threads that race to make one share the same slots."""

    def __init__(self) -> None:
        target, pointer, integer = machine.host(), ctypes.c_void_p, ctypes.c_int64
        self._library = machine.Library(pool_functions(target), target)
        addresses, self._address = self._library.addresses, _slots.ctypes.data
        # PYFUNCTYPE raises what a signal's handler raised. `enter` lets go of the GIL itself.
        self.run: Any = ctypes.PYFUNCTYPE(integer, pointer, ctypes.py_object, pointer)(
            addresses["enter"]
        )
        # PYFUNCTYPE keeps the GIL, which CPython needs to start a thread.
        self._start = ctypes.PYFUNCTYPE(None, pointer, integer, pointer)(addresses["start"])

    def with_threads(self, count: int) -> int:
        """The pool's address, once its workers and the caller are at least this many."""
        if not _slots[count - 1, _LOCK]:
            # Never freed: workers may still be spinning while the interpreter shuts down.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object((self._library, _slots)))
            self._start(self._address, count, self._library.addresses["work"])
        return self._address


the_pool = cache(Pool)
