"""The short vector that ends a row, at every length, against NumPy. LLVM has got it wrong."""

import re
from collections import defaultdict

import numpy as np
import pytest

import symgraph as sg
from symgraph.compiler.execute import pool
from symgraph.compiler.llvm import machine
from symgraph.compiler.lower import lowering
from tests.properties.pressure import guarded_memory

DTYPES = ["bool", "float16", "float32", "float64"]
DTYPES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
ROWS = 2


def runnable_targets():
    """One for each vector width, up to the host's own."""
    host = machine.host()
    targets = [machine.Target(host.triple, "x86-64")] if host.is_x86 else []
    if host.has("avx512f"):
        targets.append(machine.Target(host.triple, "haswell", "+avx,+avx2,+fma"))
    return [*targets, host]


def formulas(library, take, row, wide, first, second, picks):
    """`library` is NumPy or a graph. `wide` is three times as long as the others."""
    length, zero = row.shape[0], np.zeros((), row.dtype)[()]
    return {
        "where": library.where(first, library.where(second, row, zero), zero),
        "sum": library.sum(library.where(first, row, zero), 1),
        "min": library.min(row, 0),
        "argmax": library.argmax(row, 0),
        "gather": take(wide, picks, 0),
        "strided": library.where(first[0], wide[1::3], wide[::-1][:length]),
        "spaced": library.where(first, library.where(second, wide[: 2 * length : 2], zero), zero),
    }


def arrays(length, dtype):
    generator = np.random.default_rng(length)
    row, wide = (
        (generator.permutation(count) % (2 if dtype == "bool" else 127) + (dtype != "bool"))
        for count in (length, 3 * length)
    )
    first, second = generator.random((2, ROWS, length)) < 0.6
    first[0] = second[0] = True  # so that every element shows somewhere
    picks = generator.integers(-3 * length, 3 * length, length, dtype="int32")
    return row.astype(dtype), wide.astype(dtype), first[::-1], second[::-1], picks


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("target", runnable_targets(), ids=lambda target: target.cpu)
def test_a_tail_of_every_length(monkeypatch, target, dtype):
    pool.the_pool()
    monkeypatch.setattr(machine, "host", lambda: target)
    monkeypatch.setattr(lowering, "_LONGEST_POSITION_TABLE", 0)  # as for long rows
    lanes = target.vector_bytes // max(4, np.dtype(dtype).itemsize)
    sd, feeds, expected = sg.SameDiff(), {}, defaultdict(dict)
    # A row shorter than a vector gets a narrower one. Others end in a tail after whole vectors.
    for length in {*range(1, lanes // 2 + 1), *range(lanes, 2 * lanes)}:
        given = arrays(length, dtype)
        inputs = [sd.placeholder(f"x{length}_{i}", a.shape, a.dtype) for i, a in enumerate(given)]
        feeds |= zip(inputs, given, strict=True)
        references = formulas(np, np.take, *given)
        for name, output in formulas(sd, sd.gather, *inputs).items():
            expected[name][sd.identity(output, name=f"{name}_of_{length}").name] = references[name]
    # Each formula is compiled apart, since sharing a loop with another can hide a fault.
    for by_name in expected.values():
        with guarded_memory():
            results = sd.compile(list(by_name))(feeds)
        for name, array in by_name.items():
            np.testing.assert_array_equal(results[name], array, name)


@pytest.mark.parametrize("dtype", ["float64", "int64"])
@pytest.mark.parametrize("cpu", ["skylake-avx512", "sapphirerapids", "znver4"])
def test_avx512_code_loads_both_elements_of_a_tail_of_two(monkeypatch, cpu, dtype):
    """Runs on any host. The faulty code repeats element 8 of the row, and never reads element 9."""
    target = machine.Target("x86_64-unknown-linux-gnu", cpu, "+avx,+avx2,+fma,+avx512f")
    texts = []

    def emit_only(self, functions, _):
        texts.append(machine.assembly(functions, target))
        self.addresses = dict.fromkeys(functions, 0)

    pool.the_pool()
    monkeypatch.setattr(machine, "host", lambda: target)
    monkeypatch.setattr(machine.Library, "__init__", emit_only)
    sd = sg.SameDiff()
    row = sd.placeholder("row", (10,), dtype)
    first, second = (sd.placeholder(name, (3, 10), "bool") for name in ("first", "second"))
    function = sd.compile([sd.where(first, sd.where(second, row, 0), 0)])
    function.explain({x: np.ones(x.shape, x.dtype) for x in (row, first, second)})
    [text] = texts
    assert "zmm" in text
    assert not re.search(r"(vmovddup|vpbroadcastq|vbroadcastsd)\s+-?\d*\(", text)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_reductions_down_the_columns_of_short_rows(dtype):
    sd, feeds, outputs, expected = sg.SameDiff(), {}, [], []
    for length in 3, 8, 13, 29, 64:
        array = np.random.default_rng(length).integers(-9, 99, (2, 300, length)).astype(dtype)
        feeds[x := sd.placeholder(f"x{length}", (2, "rows", length), dtype)] = array
        for library, values, results in (sd, x, outputs), (np, array, expected):
            results += [library.sum(values, 1), library.min(values, 1), library.all(values > -9, 1)]
            results += [library.sum(values, (0, 1)), library.max(values, 2)]
    for actual, wanted in zip(sd.compile(outputs)(feeds).values(), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)
