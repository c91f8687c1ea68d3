"""Elementwise functions, distances, clipping, random draws and bitwise operations."""

import torch
from torch.nn import functional


def floats(count, low=0.1, high=0.9):
    def make(rng, large):
        shape = (1024, 1024) if large else (8, 16)
        return [rng.uniform(low, high, shape).astype("float32") for _ in range(count)]

    return make


def integers(rng, large):
    return list(rng.integers(0, 31, (2, 1024, 1024) if large else (2, 8, 16), "int32"))


def truncated(x):
    return x + torch.nn.init.trunc_normal_(torch.empty_like(x))


CASES = {
    "erf": (lambda sd, x: sd.math.erf(x), torch.erf, floats(1)),
    "cube": (lambda sd, x: sd.math.cube(x), lambda x: x**3, floats(1)),
    "mod": (lambda sd, x, y: sd.math.mod(x, y), torch.fmod, floats(2)),
    "lgamma": (lambda sd, x: sd.math.lgamma(x), torch.lgamma, floats(1, high=9)),
    "digamma": (lambda sd, x: sd.math.digamma(x), torch.digamma, floats(1, high=9)),
    "entropy": (
        lambda sd, x: sd.math.entropy(x, 1),
        lambda x: torch.special.entr(x).sum(1),
        floats(1),
    ),
    "amax": (lambda sd, x: sd.math.amax(x, 1), lambda x: x.abs().amax(1), floats(1)),
    "standardize": (
        lambda sd, x: sd.math.standardize(x, 1),
        lambda x: functional.layer_norm(x, x.shape[1:], eps=0),
        floats(1),
    ),
    "cosine_similarity": (
        lambda sd, x, y: sd.math.cosine_similarity(x, y, 1),
        functional.cosine_similarity,
        floats(2),
    ),
    "euclidean_distance": (
        lambda sd, x, y: sd.math.euclidean_distance(x, y, 1),
        lambda x, y: (x - y).norm(dim=1),
        floats(2),
    ),
    "clip_by_value": (
        lambda sd, x: sd.math.clip_by_value(x, 0.3, 0.7),
        lambda x: x.clamp(0.3, 0.7),
        floats(1),
    ),
    "clip_by_norm": (
        lambda sd, x: sd.math.clip_by_norm(x, 1, 1),
        lambda x: x.renorm(2, 0, 1),
        floats(1),
    ),
    "uniform": (lambda sd, x: sd.random.uniform(0, x), lambda x: x * torch.rand_like(x), floats(1)),
    "normal": (
        lambda sd, x, y: sd.random.normal(x, y),
        lambda x, y: x + y * torch.randn_like(x),
        floats(2),
    ),
    "normal_truncated": (lambda sd, x: sd.random.normal_truncated(x), truncated, floats(1)),
    "bernoulli": (
        lambda sd, x: x * sd.random.bernoulli(x),
        lambda x: x * torch.bernoulli(x),
        floats(1),
    ),
    "binomial": (
        lambda sd, x: x * sd.random.binomial(20, x),
        lambda x: x * torch.binomial(torch.full_like(x, 20), x.detach()),
        floats(1),
    ),
    "xor": (lambda sd, x, y: sd.bitwise.xor(x, y), torch.bitwise_xor, integers),
    "left_shift": (
        lambda sd, x, y: sd.bitwise.left_shift(x, y),
        torch.bitwise_left_shift,
        integers,
    ),
}
