"""The step of a loop over a small batch is one kernel whose units are its rows, if they never mix.

Judged alone, so small a step would stay on one thread, or have its products cut by columns. But
threads can take the rows of one kernel through the whole loop, and never wait for each other.
"""

import math

from symgraph.compiler.ir.calls import Call
from symgraph.compiler.ir.expressions import Buffer, Storage, nominal
from symgraph.compiler.ir.loops import LoopCall
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.schedule.fusion import FusionGroup, span

_MOST_STATEMENTS = 96
# Each thread reads all of the weights at every step, so with few rows they must stay in its cache.
_CACHED_BYTES = 512 << 10
_MANY_ROWS = 16


def _row_axis(statement: Statement, written: set[Buffer]) -> int | None:
    """The axis that runs once through each of these buffers that the statement touches."""
    own = [access for access in statement.accesses if access.buffer in written]
    for axis in range(len(statement.shape)):
        if all(a.indirect is None and span(statement, a, axis) == a.buffer.size for a in own):
            return axis
    return None


def fuse_by_rows(loop: LoopCall) -> list[FusionGroup | Call] | None:
    """The kernel of the loop's body; None if ordinary fusion should decide."""
    body, changing = loop.bodies[0], {access.buffer for access in loop.writes}
    statements = [s for s in body.statements if type(s) is Statement]
    is_plain = loop.length is not None and not body.guard and statements == body.statements
    if not is_plain or len(statements) > _MOST_STATEMENTS:
        return None
    touched = {access.buffer for statement in statements for access in statement.accesses}
    cursors = {b: body.cursors[b.position] for b in touched if b.storage is Storage.ARRAY}
    written = {statement.target.buffer for statement in statements}
    written |= {buffer for buffer, cursor in cursors.items() if cursor.start.buffer in changing}
    axes, rows = {}, 0
    for statement in statements:
        axis = _row_axis(statement, written)
        if axis is None or not isinstance(length := statement.shape[axis], int):
            return None
        axes[statement], rows = axis, math.gcd(rows, length)
    fixed = (b for b in touched - written if b not in cursors or cursors[b].stride == 0)
    is_cached = sum(nominal(b.size) * b.dtype.itemsize for b in fixed) <= _CACHED_BYTES
    if rows < (2 if is_cached else _MANY_ROWS) or not any(s.is_product for s in statements):
        return None
    return [FusionGroup(rows, axes)]
