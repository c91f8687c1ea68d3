"""Single steps of recurrent cells, for callers that need each gate as well as the state."""

from collections.abc import Sequence

from symgraph.core.variable import SDVariable
from symgraph.ops.composites.activations import clip
from symgraph.ops.primitives.functions import Sigmoid, Tanh
from symgraph.ops.primitives.views import Concat, slice_axis


def lstm_gates(
    sums: Sequence[SDVariable],
    cell: SDVariable,
    peepholes: Sequence[SDVariable] | None,
    limit: float,
) -> list[SDVariable]:
    """The input gate, cell, forget gate, output gate, candidate, squashed cell and output.

    `sums` feed the input gate, the candidate, the forget gate and the output gate. A positive
    `limit` clips the cell.
    """
    entry, candidate, forget, release = sums
    if peepholes:
        entry, forget = entry + cell * peepholes[0], forget + cell * peepholes[1]
    entry, candidate, forget = Sigmoid.of(entry), Tanh.of(candidate), Sigmoid.of(forget)
    cell = candidate * entry + cell * forget
    cell = clip(cell, -limit, limit) if limit > 0 else cell
    release = Sigmoid.of(release + cell * peepholes[2] if peepholes else release)
    squashed = Tanh.of(cell)
    return [entry, cell, forget, release, candidate, squashed, squashed * release]


def gru_gates(
    x: SDVariable,
    hidden: SDVariable,
    gate_weights: SDVariable,
    weights: SDVariable,
    gate_bias: SDVariable,
    bias: SDVariable,
) -> list[SDVariable]:
    """The reset gate, update gate, candidate and output. The reset comes before the product."""
    gates, width = Sigmoid.of(Concat.of([x, hidden], 1) @ gate_weights + gate_bias), hidden.shape[1]
    reset, update = slice_axis(gates, 1, 0, width), slice_axis(gates, 1, width, width)
    candidate = Tanh.of(Concat.of([x, hidden * reset], 1) @ weights + bias)
    return [reset, update, candidate, update * hidden + (1 - update) * candidate]
