"""Comparing gradients with central differences."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.compiler.compiled import native_backend
from symgraph.core import edits
from symgraph.core.dtypes import FLOAT64, Array, convert, is_floating
from symgraph.core.errors import GradientCheckError, GraphError
from symgraph.core.variable import Feeds, SDVariable, VariableLike
from symgraph.runtime.function import Function
from symgraph.runtime.session import gradients_planning
from symgraph.transforms.autodiff.gradients import losses, require_floating, trainable
from symgraph.transforms.planning import make_plan

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

_MOST_REFINEMENTS = 10


def check_gradients(
    sd: SameDiff,
    feeds: Feeds | None = None,
    wrt: VariableLike | Sequence[VariableLike] | None = None,
    *,
    training: bool = False,
    step: float = 1e-6,
    rtol: float = 1e-5,
    atol: float = 1e-7,
) -> float:
    """Check the gradient of the summed losses against central differences, on a float64 copy.

    Both back ends' gradients are checked. Each element costs two runs.

    Parameters
    ----------
    sd
        The graph, with its losses set. It does not change.
    feeds
        The point at which to check, as for `sd.output`.
    wrt
        A variable or a list; by default, the trainable variables and the floating feeds.
    training
        Whether layers run in training mode.
    step
        How far to either side an element moves. Where the quotient disagrees with the gradient, the
        step shrinks until the quotient settles.
    rtol, atol
        A difference above `atol + rtol * |quotient|`, by more than the quotient's own rounding
        error, raises `GradientCheckError`, which names the worst element. If all slopes are below
        1, `atol` shrinks in proportion to the steepest.

    Returns
    -------
    float
        The largest difference.

    Examples
    --------
    >>> sd.set_loss_variables(sd.math.sin(sd.var("w", 1.0)))
    >>> sg.check_gradients(sd) < 1e-7
    True
    """
    given: dict[Any, Any] = dict(feeds or {})
    chosen = sd.graph.select(wrt) if wrt is not None else trainable(sd.graph)
    if wrt is None:
        fed = sd.graph.select(list(given))
        chosen += [v for v in fed if is_floating(v.dtype) and v not in chosen]
    require_floating(chosen)
    if not chosen:
        raise GraphError("there is nothing to check: no trainable variable and no floating feed")
    twin = sd.dup()
    edits.retype(twin.graph, FLOAT64)
    values = {sd[key].name: value for key, value in given.items()}
    if sd.graph.generator is not None:  # fed, so that every run draws the same numbers
        values.setdefault(sd.graph.generator.name, sd.graph.generator.value)

    def computing(variables: Sequence[SDVariable]) -> Function:
        names = [variable.name for variable in variables]
        plan = partial(make_plan, twin.graph, outputs=twin.graph.select(names), training=training)
        return Function(twin.graph, lambda fed: (plan(fed), names))

    summed, sources = losses(twin.graph), [twin[variable.name] for variable in chosen]
    start, run = computing([*summed, *sources])(values), computing(summed)
    differentiating = gradients_planning(twin.graph, summed, sources, training)
    interpreted = Function(twin.graph, differentiating)(values)
    height, found = sum(start[loss.name].sum() for loss in summed), {}
    for name, claimed in interpreted.items():
        point = np.array(convert(start[name], FLOAT64, repr(name)))
        found[name] = _differences(run, values | {name: point}, point, claimed, height, step, rtol)
    steepest, scatter = (
        max(np.nan_to_num(rows[row]).max(initial=0) for rows in found.values()) for row in (2, 3)
    )
    # A loss whose terms cancel is small too, but its quotients scatter by their rounding errors.
    floor = min(atol, atol * (steepest or 1) + 32 * scatter)
    expected = {
        name: (numeric, floor + rtol * np.abs(numeric) + noise)
        for name, (numeric, noise, _, _) in found.items()
    }
    # The interpreter goes first, so that a wrong rule is not blamed on the compiler.
    largest = _compare("gradient", interpreted, expected)
    compiled = Function(twin.graph, differentiating, native_backend)(values)
    return max(largest, _compare("compiled gradient", compiled, expected))


def _compare(
    what: str, analytic: dict[str, Array], expected: dict[str, tuple[Array, Array]]
) -> float:
    """The largest difference from the expected values, which come with their tolerances."""
    largest, worst = 0.0, (0.0, "")
    for name, (numeric, tolerance) in expected.items():
        error = np.abs(analytic[name] - numeric)
        excess = np.nan_to_num(error / tolerance, nan=np.inf)
        if excess.size and excess.max() > worst[0]:
            index = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
            message = (
                f"the {what} of {name!r} at {list(index)} is {analytic[name][index]:.9g}, but "
                f"central differences give {numeric[index]:.9g} "
                f"({(excess > 1).sum()} of its {excess.size} elements differ)"
            )
            worst = excess.max(), message
        largest = max(largest, float(error.max(initial=0)))
    if worst[0] > 1:
        raise GradientCheckError(worst[1])
    return largest


def _differences(
    run: Function,
    feeds: dict[str, Any],
    point: Array,
    claimed: Array,
    height: float,
    step: float,
    rtol: float,
) -> Array:
    """Four arrays shaped like `point`, which is one of the feeds and has the loss `height`.

    They hold the difference quotients, their rounding errors, the steeper of the two one-sided
    slopes, and how much a quotient changed with its last smaller step.
    """

    def measure(index: tuple[int, ...], reach: float) -> tuple[float, float, float]:
        centre, totals = point[index], []
        for point[index] in (centre + reach, centre - reach):
            totals.append(sum(loss.sum() for loss in run(feeds).values()))
        point[index] = centre
        width = (centre + reach) - (centre - reach)
        noise = 8 * np.spacing(max(map(abs, totals))) / width
        return (totals[0] - totals[1]) / width, noise, max(abs(t - height) for t in totals) / reach

    found = np.zeros((4, *point.shape))
    with np.errstate(all="ignore"):
        for index in np.ndindex(point.shape):
            if not np.isfinite(point[index]):  # a masked logit, say: no step moves it
                continue
            reach = max(step, abs(float(point[index])) * step / 1000)
            quotient, noise, slope = measure(index, reach)
            gap, change = abs(quotient - float(claimed[index])), np.nan
            for _ in range(_MOST_REFINEMENTS):
                if gap <= noise + rtol * abs(quotient) < np.inf:
                    break
                reach /= 4
                finer = measure(index, reach)
                if (gap := abs(finer[0] - quotient)) >= change:  # rounding has taken over
                    break
                (quotient, noise, slope), change = finer, gap
            found[:, *index] = quotient, noise, slope, change
    return found
