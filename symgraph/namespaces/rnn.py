"""`sd.rnn`."""

from __future__ import annotations

from symgraph.core.errors import InvalidArgumentError
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.recurrent import GRU, LSTM, SRU, SimpleRNN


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

        Parameters
        ----------
        x : variable or array
            `(batch, features)`.
        hidden, cell : variable or array
            The state, `(batch, units)` each.
        input_weights, recurrent_weights : variable or array
            `(features, 4 * units)` and `(units, 4 * units)`, the transposes of PyTorch's. The gates
            lie side by side: input, forget, candidate, output.
        bias : variable or array, optional
            `(4 * units,)`. Nothing else is added to the forget gate.
        peepholes : variable or array, optional
            `(3 * units,)`. They weigh the old cell into the input and forget gates, and the new one
            into the output gate.
        cell_clip : float, optional
            Clips each new cell to `[-cell_clip, cell_clip]`.
        """
        inputs = x, input_weights, recurrent_weights, bias, None, peepholes, hidden, cell
        op = LSTM(*inputs, is_cell=True, cell_clip=cell_clip)
        return self._all_named(op.join(self.graph)[1:], name)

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
        """`lstm_cell` over time: every step's hidden state, then the last `hidden` and `cell`.

        Parameters
        ----------
        x : variable or array
            `(time, batch, features)`.
        input_weights, recurrent_weights : variable or array
            `(features, 4 * units)` and `(units, 4 * units)`, the transposes of PyTorch's. The gates
            lie side by side: input, forget, candidate, output.
        bias : variable or array, optional
            `(4 * units,)`. Nothing else is added to the forget gate.
        hidden, cell : variable or array, optional
            The first state, `(batch, units)` each; zeros by default.
        lengths : variable or array, optional
            `(batch,)` integers. Past its length, a sequence's outputs are zero and its state stands
            still.
        reverse : bool
            Whether each sequence is read backwards from its own end. Outputs stay in input order.
        peepholes : variable or array, optional
            `(3 * units,)`. They weigh the old cell into the input and forget gates, and the new one
            into the output gate.
        cell_clip : float, optional
            Clips each new cell to `[-cell_clip, cell_clip]`.

        Returns
        -------
        outputs : SDVariable
            `(time, batch, units)`.
        hidden, cell : SDVariable
            `(batch, units)` each.

        Examples
        --------
        >>> x = np.ones((7, 2, 3))
        >>> outputs, hidden, cell = sd.rnn.lstm_layer(x, np.ones((3, 20)), np.ones((5, 20)))
        >>> outputs.shape, hidden.shape
        ((7, 2, 5), (2, 5))
        """
        inputs = x, input_weights, recurrent_weights, bias, None, peepholes, hidden, cell, lengths
        return LSTM(*inputs, reverse=reverse, cell_clip=cell_clip).join(self.graph, name)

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

        Parameters
        ----------
        x : variable or array
            `(batch, features)`.
        hidden : variable or array
            The state, `(batch, units)`.
        input_weights, recurrent_weights : variable or array
            `(features, 3 * units)` and `(units, 3 * units)`, the transposes of PyTorch's. The gates
            lie side by side: reset, update, new state.
        bias, recurrent_bias : variable or array, optional
            `(3 * units,)` each.
        """
        inputs = x, input_weights, recurrent_weights, bias, recurrent_bias
        return self._add(GRU(*inputs, hidden=hidden, is_cell=True), name)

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
        """`gru_cell` over time: every step's hidden state, then the last one.

        Parameters
        ----------
        x : variable or array
            `(time, batch, features)`.
        input_weights, recurrent_weights : variable or array
            `(features, 3 * units)` and `(units, 3 * units)`, the transposes of PyTorch's. The gates
            lie side by side: reset, update, new state.
        bias, recurrent_bias : variable or array, optional
            `(3 * units,)` each.
        hidden : variable or array, optional
            The first state, `(batch, units)`; zeros by default.
        lengths : variable or array, optional
            `(batch,)` integers. Past its length, a sequence's outputs are zero and its state stands
            still.
        reverse : bool
            Whether each sequence is read backwards from its own end. Outputs stay in input order.

        Returns
        -------
        outputs : SDVariable
            `(time, batch, units)`.
        hidden : SDVariable
            `(batch, units)`.

        Examples
        --------
        >>> outputs, hidden = sd.rnn.gru(np.ones((7, 2, 3)), np.ones((3, 15)), np.ones((5, 15)))
        >>> outputs.shape, hidden.shape
        ((7, 2, 5), (2, 5))
        """
        inputs = x, input_weights, recurrent_weights, bias, recurrent_bias
        return GRU(*inputs, hidden=hidden, lengths=lengths, reverse=reverse).join(self.graph, name)

    def simple_rnn(
        self,
        x: Operand,
        input_weights: Operand,
        recurrent_weights: Operand,
        bias: Operand | None = None,
        *,
        hidden: Operand | None = None,
        lengths: Operand | None = None,
        reverse: bool = False,
        activation: str = "tanh",
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """Every step's hidden state, then the last one, of a layer without gates.

            hidden = activation(x @ input_weights + hidden @ recurrent_weights + bias)

        Parameters
        ----------
        x : variable or array
            `(time, batch, features)`.
        input_weights, recurrent_weights : variable or array
            `(features, units)` and `(units, units)`, the transposes of PyTorch's.
        bias : variable or array, optional
            `(units,)`.
        hidden : variable or array, optional
            The first state, `(batch, units)`; zeros by default.
        lengths : variable or array, optional
            `(batch,)` integers. Past its length, a sequence's outputs are zero and its state stands
            still.
        reverse : bool
            Whether each sequence is read backwards from its own end. Outputs stay in input order.
        activation : str
            "tanh" or "relu".

        Returns
        -------
        outputs : SDVariable
            `(time, batch, units)`.
        hidden : SDVariable
            `(batch, units)`.

        Examples
        --------
        >>> x, one = np.ones((3, 1, 1)), np.ones((1, 1))
        >>> outputs, hidden = sd.rnn.simple_rnn(x, one, one, lengths=[2], activation="relu")
        >>> outputs.eval().ravel().tolist(), hidden.eval().tolist()
        ([1.0, 2.0, 0.0], [[2.0]])
        """
        if activation not in ("tanh", "relu"):
            raise InvalidArgumentError(f"activation must be 'tanh' or 'relu', not {activation!r}")
        inputs = x, input_weights, recurrent_weights, bias, None, None, hidden, None, lengths
        return SimpleRNN(*inputs, reverse=reverse, activations=[activation]).join(self.graph, name)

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

        Parameters
        ----------
        x, cell : variable or array
            The input and the state, `(batch, features)` each.
        weights : variable or array
            `(features, 3 * features)`: the candidate, the forget gate and the reset gate.
        bias : variable or array, optional
            `(2 * features,)`, for the two gates.
        """
        return SRU(x, weights, bias=bias, cell=cell, is_cell=True).join(self.graph, name)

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
        """`sru_cell` over time: every step's output, then the last cell.

        Parameters
        ----------
        x : variable or array
            `(time, batch, features)`, which is also the shape of the outputs.
        weights : variable or array
            `(features, 3 * features)`: the candidate, the forget gate and the reset gate.
        bias : variable or array, optional
            `(2 * features,)`, for the two gates.
        cell : variable or array, optional
            The first state, `(batch, features)`; zeros by default.
        lengths : variable or array, optional
            `(batch,)` integers. Past its length, a sequence's outputs are zero and its state stands
            still.
        reverse : bool
            Whether each sequence is read backwards from its own end. Outputs stay in input order.
        """
        op = SRU(x, weights, bias=bias, cell=cell, lengths=lengths, reverse=reverse)
        return op.join(self.graph, name)
