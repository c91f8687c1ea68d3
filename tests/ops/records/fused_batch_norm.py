import symgraph as sg
from tests.ops.record import Bad, Record, Sample
from tests.ops.records.normalization import VARIANCES, batch_norm, channels, training_batch_norm


def fused_batch_norm(x, scale, offset, *given, data_format=0, is_training=1):
    axis = 1 if data_format else -1
    if not is_training:
        return batch_norm(x, *given, scale, offset, axis=axis), *given
    columns = channels(x, axis)
    return training_batch_norm(x, scale, offset, axis=axis), columns.mean(0), columns.var(0, ddof=1)


RECORDS = [
    Record(
        "sd.nn.fused_batch_norm",
        fused_batch_norm,
        [
            Sample((2, 2, 2, 3), (3,), (3,)),
            Sample((2, 3, 1, 2, 2), (3,), (3,), data_format=1),
            Sample((2, 1, 2, 3), (3,), (3,), (3,), VARIANCES, is_training=0),
        ],
        [Bad(sg.ShapeError, (2, 3), (3,), (3,)), Bad(sg.ShapeError, (2, 2, 2, 3), (2,), (3,))],
        differentiable=False,
    ),
]
