import numpy as np

from tests.ops.record import Record, Sample


def recurrence(start, steps, weight, reverse=False):
    states, state = np.empty((len(steps), *start.shape), start.dtype), start
    for index in range(len(steps))[:: -1 if reverse else 1]:
        states[index] = state = np.tanh(state * weight + steps[index])
    return state, states


def scanned(scan, start, steps, weight, reverse=False):
    return scan(
        lambda h, x: [start.sd.math.tanh(h * weight + x)] * 2, start, steps, reverse=reverse
    )


def looped(while_loop, x):
    return while_loop((0, x), lambda i, v: i < 2, lambda i, v: (i + 1, x.sd.math.sin(v)))


def branched(if_cond, condition, x):
    return if_cond(condition, lambda: x.sd.math.sin(x), lambda: x * x)


RECORDS = [
    Record(
        "sd.vmap",
        lambda x, w: np.sin(x @ w),
        [Sample((3, 2), (2,)), Sample((0, 2), (2,))],
        call=lambda vmap, x, w: vmap(lambda row: x.sd.math.sin(row @ w), x),
        roundings=16,
    ),
    Record(
        "sd.scan",
        recurrence,
        [Sample((2,), (3, 2), ()), Sample((), (2,), (), reverse=True), Sample((2,), (0, 2), ())],
        call=scanned,
        roundings=16,
    ),
    Record("sd.while_loop", lambda x: (2, np.sin(np.sin(x))), [Sample((3,))], call=looped),
    Record(
        "sd.if_cond",
        lambda condition, x: np.sin(x) if condition else x * x,
        [Sample(True, (3,)), Sample(False, (2, 2))],
        call=branched,
    ),
]
