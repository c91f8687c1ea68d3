"""A value and its gradients, from NumPy's spelling of a function and from that of `sd`.

python benchmarks/spellings/run.py [names]

A ratio above 1 means that NumPy's spelling is slower.
"""

import statistics
import sys
import time
from functools import partial

import graph_functions
import numpy as np
import numpy_functions as data

import symgraph as sg

ROWS = 20_000  # the length of the data, for the large inputs
LARGE = {
    "normal_likelihood": [(ROWS, 30), (30,), (30, 30)],
    "negative_binomial": [(ROWS,), ()],
    "mixture_likelihood": [(ROWS, 1), (10,), (10,), (10,)],
    "probit": [(ROWS, 30), (30,)],
    "cox": [(ROWS, 10), (10,)],
    "gaussian_process": [(400, 5), (400,), (5,)],
    "matern": [(500,), (700,), ()],
    "lennard_jones": [(300, 3)],
    "allen_cahn": [(500, 600)],
    "cross_entropy": [(ROWS, 50)],
    "robust_loss": [(ROWS,), (ROWS,)],
    "sinkhorn": [(400,), (500,)],
    "correlation_penalty": [(ROWS, 40)],
    "smoothed": [(100_000,), (31,)],
    "spectral_centroid": [(65_536,)],
    "warped": [(ROWS,), (50_000,)],
}


def runners(build, arrays):
    sd = sg.SameDiff(dtype="float64")
    inputs = [sd.placeholder(f"x{i}", array.shape) for i, array in enumerate(arrays)]
    y = build(sd, *inputs)
    outputs = [y, *sd.grad(inputs, of=sd.sum(y * y) if y.ndim else y)]
    feeds = {x.name: array for x, array in zip(inputs, arrays, strict=True)}
    return partial(sd.output, feeds, outputs), partial(sd.compile(outputs), feeds)


def best_times(calls):
    """The calls take turns, so that the machine's drift reaches them alike."""
    best, end = [float("inf")] * len(calls), time.perf_counter() + 0.4
    while time.perf_counter() < end:
        for index, call in enumerate(calls):
            for _ in range(3):
                began = time.perf_counter()
                call()
                best[index] = min(best[index], time.perf_counter() - began)
    return best


def compare(name, shapes):
    random = np.random.default_rng(0)
    arrays = [random.normal(size=shape) for shape in shapes]
    as_numpy = runners(lambda sd, *x: sd.call(getattr(data, name), *x), arrays)
    as_graph = runners(lambda sd, *x: getattr(graph_functions, name)(sd, data, *x), arrays)
    line, ratios = f"{name:20}", []
    for calls in zip(as_numpy, as_graph, strict=True):
        for first, second in zip(*(call().values() for call in calls), strict=True):
            np.testing.assert_allclose(first, second, rtol=1e-6, atol=1e-8 * abs(second).max())
        ours, theirs = best_times(calls)
        ratios.append(ours / theirs)
        line += f"{ours * 1e6:11.1f}{theirs * 1e6:11.1f}{ratios[-1]:7.2f}"
    print(line, flush=True)
    return ratios


def table(title, cases):
    print(f"{title + ', µs':20}{'interpreted: NumPy, sd':>29}{'compiled: NumPy, sd':>29}")
    rows = [compare(*case) for case in cases.items() if case[0] in (sys.argv[1:] or cases)]
    print(f"{'geometric mean':20}", end="")
    print(*(f"{statistics.geometric_mean(column):28.2f}" for column in zip(*rows, strict=True)))


if __name__ == "__main__":
    table("small", {name: shapes for name, (_, shapes) in data.FUNCTIONS.items()})
    data.COUNTS, data.LABELS = np.resize(data.COUNTS, ROWS), np.resize(data.LABELS, ROWS)
    data.TIMES = np.linspace(0, 2, ROWS)
    table("large", LARGE)
