"""RNN, GRU and LSTM. ONNX stacks the directions, transposes the weights and reorders the gates."""

from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import OnnxNode, imports
from symgraph.ops.composites.activations import NAMED_ACTIVATIONS
from symgraph.ops.composites.recurrent import GRU, LSTM, SimpleRNN

_LAYERS = {"RNN": (SimpleRNN, "h"), "GRU": (GRU, "zrn"), "LSTM": (LSTM, "iofg")}
_NAMES = {name.replace("_", ""): name for name in NAMED_ACTIVATIONS}


def _activations(node: OnnxNode, usual: tuple[str, ...]) -> list[tuple[str, list[float]]]:
    """Each takes its alpha and beta from the front of the node's lists, if it has such a one."""
    given = {key: iter(node.attribute(f"activation_{key}", [])) for key in ("alpha", "beta")}
    found = []
    for spelling in node.attribute("activations", usual):
        if (name := _NAMES.get(spelling.lower())) is None:
            raise UnsupportedOperationError(f"the activation {spelling!r} is not implemented")
        defaults = NAMED_ACTIVATIONS[name][1]
        found.append((name, [next(given[key], default) for key, default in defaults.items()]))
    if len(found) < len(usual):
        raise ModelError(f"needs {len(usual)} activations, not {len(found)}")
    return found


@imports(*_LAYERS)
def recurrent(
    node: OnnxNode, x: SDVariable, weights: SDVariable, recurrent_weights: SDVariable, *_: object
) -> list[SDVariable]:
    sd, (bias, lengths, hidden, cell, peepholes) = node.sd, map(node.input, range(3, 8))
    direction = node.choice("direction", "forward", "reverse", "bidirectional")
    reverses = [False, True] if direction == "bidirectional" else [direction == "reverse"]
    (layer, gates), (width, units) = _LAYERS[node.kind], recurrent_weights.shape[1:]
    if node.attribute("hidden_size", units) != units and isinstance(units, int):
        raise ModelError(f"hidden_size differs from the weights' {units}")
    is_batch_first, each = node.attribute("layout", 0), len(layer.usual_activations)

    def swapped(value: SDVariable) -> SDVariable:
        return value.permute([1, 0, 2]) if is_batch_first else value

    x, results = swapped(x), []
    activations = _activations(node, layer.usual_activations * len(reverses))
    for index, reverse in enumerate(reverses):
        own = activations[index * each : (index + 1) * each]
        op = layer(
            x,
            weights[index].T,
            recurrent_weights[index].T,
            *(() if bias is None else (bias[index, :width], bias[index, width:])),
            peepholes=None if peepholes is None else peepholes[index],
            hidden=None if hidden is None else swapped(hidden)[index],
            cell=None if cell is None else swapped(cell)[index],
            lengths=lengths,
            reverse=reverse,
            gates=gates,
            activations=[name for name, _ in own],
            parameters=[number for _, numbers in own for number in numbers],
            gate_clip=node.attribute("clip", None),
            couples_gates=bool(node.attribute("input_forget", 0)),
            resets_first=layer is GRU and not node.attribute("linear_before_reset", 0),
        )
        results.append(op.outputVariables())
    steps, *last = zip(*results, strict=True)
    y, finals = sd.stack(steps, 1), [sd.stack(states) for states in last]
    if lengths is not None:  # as in onnxruntime, an empty sequence ends in zeros
        finals = [sd.where(lengths[:, None] > 0, final, 0) for final in finals]
    return [y.permute([2, 0, 1, 3]) if is_batch_first else y, *map(swapped, finals)]
