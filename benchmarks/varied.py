"""A second set of workloads, with awkward sizes and other mixtures."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from workloads import (
    Workload,
    attention,
    batch_norm,
    cnn,
    cross_entropy,
    gradient_penalty,
    handwritten_norm,
    mlp,
    normal,
)

Maker = Callable[[np.random.Generator], Workload]


def softmax_over(rng: np.random.Generator, shape: tuple[int, ...], axis: int) -> Workload:
    def loss(m, p, d):
        return m.sum(m.softmax(p["x"], axis) * d["weights"])

    return Workload(loss, {"x": normal(rng, *shape)}, {"weights": normal(rng, *shape)})


def with_named_batch(make: Maker) -> Maker:
    """symgraph compiles for any batch size; the peers still specialise to the one in use."""
    return lambda rng: replace(make(rng), has_named_batch=True)


def in_float64(make: Maker) -> Maker:
    def widened(arrays):
        return {k: v.astype(np.float64) if v.dtype.kind == "f" else v for k, v in arrays.items()}

    return lambda rng: replace(
        work := make(rng), params=widened(work.params), data=widened(work.data)
    )


WORKLOADS: dict[str, Maker] = {
    "prime_mlp": partial(mlp, batch=251, widths=[521, 193, 67, 13]),
    "named_batch_mlp": with_named_batch(partial(mlp, batch=100, widths=[64, 128, 128, 10])),
    "three_classes": partial(cross_entropy, batch=200_003, classes=3),
    "many_classes": partial(cross_entropy, batch=67, classes=50_000),
    "batch_of_one": partial(cross_entropy, batch=1, classes=32_003),
    "one_channel": partial(batch_norm, shape=(61, 1, 127, 127), axis=1, activation="relu"),
    "37_channels_last": partial(batch_norm, shape=(23, 29, 31, 37), axis=3, activation="tanh"),
    "37_channels_first": partial(batch_norm, shape=(53, 37, 13, 13), axis=1, activation="relu"),
    "middle_softmax": partial(softmax_over, shape=(17, 21, 4099), axis=1),
    "narrow_norm": partial(handwritten_norm, rows=30_011, width=19),
    "small_penalty": with_named_batch(partial(gradient_penalty, batch=97, widths=[11, 47, 3])),
    "odd_attention": partial(attention, heads=7, length=197, width=48),
    "small_cnn": with_named_batch(partial(cnn, batch=19, side=28, channels=[1, 13, 37])),
    "float64_softmax": in_float64(
        partial(batch_norm, shape=(3001, 101), axis=1, activation="softmax")
    ),
    "float64_mlp": in_float64(partial(mlp, batch=128, widths=[200, 100, 10])),
}
