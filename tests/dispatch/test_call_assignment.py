"""Assignment under `sd.call` gives what it gives on arrays, or is refused."""

import copy
import operator

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import symgraph as sg
from tests.dispatch.test_call import X, check

SHARED = np.zeros(3)


def filled(x):
    result = np.zeros(4)
    for i in range(3):
        result[i + 1] = result[i] * 0.5 + x[i]
    result[0] = result[-1] = x[1] ** 2
    result[1], result[2] = result[2], result[1]
    return result


def diffusion(x):
    u = np.concatenate([x, x**2])
    for _ in range(2):
        u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[::2] *= 2
        u[1:] = u[:-1]
    return u


def masked(x):
    y = np.zeros_like(x)
    positive = x > 0
    y[positive] = np.log(x[positive])
    y[~positive] = 3
    y[y > 2] -= x[0]
    return y


def matrices(x):
    kernel = np.eye(len(x))
    kernel += np.outer(x, x)
    kernel[np.diag_indices(len(x))] += x[0]
    kernel[:, 1] = x
    kernel[1:, :2] /= 1 + x[1:, None] ** 2
    kernel[..., None, 0] = x[None, :, None]
    np.fill_diagonal(kernel, np.diag(kernel) * x)
    kernel = kernel + np.diag([x[0], x[1], 1.0]) + np.c_[x, x, -x] * np.r_[0, x[:2]]
    other = copy.copy(kernel)
    other[0] = np.float64(x[1])
    kernel = kernel * copy.deepcopy(other)
    target = np.zeros((3, 3))
    target[np.arange(3), np.argsort(x)] = 1
    target[[0, 0], [1, 1]] += x[:2]
    return kernel * target


class Field:
    def __init__(self):
        self.values, self.parts = np.ones(3), {"a": np.ones(3)}


def held(x):
    field = Field()
    field.values[1] = x[0]
    field.parts["a"] *= x
    field.parts["a"][0] = x[2]
    return field.values + field.parts["a"]


def spectrum(x):
    z = np.zeros(3, complex)
    z[:2] = np.exp(1j * x[:2])
    z[1] *= 2j
    z[2] = x[2]
    w = x + 1j * z.imag
    w[0] = 0
    shifted = z + 1
    shifted *= w
    return abs(z + shifted) + x


def truncated(x):
    counts, narrow = np.zeros(3, int), np.zeros(3, "float16")
    counts[:] = 4 * x
    narrow += np.round(x)
    return (counts + narrow) * x


@pytest.mark.parametrize("shape", [(3,), ("n",)])
@pytest.mark.parametrize("function", [filled, diffusion, masked, matrices, held, truncated])
def test_values_and_gradients_are_those_on_arrays(function, shape):
    check(function, shape)


def test_complex_values():
    check(spectrum, (3,))


def fill(array, x):
    array[0] = x[0]


def by_a_helper(x):
    array = np.zeros(3)
    fill(array, x)
    return array


def by_another_name(x):
    array = other = np.zeros(3)
    array += x
    return other


def by_a_view(x):
    array = np.zeros(6)
    head = array[:3]
    head[0] = x[0]
    return array


def by_two_indices(x):
    array = np.zeros((2, 2))
    array[0][1] = x[0]
    return array


def of_a_global(x):
    SHARED[0] = x[0]


def of_a_variable(x):
    fill(x, x * 2)
    return x


def body(carry, row):
    before = carry
    carry[0] = row
    return before, row


def in_a_loop(x):
    return x.sd.scan(body, x, x)


def from_a_loop(x):
    state = [x * 2]

    def step(carry, row):
        state[0] += row
        return carry, state[0]

    return x.sd.scan(step, x, x)


class Box:
    def __init__(self, content):
        self.content = content

    def __iadd__(self, change):
        self.content += change
        return self


def by_an_operator(x):
    box = Box(x)
    box += 1
    return x


def by_a_function(x):
    _ = operator.iadd(x, 1)
    return x


def centred(row):
    row += 1
    return row


def along_an_axis(x):
    return np.apply_along_axis(centred, 0, x)


def into_a_picked_row(x):
    table = np.eye(3)
    row = table[np.argmax(x)]
    row += 1
    return table


def under_a_broadcast(x):
    table = np.ones(3)
    seen, _ = np.broadcast_arrays(table, x)
    table[0] += 1
    return seen


def under_a_picked_row(x):
    table = np.eye(3)
    row = table[np.argmax(x)]
    table[:] = 7
    return row


@pytest.mark.parametrize(
    "function",
    [
        *(by_a_helper, by_another_name, by_a_view, by_two_indices, of_a_global),
        *(of_a_variable, in_a_loop, from_a_loop, by_an_operator, by_a_function),
        *(along_an_axis, into_a_picked_row, under_a_picked_row, under_a_broadcast),
    ],
)
def test_a_write_that_another_name_would_see_is_refused(function):
    sd = sg.SameDiff()
    x = sd.var("x", X)
    with pytest.raises(sg.UnsupportedOperationError, match=r"(?s)cannot be written.* \+?= "):
        sd.call(function, x)
    assert sd.variables == [x]
    assert not SHARED.any()


@pytest.mark.parametrize("scale", [1, 1j])
@pytest.mark.parametrize(
    "view",
    [
        np.diag,
        lambda a: np.diagonal(a),
        lambda a: a.diagonal(),
        lambda a: a.T,
        lambda a: a[np.argmax(a.real[0])],
        lambda a: a[:, np.argmax(a.real[0])],
        lambda a: a.astype(a.dtype, copy=False),
        lambda a: a.real.conj(),
        lambda a: np.broadcast_arrays(a.real, np.ones((2, 1, 1)))[0],
        lambda a: np.meshgrid(a.real[0], X, copy=False)[0],
        lambda a: a[1:],
        lambda a: a.real,
        lambda a: np.ravel(a),
        lambda a: np.einsum("ii->i", a),
        lambda a: np.broadcast_to(a, (2, 3, 3)),
        lambda a: sliding_window_view(a.real, 2, 0),
    ],
)
def test_each_kind_of_view_is_watched(view, scale):
    def function(x):
        a = np.outer(x, x) * scale
        seen = view(a)
        a += 1
        return seen

    assert not np.array_equal(function(X), view(np.outer(X, X) * scale))
    sd = sg.SameDiff()
    with pytest.raises(sg.UnsupportedOperationError, match="in place"):
        sd.call(function, sd.var("x", X))


@pytest.mark.parametrize(
    ("change", "error"), [(np.ones((3, 3), int), ValueError), (0.5, TypeError)]
)
def test_an_update_keeps_shape_and_kind(change, error):
    def function(x):
        x += change

    sd = sg.SameDiff()
    with pytest.raises(error):
        function(np.arange(3))
    with pytest.raises(error, match="cannot take a result"):
        sd.call(function, sd.constant("x", np.arange(3)))


def test_an_unknown_size_does_not_grow():
    def function(x):
        part = x[x > 1]
        part += x
        return part

    sd = sg.SameDiff()
    with pytest.raises(ValueError, match="broadcast"):
        function(X)
    with pytest.raises(sg.ShapeError):
        sd.call(function, sd.var("x", X)).eval()
