"""`sd.rnn`."""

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

        `peepholes`, of 3 * units, weigh the old cell into `i` and `f`, and the new one into `o`.
        `cell_clip` limits the size of the new cell.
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
        """`lstm_cell` over time: every step's hidden state, then the last `hidden` and `cell`."""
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
        """`gru_cell` over time: every step's hidden state, then the last one."""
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

        `activation` is "tanh" or "relu". `hidden` is the first state, `lengths` has each
        sequence's number of steps, and `reverse` reads the steps from last to first.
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
        """`sru_cell` over time: every step's output, then the last cell."""
        op = SRU(x, weights, bias=bias, cell=cell, lengths=lengths, reverse=reverse)
        return op.join(self.graph, name)
