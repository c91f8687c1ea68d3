"""Dense layers, embeddings, scalings and the wrapper that repeats a layer over time."""

from typing import Any

import numpy as np

from symgraph.core.dtypes import INT32
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.keras.layers.activations import activated
from symgraph.interop.keras.table import Call, as_list, imports, plus
from symgraph.ops.primitives.elementwise import cast


@imports("Dense", keeps_mask=True)
def dense(
    call: Call, x: SDVariable, units: int, activation: Any = "linear", use_bias: bool = True
) -> SDVariable:
    y = cast(x, call.dtype) @ call.weight("kernel", (x.shape[-1], units))
    return activated(call, plus(y, call.weight_if(use_bias, "bias", (units,))), activation)


@imports("EinsumDense")
def einsum_dense(
    call: Call,
    x: SDVariable,
    equation: str,
    output_shape: Any,
    activation: Any = "linear",
    bias_axes: str = "",
) -> SDVariable:
    operands, result = equation.split("->")
    source, kernel = operands.split(",")
    known: dict[str, Extent] = {}
    # The stated shape leaves out the batch, and whatever the dots stand for.
    for labels, shape in ((result, as_list(output_shape)), (source, x.shape)):
        letters = labels.replace("...", "")
        if labels.endswith("..."):
            known |= zip(letters[labels is result :], shape, strict=False)
        else:
            known |= zip(letters[::-1], shape[::-1], strict=False)
    y = call.sd.einsum(equation, x, call.weight("kernel", [known[letter] for letter in kernel]))
    if bias_axes:
        letters = result.replace("...", "")
        letters = letters[min(map(letters.index, bias_axes)) :]
        shape = [known[letter] if letter in bias_axes else 1 for letter in letters]
        elided = y.ndim - len(result) + 3 if result.endswith("...") else 0
        y = y + call.weight("bias", shape + [1] * elided)
    return activated(call, y, activation)


@imports("Embedding")
def embedding(
    call: Call, x: SDVariable, input_dim: int, output_dim: int, mask_zero: bool = False
) -> SDVariable:
    call.masks = [x.neq(0) if mask_zero else None]
    table = call.weight("embeddings", (input_dim, output_dim))
    return call.sd.math.embedding_lookup(table, x if x.dtype.kind in "iu" else cast(x, INT32))


@imports("Masking")
def masking(call: Call, x: SDVariable, mask_value: float = 0.0) -> SDVariable:
    call.masks = [mask := call.sd.any(x.neq(mask_value), -1)]
    return call.sd.where(mask[..., None], x, 0)


@imports("Identity", "ActivityRegularization", keeps_mask=True)
def identity(call: Call, x: SDVariable, l1: float = 0.0, l2: float = 0.0) -> SDVariable:
    """`l1` and `l2` are for `regularize_activity`."""
    return x


@imports("Rescaling")
def rescaling(call: Call, x: SDVariable, scale: Any, offset: Any = 0.0) -> SDVariable:
    call.masks = [call.mask_of(x) if call.target.is_keras3 else None]
    scale, offset = (v if np.ndim(v) == 0 else call.constant(v) for v in (scale, offset))
    y: SDVariable = cast(x, call.dtype) * scale + offset
    return y


@imports("LayerScale")
def layer_scale(call: Call, x: SDVariable, projection_dim: int) -> SDVariable:
    """Of ConvNeXt, in `keras.applications`."""
    return x * call.weight("gamma", (projection_dim,))


@imports("CustomScaleLayer")
def scaled_residual(call: Call, inputs: list[SDVariable], scale: float) -> SDVariable:
    """Of InceptionResNetV2, in `keras.applications`."""
    shortcut, residual = inputs
    return shortcut + residual * scale


@imports("TimeDistributed")
def time_distributed(call: Call, x: SDVariable, mask: Any = None) -> list[SDVariable]:
    def folded(value: SDVariable) -> SDVariable:
        return value.reshape((value.shape[0] * value.shape[1], *value.shape[2:]))

    steps, mask = folded(x), call.mask_of(x, mask)
    if mask is not None and mask.ndim > 2:
        call.target.masks[steps] = folded(mask)
    call.masks = [call.past_sequence(mask)]
    for inner in call.layer.walk():
        inner.state["is_time_distributed"] = True
    results = call.apply(call, call.layer.parts["layer"], [steps], {})
    return [y.reshape((*x.shape[:2], *y.shape[1:])) for y in results]
