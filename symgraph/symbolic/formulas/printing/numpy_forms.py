"""The primitives that are not one NumPy call. `to_python` copies those that a formula uses.

Each takes the op's inputs, then the settings that a formula shows. None may call another. An input
may be a Python number, and floats that are all whole may come as integers.
"""

from typing import Any

import numpy as np
from scipy import linalg, special


def array(values: Any, shape: Any) -> Any:
    return np.reshape(values, shape)


def reshape(x: Any, shape: Any) -> Any:
    return np.reshape(x, shape)


def broadcast(*sizes: int) -> Any:
    return np.broadcast_shapes(*sizes)[0]


def size_from_value(x: Any) -> Any:
    return np.empty((np.asarray(x).item(), 0), bool)


def cast(x: Any, dtype: str) -> Any:
    return np.asarray(x).astype(dtype)


def bitcast(x: Any, dtype: str) -> Any:
    return np.array(x).view(dtype)


def bit_count(x: Any) -> Any:
    return np.bitwise_count(x.view(f"u{x.itemsize}")).astype(x.dtype)


def concat(*parts: Any, axis: int) -> Any:
    return np.concatenate(parts, axis)


def pad(x: Any, starts: Any, steps: Any, shape: Any, fill: Any = False) -> Any:
    result = np.full(shape, fill, np.result_type(x, fill))
    grid = zip(starts, steps, np.shape(x), strict=True)
    result[np.ix_(*(start + step * np.arange(count) for start, step, count in grid))] = x
    return result


def first(x: Any, axis: Any) -> Any:
    axes = np.atleast_1d(axis)
    return np.sum(x[tuple(slice(1 if a in axes else None) for a in range(x.ndim))], axis, x.dtype)


def argmax(x: Any, axis: Any) -> Any:
    axes = np.atleast_1d(axis)
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    kept = moved.ndim - len(axes)
    return moved.reshape(*moved.shape[:kept], np.prod(moved.shape[kept:])).argmax(-1)


def argmin(x: Any, axis: Any) -> Any:
    axes = np.atleast_1d(axis)
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    kept = moved.ndim - len(axes)
    return moved.reshape(*moved.shape[:kept], np.prod(moved.shape[kept:])).argmin(-1)


def argsort(x: Any, axis: int = -1, descending: bool = False, count: Any = None) -> Any:
    rows = np.swapaxes(x, axis, -1)
    if descending:
        order = rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], stable=True)[..., ::-1]
    else:
        order = np.argsort(rows, stable=True)
    return np.swapaxes(order[..., :count], axis, -1)


def invert_permutation(x: Any) -> Any:
    return np.argsort(np.where(x < 0, x.astype(int) + len(x), x))


def check_index(x: Any, size: int, is_label: bool = False) -> Any:
    return np.where(x < 0, x + size, x)


