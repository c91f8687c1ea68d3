import numpy as np
from scipy import special, stats
from scipy.spatial import distance

import symgraph as sg
from tests.ops.record import (
    FLOATS,
    NUMBERS,
    Bad,
    BadData,
    Drawn,
    Edge,
    Record,
    Sample,
    binary,
    same_dtype,
)

TIES = [[1.0, -3.0, 3.0, 3.0], [0.0, 0.0, 0.0, 0.0]]
LABELS, PREDICTIONS = [0, 2, 2, 1, 2], [0, 1, 1, 1, 2]


def record(name, reference, *samples, **fields):
    return Record(f"sd.math.{name}", reference, samples, **fields)


def summary(name, reference, edge=TIES, **fields):
    samples = Sample((2, 3), axis=1), Sample((2, 2), keepdims=True), Edge(edge, axis=-1)
    return record(name, reference, *samples, bad=[Bad(sg.AxisError, (2,), axis=1)], **fields)


def of_magnitudes(name, reduce):
    return summary(name, lambda x, **options: reduce(np.abs(x), **options))


def entropy(name, finish):
    def reference(x, **options):
        return finish(special.entr(x).sum(**options))

    return summary(name, reference, [0.0, 0.5, 0.5], domain=(0.1, 0.9), result_dtype=same_dtype)


def metric(name, between_vectors, **fields):
    def reference(x, y, axis):
        return np.array(
            [between_vectors(*pair) for pair in zip(*np.broadcast_arrays(x, y), strict=True)]
        )

    samples = Sample((2, 3), (2, 3), axis=1), Sample((2, 3), (2, 1), axis=1)
    return record(name, reference, *samples, **{"result_dtype": same_dtype} | fields)


