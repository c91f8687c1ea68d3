import numpy as np

import symgraph as sg
from tests.ops.record import NUMBERS, Bad, Edge, Record, Sample
from tests.ops.records.convolution import LOOSE, convolve, first, restored, taps

LAST = {"data_format": "NHWC"}


def im2col(x, kernel, stride=1, padding="valid", dilation=1, data_format="NC"):
    x = first(x, data_format)
    shape, places = taps(x.shape[2:], kernel, stride, dilation, padding)
    y = np.zeros((*x.shape[:2], *np.broadcast_to(kernel, 2), *shape), x.dtype)
    for output, tap, source in places:
        y[..., *tap, *output] = x[..., *source]
    return y if data_format[1] == "C" else y.transpose(0, 4, 5, 2, 3, 1)


def col2im(columns, size, stride=1, padding="valid", data_format="NC"):
    columns = columns if data_format[1] == "C" else columns.transpose(0, 5, 3, 4, 1, 2)
    y = np.zeros((*columns.shape[:2], *size), columns.dtype)
    for output, tap, source in taps(size, columns.shape[2:4], stride, 1, padding)[1]:
        y[..., *source] += columns[..., *tap, *output]
    return restored(y, data_format)


def patches(x, **options):
    windows = im2col(x, **options, **LAST)
    return windows.reshape(*windows.shape[:3], -1)


def dilate(x, w, stride=1, padding="valid", dilation=1, data_format="NC"):
    x = first(x, data_format)
    shape, places = taps(x.shape[2:], w.shape[:2], stride, dilation, padding)
    y = np.full((*x.shape[:2], *shape), -np.inf, x.dtype)
    for output, tap, source in places:
        y[..., *output] = np.maximum(y[..., *output], x[..., *source] + w[tap])
    return restored(y, data_format)


def pool_with_argmax(x, kernel, padding="valid", data_format="NC"):
    flat = first(np.arange(x[0].size).reshape(x[:1].shape), data_format)[0]
    x = first(x, data_format)
    shape, places = taps(x.shape[2:], kernel, kernel, 1, padding)
    y, where = (np.zeros((*x.shape[:2], *shape), dtype) for dtype in (x.dtype, "int64"))
    for n, c, *output in np.ndindex(y.shape):
        sources = [source for at, _, source in places if at == tuple(output)]
        best = sources[np.argmax([x[n, c, *source] for source in sources])]
        y[n, c, *output], where[n, c, *output] = x[n, c, *best], flat[c, *best]
    return restored(y, data_format), restored(where, data_format)


def local_response(x, radius=5, bias=1.0, alpha=1.0, beta=0.5, data_format="NC"):
    x = first(x, data_format)
    sums = [(x[:, max(c - radius, 0) : c + radius + 1] ** 2).sum(1) for c in range(x.shape[1])]
    return restored(x / (bias + alpha * np.stack(sums, 1)) ** beta, data_format)


def from_space(axis):
    def reference(x, block, padding=((0, 0), (0, 0)), data_format="NC"):
        x = np.pad(first(x, data_format), [(0, 0), (0, 0), *padding])
        rows, columns = np.broadcast_to(block, 2)
        parts = [x[..., i::rows, j::columns] for i, j in np.ndindex(rows, columns)]
        return restored(np.concatenate(parts, axis), data_format)

    return reference


def to_space(axis):
    def reference(x, block, crops=((0, 0), (0, 0)), data_format="NC"):
        rows, columns = np.broadcast_to(block, 2)
        parts = np.split(first(x, data_format), rows * columns, axis)
        y = np.zeros(np.multiply(parts[0].shape, (1, 1, rows, columns)), x.dtype)
        for (i, j), part in zip(np.ndindex(rows, columns), parts, strict=True):
            y[..., i::rows, j::columns] = part
        (top, bottom), (left, right) = crops
        return restored(y[..., top : y.shape[2] - bottom, left : y.shape[3] - right], data_format)

    return reference


def upsample(x, scale=2, data_format="NC"):
    x = first(x, data_format)
    for axis, count in enumerate(np.broadcast_to(scale, x.ndim - 2), 2):
        x = x.repeat(count, axis)
    return restored(x, data_format)