def scatter_along_axis(x: Any, indices: Any, axis: int, size: int) -> Any:
    result = np.zeros((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)
    places = list(np.indices(x.shape, sparse=True))
    places[axis] = indices
    np.add.at(result, tuple(places), x)
    return result


def scatter_reduce(x: Any, indices: Any, axis: int, size: int, by: str, initial: Any) -> Any:
    shape = (*x.shape[:axis], size, *x.shape[axis + 1 :])
    result = np.full(shape, initial, np.result_type(x, initial))
    places = list(np.indices(x.shape, sparse=True))
    places[axis] = indices
    getattr(np, by).at(result, tuple(places), x)
    return result


def cumsum(x: Any, axis: int, exclusive: bool = False, reverse: bool = False) -> Any:
    step = -1 if reverse else 1
    result = np.cumsum(np.swapaxes(x, axis, 0)[::step], 0)
    if exclusive:
        result = np.concatenate([np.zeros_like(result[:1]), result[:-1]])
    return np.swapaxes(result[::step], axis, 0)


def cumprod(x: Any, axis: int, exclusive: bool = False, reverse: bool = False) -> Any:
    step = -1 if reverse else 1
    result = np.cumprod(np.swapaxes(x, axis, 0)[::step], 0)
    if exclusive:
        result = np.concatenate([np.ones_like(result[:1]), result[:-1]])
    return np.swapaxes(result[::step], axis, 0)


def logcumsumexp(x: Any, axis: int, exclusive: bool = False, reverse: bool = False) -> Any:
    step = -1 if reverse else 1
    result = np.logaddexp.accumulate(np.swapaxes(x, axis, 0)[::step] * 1.0, 0)
    if exclusive:
        result = np.concatenate([np.full_like(result[:1], -np.inf), result[:-1]])
    return np.swapaxes(result[::step], axis, 0)


def linear_recurrence(factors: Any, terms: Any, axis: int, reverse: bool = False) -> Any:
    result = np.array(terms, np.result_type(factors, terms, 1.0))
    factors, running = (np.swapaxes(x, axis, 0)[:: -1 if reverse else 1] for x in (factors, result))
    for index in range(1, len(running)):
        running[index] += factors[index] * running[index - 1]
    return result


def windows(
    x: Any, kernel: Any, stride: Any = 1, dilation: Any = 1, channels_first: bool = False
) -> Any:
    count, start = len(kernel), 2 if channels_first else 1
    reach = np.multiply(np.subtract(kernel, 1), dilation) + 1
    view = np.lib.stride_tricks.sliding_window_view(x, reach, tuple(range(start, start + count)))
    view = np.moveaxis(view, range(-count, 0), range(start + count, start + 2 * count))
    steps = *[1] * start, *np.broadcast_to(stride, count), *np.broadcast_to(dilation, count)
    view = view[tuple(slice(None, None, step) for step in steps)]
    return np.moveaxis(view, range(-count, 0), range(2, 2 + count)) if channels_first else view


def overlap(
    x: Any,
    shape: Any,
    kernel: Any,
    stride: Any = 1,
    dilation: Any = 1,
    channels_first: bool = False,
) -> Any:
    count, start = len(kernel), 2 if channels_first else 1
    image, leading = np.zeros(shape, x.dtype), [slice(None)] * (2 if channels_first else 1 + count)
    for place in np.ndindex(kernel):
        part = x[(*leading, *place)]
        grid = np.broadcast(np.multiply(place, dilation), stride, part.shape[start : start + count])
        spans = (slice(offset, offset + step * length, step) for offset, step, length in grid)
        image[(*leading[:start], *spans)] += part
    return image


def fourier_transform(x: Any, is_inverse: bool = False) -> Any:
    numbers = x[..., 0] + 1j * x[..., 1:].sum(-1)
    result = np.fft.ifft(numbers) if is_inverse else np.fft.fft(numbers)
    return np.stack([result.real, result.imag], -1)


def non_max_suppression(
    boxes: Any, scores: Any, limit: int, iou_threshold: float = 0, score_threshold: float = 0
) -> Any:
    corners = np.reshape(boxes, (len(boxes), 2, 2)).astype(float)
    low, high = corners.min(1), corners.max(1)
    areas, chosen = (high - low).prod(1), np.zeros(0, int)
    for box in np.argsort(-scores.astype(float), stable=True):
        sides = np.minimum(high[chosen], high[box]) - np.maximum(low[chosen], low[box])
        shared = np.maximum(sides, 0).prod(1)
        is_covered = (shared > iou_threshold * (areas[chosen] + areas[box] - shared)).any()
        if len(chosen) < limit and scores[box] > score_threshold and not is_covered:
            chosen = np.append(chosen, box)
    return chosen


def inverse_mills_ratio(x: Any) -> Any:
    return (2 / np.pi) ** 0.5 / special.erfcx(x * -(0.5**0.5))


def i0e(x: Any, derivative: int = 0) -> Any:
    if not derivative:
        return special.i0e(x)
    n = derivative
    size = (-0.5) ** n * special.binom(2 * n, n) * special.hyp1f1(n + 0.5, n + 1, -2.0 * abs(x))
    return size * np.sign(x) ** (n % 2)


def i1e(x: Any, derivative: int = 0) -> Any:
    """For positive `x` it is `i0e` plus its slope."""
    if not derivative:
        return special.i1e(x)
    size = sum(
        (-0.5) ** n * special.binom(2 * n, n) * special.hyp1f1(n + 0.5, n + 1, -2.0 * abs(x))
        for n in (derivative, derivative + 1)
    )
    return size * np.sign(x) ** (1 - derivative % 2)


def polygamma_difference(x: Any, step: Any, order: int = 0) -> Any:
    """Over a short step the difference would cancel, so the next derivative is integrated."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    slopes = (special.polygamma(order + 1, x + step * (node + 1) / 2) for node in nodes)
    integral = step / 2 * sum(w * slope for w, slope in zip(weights, slopes, strict=True))
    plain = special.polygamma(order, x + step) - special.polygamma(order, x)
    return np.where(abs(step) < x / 8, integral, plain)


def polygamma(x: Any, order: int = 0) -> Any:
    return special.polygamma(order, x)


def logdet(x: Any) -> Any:
    return np.linalg.slogdet(x)[1]


def cholesky(x: Any) -> Any:
    return np.linalg.cholesky((x + x.mT) / 2)


def triangular_solve(a: Any, b: Any, lower: bool) -> Any:
    return np.linalg.solve(np.tril(a) if lower else np.triu(a), b)


def pseudo_inverse(x: Any) -> Any:
    return np.linalg.pinv(np.asarray(x, float), np.finfo(float).eps * max(x.shape[-2:]))


def pinv(x: Any, rtol: float = 0, rtol_per_size: float = 0) -> Any:
    return np.linalg.pinv(np.asarray(x, float), rtol + rtol_per_size * max(x.shape[-2:]))


def eigh(x: Any) -> Any:
    return np.linalg.eigh((x + x.mT) / 2)


def divided_differences(table: Any, *directions: Any) -> Any:
    """The rows are the points, a function, its derivatives, and then the sizes of their terms."""
    order, (points, *rows) = len(directions), np.moveaxis(table, -2, 0)
    noise = 2e-15 * (rows[order + 2] + abs(points * rows[1]))

    def difference(at: Any) -> Any:
        count = len(at) - 1
        mean = sum(rows[count][..., i] for i in at) / np.prod(range(1, count + 2))
        if not count:
            return mean
        gap, rise = (
            points[..., at[-1]] - points[..., at[0]],
            difference(at[1:]) - difference(at[:-1]),
        )
        is_close = abs(rise - mean * gap) * gap ** (count - 1) < noise[..., at[0]] * 2**count
        return np.where(is_close | (gap == 0), mean, rise / np.where(gap == 0, 1, gap))

    def products(left: Any, at: Any) -> Any:
        steps = [(e[..., at[0], at[1]], left[:n] + left[n + 1 :]) for n, e in enumerate(left)]
        return sum(first * products(rest, at[1:]) for first, rest in steps) if left else 1

    paths = np.indices([points.shape[-1]] * (order + 1))
    terms = difference(np.sort(paths, 0)) * products(directions, paths)
    return terms.sum(tuple(range(-order, -1)))


def expm(x: Any, *directions: Any) -> Any:
    """The exponential of `[[x, e], [0, x]]` has the derivative along `e` at its top right."""
    size = x.shape[-1]
    for count, direction in enumerate(directions):
        x = np.block([[x, np.kron(np.eye(2**count), direction)], [np.zeros_like(x), x]])
    return linalg.expm(x)[..., :size, -size:]


def lu(x: Any) -> Any:
    return linalg.lu(np.asarray(x, np.result_type(x, 1.0))) if x.size else (x, x, x)


def svd(x: Any) -> Any:
    return np.linalg.svd(x, full_matrices=False)


def cofactors(x: Any, *directions: Any) -> Any:
    """From the derivatives of `adjugate @ x = det(x) * I` along the directions."""
    inverse, determinant = np.linalg.inv(x), np.linalg.det(x)[..., None, None]

    def adjugate(along: Any) -> Any:
        if not along:
            return determinant * inverse
        parts = [adjugate(along[:n] + along[n + 1 :]) @ along[n] for n in range(len(along))]
        return np.linalg.trace(parts[0])[..., None, None] * inverse - sum(parts) @ inverse

    return adjugate(directions).mT