def clipped(x, limit, axis=None, per_element=False):
    norm = np.linalg.norm(x, axis=axis, keepdims=True)
    return x * np.minimum(1, limit / norm * (x.size // norm.size if per_element else 1))


def found(pick):
    def reference(condition, axis=None):
        rows = condition.reshape(1, -1) if axis is None else condition
        result = [pick(np.flatnonzero(row), default=-1) for row in rows]
        return np.array(result[0] if axis is None else result)

    mask = [[False, True, True, False], [False] * 4]
    return reference, Sample(mask, axis=1), Sample(mask)


def confusion(labels, predictions, weights=None, num_classes=3):
    result = np.zeros((num_classes, num_classes), int if weights is None else weights.dtype)
    np.add.at(result, (labels, predictions), 1 if weights is None else weights)
    return result


def merge(name, reduce):
    return record(
        name,
        lambda *parts: reduce(np.stack(np.broadcast_arrays(*parts)), axis=0),
        Sample((2, 3), (2, 3), (3,)),
        Sample((2,)),
        Edge([1.0, 2.0, 0.0], [1.0, np.nan, 3.0]),
        bad=[Bad(sg.InvalidArgumentError)],
        call=lambda function, *parts: function(parts),
    )


def rational_tanh(x):
    y = 2 * x / 3
    return 1.7159 * np.sign(y) * (1 - 1 / (1 + abs(y) + y**2 + 1.41645 * y**4))


def list_diff(x, y):
    positions = np.array([i for i, value in enumerate(x) if value not in list(y)], int)
    return x[positions], positions


ORDERS = [Sample([[1, 2], [3, 4]]), Sample([1, 1, 2]), Sample([2, 1]), Sample((0,))]
TRUTHS = Sample([0, 0, 1, 2], [0, 4, 0, 1])
GAMMA = {"domain": (0.5, 4), "result_dtype": same_dtype}

RECORDS = [
    record("and_", np.logical_and, TRUTHS),
    record("or_", np.logical_or, TRUTHS),
    record("xor", np.logical_xor, TRUTHS),
    binary("sd.math.mod", np.fmod, dtypes=NUMBERS, domain=(-9, 9)),
    record("cube", lambda x: x**3, Sample((2, 3)), dtypes=NUMBERS),
    record("squared_difference", lambda x, y: (x - y) ** 2, Sample((2, 3), (3,))),
    record(
        "step",
        lambda x, cutoff=0: (x > cutoff).astype(x.dtype),
        Sample((4,), cutoff=0.5),
        Edge(TIES),
    ),
    record("rectified_tanh", lambda x: np.maximum(0, np.tanh(x)), Sample((2, 3))),
    record("rational_tanh", rational_tanh, Sample((2, 3)), Edge([0.0, np.inf, -np.inf, np.nan])),
    record("lgamma", special.gammaln, Sample((4,)), Sample([-0.5]), **GAMMA),
    record("digamma", special.digamma, Sample((4,)), Sample(()), **GAMMA),
    record(
        "polygamma",
        lambda x, order: special.polygamma(order, x),
        Sample((3,), order=1),
        Sample((3,), order=2),
        bad=[Bad(sg.InvalidArgumentError, (2,), order=-1)],
        call=lambda function, x, order: function(order, x),
        **GAMMA,
    ),
    of_magnitudes("amax", np.max),
    of_magnitudes("amin", np.min),
    of_magnitudes("amean", np.mean),
    of_magnitudes("asum", np.sum),
    of_magnitudes("iamax", np.argmax),
    of_magnitudes("iamin", np.argmin),
    summary("count_non_zero", np.count_nonzero),
    summary("count_zero", lambda x, **options: np.sum(x == 0, **options)),
    summary(
        "zero_fraction", lambda x, **options: np.mean(x == 0, **options), result_dtype=same_dtype
    ),
    entropy("entropy", lambda nats: nats),
    entropy("shannon_entropy", lambda nats: nats / np.log(2)),
    entropy("log_entropy", np.log),
    record(
        "standardize",
        lambda x, axis=None: np.nan_to_num(stats.zscore(x, axis)),
        Sample((2, 4), axis=1),
        Sample((2, 2)),
        result_dtype=same_dtype,
    ),
    record(
        "confusion_matrix",
        confusion,
        Sample(LABELS, PREDICTIONS, (5,), num_classes=3),
        Sample(LABELS, PREDICTIONS, num_classes=4),
        bad=[BadData(sg.OutOfRangeError, LABELS, PREDICTIONS, num_classes=2)],
        call=lambda function, a, b, weights=None, **options: function(
            a, b, weights=weights, **options
        ),
    ),
    metric("cosine_similarity", lambda x, y: 1 - distance.cosine(x, y)),
    metric("cosine_distance", distance.cosine),
    metric("euclidean_distance", distance.euclidean),
    metric("manhattan_distance", distance.cityblock),
    metric(
        "hamming_distance",
        lambda x, y: sum(x != y),
        dtypes=["int64", "int32"],
        domain=(0, 1),
        result_dtype=None,
    ),
    metric(
        "jaccard_distance",
        lambda x, y: 1 - sum(np.minimum(x, y)) / sum(np.maximum(x, y)),
        domain=(0.1, 2),
    ),
    record(
        "clip_by_value",
        np.clip,
        Sample((2, 4), Drawn((), (-1, -0.5)), (4,)),
        Edge([np.nan, 1.0, 1.0], [0.0, np.nan, 0.0], [2.0, 2.0, np.nan]),
    ),
    record(
        "clip_by_norm",
        clipped,
        Sample((3, 2), Drawn((), (1, 2)), axis=1),
        Edge(TIES, limit=2.0, axis=1),
        bad=[Bad(sg.InvalidArgumentError, (2,), limit=-1)],
    ),
    record(
        "clip_by_avg_norm",
        lambda x, **options: clipped(x, per_element=True, **options),
        Sample((3, 2), limit=0.8, axis=1),
        Sample((2, 2), limit=0.1),
    ),
    record("first_index", *found(min)),
    record("last_index", *found(max)),
    record(
        "is_max",
        lambda x, axis: np.eye(4, dtype=bool)[x.argmax(axis)],
        Sample((2, 4), axis=1),
        Edge(TIES, axis=1),
    ),
    record("is_non_decreasing", lambda x: np.all(np.diff(x.ravel()) >= 0), *ORDERS),
    record("is_strictly_increasing", lambda x: np.all(np.diff(x.ravel()) > 0), *ORDERS),
    record(
        "list_diff",
        lambda x, y: list_diff(x, y)[0],
        Sample((4,), (2,)),
        call=lambda function, x, y: function(x, y)[0],
    ),
    record(
        "list_diff",
        list_diff,
        Sample([4, 1, 4, 2], [1, 7]),
        Edge([1.0, 2.0, 3.0, 1.0], [2.0]),
        bad=[Bad(sg.ShapeError, (2, 2), (2,))],
    ),
    Record("is_in", lambda x, y: (x[:, None] == y).any(1), [Sample([1, 2, 3], [3, 1])]),
    merge("merge_add", np.sum),
    merge("merge_avg", np.mean),
    merge("merge_max", np.max),
    merge("merge_max_index", np.argmax),
    record(
        "meshgrid",
        lambda *vectors, **options: tuple(np.meshgrid(*vectors, **options)),
        Sample((2,), (3,)),
        Sample((2,), (3,), (1,), indexing="ij"),
        bad=[Bad(sg.ShapeError, (2, 2)), Bad(sg.InvalidArgumentError, (2,), indexing="yx")],
        call=lambda function, *vectors, **options: function(vectors, **options),
    ),
    Record(
        "check_range",
        lambda x, **options: x,
        [Sample((3,), low=-2, high=2, what="x")],
        [BadData(sg.InvalidArgumentError, (3,), low=3, high=4, what="x")],
        dtypes=FLOATS,
    ),
]
