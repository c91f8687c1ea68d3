import colorsys
import math

import numpy as np

import symgraph as sg
from tests.ops.record import Bad, BadData, Edge, Record, Sample, same_dtype

# The published inverse matrices, by which the forward ones are checked too.
FROM_YIQ = [[1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424], [1, -1.10674021, 1.70423049]]
FROM_YUV = [[1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0]]


def per_pixel(function):
    def reference(x, *amounts, **options):
        return np.apply_along_axis(lambda pixel: function(*pixel, *amounts, **options), -1, x)

    return reference


def turn_hue(red, green, blue, delta):
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    return colorsys.hsv_to_rgb((hue + delta) % 1, saturation, value)


def saturate(red, green, blue, factor):
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    return colorsys.hsv_to_rgb(hue, min(saturation * factor, 1), value)


def contrast(x, factor):
    return x * factor + x.mean((-3, -2), keepdims=True) * (1 - factor)


def keys(t, a):
    if t <= 1:
        return (a + 2) * t**3 - (a + 3) * t**2 + 1
    return a * t**3 - 5 * a * t**2 + 8 * a * t - 4 * a if t < 2 else 0


def weights_at(place, size, method, align_corners=False):
    if method == "nearest":
        return np.eye(size)[min(math.floor(place + 0.5), size - 1)]
    if method == "bilinear":
        return np.array([np.interp(place, range(size), unit) for unit in np.eye(size)])
    row = np.zeros(size)
    for i in range(-2, size + 2) if align_corners else range(size):
        row[np.clip(i, 0, size - 1)] += keys(abs(place - i), -0.75 if align_corners else -0.5)
    return row / row.sum()


def resize(x, size, method="bilinear", align_corners=False):
    def matrix(old, new):
        if method == "area":
            return np.eye(old).repeat(new, 0).reshape(new, old, old).mean(1)
        centres = (np.arange(new) + 0.5) * old / new - 0.5
        places = np.linspace(0, old - 1, new) if align_corners else centres
        return np.array([weights_at(place, old, method, align_corners) for place in places])

    return np.einsum("ah,bw,nhwc->nabc", *map(matrix, x.shape[1:3], size), x)


def crop(x, boxes, indices, size, method="bilinear", extrapolation_value=0.0):
    y = np.full((len(boxes), *size, x.shape[-1]), extrapolation_value)
    for box, *pixel in np.ndindex(y.shape[:3]):
        places = [
            np.linspace(*ends, count)[i] if count > 1 else ends.mean()
            for ends, count, i in zip(boxes[box].reshape(2, 2).T, size, pixel, strict=True)
        ]
        if all(0 <= place <= 1 for place in places):
            pairs = zip(places, x.shape[1:3], strict=True)
            weights = [weights_at(place * (n - 1), n, method) for place, n in pairs]
            y[box, *pixel] = np.einsum("h,w,hwc->c", *weights, x[indices[box]])
    return y


def suppress(boxes, scores, max_output_size, iou_threshold=0.5, score_threshold=-np.inf):
    """For whole coordinates, by counting cells."""
    cells = [
        {(y, x) for y in range(*sorted(box[::2])) for x in range(*sorted(box[1::2]))}
        for box in boxes.astype(int)
    ]
    kept = []
    for i in sorted(range(len(boxes)), key=lambda i: -scores[i]):
        overlaps = (len(cells[i] & cells[j]) / len(cells[i] | cells[j]) for j in kept)
        if scores[i] > score_threshold and all(overlap <= iou_threshold for overlap in overlaps):
            kept.append(i)
    return np.array(kept[:max_output_size], "int64")


BOXES = [[0.0, 0, 2, 2], [2, 3, 0, 0], [0, 0, 2, 4], [5, 5, 6, 6], [7, 7, 8, 8]]
SCORES = [0.9, 0.8, 0.7, 0.95, 0.1]
CROPS = [[0.1, 0.2, 0.8, 0.9], [0.9, -0.3, 0.2, 0.7]]
PLAIN = [[0.5, 0.5, 0.5], [0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 1], [1, 0, 1]]
COLOR = {"domain": (0.05, 0.95), "result_dtype": same_dtype, "roundings": 16}
FOUR_CHANNELS = [Bad(sg.ShapeError, (2, 4))]


