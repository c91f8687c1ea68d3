"""The gradient of `ProductOfZeros`."""

from __future__ import annotations

from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.gathering import ProductOfZeros


@gradient(ProductOfZeros)
def product_of_zeros(op: ProductOfZeros, grad: SDVariable) -> Gradients:
    if op.known_orders < 1:
        raise UnsupportedOperationError(
            "segment_prod, scatter_mul and scatter_div have derivatives up to the second only"
        )
    return [grad * ProductOfZeros.of(op.arg(), op.known_orders - 1)]
