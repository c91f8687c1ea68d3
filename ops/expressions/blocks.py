"""Moving, repeating and reversing blocks of elements."""

from collections.abc import Sequence

from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import normalize_axes, with_size
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.indexing import CheckLength, TakeAlong
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import BroadcastTo, along, permute, reshape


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


def repeat(x: SDVariable, counts: Sequence[Extent], *, as_tiles: bool = False) -> SDVariable:
    """Like `np.repeat` on every axis or, with `as_tiles`, like `np.tile`."""
    counts = [1] * (x.ndim - len(counts)) + list(counts)
    pairs = list(zip((1,) * (len(counts) - x.ndim) + x.shape, counts, strict=True))
    step = -1 if as_tiles else 1  # tiles put the axis of copies before that of the elements
    spaced = reshape(x, [n for size, _ in pairs for n in (size, 1)[::step]])
    copies = BroadcastTo.of(spaced, [n for pair in pairs for n in pair[::step]])
    return copies.reshape([size * count for size, count in pairs])


def reverse_sequence(x: SDVariable, lengths: SDVariable, axes: tuple[int, int]) -> SDVariable:
    sequence_axis, batch_axis = normalize_axes(axes, x.ndim)
    count = x.shape[sequence_axis]
    checked = CheckLength.of(lengths, count + 1, is_label=True)
    ends = reshape(checked, with_size((1,) * x.ndim, batch_axis, x.shape[batch_axis]))
    steps = along(Arange.of(count, INT64, x.graph), sequence_axis, x.ndim)
    return TakeAlong.of(x, Where.of(steps < ends, ends - 1 - steps, steps), sequence_axis)
