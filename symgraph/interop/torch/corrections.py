"""Functions that PyTorch's exporter translates wrongly, written with ones that it gets right.

Each takes the original function and then its arguments, under PyTorch's names for them.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.nn import functional


def _cross_entropy(function: Any, input: torch.Tensor, target: torch.Tensor, **options: Any) -> Any:
    """The exporter ignores `label_smoothing`, and takes every target for an index."""
    smoothing, weight = options["label_smoothing"], options["weight"]
    if not smoothing and not target.is_floating_point():
        return function(input, target, **options)
    scores = -(input.movedim(1, -1) if input.ndim > 1 else input).log_softmax(-1)
    weight = scores.new_ones(scores.shape[-1]) if weight is None else weight
    scores = scores * weight
    if target.is_floating_point():
        losses = (scores * (target.movedim(1, -1) if target.ndim > 1 else target)).sum(-1)
        is_counted = torch.ones_like(losses, dtype=torch.bool)
        shares = torch.ones_like(losses)
    else:
        is_counted = target != options["ignore_index"]
        classes = torch.where(is_counted, target.long(), 0).unsqueeze(-1)
        losses = scores.gather(-1, classes).squeeze(-1)
        shares = weight[classes].squeeze(-1) * is_counted
    if smoothing:
        losses = (1 - smoothing) * losses + smoothing * scores.mean(-1)
    losses, reduction = torch.where(is_counted, losses, 0), options["reduction"]
    if options["size_average"] is not None or options["reduce"] is not None:
        reduction = torch.nn._reduction.legacy_get_string(
            options["size_average"], options["reduce"]
        )
    if reduction == "none":
        return losses
    return losses.sum() / shares.sum() if reduction == "mean" else losses.sum()


def _scatter_reduce(
    function: Any,
    input: torch.Tensor,
    dim: int,
    index: torch.Tensor,
    src: torch.Tensor,
    reduce: str,
    include_self: bool = True,
) -> Any:
    """For a mean, the exporter keeps the last value."""
    if reduce != "mean":
        return function(input, dim, index, src, reduce, include_self=include_self)
    counts = torch.zeros_like(input).scatter_reduce(dim, index, torch.ones_like(src), "sum")
    own = input if include_self else torch.where(counts > 0, 0, input)
    totals = own.scatter_reduce(dim, index, src, "sum")
    counts = counts + 1 if include_self else counts.clamp(min=1)
    y = totals / counts if input.is_floating_point() else totals // counts
    return input.copy_(y) if function is torch.Tensor.scatter_reduce_ else y


def _average_pool(
    function: Any,
    input: torch.Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """The exporter ignores `divisor_override`."""
    stride = stride or kernel_size
    y = function(input, kernel_size, stride, padding, ceil_mode, count_include_pad)
    if divisor_override is None:
        return y
    rank = 2 if function is functional.avg_pool2d else 3
    kernel, steps, before = (
        np.broadcast_to(sizes, rank).tolist() for sizes in (kernel_size, stride, padding)
    )
    # Once zeros fill every window, each mean is a sum over the same number of values.
    pads = []
    for axis in range(-1, -rank - 1, -1):
        reach = (y.shape[axis] - 1) * steps[axis] + kernel[axis]
        pads += [before[axis], max(reach - before[axis] - input.shape[axis], 0)]
    means = function(functional.pad(input, pads), kernel, steps)
    return means * (math.prod(kernel) / divisor_override)


def _extreme(function: Any, input: torch.Tensor, *arguments: Any, **options: Any) -> Any:
    """Along an axis, the index that is returned gets the whole gradient, and its ties get none."""
    y = function(input, *arguments, **options)
    if isinstance(y, torch.Tensor) or not input.ndim or not input.is_floating_point():
        return y
    axis = arguments[0] if arguments else options.get("dim", options.get("axis"))
    if y.indices.ndim == input.ndim:
        return type(y)((input.gather(axis, y.indices), y.indices))
    return type(y)((input.gather(axis, y.indices.unsqueeze(axis)).squeeze(axis), y.indices))


def _squeeze(function: Any, input: torch.Tensor, *arguments: Any, **options: Any) -> Any:
    """Only axes that are 1 whatever the batch go, so that the rank does not depend on the run."""
    if not input.ndim:
        return input
    given = [*arguments, *options.values()]
    axes = np.ravel(given) % input.ndim if given else np.arange(input.ndim)
    for axis in sorted(axes.tolist(), reverse=True):
        if statically_known_true(input.shape[axis] == 1):
            input = function(input, axis)
    return input


_FUNCTIONS: dict[Callable[..., Any], list[Any]] = {
    _cross_entropy: [functional.cross_entropy],
    _scatter_reduce: [
        torch.scatter_reduce,
        torch.Tensor.scatter_reduce,
        torch.Tensor.scatter_reduce_,
    ],
    _average_pool: [functional.avg_pool2d, functional.avg_pool3d],
    _extreme: [torch.max, torch.min, torch.Tensor.max, torch.Tensor.min],
    _squeeze: [torch.squeeze, torch.Tensor.squeeze, torch.Tensor.squeeze_],
}
CORRECTIONS: dict[Any, Callable[..., Any]] = {
    function: partial(correction, function)
    for correction, functions in _FUNCTIONS.items()
    for function in functions
}
