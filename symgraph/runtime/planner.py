"""Deciding what a run computes: pick the mode, stabilise, inline and simplify."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice

from symgraph.core import derivations, sizes
from symgraph.core.composite import Composite
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.subgraph import ControlFlow, Subgraph, parameters
from symgraph.core.traversal import GraphView, Replacement
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.random import advanced
from symgraph.ops.primitives.modes import ByMode
from symgraph.runtime.numbering import Numbering
from symgraph.runtime.plan import Plan, Subplan
from symgraph.transforms.rewrites.matching import apply_rewrites
from symgraph.transforms.rewrites.simplify import SIMPLIFYING
from symgraph.transforms.rewrites.stabilise import STABILISING


def make_plan(
    graph: Graph,
    fed: Sequence[SDVariable],
    outputs: Sequence[SDVariable],
    *,
    training: bool = False,
    updates_state: bool = False,
    assignments: Mapping[SDVariable, SDVariable] | None = None,
    optimise: bool = True,
    fold: bool = True,
    known_symbols: int = 0,
    keep: Callable[[DynamicCustomOp], bool] | None = None,
) -> Plan:
    """The plan for `outputs`. `assignments` give stored variables their next values.

    The graph's first `known_symbols` sizes need no feed to tell them. The graph is left as it was.
    The composites that `keep` picks are not inlined, for a caller that has its own form of them.
    """
    graph.require_not_folded(fed, "fed")
    with graph.journal.trial():
        planner = _Planner(graph, fed, training, known_symbols)
        planner.keep = keep
        written = dict(assignments or {})
        ops = planner.written_order([*outputs, *written.values()])
        if updates_state and (updates := _triggered_updates(graph, ops)):
            written |= updates
            ops = planner.written_order([*outputs, *written.values()])
        state = graph.generator
        if state is not None and state not in fed and any(state in op.inputs for op in ops):
            written[state] = advanced(state)
        roots = [*outputs, *written.values()]
        if optimise:
            apply_rewrites(STABILISING, planner.view, ops)
        ops = planner.inlined_order(roots)
        if optimise:
            apply_rewrites(SIMPLIFYING, planner.view, ops)
        plan = planner.number(roots, optimise, fold)
        plan.written = list(written)
        for op, _, numbers in plan.instructions:
            if isinstance(op, ControlFlow):
                is_used = [number in plan.used for number in numbers]
                plan.subplans[numbers] = [
                    _subplan(op, body, is_used, training, optimise) for body in op.subgraphs
                ]
        return plan


def _subplan(
    op: ControlFlow, body: Subgraph, is_used: list[bool], training: bool, optimise: bool
) -> Subplan:
    graph = op.sd.graph
    known = len(graph.sizes.sources)
    with graph.scratch(), graph.sizes.conditionally(op.is_conditional):
        fed = parameters(graph, op.parameter_types())
        results = body.replay(graph, fed)
        wanted = op.needed_results(body, is_used)
        outputs = [results[position] for position in wanted]
        plan = make_plan(
            graph, fed, outputs, training=training, optimise=optimise, known_symbols=known
        )
    positions = {variable: position for position, variable in enumerate(fed)}
    return Subplan(plan, [positions[variable] for variable in plan.fed], wanted)


def _triggered_updates(graph: Graph, ops: list[DynamicCustomOp]) -> dict[SDVariable, SDVariable]:
    """The next value of each state whose layer runs, forward or backward, chained in order."""
    running = {*ops, *(op.origin.source for op in ops)} if graph.updates else ()
    latest: dict[SDVariable, SDVariable] = {}
    for update in graph.updates:
        state, *others = update.inputs
        if others[-1].op in running:
            with graph.deriving(update.origin):
                latest[state] = update.copy([latest.get(state, state), *others]).outputVariable()
    return latest


class _Planner:
    def __init__(
        self, graph: Graph, fed: Sequence[SDVariable], training: bool, known_symbols: int
    ) -> None:
        self.known_symbols = known_symbols
        self.graph, self.fed, self.training = graph, fed, training
        self.view = GraphView(fed)
        self.keep: Callable[[DynamicCustomOp], bool] | None = None
        self._inlined: dict[object, Sequence[SDVariable]] = {}
        self._latest: tuple[object, list[DynamicCustomOp]] = None, []
        self.conditional: dict[DynamicCustomOp, None] = {}

    def _pick_mode(self, op: DynamicCustomOp) -> Replacement:
        # Conditions hold even if a rewrite removes the op, or only its gradient runs.
        source = op.origin.source
        if op.conditions:
            self.conditional[op] = None
        if source is not None and source.conditions:
            self.conditional[source] = None
        return [op.branch(self.training)] if type(op) is ByMode else None

    def _inline(self, op: DynamicCustomOp) -> Replacement:
        picked = self._pick_mode(op)
        if not isinstance(op, Composite) or (self.keep and self.keep(op)):
            return picked
        # A gradient often asks for what the forward part has, such as the same softmax.
        key = op.identity(tuple(self.view.inputs(op))) if op.is_built_in else op
        if key not in self._inlined:
            self._inlined[key] = op.inline()
        return self._inlined[key]

    def written_order(self, roots: Sequence[SDVariable]) -> list[DynamicCustomOp]:
        ops = self._order(roots, self._pick_mode)
        derivations.require_not_bypassed(self.graph, self.fed, ops, "fed")
        return ops

    def inlined_order(self, roots: Sequence[SDVariable]) -> list[DynamicCustomOp]:
        basis, ops = self._latest
        is_current = basis == (len(self.view.replacements), *roots)
        if is_current and not any(issubclass(kind, Composite) for kind in set(map(type, ops))):
            return ops
        return self._order(roots, self._inline)

    def _order(
        self, roots: Sequence[SDVariable], rewrite: Callable[[DynamicCustomOp], Replacement]
    ) -> list[DynamicCustomOp]:
        ops = self.view.order(roots, rewrite)
        self._latest = (len(self.view.replacements), *roots), ops
        return ops

    def number(self, roots: Sequence[SDVariable], optimise: bool, fold: bool) -> Plan:
        """Also brings in, ahead of the rest, the variables that tell the sizes in use."""
        sources: list[SDVariable] = []
        while True:
            ops = self.inlined_order([*sources, *roots])
            reached = self.view.leaves_of(ops, [*sources, *roots])
            needed, late = self._size_sources(ops, reached)
            if set(needed) <= set(sources):
                break
            sources = list(dict.fromkeys([*needed, *sources]))
        numbering = Numbering(self.graph, self.view, optimise, fold)
        numbering.require_feeds(reached)
        for source in sources:
            if source in self.view.leaves:
                numbering.value(source)
        for op in ops:
            numbering.add(op)
        for op in self.conditional:
            numbering.add_conditions(op)
        numbering.add_broadcast_conditions()
        numbering.plan.has_late_sizes = late
        return numbering.finish(roots)

    def _size_sources(
        self, ops: list[DynamicCustomOp], reached: Collection[SDVariable]
    ) -> tuple[list[SDVariable], bool]:
        table = self.graph.sizes
        if not table.sources:
            return [], False
        extents = {size for op in ops for size in op.iArgs}
        extents.update(*{output.shape for op in ops for output in op.outputs})
        extents.update(
            size for op in ops if isinstance(op, ControlFlow) for size in op.sizes_in_use()
        )
        wanted = _symbols(map(table.resolve, extents))
        used_feeds = [variable for variable in self.fed if variable in reached]
        sources, late = [], False
        found = [
            (sizes.symbol(symbol), source)
            for symbol, source in table.sources.items()
            if source is not None and source.op is not None
        ]
        for symbol, first in islice(table.sources.items(), self.known_symbols, None):
            if symbol not in wanted or any(symbol in map(str, v.shape) for v in used_feeds):
                continue
            telling = [v for v in self.fed if symbol in map(str, v.shape)]
            telling += [v for v in (*used_feeds, *self.fed) if symbol in _symbols(v.shape)]
            # An op that finds the size is better than a placeholder that was not fed.
            finders = (v for size, v in found if str(table.resolve(size)) == symbol)
            is_unfed = first is None or first.op is None
            source = telling[0] if telling else next(finders, first) if is_unfed else first
            late |= not telling
            if source is not None:
                sources.append(source)
        return sources, late


def _symbols(extents: Iterable[sizes.Extent]) -> set[str]:
    return {symbol for extent in extents for symbol in sizes.symbols(extent)}
