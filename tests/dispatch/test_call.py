"""`sd.call` on unchanged array code, against that code on arrays."""

import contextlib
import dataclasses
import functools
import importlib
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy import array

import symgraph as sg

TABLE = np.array([0.5, -1.0, 2.0])
X = np.array([0.3, 1.7, -0.4])
calls = 0


def helper(x, pack=np.array):
    return pack([x[1], 2 * x[0]])


def doubled(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return np.asarray(function(*arguments)) * 2

    return wrapper


class Base:
    def __init__(self, x):
        self.__x = np.asarray(x, dtype=float)

    def __call__(self):
        return np.array([self.__x.sum(), 1])


class Derived(Base):
    def __call__(self):
        return np.array([super().__call__(), [2, 3]])


def lists(x):
    matrix = np.array([[x[0], -x[1]], [1, x[2] ** 2]])
    return matrix @ array(x[:2]) + np.mean([v * v for v in x]) + np.exp([x[0], 1.0])


def helpers(x):
    return helper(x) + doubled(helper)(x) + functools.partial(helper, pack=array)(x)


def objects(x):
    return Derived(x)()


def mapped(x):
    return sum(map(helper, [x, 2 * x]))


def local_import(x):
    from numpy import asarray as convert

    return convert([x[0], x[1]])


def numbers(x):
    a, b, c = x
    return math.exp(a) * math.log(b, 2) + max(a, c, 0.1) - min(x) + float(math.lgamma(b))


def more_numbers(x):
    return math.hypot(*x) + math.atan2(x[0], 2) + math.pow(x[1], 2.5) + math.erf(x[2])


def arrays_first(x):
    return TABLE[np.argsort(x)] * x + TABLE.dot(x) + TABLE[np.argmax(x)] + np.full(3, x[0])


def sizes(x):
    n = len(x)
    filled = (
        np.ones(n) + np.zeros((2, n)) + np.arange(n) / n + np.arange(0.0, n) + np.arange(0.5, n)
    )
    scaled = x @ (np.eye(n, k=1) + np.identity(n)) / math.sqrt(n) + np.linspace(0, 1, n)
    return filled * scaled - 0.5 * n * np.log(2 * np.pi) + max(n, 5) / float(np.prod(x.shape))


def accumulating(x):
    total, state, flat, cast = 0.0, np.array(x), x.flatten(), x.astype(float)
    history = [state.copy()]
    for _ in range(3):
        state += 0.1 * np.sin(state)
        state -= state.mean()
        flat *= flat
        cast /= 2
        total += state[0]
        history.append(state.copy())
    wave = x + 1j * state
    wave *= wave
    wave += x
    return np.array(history) * abs(wave) * total + x + flat + cast


def check(function, shape):
    sd = sg.SameDiff()
    x = sd.placeholder("x", shape, "float64")
    y, expected = sd.call(function, x), function(X.copy())
    np.testing.assert_allclose(y.eval({x: X}), expected, rtol=1e-12, strict=True)
    steps = np.eye(3) * 1e-6
    slopes = [np.sum(function(X + step) - function(X - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(sd.grad(x, of=y.sum()).eval({x: X}), slopes, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    "function",
    [
        *(lists, helpers, objects, mapped, local_import, numbers, more_numbers, arrays_first),
        *(sizes, accumulating, lambda x: np.array([x, x]), lambda x: np.array([x, -x])),
    ],
)
def test_values_and_gradients_are_those_on_arrays(function):
    check(function, (3,))


@pytest.mark.parametrize("function", [sizes, arrays_first, accumulating])
def test_sizes_may_be_unknown(function):
    check(function, ("n",))


def test_python_keeps_its_meaning():
    seen = 0

    def plain(x, *, activation=np.tanh):
        global calls
        nonlocal seen
        calls, seen = calls + 1, seen + 1

        @dataclasses.dataclass
        class Pair:
            items: list[int]

        counts = np.zeros(2)
        counts[0] += max([1, 5], key=lambda v: -v)
        return activation is np.tanh, Pair([len("ab")]).items, counts.tolist(), "x" in locals()

    before = calls
    assert sg.SameDiff().call(plain, 1) == (True, [2], [1.0, 0.0], True)
    assert (calls, seen) == (before + 1, 1)


def step(carry, row):
    return np.array([carry[1], carry[0] + row]), carry[0]


def test_loop_bodies_are_reached():
    sd = sg.SameDiff(dtype="float64")
    last, _ = sd.call(lambda x: sd.scan(step, np.zeros(2), x), sd.var("x", X))
    np.testing.assert_allclose(last.eval(), [X[1], X[0] + X[2]])


def kick(velocity):
    velocity += 1


def through_a_helper(x):
    kick(x)
    return x * 2


def through_a_view(x):
    head = x[:2]
    head *= 2
    return x


def seen_by_a_view(x):
    y = x * 2
    head = y[:2]
    y -= 1
    return head.sum()


def through_a_list(x):
    parameters = [x]
    for parameter in parameters:
        parameter -= 1
    return {"new": parameters[0]}


def of_a_complex_value(x):
    wave = np.exp(1j * x)
    kick(wave)
    return abs(wave)


@pytest.mark.parametrize(
    "function",
    [through_a_helper, through_a_view, seen_by_a_view, through_a_list, of_a_complex_value],
)
def test_code_that_counts_on_writing_in_place_is_refused(function):
    sd = sg.SameDiff()
    x = sd.var("x", X)
    with pytest.raises(sg.UnsupportedOperationError, match=r"(?s)in place.*\w [-+*]= \d"):
        sd.call(function, x)
    assert sd.variables == [x]


def test_errors_name_the_users_line_and_add_nothing():
    import scipy.linalg

    def unsupported(x):
        y = np.outer(x, x)
        return scipy.linalg.hessenberg(y)

    sd = sg.SameDiff()
    x = sd.var("x", X)
    with pytest.raises(sg.UnsupportedOperationError, match=r"(?s)^scipy.linalg.hessenberg.*\(y\)"):
        sd.call(unsupported, x)
    assert sd.variables == [x]


def test_an_edited_file_never_runs_in_the_functions_place(tmp_path, monkeypatch):
    source = (
        "import numpy as np\ndef shift(x): return x + 1\ndef pack(x): return np.array([x, x + 1])\n"
    )
    path = tmp_path / "edited_model.py"
    path.write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited_model")
    del sys.modules["edited_model"]
    path.write_text(source.replace("+", "-") + "\n")
    sd = sg.SameDiff()
    x = sd.var("x", 1.0)
    assert sd.call(module.shift, x).eval() == 2
    with pytest.raises(sg.DataTypeError, match="source is missing or has changed"):
        sd.call(module.pack, x)


def test_functions_of_a_notebook_cell(tmp_path, monkeypatch):
    shells = pytest.importorskip("IPython.core.interactiveshell")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    shell = shells.InteractiveShell()
    shell.run_cell(
        "import numpy as np\ndef pack(x):\n    return np.array([x, 2 * x])"
    ).raise_error()
    sd = sg.SameDiff()
    assert sd.call(shell.user_ns["pack"], sd.var("x", 1.0)).eval().tolist() == [1, 2]


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, n: x / np.sqrt(n),
        lambda x, n: x * (1 / n) - n**-0.5 + n**2 / 3,
        lambda x, n: -0.5 * n * np.log(2 * np.pi * x * x),
        lambda x, n: np.log(n - 0.5) * x + (2.5 - n) + n / (n - 1),
        lambda x, n: x * (TABLE / n),
    ],
)
def test_real_arithmetic_on_an_unknown_size(formula):
    sd = sg.SameDiff()
    x, values = sd.placeholder("x", ("n",)), X.astype("float32")
    y = formula(x, x.shape[0])
    assert y.dtype == formula(sd.placeholder("known", (3,)), 3).dtype
    np.testing.assert_allclose(sd.compile(y)({x: values})[y], formula(values, 3), rtol=1e-5)


@pytest.mark.parametrize("use", [range, np.arange, math.sqrt, lambda n: bool(n / 2)])
def test_an_unknown_size_says_why_it_has_no_value(use):
    n = sg.SameDiff().placeholder("x", ("n",)).shape[0]
    with pytest.raises(sg.DataTypeError, match="no value until the graph runs"):
        use(n)


def picked(x):
    table = np.outer(x, x + 1)
    rows = np.arange(len(x))
    return table[rows, [2, -1, 0]] * table[rows, np.argsort(x)] + table[rows, 1] + table[rows, rows]


@pytest.mark.parametrize("shape", [(3,), ("n",)])
def test_an_element_of_each_row(shape):
    check(picked, shape)


def test_a_row_of_numbers_keeps_the_dtype():
    sd = sg.SameDiff()
    matrix = sd.call(np.array, [[sd.var("x", 2.0), 0], [0, 1]])
    np.testing.assert_array_equal(matrix.eval(), np.float32([[2, 0], [0, 1]]), strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if len(x) % 2 == 0 else -x,
        lambda x: x if x.shape != (3,) else -x,
        lambda x: x if len(x) in (2, 3) else -x,
        lambda x: x if len(x) in {2, 3} else -x,
        lambda x: x if len(x) else -x,
        lambda x: x if len(x) > 2 else -x,
        lambda x: x if x[0] == x[1] else -x,
        lambda x: x if x[0] in [x[1], x[2]] else -x,
    ],
)
def test_a_branch_that_only_a_run_decides_is_refused(function):
    sd = sg.SameDiff()
    with pytest.raises(sg.DataTypeError, match="until the graph runs"):
        sd.call(function, sd.placeholder("x", ("n",)))


def handled(x):
    try:
        return x if x[0] > 0 else -x
    except Exception:
        return 0.0


def suppressed(x):
    with contextlib.suppress(Exception):
        return x if x[0] > 0 else -x


def dropped(x):
    for _ in range(1):
        try:
            x = x if x[0] > 0 else -x
        finally:
            break  # noqa: B012
    return x


@pytest.mark.parametrize("function", [handled, suppressed, dropped])
def test_a_refusal_cannot_be_hidden(function):
    sd = sg.SameDiff()
    with pytest.raises(sg.DataTypeError, match="no truth value"):
        sd.call(function, sd.var("x", X))


def test_other_exceptions_take_their_course():
    def steps():
        taken = []
        with contextlib.suppress(KeyError):
            try:
                raise ValueError
            except ValueError:
                taken.append("handler")
                raise KeyError from None
            finally:
                taken.append(type("Made", (), {}).__module__)
        return taken

    assert sg.SameDiff().call(steps) == ["handler", __name__]


def test_types_are_those_of_arrays():
    def answers(x):
        return [
            (
                np.isscalar(v),
                np.iterable(v),
                hasattr(v, "__len__"),
                isinstance(v, kind),
                type(v) is np.ndarray,
            )
            for v in (x, x[0], 1j * x, len(x), 1 / len(x))
            for kind in (np.ndarray, float, int)
        ]

    sd = sg.SameDiff()
    assert sd.call(answers, sd.placeholder("x", ("n",), "float64")) == answers(X)


def test_pythons_functions_are_reached_through_iterators():
    check(lambda x: max(v * v for v in x) + functools.reduce(min, map(math.sin, x)), (3,))


def test_threads_are_refused_before_they_wait_forever():
    def parallel(x):
        with ThreadPoolExecutor() as pool:
            return [*pool.map(np.sin, x)]

    sd = sg.SameDiff()
    with pytest.raises(sg.UnsupportedOperationError, match="thread"):
        sd.call(parallel, sd.var("x", X))


def grids(x):
    n = len(x)
    spectrum = np.fft.fftfreq(n, x[1]) + np.fft.fftfreq(n + 1)[1:] + np.fft.rfftfreq(n + 1, 0.5)
    return np.tri(n, k=-1) @ x + np.tri(n, 2).sum() * spectrum


@pytest.mark.parametrize("shape", [(3,), ("n",)])
def test_grids_of_a_size(shape):
    check(grids, shape)


@pytest.mark.parametrize("shape", [(3,), ("n",)])
@pytest.mark.parametrize("padtype", ["odd", "even", "constant", None])
def test_filtering_both_ways(shape, padtype):
    from scipy import signal

    def smoothed(x):
        samples = np.outer(np.concatenate([x, x**2, np.sin(x), -x]), [1, 3])
        return signal.filtfilt([0.2, x[0]], [2, x[2], 0.3], samples, 0, padtype)

    check(smoothed, shape)
