"""The reverse sweep. It knows no op's derivative, only how to put their rules together."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from symgraph.autodiff import masks
from symgraph.autodiff.contributions import (
    Contribution,
    check_user_gradients,
    combine,
    fitted,
    in_both_modes,
)
from symgraph.core import edits
from symgraph.core.composite import Composite
from symgraph.core.dtypes import is_floating
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import Gradients
from symgraph.core.traversal import GraphView, Replacement
from symgraph.core.variable import SDVariable
from symgraph.ops.elementwise import Where
from symgraph.ops.modes import ByMode
from symgraph.ops.reductions import unbroadcast
from symgraph.ops.views import StopGradient, full_like
from symgraph.rewrites.matching import apply_rewrites
from symgraph.rewrites.stabilise import STABILISING

SUBGRAPH_RULES: dict[type[DynamicCustomOp], Callable[[Any, Gradients, list[bool]], Gradients]] = {}
"""Rules that are also told which inputs need a gradient, since each costs them a sweep's work."""


class Sweep:
    """One pass from `outputs` back to `wrt`, over the stabilised graph, stopping at `leaves`."""

    def __init__(
        self,
        graph: Graph,
        outputs: Sequence[SDVariable],
        wrt: Sequence[SDVariable],
        leaves: Collection[SDVariable],
        protected: Collection[SDVariable],
    ) -> None:
        self.graph, self.outputs, self.wrt = graph, outputs, wrt
        self.view = view = GraphView(leaves)
        written = view.order(outputs)
        used = set(written) if graph.bypassed else ()
        earlier = [gradient for gradient in graph.bypassed if gradient.op in used]
        edits.require_not_bypassed(wrt, earlier, "differentiated by")
        self.ops = self._dependent(written)
        self._independent = set(written).difference(self.ops)
        self.bypassed = apply_rewrites(STABILISING, view, self.ops, protected)
        if view.replacements or any(map(self._needs_inlining, self.ops)):
            self._separate(wrt)
            self.ops = self._dependent(view.order(outputs, self._inline))
        self.parts: dict[SDVariable, list[Contribution]] = {}

    def _separate(self, variables: Sequence[SDVariable]) -> None:
        """Give each replaced variable a stand-in of its own, which gathers only its gradient."""
        for variable in variables:
            if variable in self.view.replacements:
                self.view.replacements[variable] = +self.view.replacements[variable]

    @staticmethod
    def _needs_inlining(op: DynamicCustomOp) -> bool:
        return isinstance(op, Composite) and not op.has_own_gradient

    def _inline(self, op: DynamicCustomOp) -> Replacement:
        if op in self._independent or not self._needs_inlining(op):
            return None
        assert isinstance(op, Composite)
        return [+output for output in op.inline()]

    def _dependent(self, ops: list[DynamicCustomOp]) -> list[DynamicCustomOp]:
        """The ops that a gradient can pass through. Also sets `active` and `exposed`."""
        view = self.view
        self.active = active = {view.resolve(variable) for variable in self.wrt}
        # Variables whose gradient may meet an infinite slope, and so needs its mask: for any
        # mask, and for that of a guard, which also passes ops that mix elements.
        self.exposed: dict[bool, set[SDVariable]] = {False: set(), True: set()}
        dependent = []
        for op in ops:
            inputs = view.inputs(op) if view.replacements else op.inputs
            if active.isdisjoint(inputs) or type(op) is StopGradient:
                continue
            dependent.append(op)
            outputs = [v for v in op.outputs if is_floating(v.dtype) and v not in view.leaves]
            active.update(outputs)
            kind = type(op)
            if kind in masks.REACH:
                is_steep = kind not in masks.KEEPS_ZEROS
                for is_guarded, exposed in self.exposed.items():
                    passes = is_guarded or kind not in masks.MIXING
                    if passes and (is_steep or not exposed.isdisjoint(inputs)):
                        exposed.update(outputs)
        return dependent

    def run(self, seeds: Sequence[SDVariable]) -> list[SDVariable]:
        graph, resolve = self.graph, self.view.resolve
        for output, seed in zip(self.outputs, seeds, strict=True):
            self.parts.setdefault(resolve(output), []).append(Contribution(seed))
        outer, graph.literals = (graph.origin, graph.literals), {}
        try:
            for op in reversed(self.ops):
                graph.origin = op.derived_origin(is_backward=True)
                try:
                    self._pass_through(op)
                except Exception as error:
                    op.blame(error, is_backward=True)
                    raise
        finally:
            graph.origin, graph.literals = outer
        return [in_both_modes(self.parts.get(resolve(v), []), v) for v in self.wrt]

    def _gather(self, output: SDVariable) -> Contribution | None:
        if output not in self.parts or output in self.view.leaves:
            return None
        total = combine(self.parts[output])
        self.parts[output] = [total]
        return total

    def _pass_through(self, op: DynamicCustomOp) -> None:
        arriving = [self._gather(output) for output in op.outputs]
        present = [part for part in arriving if part is not None]
        if not present:
            return
        training, mask = present[0].training, present[0].mask
        values = [part and part.value for part in arriving]
        if len(present) > 1:
            if any(part.training != training for part in present):
                values = [part and in_both_modes([part], part.value) for part in arriving]
                training = None
            same_shape = len({part.value.shape for part in present}) == 1
            for part in present[1:]:
                has_masks = same_shape and mask is not None and part.mask is not None
                mask = mask | part.mask if has_masks else None  # type: ignore[operator]

        inputs, kind = self.view.inputs(op) if self.view.replacements else op.inputs, type(op)
        reached: Gradients = [None] * len(inputs)
        is_guarded = masks.is_guard(op) or (mask is not None and present[0].is_guarded)
        at_risk = self.exposed[is_guarded]
        if kind in masks.REACH and mask is not None:
            reached = masks.REACH[kind](op, mask)
            if kind in masks.MIXING:
                op = masks.without_unreached(op, reached)
        elif kind in masks.SELECTING and not at_risk.isdisjoint(inputs):
            reached = masks.REACH[kind](op, masks.everywhere(op.output))

        gradients = self._apply_rule(op, values, inputs)
        for position, variable in enumerate(inputs):
            gradient, reach, mode = gradients[position], reached[position], training
            if gradient is None or variable not in self.active:
                continue
            if kind is ByMode:
                mode = position == 0
                if training not in (None, mode):
                    continue
            if reach is not None and mask is not None and kind not in masks.KEEPS_ZEROS:
                gradient = Where.of(reach, gradient, 0)
            is_needed = reach is not None and variable in at_risk
            reach = unbroadcast(reach, variable.shape) if reach is not None and is_needed else None
            part = Contribution(fitted(gradient, variable), reach, mode, is_guarded)
            self.parts.setdefault(variable, []).append(part)

    def _apply_rule(
        self, op: DynamicCustomOp, values: list[SDVariable | None], inputs: Sequence[SDVariable]
    ) -> Gradients:
        if type(op) is ByMode:
            return values * 2
        if type(op) in SUBGRAPH_RULES:
            return SUBGRAPH_RULES[type(op)](op, values, [v in self.active for v in inputs])
        if op.is_built_in:
            return op.doDiff(values)
        pairs = zip(values, op.outputs, strict=True)
        filled = [full_like(output, 0) if value is None else value for value, output in pairs]
        return check_user_gradients(op, op.doDiff(filled))
