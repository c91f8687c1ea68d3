"""The reverse sweep. It knows no op's derivative, only how to put their rules together."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any

from symgraph.core import derivations
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Numbers, Program
from symgraph.core.registry import Gradients
from symgraph.core.tracing import trace
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.random import RandomBits
from symgraph.ops.primitives.arithmetic import Power
from symgraph.ops.primitives.elementwise import Elementwise, cast
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.reductions import unbroadcast
from symgraph.ops.primitives.sources import Scalar
from symgraph.ops.primitives.views import Identity
from symgraph.transforms.autodiff.cotangents import Cotangent, in_both_modes, total
from symgraph.transforms.autodiff.exposure import (
    SELECTING,
    Exposure,
    exposure_after,
    may_select,
    may_start_mask,
)
from symgraph.transforms.autodiff.masking import apply_masked
from symgraph.transforms.autodiff.reach import gradient_path
from symgraph.transforms.autodiff.user_rules import check_user_gradients
from symgraph.transforms.inline import inline
from symgraph.transforms.stabilise.rules import stabilise

Cotangents = Sequence[Cotangent | None]
BODY_RULES: dict[type, Callable[[Any, Cotangents, list[Exposure | None]], Cotangents]] = {}
"""Rules that sweep a body. Each input has its exposure, or None if it needs no gradient."""


class Sweep:
    """One pass from `outputs` back to `wrt`, over the stabilised program, stopping at `leaves`.

    `wrt` gives the exposure of each variable to what lies beyond this sweep. The new nodes go to
    the running builder.
    """

    def __init__(
        self,
        graph: Graph,
        outputs: Sequence[SDVariable],
        wrt: Mapping[SDVariable, Exposure],
        leaves: Collection[SDVariable],
        protected: Collection[SDVariable],
    ) -> None:
        self.graph, self.wrt = graph, wrt
        written, self.variables, self.numbers = trace(outputs, leaves)
        running = (instruction.op.output.op for instruction in written.instructions)
        derivations.require_not_bypassed(graph, wrt, running, "differentiated by")
        sources = {self.numbers[v]: level for v, level in wrt.items() if v in self.numbers}
        path, values = gradient_path(written, sources)
        # A gradient may run without the op that it passed, whose conditions must still be checked.
        self.checked = {n: op for op, _, made in path if op.conditions for n in made}

        own, count = {instruction.outputs[0] for instruction in path}, len(self.variables)
        program, skipped = stabilise(graph, written, own, {self.numbers[v] for v in protected})
        self.bypassed = {self.variables[number] for number in skipped if number < count}

        def keep(instruction: Instruction) -> bool:
            op: Any = instruction.op
            if isinstance(op, RandomBits):  # No gradient passes it, and it reads better whole.
                return True
            return op.has_own_gradient or count > instruction.outputs[0] not in own

        program = inline(graph, program, keep)
        if program is not written:
            path, values = gradient_path(program, sources)
        self.given = set(written.parameters)
        self.results, nodes = program.results, self._define_new_values(program, written)
        self.steps: list[Any] = [
            (nodes.get(i[2]) or self.variables[i[2][0]].op, *i[1:]) for i in path
        ]
        self._sources, self.exposures = sources, dict.fromkeys(values, Exposure.NONE)
        self._may_select = any(map(may_start_mask, program.kinds))
        self.parts: dict[int, list[Cotangent]] = {}

    def _define_new_values(self, program: Program, written: Program) -> dict[Numbers, Any]:
        """Make nodes of what the passes added, and return those by their outputs.

        A value that they only compute differently keeps its variable, which may yet be fed.
        """
        variables: list[Any] = self.variables
        variables += [None] * (len(program.shapes) - len(variables))
        for number, array in program.constants.items():
            variables[number] = self.graph.add_constant(array)
        nodes = {}
        old = set() if program is written else {item.op for item in written.instructions}
        for template, inputs, outputs in program.instructions if old else ():
            if template not in old:
                op = nodes[outputs] = template.copy([variables[number] for number in inputs])
                self.graph.builder.origin = template.origin
                op.join(self.graph, like=[program.shapes[number] for number in outputs])
                for number, output in zip(outputs, op.outputs, strict=True):
                    variables[number] = output if variables[number] is None else variables[number]
        return nodes

    def _find_exposures(self) -> None:
        exposures, sources = self.exposures, self._sources
        exposures.update(sources)
        for op, inputs, outputs in self.steps:
            level = exposure_after(op, [*map(exposures.get, inputs)])
            for number in exposures.keys() & outputs:
                exposures[number] = max(level, exposures[number])

    def run(self, seeds: Sequence[Cotangent]) -> list[Cotangent | None]:
        """The cotangent of each of `wrt`, or None if the outputs do not depend on it."""
        builder = self.graph.builder
        if self._may_select or any(seed.mask is not None for seed in seeds):
            self._find_exposures()  # they only decide what becomes of masks
        for number, seed in zip(self.results, seeds, strict=True):
            self._add(number, seed)
        for op, inputs, outputs in reversed(self.steps):
            builder.origin = op.derived_origin(is_backward=True)
            try:
                if not (_is_plain(op.__class__) and self._pass_plainly(op, inputs, outputs[0])):
                    self._pass_through(op, inputs, outputs)
            except Exception as error:
                op.blame(error, is_backward=True)
                raise
        return [
            in_both_modes(parts).reduced_to(level).cleaned()
            if (parts := self.parts.get(self.numbers.get(variable, -1)))
            else None
            for variable, level in self.wrt.items()
        ]

    def _add(self, number: int, part: Cotangent) -> None:
        if (level := self.exposures.get(number)) is not None:
            part = part if part.mask is None else part.reduced_to(level)
            self.parts.setdefault(number, []).append(part)

    def _gather(self, number: int) -> Cotangent | None:
        if not (parts := self.parts.get(number)):
            return None
        if len(parts) > 1:
            parts[:] = [total(parts).reduced_to(self.exposures[number])]
        if number not in self.checked:
            return parts[0]
        check = Identity(parts[0].value)
        value, forward = check.outputVariable(), self.checked[number]
        check.conditions, check.origin = (
            forward.conditions,
            forward.derived_origin(is_backward=True),
        )
        return parts[0]._replace(value=value)

    def _pass_plainly(self, op: DynamicCustomOp, inputs: Numbers, output: int) -> bool:
        """A shortcut for the commonest cotangent of all: a single one, with no mask and no mode."""
        parts = self.parts
        if len(arriving := parts.get(output) or []) != 1 or output in self.checked:
            return False
        value, mask, _, _, training = arriving[0]
        if mask is not None or training is not None:
            return False
        for number, x, result in zip(inputs, op.inputs, op.doDiff([value])):  # noqa: B905
            if result is not None and number in self.exposures:
                plain = tuple.__new__(Cotangent, (_typed_as(x, result), None, None, True, None))
                parts.setdefault(number, []).append(plain)
        return True

    def _pass_through(self, op: DynamicCustomOp, inputs: Numbers, outputs: Numbers) -> None:
        arriving = [*map(self._gather, outputs)]
        modes = {part.training for part in arriving if part}
        if not modes:
            return
        training = modes.pop()
        if modes:
            arriving, training = [part and in_both_modes([part]) for part in arriving], None
        if type(op) is ByMode and arriving[0]:
            for number, mode in zip(inputs, (True, False), strict=True):
                if training in (None, mode):
                    self._add(number, arriving[0]._replace(training=mode))
            return
        if training is not None:
            arriving = [part and part._replace(training=None) for part in arriving]
        for number, part in zip(inputs, self._pull_back(op, inputs, arriving), strict=True):
            if part is not None:
                self._add(number, part if training is None else part._replace(training=training))

    def _pull_back(self, op: DynamicCustomOp, inputs: Numbers, arriving: Cotangents) -> Cotangents:
        exposures = [*map(self.exposures.get, inputs)]
        if type(op) in BODY_RULES:
            return BODY_RULES[type(op)](op, arriving, exposures)
        if type(op) is Power and type(op.arg(1).op) is Scalar:
            op = self._with_open_exponent(op, inputs[1] in self.given or exposures[1] is not None)
        if not op.is_built_in:
            pairs = zip(arriving, op.outputs, strict=True)
            arriving = [part or Cotangent.nothing(output) for part, output in pairs]
        has_masks = any([part and part.mask is not None for part in arriving])  # noqa: C419
        if has_masks or (may_select(op) and any(exposures)):
            rule = partial(_apply_rule, op, exposures)
            return apply_masked(rule, arriving, [*op.inputs, *op.outputs])
        results = _apply_rule(op, exposures, [part and part.value for part in arriving])
        return [None if result is None else Cotangent(result) for result in results]

    def _with_open_exponent(self, op: Power, is_open: bool) -> Power:
        """The rule builds a literal exponent in, which is wrong if it is fed or varied."""
        if not is_open:
            self.bypassed.add(op.arg(1))
            return op
        twin = op.copy([op.arg(0), +op.arg(1)])
        twin.outputVariables()
        return twin


@cache
def _is_plain(kind: Any) -> bool:
    """Whether an unmasked cotangent needs nothing but the rule, as for most nodes."""
    is_ufunc = issubclass(kind, Elementwise) and kind.is_built_in and kind.ufunc is not None
    return is_ufunc and not issubclass(kind, (Power, *SELECTING))


def _typed_as(x: SDVariable, gradient: SDVariable) -> SDVariable:
    if gradient._shape == x._shape and gradient._dtype is x._dtype:
        return gradient
    return cast(unbroadcast(gradient, x.shape), x.dtype)


def _apply_rule(
    op: DynamicCustomOp, exposures: Sequence[Exposure | None], values: list[SDVariable | None]
) -> Gradients:
    """The op's rule, with the broadcasting and promotion of each input undone."""
    results = op.doDiff(values)
    if not op.is_built_in:
        results = check_user_gradients(op, results)
    return [
        None if result is None or level is None else _typed_as(x, result)
        for result, x, level in zip(results, op.inputs, exposures, strict=True)
    ]
