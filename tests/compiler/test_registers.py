"""Small loops, branches and matrices as scalar code."""

import itertools
import os
import signal
import threading

import numpy as np
import pytest
import scipy.linalg

import symgraph as sg
from symgraph.compiler.execute import region
from symgraph.compiler.registers import forms
from symgraph.compiler.registers.tracing import SCALAR_RULES
from symgraph.core.shapes import is_static
from symgraph.ops.primitives import linear_algebra
from tests.ops.case import Case, all_feeds
from tests.ops.test_records import RECORDS, assert_close, for_each, tolerance

EXAMPLES = int(os.environ.get("SYMGRAPH_EXAMPLES", "1"))


def in_registers(function, feeds):
    """For each loop, branch and matrix op of the plan, whether it is scalar code."""
    program = function.checked(feeds)[0].plan.program
    return [
        forms.fits(instruction, program)
        for instruction in program.instructions
        if instruction.op.bodies or isinstance(instruction.op, linear_algebra.MatrixOp)
    ]


@pytest.fixture
def native(monkeypatch):
    """Runs outputs, and refuses the fallback on NumPy, whose right values would hide a fault."""

    def run(outputs, feeds):
        function = outputs[0].sd.compile(outputs)
        assert set(in_registers(function, feeds)) == {True}
        with monkeypatch.context() as patch:
            patch.delattr(region, "Interpreter")
            results = function(feeds)
        return [results[variable.name] for variable in outputs]

    return run


def in_a_loop(case):
    """The case's outputs, from a loop that is given its inputs for one step."""

    def step(carry, inputs):
        return None, case.record.build(case.sd, inputs, case.sample.options)

    return case.sd.scan(step, None, [x[None] for x in case.inputs], length=1)[1]


def is_tried(record):
    """A composite is only more of the same primitives, so those wait for a thorough run."""
    case = Case(sg.SameDiff(), record, record.samples[0], record.dtypes[0], named=False).define()
    is_wanted = EXAMPLES > 1 or type(case.outputs[0].op) in SCALAR_RULES
    return is_wanted and all(is_static(y.shape) for y in case.outputs)


@for_each([*filter(is_tried, RECORDS)])
def test_each_op_in_a_loop(record):
    sd, dtypes = sg.SameDiff(), record.dtypes
    pairs = [(sample, dtypes[0]) for sample in record.samples[: 2 * EXAMPLES]]
    pairs += itertools.product(record.samples[: EXAMPLES - 1], dtypes[1:])
    cases = [Case(sd, record, s, dtype, named=False) for s, dtype in pairs if s.fits(dtype)]
    outputs = [in_a_loop(case) for case in cases]
    results = sd.compile([y for each in outputs for y in each])(all_feeds(cases))
    for case, each in zip(cases, outputs, strict=True):
        for y, expected in zip(each, case.expected(), strict=True):
            assert_close(results[y.name][0, ...], expected, tolerance(record, expected.dtype), case)


def differences(function, point, step=1e-6):
    shifts = np.eye(point.size).reshape(-1, *point.shape) * step
    slopes = [(function(point + shift) - function(point - shift)) / (2 * step) for shift in shifts]
    return np.reshape(slopes, point.shape)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_recursion_of_any_length_and_its_gradient(native, reverse):
    def step(library, rates, y, seen):
        y = y + 0.1 * library.stack([rates[0] * y[1], -rates[1] * y[0] * y[0]]) + 0.1 * seen
        return y, (y * y).sum()

    def reference(rates, seen):
        y, costs = np.ones(2), []
        for row in seen[:: -1 if reverse else 1]:
            y, cost = step(np, rates, y, row)
            costs.append(cost)
        return y, np.array(costs[:: -1 if reverse else 1])

    sd, point = sg.SameDiff(), np.array([0.5, 0.3])
    rates, seen = (
        sd.placeholder("rates", (2,), "float64"),
        sd.placeholder("seen", ("n", 2), "float64"),
    )
    last, costs = sd.scan(
        lambda *v: step(sd, rates, *v), sd.constant("y", np.ones(2)), seen, reverse=reverse
    )
    outputs = [last, costs, sd.grad(rates, of=costs.sum())]
    for length in 1, 9:
        data = np.random.default_rng(1).normal(size=(length, 2))
        slopes = differences(lambda p, data=data: reference(p, data)[1].sum(), point)
        results = native(outputs, {rates: point, seen: data})
        for actual, expected in zip(results, [*reference(point, data), slopes], strict=True):
            np.testing.assert_allclose(actual, expected, 1e-7, 1e-9)
    empty = sd.compile(outputs)({rates: point, seen: np.zeros((0, 2))})
    assert [value.tolist() for value in empty.values()] == [[1, 1], [], [0, 0]]


