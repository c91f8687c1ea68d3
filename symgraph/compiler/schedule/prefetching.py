"""Overlapping a kernel's memory traffic with its arithmetic.

A kernel's loops take turns on a tile, so the one that first touches an array only waits for
memory, and the others leave memory idle. The busiest loop therefore asks for what the rest need.
"""

from __future__ import annotations

from symgraph.compiler.ir.expressions import Buffer, Storage, nominal, restride
from symgraph.compiler.ir.operations import cost
from symgraph.compiler.schedule.nesting import COUNT, Nest

_LARGE_ELEMENTS = 1 << 17  # a smaller array is probably in a near cache already
_BUSY_COST = 12


def _cost(nest: Nest) -> int:
    return sum(cost(statement.value) for statement in nest.statements)


def plan_prefetches(nests: list[Nest]) -> None:
    loops = [nest for nest in nests if not nest.is_generic and not nest.is_product]
    host = max(loops, key=lambda nest: _cost(nest) * nest.statements[0].elements, default=None)
    if host is None or _cost(host) < _BUSY_COST:
        return
    seen, has_passed_host = set[Buffer](), False
    for nest in nests:
        has_passed_host |= nest is host
        seen.update(statement.target.buffer for statement in nest.unstored)  # never in memory
        for statement in nest.statements:
            for access in statement.accesses:
                buffer = access.buffer
                is_far = (
                    buffer.storage in (Storage.ARRAY, Storage.TEMPORARY)
                    and nominal(buffer.size) >= _LARGE_ELEMENTS
                )
                if (
                    is_far
                    and buffer not in seen
                    and nest is not host
                    and access.step != 0
                    and access.place is None
                ):
                    strides = restride(nest.shape, access.strides, host.shape)
                    if strides and strides[-1] == 1:
                        ahead = 0 if has_passed_host else COUNT * access.step
                        host.prefetches.append((access._replace(strides=strides), ahead))
                seen.add(buffer)
