"""Holding a user's `doDiff` to its contract."""

from symgraph.core.dtypes import is_floating
from symgraph.core.errors import OpContractError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import Gradients
from symgraph.core.variable import SDVariable


def check_user_gradients(op: DynamicCustomOp, gradients: object) -> Gradients:
    """What a user's `doDiff` returned, if it keeps the contract."""
    hidden = getattr(op, "hidden_inputs", 0)
    if isinstance(gradients, list | tuple) and len(gradients) + hidden == len(op.inputs):
        gradients = [*gradients, *[None] * hidden]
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
