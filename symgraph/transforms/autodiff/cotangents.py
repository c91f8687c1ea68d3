"""Cotangents: the gradient of the loss by one variable, and which of its elements count."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.elementwise import Where, gate
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.views import full_like
from symgraph.transforms.autodiff import masks
from symgraph.transforms.autodiff.exposure import Exposure
from symgraph.transforms.autodiff.masks import Mask


class Cotangent(NamedTuple):
    """The branch of a `where` that was not chosen gets the cotangent 0, and 0 times NaN is NaN.

    So a cotangent travels with a mask, and is set to 0 outside it before anything is summed. A
    blanket "0 times NaN is 0" would also hide real faults; this does not.
    """

    value: SDVariable
    mask: Mask = None
    """The elements that the loss depends on."""
    guard: Mask = None
    """The same, but with those that only a gate such as `relu` left out, which are never NaN."""
    is_clean: bool = True
    """Whether the value is 0 outside the mask. Otherwise it may be anything there."""
    training: bool | None = None
    """The only mode in which it counts. None means both."""

    @staticmethod
    def nothing(model: SDVariable) -> Cotangent:
        nowhere = masks.uniform(model, False)
        return Cotangent(full_like(model, 0), nowhere, nowhere)

    def cleaned(self) -> Cotangent:
        if self.is_clean or self.mask is None:
            return self
        choose = gate if self.guard is None else Where.of
        return self._replace(value=choose(self.mask, self.value, 0), is_clean=True)

    def reduced_to(self, exposure: Exposure) -> Cotangent:
        """Without the masks that nothing further back needs."""
        if self.mask is None or exposure >= Exposure.ELEMENTWISE:
            return self
        kept = self.guard if exposure else None
        return self if self.mask is kept else self.cleaned()._replace(mask=kept, guard=kept)


def total(parts: Sequence[Cotangent]) -> Cotangent:
    first = parts[0]
    if len(parts) == 1:
        return first
    if any(part.training != first.training for part in parts):
        return in_both_modes(parts)
    if all(part.mask is first.mask and part.guard is first.guard for part in parts):
        value = reduce(operator.add, [part.value for part in parts])
        return first._replace(value=value, is_clean=all(part.is_clean for part in parts))
    mask = guard = masks.union(part.mask for part in parts)
    if any(part.guard is not part.mask for part in parts):
        guard = masks.union(part.guard for part in parts)
    value = reduce(operator.add, [part.cleaned().value for part in parts])
    return Cotangent(value, mask, guard, training=first.training)


def in_both_modes(parts: Sequence[Cotangent]) -> Cotangent:
    """The sum, as a cotangent whose plan for one mode holds no part of the other."""
    if all(part.training is None for part in parts):
        return total(parts)
    model, modes = parts[0].value, []
    for training in (True, False):
        own = [part._replace(training=None) for part in parts if part.training in (None, training)]
        modes.append(total(own).cleaned() if own else Cotangent.nothing(model))
    first, second = modes
    mask = by_mode(first.mask, second.mask, model)
    is_same = first.guard is first.mask and second.guard is second.mask
    guard = mask if is_same else by_mode(first.guard, second.guard, model)
    return Cotangent(ByMode.of(first.value, second.value), mask, guard)


def by_mode(training: Mask, inference: Mask, model: SDVariable) -> Mask:
    if training is inference:
        return training
    both = [masks.uniform(model, True) if m is None else m for m in (training, inference)]
    axes = set[int]().union(*(masks.varying_axes(mask, model.ndim) for mask in both))
    return ByMode.of(*(masks.spread(mask, model.shape, axes) for mask in both))
