"""Keeping a diagonal implicit through linear ops.

Where an op keeps the diagonal's axis, it simply runs once. Where it sums over that axis, each row
needs only its own block. So a Jacobian whose rows do not mix costs about as much as one gradient,
and one row's NaN cannot reach another.
"""

from collections.abc import Sequence

from symgraph.core import sizes
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Extent
from symgraph.ops.primitives import arithmetic, indexing, logic, reductions, views
from symgraph.ops.primitives.elementwise import Cast, Elementwise, Where
from symgraph.ops.primitives.fourier import FourierTransform
from symgraph.ops.primitives.linear_algebra import Solve
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.scans import CumSum, LinearRecurrence
from symgraph.ops.primitives.windows import Overlap
from symgraph.transforms.autodiff.mask_rules import is_zero
from symgraph.transforms.batching.axes import passage
from symgraph.transforms.batching.rows import STACKED, Rows, from_blocks, own_blocks
from symgraph.transforms.batching.rules import rule_for

_ZERO_IF_FIRST = (
    *(views.View, Cast, arithmetic.Negative, arithmetic.Divide, CumSum, Overlap, FourierTransform),
    *(reductions.Sum, reductions.AnyTrue, reductions.Unbroadcast),
    *(indexing.TakeAlong, indexing.ScatterAlong),
)
_ZERO_IF_ANY = (arithmetic.Multiply, logic.And, MatMul, Contract)
_ZERO_IF_ALL = (arithmetic.Add, arithmetic.Subtract, logic.Or, logic.Greater, views.Concat, ByMode)


def gives_zero(op: DynamicCustomOp, zeros: Sequence[bool]) -> bool:
    """Whether the output counts as 0 where the flagged inputs are."""
    if isinstance(op, Where):
        return zeros[2] and (zeros[0] or zeros[1])
    if isinstance(op, Solve | LinearRecurrence):
        return zeros[1]
    if isinstance(op, _ZERO_IF_FIRST) or (isinstance(op, views.Pad) and not op.fill):
        return zeros[0]
    return (
        any(zeros) if isinstance(op, _ZERO_IF_ANY) else isinstance(op, _ZERO_IF_ALL) and all(zeros)
    )


def through_diagonal(op: DynamicCustomOp, count: Extent, inputs: Sequence[Rows]) -> Rows | None:
    """The op's one output, or None if its diagonal inputs must be written out first."""
    position, (value, axis) = next(item for item in enumerate(inputs) if item[1].is_diagonal)
    way = passage(op, position, axis, count)
    if way is None or sizes.exact_quotient(value.shape[axis], count) is None:
        return None
    zeros = [rows.is_diagonal or is_zero(rows.value) for rows in inputs]
    pairs = [*zip(inputs, way.inputs, strict=True)]
    if not gives_zero(op, zeros) or any(r.is_diagonal and r.layout != own for r, own in pairs):
        return None
    has_stacked = any(rows.is_stacked for rows in inputs)
    if way.output is not None and not has_stacked:
        return Rows(op.copy([rows.value for rows in inputs]).outputVariable(), way.output)
    if has_stacked and not isinstance(op, Elementwise | MatMul | Contract):
        return None
    if any(rows.is_stacked and own is not None for rows, own in pairs):
        return None
    blocks = [rows if own is None else own_blocks(rows.value, own, count) for rows, own in pairs]
    rule = rule_for(op)
    assert rule is not None
    [result] = rule(op, count, *blocks)
    return Rows(result, STACKED) if way.output is None else from_blocks(result, way.output)
