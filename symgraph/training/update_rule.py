"""From gradients to the next weights and slots: clipping, penalties, the updater and decay."""

from functools import reduce
from operator import add

from symgraph.core.dtypes import FLOAT64, DType, accumulator
from symgraph.core.graph import Graph
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.primitives.arithmetic import Maximum, Minimum, Sign
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.logic import IsFinite
from symgraph.training.updaters import STEPS, Group, State, TrainingConfig

WEIGHT, GRADIENT = "weight", "gradient"
"""Beside the slots' names, these are the keys of what an update reads for one variable."""


def _within_value(gradient: SDVariable, config: TrainingConfig) -> SDVariable:
    bound = config.clip_value
    return gradient if bound is None else Minimum.of(Maximum.of(gradient, -bound), bound)


def _joint_norm(gradients: list[SDVariable]) -> SDVariable:
    return Sqrt.of(reduce(add, [(gradient * gradient).sum() for gradient in gradients]))


def clipping_factor(gradients: list[SDVariable], config: TrainingConfig) -> SDVariable | None:
    """What brings the gradients within `clip_norm`, if that is set."""
    if (bound := config.clip_norm) is None:
        return None
    # Large squares overflow float32.
    wide = [cast(_within_value(gradient, config), FLOAT64) for gradient in gradients]
    norm = _joint_norm(wide)
    if any(gradient.dtype == FLOAT64 for gradient in gradients):  # whose squares overflow too
        scaled = _joint_norm([gradient * 2.0**-600 for gradient in wide])
        norm = Where.of(IsFinite.of(norm), norm, scaled * 2.0**600)
    return bound / Maximum.of(norm, bound)


def next_values(
    present: State,
    config: TrainingConfig,
    group: Group,
    rate: SDVariable,
    factor: SDVariable | None,
) -> State:
    """Those of one variable's weight and slots."""
    gradient = _within_value(present[GRADIENT], config)
    weight = cast(present[WEIGHT], gradient.dtype)
    if factor is not None:
        gradient = gradient * cast(factor, gradient.dtype)
    if l1 := config.l1 if group.l1 is None else group.l1:
        gradient = gradient + l1 * Sign.of(weight)
    if l2 := config.l2 if group.l2 is None else group.l2:
        gradient = gradient + l2 * weight
    slots = {s: present[s] + 1 if s == STEPS else present[s] for s in config.updater.slots}
    direction = config.updater.direction(gradient, slots)
    if decay := config.weight_decay if group.weight_decay is None else group.weight_decay:
        direction = direction + decay * weight
    if group.rate_scale != 1:
        rate = rate * group.rate_scale
    following = {WEIGHT: weight - cast(rate, weight.dtype) * direction, **slots}
    return {key: cast(value, present[key].dtype) for key, value in following.items()}


class LoneUpdate:
    """Updates in a graph of their own, with a placeholder for all that they read."""

    def __init__(self, config: TrainingConfig) -> None:
        self.graph, self._config = Graph(None, 0), config
        self.placeholders: list[SDVariable] = []
        self.rate, self.factor = self._placeholder(FLOAT64), self._placeholder(FLOAT64)

    def _placeholder(self, dtype: DType, *shape: int) -> SDVariable:
        self.placeholders.append(self.graph.add_leaf(None, VariableType.PLACEHOLDER, dtype, shape))
        return self.placeholders[-1]

    def add(self, dtype: DType, size: int, group: Group) -> tuple[State, State]:
        """For a vector of weights: what its update reads, and the vectors that it replaces."""
        config, present = self._config, {WEIGHT: self._placeholder(dtype, size)}
        for key in (GRADIENT, *config.updater.slots):
            kind = (FLOAT64,) if key == STEPS else (accumulator(dtype), size)
            present[key] = self._placeholder(*kind)
        factor = None if config.clip_norm is None else self.factor
        following = next_values(present, config, group, self.rate, factor)
        following.pop(STEPS, None)
        return present, following
