"""Attention layers. Their rows that are all masked follow Keras, unlike those of our own op."""

import math
import operator
import string
from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal

from symgraph.core import sizes
from symgraph.core.shapes import normalize_axes
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.keras.layers.activations import masked_softmax
from symgraph.interop.keras.layers.noise import dropped
from symgraph.interop.keras.table import (
    Call,
    as_list,
    imports,
    plus,
)
from symgraph.ops.primitives.views import move_axis


def _jointly(masks: Sequence[SDVariable | None]) -> SDVariable | None:
    present = [mask for mask in masks if mask is not None]
    return reduce(operator.and_, present) if present else None


def _causal(call: Call, queries: Extent, keys: Extent) -> SDVariable:
    return call.sd.range(queries)[:, None] >= call.sd.range(keys)


def _projected(
    call: Call, part: str, x: SDVariable, summed: int, shape: Sequence[Extent], use_bias: bool
) -> SDVariable:
    """The last `summed` axes of `x`, mapped to `shape`."""
    kept, source = x.shape[:-summed], x.shape[-summed:]
    kernel = call.weight(f"{part}_dense/kernel", (*source, *shape))
    count = sizes.product(source)
    y = x.reshape((*kept, count)) @ kernel.reshape((count, sizes.product(shape)))
    return plus(y.reshape((*kept, *shape)), call.weight_if(use_bias, f"{part}_dense/bias", shape))


@imports("MultiHeadAttention", "GroupedQueryAttention", "GroupQueryAttention")
def multi_head_attention(
    call: Call,
    query: SDVariable,
    value: SDVariable,
    key: SDVariable | None = None,
    *,
    num_heads: int = 0,
    key_dim: int = 0,
    value_dim: int = 0,
    num_query_heads: int = 0,
    num_key_value_heads: int = 0,
    head_dim: int = 0,
    dropout: float = 0.0,
    use_bias: bool = True,
    output_shape: Any = None,
    attention_axes: Any = None,
    query_mask: Any = None,
    value_mask: Any = None,
    key_mask: Any = None,
    attention_mask: Any = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> list[SDVariable]:
    sd, key, rank = call.sd, value if key is None else key, query.ndim
    heads, size = num_heads or num_query_heads, key_dim or head_dim
    shared = num_key_value_heads or heads
    queries = _projected(call, "query", query, 1, (heads, size), use_bias)
    keys = _projected(call, "key", key, 1, (shared, size), use_bias)
    values = _projected(call, "value", value, 1, (shared, value_dim or size), use_bias)
    if shared != heads:
        owners = sd.range(heads) // (heads // shared)
        keys, values = (sd.gather(x, owners, rank - 1) for x in (keys, values))

    stated = range(1, rank - 1) if attention_axes is None else as_list(attention_axes)
    axes = normalize_axes(tuple(stated), rank)
    own = string.ascii_lowercase[: rank - 1]
    other = "".join(letter.upper() if i in axes else letter for i, letter in enumerate(own))
    apart = "".join(letter for i, letter in enumerate(own) if i not in axes)
    attending = "".join(own[axis] for axis in axes)
    pairs = f"{apart}y{attending}{attending.upper()}"
    scores = sd.einsum(f"{own}yz,{other}yz->{pairs}", queries / math.sqrt(size), keys)

    call.masks = [query_mask := call.mask_of(query, query_mask)]
    sources = _jointly([call.mask_of(value, value_mask), call.mask_of(key, key_mask)])
    # This layer takes the masks off its inputs, so their later users see none.
    if call.layer.kind == "MultiHeadAttention" and call.target.release >= (3, 7):
        for x in (query, value, key):
            call.target.masks.pop(x, None)
    mask = _jointly(
        [
            None if query_mask is None else query_mask[..., None],
            None if sources is None else sources[..., None, :],
            _causal(call, query.shape[1], value.shape[1])[None] if use_causal_mask else None,
            None if attention_mask is None else call.mask_of(query, attention_mask),
        ]
    )
    while mask is not None and mask.ndim < scores.ndim:
        mask = sd.expand_dims(mask, -2 * len(axes) - 1)
    # Where it can, Keras 3 takes a fused kernel, which leaves a row that is all masked uniform.
    zeroes = call.target.is_keras3 and (bool(dropout) or return_attention_scores or rank != 3)
    shares = masked_softmax(scores, range(-len(axes), 0), mask, zeroes=zeroes)
    mixed = sd.einsum(f"{pairs},{other}yz->{own}yz", dropped(call, shares, dropout), values)
    y = _projected(call, "output", mixed, 2, as_list(output_shape or query.shape[-1]), use_bias)
    return [y, shares] if return_attention_scores else [y]


@imports("Attention", "AdditiveAttention")
def attention(
    call: Call,
    inputs: list[SDVariable],
    use_scale: bool = False,
    score_mode: Literal["dot", "concat"] = "dot",
    dropout: float = 0.0,
    causal: bool = False,
    mask: Any = (),
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> list[SDVariable]:
    sd, (query, value, key) = call.sd, [*inputs, inputs[1]][:3]
    query_mask, value_mask = map(call.mask_of, (query, value), [*mask, None, None])
    is_additive = call.layer.kind == "AdditiveAttention"
    scale = call.weight("scale", query.shape[-1:] if is_additive else ()) if use_scale else 1
    if is_additive or score_mode == "concat":
        sums = query[..., None, :] + key[..., None, :, :]
        if is_additive:
            scores = sd.sum(sd.math.tanh(sums) * scale, -1)
        else:
            scores = sd.sum(sd.math.tanh(sums * scale), -1) * call.weight("concat_score_weight", ())
    else:
        scores = query @ move_axis(key, key.ndim - 1, key.ndim - 2) * scale
    allowed = _jointly(
        [
            None if value_mask is None else value_mask[..., None, :],
            _causal(call, *scores.shape[-2:]) if causal or use_causal_mask else None,
        ]
    )
    shares = masked_softmax(scores, [-1], allowed, zeroes=call.target.is_keras3)
    shares = dropped(call, shares, dropout)
    y = shares @ value
    if query_mask is not None:
        y = sd.where(query_mask[..., None], y, 0)
    call.masks = [query_mask]
    return [y, shares] if return_attention_scores else [y]
