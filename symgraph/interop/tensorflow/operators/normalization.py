"""Softmax and batch normalization."""

from collections.abc import Sequence

from symgraph.core.dtypes import FLOAT16, FLOAT32
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.node import TensorFlowNode, imports
from symgraph.ops.composites.fused_batch_norm import FusedBatchNorm
from symgraph.ops.composites.losses import SparseSoftmaxCrossEntropy


@imports("Softmax", "LogSoftmax")
def softmax(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    method = node.sd.nn.softmax if node.kind == "Softmax" else node.sd.nn.log_softmax
    return x if x.shape[-1] == 0 else method(x)


@imports("SoftmaxCrossEntropyWithLogits")
def cross_entropy(node: TensorFlowNode, logits: SDVariable, labels: SDVariable) -> list[SDVariable]:
    nn = node.sd.nn
    return [-(labels * nn.log_softmax(logits)).sum(-1), nn.softmax(logits) - labels]


@imports("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(
    node: TensorFlowNode, logits: SDVariable, labels: SDVariable
) -> list[SDVariable]:
    wanted = node.sd.one_hot(labels, logits.shape[1], dtype=logits.dtype)
    return [SparseSoftmaxCrossEntropy.of(labels, logits, 1, 0), node.sd.nn.softmax(logits) - wanted]


@imports("LRN")
def local_response(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    defaults = {"bias": 1.0, "alpha": 1.0, "beta": 0.5}
    numbers = {name: node.attribute(name, default) for name, default in defaults.items()}
    radius = node.attribute("depth_radius", 5)
    return node.sd.cnn.local_response_normalization(x, radius, data_format="NHWC", **numbers)


@imports(*FusedBatchNorm.tensorflowNames)
def fused_batch_norm(
    node: TensorFlowNode,
    x: SDVariable,
    scale: SDVariable,
    offset: SDVariable,
    mean: SDVariable,
    variance: SDVariable,
) -> Sequence[SDVariable]:
    layout = node.attribute("data_format", "NHWC").upper()
    if layout not in ("NHWC", "NCHW", "NDHWC", "NCDHW"):
        raise UnsupportedOperationError(f"data_format={layout!r} is not supported")
    is_training, dtype = node.attribute("is_training", True), node.attribute("T", x.dtype)
    factor = node.attribute("exponential_avg_factor", 1.0)
    y, *statistics = FusedBatchNorm(
        x,
        scale,
        offset,
        *(() if is_training else (mean, variance)),
        data_format=int(layout.startswith("NC")),
        is_training=int(is_training),
        epsilon=node.attribute("epsilon", 1e-4),
        dtype=dtype,
        statistics_dtype=FLOAT32 if dtype == FLOAT16 else None,
    ).outputVariables()
    if is_training and factor != 1:
        pairs = zip((mean, variance), statistics, strict=True)
        statistics = [(1 - factor) * given + factor * measured for given, measured in pairs]
    return [y, *statistics]
