"""Recognising `x[range(n), labels]`, in which each row is read only for its own result."""

from symgraph.core import sizes
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.gathering import FlatPositions, Gather
from symgraph.ops.primitives.arithmetic import Add, Multiply
from symgraph.ops.primitives.elementwise import Cast
from symgraph.ops.primitives.indexing import CheckIndex, TakeAlong
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.ops.primitives.views import BroadcastTo, Concat, Identity, Reshape, reshape
from symgraph.transforms.stabilise.matching import Matcher


def gather_within_rows(op: Gather, match: Matcher) -> SDVariable | None:
    """As a `TakeAlong`, it shows a Jacobian that the rows stay apart."""
    x, flat = op.inputs
    found = _first_coordinate(flat, match) if flat.ndim else None
    if found is None:
        return None
    (rows, width), count = found, flat.shape[0]
    if x.shape[op.axis] != count * width or not _numbers_the_rows(rows, count, match):
        return None
    before, after = x.shape[: op.axis], x.shape[op.axis + 1 :]
    shape = (*[1] * len(before), count, sizes.product(flat.shape[1:]), *[1] * len(after))
    # Reading the flat positions keeps the checks of the indices, and their messages.
    columns = reshape(flat % sizes.maximum(width, 1), shape)
    if merged := match.producer(x, Reshape):  # a mask that went through it would be written out
        x = merged.arg()
    taken = TakeAlong.of(reshape(x, (*before, count, width, *after)), columns, op.axis + 1)
    return reshape(taken, op.output.shape)


def _first_coordinate(flat: SDVariable, match: Matcher) -> tuple[SDVariable, Extent] | None:
    """`rows` and `width`, if `flat` is `rows * width` plus a checked position below `width`."""
    if positions := match.producer(flat, FlatPositions):
        joined = match.producer(positions.arg(), Concat)
        if joined is None or joined.axis != flat.ndim or joined.arg().shape[-1] != 1:
            return None
        return joined.arg(), sizes.product(positions.shape[1:])
    rank, width = flat.ndim, sizes.product(())
    while total := match.producer(flat, Add):
        product = match.producer(total.arg(0), Multiply)
        check = match.producer(total.arg(1), CheckIndex)
        stride = product and match.producer(product.arg(1), Scalar)
        if not (product and check and stride) or stride.value != check.size:
            return None
        flat, width = product.arg(0), width * check.size
    check = match.producer(flat, CheckIndex)
    return (check.arg(), width) if check and flat.ndim == rank else None


def _numbers_the_rows(x: SDVariable, count: Extent, match: Matcher) -> bool:
    """Whether it holds 0 to `count - 1` along its first axis, whatever the other positions."""
    # A narrower dtype could wrap around.
    while x.shape[:1] == (count,) and x.dtype.itemsize >= 4 and x.dtype.kind in "iu":
        op = match.producer(x, Arange, Add, Multiply, Cast, Identity, Reshape, BroadcastTo)
        if op is None or isinstance(op, Arange):
            return op is not None
        if isinstance(op, BroadcastTo) and op.arg().ndim != x.ndim:
            return False
        is_arithmetic = isinstance(op, Add | Multiply)
        source = match.beside(op, 0 if isinstance(op, Add) else 1) if is_arithmetic else op.arg()
        if source is None:
            return False
        x = source
    return False
