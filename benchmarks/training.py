"""Time an epoch of `fit` beside the same loop in PyTorch, and watch memory over 10,000 steps.

Each library runs in a process of its own, in turns. Both train a 64-64-10 ReLU network with Adam,
from the same weights, on 2,048 rows in shuffled batches of 64.

    pip install ".[benchmarks]"
    python benchmarks/training.py
"""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
import psutil

ROWS, BATCH_SIZE, TURNS, EPOCHS_A_TURN, MEMORY_STEPS = 2048, 64, 3, 10, 10_000


def problem():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(ROWS, 64)).astype(np.float32)
    shapes = [(64, 64), (64,), (64, 10), (10,)]
    weights = [generator.normal(0, 0.1, shape).astype(np.float32) for shape in shapes]
    return x, x[:, :10].argmax(1), weights


@cache
def with_symgraph():
    import symgraph as sg

    rows, classes, weights = problem()
    sd = sg.SameDiff(seed=0)
    x, labels = sd.placeholder("x", ("n", 64)), sd.placeholder("labels", ("n",), "int64")
    w1, b1, w2, b2 = (sd.var(None, weight) for weight in weights)
    logits = sd.nn.relu(x @ w1 + b1) @ w2 + b2
    sd.set_loss_variables(sd.loss.sparse_softmax_cross_entropy(labels, logits))
    sd.set_training_config(sg.TrainingConfig(sg.Adam(1e-3)))
    return lambda: sd.fit({x: rows, labels: classes}, 1, BATCH_SIZE, progress=False).loss[0]


@cache
def with_torch():
    import torch

    torch.set_num_threads(1)  # at this size, waking threads costs more than they save

    rows, classes, weights = problem()
    x, labels = torch.from_numpy(rows), torch.from_numpy(classes)
    w1, b1, w2, b2 = parameters = [torch.tensor(w, requires_grad=True) for w in weights]
    optimizer = torch.optim.Adam(parameters, 1e-3, fused=True)

    def epoch():
        losses = []
        for chosen in torch.randperm(ROWS).split(BATCH_SIZE):
            optimizer.zero_grad()
            logits = torch.addmm(b2, torch.addmm(b1, x[chosen], w1).relu(), w2)
            loss = torch.nn.functional.cross_entropy(logits, labels[chosen])
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return statistics.mean(losses)

    return epoch


def turn(build):
    epoch, seconds = build(), []
    for _ in range(EPOCHS_A_TURN):
        began = time.perf_counter()
        loss = epoch()
        seconds.append(time.perf_counter() - began)
    return seconds, loss


def memory():
    """Resident megabytes before, and after each fifth of the steps."""
    epoch, process = with_symgraph(), psutil.Process()
    sizes = [process.memory_info().rss / 1e6]
    for _ in range(5):
        for _ in range(-(-MEMORY_STEPS * BATCH_SIZE // (5 * ROWS))):
            epoch()
        sizes.append(process.memory_info().rss / 1e6)
    return sizes


def main():
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as ours, ProcessPoolExecutor(1, context) as theirs:
        pools = {with_symgraph: ours, with_torch: theirs}
        seconds, losses = {build: [] for build in pools}, {}
        for _ in range(TURNS):
            for build, pool in pools.items():
                times, losses[build] = pool.submit(turn, build).result()
                seconds[build] += times
                time.sleep(0.25)  # lets spinning threads go to sleep
        sizes = ours.submit(memory).result()
    np.testing.assert_allclose(*losses.values(), rtol=0.1)  # the shuffles differ
    medians = {build: statistics.median(times) for build, times in seconds.items()}
    for build, median in medians.items():
        name, first = build.__name__.removeprefix("with_"), seconds[build][0]
        print(f"{name}: {median * 1e3:.2f} ms an epoch; the first took {first:.2f} s")
    print(f"PyTorch / symgraph: {medians[with_torch] / medians[with_symgraph]:.1f}")
    print(f"resident MB over {MEMORY_STEPS:,} steps:", *(f"{size:.1f}" for size in sizes))


if __name__ == "__main__":
    main()
