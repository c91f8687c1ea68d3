"""The values from which an update is sure to be finite, proved by interval arithmetic.

An update in place cannot be taken back, and trying it first would read all the arrays twice.
"""

from contextvars import copy_context
from typing import TypeAlias

import numpy as np

from symgraph.core.dtypes import Array, DType, accumulator
from symgraph.core.program import Instruction, evaluate
from symgraph.ops.primitives import arithmetic
from symgraph.ops.primitives.elementwise import Cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.training.update_rule import GRADIENT, WEIGHT, LoneUpdate
from symgraph.training.updaters import STEPS, Group, TrainingConfig, Updater
from symgraph.transforms.planning import make_plan

Ranges: TypeAlias = dict[str, tuple[float, float]]
"""The least and the greatest value of a variable's weight, its gradient and each of its slots."""
HIGHEST_RATE = 2.0**10
_BOUNDS = (2.0**30, 2.0**20, 2.0**10)  # of weights and gradients: the widest that is safe is taken
# Each is monotonic in each operand on either side of 0, and rounding keeps it so. The updaters'
# powers have a base that is not negative.
_MONOTONIC = (
    *(arithmetic.Add, arithmetic.Subtract, arithmetic.Multiply, arithmetic.Divide),
    *(arithmetic.Negative, arithmetic.Abs, arithmetic.Sign, arithmetic.Square, arithmetic.Power),
    *(arithmetic.Maximum, arithmetic.Minimum, Sqrt, Cast),
)


def _corners(values: Array) -> Array:
    """The least and the greatest of them, and the nearest to 0 that lies between."""
    low, high = values.min(), values.max()
    return np.array([low, high, np.clip(0, low, high)], values.dtype)


def _apply(instruction: Instruction, operands: list[Array]) -> list[Array]:
    """The corners of an op's result. NaN, which spreads, stands for what may not be finite."""
    op, inputs, _ = instruction
    if type(op) in _MONOTONIC:
        are_independent = len(set(inputs)) == 2
        [values] = op.exec(*(np.meshgrid(*operands) if are_independent else operands))
        if np.isfinite(values).all():
            return [_corners(values)]
    return [np.full(3, np.nan)]


def safe_ranges(config: TrainingConfig, dtype: DType, group: Group) -> Ranges | None:
    """For weights of this dtype and group, and a rate up to `HIGHEST_RATE`.

    None if nothing can be proved.
    """
    is_built_in = type(config.updater).__module__ == Updater.__module__
    if not is_built_in or accumulator(dtype) != dtype:
        return None
    update = LoneUpdate(config)
    present, following = update.add(dtype, 2, group)
    plan = make_plan(update.graph, update.placeholders, [*following.values()])

    def reach(ranges: Ranges) -> dict[str, Array]:
        given = {update.rate: (0.0, HIGHEST_RATE), update.factor: (0.0, 1.0)}
        given |= {placeholder: ranges[key] for key, placeholder in present.items()}
        corners = [_corners(np.array(given[fed], fed.dtype)) for fed in plan.fed]
        results = quiet.run(evaluate, plan.program, corners, _apply, _corners)
        return dict(zip(following, results, strict=True))

    quiet = copy_context()  # so that not even Ctrl-C leaves NumPy's error state changed
    quiet.run(np.seterr, all="ignore")
    for bound in _BOUNDS:
        slots = [key for key in following if key != WEIGHT]
        ranges = {WEIGHT: (-bound, bound), GRADIENT: (-bound, bound)}
        ranges[STEPS] = (0.0, float(np.finfo(np.float64).max))
        ranges |= dict.fromkeys(slots, (0.0, bound**2))
        # A slot that cannot leave the positive numbers, such as a sum of squares, must start there.
        reached = reach(ranges)
        ranges |= {slot: (-(bound**2), bound**2) for slot in slots if reached[slot][0] < 0}
        if np.isfinite([*reach(ranges).values()]).all():
            return ranges
    return None
