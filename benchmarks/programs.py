"""What scientists differentiate: loops, small log-densities, Jacobians and Hessians.

Each program is written once, against the vocabulary `m`, and returns a list of arrays. All are
float64, except the recurrent cell. An adapter may use its library's best public idiom for a word.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from program_adapters import ADAPTERS

__all__ = ["ADAPTERS", "WORKLOADS"]


@dataclass(frozen=True)
class Program:
    outputs: Callable[[Any, dict[str, Any]], list[Any]]
    inputs: dict[str, np.ndarray]


def with_gradients(loss, params, data):
    def outputs(m, v):
        return m.value_and_grad(
            lambda *p: loss(m, v | dict(zip(params, p, strict=True))), [v[k] for k in params]
        )

    return Program(outputs, params | data)


def ode(rng, steps):
    """Fit a predator and prey model through a Runge-Kutta solver."""

    def loss(m, v):
        a, b, c, d = (v["rates"][i] for i in range(4))

        def slope(y):
            return m.stack([a * y[0] - b * y[0] * y[1], c * y[0] * y[1] - d * y[1]])

        def step(y, seen):
            k1 = slope(y)
            k2 = slope(y + 0.005 * k1)
            k3 = slope(y + 0.005 * k2)
            k4 = slope(y + 0.01 * k3)
            y = y + (k1 + 2 * k2 + 2 * k3 + k4) / 600
            return y, ((y - seen) ** 2).sum()

        return m.scan(step, v["start"], v["seen"]).sum()

    params = {"rates": np.array([1.5, 1.0, 1.0, 3.0]), "start": np.array([1.0, 1.0])}
    return with_gradients(loss, params, {"seen": rng.uniform(0, 4, (steps, 2))})


def smoothing(rng, steps):
    """Holt's forecasts, a recursion on two scalars, and their Jacobian by the two rates."""

    def outputs(m, v):
        def misses(rates):
            def step(carry, seen):
                level, trend = carry
                miss = seen - level - trend
                return (level + trend + rates[0] * miss, trend + rates[1] * m.tanh(miss)), miss

            return m.scan(step, (v["level"], v["trend"]), v["seen"])

        return [m.jacobian(misses, v["rates"])]

    start = {"level": np.array(0.0), "trend": np.array(0.1)}
    return Program(
        outputs, start | {"rates": np.array([0.4, 0.05]), "seen": rng.normal(size=steps).cumsum()}
    )


def kalman(rng, steps, states, sensors):
    """The likelihood of a linear state-space model, with a small solve at each step."""

    def loss(m, v):
        def step(carry, seen):
            mean, spread = v["f"] @ carry[0], v["f"] @ carry[1] @ m.t(v["f"]) + 0.1 * np.eye(states)
            s = v["h"] @ spread @ m.t(v["h"]) + np.eye(sensors)
            gain, miss = m.t(m.solve(s, v["h"] @ spread)), seen - v["h"] @ mean
            cost = m.logdet(s) + (miss * m.solve(s, miss)).sum()
            return (mean + gain @ miss, spread - gain @ s @ m.t(gain)), cost

        return m.scan(step, (v["mean"], v["spread"]), v["seen"]).sum()

    params = {
        "f": 0.8 * np.eye(states) + 0.03 * rng.normal(size=(states, states)),
        "h": rng.normal(size=(sensors, states)),
    }
    start = {"mean": np.zeros((states, 1)), "spread": np.eye(states)}
    return with_gradients(loss, params, start | {"seen": rng.normal(size=(steps, sensors, 1))})


def hidden_markov(rng, steps, states):
    def loss(m, v):
        moves = v["moves"] - m.logsumexp(v["moves"], 1)[:, None]

        def step(alpha, emitted):
            alpha = m.logsumexp(alpha[:, None] + moves, 0) + emitted
            total = m.logsumexp(alpha, 0)
            return alpha - total, total

        emitted = -0.5 * (v["seen"][:, None] - v["centres"]) ** 2
        return -m.scan(step, v["start"], emitted).sum()

    params = {"moves": rng.normal(size=(states, states)), "centres": rng.normal(size=states)}
    return with_gradients(loss, params, {"start": np.zeros(states), "seen": rng.normal(size=steps)})


def hierarchical(rng, groups, rows):
    """One of the many small calls of a sampler: Student-t regression with an effect per group."""

    def loss(m, v):
        centre, log_tau, log_sigma, log_nu, slope = (v["hyper"][i] for i in range(5))
        effects, nu = centre + m.exp(log_tau) * v["z"], m.exp(log_nu)
        miss = (v["y"] - effects[v["group"]] - slope * v["x"]) * m.exp(-log_sigma)
        constant = m.lgamma((nu + 1) / 2) - m.lgamma(nu / 2) - 0.5 * log_nu - log_sigma
        fit = (constant - (nu + 1) / 2 * m.log1p(miss * miss / nu)).sum()
        return fit - 0.5 * (v["z"] ** 2).sum() - 0.1 * (v["hyper"] ** 2).sum()

    data = {
        "x": rng.normal(size=rows),
        "y": rng.normal(size=rows),
        "group": rng.integers(0, groups, rows),
    }
    return with_gradients(
        loss, {"hyper": rng.normal(size=5) / 3, "z": rng.normal(size=groups)}, data
    )


