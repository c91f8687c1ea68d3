import symgraph as sg
from tests.ops.record import Bad, Edge, Record

# Its gradient is, on purpose, not that of its value. The quantisation tests check it.
RECORDS = [
    Record(
        "straight_through",
        lambda value, surrogate: value,
        [Edge((2, 3), (2, 3)), Edge((), ())],
        [Bad(sg.ShapeError, (2,), (2, 1))],
    ),
]
