"""Simplified sizes have the values that integers and NumPy give, and stay short in long chains."""

import gc
import itertools
import operator
import os
import pickle
import random
import subprocess
import sys
import weakref

import numpy as np
import onnxruntime
import pytest

import symgraph as sg
from symgraph.core import sizes
from symgraph.storage.size_records import SizeReader

N, M = sizes.named("n"), sizes.named("m")
POINTS = [*itertools.product([*range(12), 37, 1000], [0, 1, 2, 5, 40])]
OPERATIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (sizes.floor_divide, operator.floordiv),
    *[(sizes.maximum, max), (sizes.minimum, min)] * 2,
]


@pytest.mark.parametrize("seed", range(8))
def test_random_expressions_agree_with_integers(seed):
    rng = random.Random(seed)
    for _ in range(15):
        pool = [(M, [m for _, m in POINTS]), (N, [n for n, _ in POINTS])]
        for _ in range(10):
            number = rng.randint(-4, 6)
            other = rng.choice(pool) if rng.random() < 0.4 else (number, [number] * len(POINTS))
            (left, lefts), (right, rights) = rng.choice(pool[-2:]), other
            symbolic, plain = rng.choice(OPERATIONS)
            if plain is operator.floordiv and 0 in rights:
                continue
            size, expected = symbolic(left, right), [*map(plain, lefts, rights)]
            assert [sizes.substitute(size, {"n": n, "m": m}) for n, m in POINTS] == expected, size
            assert min(expected) >= 0 or not sizes.is_never_negative(size), size
            pool.append((size, expected))


