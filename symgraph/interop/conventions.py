"""Arithmetic that ONNX and TensorFlow define alike, and differently from NumPy and our own ops."""

from collections.abc import Callable, Sequence

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64, INT64, accumulator
from symgraph.core.shapes import with_size
from symgraph.core.variable import SDVariable
from symgraph.interop.building import ImportTarget
from symgraph.ops.composites.gathering import scatter
from symgraph.ops.control_flow import if_cond
from symgraph.ops.expressions.padding import Widths
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import move_axis


def never_empty(x: SDVariable, axes: tuple[int, ...], *, fills_low: bool) -> SDVariable:
    """`x`, with its dtype's lowest or highest value as the one element of an empty axis."""
    is_real = x.dtype.kind == "f"
    low, high = (-np.inf, np.inf) if is_real else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    for axis in axes:
        missing = 1 - sizes.minimum(x.shape[axis], 1)
        if missing != 0:
            value = x.sd.scalar(low if fills_low else high, x.dtype)
            x = x.sd.concat([x, x.sd.broadcast_to(value, with_size(x.shape, axis, missing))], axis)
    return x


def extreme(is_max: bool, x: SDVariable, axes: tuple[int, ...], keepdims: bool) -> SDVariable:
    """The maximum of no elements is the dtype's lowest value, and the minimum its highest."""
    sd = x.sd
    if x.dtype.kind == "b":
        return (sd.any if is_max else sd.all)(x, axes, keepdims)
    return (sd.max if is_max else sd.min)(never_empty(x, axes, fills_low=is_max), axes, keepdims)


def mean(x: SDVariable, axes: tuple[int, ...], keepdims: bool) -> SDVariable:
    """A mean of integers is exact, rounds towards zero, and is 0 if there are none."""
    sd = x.sd
    if x.dtype.kind == "f":
        return sd.mean(x, axes, keepdims)
    total, count = sd.sum(x, axes, keepdims), sizes.product(x.shape[axis] for axis in axes)
    return truncated_quotient(total, sd.scalar(sizes.maximum(count, 1), total.dtype))


def truncated_quotient(x: SDVariable, y: SDVariable) -> SDVariable:
    """Of integers, rounded towards zero."""
    return (x - x.sd.math.mod(x, y)) // y


def divisor(target: ImportTarget, y: SDVariable) -> SDVariable:
    """`y`, in a run that fails if it holds an integer 0."""
    if y.dtype.kind == "f":
        return y
    # A check would hide which size `y` is, and shapes computed from it would lose their names.
    if (value := target.known.peek(y)) is not None and value.dtype == object:
        return y
    return provided(y, checked(y.neq(0), "an integer is divided by zero"))


def real_range(
    target: ImportTarget, start: SDVariable, limit: SDVariable, step: SDVariable
) -> SDVariable:
    """The steps are counted in the bounds' precision, where 0.3 / 0.1 is 3 for float32."""
    sd, dtype = target.sd, start.dtype
    start, limit, step = (cast(x.reshape(()), accumulator(dtype)) for x in (start, limit, step))
    steps = sd.math.ceil((limit - start) / step)
    is_valid = checked(abs(steps) < 2.0**62, "a range needs finite bounds and a step other than 0")
    [count] = target.sizes(cast(provided(sd.math.max(steps, 0), is_valid), INT64))
    return cast(start + cast(sd.range(count), FLOAT64) * step, dtype)


def padded_with(x: SDVariable, widths: Widths, value: SDVariable) -> SDVariable:
    """Padding whose value may be fed."""
    sd = x.sd
    return sd.where(sd.nn.pad(sd.fill(x.shape, True, "bool"), widths), sd.nn.pad(x, widths), value)


class _RanksDiffer(Exception):
    pass


def conditional(
    target: ImportTarget,
    condition: SDVariable,
    if_true: Callable[[], Sequence[SDVariable]],
    if_false: Callable[[], Sequence[SDVariable]],
) -> list[SDVariable]:
    """If the branches differ in rank, one is chosen, and a run that takes the other fails."""
    if (known := target.numbers(condition)) is not None:
        return list(if_true() if known.item() else if_false())
    ranks: list[list[int]] = []

    def noted(results: Sequence[SDVariable]) -> Sequence[SDVariable]:
        ranks.append([result.ndim for result in results])
        if ranks[-1] != ranks[0]:
            raise _RanksDiffer
        return results

    try:
        return target.sd.graph.journal.run(
            if_cond, condition, lambda _: noted(if_true()), lambda _: noted(if_false())
        )
    except _RanksDiffer:
        what = f"the branches of a conditional have the ranks {ranks[0]} and {ranks[1]}"
    advice = target.advice(condition)
    is_true = target.branches.choose(f"{what}, and what follows does not decide for one{advice}")
    message = f"{what}, and this run takes the one that was not imported{advice}"
    check = checked(condition if is_true else ~condition, message)
    graph = target.sd.graph
    builder = graph.builder
    count, results = builder.count, if_true() if is_true else if_false()
    # Sizes are checked before any op runs, so the branch's own conditions would hide the reason.
    reason = f"{what}, and this run may take the one that was not imported{advice}"
    made = [*graph.variables.values()] if builder is graph else builder.made
    for op in {variable.op for variable in made[count:] if variable.op}:
        op.conditions = tuple(c._replace(what=f"{reason}. {c.what}") for c in op.conditions)
    return [provided(result, check) for result in results]


def distinct(x: SDVariable, axis: int, *, is_sorted: bool) -> list[SDVariable]:
    """The distinct slices, their first places, which of them each slice is, and their counts."""
    sd = x.sd
    count, width = x.shape[axis], sizes.product(with_size(x.shape, axis, 1))
    rows, steps = move_axis(x, axis, 0).reshape((count, width)), sd.range(count)

    def by_column(order: SDVariable, column: SDVariable) -> tuple[SDVariable, SDVariable]:
        return order[sd.argsort(column[order])], column

    # Stable sorts from the last column to the first put the rows in lexical order.
    if width == 1:
        order = sd.argsort(rows[:, 0])
    else:
        order = sd.scan(by_column, steps, sd.stop_gradient(rows.T), reverse=True)[0]
    previous = order[sd.math.max(steps - 1, 0)]
    is_new = sd.any(rows[order].neq(rows[previous]), 1) | steps.eq(0)
    first = order[is_new]
    inverse = (sd.cumsum(cast(is_new, INT64)) - 1)[sd.invert_permutation(order)]
    if not is_sorted:
        appearance = sd.argsort(first)
        first, inverse = first[appearance], sd.invert_permutation(appearance)[inverse]
    counts = scatter(sd.scalar(1, INT64), inverse, first.shape, 0)
    return [sd.gather(x, first, axis), first, inverse, counts]
