"""Within a kernel, statements over the same positions share one loop nest."""

import math
from dataclasses import dataclass, field

from symgraph.compiler.ir.expressions import Access, accesses, nominal
from symgraph.compiler.ir.statements import MapStatement, Statement, merge_axes
from symgraph.compiler.schedule.blocking import Blocking, choose_blocking
from symgraph.compiler.schedule.fusion import FusionGroup
from symgraph.core import sizes
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Extent, Shape

COUNT = sizes.symbol("#count")
"""How many units the current tile has."""

_MOST_ACCESSES = 20  # beyond this, pointers no longer fit in registers
_MOST_COST = 160


@dataclass(eq=False)
class LoopNest:
    """Statements of one shape. The loops follow its order, and the last axis is vectorised."""

    statements: list[Statement]
    unstored: set[Statement] = field(default_factory=set)
    """Those whose value is needed only in this nest, in registers."""
    prefetches: list[tuple[Access, Extent]] = field(default_factory=list)
    """Accesses to prefetch for other nests, and how many elements ahead."""
    is_generic: bool = False
    """Whether to take even known sizes at run time, so that more nests share the code."""
    blocking: Blocking | None = None

    @property
    def shape(self) -> Shape:
        return self.statements[0].shape

    @property
    def is_product(self) -> bool:
        """Whether it is one matrix product, which the GEMM routine runs instead of loops."""
        return self.statements[0].is_product

    @property
    def cost(self) -> int:
        return sum(statement.cost for statement in self.statements)

    @property
    def accesses(self) -> list[Access]:
        """Those that go to memory."""
        unstored = {statement.target.buffer for statement in self.unstored}
        return [a for s in self.statements for a in s.accesses if a.buffer not in unstored]


def per_unit(size: Extent) -> Extent | None:
    """`size / COUNT`, for the size of a tiled axis."""
    return None if isinstance(size, int) else sizes.exact_quotient(size, COUNT)


def same_address(first: Access, second: Access) -> bool:
    return first._replace(is_whole=False) == second._replace(is_whole=False)


def _over_one_tile(statement: Statement, axis: int, units: Extent) -> Statement:
    share = sizes.exact_quotient(statement.shape[axis], units)
    assert share is not None
    shape = with_size(statement.shape, axis, COUNT * share)
    return statement.changed(shape, lambda a: a._replace(step=a.strides[axis] * share))


def nest_statements(group: FusionGroup, vector_bytes: int) -> list[LoopNest]:
    units = group.units
    pending = [s if units is None else _over_one_tile(s, a, units) for s, a in group.axes.items()]
    earlier = {
        statement: {other for other in pending[:index] if other.target.buffer in touched}
        for index, statement in enumerate(pending)
        for touched in [{access.buffer for access in statement.accesses}]
    }
    nests: list[LoopNest] = []
    done: set[Statement] = set()
    while pending:
        # As among kernels, small statements go first, so that large ones become ready together.
        seed = min((s for s in pending if earlier[s] <= done), key=lambda s: s.elements)
        members = [seed]
        done.add(seed)
        for candidate in pending:
            if candidate not in done and earlier[candidate] <= done:
                joined = _join(members, candidate)
                if joined:
                    members = joined
                    done.add(candidate)
        pending = [statement for statement in pending if statement not in done]
        if not seed.is_product:
            members = _vectorised(merge_axes(members), vector_bytes)
        nests.append(
            LoopNest(members, blocking=None if seed.is_product else choose_blocking(members))
        )
    return nests


def _join(members: list[Statement], candidate: Statement) -> list[Statement] | None:
    """The members and the candidate over one shape, if they can share their loops."""
    first = members[0]
    if first.is_product or candidate.is_product or first.elements != candidate.elements:
        return None
    if isinstance(first, MapStatement) or isinstance(candidate, MapStatement):
        return None
    everything = [*members, candidate]
    touched = {access.buffer for member in members for access in member.accesses}
    is_related = any(access.buffer in touched for access in candidate.accesses)
    if not is_related and any(len(statement.shape) > 1 for statement in everything):
        return None
    too_many = len({access for s in everything for access in s.accesses}) > _MOST_ACCESSES
    if too_many or sum(s.cost for s in everything) > _MOST_COST:
        return None
    shape = max(first.shape, candidate.shape, key=len)
    joined = [s for statement in everything if (s := statement.reshaped(shape)) is not None]
    if len(joined) < len(everything):
        return None
    for member in joined[:-1]:
        if member.target.buffer is joined[-1].target.buffer:
            return None
        for access in joined[-1].reads:
            is_forwarded = member.reducer is None and same_address(access, member.target)
            if access.buffer is member.target.buffer and not is_forwarded:
                return None
    return joined


def _vectorised(statements: list[Statement], vector_bytes: int) -> list[Statement]:
    """Loop interchange: the axis that is cheapest to vectorise goes innermost."""
    shape = statements[0].shape
    if len(shape) < 2:
        return statements
    lanes = vector_bytes // max(4, *(s.value.dtype.itemsize for s in statements))
    used = {access for statement in statements for access in statement.accesses}
    arithmetic = sum(statement.cost for statement in statements)

    def cycles_per_element(axis: int) -> float:
        length = nominal(shape[axis])
        each = arithmetic + sum(_access_cost(access, axis, lanes) for access in used)
        folds = sum(s.reducer is not None and s.target.strides[axis] == 0 for s in statements)
        return (math.ceil(length / lanes) * each + 6 * folds + 2) / length

    best = min(reversed(range(len(shape))), key=cycles_per_element)
    order = [*(axis for axis in range(len(shape)) if axis != best), best]
    return [statement.permuted(order) for statement in statements]


def varies(access: Access, axis: int) -> bool:
    """Whether an access is indexed by data that changes along the axis."""
    return access.indirect is not None and any(
        a.strides[axis] != 0 for a in accesses(access.indirect)
    )


def _access_cost(access: Access, axis: int, lanes: int) -> float:
    stride = access.strides[axis]
    if varies(access, axis):
        return 3 * lanes
    return 0 if stride == 0 else 1 if stride == 1 else 2 * lanes