def random_step(rng):
    """A function of a graph, or None for NumPy, and a vector."""
    bounds = [None, None, *range(-4, 5), 9]
    key = slice(rng.choice(bounds), rng.choice(bounds), rng.choice([1, 1, 1, 2, 3, -1, -2]))
    widths = [(rng.randrange(4), rng.randrange(4))]
    return rng.choice(
        [
            lambda _, u: u[key],
            lambda _, u: u[key],
            lambda _, u: u[2:] - 2 * u[1:-1] + u[:-2],
            lambda sd, u: (sd.nn if sd else np).pad(u, widths),
            lambda sd, u: (sd.concat if sd else np.concatenate)([u[:1], u[1:-1], u[-2:]]),
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_chains_agree_with_numpy_wherever_they_are_fed(seed, run, tmp_path):
    rng, sd = random.Random(seed), sg.SameDiff()
    steps, chain = [random_step(rng) for _ in range(6)], [sd.placeholder("x", ("n",), "float64")]
    for step in steps:
        chain.append(step(sd, chain[-1]))
    sd.save(tmp_path / "model")
    loaded, last = sg.SameDiff.load(tmp_path / "model"), chain[-1].name
    for length in [*range(9), 30]:
        arrays = [np.arange(length) ** 3.0]
        for step in steps:
            arrays.append(step(None, arrays[-1]))
        assert run(loaded, {"x": arrays[0]}, last)[last].tolist() == arrays[-1].tolist()
        for variable, array in zip(chain[1:-1], arrays[1:], strict=False):
            assert sd.output({variable: array}, last)[last].tolist() == arrays[-1].tolist()


def stencil(u):
    return u[2:] - 2 * u[1:-1] + u[:-2]


def pooled(u, *window, **options):
    return u.sd.cnn.max_pooling1d(u[None, None], *window, **options)[0, 0]


@pytest.mark.parametrize(
    "step",
    [
        stencil,
        lambda u: u + u.sd.nn.pad(stencil(u), [(1, 1)]),
        lambda u: u.sd.concat([u[:1], stencil(u), u[-1:]]),
        lambda u: u.sd.concat([u[1:], u[:1]]) - u,
        lambda u: u[1::2],
        lambda u: u[-2:0:-1],
        lambda u: u[-3:5],
        lambda u: u[1:M],
        lambda u: u.sd.nn.pad(u[3:900:2], [(2, 5)]),
        lambda u: pooled(u[1:], 3, 2, padding="same"),
        lambda u: pooled(u, 1, 2, padding="same"),
        lambda u: pooled(u[:-1], 2),
    ],
)
def test_a_chain_keeps_a_short_size(sd, step):
    u = sd.placeholder("x", ("n", "m"))[:, 0]
    for _ in range(40):
        u = step(u)
    assert len(str(u.shape)) < 150 and "<" not in str(u.shape)


def test_a_long_stencil_and_its_gradient_are_saved_and_exported(sd, run, tmp_path):
    u = x = sd.placeholder("x", ("n",), "float64")
    weights = [1]
    for _ in range(12):
        u, weights = stencil(u), np.convolve(weights, [1, -2, 1])
    assert str(u.shape) == "(max(0, n - 24),)"
    names = [u.name, sd.grad(x, (u * u).sum()).name]
    sd.save(tmp_path / "model")
    sg.export_onnx(sd, tmp_path / "model.onnx", names)
    loaded = sg.SameDiff.load(tmp_path / "model")
    exported = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for length in (0, 1, 7, 24, 25, 40):
        feeds = {"x": np.arange(length) % 5.0}
        expected = [np.zeros(0), np.zeros(length)]
        if length > 24:
            result = np.convolve(feeds["x"], weights, "valid")
            expected = [result, np.convolve(2 * result, weights)]
        for results in (run(loaded, feeds, names).values(), exported.run(names, feeds)):
            for actual, wanted in zip(results, expected, strict=True):
                np.testing.assert_allclose(actual, wanted, rtol=1e-12, strict=True)


def test_a_fed_intermediate_tells_only_the_sizes_that_follow_from_it(sd, run):
    x = sd.placeholder("x", ("n",))
    half = x[::2]
    assert run(sd, {half: [1, 2, 3]}, sd.identity(half[::2], name="y"))["y"].tolist() == [1, 3]
    with pytest.raises(sg.FeedError, match="size n"):
        run(sd, {half: [1, 2, 3]}, half.sum() + sd.ones_like(x))
    with pytest.raises(sg.ShapeError):
        run(sd, {(head := x[:2]): [1, 2, 3]}, head.sum())


def test_a_size_that_does_not_simplify_is_shared_and_printed_short(sd, tmp_path):
    size, value = N, 10**6
    for _ in range(1500):
        size, value = size // 2 + size // 3 + M, value // 2 + value // 3 + 7
        size, value = sizes.maximum(size, M * M), max(value, 49)
    assert sizes.substitute(size, {"n": 10**6, "m": 7}) == value
    assert len(str(size)) < 50 and set(sizes.symbols(size)) == {"n", "m"}
    sd.placeholder("x", ("n", "m"))
    sd.fill((size,), 0.0)
    with pytest.raises(sg.StorageError, match="limit"):
        sd.save(tmp_path / "model")


def test_equal_sizes_are_one_object_while_they_are_in_use():
    size = sizes.maximum(N * M - 12345, 0)
    assert size is sizes.maximum(0, M * N - 12345) is pickle.loads(pickle.dumps(size))
    reference = weakref.ref(size)
    del size
    gc.collect()
    assert reference() is None


def test_the_order_of_terms_is_the_same_in_every_process():
    program = (
        "from symgraph.core.sizes import *;"
        "print(broadcast(*(named(c) // 2 + named(c) // 3 for c in 'abcdef')))"
    )
    texts = {
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(texts) == 1


def test_a_saved_size_that_multiplies_out_too_far_is_refused(sd):
    sums = [["max", 0, [[1, number], [1]]] for number in range(40)]  # each is a symbol plus 1
    record = {"symbols": [None] * 40, "unified": [], "polynomials": [[[1, *sums]]]}
    with pytest.raises(sg.StorageError, match="parts of a size"):
        SizeReader(record, sd.graph.sizes)
