"""float16 in native code, against NumPy, with and without the processor's conversions."""

import re

import numpy as np
import pytest

import symgraph as sg
from symgraph.compiler.execute import pool
from symgraph.compiler.llvm import machine
from tests.compiler.test_tails import runnable_targets
from tests.compiler.test_targets import AARCH64, AVX512, X86

EVERY_HALF = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


@pytest.fixture(params=runnable_targets(), ids=lambda target: target.cpu)
def target(request, monkeypatch):
    monkeypatch.setattr(machine, "host", lambda: request.param)


def natively(output, feeds):
    function = output.sd.compile([output])
    assert "not fused" not in function.explain(feeds)
    return function(feeds)[output.name]


def casted(array, dtype):
    x = sg.SameDiff().placeholder("x", ("n",), array.dtype)
    return natively(x.cast_to(dtype), {x: array})


def assert_same(result, expected):
    np.testing.assert_array_equal(result, expected, strict=True)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(result[numbers]), np.signbit(expected[numbers]))


def halves(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float16)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@np.errstate(all="ignore")
def test_every_value_and_every_tie_is_cast_as_by_numpy(target, dtype):
    wide = EVERY_HALF.astype(dtype)
    assert_same(casted(EVERY_HALF, dtype), wide)
    ties = np.append((wide[1:] + wide[:-1]) / 2, np.array([65520, -65520, 1e30, 1e-42], dtype))
    hard = np.concatenate([wide, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    assert_same(casted(hard, "float16"), hard.astype(np.float16))


@np.errstate(all="ignore")
def test_integers_and_bools_are_cast_as_by_numpy(target):
    for integers in np.arange(-70_000, 70_001), np.arange(-(1 << 15), 1 << 15, dtype=np.int16):
        assert_same(casted(integers, "float16"), integers.astype(np.float16))
    small = EVERY_HALF[abs(EVERY_HALF) < 30_000]
    assert_same(casted(small, "int16"), small.astype(np.int16))
    assert_same(casted(EVERY_HALF, "bool"), EVERY_HALF.astype(bool))


@np.errstate(all="ignore")
def test_each_op_rounds(target):
    sd, other = sg.SameDiff(), np.random.default_rng(0).permutation(EVERY_HALF)
    x, y = (sd.placeholder(name, ("n",), "float16") for name in "xy")

    def formula(where, x, y):
        return where(x > y, (x + y - x) * 0.1, x * y / y)

    result = natively(formula(sd.where, x, y), {x: EVERY_HALF, y: other})
    assert_same(result, formula(np.where, EVERY_HALF, other))


def test_sums_and_products_accumulate_in_float32():
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("rows", 5000), "float16")
    feeds = {x: np.ones((3, 5000), np.float16)}  # in float16, 2048 + 1 is 2048
    assert_same(natively(x.sum(1), feeds), np.full(3, 5000, np.float16))
    assert_same(natively(x @ x.T, feeds), np.full((3, 3), 5000, np.float16))


@pytest.mark.parametrize("width", [3, 70], ids=["in registers", "in vectors"])
def test_a_loop_rounds_at_each_step(target, width):
    sd, rows = sg.SameDiff(), halves(50, width)
    x = sd.placeholder("x", ("steps", width), "float16")
    state = np.zeros(width, np.float16)
    last, _ = sd.scan(lambda total, row: (total * 0.9 + row, total), sd.constant("start", state), x)
    for row in rows:
        state = state * 0.9 + row
    assert_same(natively(last, {x: rows}), state)


@pytest.mark.parametrize(
    "other",
    [machine.Target(X86, "x86-64"), machine.Target(X86, "ivybridge", "+avx,+f16c"), AARCH64,
     machine.Target(X86, AVX512.cpu, f"{AVX512.features},+f16c")],
    ids=lambda target: target.cpu,
)  # fmt: skip
def test_no_runtime_library_is_called(monkeypatch, other):
    texts = []
    pool.the_pool()

    def emit(self, functions, _):
        texts.append(machine.assembly(functions, other))

    monkeypatch.setattr(machine, "host", lambda: other)
    monkeypatch.setattr(machine.Library, "__init__", emit)
    sd, outputs, feeds = sg.SameDiff(), [], {}
    for dtype in "float16", "float32", "float64", "int64", "uint8", "bool":
        x = sd.placeholder(dtype, ("n",), dtype)
        feeds[x] = np.ones(5, dtype)
        outputs.append(sd.math.abs(x.cast_to("float16") * 3).cast_to(dtype))
    sd.compile(outputs).explain(feeds)
    assert texts
    assert not re.findall(r"__\w*(?:hf|h2f|f2h)\w*", "".join(texts))
