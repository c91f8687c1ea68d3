"""Dropping a graph frees it and its machine code. benchmarks/leaks.py measures the memory."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import symgraph as sg
from symgraph.compiler.llvm import machine


def scaled_slope(factor):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("batch", 3))
    slope = sd.grad(x, of=(x * x * factor).sum())
    result = sd.compile([slope])({"x": np.ones((2, 3), "float32")})
    return sd, result[slope.name]


def test_nothing_keeps_a_dropped_graph_or_its_engine(monkeypatch):
    engines, create = [], machine.llvm.create_mcjit_compiler

    def recording(*arguments):
        engines.append(create(*arguments))
        return engines[-1]

    scaled_slope(0.5)  # makes the code that all graphs share
    monkeypatch.setattr(machine.llvm, "create_mcjit_compiler", recording)
    sd, _ = scaled_slope(1234.5)
    graph = weakref.ref(sd.graph)
    del sd
    gc.collect()
    assert graph() is None
    assert engines
    assert all(engine.closed for engine in engines)


def test_code_is_freed_while_other_threads_compile():
    def work(factor):
        result = scaled_slope(factor)[1]
        gc.collect(1)
        return result[0, 0]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(2, 20))) == list(range(4, 40, 2))
