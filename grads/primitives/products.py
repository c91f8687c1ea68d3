"""Gradients of products, and of the Fourier transform, whose adjoint is its scaled inverse."""

from symgraph.core import sizes
from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.expressions.matrices import as_column, as_row, transposed
from symgraph.ops.primitives.fourier import FourierTransform
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.reductions import unbroadcast
from symgraph.ops.primitives.views import reshape


def _as_rows(x: SDVariable) -> SDVariable:
    return reshape(x, (sizes.product(x.shape[:-1]), x.shape[-1]))


@gradient(MatMul)
def matmul(op: MatMul, grad: SDVariable) -> Gradients:
    left, right = op.inputs
    if right.ndim == 1:
        right, grad = as_column(right), as_column(grad)
    if left.ndim == 1:
        left, grad = as_row(left), as_row(grad)
    by_left = grad @ transposed(right)
    # If the batch shares one right matrix, one product over all rows also sums over the batch.
    by_right = _as_rows(left).T @ _as_rows(grad) if right.ndim == 2 else transposed(left) @ grad
    return [
        reshape(unbroadcast(by_left, left.shape), op.arg(0).shape),
        reshape(unbroadcast(by_right, right.shape), op.arg(1).shape),
    ]


@gradient(Contract)
def contract(op: Contract, grad: SDVariable) -> Gradients:
    left, right, result = op.labels
    return [
        Contract.of(grad, op.arg(1), result, right, left),
        Contract.of(op.arg(0), grad, left, result, right),
    ]


@gradient(FourierTransform)
def fourier_transform(op: FourierTransform, grad: SDVariable) -> Gradients:
    *_, length, parts = op.arg().shape
    adjoint = FourierTransform.of(grad, not op.is_inverse)[..., :parts]
    return [adjoint / length if op.is_inverse else adjoint * length]
