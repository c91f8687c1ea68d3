"""Dropout and noise, which act only in training."""

import math
from collections.abc import Sequence
from typing import Any

from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.keras.table import (
    Call,
    DataFormat,
    imports,
    spatial_axes,
)
from symgraph.ops.primitives.modes import ByMode

_SELU_FLOOR = -1.7580993408473766


def _in_training(call: Call, noisy: SDVariable, x: SDVariable) -> SDVariable:
    if call.training is None:
        return ByMode.of(noisy, x)
    return noisy if call.training else x


def dropped(call: Call, x: SDVariable, rate: float, shape: Any = None) -> SDVariable:
    """One draw serves a whole axis where `shape` has 1. None stands for the size of `x`."""
    sd = call.sd
    if not rate:
        return x
    if shape is None:
        return sd.nn.dropout(x, rate, training=call.training)
    ones = sd.fill(_noise_shape(x, shape), 1, x.dtype)
    return _in_training(call, x * sd.nn.dropout(ones, rate, training=True), x)


def _noise_shape(x: SDVariable, shape: Sequence[Any]) -> list[Extent]:
    return [x.shape[i - len(shape)] if size is None else size for i, size in enumerate(shape)]


@imports("Dropout", keeps_mask=True)
def dropout(call: Call, x: SDVariable, rate: float, noise_shape: Any = None) -> SDVariable:
    return dropped(call, x, rate, noise_shape)


@imports("SpatialDropout{}", keeps_mask=True)
def spatial_dropout(
    call: Call,
    x: SDVariable,
    rate: float,
    data_format: DataFormat = "channels_last",
    noise_shape: Any = None,
) -> SDVariable:
    axes = spatial_axes(x, data_format)
    return dropped(call, x, rate, noise_shape or [1 if i in axes else None for i in range(x.ndim)])


@imports("GaussianNoise", keeps_mask=True)
def gaussian_noise(call: Call, x: SDVariable, stddev: float) -> SDVariable:
    return _in_training(call, x + call.sd.random.normal(0, stddev, shape=x.shape, dtype=x.dtype), x)


@imports("GaussianDropout", keeps_mask=True)
def gaussian_dropout(call: Call, x: SDVariable, rate: float) -> SDVariable:
    factor = call.sd.random.normal(1, math.sqrt(rate / (1 - rate)), shape=x.shape, dtype=x.dtype)
    return _in_training(call, x * factor, x)


@imports("AlphaDropout", keeps_mask=True)
def alpha_dropout(call: Call, x: SDVariable, rate: float, noise_shape: Any = None) -> SDVariable:
    """Drops to SELU's least value, then restores a mean of 0 and a variance of 1."""
    shape = x.shape if noise_shape is None else _noise_shape(x, noise_shape)
    is_kept = call.sd.random.uniform(shape=shape, dtype=x.dtype) >= rate
    gain = 1 / math.sqrt((1 - rate) * (1 + rate * _SELU_FLOOR**2))
    noisy = gain * (call.sd.where(is_kept, x, _SELU_FLOOR) - _SELU_FLOOR * rate)
    return _in_training(call, noisy, x)
