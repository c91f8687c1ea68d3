import numpy as np

from symgraph.ops.control_flow import scan
from tests.ops.record import Record, Sample


def recurrence(start, steps, weight, reverse=False):
    states, state = np.empty((len(steps), *start.shape), start.dtype), start
    for index in range(len(steps))[:: -1 if reverse else 1]:
        states[index] = state = np.tanh(state * weight + steps[index])
    return state, states


def scanned(make_op, start, steps, weight, reverse=False):
    def step(parameters):
        return [start.sd.math.tanh(parameters[0] * weight + parameters[1])] * 2

    return scan(start.graph, step, [start], [steps], steps.shape[0], reverse=reverse)


RECORDS = [
    Record(
        "scan",
        recurrence,
        [Sample((2,), (3, 2), ()), Sample((), (2,), (), reverse=True), Sample((2,), (0, 2), ())],
        call=scanned,
        roundings=16,
    ),
]
