"""Passing cotangents and tangents, with their masks, into and out of a body."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from symgraph.core.control_flow import Recording, record
from symgraph.core.graph import Graph
from symgraph.core.program import Program
from symgraph.core.sizes import Shape
from symgraph.core.tracing import replay
from symgraph.core.variable import SDVariable
from symgraph.transforms.autodiff import masks
from symgraph.transforms.autodiff.cotangents import Cotangent
from symgraph.transforms.autodiff.sweep import Cotangents


class Packing:
    """Cotangents as the plain variables that enter and leave a body: a value, and maybe a mask.

    Which have masks, and along which axes, shows only once the body has been swept. So a
    loop is recorded again until that is settled.
    """

    def __init__(self) -> None:
        self.axes: dict[object, set[int]] = {}
        self.is_settled = True

    def pack(self, key: object, part: Cotangent, *, is_announced: bool = False) -> list[SDVariable]:
        """`is_announced` tells that nothing has yet been packed or unpacked under this key."""
        value, mask = part.cleaned().value, part.mask
        if mask is not None:
            axes = masks.varying_axes(mask, value.ndim)
            if key not in self.axes or not axes <= self.axes[key]:
                self.is_settled &= is_announced
                self.axes[key] = axes.union(self.axes.get(key, ()))
        if key not in self.axes:
            return [value]
        mask = masks.uniform(value, True) if mask is None else mask
        return [value, masks.spread(mask, value.shape, self.axes[key])]

    def unpack(self, key: object, variables: Iterator[SDVariable]) -> Cotangent:
        value, mask = next(variables), next(variables) if key in self.axes else None
        return Cotangent(value, mask, mask)

    def shapes(self, key: object, shape: Shape) -> list[Shape]:
        """Those of the variables that a value of this shape is packed into."""
        if key not in self.axes:
            return [shape]
        return [shape, tuple(n if axis in self.axes[key] else 1 for axis, n in enumerate(shape))]

    def settled(self, build: Callable[[], Cotangents]) -> Cotangents:
        while True:
            self.is_settled = True
            with suppress(_UnsettledError):
                return build()

    def require_settled(self) -> None:
        if not self.is_settled:
            raise _UnsettledError


def record_branches(
    graph: Graph,
    derive: Callable[[Program], Mapping[int, Cotangent]],
    branches: Sequence[Program],
    keys: Sequence[int],
) -> tuple[Recording, Packing]:
    """Bodies that return, packed alike, what `derive` gives for each branch under these keys.

    Each branch is derived only once, or nested ones would take time exponential in their depth.
    """
    packings, shared = [Packing() for _ in branches], Packing()

    def derived(branch: Program, own: Packing, _: list[SDVariable]) -> list[SDVariable]:
        found = derive(branch)
        return [variable for key in keys for variable in own.pack(key, found[key])]

    def repacked(body: Program, own: Packing, _: list[SDVariable]) -> list[SDVariable]:
        results = iter(replay(graph, body, recording.captures))
        return [variable for key in keys for variable in shared.pack(key, own.unpack(key, results))]

    bodies = [partial(derived, *pair) for pair in zip(branches, packings, strict=True)]
    recording = record(graph, [], bodies, is_conditional=True)
    for own in packings:
        for key, axes in own.axes.items():
            shared.axes.setdefault(key, set()).update(axes)
    if all(own.axes == shared.axes for own in packings):
        return recording, shared
    bodies = [partial(repacked, *pair) for pair in zip(recording.bodies, packings, strict=True)]
    again = record(graph, [], bodies, is_conditional=True)
    return again._replace(derivations=recording.derivations), shared


class _UnsettledError(Exception):
    """Abandons a recording."""