def test_loops_and_branches_nest(native):
    def collatz(n):
        return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    sd = sg.SameDiff()
    starts = sd.placeholder("starts", ("n",), "int64")

    def following(n, count):
        return sd.if_cond(n % 2 > 0, lambda: 3 * n + 1, lambda: n // 2), count + 1

    def step(total, start):
        _, count = sd.while_loop([start, start * 0], lambda n, _: n > 1, following)
        _, powers = sd.scan(lambda power, _: (power * start, power), count, length=3)
        return total + powers[start % 3], count

    total, counts = native([*sd.scan(step, starts[0] * 0, starts)], {starts: np.arange(1, 30)})
    assert counts.tolist() == [collatz(n) for n in range(1, 30)]
    assert total == sum(collatz(n) * n ** (n % 3) for n in range(1, 30))


@pytest.mark.parametrize("size", [5, 3000, "size"])
def test_indices_from_data_are_checked(native, size):
    sd, values = sg.SameDiff(), np.random.default_rng(2).normal(size=5 if size == 5 else 3000)
    table, indices = (
        sd.placeholder("table", (size,), "float64"),
        sd.placeholder("i", ("n",), "int64"),
    )
    fixed = sd.constant("fixed", 2 * values)
    last, _ = sd.scan(lambda y, i: (y / 2 + table[i] * fixed[i], None), table.sum() * 0, indices)
    chosen = np.array([4, -1, 0, 4])
    [result] = native([last], {table: values, indices: chosen})
    assert result == pytest.approx(2 * values[chosen] ** 2 @ [1 / 8, 1 / 4, 1 / 2, 1])
    for bad in len(values), -len(values) - 1, 2**62:
        with pytest.raises(sg.OutOfRangeError, match=str(bad)):
            sd.compile([last])({table: values, indices: np.array([0, bad])})


@pytest.mark.parametrize(("declared", "size"), [(6, 6), (900, 900), ("size", 6)])
def test_the_gradient_of_a_gather(native, declared, size):
    sd, chosen = sg.SameDiff(), np.array([[4, 4], [-1, 0], [2, 4]])
    table, indices = (
        sd.placeholder("table", (declared,), "float64"),
        sd.placeholder("i", ("n", 2), "int64"),
    )
    last, _ = sd.scan(lambda y, i: (2 * y + table[i].sum(), None), table[1], indices)
    [slopes] = native([sd.grad(table, of=last)], {table: np.ones(size), indices: chosen})
    assert slopes.tolist() == [2, 8, 1, 0, 9, *[0] * (size - 6), 2]


def test_each_step_adds_to_the_same_row_of_a_large_gradient(native):
    sd = sg.SameDiff()
    table, row = sd.placeholder("table", ("m", 2), "float64"), sd.placeholder("row", (), "int64")
    last, _ = sd.scan(
        lambda y, _: (y * table[row + sd.cast_to(y[0] > 99, "int64")], None), np.ones(2), length=3
    )
    [slopes] = native([sd.grad(table, of=last.sum())], {table: [[1, 1], [2, 3], [1, 1]], row: 1})
    assert slopes.tolist() == [[0, 0], [12, 27], [0, 0]]


def test_a_body_checks_its_conditions_on_sizes(native):
    sd = sg.SameDiff()
    rates, count = (
        sd.placeholder("rates", ("m",), "float64"),
        sd.placeholder("count", (), "float64"),
    )
    [end] = sd.while_loop([count], lambda y: y < 9, lambda y: [y * rates[2] + rates[-1]])
    assert native([end], {rates: [0, 0, 2, 1], count: 1}) == [15]
    assert native([end], {rates: [0], count: 10}) == [10]
    with pytest.raises(sg.OutOfRangeError, match="index 2"):
        sd.compile([end])({rates: [1, 1], count: 1})


def test_the_gradient_of_a_while_loop():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (), "float64")
    [end] = sd.while_loop([x], lambda y: y < 100, lambda y: [y * x])
    function = sd.compile([end, sd.grad(x, of=end)])
    for point, power in (3.0, 5), (2.0, 7), (200.0, 1):
        results = [*function({x: point}).values()]
        assert results == [point**power, power * point ** (power - 1)]


