"""Running a planned step, and storing all of it or none."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from symgraph.compiler.compiled import native_backend
from symgraph.compiler.locks import fork_safe_lock
from symgraph.core.dtypes import Array
from symgraph.core.errors import NonFiniteError
from symgraph.core.journal import at_once, setter
from symgraph.core.variable import SDVariable, VariableType
from symgraph.runtime.function import Function, Prepared, Recent
from symgraph.runtime.kernels import Backend, Kernel
from symgraph.training.groups import Groups, groups_of
from symgraph.training.step import BAD_LOSS, FINE, ObjectiveOf, Slots, at_risk, plan_step
from symgraph.transforms.planning import Plan

if TYPE_CHECKING:
    from symgraph.training.in_place import InPlaceUpdate
    from symgraph.training.stepper import Stepper

_WRITING = fork_safe_lock()  # a new process must not start with half an update


class StepFunction(Function):
    """Each call is one step of `trainer`. It gives the loss and the loss's parts."""

    def __init__(
        self,
        trainer: Stepper,
        objective: ObjectiveOf,
        rate: SDVariable,
        slots: Slots,
        backend: Backend,
    ) -> None:
        graph, config = trainer.graph, trainer.required_config()
        is_native = backend is native_backend
        groups: Groups = {}  # as of the latest plan, since an edit may rename a variable

        def planning(fed: Sequence[SDVariable]) -> tuple[Plan, list[str]]:
            groups.clear()
            groups.update(groups_of(graph, config))
            return plan_step(graph, objective, config, groups, rate, slots, is_native, fed)

        super().__init__(graph, planning, backend)
        self._trainer, self._config, self._rate, self._slots = trainer, config, rate, slots
        self._groups = groups
        self._updates: Recent[InPlaceUpdate] = Recent(4)

    def _kernel(self, plan: Plan, names: Sequence[str]) -> Kernel:
        kernel = super()._kernel(plan, names)
        if plan.deferred:
            from symgraph.compiler.execute.region import Region  # LLVM is slow to import
            from symgraph.compiler.execute.step_region import StepRegion

            if isinstance(kernel, Region):
                lent = range(len(names), len(names) + len(plan.deferred))
                return StepRegion(kernel.program, lent)
        return kernel

    def _update_for(self, deferred: tuple[SDVariable, ...]) -> InPlaceUpdate:
        key = deferred, *((variable.dtype, self._groups[variable]) for variable in deferred)
        if key not in self._updates:
            from symgraph.training.in_place import InPlaceUpdate  # LLVM is slow to import

            update = InPlaceUpdate(deferred, self._config, self._groups, self._slots)
            self._updates.remember(key, update)
        return self._updates[key]

    def _commit(self, prepared: Prepared, results: Sequence[Array]) -> None:
        """No transaction, since what is written in place could not be undone."""
        plan, journal, trainer = prepared.plan, self.graph.journal, self._trainer
        if (fault := int(results[1])) == BAD_LOSS:
            raise self._refusal(f"the loss is {results[0]}")
        if fault != FINE:
            raise self._blame(at_risk(self.graph)[fault])
        stored, arrays = plan.written, [*results[len(results) - len(plan.written) :]]
        update = self._update_for(plan.deferred) if plan.deferred else None
        fills = []
        with journal.lock:
            stored = stored if update is None else [*stored, *update.stored]
            journal.remember(stored, "array")
            journal.remember([trainer], "iteration")
            if update is not None:
                *gradients, largest, factor = results[len(prepared.names) :][
                    : len(plan.deferred) + 2
                ]
                rate = self._rate._stored()
                following, fill = update.prepare(
                    gradients, float(largest), rate, factor, self._blame
                )
                arrays += following
                fills.append(fill)
            count = partial(setattr, trainer, "iteration", trainer.iteration + 1)
            with _WRITING if fills else nullcontext():
                at_once(*fills, setter(stored, "array", arrays), count)

    def _blame(self, variable: SDVariable) -> NonFiniteError:
        is_trained = variable.variable_type is VariableType.VARIABLE
        return self._refusal(
            f"{'the gradient or the update' if is_trained else 'the next value'} of "
            f"{variable.name!r} (defined at {variable.line}) is not finite"
        )

    def _refusal(self, cause: str) -> NonFiniteError:
        return NonFiniteError(
            f"{cause} at {self._trainer.position()}. That step changed nothing. Look for NaN or "
            "huge values in the data, or lower the learning rate"
        )