def linear(name, matrix):
    """The published matrices have eight digits, which float64 would show."""
    samples, dtypes = [Sample((2, 2, 3))], ["float32", "float16"]
    return Record(
        f"sd.image.{name}", lambda x: x @ np.transpose(matrix), samples, dtypes=dtypes, **COLOR
    )


RECORDS = [
    Record(
        "sd.image.rgb_to_hsv",
        per_pixel(colorsys.rgb_to_hsv),
        [Sample((8, 3)), Edge(PLAIN)],
        FOUR_CHANNELS,
        **COLOR,
    ),
    Record(
        "sd.image.hsv_to_rgb",
        per_pixel(colorsys.hsv_to_rgb),
        [Sample((8, 3)), Edge(PLAIN)],
        **COLOR,
    ),
    Record(
        "sd.image.adjust_hue",
        per_pixel(turn_hue),
        [Sample((6, 3), ()), Edge(PLAIN, delta=-0.25)],
        **COLOR,
    ),
    Record(
        "sd.image.adjust_saturation",
        per_pixel(saturate),
        [Sample((6, 3), 1.5), Edge(PLAIN, factor=0.5)],
        [Bad(sg.ShapeError, (2, 3), (2,))],
        **COLOR,
    ),
    Record("sd.image.adjust_contrast", contrast, [Sample((2, 2, 3, 2), ())], **COLOR),
    linear("yiq_to_rgb", FROM_YIQ),
    linear("yuv_to_rgb", FROM_YUV),
    linear("rgb_to_yiq", np.linalg.inv(FROM_YIQ)),
    linear("rgb_to_yuv", np.linalg.inv(FROM_YUV)),
    Record(
        "sd.image.image_resize",
        resize,
        [
            Sample((2, 2, 5, 1), size=(5, 3)),
            Sample((1, 3, 4, 2), size=(5, 2), method="nearest"),
            Sample((1, 2, 5, 1), size=(3, 3), method="area"),
            Sample((1, 3, 4, 1), size=(4, 3), method="bicubic"),
            Sample((1, 3, 2, 1), size=(4, 1), method="bicubic", align_corners=True),
        ],
        [
            Bad(sg.InvalidArgumentError, (1, 2, 2, 1), size=(3, 3), method="lanczos"),
            Bad(sg.ShapeError, (1, 2, 2, 1), size=(0, 3)),
        ],
        result_dtype=same_dtype,
        roundings=16,
    ),
    Record(
        "sd.image.crop_and_resize",
        crop,
        [
            Sample((2, 3, 4, 1), CROPS, [1, 0], size=(2, 3), extrapolation_value=7.0),
            Sample((2, 3, 4, 1), CROPS, [1, 1], size=(1, 2), method="nearest"),
        ],
        [BadData(sg.OutOfRangeError, (2, 3, 4, 1), CROPS, [2, 0], size=(2, 2))],
        result_dtype=same_dtype,
        roundings=16,
    ),
    Record(
        "sd.image.non_max_suppression",
        suppress,
        [
            Sample(BOXES, SCORES, max_output_size=9, score_threshold=0.2),
            Sample(BOXES, SCORES, max_output_size=3, iou_threshold=0.7),
        ],
        [Bad(sg.InvalidArgumentError, BOXES, SCORES, max_output_size=3, iou_threshold=2.0)],
    ),
    # Only a case without chance; tests/ops/test_images.py has the others.
    Record(
        "sd.image.random_crop",
        lambda x, shape: x,
        [Sample((2, 3), shape=(None, 3))],
        [Bad(sg.ShapeError, (2, 3), shape=(2, 4))],
    ),
]
