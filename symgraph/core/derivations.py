"""What each gradient was derived from, so that no feed or edit can make it silently stale."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from symgraph.core.errors import GraphError
from symgraph.core.tracing import ancestors
from symgraph.core.variable import SDVariable

if TYPE_CHECKING:
    from symgraph.core.graph import Graph
    from symgraph.core.op import DynamicCustomOp

Variables = frozenset[SDVariable]


class Derivation(NamedTuple):
    of: Variables
    wrt: Variables
    bypassed: Variables
    """Those that a stabler formula let the gradient skip. It is blind to their feeds."""

    def mapped(self, change: Callable[[Variables], Iterable[SDVariable]]) -> Derivation:
        return Derivation(*(frozenset(change(part)) for part in self))


def note(gradient: SDVariable, derivations: Iterable[Derivation]) -> None:
    """Record that `gradient` holds these derivatives, as far as their variables still exist."""
    graph = gradient.graph
    if parts := [frozenset[SDVariable]().union(*each) for each in zip(*derivations, strict=True)]:
        merged = Derivation(*parts).mapped(lambda part: filter(graph.has, part))
        graph.journal.set_item(gradient.builder.derivations, gradient, merged)


def require_not_bypassed(
    graph: Graph,
    variables: Iterable[SDVariable],
    running: Iterable[DynamicCustomOp | None] | None,
    action: str,
) -> None:
    """Refuse to treat a variable as a leaf if a gradient, among the `running` ops, skips it."""
    wanted = set(variables)
    blind = {g: skipped for g, d in graph.derivations.items() if (skipped := d.bypassed & wanted)}
    ops = set(running) if blind and running is not None else None
    for gradient, (variable, *_) in blind.items():
        if ops is None or gradient.op in ops:
            raise GraphError(
                f"{variable.name!r} cannot be {action}: the gradient {gradient.name!r} uses a "
                "stabler formula that skips it. Ask for the gradient of that variable itself, "
                "or use sd.calculate_gradients, which takes the feeds into account"
            )


def require_no_gradient_through(old: SDVariable, *new: SDVariable, is_kept: bool = False) -> None:
    """Refuse to change `old`, or base it on `new`, if a gradient has built its derivative in.

    With `is_kept`, `old` stays and its users change, which outdates a gradient by `old` too.
    """
    sources = ancestors([old, *new]) if old.graph.derivations else set()
    if not is_kept:
        sources.discard(old)
    for gradient, derivation in old.graph.derivations.items():
        if not sources.isdisjoint(derivation.wrt) and old in ancestors(derivation.of):
            raise GraphError(
                f"the gradient {gradient.name!r} was derived through {old.name!r} as it is "
                "now: replace first, and differentiate afterwards"
            )
