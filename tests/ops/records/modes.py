import symgraph as sg
from tests.ops.record import Bad, Record, Sample


def moving_average(state, batch, trigger, momentum):
    return momentum * state + (1 - momentum) * batch if trigger.size else state


RECORDS = [
    Record(
        "by_mode",
        lambda training, inference: inference,
        [Sample((2, 3), (2, 3)), Sample((), ())],
        [Bad(sg.ShapeError, (2,), (2, 1)), Bad(sg.DataTypeError, (1,), [1])],
    ),
    Record(
        "moving_average",
        moving_average,
        [Sample((3,), (3,), (2, 3), momentum=0.9), Sample((3,), (3,), (0, 3), momentum=0.9)],
        [Bad(sg.ShapeError, (2,), (3,), (1,), momentum=0.9)],
    ),
]
