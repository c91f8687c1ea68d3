"""Jacobians, Hessians and their products, all from the reverse sweep."""

from collections.abc import Callable

from symgraph.core import sizes
from symgraph.core.derivations import Derivation
from symgraph.core.dtypes import INT64
from symgraph.core.errors import ShapeError
from symgraph.core.journal import transaction
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.control_flow import scan
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import full_like, reshape
from symgraph.transforms.autodiff.gradients import (
    Derivative,
    as_seed,
    derive,
    gradients,
    require_floating,
)


def _named(build: Callable[[], SDVariable], name: str, y: SDVariable, x: SDVariable) -> SDVariable:
    require_floating([y, x])
    derivation = Derivation(frozenset([y]), frozenset([x]), frozenset())
    return derive(y.graph, lambda: [Derivative(build(), name, derivation)])[0]


def _rows(y: SDVariable, x: SDVariable) -> SDVariable:
    """One gradient, recorded once and mapped over the elements of `y`."""
    graph, count = y.graph, sizes.product(y.shape)
    positions = Arange.of(count, INT64, y.graph)

    def row(parameters: list[SDVariable]) -> list[SDVariable]:
        # Selecting, unlike a seed of zeros and a one, keeps other rows' NaNs out of this one.
        picked = Where.of(reshape(positions, y.shape).eq(parameters[0]), y, 0)
        return gradients(graph, [x], [picked], [1])

    [stacked] = scan(graph, row, [], [positions], count, hoist=True)
    return reshape(stacked, y.shape + x.shape)


@transaction
def jacobian(y: SDVariable, x: SDVariable, suffix: str = "jacobian") -> SDVariable:
    return _named(lambda: _rows(y, x), f"{x.name}-{suffix}", y, x)


@transaction
def hessian(y: SDVariable, x: SDVariable) -> SDVariable:
    if any(size != 1 for size in y.shape):
        raise ShapeError(f"a Hessian needs a scalar, unlike {y.describe()}: take that of its sum")
    return jacobian(gradients(y.graph, [x], [y], [None])[0], x, "hessian")


@transaction
def jvp(y: SDVariable, x: SDVariable, direction: Operand) -> SDVariable:
    """The gradient is linear in its seed, so differentiating it by the seed transposes it."""

    def build() -> SDVariable:
        seed = +full_like(y, 1)
        [pulled] = gradients(y.graph, [x], [y], [seed])
        [pushed] = gradients(y.graph, [seed], [pulled], [as_seed(x, direction)])
        return cast(pushed, y.dtype)

    return _named(build, f"{y.name}-jvp", y, x)
