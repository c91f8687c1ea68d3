"""Branches and loops over tensors and lists. Their bodies come as functions of values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, INT64, is_floating
from symgraph.core.errors import ModelError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import ImportTarget
from symgraph.interop.tensorflow.lists import NeedsContents, TensorList, Value
from symgraph.ops import control_flow

Branch: TypeAlias = Callable[[], list[Value]]
Values: TypeAlias = Mapping[int, Value]
"""A loop's variables, by position."""


def truth(target: ImportTarget, x: Any) -> SDVariable:
    """A scalar is true unless it is zero, and any other tensor unless it is empty."""
    if x.ndim:
        return target.sd.scalar(sizes.product(x.shape), INT64) > 0
    result: SDVariable = x if x.dtype == BOOL else ~x.eq(0)
    return result


def branch(
    target: ImportTarget, condition: SDVariable, if_true: Branch, if_false: Branch
) -> list[Value]:
    if (known := target.numbers(condition)) is not None:
        return if_true() if known.item() else if_false()
    returned: list[list[Value]] = []

    def flat(function: Branch, _: object) -> list[SDVariable]:
        returned.append(function())
        variables: list[SDVariable] = []
        for value, first in zip(returned[-1], returned[0], strict=True):
            if type(value) is not type(first):
                raise ModelError("one branch gives a list where the other gives a tensor")
            if isinstance(value, TensorList) and isinstance(first, TensorList):
                if value.hidden_by != first.hidden_by or len(value.writes) != len(first.writes):
                    raise NeedsContents(value.hidden_by or first.hidden_by)
                variables += value.writes if value.hidden_by else [value.stacked()]
            elif isinstance(value, SDVariable):
                variables.append(value)
        return variables

    results = iter(control_flow.if_cond(condition, partial(flat, if_true), partial(flat, if_false)))

    def rebuilt(first: Any, second: Any) -> Value:
        if isinstance(first, SDVariable):
            return next(results)
        items: TensorList = replace(first, grows=first.grows or second.grows)
        if items.hidden_by:
            return replace(items, writes=tuple(next(results) for _ in items.writes))
        return items.holding(next(results))

    return [*map(rebuilt, *returned)]


def case(target: ImportTarget, index: Any, branches: Sequence[Branch]) -> list[Value]:
    """An index out of range takes the last branch. Halving keeps the nesting shallow."""
    index = target.sd.where(index < 0, len(branches) - 1, index)

    def among(start: int, stop: int) -> list[Value]:
        if stop - start == 1:
            return branches[start]()
        middle = (start + stop) // 2
        halves = partial(among, start, middle), partial(among, middle, stop)
        return branch(target, index < middle, *halves)

    return among(0, len(branches))


@dataclass
class Loop:
    """A loop whose cost, and that of its gradient, is linear in its steps.

    Carrying a list would make each step as dear as the whole list. So a list that the steps only
    write to stays outside: each step gives its writes, and one scatter makes them all. Reading a
    list in each step would be as dear in the gradient. So a first loop only finds the indices that
    are read, and a scan over the elements there does the work. The planner trims that first loop
    to what decides the steps and the indices, which is mostly a counter.
    """

    target: ImportTarget
    test: Callable[[Values], SDVariable]
    step: Callable[[Values], Values]
    fixed: Values
    """The variables that no step changes."""
    start: Values
    carried: set[int] = field(default_factory=set)

    def results(self) -> Values:
        self.carried = {p for p, value in self.start.items() if isinstance(value, SDVariable)}
        while True:
            try:
                return {**self.fixed, **self.target.sd.graph.journal.run(self._build)}
            except NeedsContents as error:
                owner, position = error.args[0]
                if owner != id(self):
                    raise
                self.carried.add(position)

    def _build(self) -> Values:
        sd, positions = self.target.sd, sorted(self.carried)
        start = [_as_tensor(self.start[position]) for position in positions]
        count = len(start)
        hidden = {
            position: replace(items, hidden_by=(id(self), position), writes=())
            for position, items in self.start.items()
            if position not in self.carried and isinstance(items, TensorList)
        }
        after: dict[int, TensorList] = {}
        read: list[TensorList] = []

        def values(variables: Sequence[SDVariable]) -> dict[int, Value]:
            pairs = zip(positions, variables[:count], strict=True)
            return {**self.fixed, **hidden, **{p: _like(self.start[p], x) for p, x in pairs}}

        def step(variables: list[SDVariable], *, is_scan: bool = False) -> list[SDVariable]:
            given, builder = values(variables), sd.graph.builder
            elements, indices = iter(variables[count:]), []

            def reader(items: TensorList, index: SDVariable) -> SDVariable | None:
                if sd.graph.builder is not builder:  # not each step reads it, or not just once
                    return None
                if is_scan:
                    return next(elements)
                read.append(items)
                indices.append(index)
                return None

            for position, items in self.fixed.items():
                if (
                    isinstance(items, TensorList)
                    and items.base is not None
                    and is_floating(items.dtype)
                ):
                    given[position] = replace(items, reader=partial(reader, items))
            results = self.step(given)
            for position, items in hidden.items():
                result = results[position]
                if not isinstance(result, TensorList) or result.hidden_by != items.hidden_by:
                    raise NeedsContents(items.hidden_by)
                after[position] = result
            writes = [x for position in hidden for x in after[position].writes]
            return [*(_as_tensor(results[position]) for position in positions), *writes, *indices]

        outputs = control_flow.while_loop(sd.graph, lambda x: [self.test(values(x))], step, start)
        first: Any = outputs[0].op
        # A loop that draws random numbers carries their state too. A second one would draw others.
        if read and first.carry_count == count:
            pairs = zip(read, outputs[-len(read) :], strict=True)
            sequences = [sd.gather(items.stacked(), indices) for items, indices in pairs]
            body = partial(step, is_scan=True)
            outputs = control_flow.scan(sd.graph, body, start, sequences, first.steps)
        results, stacked = values(outputs), iter(outputs[count:])
        for position, items in after.items():
            writes = [next(stacked) for _ in items.writes]
            before: Any = self.start[position]
            if writes:
                indices, rows = (self._in_turn(writes[kind::2]) for kind in (0, 1))
                before = replace(before, grows=items.grows).with_rows(indices, rows)
            results[position] = before
        return results

    def _in_turn(self, stacks: list[SDVariable]) -> SDVariable:
        """The rows of the stacks in the order in which the steps made them."""
        steps, *shape = stacks[0].shape
        return self.target.sd.stack(stacks, 1).reshape((steps * len(stacks), *shape))


def _as_tensor(value: Value) -> SDVariable:
    return value.stacked() if isinstance(value, TensorList) else value


def _like(model: Value, tensor: SDVariable) -> Value:
    return model.holding(tensor) if isinstance(model, TensorList) else tensor
