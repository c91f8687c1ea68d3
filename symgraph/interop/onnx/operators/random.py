"""Random draws. They come from the graph's generator, so a node's own `seed` is refused."""

from __future__ import annotations

from symgraph.core.dtypes import FLOAT32, FLOAT64, INT64
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import Node, imports
from symgraph.interop.onnx.tensors import dtype_of
from symgraph.ops.primitives.elementwise import cast


@imports("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def draw(node: Node, model: SDVariable | None = None) -> SDVariable:
    shape, dtype = (
        (node.attribute("shape"), FLOAT32) if model is None else (model.shape, model.dtype)
    )
    dtype = dtype_of(code) if (code := node.attribute("dtype", None)) else dtype
    if node.kind.startswith("RandomNormal"):
        mean, scale = node.attribute("mean", 0.0), node.attribute("scale", 1.0)
        return node.sd.random.normal(mean, scale, shape, dtype)
    low, high = node.attribute("low", 0.0), node.attribute("high", 1.0)
    return node.sd.random.uniform(low, high, shape, dtype)


@imports("Bernoulli")
def bernoulli(node: Node, probabilities: SDVariable) -> SDVariable:
    code = node.attribute("dtype", None)
    draws = node.sd.random.bernoulli(probabilities)
    return cast(draws, dtype_of(code) if code else probabilities.dtype)


@imports("Multinomial")
def multinomial(node: Node, logits: SDVariable) -> SDVariable:
    sd, count = node.sd, node.attribute("sample_size", 1)
    limits = sd.cumsum(sd.nn.softmax(cast(logits, FLOAT64)), 1)[:, None, :-1]
    draws = sd.random.uniform(0.0, 1.0, (logits.shape[0], count, 1), FLOAT64)
    code = node.attribute("dtype", None)
    return sd.cast_to(cast(draws >= limits, INT64).sum(2), dtype_of(code) if code else "int32")
