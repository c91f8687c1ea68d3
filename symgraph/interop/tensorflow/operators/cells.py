"""The recurrent cells that TensorFlow fuses into one op. Each also gives its gates."""

from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.node import TensorFlowNode, imports
from symgraph.ops import control_flow
from symgraph.ops.expressions.cells import gru_gates, lstm_gates
from symgraph.ops.primitives.bounds import checked, provided


@imports("GRUBlockCell")
def gru_cell(node: TensorFlowNode, *inputs: SDVariable) -> list[SDVariable]:
    return gru_gates(*inputs)


@imports("LSTMBlockCell")
def lstm_cell(
    node: TensorFlowNode, x: SDVariable, cell: SDVariable, hidden: SDVariable, *stored: SDVariable
) -> list[SDVariable]:
    weights, *peepholes, bias = stored
    is_newer = node.kind == "BlockLSTMV2"
    sums = node.sd.split(node.sd.concat([x, hidden], 1) @ weights + bias, 4, 1)
    entry, candidate, forget, release = (sums[i] for i in ((0, 2, 1, 3) if is_newer else range(4)))
    return lstm_gates(
        [entry, candidate, forget + node.attribute("forget_bias", float(not is_newer)), release],
        cell,
        peepholes if node.attribute("use_peephole", False) else None,
        node.attribute("cell_clip", 0.0 if is_newer else 3.0),
    )


@imports("BlockLSTM", "BlockLSTMV2")
def lstm(
    node: TensorFlowNode, length: SDVariable, x: SDVariable, *inputs: SDVariable
) -> list[SDVariable]:
    """Every result is 0 from the step `length` on."""

    def step(values: list[SDVariable]) -> list[SDVariable]:
        results = lstm_cell(node, values[2], values[0], values[1], *inputs[2:])
        return [results[1], results[-1], *results]

    sd, count = node.sd, x.shape[0]
    fits = checked((length >= 0) & (length <= count), "seq_len_max is outside the sequence")
    is_reached = (sd.range(count) < provided(length, fits))[:, None, None]
    stacked = control_flow.scan(sd.graph, step, inputs[:2], [x], count)[2:]
    return [sd.where(is_reached, result, 0) for result in stacked]
