"""The parts of a variable's gradient: fitting each to the variable, and adding them up."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from symgraph.core.dtypes import is_floating
from symgraph.core.errors import OpContractError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import Gradients
from symgraph.core.variable import SDVariable
from symgraph.ops.elementwise import cast
from symgraph.ops.modes import ByMode
from symgraph.ops.reductions import unbroadcast
from symgraph.ops.views import full_like


class Contribution(NamedTuple):
    value: SDVariable
    mask: SDVariable | None = None
    """Where the value matters; it is 0 elsewhere. None means everywhere."""
    training: bool | None = None
    """The only mode in which it counts. None means both."""
    is_guarded: bool = False
    """Whether a `where` of the user's shaped the mask."""


def fitted(gradient: SDVariable, variable: SDVariable) -> SDVariable:
    """Undo the broadcasting and promotion that `variable` went through."""
    return cast(unbroadcast(gradient, variable.shape), variable.dtype)


def combine(parts: Sequence[Contribution]) -> Contribution:
    if len(parts) == 1:
        return parts[0]
    if len({part.training for part in parts}) > 1:
        return Contribution(in_both_modes(parts, parts[0].value))
    masks = [part.mask for part in parts if part.mask is not None]
    mask = reduce(operator.or_, dict.fromkeys(masks)) if len(masks) == len(parts) else None
    return Contribution(
        _total([part.value for part in parts]),
        mask,
        parts[0].training,
        any(part.is_guarded for part in parts),
    )


def in_both_modes(parts: Sequence[Contribution], model: SDVariable) -> SDVariable:
    """The sum as one variable shaped like `model`, whose plan holds no part of the other mode."""

    def total(training: bool) -> SDVariable:
        values = [part.value for part in parts if part.training in (None, training)]
        return _total(values) if values else full_like(model, 0)

    if all(part.training is None for part in parts):
        return total(True)
    return ByMode.of(total(True), total(False))


def _total(values: list[SDVariable]) -> SDVariable:
    return reduce(operator.add, values)


def check_user_gradients(op: DynamicCustomOp, gradients: object) -> Gradients:
    """What a user's `doDiff` returned, if it keeps the contract."""
    if not isinstance(gradients, list | tuple) or len(gradients) != len(op.inputs):
        raise OpContractError(
            f"doDiff must return a list of {len(op.inputs)} gradients, one for each input "
            f"(None for no dependence), not {gradients!r}"
        )
    for variable, gradient in zip(op.inputs, gradients, strict=True):
        if gradient is None or not is_floating(variable.dtype):
            continue
        what = f"doDiff's gradient for {variable.describe()}"
        if not isinstance(gradient, SDVariable) or gradient.graph is not variable.graph:
            raise OpContractError(f"{what} must be a variable of the same graph, not {gradient!r}")
        if not is_floating(gradient.dtype) or not _is_broadcast_of(gradient, variable, op):
            raise OpContractError(f"{what} cannot be {gradient.describe()}")
    return gradients


def _is_broadcast_of(gradient: SDVariable, variable: SDVariable, op: DynamicCustomOp) -> bool:
    """Whether each size is the variable's own, or one that the op could have broadcast it to."""
    if gradient.ndim < variable.ndim:
        return False
    for axis in range(-gradient.ndim, 0):
        size, own = gradient.shape[axis], variable.shape[axis] if -axis <= variable.ndim else 1
        offered = [v.shape[axis] for v in (*op.inputs, *op.outputs) if -axis <= v.ndim]
        is_known = isinstance(size, int) and isinstance(own, int)
        if size != own and is_known and (own != 1 or size not in offered):
            return False
    return True