def test_a_bad_index_ends_a_loop_that_would_not():
    sd = sg.SameDiff()
    steps = sd.placeholder("steps", (3,), "int64")
    [end] = sd.while_loop([steps[1]], lambda i: steps[i] >= 0, lambda i: [steps[i]])
    with pytest.raises(sg.OutOfRangeError, match="7"):
        sd.compile([end])({steps: np.array([0, 2, 7])})


def test_an_endless_loop_yields_to_ctrl_c(native):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (), "float64")
    [end] = sd.while_loop([x], lambda y: y < 10, lambda y: [y * 2])
    assert native([end], {x: 1.0}) == [16]
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
            sd.compile([end])({x: 0.0})
    finally:
        signal.signal(signal.SIGINT, before)


def test_folding_keeps_nans_and_the_signs_of_zeros(native):
    def formulas(library, x, y):
        # Each has a constant in only one element, which the planner cannot simplify.
        def beside(value, number):
            return library.concatenate([value[None], np.array([number])])

        first, second = beside(x, 0.0), beside(y, 0.0)[::-1]
        signed = beside(y, -0.0)[::-1]
        return library.stack([
            first + second + first[::-1], first - second, first * second, first + signed,
            first - signed, first / beside(y, 1.0)[::-1], (first + second) * signed + signed,
        ])  # fmt: skip

    class Library:
        stack = staticmethod(lambda parts: sd.stack(parts))
        concatenate = staticmethod(lambda parts: sd.concat(parts, axis=0))

    sd, special = sg.SameDiff(), [0.0, -0.0, 1.0, -1.0, np.inf, np.nan]
    pairs = np.array([*itertools.product(special, special)])
    rows = sd.placeholder("rows", ("n", 2), "float64")
    _, y = sd.scan(lambda _, row: (None, formulas(Library, row[0], row[1])), None, rows)
    [actual] = native([y], {rows: pairs})
    with np.errstate(all="ignore"):
        expected = np.array([formulas(np, *pair) for pair in pairs])
    np.testing.assert_array_equal(actual, expected)
    assert (np.signbit(actual) == np.signbit(expected))[expected == 0].all()


@pytest.mark.parametrize(("size", "dtype"), [(1, "float64"), (3, "float32"), (5, "float64")])
def test_batches_of_small_matrices(native, size, dtype):
    sd = sg.SameDiff()
    matrices = np.random.default_rng(3).normal(size=(7, 1, size, size)).astype(dtype)
    matrices[:3, :, 0, 0] *= size == 1  # these need a pivot
    columns = np.random.default_rng(4).normal(size=(2, size, 2)).astype(dtype)
    positive = matrices @ matrices.mT + np.eye(size, dtype=dtype)
    a, s = (sd.placeholder(name, ("n", 1, size, size), dtype) for name in "as")
    b, wide = sd.placeholder("b", columns.shape, dtype), matrices.astype("float64")
    expected = {
        sd.linalg.solve(a, b): np.linalg.solve(wide, columns),
        sd.linalg.solve(a, b[0, :, 0]): np.linalg.solve(wide, columns[0, :, 0]),
        sd.linalg.triangular_solve(s, b): np.linalg.solve(np.tril(positive), columns),
        linear_algebra.MatrixInverse.of(a): scipy.linalg.inv(wide),
        linear_algebra.Determinant.of(a): scipy.linalg.det(wide),
        sd.linalg.logdet(s): np.log(np.linalg.eigvalsh(positive)).sum(-1),
        sd.linalg.cholesky(s): np.linalg.cholesky(positive),
    }
    results = native([*expected], {a: matrices, s: positive, b: columns})
    for actual, value in zip(results, expected.values(), strict=True):
        assert (actual.dtype, actual.shape) == (dtype, value.shape)
        np.testing.assert_allclose(actual, value, *[1000 * np.finfo(dtype).eps] * 2)


