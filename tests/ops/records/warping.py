"""Reading images at given points, against SciPy's interpolation."""

import math

import numpy as np
from scipy.ndimage import map_coordinates

import symgraph as sg
from tests.ops.record import Bad, BadData, Edge, Record, Sample, same_dtype


def read(image, points, **options):
    channels = np.moveaxis(image.astype(np.float64), -1, 0)
    return np.stack([map_coordinates(channel, points, **options) for channel in channels], -1)


def grid_sample(images, grid, method="bilinear", padding="zeros", align_corners=False):
    mirror = "mirror" if align_corners else "reflect"
    mode = {"zeros": "grid-constant", "border": "nearest", "reflection": mirror}[padding]
    share, size = (grid[..., ::-1].astype(np.float64) + 1) / 2, np.array(images.shape[1:-1])
    places = np.moveaxis(share * (size - 1) if align_corners else share * size - 0.5, -1, 1)
    order = int(method == "bilinear")
    return np.stack(
        [read(*pair, order=order, mode=mode) for pair in zip(images, places, strict=True)]
    )


def roi_align(images, boxes, indices, size, spatial_scale=1.0, sampling_ratio=0, aligned=True):
    result = np.zeros((len(boxes), *size, images.shape[-1]))
    for box, *cell in np.ndindex(result.shape[:-1]):
        start, end = boxes[box].reshape(2, 2)[:, ::-1] * spatial_scale - 0.5 * aligned
        step = (end - start if aligned else np.maximum(end - start, 1)) / size
        counts = [sampling_ratio or math.ceil(length) for length in step]
        for part in np.ndindex(*counts):
            point = start + step * (cell + (np.array(part) + 0.5) / counts)
            if all(point >= -1) and all(point <= images.shape[1:3]):
                [value] = read(images[indices[box]], point[:, None], order=1, mode="nearest")
                result[box, *cell] += value / math.prod(counts)
    return result


IMAGES, GRID = (2, 3, 4, 2), (2, 2, 3, 2)
BOXES = [[0.3, 0.4, 3.6, 2.7], [1.2, -2.3, 5.9, 0.93]]
RECORDS = [
    Record(
        "sd.image.grid_sample",
        grid_sample,
        [
            Sample(IMAGES, GRID),
            Sample(IMAGES, GRID, padding="reflection"),
            Sample(IMAGES, GRID, padding="reflection", align_corners=True, method="nearest"),
            Sample((1, 3, 1), (1, 4, 1), padding="border", align_corners=True),
            Edge((1, 2, 3, 2, 1), (1, 5, 3)),
        ],
        [
            Bad(sg.ShapeError, IMAGES, (2, 2, 3, 3)),
            Bad(sg.ShapeError, IMAGES, (1, 2, 3, 2)),
            Bad(sg.InvalidArgumentError, IMAGES, GRID, padding="wrap"),
            Bad(sg.InvalidArgumentError, IMAGES, GRID, method="area"),
        ],
        domain=(-1.4, 1.4),
        result_dtype=same_dtype,
        roundings=16,
    ),
    Record(
        "sd.image.roi_align",
        roi_align,
        [
            Sample(IMAGES, BOXES, [1, 0], size=(2, 2)),
            Sample(
                IMAGES,
                BOXES,
                [1, 1],
                size=(1, 2),
                spatial_scale=0.25,
                sampling_ratio=2,
                aligned=False,
            ),
        ],
        [
            Bad(sg.ShapeError, IMAGES, BOXES, [0], size=(2, 2)),
            Bad(sg.ShapeError, IMAGES, BOXES, [0, 0], size=(2, -2)),
            BadData(sg.OutOfRangeError, IMAGES, BOXES, [2, 0], size=(2, 2)),
        ],
        result_dtype=same_dtype,
        roundings=16,
    ),
]
