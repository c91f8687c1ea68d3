"""sd.linalg and sd.rnn, beside PyTorch."""

import numpy as np
import torch


def normal(rng, *shape, scale=1.0):
    return (scale * rng.normal(size=shape)).astype("float32")


def square(rng, large):
    """Positive definite, with a determinant that float32 can hold."""
    size = 384 if large else 8
    noise = normal(rng, size, size, scale=0.1 / size**0.5)
    return [np.eye(size, dtype="float32") + noise + noise.T]


def system(rng, large):
    [matrix] = square(rng, large)
    return [matrix, normal(rng, len(matrix), len(matrix) // 4)]


def tall(rng, large):
    return [normal(rng, 512, 128) if large else normal(rng, 12, 4)]


def regression(rng, large):
    [matrix] = tall(rng, large)
    return [matrix, normal(rng, len(matrix), 4)]


def vectors(rng, large):
    return [normal(rng, 200_000 if large else 8, 3) for _ in range(2)]


def sequence(gates, *, recurrent=True):
    def make(rng, large):
        time, batch, units = (64, 64, 128) if large else (10, 4, 16)
        weights = [normal(rng, units, gates * units, scale=0.05) for _ in range(1 + recurrent)]
        return [normal(rng, time, batch, units), *weights]

    return make


def torch_layer(layer, x, weights, state):
    # No biases, one layer, no dropout, training, one direction, time first.
    return layer(x, state, [w.T for w in weights], False, 1, 0.0, True, False, False)[0]


def torch_lstm(x, *weights):
    return torch_layer(torch.lstm, x, weights, [torch.zeros(1, *x.shape[1:])] * 2)


def torch_gru(x, *weights):
    return torch_layer(torch.gru, x, weights, torch.zeros(1, *x.shape[1:]))


def torch_sru(x, weights):
    candidates, forget, reset = (x @ weights).chunk(3, -1)
    reset, cells = reset.sigmoid(), [0]
    for candidate, kept in zip(candidates, forget.sigmoid(), strict=True):
        cells.append(kept * cells[-1] + (1 - kept) * candidate)
    return reset * torch.stack(cells[1:]).tanh() + (1 - reset) * x


CASES = {
    "cholesky": (lambda sd, x: sd.linalg.cholesky(x), torch.linalg.cholesky, square),
    "determinant": (lambda sd, x: sd.linalg.matrix_determinant(x), torch.linalg.det, square),
    "logdet": (lambda sd, x: sd.linalg.logdet(x), torch.logdet, square),
    "inverse": (lambda sd, x: sd.linalg.matrix_inverse(x), torch.linalg.inv, square),
    "lu": (lambda sd, x: sd.linalg.lu(x)[2], lambda x: torch.linalg.lu(x)[2], square),
    "qr": (lambda sd, x: sd.linalg.qr(x)[1], lambda x: torch.linalg.qr(x)[1], tall),
    "svd": (
        lambda sd, x: sd.linalg.svd(x)[1],
        lambda x: torch.linalg.svd(x, full_matrices=False)[1],
        tall,
    ),
    "solve": (lambda sd, a, b: sd.linalg.solve(a, b), torch.linalg.solve, system),
    "triangular_solve": (
        lambda sd, a, b: sd.linalg.triangular_solve(a, b),
        lambda a, b: torch.linalg.solve_triangular(a, b, upper=False),
        system,
    ),
    "lstsq": (
        lambda sd, a, b: sd.linalg.lstsq(a, b),
        lambda a, b: torch.linalg.lstsq(a, b)[0],
        regression,
    ),
    "triu": (lambda sd, x: sd.linalg.triu(x), torch.triu, square),
    "trace": (lambda sd, x: sd.linalg.trace(x), torch.trace, square),
    "cross": (lambda sd, a, b: sd.linalg.cross(a, b), torch.linalg.cross, vectors),
    "lstm": (lambda sd, *inputs: sd.rnn.lstm_layer(*inputs)[0], torch_lstm, sequence(4)),
    "gru": (lambda sd, *inputs: sd.rnn.gru(*inputs)[0], torch_gru, sequence(3)),
    "sru": (lambda sd, *inputs: sd.rnn.sru(*inputs)[0], torch_sru, sequence(3, recurrent=False)),
}