def test_hard_matrices_fare_as_in_the_interpreter():
    def outcome(function, *arguments):
        try:
            return [*function(*arguments).values()]
        except sg.InvalidArgumentError as error:
            return str(error)

    thin = np.random.default_rng(0).normal(size=(100, 3, 2))
    singular = [np.zeros((3, 3)), np.ones((3, 3)), np.diag([1.0, 0, -1])]
    rounded = [np.arange(1.0, 10).reshape(3, 3), *(thin @ thin.mT)]
    scaled = [np.diag([1e200, 1e200, 1e-300]), np.diag([1e-200, 1e-200, 1e300]), -np.eye(3)]
    unusual = [np.diag([1, np.nan, 1]), np.full((3, 3), np.nan), np.diag([1, np.inf, 1])]
    sd = sg.SameDiff()
    x = sd.placeholder("x", (3, 3), "float64")
    refusing = [
        sd.linalg.solve(x, np.ones(3)), sd.linalg.solve(x, x), sd.linalg.logdet(x),
        sd.linalg.cholesky(x), linear_algebra.MatrixInverse.of(x), sd.linalg.triangular_solve(x, x),
    ]  # fmt: skip
    others = [linear_algebra.Determinant.of(x), linear_algebra.InverseOrNaN.of(x)]
    others += [linear_algebra.Cofactors.of(x)]
    others += linear_algebra.SignedLogDeterminant(x).outputVariables()
    for y in refusing + others:
        function = sd.compile([y])
        for matrix in singular + scaled + unusual + rounded:
            actual = outcome(function, {x: matrix})
            expected = outcome(sd.output, {x: matrix}, [y])
            if isinstance(expected, str) or isinstance(actual, str):
                assert actual == expected
            elif not any(matrix is other for other in rounded):  # whose results are noise
                np.testing.assert_allclose(actual, expected, 1e-9, 1e-9, err_msg=f"{y} {matrix}")


def test_a_kalman_filter_and_its_gradient(native):
    def step(solve, logdet, f, mean, spread, seen):
        mean, spread = f @ mean, f @ spread @ f.T + 0.1 * np.eye(3)
        total, miss = spread[:2, :2] + np.eye(2), seen - mean[:2]
        gain = solve(total, spread[:2]).T
        cost = logdet(total) + miss @ solve(total, miss)
        return (mean + gain @ miss, spread - gain @ total @ gain.T), cost

    def reference(f):
        state, loss = start, 0
        for seen in data:
            state, cost = step(np.linalg.solve, lambda s: np.log(np.linalg.det(s)), f, *state, seen)
            loss += cost
        return loss

    sd, start = sg.SameDiff(), (np.zeros(3), np.eye(3))
    data, point = (
        np.random.default_rng(5).normal(size=(6, 2)),
        np.random.default_rng(6).normal(size=(3, 3)) / 2,
    )
    f, seen = sd.placeholder("f", (3, 3), "float64"), sd.placeholder("seen", ("n", 2), "float64")
    tools = sd.linalg.solve, sd.linalg.logdet, f
    loss = sd.scan(lambda state, row: step(*tools, *state, row), start, seen)[1].sum()
    value, slopes = native([loss, sd.grad(f, of=loss)], {f: point, seen: data})
    assert value == pytest.approx(reference(point), 1e-12)
    np.testing.assert_allclose(slopes, differences(reference, point), 1e-6)


def test_a_large_body_is_left_to_vector_loops():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (40, 40), "float64")
    last, _ = sd.scan(lambda y, _: (sd.math.tanh(y @ x), None), x, length=3)
    assert in_registers(sd.compile([last]), {x: np.eye(40)}) == [False]
