"""Ctrl-C, forks and other threads leave compiled calls nothing to wait for."""

import contextvars
import gc
import itertools
import os
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import symgraph as sg
from symgraph.compiler.execute import arena, cpython, library_calls, pool
from symgraph.compiler.llvm import machine
from symgraph.compiler.llvm.function import IRFunction
from symgraph.runtime import threads


@pytest.fixture(autouse=True)
def three_threads_and_ctrl_c(monkeypatch):
    monkeypatch.setattr(threads, "requested", 3)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def is_interrupted(call, moment):
    """Sends SIGINT at the `moment`th start or end of a function, where Python handles signals."""
    events, sent = itertools.count(), []

    def profile(frame, event, argument):
        if event in ("call", "c_return") and next(events) == moment:
            sent.append(True)
            signal.raise_signal(signal.SIGINT)

    gc.disable()  # or the signal could land in the finalizer of another test's garbage
    try:
        sys.setprofile(profile)
        call()
        sys.setprofile(None)
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
        gc.enable()
    assert not sent, "Ctrl-C was swallowed"
    return False


def each_interruption(call, stride=1):
    for moment in itertools.count(0, stride):
        if not is_interrupted(call, moment):
            assert moment > 5
            return
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert not machine._lock._is_owned() and not library_calls._lock._is_owned()
        assert not pool._slots[:, pool._STATE].any()
        yield


def compiled(build, x):
    sd = sg.SameDiff()
    function = sd.compile([build(sd, sd.placeholder("x", x.shape, x.dtype))])
    return lambda: function({"x": x}).popitem()[1]


def blas_threads():
    return {library["num_threads"] for library in library_calls._blas().info()}


def test_ctrl_c_in_a_region_loses_no_memory(monkeypatch):
    blocks, allocate = [], arena.new_block

    def recording(count):
        blocks.append(weakref.ref((block := allocate(count))[0]))
        return block

    monkeypatch.setattr(arena, "new_block", recording)
    call = compiled(lambda sd, x: sd.math.exp(x), np.ones(100_000))
    call()
    for _ in each_interruption(call):
        assert np.allclose(call(), np.e)
    gc.collect()
    assert sum(block() is not None for block in blocks) == 2  # an arena and a spare result


def test_ctrl_c_with_an_empty_array_leaves_numpys_warnings_on():
    sd = sg.SameDiff()
    function = sd.compile([sd.math.log(sd.placeholder("x", ("n",)))])
    feeds, before = {"x": np.ones(0, "float32")}, np.geterr()
    function(feeds)
    for _ in each_interruption(lambda: function(feeds)):
        assert np.geterr() == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_ctrl_c_while_the_pool_grows_starts_each_worker_once():
    the_pool = pool.the_pool()
    before, count = set(os.listdir("/proc/self/task")), np.count_nonzero(pool._slots[:, pool._LOCK])
    for moment in itertools.count():
        count = max(count, 1) + 1
        was_interrupted = is_interrupted(lambda n=int(count): the_pool.with_threads(n), moment)
        the_pool.with_threads(int(count))
        assert len(set(os.listdir("/proc/self/task")) - before) == moment + 1
        if not was_interrupted:
            break


def test_ctrl_c_in_a_lapack_call_restores_the_blas_threads():
    x = np.tile(4 * np.eye(16), (256, 1, 1))  # enough to be split over threads
    call = compiled(lambda sd, x: sd.linalg.cholesky(x), x)
    call()
    running = threading.active_count()
    with threadpool_limits(2, user_api="blas"):
        for _ in each_interruption(lambda: contextvars.copy_context().run(call)):
            assert blas_threads() == {2} and not library_calls._limits
            assert threading.active_count() == running
    np.testing.assert_array_equal(call(), x / 2)


def test_ctrl_c_while_llvm_works_lets_other_threads_compile():
    libraries = []

    def call():
        libraries.append(machine.Library({"nothing": IRFunction([])}, machine.host()))

    with ThreadPoolExecutor(1) as other:
        for _ in each_interruption(call, stride=47):
            other.submit(call).result(timeout=60)


def test_neither_a_call_nor_freeing_code_waits_for_a_compilation():
    x = np.ones((64, 8, 8)) + np.eye(8)
    call = compiled(lambda sd, x: sd.linalg.cholesky(x @ x) + 1, x)
    expected = call()
    dropped = [machine.Library({"nothing": IRFunction([])}, machine.host())]
    with ThreadPoolExecutor(1) as other, machine._lock:
        other.submit(dropped.clear).result(timeout=60)
        np.testing.assert_array_equal(other.submit(call).result(timeout=60), expected)
    assert machine._unused
    machine.Library({"nothing": IRFunction([])}, machine.host())
    assert not machine._unused


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_during_a_lapack_call_has_its_blas_threads():
    blas_threads()  # loads every BLAS
    with threadpool_limits(2, user_api="blas"), library_calls._one_blas_thread():
        assert blas_threads() == {1}
        if not (child := os.fork()):
            os._exit(blas_threads() != {2})
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("offset", ["_TUPLE_LENGTH", "_TUPLE_ITEMS", "_ARRAY_DATA"])
def test_an_unexpected_object_layout_is_refused(monkeypatch, offset):
    monkeypatch.setattr(cpython, offset, getattr(cpython, offset) + 8)
    with pytest.raises(sg.UnsupportedOperationError, match="not laid out"):
        pool.Pool()
