"""Complex arithmetic on variables, against NumPy itself and against differences."""

import itertools
import re

import numpy as np
import pytest

import symgraph as sg
from symgraph.dispatch.complex_numbers.variable import ComplexVariable
from tests.snapshots import unchanged

_random = np.random.default_rng(0)
ARRAYS = {
    "x": _random.normal(size=3),
    "y": _random.normal(size=3),
    "m": _random.normal(size=(3, 3)),
}


def statements(text):
    return text.strip().replace("\n", "; ").split("; ")


# `z` is the vector x + iy and `a` a complex matrix. `C` and `K` are a complex vector and matrix
# that are no variables.
CASES = statements("""
1j * x; x * 1j; x + 1j * y; 2j - x; x / 2j; 1j / x; C * x; x * C; K @ x; x @ K; np.add(1j, x)
np.subtract(x, C); x ** 1j; 2 ** z; z ** y; z ** z; z ** 3; z ** -2; z ** 0; z ** 0.5; z ** 1.5
z[:, None] ** np.arange(-2, 4); z / y; y / z; z / z[::-1]; -z; +z; z * [1, 2j, 3]; x + [1, 2j, 3]
np.exp(z); np.log(z); np.sqrt(z); np.square(z); np.reciprocal(z); np.sin(z); np.cos(z); np.tan(z)
np.sinh(z); np.cosh(z); np.tanh(z); np.arcsin(z); np.arccos(z); np.expm1(z); np.log1p(z)
np.log10(z); np.log2(z); np.exp2(z); np.sign(z); abs(z); np.angle(z, deg=True); np.angle(x) * x
x.imag + x; x.astype(complex); z.astype("complex128"); np.sqrt(x, dtype=complex); z.conj()
a @ z; a @ x; m @ z; np.dot(z, C); z.dot(a); np.vdot(z, C); np.vdot(C, x); np.vecdot(a, z)
np.outer(z, x); np.kron(a, K); np.cross(z, C); np.inner(z, z); np.tensordot(a, K, 1)
np.einsum("i,ij,j", z.conj(), a, z); np.einsum("ij,j->i", K, x); np.multiply.outer(z, C)
np.convolve(z, C); np.correlate(z, z, "full"); la.multi_dot([a, K, m]); np.add.outer(z, x)
np.where(x > 0, z, 0); np.where(x > 0, 1j, y); np.where([True, False, True], C, x)
np.select([x > 0], [z], 2j); np.stack([z, x, C]); np.concatenate([x, z]); np.hstack([z, 1j])
np.block([[z[0], 0], [1j, x[1]]]); np.block([[a, m], [K, np.eye(3, dtype=m.dtype)]])
np.append(x, 1j); np.pad(z, 1); np.pad(z, 1, constant_values=1j); np.diff(z, prepend=x[0])
np.cumsum(z); np.trace(a); np.diag(z); np.diag(a, 1); np.triu(a); np.roll(z, 1); np.split(z, 3)[1]
np.gradient(z); np.trapezoid(z, y); np.linspace(z[0], 1j, 4); np.atleast_2d(z)
np.sum(z, initial=1j)
la.norm(z); la.norm(a, axis=0, keepdims=True); la.norm(z, 1); la.norm(a, np.inf); la.norm(a, 2)
la.matrix_norm(a, ord="nuc"); la.vector_norm(a, ord=3); la.solve(a, z); la.solve(m, z)
la.solve(K, m); la.solve(np.stack([a, K]), x); la.inv(a); la.matrix_power(a, 3)
a.sum(0); a.mean(); a.prod(); a.prod(1, keepdims=True); a.cumprod(1); a.var(0); a.std(ddof=1)
a.reshape(9); a.reshape(1, -1); a.T; a.mT; a.ravel(); a[1:, [0, 2]]; sum(z); a * a.size / len(a)
np.polyval([1, 2j, 3], x); np.polyval(x, z); np.ones_like(z) + np.full_like(x, 2j, z.dtype) * z
np.zeros_like(x, dtype=complex) + x; np.fft.ifft(np.fft.fft(z) * np.exp(-1j * y)); np.fft.fft2(a)
z == z[0]; x != 1j; np.isfinite(z); np.isclose(z, C); np.allclose(z, z)
""")


def call(case, values):
    x, y, m = (values[name] for name in "xym")
    constants = np.array(
        [[1 + 2j, -1j, 0.5], [2, 1j - 1, 3], [0.5j, 1, -2 - 1j]], np.result_type(x, 1j)
    )
    scope = {"np": np, "la": np.linalg, "C": constants[0], "K": constants, **values}
    names = compile(case, "case", "eval").co_names
    makers = {"z": lambda: x + 1j * y, "a": lambda: m + 1j * m[::-1].T}
    return eval(case, scope | {name: make() for name, make in makers.items() if name in names})


def placeholders(sd, arrays):
    return {name: sd.placeholder(name, x.shape, x.dtype) for name, x in arrays.items()}


