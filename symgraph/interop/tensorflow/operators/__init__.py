"""The table of TensorFlow ops. Importing a family enters its ops."""

from symgraph.interop.tensorflow.node import OPERATORS
from symgraph.interop.tensorflow.operators import (
    elementwise,
    images,
    indexing,
    linear_algebra,
    normalization,
    reductions,
    shaping,
    sources,
    windows,
)

__all__ = [
    "OPERATORS",
    "elementwise",
    "images",
    "indexing",
    "linear_algebra",
    "normalization",
    "reductions",
    "shaping",
    "sources",
    "windows",
]
