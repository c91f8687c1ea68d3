"""A second set of programs, which nothing is tuned to: other solvers, filters and samplers."""

from functools import partial

import numpy as np
from program_adapters import ADAPTERS
from programs import Program, with_gradients

__all__ = ["ADAPTERS", "WORKLOADS"]


def leapfrog(rng, steps, rows, width):
    """One trajectory of Hamiltonian Monte Carlo for a Poisson regression: a gradient in a loop."""

    def outputs(m, v):
        def energy(w):
            rates = v["x"] @ w
            return (m.exp(rates) - v["counts"] * rates).sum() + 0.5 * (w * w).sum()

        def step(carry, size):
            position = carry[0] + size * carry[1]
            return (position, carry[1] - size * m.grad(energy, position)), position

        return [m.scan(step, (v["position"], v["momentum"]), v["sizes"])]

    start = {"position": np.zeros(width), "momentum": rng.normal(size=width)}
    data = {"x": rng.normal(size=(rows, width)) / 3, "counts": 1.0 * rng.poisson(1, rows)}
    return Program(outputs, start | data | {"sizes": np.full(steps, 0.01)})


def metropolis(rng, steps, width):
    """A random walk on Rosenbrock's density, with a branch that accepts or rejects."""

    def outputs(m, v):
        def density(x):
            return -(5 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

        def step(x, draws):
            proposal = x + 0.1 * draws[1:]
            is_accepted = draws[0] < density(proposal) - density(x)
            x = m.branch(is_accepted, lambda: proposal, lambda: x)
            return x, x

        return [m.scan(step, v["start"], v["draws"])]

    draws = np.column_stack([np.log(rng.uniform(size=steps)), rng.normal(size=(steps, width))])
    return Program(outputs, {"start": np.zeros(width), "draws": draws})


def reaction_diffusion(rng, steps, cells):
    """Fit the growth rates of Fisher's equation on a ring, through Euler's method."""

    def loss(m, v):
        def step(u, seen):
            sides = m.concatenate([u[1:], u[:1]]) + m.concatenate([u[-1:], u[:-1]])
            u = u + 0.2 * (sides - 2 * u) + 0.01 * v["growth"] * u * (1 - u)
            return u, (u.mean() - seen) ** 2

        return m.scan(step, v["start"], v["seen"]).sum()

    params = {"growth": rng.uniform(0.5, 2, cells), "start": rng.uniform(0, 0.3, cells)}
    return with_gradients(loss, params, {"seen": np.linspace(0.1, 0.9, steps)})


def volatility(rng, steps):
    """The Hessian of the likelihood of a GARCH model with Student-t errors."""

    def outputs(m, v):
        def loss(p):
            def step(variance, seen):
                square = (seen - p[0]) ** 2
                cost = m.log(variance) + (p[4] + 1) * m.log1p(square / (variance * p[4]))
                return p[1] + p[2] * square + p[3] * variance, cost / 2

            constant = m.lgamma(p[4] / 2) - m.lgamma((p[4] + 1) / 2) + m.log(p[4]) / 2
            return m.scan(step, v["start"], v["seen"]).sum() + steps * constant

        return [m.hessian(loss, v["p"])]

    data = {"start": np.array(1.0), "seen": rng.standard_t(6, steps)}
    return Program(outputs, data | {"p": np.array([0.0, 0.1, 0.1, 0.8, 7.0])})


def kepler(rng, orbits):
    """Newton's method for many orbits, each of which takes its own number of steps."""

    def outputs(m, v):
        def anomaly(mean, eccentricity):
            def miss(x):
                return x - eccentricity * m.sin(x) - mean

            def improve(x):
                return (x - miss(x) / (1 - eccentricity * m.cos(x)),)

            return m.while_loop((mean,), lambda x: abs(miss(x)) > 1e-12, improve)[0]

        return [m.vmap(anomaly, v["mean"], v["eccentricity"])]

    data = {"mean": rng.uniform(0, 6, orbits), "eccentricity": rng.uniform(0, 0.8, orbits)}
    return Program(outputs, data)


def conjugate_gradients(rng, size):
    def outputs(m, v):
        def improve(x, residual, direction, norm):
            image = v["a"] @ direction
            length = norm / (direction * image).sum()
            residual = residual - length * image
            following = (residual * residual).sum()
            turned = residual + following / norm * direction
            return x + length * direction, residual, turned, following

        start = (0 * v["b"], v["b"], v["b"], (v["b"] * v["b"]).sum())
        return [m.while_loop(start, lambda *values: values[3] > 1e-22, improve)[0]]

    root = rng.normal(size=(size, size)) / size**0.5
    return Program(outputs, {"a": root @ root.T + 0.1 * np.eye(size), "b": rng.normal(size=size)})


def extended_kalman(rng, steps):
    """Track a damped pendulum and its length: a Jacobian and a solve in a loop."""

    def outputs(m, v):
        def move(x):
            pull = x[2] * m.sin(x[0]) + 0.1 * x[1]
            return m.stack([x[0] + 0.05 * x[1], x[1] - 0.05 * pull, x[2]])

        def step(carry, seen):
            mean, slopes = move(carry[0]), m.jacobian(move, carry[0])
            spread = slopes @ carry[1] @ m.t(slopes) + 0.001 * np.eye(3)
            gain = m.t(m.solve(spread[:2, :2] + 0.1 * np.eye(2), spread[:2]))
            mean = mean + gain @ (seen - mean[:2])
            return (mean, spread - gain @ spread[:2]), mean

        return [m.scan(step, (v["mean"], v["spread"]), v["seen"])]

    phase = 0.1 * np.arange(steps)
    seen = np.column_stack([np.cos(phase), -2 * np.sin(phase)]) + rng.normal(size=(steps, 2)) / 5
    return Program(outputs, {"mean": np.array([1.0, 0.0, 3.0]), "spread": np.eye(3), "seen": seen})


def regulator(rng, steps, states, controls):
    """The cost of a linear-quadratic regulator by Riccati's recursion, and its gradient."""

    def loss(m, v):
        def step(cost, price):
            reach = m.t(v["b"]) @ cost
            gain = m.solve(reach @ v["b"] + price * np.eye(controls), reach @ v["a"])
            cost = np.eye(states) + m.t(v["a"]) @ cost @ (v["a"] - v["b"] @ gain)
            return (cost + m.t(cost)) / 2, m.diagonal(cost).sum()

        return m.scan(step, v["final"], v["prices"]).mean()

    sizes = {"a": (states, states), "b": (states, controls)}
    params = {k: rng.normal(size=shape) / states**0.5 for k, shape in sizes.items()}
    data = {"final": np.eye(states), "prices": rng.uniform(1, 2, steps)}
    return with_gradients(loss, params, data)


def robot_arm(rng, poses, joints):
    """For each pose of a planar arm, the Jacobian of its tip and the damped step to a goal."""

    def outputs(m, v):
        def tip(angles):
            headings = m.cumsum(angles, 0)
            return m.stack([(v["lengths"] * turn(headings)).sum() for turn in (m.cos, m.sin)])

        def correction(angles, goal):
            slopes = m.jacobian(tip, angles)
            return m.solve(slopes @ m.t(slopes) + 0.01 * np.eye(2), goal - tip(angles)) @ slopes

        return [m.vmap(correction, v["angles"], v["goals"])]

    data = {"angles": rng.normal(size=(poses, joints)), "goals": rng.normal(size=(poses, 2))}
    return Program(outputs, data | {"lengths": rng.uniform(0.5, 1, joints)})


def mixture(rng, points, width, components):
    """The likelihood of a Gaussian mixture with full covariances, mapped over its components."""

    def loss(m, v):
        def density(centre, factor):
            root = m.cholesky(factor @ m.t(factor) + np.eye(width))
            white = m.solve_lower(root, m.t(v["x"] - centre))
            return -0.5 * (white * white).sum(0) - m.log(m.diagonal(root)).sum()

        each = m.vmap(density, v["centres"], v["factors"]) + v["weights"][:, None]
        return m.logsumexp(v["weights"], 0) - m.logsumexp(each, 0).mean()

    sizes = {"centres": (width,), "factors": (width, width), "weights": ()}
    params = {k: rng.normal(size=(components, *shape)) / 3 for k, shape in sizes.items()}
    return with_gradients(loss, params, {"x": rng.normal(size=(points, width))})


WORKLOADS = {
    "leapfrog": partial(leapfrog, steps=60, rows=300, width=11),
    "metropolis": partial(metropolis, steps=3000, width=6),
    "reaction_diffusion": partial(reaction_diffusion, steps=300, cells=250),
    "volatility": partial(volatility, steps=1500),
    "kepler": partial(kepler, orbits=5000),
    "conjugate_gradients": partial(conjugate_gradients, size=180),
    "extended_kalman": partial(extended_kalman, steps=700),
    "regulator": partial(regulator, steps=80, states=26, controls=10),
    "robot_arm": partial(robot_arm, poses=1200, joints=7),
    "mixture": partial(mixture, points=1500, width=13, components=6),
}
