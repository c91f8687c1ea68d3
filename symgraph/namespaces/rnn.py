"""`sd.rnn`."""

from __future__ import annotations

from collections.abc import Callable

from symgraph.core.dtypes import as_dtype, floating, require_kind
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.control_flow import ControlFlowOps
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.activations import clip
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions.matrices import as_column, keep
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Sigmoid, Tanh
from symgraph.ops.primitives.indexing import CheckLength
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import Pad, broadcast_to, slice_axis

State = tuple[SDVariable, ...]
Step = Callable[[State, SDVariable], State]
"""The next state, from the last one and the projected input. Its first part is the output."""

_CELL, _SEQUENCE = ("batch", "features"), ("time", "batch", "features")


def _gates(x: SDVariable, count: int, units: Extent) -> list[SDVariable]:
    return [slice_axis(x, x.ndim - 1, index * units, units) for index in range(count)]


class Recurrent(Namespace):
    """Sequences are (time, batch, features), and states (batch, units), zeros unless given.

    Weights multiply from the right, with the gates side by side, so they are the transposes of
    PyTorch's. Past its entry in `lengths`, a sequence's outputs are zero and its state stands
    still. With `reverse`, each sequence is read from its own end, and outputs stay in input order.
    """

    def lstm_cell(
        self,
        x: Operand,
        hidden: Operand,
        cell: Operand,
        input_weights: Operand,
        recurrent_weights: Operand,
        bias: Operand | None = None,
        *,
        peepholes: Operand | None = None,
        cell_clip: float | None = None,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """The next `hidden, cell` of an LSTM.

            i, f, g, o = split(x @ input_weights + hidden @ recurrent_weights + bias)
            cell = sigmoid(f) * cell + sigmoid(i) * tanh(g)
            hidden = sigmoid(o) * tanh(cell)

        `peepholes`, of 3 * units, weigh the old cell into `i` and `f`, and the new one into `o`.
        `cell_clip` limits the size of the new cell.
        """
        step, units = self._lstm(recurrent_weights, peepholes, cell_clip)
        projected = self._project(self._input(x, _CELL), input_weights, bias, 4 * units)
        state = self._state(projected, units, hidden=hidden, cell=cell)
        return self._all_named(step(state, projected), name)

    def lstm_layer(
        self,
        x: Operand,
        input_weights: Operand,
        recurrent_weights: Operand,
        bias: Operand | None = None,
        *,
        hidden: Operand | None = None,
        cell: Operand | None = None,
        lengths: Operand | None = None,
        reverse: bool = False,
        peepholes: Operand | None = None,
        cell_clip: float | None = None,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """`lstm_cell` over time: every step's hidden state, then the last `hidden` and `cell`."""
        step, units = self._lstm(recurrent_weights, peepholes, cell_clip)
        x, running = self._sequence(x, lengths)
        projected = self._project(x, input_weights, bias, 4 * units)
        state = self._state(projected, units, hidden=hidden, cell=cell)
        return self._all_named(self._run(step, state, projected, running, reverse), name)

    def gru_cell(
        self,
        x: Operand,
        hidden: Operand,
        input_weights: Operand,
        recurrent_weights: Operand,
        bias: Operand | None = None,
        recurrent_bias: Operand | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The next hidden state of a gated recurrent unit.

        xr, xz, xn = split(x @ input_weights + bias)
        hr, hz, hn = split(hidden @ recurrent_weights + recurrent_bias)
        r, z = sigmoid(xr + hr), sigmoid(xz + hz)
        hidden = (1 - z) * tanh(xn + r * hn) + z * hidden
        """
        step, units = self._gru(recurrent_weights, recurrent_bias)
        projected = self._project(self._input(x, _CELL), input_weights, bias, 3 * units)
        return self._named(step(self._state(projected, units, hidden=hidden), projected)[0], name)

    def gru(
        self,
        x: Operand,
        input_weights: Operand,
        recurrent_weights: Operand,
        bias: Operand | None = None,
        recurrent_bias: Operand | None = None,
        *,
        hidden: Operand | None = None,
        lengths: Operand | None = None,
        reverse: bool = False,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """`gru_cell` over time: every step's hidden state, then the last one."""
        step, units = self._gru(recurrent_weights, recurrent_bias)
        x, running = self._sequence(x, lengths)
        projected = self._project(x, input_weights, bias, 3 * units)
        state = self._state(projected, units, hidden=hidden)
        return self._all_named(self._run(step, state, projected, running, reverse), name)

    def sru_cell(
        self,
        x: Operand,
        cell: Operand,
        weights: Operand,
        bias: Operand | None = None,
        *,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """The output and next cell of a simple recurrent unit, which has one unit a feature.

        g, f, r = split(x @ weights);  bf, br = split(bias)
        f, r = sigmoid(f + bf), sigmoid(r + br)
        cell = f * cell + (1 - f) * g
        output = r * tanh(cell) + (1 - r) * x
        """
        x = self._input(x, _CELL)
        step, projected, output = self._sru(x, weights, bias)
        [cell] = step(self._state(projected, x.shape[-1], cell=cell), projected)
        return self._all_named((output(cell), cell), name)

    def sru(
        self,
        x: Operand,
        weights: Operand,
        bias: Operand | None = None,
        *,
        cell: Operand | None = None,
        lengths: Operand | None = None,
        reverse: bool = False,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """`sru_cell` over time: every step's output, then the last cell."""
        x, running = self._sequence(x, lengths)
        step, projected, output = self._sru(x, weights, bias)
        state = self._state(projected, x.shape[-1], cell=cell)
        cells, last = self._run(step, state, projected, running, reverse)
        return self._all_named((output(cells), last), name)

    def _lstm(
        self, weights: Operand, peepholes: Operand | None, limit: float | None
    ) -> tuple[Step, Extent]:
        if limit is not None and not (isinstance(limit, int | float) and limit > 0):
            raise InvalidArgumentError(f"cell_clip must be a positive number, not {limit!r}")
        matrix, units = self._recurrent_weights(weights, 4)
        peeps = []
        if peepholes is not None:
            peeps = _gates(self._shaped(peepholes, (3 * units,), "peepholes"), 3, units)

        def step(state: State, projected: SDVariable) -> State:
            hidden, cell = state
            admit, forget, candidate, emit = _gates(projected + hidden @ matrix, 4, units)
            if peeps:
                admit, forget = admit + peeps[0] * cell, forget + peeps[1] * cell
            cell = Sigmoid.of(forget) * cell + Sigmoid.of(admit) * Tanh.of(candidate)
            if limit is not None:
                cell = clip(cell, -limit, limit)
            return Sigmoid.of(emit + peeps[2] * cell if peeps else emit) * Tanh.of(cell), cell

        return step, units

    def _gru(self, weights: Operand, bias: Operand | None) -> tuple[Step, Extent]:
        matrix, units = self._recurrent_weights(weights, 3)
        offset = None if bias is None else self._shaped(bias, (3 * units,), "recurrent_bias")

        def step(state: State, projected: SDVariable) -> State:
            [hidden] = state
            product = hidden @ matrix
            new = _gates(projected, 3, units)
            old = _gates(product if offset is None else product + offset, 3, units)
            reset, update = Sigmoid.of(new[0] + old[0]), Sigmoid.of(new[1] + old[1])
            return ((1 - update) * Tanh.of(new[2] + reset * old[2]) + update * hidden,)

        return step, units

    def _sru(
        self, x: SDVariable, weights: Operand, bias: Operand | None
    ) -> tuple[Step, SDVariable, Callable[[SDVariable], SDVariable]]:
        """The step, the projected input, and the output as a function of the cell."""
        units = x.shape[-1]
        projected = self._project(x, weights, None, 3 * units)
        if bias is not None:
            given = self._shaped(bias, (2 * units,), "bias")
            projected = projected + Pad.of(given, [units], [1], [3 * units])
        reset = Sigmoid.of(_gates(projected, 3, units)[2])

        def step(state: State, projected: SDVariable) -> State:
            candidate, forget = _gates(projected, 2, units)
            forget = Sigmoid.of(forget)
            return (forget * state[0] + (1 - forget) * candidate,)

        return step, projected, lambda cell: reset * Tanh.of(cell) + (1 - reset) * x

    def _shaped(self, operand: Operand, shape: Shape, role: str) -> SDVariable:
        return expect_shape(self._variable(operand), shape, role)

    def _input(self, operand: Operand, axes: tuple[str, ...], role: str = "x") -> SDVariable:
        variable = self._variable(operand)
        if variable.ndim != len(axes):
            raise ShapeError(f"{role} must have the axes ({', '.join(axes)})")
        return variable

    def _recurrent_weights(self, operand: Operand, gates: int) -> tuple[SDVariable, Extent]:
        weights = self._input(operand, ("units", f"{gates} * units"), "recurrent_weights")
        units = weights.shape[0]
        return expect_shape(weights, (units, gates * units), "recurrent_weights"), units

    def _project(
        self, x: SDVariable, weights: Operand, bias: Operand | None, width: Extent
    ) -> SDVariable:
        """The inputs' share of the gates, in one product for all steps."""
        matrix = self._shaped(weights, (x.shape[-1], width), "the input weights")
        product = cast(x, floating(x.dtype, matrix.dtype)) @ matrix
        return product if bias is None else product + self._shaped(bias, (width,), "bias")

    def _state(self, projected: SDVariable, units: Extent, **parts: Operand | None) -> State:
        shape = (projected.shape[-2], units)
        return tuple(
            broadcast_to(scalar_like(projected, 0), shape)
            if part is None
            else self._shaped(part, shape, role)
            for role, part in parts.items()
        )

    def _sequence(
        self, x: Operand, lengths: Operand | None
    ) -> tuple[SDVariable, SDVariable | None]:
        """The input, and a mask of the steps within `lengths`."""
        x = self._input(x, _SEQUENCE)
        if lengths is None:
            return x, None
        lengths = self._shaped(lengths, x.shape[1:2], "lengths")
        require_kind(lengths.dtype, "iu", "lengths")
        time = Arange.of(x.shape[0], as_dtype("int64"), self.graph.sd)
        running = as_column(as_column(time) < CheckLength.of(lengths, x.shape[0] + 1, True))
        return keep(running, x), running  # NaN in the padding would reach the gradients

    def _run(
        self,
        step: Step,
        state: State,
        projected: SDVariable,
        running: SDVariable | None,
        reverse: bool,
    ) -> State:
        """The outputs of all steps, then the last state."""

        def body(old: State, inputs: State) -> tuple[State, SDVariable]:
            new = step(old, inputs[0])
            if running is None:
                return new, new[0]
            held = tuple(Where.of(inputs[1], *pair) for pair in zip(new, old, strict=True))
            return held, keep(inputs[1], new[0])

        # A loop keeps its dtypes, so the state starts in those that a step promotes it to.
        with self.graph.scratch():
            row = broadcast_to(scalar_like(projected, 0), projected.shape[1:])
            dtype = floating(*(part.dtype for part in step(state, row)))
        start = tuple(cast(part, dtype) for part in state)
        sequences = (projected,) if running is None else (projected, running)
        last, outputs = ControlFlowOps(self.graph).scan(body, start, sequences, reverse=reverse)
        return outputs, *last
