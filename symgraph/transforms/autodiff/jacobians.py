"""Jacobians, Hessians and their products, all from the reverse sweep."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from symgraph.core import derivations, sizes
from symgraph.core.derivations import Derivation
from symgraph.core.dtypes import INT64
from symgraph.core.errors import ShapeError
from symgraph.core.graph import Graph
from symgraph.core.origin import Origin, user_line
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.control_flow import scan
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import Identity, full_like, reshape
from symgraph.transforms.autodiff.gradients import (
    as_seed,
    discard_unused,
    gradients,
    require_floating,
)


@contextmanager
def _backward(graph: Graph) -> Iterator[None]:
    with graph.scoped("gradients/"), graph.deriving(Origin(user_line(), is_backward=True)):
        yield


def _finish(result: SDVariable, name: str, count: int, y: SDVariable, x: SDVariable) -> SDVariable:
    """Name the derivative of `y` by `x`. It takes over the derivations made since `count`."""
    graph = result.graph
    held = [graph.derivations[v] for v in graph.added_since(count) if v in graph.derivations]
    with _backward(graph), graph.scoped(""):
        named = Identity(result).outputVariable(graph.claim_names(None, name)[0])
    discard_unused(graph, count, [named])
    derivations.note(named, [*held, Derivation(frozenset([y]), frozenset([x]), frozenset())])
    return named


def _rows(y: SDVariable, x: SDVariable) -> SDVariable:
    """One gradient, recorded once and mapped over the elements of `y`."""
    graph, count = y.graph, sizes.product(y.shape)
    positions = Arange.of(count, INT64, y.sd)

    def row(parameters: list[SDVariable]) -> list[SDVariable]:
        # Selecting, unlike a seed of zeros and a one, keeps other rows' NaNs out of this one.
        picked = Where.of(reshape(positions, y.shape).eq(parameters[0]), y, 0)
        return gradients(graph, [x], [picked], [1])

    [stacked] = scan(graph, row, [], [positions], count, hoist=True)
    return reshape(stacked, y.shape + x.shape)


def jacobian(y: SDVariable, x: SDVariable, suffix: str = "jacobian") -> SDVariable:
    require_floating([y, x])
    with y.graph.journal:
        count = len(y.graph.variables)
        with _backward(y.graph):
            result = _rows(y, x)
        return _finish(result, f"{x.name}-{suffix}", count, y, x)


def hessian(y: SDVariable, x: SDVariable) -> SDVariable:
    if any(size != 1 for size in y.shape):
        raise ShapeError(f"a Hessian needs a scalar, unlike {y.describe()}: take that of its sum")
    with y.graph.journal:
        return jacobian(gradients(y.graph, [x], [y], [None])[0], x, "hessian")


def jvp(y: SDVariable, x: SDVariable, direction: Operand) -> SDVariable:
    """The gradient is linear in its seed, so differentiating it by the seed transposes it."""
    require_floating([y, x])
    graph = y.graph
    with graph.journal:
        count = len(graph.variables)
        with _backward(graph):
            seed = +full_like(y, 1)
            [pulled] = gradients(graph, [x], [y], [seed])
            [pushed] = gradients(graph, [seed], [pulled], [as_seed(x, direction)])
        return _finish(cast(pushed, y.dtype), f"{y.name}-jvp", count, y, x)
