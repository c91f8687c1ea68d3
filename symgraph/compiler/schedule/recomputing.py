"""Computing a cheap value again in a later kernel, instead of keeping it in memory until then.

A layer's activation feeds the next product in the same tile, and is stored only for that product's
gradient. The kernel of the gradient reads the layer's input anyway, so it can make the activation
again, tile by tile. That halves what a convolutional network keeps for its backward pass.
"""

from collections import defaultdict
from dataclasses import replace

from symgraph.compiler.ir.calls import Call
from symgraph.compiler.ir.expressions import Access, Buffer, Storage, nominal
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.schedule.fusion import FusionGroup, span
from symgraph.core import sizes

_LARGE_ELEMENTS = 1 << 16
_MOST_COST = 32  # about what it takes to write a vector to memory and to read it back


def recompute(steps: list[FusionGroup | Call]) -> None:
    """Give each kernel its own copy of the values that then need never leave the cache."""
    users: dict[Buffer, dict[int, None]] = defaultdict(dict)
    for index, step in enumerate(steps):
        for statement in [step] if isinstance(step, Call) else step.axes:
            for access in statement.accesses:
                users[access.buffer][index] = None
    for buffer, indices in users.items():
        is_large = buffer.storage is Storage.TEMPORARY and nominal(buffer.size) >= _LARGE_ELEMENTS
        groups = [step for index in indices if isinstance(step := steps[index], FusionGroup)]
        if is_large and len(groups) == len(indices) > 1:
            _recompute_buffer(buffer, groups[0], groups[1:])


def _recompute_buffer(buffer: Buffer, first: FusionGroup, later: list[FusionGroup]) -> None:
    writers = [statement for statement in first.axes if statement.target.buffer is buffer]
    is_used_at_once = any(access.buffer is buffer for s in first.axes for access in s.reads)
    if not is_used_at_once or not all(map(_is_cheap, writers)):
        return
    plans = [{writer: _axis_in(group, writer) for writer in writers} for group in later]
    if any(None in plan.values() for plan in plans):
        return
    for group, plan in zip(later, plans, strict=True):
        copy = replace(buffer)
        group.axes = {
            _renamed(statement, buffer, copy): axis
            for statement, axis in (plan | group.axes).items()
            if axis is not None
        }


def _is_cheap(writer: Statement) -> bool:
    is_direct = all(access.indirect is None for access in writer.accesses)
    is_elementwise = type(writer) is Statement and writer.reducer is None
    return is_elementwise and is_direct and writer.cost <= _MOST_COST


def _axis_in(group: FusionGroup, writer: Statement) -> int | None:
    """The axis along which the writer can share the group's tiles, without reading more memory."""
    if group.units is None:  # its statements need not have any axis
        return None
    buffer = writer.target.buffer
    members = group.axes.items()
    written = {statement.target.buffer for statement in group.axes}
    read = {(a.buffer, span(s, a, axis)) for s, axis in members for a in s.reads}
    is_in_step = {block for other, block in read if other is buffer} == {buffer.size}
    if not is_in_step or any(a.buffer in written for a in writer.accesses):
        return None
    for axis, length in enumerate(writer.shape):
        moving = [a for a in writer.accesses if a.strides[axis] != 0 or a is writer.target]
        is_read_anyway = all((a.buffer, span(writer, a, axis)) in read for a in moving)
        if is_read_anyway and sizes.exact_quotient(length, group.units) is not None:
            return axis
    return None


def _renamed(statement: Statement, old: Buffer, new: Buffer) -> Statement:
    def change(access: Access) -> Access:
        return access._replace(buffer=new) if access.buffer is old else access

    is_user = any(access.buffer is old for access in statement.accesses)
    return statement.changed(statement.shape, change) if is_user else statement
