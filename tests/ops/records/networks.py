import numpy as np
from scipy import special

import symgraph as sg
from tests.ops.record import Bad, BadData, Drawn, Edge, Record, Sample, same_dtype


def record(name, reference, samples, bad=(), **fields):
    return Record(name, reference, samples, bad, result_dtype=same_dtype, **fields)


def activation(name, reference, *extra):
    samples = [Sample((3, 5)), *extra, Edge([0.0, 1.0, -1.0, 3.0, -3.0, 6.0, np.inf, np.nan])]
    return record(name, reference, samples, domain=(-7, 7))


def tanh_gelu(x):
    return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2


def gelu(x, approximate=False):
    return tanh_gelu(x) if approximate else x * special.ndtr(x)


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x))


def channels(vector, x, axis):
    return np.reshape(vector, (-1,) + (1,) * (x.ndim - 1 - axis % x.ndim))


def layer_norm(x, gamma=1, beta=0, axis=-1, epsilon=1e-5):
    spread = np.sqrt(x.var(axis, keepdims=True) + epsilon)
    return (x - x.mean(axis, keepdims=True)) / spread * gamma + beta


def attention(queries, keys, values, mask=True, causal=False, scale=None):
    scores = np.einsum("...qf,...kf->...qk", queries, keys) * (scale or keys.shape[-1] ** -0.5)
    powers = np.exp(scores) * mask
    powers = np.tril(powers) if causal else powers
    return np.nan_to_num(powers / powers.sum(-1, keepdims=True)) @ values


def multi_head(q, k, v, for_q, for_k, for_v, output, mask=True, *, heads, **options):
    parts = (np.split(x, heads, -1) for x in (q @ for_q, k @ for_k, v @ for_v))
    results = [attention(*head, mask, **options) for head in zip(*parts, strict=True)]
    return np.concatenate(results, -1) @ output


def pad(x, widths, mode="constant", value=0):
    return np.pad(x, widths, mode, **({"constant_values": value} if value else {}))


MASK = [[[True, False, True], [False, False, False]]]
SEQUENCES = (2, 2, 2), (2, 3, 2), (2, 3, 1)
PROJECTIONS = (2, 4), (2, 4), (1, 2), (2, 3)

RECORDS = [
    activation("sd.nn.gelu", gelu, Sample((3,), approximate=True)),
    activation("tanh_gelu", tanh_gelu),
    activation("sd.nn.swish", lambda x: x * special.expit(x)),
    activation("sd.nn.elu", elu, Sample((4,), alpha=0.5)),
    activation("sd.nn.selu", lambda x: 1.05070098735548049 * elu(x, 1.67326324235437728)),
    activation(
        "sd.nn.leaky_relu",
        lambda x, alpha=0.01: np.where(x < 0, alpha * x, x),
        Sample((4,), alpha=2),
    ),
    activation("sd.nn.relu6", lambda x: np.clip(x, 0, 6)),
    activation("sd.nn.hard_tanh", lambda x: np.clip(x, -1, 1)),
    activation("sd.nn.hard_sigmoid", lambda x: np.interp(x, [-3, 3], [0, 1])),
    activation("sd.nn.log_sigmoid", special.log_expit),
    activation("sd.nn.softsign", lambda x: np.sign(x) / (1 + 1 / abs(x))),
    record(
        "sd.nn.prelu",
        lambda x, alpha, axis=-1: np.where(x < 0, channels(alpha, x, axis) * x, x),
        [Sample((2, 3), (3,)), Sample((2, 3), (2,), axis=0), Sample((3,), ())],
        [Bad(sg.ShapeError, (3, 1), (3,))],
    ),
    record(
        "sd.nn.c_relu",
        lambda x, axis=-1: np.concatenate([x, -x], axis).clip(0),
        [Sample((2, 3)), Sample((2, 3), axis=0)],
    ),
    record(
        "sd.nn.bias_add",
        lambda x, bias, axis=-1: x + channels(bias, x, axis),
        [Sample((2, 3), (3,)), Sample((2, 3, 2), (3,), axis=1)],
        [Bad(sg.ShapeError, (3, 1), (3,)), Bad(sg.ShapeError, (3, 3), (3, 1))],
    ),
    record(
        "sd.nn.linear",
        lambda x, w, b=0: x @ w + b,
        [Sample((2, 3), (3, 2), (2,)), Sample((3,), (3, 2))],
    ),
    record("sd.nn.relu_layer", lambda x, w, b: (x @ w + b).clip(0), [Sample((2, 3), (3, 4), (4,))]),
    record(
        "sd.nn.layer_norm",
        layer_norm,
        [
            Sample((2, 5), (5,), (5,)),
            Sample((2, 2, 3), (2, 3), axis=(1, 2)),
            Sample((4, 2), axis=0, epsilon=0.1),
        ],
        [Bad(sg.ShapeError, (2, 3), (2,))],
    ),
    record(
        "sd.nn.dot_product_attention",
        attention,
        [Sample(*SEQUENCES, MASK), Sample((3, 2), (3, 2), (3, 2), causal=True, scale=0.3)],
        [
            Bad(sg.ShapeError, (2, 2), (3, 2), (2, 2)),
            Bad(sg.ShapeError, *SEQUENCES, MASK[0]),
            Bad(sg.DataTypeError, *SEQUENCES, (2, 2, 3)),
        ],
    ),
    record(
        "sd.nn.multi_head_dot_product_attention",
        multi_head,
        [Sample(*SEQUENCES, *PROJECTIONS, MASK, heads=2, causal=True)],
        [Bad(sg.ShapeError, *SEQUENCES, *PROJECTIONS, heads=3)],
        domain=(-1, 1),
    ),
    record(
        "sd.nn.pad",
        pad,
        [
            Sample((2, 3), widths=[(1, 0), (2, 1)], value=1.5),
            *(
                Sample((1, 3), widths=[(1, 0), (2, 7)], mode=mode)
                for mode in ("reflect", "symmetric", "edge")
            ),
            Sample((2,), widths=1),
        ],
        [
            Bad(sg.InvalidArgumentError, (2,), widths=-1),
            Bad(sg.InvalidArgumentError, (2,), widths=1, mode="wrap"),
            Bad(sg.ShapeError, (2,), widths=[(1, 1), (1, 1)]),
            Bad(sg.ShapeError, (0,), widths=1, mode="edge"),
        ],
    ),
    record(
        "sd.math.embedding_lookup",
        lambda table, indices: table[indices],
        [Sample((4, 2), Drawn((2, 3), (0, 3), "int32"))],
        [BadData(sg.OutOfRangeError, (4, 2), [-1]), BadData(sg.OutOfRangeError, (4, 2), [4])],
    ),
]
