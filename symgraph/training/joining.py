"""Putting the results of batches together, also where each was padded to its own length."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import Array
from symgraph.core.errors import ShapeError
from symgraph.core.sizes import Shape
from symgraph.core.variable import SDVariable


def require_rows_first(
    output: SDVariable, array: Array, batch: Iterable[SDVariable], rows: int, *, may_flatten: bool
) -> None:
    """The first axis must have the batch's rows or, with `may_flatten`, several for each."""
    counts = {variable.shape[0] for variable in batch if variable.ndim}
    symbols = {symbol for count in counts for symbol in sizes.symbols(count)}
    axes = [i for i, size in enumerate(output.shape) if symbols.intersection(sizes.symbols(size))]
    is_first = array.shape[:1] == (rows,)
    if may_flatten and axes == [0]:
        is_first |= any(sizes.exact_quotient(output.shape[0], n) is not None for n in counts)
    # Another axis may be that of the rows, while the first has their number by chance.
    if not is_first or any(axes):
        raise ShapeError(
            f"{output.describe()} has shape {array.shape} for a batch of {rows}, and its batches "
            "cannot be joined along its first axis: use sd.output"
        )


def padded(batches: Sequence[Array]) -> Array:
    """All rows, with zeros after the end of those that are shorter than the longest."""
    shapes = [batch.shape for batch in batches]
    longest = [max(lengths) for lengths in zip(*shapes, strict=True)][1:]
    result, start = np.zeros((sum(map(len, batches)), *longest), batches[0].dtype), 0
    for batch in batches:
        result[(slice(start, start + len(batch)), *map(slice, batch.shape[1:]))] = batch
        start += len(batch)
    return result


def paired(
    outputs: Sequence[Array], labels: Sequence[Array], declared: Shape | None
) -> tuple[Array, Array]:
    """All outputs and labels, with a row for each position on axes that vary between batches.

    The axes that are unknown in `declared`, a shape of the outputs, count as varying too.
    """
    shared = 0  # how many leading axes the outputs and the labels have in common
    while all(
        output.shape[shared : shared + 1] == truth.shape[shared : shared + 1] != ()
        for output, truth in zip(outputs, labels, strict=True)
    ):
        shared += 1
    varying = [
        axis
        for axis in range(shared)
        if len({output.shape[axis] for output in outputs}) > 1
        or (declared is not None and not isinstance(declared[axis], int))
    ]
    merged = max(varying, default=0) + 1
    sides = [
        [batch.reshape(math.prod(batch.shape[:merged]), *batch.shape[merged:]) for batch in side]
        for side in (outputs, labels)
    ]
    if not shared or any(len({batch.shape[1:] for batch in side}) > 1 for side in sides):
        shapes = dict.fromkeys(
            f"{t.shape} for {o.shape}" for o, t in zip(outputs, labels, strict=True)
        )
        raise ShapeError(f"the labels do not fit the predictions: {', '.join([*shapes][:3])}")
    return np.concatenate(sides[0]), np.concatenate(sides[1])