@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients_are_those_of_numpy(case):
    sd = sg.SameDiff()
    variables = placeholders(sd, ARRAYS)
    node, expected = call(case, variables), np.asarray(call(case, ARRAYS))
    assert (node.shape, node.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(node.eval(ARRAYS), expected, rtol=1e-12, atol=1e-14)
    if expected.dtype == bool:
        return
    random = np.random.default_rng(1)
    steps = {name: random.normal(size=x.shape) for name, x in ARRAYS.items()}
    weights = random.normal(size=(2, *expected.shape))

    def total(result):
        return (result.real * weights[0] + result.imag * weights[1]).sum()

    def moved(by):
        return total(call(case, {name: x + by * steps[name] for name, x in ARRAYS.items()}))

    gradients = sd.grad(list(variables.values()), of=total(node))
    results = sd.output(ARRAYS, gradients)
    slope = sum(np.sum(results[g.name] * d) for g, d in zip(gradients, steps.values(), strict=True))
    np.testing.assert_allclose(slope, (moved(1e-6) - moved(-1e-6)) / 2e-6, rtol=1e-5, atol=1e-7)


def test_float32_gives_numpys_dtypes():
    arrays = {name: x.astype(np.float32) for name, x in ARRAYS.items()}
    variables = placeholders(sg.SameDiff(), arrays)
    # A Python number adapts in every function, where NumPy makes some into arrays first.
    adapting = ("np.hstack", "np.append", "np.polyval([")
    for case in CASES:
        expected = (
            np.complex64 if case.startswith(adapting) else np.asarray(call(case, arrays)).dtype
        )
        assert call(case, variables).dtype == expected, case


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16", "float32"])
def test_promotion(dtype):
    array = np.ones(2, dtype)
    x = sg.SameDiff().constant("x", array)
    for other in (1j, np.ones(2, np.complex64), np.ones(2, complex)):
        for function in (np.multiply, lambda a, b: np.where([True, False], a, b)):
            np.testing.assert_array_equal(
                function(x, other).eval(), function(array, other), strict=True
            )


def pair(sd, values):
    """A variable with exactly these parts, which `x + 1j * y` would not keep, and feeds."""
    real, imag = (sd.placeholder(name, values.shape, "float64") for name in ("real", "imag"))
    return ComplexVariable(real, imag), {"real": values.real, "imag": values.imag}


ON_CUTS = statements("""
np.sqrt(z); np.log(z); np.arcsin(z); np.arccos(z); z ** 0.3; z ** 2; np.sqrt(-z); np.sqrt(z * -1)
np.sqrt(1 - z * z); np.log(1 / z); np.log(z / -2); np.sqrt(z.real + 0j); np.sqrt(z.real / z)
np.log(1j * (1j * z.real)); z ** (z.real + 3)
""")


def test_the_signs_of_zeros_pick_the_side_of_a_cut(run):
    values = np.array([complex(*p) for p in itertools.product([-3, -0.5, -0.0, 0, 2], repeat=2)])
    sd = sg.SameDiff()
    z, feeds = pair(sd, values)
    nodes = [eval(code, {"np": np, "z": z}) for code in ON_CUTS]
    results = run(sd, feeds, [part for node in nodes for part in (node.real, node.imag)])
    for code, node in zip(ON_CUTS, nodes, strict=True):
        with np.errstate(all="ignore"):
            expected = eval(code, {"np": np, "z": values})
        np.testing.assert_allclose(results[node.real.name], expected.real, atol=1e-13, err_msg=code)
        np.testing.assert_allclose(results[node.imag.name], expected.imag, atol=1e-13, err_msg=code)


def test_a_phase_prints_as_a_sine_and_a_cosine():
    sd = sg.SameDiff()
    wave = np.exp(-(1j * sd.placeholder("x", [3]) / 2))
    assert not {"exp", "where"} & set(re.findall(r"\w+", str(wave)))
    assert "cos(" in str(wave.real)


@pytest.mark.parametrize(
    ("code", "values"),
    [
        ("1j * z.real", [np.inf, -np.inf, np.nan]),
        ("np.exp(1j * z.real / z.imag)", [np.inf + 1j, np.nan + 1j, 1, complex(1, np.inf)]),
        ("z / (z * (1 + 2j))", [1e200 + 3e200j, 1e-200j]),
        ("1 / z", [np.inf, 0]),
        ("abs(z) + 0j", [3e200 + 4e200j, 3e-200 + 4e-200j]),
        ("np.sqrt(z)", [-1e308, 1e-300j, -1 + 1e-200j, -np.inf, complex(1, np.inf)]),
        ("np.log(z)", [1 + 1e-10 + 1e-10j, 1e300j, 1e-300]),
        ("np.exp(z)", [1000, -1000 + 1j, -np.inf]),
        ("np.cos(z)", [1000j]),
        ("np.tanh(z)", [1000 + 1j, 20 + 1j, 1e-20j]),
    ],
)
def test_extreme_values(code, values):
    values = np.array(values, complex)
    with np.errstate(all="ignore"):
        expected = eval(code, {"np": np, "z": values})
    z, feeds = pair(sg.SameDiff(), values)
    result = eval(code, {"np": np, "z": z}).eval(feeds)
    np.testing.assert_allclose(result.real, expected.real, rtol=1e-14)
    np.testing.assert_allclose(result.imag, expected.imag, rtol=1e-14)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("function", "slope", "curvature"),
    [
        (lambda z: abs(z) ** 2, [0, 0], [[2, 0], [0, 2]]),
        (lambda z: np.linalg.norm(z) ** 2, [0, 0], [[2, 0], [0, 2]]),
        (lambda z: np.sum(z ** np.arange(4)).real, [1, 0], [[2, 0], [0, -2]]),
        (lambda z: np.tanh(z).real, [1, 0], [[0, 0], [0, 0]]),
        # The root of z - 4 is 2i - iz / 4 - iz² / 64. That of z + 2i has the slope (1 - i) / 4.
        (lambda z: np.sqrt(z - 4).real, [0, 1 / 4], [[0, 1 / 32], [1 / 32, 0]]),
        (lambda z: np.sqrt(z + 2j).real, [1 / 4, 1 / 4], np.array([[1, -1], [-1, -1]]) / 16),
    ],
)
def test_derivatives_at_zero(function, slope, curvature, dtype):
    sd = sg.SameDiff()
    x = sd.var("x", np.zeros(2, dtype))
    y = function(x[0] + 1j * x[1])
    np.testing.assert_allclose(sd.grad(x, of=y).eval(), slope, atol=1e-6)
    np.testing.assert_allclose(sd.hessian(y, x).eval(), curvature, atol=1e-6)


