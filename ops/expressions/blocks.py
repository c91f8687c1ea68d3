"""Moving blocks of pixels to and from the channels or the batch, in TensorFlow's order."""

from __future__ import annotations

from collections.abc import Sequence

from symgraph.core import sizes
from symgraph.core.errors import ShapeError
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.views import broadcast_to, permute, reshape


def rearrange(x: SDVariable, source: str, target: str, **known: int) -> SDVariable:
    """Splits, moves and merges axes. Each word is an axis, and each letter a factor of its size.

    `known` gives the sizes of all but one letter in each word of `source`. So `"n hi"` to
    `"in h"` with `i=2` takes the shape (3, 8) to (6, 4).
    """
    factors: dict[str, Extent] = dict(known)
    for axis, (word, size) in enumerate(zip(source.split(), x.shape, strict=True)):
        block = sizes.product(known.get(letter, 1) for letter in word)
        if isinstance(size, int) and size % block != 0:
            raise ShapeError(f"the size {size} of axis {axis} must be a multiple of {block}")
        factors |= {letter: size // block for letter in word if letter not in known}
    letters = source.replace(" ", "")
    x = reshape(x, [factors[letter] for letter in letters])
    x = permute(x, [letters.index(letter) for letter in target.replace(" ", "")])
    return reshape(x, [sizes.product(map(factors.__getitem__, word)) for word in target.split()])


def repeat_elements(x: SDVariable, counts: Sequence[int]) -> SDVariable:
    """Each element `counts[axis]` times in a row along each axis."""
    pairs = list(zip(x.shape, counts, strict=True))
    spread = reshape(x, [factor for size in x.shape for factor in (size, 1)])
    repeated = broadcast_to(spread, tuple(factor for pair in pairs for factor in pair))
    return reshape(repeated, [size * count for size, count in pairs])
