"""Activations, normalisation, losses, attention and control flow."""

import torch
import torch.nn.functional as functional


def matrices(count):
    def make(rng, large):
        return [
            rng.standard_normal((512, 1024) if large else (8, 16), "float32") for _ in range(count)
        ]

    return make


def sequences(rng, large):
    return [
        rng.standard_normal((8, 4, 128, 32) if large else (1, 2, 8, 4), "float32") for _ in "qkv"
    ]


def recurrence(sd, rows):
    return sd.scan(lambda h, x: [sd.math.tanh(h + x)] * 2, rows[0], rows)[1]


def torch_recurrence(rows):
    states = [rows[0]]
    for row in rows:
        states.append(torch.tanh(states[-1] + row))
    return torch.stack(states[1:])


def loop(sd, x):
    return sd.while_loop((0, x), lambda i, v: i < 8, lambda i, v: (i + 1, sd.math.sin(v)))[1]


def torch_loop(x):
    for _ in range(8):
        x = torch.sin(x)
    return x


CASES = {
    "gelu": (lambda sd, x: sd.nn.gelu(x), functional.gelu, matrices(1)),
    "softmax": (lambda sd, x: sd.nn.softmax(x), lambda x: x.softmax(-1), matrices(1)),
    "layer_norm": (
        lambda sd, x: sd.nn.layer_norm(x),
        lambda x: functional.layer_norm(x, x.shape[1:]),
        matrices(1),
    ),
    "dropout": (
        lambda sd, x: sd.nn.dropout(x, 0.5, training=True),
        functional.dropout,
        matrices(1),
    ),
    "sigmoid_cross_entropy": (
        lambda sd, t, z: sd.loss.sigmoid_cross_entropy(t, z),
        lambda t, z: functional.binary_cross_entropy_with_logits(z, t),
        matrices(2),
    ),
    "huber_loss": (lambda sd, t, y: sd.loss.huber_loss(t, y), functional.huber_loss, matrices(2)),
    "attention": (
        lambda sd, *qkv: sd.nn.dot_product_attention(*qkv, causal=True),
        lambda *qkv: functional.scaled_dot_product_attention(*qkv, is_causal=True),
        sequences,
    ),
    "scan": (recurrence, torch_recurrence, matrices(1)),
    "while_loop": (loop, torch_loop, matrices(1)),
    "if_cond": (
        lambda sd, x: sd.if_cond(x[0, 0] > 0, lambda: sd.math.sin(x), lambda: x * x),
        lambda x: torch.sin(x) if x[0, 0] > 0 else x * x,
        matrices(1),
    ),
}
