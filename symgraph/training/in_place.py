"""The second half of a large model's step: weights and slots take their next values in place."""

import sys
import weakref
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import filterfalse
from operator import and_, attrgetter, call, is_

import numpy as np

from symgraph.compiler.execute.arena import aligned_bytes
from symgraph.compiler.execute.in_place import OverwritingRegion
from symgraph.core.dtypes import Array
from symgraph.core.errors import GraphError
from symgraph.core.journal import without_collection
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.reductions import AllTrue
from symgraph.runtime.size_values import SizeValues
from symgraph.training.groups import Groups
from symgraph.training.safe_ranges import HIGHEST_RATE, safe_ranges
from symgraph.training.step import Slots
from symgraph.training.update_rule import GRADIENT, WEIGHT, LoneUpdate
from symgraph.training.updaters import STEPS, TrainingConfig
from symgraph.transforms.planning import make_plan

_array_of, _memory_of = attrgetter("array"), attrgetter("array.base")
_UNSHARED = 2  # references: its holder's, and the argument of `getrefcount`


def _empty_like(array: Array) -> Array:
    return aligned_bytes(array.nbytes).view(array.dtype).reshape(array.shape)


def _is_sole_holder(variable: SDVariable) -> bool:
    """Whether nothing else can reach the memory of its array. Every view refers to the owner."""
    if sys.getrefcount(_array_of(variable)) != _UNSHARED:
        return False
    array = _array_of(variable)
    if array.base is None:  # it will live on as the owner, so it must not be remembered either
        return array.flags.owndata and array.flags.carray and not weakref.getweakrefcount(array)
    is_owner = type(array.base) is np.ndarray and array.base.flags.owndata
    return is_owner and array.flags.carray and sys.getrefcount(_memory_of(variable)) == _UNSHARED


class InPlaceUpdate:
    """One native call for all of `variables`. Its methods need the lock of the graph's journal.

    It writes only into memory that nothing else refers to, and gives that a new array object. So
    whoever has seen an array, or remembers it weakly, never finds it changed.
    """

    @without_collection
    def __init__(
        self, variables: Sequence[SDVariable], config: TrainingConfig, groups: Groups, slots: Slots
    ) -> None:
        update = LoneUpdate(config)
        kinds = {(variable.dtype, groups[variable]) for variable in variables}
        by_kind = {kind: safe_ranges(config, *kind) for kind in kinds}
        entries, gradients, steps, checks, bounds = [], [], {}, [], []
        for variable in variables:
            ranges = by_kind[variable.dtype, groups[variable]]
            assert ranges is not None
            present, following = update.add(
                variable.dtype, variable._stored().size, groups[variable]
            )
            gradients.append(present[GRADIENT])
            bounds.append(ranges[GRADIENT][1])
            if STEPS in present:
                steps[present[STEPS]] = slots[variable, STEPS]
            within = []
            for key, value in following.items():
                stored = variable if key == WEIGHT else slots[variable, key]
                entries.append((stored, variable, ranges[key], present[key], value))
                within.append((value >= ranges[key][0]) & (value <= ranges[key][1]))
            checks.append(AllTrue.of(reduce(and_, within)))
        # Weights are copied first, if at all, while the zeros of new slots still take no memory.
        entries.sort(key=lambda entry: entry[0] is not entry[1])
        self.stored, self._owners, self._ranges, present_values, values = zip(*entries, strict=True)
        self._steps, self._largest_gradient = [*steps.values()], min(bounds)
        self._dtypes = [stored.dtype for stored in self.stored]

        fed = [*present_values, *gradients, *steps, update.rate, update.factor]
        plan = make_plan(update.graph, fed, [*values, reduce(and_, checks)])
        assert plan.fed == fed[: len(plan.fed)]  # only the factor can be unused
        self._input_count = len(plan.fed)
        self._region = OverwritingRegion(plan.program, SizeValues(plan, []))
        self._can_overwrite = self._region.can_overwrite({i: i for i in range(len(values))})
        self._made: list[Callable[[], Array | None]] = [lambda: None] * len(values)
        """Weak references to the arrays of the last update."""
        self._were_safe = np.array(False)
        """Whether those lie in the safe ranges. The native call writes this."""

    def _take_over(self) -> bool:
        """Copy each array that is shared. True if all values are in the safe ranges."""
        are_known = all(map(is_, map(call, self._made), map(_array_of, self.stored)))
        is_safe = bool(are_known and self._were_safe)
        # A list, since each array's dtype must be checked.
        is_safe = is_safe or all([*map(self._lies_in_range, range(len(self.stored)))])
        for variable in filterfalse(_is_sole_holder, self.stored):
            copy = _empty_like(variable._stored())
            copy[...] = variable.array
            variable.array = copy
        return is_safe

    def _lies_in_range(self, index: int) -> bool:
        array, (low, high) = self.stored[index].array, self._ranges[index]
        if array is None or array.dtype != self._dtypes[index]:
            name = self._owners[index].name
            raise GraphError(f"{name!r} was edited during a step of fit, which changed nothing")
        return bool(low <= array.min() and array.max() <= high)

    def prepare(
        self,
        gradients: Sequence[Array],
        largest: float,
        rate: Array,
        factor: Array,
        blame: Callable[[SDVariable], Exception],
    ) -> tuple[list[Array], Callable[[], object]]:
        """The next arrays of `stored`, and a call that cannot fail, which fills them.

        `largest` is the greatest magnitude in `gradients`. `blame` gives the error for a variable
        whose update is not finite.
        """
        is_safe = self._take_over() and largest <= self._largest_gradient and rate <= HIGHEST_RATE
        is_in_place = is_safe and self._can_overwrite
        present = [*map(_array_of, self.stored)]
        following = [array.view() if is_in_place else _empty_like(array) for array in present]
        inputs = [*present, *gradients, *map(_array_of, self._steps), rate, factor]
        self._were_safe = np.array(False)
        self._made = [*map(weakref.ref, following)]
        fill = self._region.call_into(inputs[: self._input_count], [*following, self._were_safe])
        if is_in_place:
            return following, fill
        fill()
        for array, owner in zip(following, self._owners, strict=True):
            if not np.isfinite([array.min(), array.max()]).all():
                raise blame(owner)
        return following, tuple  # which does nothing
