"""The values that a plan's unknown sizes have in one run."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from symgraph.core import sizes
from symgraph.core.errors import FeedError, ShapeError
from symgraph.core.program import Program
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.transforms.planning import Plan


class SizeValues:
    """Made once for each set of fed shapes, which it checks against the plan."""

    def __init__(self, plan: Plan, fed_shapes: Sequence[tuple[int, ...]]) -> None:
        self.values: dict[str | Size, Extent] = {}
        self._results: dict[Size, Extent] = {}
        self.cache: dict[object, Any] = {}
        """What steps have worked out from these sizes."""
        self._told_by: dict[str | Size, str] = {}
        self._pending = plan.program.conditions
        declared = [plan.program.shapes[number] for number in plan.program.parameters]
        # Plain symbols first, since they decide the sizes that are computed from them.
        for symbols_only in (True, False):
            for variable, shape, actual in zip(plan.fed, declared, fed_shapes, strict=False):
                try:
                    self.match(shape, actual, f"the feed for {variable.name!r}", symbols_only)
                except ShapeError as error:
                    cause = f"{error.args[0]} ({variable.name!r} is defined at {variable.line})"
                    raise ShapeError(cause) from None
        self.check_conditions()

    def branch(self) -> SizeValues:
        """A copy for one run, which may learn sizes that depend on its data."""
        twin = copy.copy(self)
        twin.values, twin._told_by, twin.cache = dict(self.values), dict(self._told_by), {}
        twin._results = {}
        return twin

    def within(self, body: Program) -> SizeValues:
        """These sizes for the body of a loop or a branch, checked against its conditions."""
        inner = self.branch()
        inner._pending = body.conditions
        inner.check_conditions()
        return inner

    def __call__(self, size: Extent) -> int:
        value = sizes.substitute(size, self.values, self._results)
        if isinstance(value, Size):
            raise FeedError(
                f"the feeds do not tell the size {size}: also feed a variable that has it"
            )
        return value

    def shape(self, shape: Shape) -> tuple[int, ...]:
        return tuple(map(self, shape))

    def match(
        self, declared: Shape, actual: tuple[int, ...], what: str, symbols_only: bool = False
    ) -> None:
        """Check an array's shape, and learn from it the sizes that are still unknown."""
        if declared == actual:
            return
        mismatch = f"{what} has shape {actual}, but must have {declared}"
        if len(declared) != len(actual):
            raise ShapeError(mismatch)
        for size, value in zip(declared, actual, strict=True):
            if symbols_only and isinstance(size, Size) and not size.is_symbol:
                continue
            known = sizes.substitute(size, self.values)
            solution = _solve(known, value) if isinstance(known, Size) else None
            if solution is not None and isinstance(size, Size):
                part, key = solution[0], solution[0].text or solution[0]
                self.values[key] = sizes.substitute(self.values.get(key, part), {key: solution[1]})
                self.values[size.text or size], self._told_by[key], self._results = value, what, {}
            elif known != value:
                told = [name for name in sizes.symbols(size) if name in self._told_by]
                reasons = (
                    f"; {name} is {self.values[name]} in {self._told_by[name]}" for name in told
                )
                raise ShapeError(mismatch + "".join(reasons))

    def check_conditions(self) -> None:
        """Check each condition whose sizes are known by now."""
        pending = {}
        for condition, op in self._pending.items():
            left, right = (
                sizes.substitute(s, self.values, self._results)
                for s in (condition.left, condition.right)
            )
            if isinstance(left, int) and isinstance(right, int):
                with op.blamed():
                    condition.check(left, right)
            else:
                pending[condition] = op
        self._pending = pending


def _solve(size: Size, value: int) -> tuple[Size, Extent] | None:
    """What `size == value` says: a part of `size`, and what to put in its place; None if false.

    `n // 2 == 3` only clamps `n` between 6 and 7, but that settles all that is computed from it.
    """
    if size.is_symbol:
        return size, value
    bounds = value, value
    while span := size.line.preimage(*bounds, size.base.is_natural):
        match size.base.function, size.base.operands:
            case "floordiv", (Size() as inner, int(step)) if step > 0:
                size, bounds = inner, (span.start * step, span.stop * step - 1)
            case _:
                return size.base, sizes.minimum(sizes.maximum(size.base, span[0]), span[-1])
    return None
