"""The ops on `sd` itself, each beside its PyTorch counterpart."""

import numpy as np
import torch

SEGMENTS = 8


def matrix(rng, large):
    return [rng.standard_normal((1024, 1024) if large else (16, 16), np.float32)]


def near_one(rng, large):
    return [1 + matrix(rng, large)[0] / 100]


def three_matrices(rng, large):
    return [rng.standard_normal((384, 384) if large else (16, 16), np.float32) for _ in range(3)]


def rows_and_ids(rng, large):
    [x] = near_one(rng, large)
    return [x, rng.integers(SEGMENTS, size=len(x))]


def rows_and_updates(rng, large):
    [x] = matrix(rng, large)
    return [x, rng.permutation(len(x)), *matrix(rng, large)]


def segments(reduction):
    def function(x, ids):
        start, places = x.new_zeros(SEGMENTS, x.shape[1]), ids[:, None].expand_as(x)
        return start.scatter_reduce(0, places, x, reduction, include_self=False)

    return function


CASES = {
    "gather": (
        lambda sd, x, i: sd.gather(x, i),
        lambda x, i: x.index_select(0, i),
        rows_and_ids,
    ),
    "scatter_add": (
        lambda sd, *a: sd.scatter_add(*a),
        lambda x, i, u: x.index_add(0, i, u),
        rows_and_updates,
    ),
    "scatter_update": (
        lambda sd, *a: sd.scatter_update(*a),
        lambda x, i, u: x.index_copy(0, i, u),
        rows_and_updates,
    ),
    "segment_sum": (
        lambda sd, *a: sd.segment_sum(*a, SEGMENTS),
        segments("sum"),
        rows_and_ids,
    ),
    "segment_max": (
        lambda sd, *a: sd.segment_max(*a, SEGMENTS),
        segments("amax"),
        rows_and_ids,
    ),
    "segment_prod": (
        lambda sd, *a: sd.segment_prod(*a, SEGMENTS),
        segments("prod"),
        rows_and_ids,
    ),
    "sort": (lambda sd, x: sd.sort(x), lambda x: x.sort(stable=True)[0], matrix),
    "top_k": (lambda sd, x: sd.top_k(x, 5)[0], lambda x: x.topk(5)[0], matrix),
    "einsum": (
        lambda sd, *a: sd.einsum("ij,jk,lk->il", *a),
        lambda *a: torch.einsum("ij,jk,lk->il", *a),
        three_matrices,
    ),
    "tile": (lambda sd, x: sd.tile(x, (2, 2)), lambda x: x.tile(2, 2), matrix),
    "reverse": (lambda sd, x: sd.reverse(x, 1), lambda x: x.flip(1), matrix),
    "cumsum": (lambda sd, x: sd.cumsum(x, 1), lambda x: x.cumsum(1), matrix),
    "cumprod": (lambda sd, x: sd.cumprod(x, 1), lambda x: x.cumprod(1), near_one),
    "variance": (
        lambda sd, x: sd.variance(x, 1),
        lambda x: x.var(1, correction=0),
        matrix,
    ),
}
