"""The table of layers. Importing a module registers its entries."""

from symgraph.interop.keras.layers import (  # noqa: F401
    activations,
    arithmetic,
    attention,
    convolution,
    dense,
    merging,
    noise,
    normalization,
    recurrent,
    shaping,
)
