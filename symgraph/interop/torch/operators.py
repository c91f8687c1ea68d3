"""The entries for the marks of `markers.py`, and for what PyTorch means otherwise than ONNX."""

from typing import Any

from symgraph.core import edits
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.variable import SDVariable, VariableType
from symgraph.editing.batch_norm import stored_behind
from symgraph.interop.onnx.node import OPERATORS, Entry, OnnxNode
from symgraph.ops.composites.normalization import BatchNorm, TrainingBatchNorm
from symgraph.ops.composites.recurrent import GRU, LSTM, SimpleRNN
from symgraph.ops.primitives.views import StopGradient
from symgraph.training.batch_normalization import checked_momentum, track_statistics

_LAYERS: dict[str, tuple[Any, dict[str, Any]]] = {
    "lstm": (LSTM, {"gates": "ifgo"}),
    "gru": (GRU, {"gates": "rzn", "resets_first": False}),
    "relu": (SimpleRNN, {"activations": ["relu"]}),
    "tanh": (SimpleRNN, {"activations": ["tanh"]}),
}


def _batch_norm(node: OnnxNode, x: SDVariable, *_: object) -> SDVariable:
    mean, variance, gamma, beta = map(node.input, range(1, 5))
    epsilon = float(node.attribute("epsilon"))
    if not node.attribute("training"):
        assert mean is not None and variance is not None
        return BatchNorm.of(x, mean, variance, gamma, beta, epsilon=epsilon, axis=1)
    op = TrainingBatchNorm(x, gamma, beta, epsilon=epsilon, axis=1)
    y = op.outputVariable()
    if mean is not None and variance is not None:
        moving = [stored_behind(mean), stored_behind(variance)]
        if any(statistic.array is None for statistic in moving):
            raise UnsupportedOperationError("its running statistics must be buffers of the module")
        edits.convert_stored(x.graph, moving, VariableType.STATE)
        momentum = checked_momentum(float(node.attribute("momentum")))
        track_statistics(op, moving, momentum, unbiased=True)
    return y


def _recurrent(node: OnnxNode, x: SDVariable, hidden: SDVariable, *rest: SDVariable) -> Any:
    kind, reverse = node.attribute("kind"), bool(node.attribute("reverse"))
    layer, options = _LAYERS[kind]
    cell, (weights, recurrent_weights, *biases) = (
        (rest[0], rest[1:]) if layer is LSTM else (None, rest)
    )
    op = layer(
        x,
        weights.T,
        recurrent_weights.T,
        *biases,
        hidden=hidden,
        cell=cell,
        reverse=reverse,
        **options,
    )
    return op.outputVariables()


def _dropout(
    node: OnnxNode, x: SDVariable, rate: SDVariable, mode: SDVariable | None = None
) -> Any:
    """Within attention, the exporter leaves out the mode, which to ONNX means not to drop."""
    return OPERATORS["Dropout"](
        node, x, rate, node.sd.constant(None, True) if mode is None else mode
    )


ENTRIES: dict[tuple[str, str], Entry] = {
    ("symgraph", "BatchNorm"): _batch_norm,
    ("symgraph", "Recurrent"): _recurrent,
    ("symgraph", "StopGradient"): lambda node, x: StopGradient.of(x),
    ("", "Dropout"): _dropout,
}
