"""Normalisation over the batch, a layer, an instance, groups or neighbouring channels."""

from typing import Any

from symgraph.core import edits, sizes
from symgraph.core.dtypes import FLOAT32
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.editing.batch_norm import follow_the_flag, stored_behind
from symgraph.interop.onnx.node import OnnxNode, imports
from symgraph.ops.composites.convolution import LocalResponseNormalization
from symgraph.ops.composites.normalization import BatchNorm, TrainingBatchNorm
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.views import along


def _affine(node: OnnxNode, gamma: SDVariable, beta: SDVariable | None) -> list[SDVariable | None]:
    """The gain and the bias, without those that only stand in for none.

    The operators demand a gain, so for a layer without one PyTorch writes a `Constant` node of
    ones. Left in, it would pass for a weight.
    """

    def kept(given: SDVariable | None, neutral: int) -> SDVariable | None:
        if given is None or given not in node.target.literals or (given.value != neutral).any():
            return given
        node.target.known(given)
        return None

    return [kept(gamma, 1), kept(beta, 0)]


def batch_normalization(
    node: OnnxNode,
    x: SDVariable,
    gamma: SDVariable,
    beta: SDVariable,
    mean: SDVariable,
    variance: SDVariable,
) -> list[SDVariable]:
    if x.ndim == 1:  # a batch with one channel
        y, *statistics = batch_normalization(node, x[:, None], gamma, beta, mean, variance)
        return [y.reshape(x.shape), *statistics]
    sd, epsilon = node.sd, node.attribute("epsilon", 1e-5)
    momentum = node.attribute("momentum", 0.9)
    axes = [1] if node.attribute("spatial", 1) else list(range(1, x.ndim))
    # Before opset 14, asking for the statistics is what selects training.
    wants_statistics = any(map(node.has_output, range(1, 5)))
    is_training = node.attribute("training_mode", 0) if node.opset >= 14 else wants_statistics
    gain, bias = _affine(node, gamma, beta)
    op = BatchNorm(x, mean, variance, gain, bias, epsilon=epsilon, axis=axes, momentum=momentum)
    if not is_training:
        return [op.outputVariable()]
    own_mean, own_variance = sd.math.moments(x, [a for a in range(x.ndim) if a not in axes])
    if all(stored_behind(given).array is not None for given in (mean, variance)):
        results = [op.outputVariable(), +mean, +variance]
        node.training_norms.append(results)
    else:  # the caller keeps the statistics, and feeds them
        results = [
            TrainingBatchNorm.of(x, gain, bias, epsilon=epsilon, axis=axes),
            mean * momentum + own_mean * (1 - momentum),
            variance * momentum + own_variance * (1 - momentum),
        ]
    return [*results, own_mean, own_variance]


imports("BatchNormalization")(batch_normalization)  # not as a decorator, since it calls itself


def switch_training_norms(graph: Graph, norms: list[list[SDVariable]]) -> None:
    """Make the statistics of batch norms in training mode state, which follows the run's flag.

    This waits for the whole model, which alone tells whether a statistic is also something else.
    """
    if not norms:
        return
    if not all(graph.has(y) for y, *_ in norms):
        raise UnsupportedOperationError(
            "a BatchNormalization in training mode cannot update its statistics inside a loop or "
            "a branch: export the model in inference mode"
        )
    ops: list[Any] = [y.op for y, *_ in norms]
    replacements = {}
    for (y, *running), updates in zip(norms, follow_the_flag(graph, ops), strict=True):
        with graph.scoped(f"{y.name}/"):
            for output, update in zip(running, updates, strict=True):
                latest = ByMode.of(update.output, update.arg())
                replacements[output] = cast(latest, output.dtype)
    edits.replace(graph, replacements)


@imports("LayerNormalization")
def layer_normalization(
    node: OnnxNode, x: SDVariable, gamma: SDVariable, beta: SDVariable | None = None
) -> list[SDVariable]:
    sd, epsilon = node.sd, node.attribute("epsilon", 1e-5)
    first = normalize_axis(node.attribute("axis", -1), x.ndim)
    axes = list(range(first, x.ndim))
    if all(given is None or given.shape == x.shape[first:] for given in (gamma, beta)):
        gain, bias = _affine(node, gamma, beta)
        y = sd.nn.layer_norm(x, gain, bias, epsilon=epsilon, axis=axes)
    else:
        y = sd.nn.layer_norm(x, epsilon=epsilon, axis=axes) * gamma
        y = y if beta is None else y + beta
    if not (node.has_output(1) or node.has_output(2)):
        return [y]
    mean, variance = sd.math.moments(x, axes, keepdims=True)
    return [y, cast(mean, FLOAT32), cast(sd.math.rsqrt(variance + epsilon), FLOAT32)]


@imports("InstanceNormalization", "GroupNormalization")
def group_normalization(
    node: OnnxNode, x: SDVariable, gamma: SDVariable, beta: SDVariable
) -> SDVariable:
    has_groups = node.kind == "GroupNormalization"
    groups = node.attribute("num_groups") if has_groups else x.shape[1]
    rows = x.reshape((x.shape[0], groups, x.shape[1] // groups * sizes.product(x.shape[2:])))
    y = node.sd.nn.layer_norm(rows, epsilon=node.attribute("epsilon", 1e-5))
    if not has_groups or node.opset >= 21:  # before, gamma and beta have one value a group
        y = y.reshape(x.shape)
    gain, bias = _affine(node, gamma, beta)
    y = y if gain is None else y * along(gain, 1, y.ndim)
    return (y if bias is None else y + along(bias, 1, y.ndim)).reshape(x.shape)


@imports("LpNormalization")
def lp_normalization(node: OnnxNode, x: SDVariable) -> SDVariable:
    function = node.sd.norm2 if node.choice("p", 2, 1) == 2 else node.sd.norm1
    norm = function(x, node.attribute("axis", -1), keepdims=True)
    return x / node.sd.where(norm.eq(0), 1, norm)


@imports("LRN")
def local_response_normalization(node: OnnxNode, x: SDVariable) -> SDVariable:
    size, bias = node.attribute("size"), node.attribute("bias", 1.0)
    alpha, beta = node.attribute("alpha", 1e-4) / size, node.attribute("beta", 0.75)
    return LocalResponseNormalization.of(x, 1, [(size - 1) // 2, size // 2], bias, alpha, beta)
