"""The gradient of the Fourier transform, whose adjoint is its inverse, up to a factor."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.fourier import FourierTransform


@gradient(FourierTransform)
def fourier_transform(op: FourierTransform, grad: SDVariable) -> Gradients:
    *_, length, parts = op.arg().shape
    adjoint = FourierTransform.of(grad, not op.is_inverse)[..., :parts]
    return [adjoint / length if op.is_inverse else adjoint * length]
