import numpy as np
from scipy.special import expit

import symgraph as sg
from tests.ops.record import Bad, BadData, Record, Sample


def lstm_cell(x, h, c, w, u, b=0, peepholes=None, cell_clip=np.inf):
    i, f, g, o = np.split(x @ w + h @ u + b, 4, -1)
    by_i, by_f, by_o = (0, 0, 0) if peepholes is None else np.split(peepholes, 3)
    c = np.clip(expit(f + by_f * c) * c + expit(i + by_i * c) * np.tanh(g), -cell_clip, cell_clip)
    return expit(o + by_o * c) * np.tanh(c), c


def gru_cell(x, h, w, u, b=0, recurrent_bias=0):
    (xr, xz, xn), (hr, hz, hn) = np.split(x @ w + b, 3, -1), np.split(h @ u + recurrent_bias, 3, -1)
    n = np.tanh(xn + expit(xr + hr) * hn)
    return n + expit(xz + hz) * (h - n)


def sru_cell(x, c, w, b):
    (g, f, r), (bf, br) = np.split(x @ w, 3, -1), np.split(b, 2)
    c = g + expit(f + bf) * (c - g)
    return x + expit(r + br) * (np.tanh(c) - x), c


def unrolled(step, x, states, lengths, reverse):
    """One sequence at a time. `step` gives the output, then the states."""
    states = [state.copy() for state in states]
    outputs = np.zeros((len(x), *states[0].shape), x.dtype)
    for row in range(x.shape[1]):
        for time in range(len(x) if lengths is None else lengths[row])[:: -1 if reverse else 1]:
            outputs[time, row], *new = step(x[time, row], *(state[row] for state in states))
            for state, value in zip(states, new, strict=True):
                state[row] = value
    return outputs, *states


def lstm_layer(x, w, u, b=0, h=None, c=None, lengths=None, peepholes=None, reverse=False):
    def step(x, h, c):
        h, c = lstm_cell(x, h, c, w, u, b, peepholes)
        return h, h, c

    zeros = np.zeros((x.shape[1], len(u)), x.dtype)
    return unrolled(step, x, [zeros, zeros] if h is None else [h, c], lengths, reverse)


def gru(x, w, u, b, recurrent_bias, h, lengths):
    return unrolled(lambda x, h: [gru_cell(x, h, w, u, b, recurrent_bias)] * 2, x, [h], lengths, 0)


def simple_rnn(x, w, u, b=0, h=None, lengths=None, reverse=False, activation="tanh"):
    function = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0)}[activation]
    h = np.zeros((x.shape[1], len(u)), x.dtype) if h is None else h
    return unrolled(lambda x, h: [function(x @ w + h @ u + b)] * 2, x, [h], lengths, reverse)


def sru(x, w, b, c, lengths, reverse):
    return unrolled(lambda x, c: sru_cell(x, c, w, b), x, [c], lengths, reverse)


def recurrent(name, reference, samples, bad=(), positional=9, keywords=()):
    def call(function, *inputs, **options):
        by_name = dict(zip(keywords, inputs[positional:], strict=False))
        return function(*inputs[:positional], **by_name, **options)

    dtypes = ("float64", "float32")
    return Record(f"sd.rnn.{name}", reference, samples, bad, dtypes, (-1, 1), call, roundings=16)


LSTM = (3, 2, 1), (1, 8), (2, 8), (8,)
SIMPLE = (3, 2, 1), (1, 2), (2, 2)
RECORDS = [
    Record(
        "expect_shape",
        lambda x, shape, role: x,
        [Sample((2, 3), shape=(2, 3), role="x")],
        [Bad(sg.ShapeError, (1, 3), shape=(2, 3), role="x")],
    ),
    recurrent(
        "lstm_cell",
        lstm_cell,
        [Sample((2, 1), (2, 2), (2, 2), (1, 8), (2, 8), (8,), (6,), cell_clip=0.3)],
        [Bad(sg.ShapeError, (2, 1), (2, 2), (2, 2), (1, 9), (2, 9))],
        6,
        ["peepholes"],
    ),
    recurrent(
        "lstm_layer",
        lstm_layer,
        [Sample(*LSTM), Sample(*LSTM, (2, 2), (2, 2), [3, 1], (6,), reverse=True)],
        [
            Bad(sg.ShapeError, (3, 1), (1, 8), (2, 8)),
            Bad(sg.InvalidArgumentError, *LSTM, cell_clip=0),
            BadData(sg.OutOfRangeError, *LSTM, (2, 2), (2, 2), [4, 1]),
        ],
        4,
        ["hidden", "cell", "lengths", "peepholes"],
    ),
    recurrent("gru_cell", gru_cell, [Sample((2, 1), (2, 2), (1, 6), (2, 6), (6,), (6,))]),
    recurrent(
        "gru",
        gru,
        [Sample((3, 2, 1), (1, 6), (2, 6), (6,), (6,), (2, 2), [0, 2])],
        positional=5,
        keywords=["hidden", "lengths"],
    ),
    recurrent(
        "simple_rnn",
        simple_rnn,
        [Sample(*SIMPLE), Sample(*SIMPLE, (2,), (2, 2), [1, 3], reverse=True, activation="relu")],
        [
            Bad(sg.InvalidArgumentError, *SIMPLE, activation="elu"),
            Bad(sg.ShapeError, *SIMPLE, (1,)),
            Bad(sg.ShapeError, *SIMPLE[:2], ()),
        ],
        4,
        ["hidden", "lengths"],
    ),
    recurrent("sru_cell", sru_cell, [Sample((3, 2), (3, 2), (2, 6), (4,))]),
    recurrent(
        "sru",
        sru,
        [Sample((3, 2, 2), (2, 6), (4,), (2, 2), [2, 3], reverse=True)],
        positional=3,
        keywords=["cell", "lengths"],
    ),
]