def separable(x, depth, point, bias, **options):
    filtered = convolve(x, depth.reshape(*depth.shape[:2], 1, -1), groups=depth.shape[2], **options)
    return convolve(filtered, point, bias)


RECORDS = [
    Record(
        "sd.cnn.im2col",
        im2col,
        [
            Sample((2, 1, 3, 4), kernel=(2, 3), stride=2, padding=1),
            Sample((1, 3, 3, 2), kernel=2, dilation=2, **LAST),
        ],
    ),
    Record(
        "sd.cnn.col2im",
        col2im,
        [
            Sample((1, 2, 2, 2, 2, 3), size=(2, 3), padding="same"),
            Sample((1, 1, 2, 2, 2, 2), size=(2, 3), **LAST),
        ],
        [Bad(sg.ShapeError, (1, 1, 2, 2, 2, 2), size=(4, 4))],
        known_shapes=[0],
    ),
    Record(
        "sd.cnn.extract_image_patches",
        patches,
        [Sample((2, 3, 3, 2), kernel=2, stride=2, padding="same")],
    ),
    Record(
        "sd.cnn.dilation2d",
        dilate,
        [
            Sample((1, 2, 3, 3), (2, 3, 2), padding="same"),
            Sample((2, 3, 3, 2), (2, 1, 2), dilation=2, **LAST),
        ],
        [Bad(sg.ShapeError, (1, 2, 3, 3), (2, 2, 3))],
        known_shapes=[1],
    ),
    # One record for each output, since only the first has a gradient.
    *(
        Record(
            "sd.cnn.max_pool_with_argmax",
            lambda x, output=output, **options: pool_with_argmax(x, **options)[output],
            [
                Sample((2, 3, 4, 2), kernel=2, padding="same", **LAST),
                Edge([[[[-np.inf, 1, 1, 2, np.nan]]]], kernel=(1, 2), padding=[(0, 0), (1, 0)]),
            ],
            dtypes=NUMBERS,
            call=lambda pool, x, output=output, **options: pool(x, **options)[output],
        )
        for output in (0, 1)
    ),
    Record(
        "sd.cnn.local_response_normalization",
        local_response,
        [
            Sample((2, 4, 1, 2), radius=1, bias=2.0, alpha=0.3, beta=0.75),
            Sample((1, 1, 2, 3), **LAST),
        ],
        [Bad(sg.InvalidArgumentError, (1, 2, 2, 2), radius=-1)],
    ),
    Record(
        "sd.cnn.space_to_depth",
        from_space(1),
        [Sample((1, 2, 2, 6), block=(2, 3)), Sample((2, 2, 4, 2), block=2, **LAST)],
        [Bad(sg.ShapeError, (1, 1, 3, 4), block=2)],
    ),
    Record(
        "sd.cnn.depth_to_space",
        to_space(1),
        [Sample((1, 12, 1, 2), block=(2, 3)), Sample((2, 1, 2, 8), block=2, **LAST)],
        [Bad(sg.ShapeError, (1, 6, 2, 2), block=2)],
    ),
    Record(
        "sd.cnn.space_to_batch",
        from_space(0),
        [
            Sample((2, 3, 2, 2), block=2, padding=[(1, 0), (0, 2)], **LAST),
            Sample((2, 2, 2, 2), block=(1, 2)),
        ],
    ),
    Record(
        "sd.cnn.batch_to_space",
        to_space(0),
        [
            Sample((8, 1, 2, 2), block=2, crops=[(1, 0), (0, 1)]),
            Sample((4, 1, 2, 2), block=(2, 1), **LAST),
        ],
        [Bad(sg.ShapeError, (4, 1, 1, 1), block=2, crops=2)],
    ),
    Record("sd.cnn.upsampling2d", upsample, [Sample((2, 2, 2, 2), scale=(2, 3))]),
    Record("sd.cnn.upsampling3d", upsample, [Sample((1, 2, 1, 2, 2), data_format="NDHWC")]),
    Record(
        "sd.cnn.separable_conv2d",
        separable,
        [Sample((1, 2, 3, 3), (2, 2, 2, 2), (1, 1, 4, 3), (3,), stride=2, padding="same")],
        **LOOSE | {"known_shapes": [1, 2], "domain": (-1, 1)},
    ),
]