def test_a_circuit_compiles_for_any_number_of_frequencies():
    def gain(frequencies, capacity):
        s = 2j * np.pi * frequencies
        response = 1 / (1 + s * capacity)
        response *= np.exp(-s / 10)
        return np.abs(response.sum() / response.shape[0] * np.sqrt(s.size))

    sd = sg.SameDiff()
    y = gain(sd.placeholder("f", ["n"], "float64"), sd.var("capacity", np.array(0.3)))
    compiled = sd.compile([y])
    for frequencies in (np.arange(3.0), np.arange(7.0)):
        np.testing.assert_allclose(compiled({"f": frequencies})[y], gain(frequencies, 0.3))


@pytest.mark.parametrize(
    "code",
    statements("""
sd.output({}, z); sd.output({}, [z]); sd.compile(z); sd.grad(x, of=z); sd.grad(z, of=x)
sd.grad(x, of=first); sd.jacobian(z, x); sd.set_loss_variables(z); sd.math.exp(z); sd.math.add(x, z)
sd.vmap(lambda row: 1j * row, x); np.floor(z); z < 1; x < z; np.max(z); z.astype(float); np.array(z)
np.sum(z, dtype=float); np.full_like(x, 1j); np.fft.rfft(z); np.take(x, z); x % z
"""),
)
def test_where_only_real_values_fit_the_error_names_the_parts(code):
    sd = sg.SameDiff()
    x = sd.var("x", np.ones(3))
    z = x * 1j
    scope = {"np": np, "sd": sd, "x": x, "z": z, "first": z[0]}
    with unchanged(sd), pytest.raises(sg.SymgraphError, match=r"\.real"):
        eval(code, scope)


@pytest.mark.parametrize(
    "code",
    statements("""
z + np.ones(2); x * np.ones(2, complex); np.ones((2, 2), complex) @ x; z[5]; z.reshape(2)
np.linalg.inv(z); np.add(z, 1, out=z); np.stack([z, 1j]); z.sum(3); bool(z)
"""),
)
def test_a_failing_call_adds_no_node(code):
    sd = sg.SameDiff()
    x = sd.var("x", np.ones(3))
    scope = {"np": np, "x": x, "z": x * 1j}
    with unchanged(sd), pytest.raises(sg.SymgraphError):
        eval(code, scope)


def test_sd_call_takes_complex_arrays_of_variables():
    def chance(angles):
        cosine, phase = np.cos(angles[0]), np.exp(1j * angles)
        gate = np.array([[cosine, 1j * cosine], [0, phase[1]]]) + np.eye(2, dtype=complex)
        state = np.dot([[1, 1j], [2, 0]], angles[:2]) + np.full(2, phase[0])
        rest = np.sum(phase + np.zeros(len(phase), complex)) + np.ones(2, complex).dot(angles[:2])
        return np.abs(gate @ np.asarray(state) + rest) ** 2

    sd, angles = sg.SameDiff(), np.array([0.3, -1.2, 2.0])
    y = sd.call(chance, sd.placeholder("angles", ["n"], "float64"))
    np.testing.assert_allclose(y.eval({"angles": angles}), chance(angles))
