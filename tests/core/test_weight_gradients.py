"""The gradients of transposed weights and of large tables, in their cheaper forms."""

import numpy as np
import pytest

import symgraph as sg

generator = np.random.default_rng


@pytest.mark.parametrize("columns", [slice(None), slice(1, 3)])
def test_a_transposed_weight(run, columns):
    sd = sg.SameDiff()
    x, seed = generator(0).normal(size=(6, 5)), generator(1).normal(size=(6, 4))
    w = sd.var("w", np.ones((4, 5)))
    y = (sd.placeholder("x", ("batch", 5), "float64") @ w.T * seed)[:, columns]
    gradient, expected = sd.grad(w, of=y.sum()), np.zeros((4, 5))
    expected[columns] = (seed.T @ x)[columns]
    np.testing.assert_allclose(run(sd, {"x": x}, [gradient])[gradient.name], expected)


@pytest.mark.parametrize(("declared", "count"), [(300, 300), ("n", 0), ("n", 7), ("n", 5000)])
def test_a_large_table(run, declared, count):
    sd = sg.SameDiff()
    table = sd.var("table", np.zeros((4099, 65), np.float32))
    rows = table[sd.placeholder("indices", (declared,), "int64")]
    gradient = sd.grad(table, of=(rows * sd.placeholder("seed", (declared, 65))).sum())
    indices = generator(0).integers(-4099, 4099, count)
    indices[::3] = 17
    seed, expected = generator(1).normal(size=(count, 65)).astype("f"), np.zeros((4099, 65))
    seed[:1, 0] = np.nan
    np.add.at(expected, indices, seed)
    found = run(sd, {"indices": indices, "seed": seed}, [gradient])[gradient.name]
    np.testing.assert_allclose(found, expected, rtol=1e-7)
    if count:
        indices[-1] = 4099
        with pytest.raises(sg.SymgraphError, match="index 4099 is out of range"):
            run(sd, {"indices": indices, "seed": seed}, [gradient])


@pytest.mark.parametrize("mixes", [False, True])
def test_a_constant_mask_goes_only_if_it_hides_nothing(run, mixes):
    sd = sg.SameDiff()
    x, w = sd.placeholder("x", (2, 300, 3), "float64"), sd.var("w", np.ones((3, 4)))
    y = sd.math.log(x) @ w
    y = y + y.sum(1, keepdims=True) if mixes else y
    gradient = sd.grad(w, of=sd.gather(y, sd.constant("first", np.array(0)), axis=1).sum())
    data = generator(0).uniform(1, 2, (2, 300, 3))
    expected = np.log(data[:, 0]).sum(0) + mixes * np.log(data).sum((0, 1))
    data[:, 1:] *= 1 if mixes else -1  # whose logarithms are NaN
    found = run(sd, {"x": data}, [gradient])[gradient.name]
    np.testing.assert_allclose(found, np.tile(expected[:, None], 4))
