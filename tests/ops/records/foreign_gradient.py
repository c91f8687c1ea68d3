from tests.ops.record import Record, Sample

RECORDS = [
    Record(
        "foreign_gradient",
        lambda value, *sources: value,
        [Sample((2, 3), (4,)), Sample(())],
        differentiable=False,
    ),
]
