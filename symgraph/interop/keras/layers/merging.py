"""Layers that merge a list of inputs, and their masks."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.interop.keras.table import (
    Call,
    as_list,
    imports,
    per_axis,
)


def _aligned(inputs: list[SDVariable]) -> list[SDVariable]:
    """An input of a lower rank gains axes after the batch."""
    rank = max(x.ndim for x in inputs)
    return [
        x if x.ndim == rank else x.reshape((x.shape[0], *[1] * (rank - x.ndim), *x.shape[1:]))
        for x in inputs
    ]


@imports("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum")
def elementwise(call: Call, inputs: Any) -> SDVariable:
    sd, kind, is_keras3 = call.sd, call.layer.kind, call.target.is_keras3
    masks = [call.mask_of(x) for x in as_list(inputs)]
    inputs, present = _aligned(as_list(inputs)), [mask for mask in masks if mask is not None]
    joint = None
    if present and not is_keras3:
        joint = reduce(operator.and_, present)
    elif len(present) == len(masks):
        joint = reduce(operator.or_, present)
    call.masks = [joint]
    functions: dict[str, Callable[[SDVariable, SDVariable], SDVariable]] = {
        "Subtract": operator.sub,
        "Multiply": operator.mul,
        "Maximum": sd.math.max,
        "Minimum": sd.math.min,
    }
    # In Keras 3, a masked step takes no part in a product or an extreme.
    if is_keras3 and present and kind in ("Multiply", "Maximum", "Minimum"):
        neutral = {"Multiply": 1, "Maximum": -np.inf, "Minimum": np.inf}[kind]
        kept = [
            x if mask is None else sd.where(mask[..., None], x, neutral)
            for x, mask in zip(inputs, masks, strict=True)
        ]
        y = reduce(functions[kind], kept)
        unmasked = 0 if kind == "Multiply" else inputs[0]
        return y if joint is None else sd.where(joint[..., None], y, unmasked)
    total: SDVariable = reduce(functions.get(kind, operator.add), inputs)
    return total / len(masks) if kind == "Average" else total


@imports("Concatenate")
def concatenate(call: Call, inputs: Any, axis: int = -1) -> SDVariable:
    sd, inputs = call.sd, as_list(inputs)
    masks = [call.mask_of(x) for x in inputs]
    if any(mask is not None for mask in masks):
        whole = [
            sd.fill(x.shape, True, "bool")
            if mask is None
            else sd.broadcast_to(mask[..., None] if mask.ndim < x.ndim else mask, x.shape)
            for x, mask in zip(inputs, masks, strict=True)
        ]
        call.masks = [(sd.any if call.target.is_keras3 else sd.all)(sd.concat(whole, axis), -1)]
    return sd.concat(inputs, axis)


def unit_length(x: SDVariable, axis: Any) -> SDVariable:
    squares = x.sd.sum(x * x, tuple(as_list(axis)), keepdims=True)
    return x * x.sd.math.rsqrt(x.sd.math.max(squares, 1e-12))


@imports("Dot")
def dot(call: Call, inputs: list[SDVariable], axes: Any, normalize: bool = False) -> SDVariable:
    labels, operands = [], []
    for x, axis, letters in zip(inputs, per_axis(axes, 2), ("cdefgh", "ijklmn"), strict=True):
        axis = normalize_axis(axis, x.ndim)
        labels.append("b" + "".join("z" if i == axis else letters[i] for i in range(1, x.ndim)))
        operands.append(unit_length(x, axis) if normalize else x)
    result = "b" + (labels[0][1:] + labels[1][1:]).replace("z", "")
    y = call.sd.einsum(f"{labels[0]},{labels[1]}->{result}", *operands)
    return y[:, None] if y.ndim == 1 else y
