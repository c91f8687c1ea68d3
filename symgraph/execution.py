"""Running one op at once, on arrays."""

from collections.abc import Sequence

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.errors import DataTypeError, GraphError, InvalidArgumentError, ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable
from symgraph.samediff import SameDiff


def execute(op: DynamicCustomOp, out: Sequence[Array] | None = None) -> list[Array]:
    """Run one op at once on arrays, with no graph to define.

    Parameters
    ----------
    op
        An op whose inputs are arrays or numbers.
    out
        Arrays to fill, one for each output, with exactly its shape and dtype.

    Returns
    -------
    list
        An array for each output: those of `out`, if it is given.
    """
    if not isinstance(op, DynamicCustomOp):
        raise InvalidArgumentError(f"execute takes an op, not a {type(op).__name__}")
    if op.outputs or any(isinstance(operand, SDVariable | str) for operand in op.operands):
        raise GraphError(f"{op.describe()} has variables as inputs: run it with sd.output")
    sd = SameDiff()
    outputs = op.copy(op.operands).join(sd.graph)
    results = list(sd.output({}, outputs).values())
    if out is None:
        return results
    targets = [out] if isinstance(out, np.ndarray) else list(out)
    if len(targets) != len(results):
        raise InvalidArgumentError(
            f"{op.opName} has {len(results)} outputs, but out has {len(targets)}"
        )
    for position, (target, result) in enumerate(zip(targets, results, strict=True)):
        what = f"out[{position}] of {op.opName}"
        if not isinstance(target, np.ndarray) or not target.flags.writeable:
            raise InvalidArgumentError(f"{what} must be a writable array")
        if target.dtype != result.dtype:
            raise DataTypeError(f"{what} must be {result.dtype}, not {target.dtype}")
        if target.shape != result.shape:
            raise ShapeError(f"{what} must have shape {result.shape}, not {target.shape}")
    for target, result in zip(targets, results, strict=True):
        target[...] = result
    return targets
