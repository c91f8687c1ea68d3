"""The gradient of a loop reads back the products that the loop computed."""

import numpy as np
import pytest

import symgraph as sg
from symgraph.transforms.planning import make_plan

STEPS, ROWS, WIDTH = 5, 7, 32


def products(outputs, fed):
    """How many the plan has in each loop's body, and outside all loops."""
    program = make_plan(outputs[0].graph, fed, outputs).program

    def count(part):
        return sum(item.op.opName in ("matmul", "contract") for item in part.instructions)

    return [count(op.bodies[0]) for op in program.ops() if op.bodies], count(program)


def gated(module, h, element, w, u):
    z = element @ w + h @ u
    return module.tanh(z[:, :WIDTH]) * module.sin(z[:, WIDTH:]) + h / 2


def twice(module, h, element, w, u):
    """One weight in two products, of which the second needs the first."""
    z = gated(module, h, element, w, u) @ u
    return module.sin(z[:, :WIDTH] - z[:, WIDTH:])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(STEPS, ROWS), ("time", "batch")])
@pytest.mark.parametrize(("cell", "counts"), [(gated, ([1, 1], 3)), (twice, ([2, 2], 4))])
def test_no_product_is_computed_twice(run, cell, counts, shape, reverse):
    random, sd = np.random.default_rng(0), sg.SameDiff()
    xs = random.normal(size=(STEPS, ROWS, WIDTH))
    values, direction = random.normal(size=(2, 2, WIDTH, 2 * WIDTH)) / 5
    x = sd.placeholder("x", (*shape, WIDTH), "float64")
    weights = [sd.var("w", values[0]), sd.var("u", values[1])]

    def step(h, element):
        return (cell(sd.math, h, element, *weights),) * 2

    states = sd.scan(step, x.sum(0), x, reverse=reverse)[1]
    slopes = sd.grad(weights, of=(states * states).sum())
    assert products(slopes, [x]) == counts

    def loss(values):
        h, total = xs.sum(0), 0
        for element in xs[::-1] if reverse else xs:
            h = cell(np, h, element, *values)
            total += (h * h).sum()
        return total

    found = (np.array([*run(sd, {x: xs}, slopes).values()]) * direction).sum()
    np.testing.assert_allclose(found, loss(values + 1e-30j * direction).imag * 1e30, 1e-9)


@pytest.mark.parametrize("differs", ["weight", "literal", "sequence", None])
def test_only_the_same_product_is_read_back(run, differs):
    random, sd = np.random.default_rng(1), sg.SameDiff()
    xs, ys = random.normal(size=(2, STEPS, ROWS, WIDTH))
    us = random.normal(size=(2, WIDTH, WIDTH)) / 5
    x, y = (sd.placeholder(name, xs.shape, "float64") for name in "xy")
    u, other = sd.var("u", us[0]), sd.var("other", us[1])
    states = sd.scan(lambda h, row: (sd.math.tanh((2 * h + row) @ u), h), x[0], x)[1]
    weight, scale = other if differs == "weight" else u, 3 if differs == "literal" else 2

    def step(total, rows):
        return total * ((scale * rows[0] + rows[1]) @ weight), total

    last = sd.scan(step, x[0], (states, y if differs == "sequence" else x), reverse=True)[0]
    assert products([last], [x, y]) == ([1, 0], int(differs is not None))

    h = expected = xs[0]
    for row, own in zip(xs, ys if differs == "sequence" else xs, strict=True):
        expected = expected * ((scale * h + own) @ us[int(differs == "weight")])
        h = np.tanh((2 * h + row) @ us[0])
    np.testing.assert_allclose(run(sd, {x: xs, y: ys}, [last])[last.name], expected, 1e-9)


def test_products_far_wider_than_the_state_are_computed_again():
    sd = sg.SameDiff()
    w, u = sd.var("w", np.ones((WIDTH, 4000))), sd.var("u", np.ones((4000, WIDTH)))
    x = sd.placeholder("x", (10**5, WIDTH), "float64")
    last, _ = sd.scan(lambda h, row: (sd.math.sin((h + row) @ w) @ u, h), x[0], x)
    assert products([sd.grad(x, of=last.sum())], [x]) == ([2, 3], 0)
