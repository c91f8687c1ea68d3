import numpy as np

import symgraph as sg
from symgraph.ops.primitives.windows import Slide
from tests.ops.record import Bad, Record, Sample


def first(x, data_format):
    return x if data_format[1] == "C" else np.moveaxis(x, -1, 1)


def restored(y, data_format):
    return y if data_format[1] == "C" else np.moveaxis(y, 1, -1)


def taps(spatial, kernel, stride, dilation, padding):
    """The output's spatial shape, and each (output, kernel, input) position inside the image."""
    rank = len(spatial)
    spatial, kernel, stride, dilation = np.broadcast_arrays(spatial, kernel, stride, dilation)
    reach = (kernel - 1) * dilation + 1
    if padding == "same":
        total = np.maximum((-(-spatial // stride) - 1) * stride + reach - spatial, 0)
        before = total // 2
    else:
        pairs = np.broadcast_to(0 if padding == "valid" else padding, (rank, 2))
        before, total = pairs[:, 0], pairs.sum(1)
    shape = tuple((spatial + total - reach) // stride + 1)
    places = (
        (o, k, o * stride + k * dilation - before)
        for o in np.ndindex(shape)
        for k in np.ndindex(*kernel)
    )
    return shape, [(o, k, tuple(i)) for o, k, i in places if (i >= 0).all() and (i < spatial).all()]


def dense(w, groups):
    """Grouped weights as ordinary ones, with zeros between the groups."""
    *kernel, narrow, wide = w.shape
    same_group = np.arange(narrow * groups)[:, None] // narrow == np.arange(wide) // (
        wide // groups
    )
    return np.tile(w, (*[1] * len(kernel), groups, 1)) * same_group


def convolve(x, w, bias=None, stride=1, padding="valid", dilation=1, groups=1, data_format="NC"):
    x, w = first(x, data_format), dense(w, groups)
    shape, places = taps(x.shape[2:], w.shape[:-2], stride, dilation, padding)
    y = np.zeros((len(x), w.shape[-1], *shape), x.dtype)
    for output, tap, source in places:
        y[..., *output] += x[..., *source] @ w[tap]
    return restored(y if bias is None else (y.T + bias[:, None]).T, data_format)


def deconvolve(x, w, stride=1, padding=0, output_padding=0, groups=1, data_format="NC"):
    x, w = first(x, data_format), dense(w, groups)
    given = np.array(x.shape[2:])
    spatial = (
        given * stride
        if padding == "same"
        else (given - 1) * stride + w.shape[:-2] - 2 * padding + output_padding
    )
    y = np.zeros((len(x), w.shape[-2], *spatial), x.dtype)
    for source, tap, output in taps(spatial, w.shape[:-2], stride, 1, padding)[1]:
        y[..., *output] += x[..., *source] @ w[tap].T
    return restored(y, data_format)


def pool(combine):
    def reference(x, kernel, stride=None, padding="valid", count_padding=False, data_format="NC"):
        x = first(x, data_format)
        shape, places = taps(x.shape[2:], kernel, stride or kernel, 1, padding)
        y = np.zeros((*x.shape[:2], *shape), x.dtype)
        for output in np.ndindex(shape):
            window = [x[..., *source] for at, _, source in places if at == output]
            y[..., *output] = (
                np.sum(window, 0) / kernel ** len(shape) if count_padding else combine(window, 0)
            )
        return restored(y, data_format)

    return reference


def pairs(x, slides, channels_first):
    return np.stack([x[:, :-1], x[:, 1:]], 2)


def overlap(x, slides, channels_first, shape):
    return np.pad(x[:, :, 0], [(0, 0), (0, 1), (0, 0)]) + np.pad(
        x[:, :, 1], [(0, 0), (1, 0), (0, 0)]
    )


PAIRS = {"slides": [Slide(2)], "channels_first": False}
POOLED = {
    1: [Sample((2, 1, 7), kernel=3, stride=2, padding=1)],
    2: [
        Sample((1, 4, 4, 2), kernel=2, data_format="NHWC"),
        Sample((1, 2, 3, 5), kernel=(2, 3), stride=(1, 2), padding="same"),
    ],
    3: [Sample((1, 1, 2, 3, 4), kernel=2)],
}
LOOSE = {"roundings": 32, "known_shapes": [1]}

RECORDS = [
    Record(
        "sd.cnn.conv1d",
        convolve,
        [
            Sample((2, 2, 6), (2, 2, 3), (3,), dilation=2, padding=[(1, 2)]),
            Sample((0, 4, 2), (2, 2, 3), data_format="NWC"),
        ],
        **LOOSE,
    ),
    Record(
        "sd.cnn.conv2d",
        convolve,
        [
            Sample((2, 3, 4, 2), (3, 2, 2, 3), padding="same", data_format="NHWC"),
            Sample((1, 4, 4, 5), (2, 3, 2, 2), (2,), stride=2, padding="same", groups=2),
        ],
        [
            Bad(sg.ShapeError, (1, 3, 4, 4), (2, 2, 2, 1)),
            Bad(sg.ShapeError, (1, 2, 4, 4), (5, 5, 2, 1)),
            Bad(sg.ShapeError, (2, 4, 4), (2, 2, 2, 1)),
            Bad(sg.ShapeError, (1, 4, 4, 4), (2, 2, 2, 3), groups=2),
            Bad(sg.InvalidArgumentError, (1, 2, 4, 4), (2, 2, 2, 1), stride=0),
            Bad(sg.InvalidArgumentError, (1, 2, 4, 4), (2, 2, 2, 1), padding="full"),
            Bad(sg.InvalidArgumentError, (1, 2, 4, 4), (2, 2, 2, 1), data_format="HWC"),
        ],
        **LOOSE,
    ),
    Record(
        "sd.cnn.conv3d",
        convolve,
        [Sample((1, 2, 2, 3, 3), (2, 1, 2, 2, 2), stride=(1, 2, 1))],
        **LOOSE,
    ),
    Record(
        "sd.cnn.depth_wise_conv2d",
        lambda x, w, **options: convolve(
            x, w.reshape(*w.shape[:2], 1, -1), groups=w.shape[2], **options
        ),
        [
            Sample((1, 3, 3, 2), (2, 2, 2, 2), data_format="NHWC"),
            Sample((1, 3, 3, 3), (2, 2, 3, 1), padding=1),
        ],
        **LOOSE,
    ),
    Record(
        "sd.cnn.deconv1d",
        deconvolve,
        [Sample((2, 4, 3), (3, 1, 4), stride=2, padding=1, output_padding=1, groups=2)],
        **LOOSE,
    ),
    Record(
        "sd.cnn.deconv2d",
        deconvolve,
        [
            Sample((1, 2, 3, 2), (3, 1, 3, 2), stride=2, padding="same", data_format="NHWC"),
            Sample((1, 2, 2, 2), (2, 2, 1, 2), stride=2),
        ],
        **LOOSE,
    ),
    Record("sd.cnn.deconv3d", deconvolve, [Sample((1, 2, 1, 2, 2), (2, 2, 1, 1, 2))], **LOOSE),
    *(
        Record(f"sd.cnn.max_pooling{rank}d", pool(np.max), samples)
        for rank, samples in POOLED.items()
    ),
    *(
        Record(
            f"sd.cnn.avg_pooling{rank}d",
            pool(np.mean),
            [
                *samples,
                Sample((1, 1, *[2] * rank), kernel=2, stride=1, padding="same", count_padding=True),
            ],
            bad=[Bad(sg.InvalidArgumentError, (1, 1, *[2] * rank), kernel=2, count_padding=None)],
        )
        for rank, samples in POOLED.items()
    ),
    Record("windows", pairs, [Sample((2, 4, 3), **PAIRS)]),
    Record("overlap", overlap, [Sample((2, 3, 2, 3), shape=(2, 4, 3), **PAIRS)]),
    Record(
        "contract",
        lambda a, b, left_labels, right_labels, labels: np.einsum(
            f"{left_labels},{right_labels}->{labels}", a, b
        ),
        [
            Sample((2, 3, 4), (4, 5, 2), left_labels="bik", right_labels="kjb", labels="jbi"),
            Sample((3,), (3,), left_labels="i", right_labels="i", labels=""),
        ],
        [Bad(sg.InvalidArgumentError, (3,), (3,), left_labels="i", right_labels="j", labels="i")],
        **LOOSE,
    ),
]
