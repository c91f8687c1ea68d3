"""Random draws. They come from the graph's generator, so a node's own `seed` is refused."""

from symgraph.core.dtypes import FLOAT32, FLOAT64, INT32, INT64
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import OnnxNode, imports
from symgraph.ops.primitives.elementwise import cast


@imports("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def draw(node: OnnxNode, model: SDVariable | None = None) -> SDVariable:
    shape = node.attribute("shape") if model is None else model.shape
    dtype = node.dtype("dtype", FLOAT32 if model is None else model.dtype)
    if node.kind.startswith("RandomNormal"):
        mean, scale = node.attribute("mean", 0.0), node.attribute("scale", 1.0)
        return node.sd.random.normal(mean, scale, shape, dtype)
    low, high = node.attribute("low", 0.0), node.attribute("high", 1.0)
    return node.sd.random.uniform(low, high, shape, dtype)


@imports("Bernoulli")
def bernoulli(node: OnnxNode, probabilities: SDVariable) -> SDVariable:
    draws = node.sd.random.bernoulli(probabilities)
    return cast(draws, node.dtype("dtype", probabilities.dtype))


@imports("Multinomial")
def multinomial(node: OnnxNode, logits: SDVariable) -> SDVariable:
    sd, count = node.sd, node.attribute("sample_size", 1)
    limits = sd.cumsum(sd.nn.softmax(cast(logits, FLOAT64)), 1)[:, None, :-1]
    draws = sd.random.uniform(0.0, 1.0, (logits.shape[0], count, 1), FLOAT64)
    return sd.cast_to(cast(draws >= limits, INT64).sum(2), node.dtype("dtype", INT32))