def gaussian_process(rng, points, width):
    def loss(m, v):
        x = v["x"] * m.exp(-v["scales"])
        kernel = m.exp(-0.5 * ((x[:, None, :] - x[None, :, :]) ** 2).sum(2))
        root = m.cholesky(kernel + m.exp(v["noise"]) * np.eye(points))
        white = m.solve_lower(root, v["y"])
        return 0.5 * (white * white).sum() + m.log(m.diagonal(root)).sum()

    data = {"x": rng.normal(size=(points, width)), "y": rng.normal(size=(points, 1))}
    return with_gradients(loss, {"scales": np.zeros(width), "noise": np.array(-1.0)}, data)


def per_example(rng, batch, width, hidden):
    """Each example's gradient, clipped to a norm of 1 and then summed, as private training does."""

    def outputs(m, v):
        def losses(w, x, y):
            return ((m.tanh(x @ w) @ v["head"] - y) ** 2).sum(1)

        each = m.per_example(losses, v["w"], v["x"], v["y"])
        norms = m.sqrt((each * each).sum((1, 2)))
        return [(each / m.maximum(norms, 1.0)[:, None, None]).sum(0)]

    sizes = {"w": (width, hidden), "head": (hidden, 4), "x": (batch, width), "y": (batch, 4)}
    return Program(outputs, {k: rng.normal(size=shape) / 4 for k, shape in sizes.items()})


def curve_fit(rng, points, peaks):
    """A tall Jacobian: many residuals and few parameters."""

    def outputs(m, v):
        def residuals(p):
            height, centre, width = p[:peaks], p[peaks : 2 * peaks], p[2 * peaks :]
            return (height * m.exp(-(((v["t"][:, None] - centre) / width) ** 2))).sum(1) - v["y"]

        return [m.jacobian(residuals, v["p"])]

    data = {"t": np.linspace(0, 3, points), "y": rng.normal(size=points)}
    return Program(outputs, data | {"p": rng.uniform(0.5, 2, 3 * peaks)})


def newton(rng, rows, width):
    """The Hessian of a logistic regression."""

    def outputs(m, v):
        def loss(w):
            return m.softplus(-v["y"] * (v["x"] @ w)).sum() + (w * w).sum()

        return [m.hessian(loss, v["w"])]

    data = {"x": rng.normal(size=(rows, width)), "y": rng.choice([-1.0, 1.0], rows)}
    return Program(outputs, data | {"w": rng.normal(size=width) / 10})


def physics_informed(rng, points, hidden):
    """Third order: the gradient of the residual of Poisson's equation."""

    def loss(m, v):
        def field(x):
            return (m.tanh(m.tanh(x @ v["w0"] + v["b0"]) @ v["w1"]) @ v["w2"]).sum()

        def curvature(axis):
            return m.grad(lambda x: m.grad(field, x)[:, axis].sum(), v["x"])[:, axis]

        return ((curvature(0) + curvature(1) - v["source"]) ** 2).mean()

    sizes = {"w0": (2, hidden), "b0": (hidden,), "w1": (hidden, hidden), "w2": (hidden, 1)}
    params = {k: rng.normal(size=shape) / shape[0] ** 0.5 for k, shape in sizes.items()}
    return with_gradients(
        loss, params, {"x": rng.normal(size=(points, 2)), "source": rng.normal(size=points)}
    )


def own_cell(rng, steps, batch, hidden):
    """A gated recurrent cell that the user wrote, in float32."""

    def loss(m, v):
        def step(h, x):
            gate = m.sigmoid(x @ v["wg"] + h @ v["ug"])
            h = h + gate * (m.tanh(x @ v["wc"] + (gate * h) @ v["uc"]) - h)
            return h, (h * h).sum()

        return m.scan(step, v["h"], v["x"]).mean()

    def normal(*shape):
        return (rng.normal(size=shape) / hidden**0.5).astype(np.float32)

    params = {k: normal(hidden, hidden) for k in ("wg", "ug", "wc", "uc")}
    return with_gradients(
        loss, params, {"h": normal(batch, hidden), "x": 8 * normal(steps, batch, hidden)}
    )


WORKLOADS = {
    "ode": partial(ode, steps=1000),
    "smoothing": partial(smoothing, steps=400),
    "kalman": partial(kalman, steps=500, states=4, sensors=2),
    "hidden_markov": partial(hidden_markov, steps=2000, states=16),
    "hierarchical": partial(hierarchical, groups=85, rows=919),
    "gaussian_process": partial(gaussian_process, points=500, width=4),
    "per_example": partial(per_example, batch=256, width=64, hidden=64),
    "curve_fit": partial(curve_fit, points=3000, peaks=4),
    "newton": partial(newton, rows=2000, width=100),
    "physics_informed": partial(physics_informed, points=2000, hidden=32),
    "own_cell": partial(own_cell, steps=200, batch=16, hidden=64),
}
