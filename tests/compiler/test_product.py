"""The compiled contraction, against `np.einsum` in float64."""

import ctypes
import itertools
import math
import mmap
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from symgraph.compiler.llvm.machine import Target, assembly, cache_sizes, host
from symgraph.compiler.product import descriptor, microkernels
from symgraph.compiler.product.descriptor import Product, Split
from symgraph.compiler.product.geometry import geometry_of
from symgraph.compiler.product.groups import Dimension
from symgraph.compiler.product.loops import functions

ROUTINE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
GUARD = 77
DTYPES = [np.float32, np.float64]
AVX512 = Target("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx,+avx512f")
TARGETS = {"host": host()}
if host().is_x86:
    TARGETS["baseline"] = Target(host().triple, "x86-64")


@pytest.fixture(params=TARGETS)
def target(request):
    return TARGETS[request.param]


def run(call, arrays, count):
    operands = np.array([array.ctypes.data for array in arrays])
    ROUTINE(call.address)(operands.ctypes.data, call.sizes.ctypes.data, count)


def contract(
    formula, left, right, result, target, tiled=None, count=0, per_unit=1, *,
    counts=(), reused=(), packs=True,
):  # fmt: skip
    """Runs the routine with `tiled` naming a letter of the formula, and checks its workspace."""
    terms = formula.replace("->", ",").split(",")
    extents, strides = {}, [{}, {}, {}]
    for term, array, found in zip(terms, (left, right, result), strides, strict=True):
        extents.update(zip(term, array.shape, strict=True))
        found.update(zip(term, [step // array.itemsize for step in array.strides], strict=True))
    dimensions = [
        Dimension(extent, *(found.get(letter, 0) for found in strides))
        for letter, extent in extents.items()
    ]
    position = tiled and list(extents).index(tiled)
    if tiled:
        split = Split(position, per_unit, counts or (count,))
    product = Product(dimensions, result.dtype, target, split if tiled else Split(), reused)
    factors = [left, right]
    if is_packed := bool(reused and packs and product.panels):
        packed, panels = np.full(product.panels.bytes + 64, 255, np.uint8), product.panels
        run(panels.packing(), [factors[product.factor], packed], panels.units)
        assert (packed[-64:] == 255).all()
        factors[product.factor] = packed
    prepared = product.call(is_packed=is_packed)
    memory = np.full(prepared.workspace_bytes + 256, 255, np.uint8)  # NaN as either float
    start = 64 + -memory.ctypes.data % 64
    run(prepared, [*factors, result, memory[start:]], count)
    assert (memory[:start] == 255).all()
    assert (memory[start + prepared.workspace_bytes :] == 255).all()
    return result


def check(formula, left, right, target, order=None, tiled=None, count=0, per_unit=1):
    """Compares with NumPy, on a result with a guard zone around it and after each inner run."""
    terms = formula.replace("->", ",").split(",")
    extents = dict(zip(terms[0] + terms[1], left.shape + right.shape, strict=True))
    order = order or terms[2]
    shape = [extents[letter] for letter in order]
    padded = [*shape[:-1], shape[-1] + count % 2] if shape else []
    memory = np.full(math.prod(padded) + 128, GUARD, left.dtype)
    stored = memory[64:-64].reshape(padded)[(*map(slice, shape), ...)]
    result = stored.transpose([order.index(letter) for letter in terms[2]])
    arguments = formula, left, right, result, target, tiled, count, per_unit
    for reused in ([0, 1], []):
        unpacked = contract(*arguments, reused=reused, packs=False).copy()
        result[...] = GUARD
        np.testing.assert_array_equal(contract(*arguments, reused=reused), unpacked)
        compare(formula, left, right, result, tiled, count * per_unit)
        assert (memory == GUARD).all(), (formula, extents, order, tiled, count)


def compare(formula, left, right, result, tiled, length):
    """Checks the part of the result that was asked for, and then covers it with the guard."""
    terms = formula.replace("->", ",").split(",")
    extents = dict(zip(terms[0] + terms[1], left.shape + right.shape, strict=True))
    left, right, result = (
        array[(*(slice(length if letter == tiled else None) for letter in term), ...)]
        for term, array in zip(terms, (left, right, result), strict=True)
    )
    left, right = left.astype(np.float64), right.astype(np.float64)
    expected = np.einsum(formula, left, right, optimize=True)
    # Each rounding costs at most eps / 2 of the terms' total size. Blocking bounds their number.
    depth = math.prod(extent for letter, extent in extents.items() if letter not in terms[2])
    size = np.einsum(formula, abs(left), abs(right), optimize=True)
    bound = min(depth + 1, 512) * np.finfo(result.dtype).eps * size
    assert (abs(result - expected) <= bound).all(), (
        formula,
        extents,
        result.strides,
        tiled,
        length,
    )
    result[...] = GUARD


def normal(random, shape, dtype):
    return np.asarray(random.standard_normal(shape, dtype))


SHAPES = [
    (1, 1, 1), (1, 5000, 1), (37, 1, 41), (1, 333, 150), (150, 333, 1), (2, 70, 9), (33, 45, 3),
    (32, 32, 4), (29, 64, 10), (32, 16, 32), (7, 7, 8), (11, 19, 24), (13, 700, 31),
    (256, 130, 70), (3, 50, 281), (517, 9, 17), (14, 530, 330), (9, 3, 2100),
]  # fmt: skip


@pytest.mark.parametrize("dtype", DTYPES)
def test_matrices_in_every_layout(dtype, target):
    random = np.random.default_rng(0)
    for (rows, depth, columns), first, second, order in itertools.product(
        SHAPES, "CF", "CF", ["mn", "nm"]
    ):
        left = np.asarray(normal(random, (rows, depth), dtype), order=first)
        right = np.asarray(normal(random, (depth, columns), dtype), order=second)
        check("mk,kn->mn", left, right, target, order)


def strided(random, shape, dtype):
    """An array whose axes are permuted in memory, and now and then reversed, spaced or repeated."""
    steps = random.choice([1, 1, 1, 1, 1, 1, -1, 2], len(shape))
    order = random.permutation(len(shape))
    spaced = [abs(steps[axis]) * shape[axis] for axis in order]
    array = normal(random, spaced, dtype).transpose(np.argsort(order))
    picks = [slice(1) if random.random() < 0.08 else slice(None, None, step) for step in steps]
    return np.broadcast_to(array[(*picks, ...)], shape)


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_contractions_with_tiles(dtype, target):
    random = np.random.default_rng(1)
    for _ in range(300):
        batch, rows, columns, depth, lone = (
            letters[: random.integers(len(letters) + 1)]
            for letters in ("ab", "mop", "nq", "klj", "z")
        )
        extents = {
            letter: int(random.choice([1, 2, 3, 4, 7, 16, 24, 33, 64, 350, 1100]))
            for letter in batch + rows + columns + depth + lone
        }
        while math.prod(extents.values()) > 150_000:
            letter = random.choice(list(extents))
            extents[letter] = max(1, extents[letter] // 4)
        terms = batch + rows + depth + lone, batch + depth + columns, batch + rows + columns
        left, right = (strided(random, [extents[x] for x in term], dtype) for term in terms[:2])
        order = "".join(random.permutation(list(terms[2])))
        tiled = random.choice([None, *extents])
        per_unit = int(random.integers(1, min(extents.get(tiled, 1), 5) + 1))
        count = int(random.integers(1, extents.get(tiled, 1) // per_unit + 1))
        check("{},{}->{}".format(*terms), left, right, target, order, tiled, count, per_unit)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_tiles_of_a_wider_processor(dtype, monkeypatch):
    # LLVM splits vectors that are too wide, so any host can run AVX-512's tile shapes.
    monkeypatch.setattr(descriptor, "geometry_of", lambda dtype, _: geometry_of(dtype, AVX512))
    test_matrices_in_every_layout(dtype, host())


def test_the_tiles_and_blocks_of_a_smaller_processor(monkeypatch):
    small = replace(AVX512, features="+avx", first_cache=8 << 10, second_cache=64 << 10)
    monkeypatch.setattr(descriptor, "geometry_of", lambda dtype, _: geometry_of(dtype, small))
    test_matrices_in_every_layout(np.float32, host())


def test_a_cache_is_divided_among_its_threads_and_odd_entries_are_ignored(tmp_path):
    entries = [
        ("1", "Data", "48K", "00000001,00000001"),
        ("1", "Instruction", "32K", "1"),
        ("2", "Unified", "2048K", "f0"),
        ("2", "Unified", "unknown", "1"),
        ("3", "Unified", "32768K", "ff"),
    ]
    for number, entry in enumerate(entries):
        (folder := tmp_path / f"index{number}").mkdir()
        for name, text in zip(("level", "type", "size", "shared_cpu_map"), entry, strict=True):
            (folder / name).write_text(text + "\n")
    assert cache_sizes(tmp_path) == {"first_cache": 24 << 10, "second_cache": 512 << 10}
    assert cache_sizes(tmp_path / "absent") == {}


@pytest.mark.parametrize(("channels", "filters"), [(3, 32), (48, 20)])
def test_convolution_and_its_filter_gradient(channels, filters, target):
    random = np.random.default_rng(2)
    images = normal(random, (3, 14, 13, channels), np.float32)
    windows = sliding_window_view(images, (3, 3), axis=(1, 2))
    weights = normal(random, (3, 3, channels, filters), np.float32)
    gradient = normal(random, (3, 12, 11, filters), np.float32)
    for tiled in (None, "n", "y"):
        check("nyxcij,ijco->nyxo", windows, weights, target, tiled=tiled, count=2)
        check("nyxcij,nyxo->ijco", windows, gradient, target, tiled=tiled, count=2)


@pytest.mark.parametrize(("channels", "filters", "side"), [(3, 16, 7), (80, 40, 3), (24, 64, 5)])
def test_channels_last_images_with_channels_first_weights(channels, filters, side, target):
    random = np.random.default_rng(7)
    images = normal(random, (2, 9, 10, channels), np.float32)
    windows = sliding_window_view(images, (side, side), axis=(1, 2))
    weights = normal(random, (filters, channels, side, side), np.float32)
    gradient = normal(random, (*windows.shape[:3], filters), np.float32)
    transposed = normal(random, (channels, filters, side, side), np.float32)[..., ::-1, ::-1]
    for tiled, count in (None, 0), ("n", 1), ("c", min(channels, 16)), ("c", 3), ("o", 16):
        check("nyxcij,ocij->nyxo", windows, weights, target, tiled=tiled, count=count)
        check("nyxcij,nyxo->ocij", windows, gradient, target, tiled=tiled, count=count)
        for step in (1, 2):  # a strided convolution's gradient takes some of the taps
            taps = windows[..., ::step, ::step], transposed[..., ::step, ::step]
            check("nyxcij,coij->nyxo", *taps, target, tiled=tiled, count=count)


@pytest.mark.parametrize("tiled", "mn")
@pytest.mark.parametrize("columns", [1, 43])
def test_an_element_does_not_depend_on_the_count(tiled, columns, target):
    random = np.random.default_rng(3)
    left, right = normal(random, (43, 700), np.float32), normal(random, (700, columns), np.float32)

    counts = range(1, 1 + (43 if tiled == "m" else columns))

    def first(count):
        result = np.zeros((43, columns), np.float32)
        contract("mk,kn->mn", left, right, result, target, tiled, count, counts=counts)
        return result if tiled == "m" else result.T

    whole = first(counts[-1])
    for count in counts:
        np.testing.assert_array_equal(first(count)[:count], whole[:count])


@pytest.mark.parametrize("columns", [1, 3, 13, 35])
def test_nan_and_infinity_reach_only_their_own_elements(columns, target):
    random = np.random.default_rng(4)
    left, right = normal(random, (9, 41), np.float32), normal(random, (41, columns), np.float32)
    left[8, 40], left[2, 3], left[4, 7], right[7, -1] = np.inf, np.nan, 0, -np.inf
    with np.errstate(invalid="ignore"):
        expected = (left[:, :, None].astype(np.float64) * right).sum(axis=1)
    result = contract("mk,kn->mn", left, right, np.empty((9, columns), np.float32), target)
    np.testing.assert_allclose(result, expected, atol=1e-4)


@pytest.mark.parametrize("columns", [1, 5])
def test_long_sums_stay_accurate(columns):
    random = np.random.default_rng(5)
    left = random.random((columns, 1_000_000), np.float32)
    result = contract("mk,nk->mn", left, left, np.empty((columns, columns), np.float32), host())
    exact = left.astype(np.float64)
    np.testing.assert_allclose(result, exact @ exact.T, rtol=5e-6)


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
def test_nothing_is_read_beyond_the_operands(target):
    size = 64 * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    for fence in (memory[: mmap.PAGESIZE], memory[-mmap.PAGESIZE :]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), mmap.PAGESIZE, 0) == 0
    numbers = memory[mmap.PAGESIZE : -mmap.PAGESIZE].view(np.float32)
    numbers[:] = normal(np.random.default_rng(6), numbers.size, np.float32)
    for (rows, depth, columns), first, second in itertools.product(SHAPES[:-2], "CF", "CF"):
        for take in (lambda length: numbers[:length], lambda length: numbers[-length:]):
            left = take(rows * depth).reshape((rows, depth), order=first)
            right = take(depth * columns).reshape((depth, columns), order=second)
            check("mk,kn->mn", left, right, target)


def test_shapes_and_threads_share_one_routine_and_tables_stay_small():
    def square(extent):
        dimensions = [Dimension(extent, 1, 1, 0), Dimension(extent, extent, 0, 1)]
        return Product(dimensions, np.float32, host()).call()

    with ThreadPoolExecutor(2) as pool:
        plans = list(pool.map(square, [1, 2, 100, 10**7]))
    assert len({prepared.address for prepared in plans}) == 1
    assert plans[-1].sizes.nbytes < 2 << 20


def test_bad_requests_raise():
    with pytest.raises(TypeError, match="int64"):
        Product([], np.int64, host())
    with pytest.raises(ValueError, match="extents"):
        Product([Dimension(0, 1, 1, 0)], np.float32, host())
    with pytest.raises(ValueError, match="tile dimension 1"):
        Product([Dimension(2, 1, 1, 0)], np.float32, host(), Split(1))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("other", "words"),
    [
        (AVX512, ["vfmadd", "zmm"]),
        (Target("aarch64-unknown-linux-gnu", "generic", "+neon"), ["fmla"]),
    ],
)
def test_other_processors_get_vector_code(dtype, other, words):
    text = assembly(functions(geometry_of(np.dtype(dtype), other)), other)
    assert any(all(word in line for word in words) for line in text.splitlines())


@pytest.mark.parametrize(
    "other",
    [
        AVX512,
        Target("x86_64-unknown-linux-gnu", "haswell", "+avx,+avx2,+fma"),
        Target("aarch64-unknown-linux-gnu", "generic", "+neon"),
    ],
)
def test_no_sum_leaves_its_register(other):
    kernels = microkernels.functions(geometry_of(np.dtype(np.float32), other))
    blocks = re.split(r"\n\.LBB|\n\t(?:j\w+|b\.\w+|cbn?z)\t", assembly(kernels, other))
    loops = [block for block in blocks if re.search(r"vfmadd\d+ps|fmla", block)]
    assert len(loops) >= len(kernels)
    for loop in loops:
        assert not re.search(r"%[yz]mm.*%rsp|%rsp.*%[yz]mm|\tq\d.*\[sp", loop), loop
