"""The reverse sweep. It knows no op's derivative, only how to put their rules together."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from symgraph.core import derivations
from symgraph.core.composite import Composite
from symgraph.core.dtypes import is_floating
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import Gradients
from symgraph.core.traversal import GraphView, Replacement
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.arithmetic import Power
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.reductions import unbroadcast
from symgraph.ops.primitives.sources import Scalar
from symgraph.ops.primitives.views import StopGradient
from symgraph.transforms.autodiff.cotangents import Cotangent, in_both_modes, total
from symgraph.transforms.autodiff.exposure import Exposure, exposure_after, may_select
from symgraph.transforms.autodiff.masking import apply_masked
from symgraph.transforms.autodiff.user_rules import check_user_gradients
from symgraph.transforms.rewrites.matching import apply_rewrites
from symgraph.transforms.rewrites.stabilise import STABILISING

Cotangents = Sequence[Cotangent | None]
SUBGRAPH_RULES: dict[type, Callable[[Any, Cotangents, list[Exposure | None]], Cotangents]] = {}
"""Rules that sweep a body. Each input has its exposure, or None if it needs no gradient."""


class Sweep:
    """One pass from `outputs` back to `wrt`, over the stabilised graph, stopping at `leaves`.

    `wrt` gives the exposure of each variable to what lies beyond this sweep.
    """

    def __init__(
        self,
        graph: Graph,
        outputs: Sequence[SDVariable],
        wrt: Mapping[SDVariable, Exposure],
        leaves: Collection[SDVariable],
        protected: Collection[SDVariable],
    ) -> None:
        self.graph, self.outputs, self.wrt = graph, outputs, wrt
        self.view = view = GraphView(leaves)
        written = view.order(outputs)
        derivations.require_not_bypassed(graph, wrt, written, "differentiated by")
        self.ops = self._dependent(written)
        self._independent = set(written).difference(self.ops)
        self.bypassed = apply_rewrites(STABILISING, view, self.ops, protected)
        if view.replacements or any(map(self._needs_inlining, self.ops)):
            self._separate(wrt)
            self.ops = self._dependent(view.order(outputs, self._inline))
        self.parts: dict[SDVariable, list[Cotangent]] = {}

    def _separate(self, variables: Collection[SDVariable]) -> None:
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
        """The ops that a gradient can pass through. Also sets `active`."""
        view = self.view
        self.active = active = {view.resolve(v): level for v, level in self.wrt.items()}
        dependent = []
        for op in ops:
            inputs = view.inputs(op) if view.replacements else op.inputs
            levels = [active[variable] for variable in inputs if variable in active]
            if not levels or type(op) is StopGradient:
                continue
            dependent.append(op)
            level = exposure_after(op, inputs, max(levels), active, view.producer)
            for output in op.outputs:
                if is_floating(output.dtype) and output not in view.leaves:
                    active[output] = max(level, active.get(output, level))
        return dependent

    def run(self, seeds: Sequence[Cotangent]) -> list[Cotangent | None]:
        """The cotangent of each of `wrt`, or None if the outputs do not depend on it."""
        graph, resolve = self.graph, self.view.resolve
        for output, seed in zip(self.outputs, seeds, strict=True):
            self._add(resolve(output), seed)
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
        return [
            in_both_modes(parts).reduced_to(level).cleaned()
            if (parts := self.parts.get(resolve(variable)))
            else None
            for variable, level in self.wrt.items()
        ]

    def _add(self, variable: SDVariable, part: Cotangent) -> None:
        if variable in self.active:
            self.parts.setdefault(variable, []).append(part.reduced_to(self.active[variable]))

    def _gather(self, output: SDVariable) -> Cotangent | None:
        if output not in self.parts or output in self.view.leaves:
            return None
        self.parts[output] = [whole := total(self.parts[output]).reduced_to(self.active[output])]
        return whole

    def _pass_through(self, op: DynamicCustomOp) -> None:
        arriving = [self._gather(output) for output in op.outputs]
        modes = {part.training for part in arriving if part}
        if not modes:
            return
        training = modes.pop()
        if modes:
            arriving, training = [part and in_both_modes([part]) for part in arriving], None
        inputs = self.view.inputs(op) if self.view.replacements else op.inputs
        if type(op) is ByMode and arriving[0]:
            for variable, mode in zip(inputs, (True, False), strict=True):
                if training in (None, mode):
                    self._add(variable, arriving[0]._replace(training=mode))
            return
        if training is not None:
            arriving = [part and part._replace(training=None) for part in arriving]
        for variable, part in zip(inputs, self._pull_back(op, inputs, arriving), strict=True):
            if part is not None:
                self._add(variable, part if training is None else part._replace(training=training))

    def _pull_back(
        self, op: DynamicCustomOp, inputs: Sequence[SDVariable], arriving: Cotangents
    ) -> Cotangents:
        if type(op) in SUBGRAPH_RULES:
            return SUBGRAPH_RULES[type(op)](op, arriving, [*map(self.active.get, inputs)])
        if type(op) is Power and type(op.arg(1).op) is Scalar:
            op = self._with_open_exponent(op)
        if not op.is_built_in:
            pairs = zip(arriving, op.outputs, strict=True)
            arriving = [part or Cotangent.nothing(output) for part, output in pairs]
        rule = partial(self._apply_rule, op, inputs)
        has_masks = any(part and part.mask is not None for part in arriving)
        if has_masks or (may_select(op) and any(map(self.active.get, inputs))):
            return apply_masked(rule, arriving, [*op.inputs, *op.outputs])
        results = rule([part and part.value for part in arriving])
        return [None if result is None else Cotangent(result) for result in results]

    def _with_open_exponent(self, op: Power) -> Power:
        """The rule builds a literal exponent in, which is wrong if it is fed or varied."""
        exponent = op.arg(1)
        if exponent not in self.view.leaves and exponent not in self.active:
            self.bypassed.add(exponent)
            return op
        twin = op.copy([op.arg(0), +exponent])
        twin.outputVariables()
        return twin

    def _apply_rule(
        self, op: DynamicCustomOp, inputs: Sequence[SDVariable], values: list[SDVariable | None]
    ) -> Gradients:
        """The op's rule, with the broadcasting and promotion of each input undone."""
        results = op.doDiff(values)
        if not op.is_built_in:
            results = check_user_gradients(op, results)
        return [
            cast(unbroadcast(result, variable.shape), variable.dtype)
            if result is not None and variable in self.active
            else None
            for result, variable in zip(results, inputs, strict=True)
        ]
