"""RNN, GRU and LSTM. ONNX lets a model choose every activation, so each has its own cell here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from symgraph.core.dtypes import INT64
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import Node, imports
from symgraph.interop.onnx.operators.activations import ACTIVATIONS
from symgraph.ops.control_flow import scan
from symgraph.ops.primitives.indexing import CheckLength
from symgraph.ops.primitives.sources import Arange

Activation = Callable[[SDVariable], SDVariable]
_DEFAULTS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_FUNCTIONS: dict[str, tuple[Any, dict[str, float]]] = {
    name.lower(): entry
    for name, entry in {
        **ACTIVATIONS,
        "Tanh": (lambda x: x.sd.math.tanh(x), {}),
        "Affine": (lambda x, alpha, beta: alpha * x + beta, {"alpha": 1.0, "beta": 0.0}),
        "ScaledTanh": (
            lambda x, alpha, beta: alpha * x.sd.math.tanh(beta * x),
            {"alpha": 1.0, "beta": 1.0},
        ),
    }.items()
}


def _activations(node: Node, directions: int) -> list[Activation]:
    """Each takes its alpha and beta from the front of the node's lists, if it has such a one."""
    given = {key: iter(node.attribute(f"activation_{key}", [])) for key in ("alpha", "beta")}

    def bound(name: str) -> Activation:
        if name.lower() not in _FUNCTIONS:
            raise UnsupportedOperationError(f"the activation {name!r} is not implemented")
        function, defaults = _FUNCTIONS[name.lower()]
        arguments = [next(given[key], default) for key, default in defaults.items()]
        return lambda x: function(x, *arguments)

    return [*map(bound, node.attribute("activations", _DEFAULTS[node.kind] * directions))]


@dataclass
class _Cell:
    """One direction. A step takes the input's share of the gates, and the states."""

    node: Node
    weights: SDVariable
    bias: SDVariable
    peepholes: SDVariable | None
    activations: Sequence[Activation]

    def gate(self, position: int, x: SDVariable) -> SDVariable:
        limit = self.node.attribute("clip", None)
        return self.activations[position](
            x if limit is None else x.sd.math.clip_by_value(x, -limit, limit)
        )

    def rnn(self, x: SDVariable, hidden: SDVariable) -> list[SDVariable]:
        return [self.gate(0, x + hidden @ self.weights + self.bias)]

    def gru(self, x: SDVariable, hidden: SDVariable) -> list[SDVariable]:
        width = 2 * hidden.shape[1]
        gates = x[:, :width] + hidden @ self.weights[:, :width] + self.bias[:width]
        update, reset = x.sd.split(self.gate(0, gates), 2, 1)
        weights, bias = self.weights[:, width:], self.bias[width:]
        if self.node.attribute("linear_before_reset", 0):
            carried = reset * (hidden @ weights + bias)
        else:
            carried = (reset * hidden) @ weights + bias
        return [(1 - update) * self.gate(1, x[:, width:] + carried) + update * hidden]

    def lstm(self, x: SDVariable, hidden: SDVariable, cell: SDVariable) -> list[SDVariable]:
        admit, emit, forget, new = x.sd.split(x + hidden @ self.weights + self.bias, 4, 1)
        peepholes = None if self.peepholes is None else x.sd.split(self.peepholes, 3)
        if peepholes:
            admit, forget = admit + peepholes[0] * cell, forget + peepholes[2] * cell
        admit = self.gate(0, admit)
        forget = 1 - admit if self.node.attribute("input_forget", 0) else self.gate(0, forget)
        cell = forget * cell + admit * self.gate(1, new)
        emit = self.gate(0, emit + peepholes[1] * cell if peepholes else emit)
        return [emit * self.activations[2](cell), cell]


def _step(cell: _Cell, count: int, values: list[SDVariable]) -> list[SDVariable]:
    states, (x, *is_within) = values[:count], values[count:]
    new = getattr(cell, cell.node.kind.lower())(x, *states)
    if not is_within:
        return [*new, new[0]]
    where = partial(x.sd.where, is_within[0])
    return [*map(where, new, states), where(new[0], 0)]


@imports("RNN", "GRU", "LSTM")
def recurrent(
    node: Node,
    x: SDVariable,
    weights: SDVariable,
    recurrent_weights: SDVariable,
    *_optional: object,
) -> list[SDVariable]:
    sd, bias, lengths, peepholes = node.sd, node.input(3), node.input(4), node.input(7)
    direction = node.choice("direction", "forward", "reverse", "bidirectional")
    reverses = [False, True] if direction == "bidirectional" else [direction == "reverse"]
    _, gate_width, width = recurrent_weights.shape
    if node.attribute("hidden_size", width) != width and isinstance(width, int):
        raise ModelError(f"hidden_size differs from the weights' {width}")
    is_batch_first = node.attribute("layout", 0)

    def swapped(value: SDVariable) -> SDVariable:
        return value.permute([1, 0, 2]) if is_batch_first else value

    x = swapped(x)
    length, batch, _ = x.shape
    initial = [
        sd.fill((len(reverses), batch, width), 0, x.dtype) if given is None else swapped(given)
        for given in map(node.input, (5, 6) if node.kind == "LSTM" else (5,))
    ]
    bias = sd.fill((len(reverses), 2 * gate_width), 0, x.dtype) if bias is None else bias
    masks = []
    if lengths is not None:
        lengths = CheckLength.of(lengths, length + 1, is_label=True)
        masks = [Arange.of(length, INT64, sd)[:, None, None] < lengths[:, None]]
        x = sd.where(masks[0], x, 0)  # padding may hold anything, and must reach no gradient
    activations, each = _activations(node, len(reverses)), len(_DEFAULTS[node.kind])
    results = []
    for index, reverse in enumerate(reverses):
        cell = _Cell(
            node,
            recurrent_weights[index].T,
            bias[index, gate_width:],
            None if peepholes is None else peepholes[index],
            activations[index * each : (index + 1) * each],
        )
        shares = x @ weights[index].T + bias[index, :gate_width]
        states = [state[index] for state in initial]
        step = partial(_step, cell, len(states))
        results.append(scan(sd.graph, step, states, [shares, *masks], length, reverse=reverse))
    *last, steps = zip(*results, strict=True)
    y = sd.stack(steps, 1)
    finals = [sd.stack(states) for states in last]
    if lengths is not None:  # as in onnxruntime, an empty sequence ends in zeros
        finals = [sd.where(lengths[:, None] > 0, final, 0) for final in finals]
    return [y.permute([2, 0, 1, 3]) if is_batch_first else y, *map(swapped, finals)]
