"""Reshaping, joining, cutting and repeating arrays, as methods of `sd`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import Axes, ShapeLike, normalize_axes, normalize_axis, with_size
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.expressions import blocks
from symgraph.ops.primitives import views
from symgraph.ops.primitives.data_sizes import Sizes, as_sizes
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.ops.primitives.views import Concat, Permute, Slice, reshape, slice_axis

MAXIMUM_PARTS = 100_000  # each is a node of the graph


class ShapingOps(Namespace):
    """A size may be an integer, a named size or an integer scalar variable."""

    def shape(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The sizes of `x` at run time, as an int64 vector."""
        x = self._variable(x)
        parts = [reshape(Scalar.of(size, INT64, x.graph), (1,)) for size in x.shape]
        return self._add(Concat(parts, 0) if parts else Arange(0, INT64), name)

    def size(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The number of elements of `x` at run time, as int64."""
        return self._add(Scalar(sizes.product(self._variable(x).shape), INT64), name)

    def squeeze(
        self, x: Operand, axis: int | Sequence[int], *, name: str | None = None
    ) -> SDVariable:
        """`x` without the given axes, which must have size 1.

        `axis` is one axis or several. It has no default, because an unknown size may turn out to be
        1.
        """
        x = self._variable(x)
        axes = normalize_axes(axis, x.ndim)
        for each in axes:
            if isinstance(x.shape[each], int) and x.shape[each] != 1:
                raise ShapeError(f"axis {each} has size {x.shape[each]}, not 1")
        return x.reshape([size for each, size in enumerate(x.shape) if each not in axes], name=name)

    def transpose(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x` with its axes in reverse order."""
        x = self._variable(x)
        return self._add(Permute(x, range(x.ndim)[::-1]), name)

    def tile(self, x: Operand, repeats: Sizes, *, name: str | None = None) -> SDVariable:
        """`x` laid end to end on each axis, like `np.tile`.

        `repeats` has the number of copies for each axis. If it is too short, it applies to the last
        axes; if it is too long, `x` gains leading axes.

        Examples
        --------
        >>> sd.tile([1, 2], (2, 2)).eval().tolist()
        [[1, 2, 1, 2], [1, 2, 1, 2]]
        """
        return self._named(blocks.repeat(self._variable(x), as_sizes(repeats), as_tiles=True), name)

    def reverse(self, x: Operand, axis: Axes = None, *, name: str | None = None) -> SDVariable:
        """`x` backwards along the given axes, or along all.

        `axis` is one axis, several, or None for all, as in `np.flip`.
        """
        x = self._variable(x)
        axes = normalize_axes(axis, x.ndim)
        starts = [size - 1 if each in axes else 0 for each, size in enumerate(x.shape)]
        steps = [-1 if each in axes else 1 for each in range(x.ndim)]
        return self._add(Slice(x, starts, steps, x.shape), name)

    def reverse_sequence(
        self,
        x: Operand,
        lengths: Operand,
        sequence_axis: int = 1,
        batch_axis: int = 0,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`x` with the first `lengths[b]` steps of each sequence `b` backwards.

        Parameters
        ----------
        x : variable or array
            A batch of padded sequences. The padding stays where it is.
        lengths : variable or array
            An integer for each sequence, from 0 to the number of steps.
        sequence_axis, batch_axis : int
            The axes of `x` that count the steps and the sequences.

        Examples
        --------
        >>> sd.reverse_sequence([[1, 2, 0], [3, 4, 5]], [2, 3]).eval().tolist()
        [[2, 1, 0], [5, 4, 3]]
        """
        x, lengths = self._variable(x), self._variable(lengths)
        return self._named(blocks.reverse_sequence(x, lengths, (sequence_axis, batch_axis)), name)

    def slice(
        self, x: Operand, begin: Sizes, size: Sizes, *, name: str | None = None
    ) -> SDVariable:
        """The block of `size` elements that starts at `begin`. A size of -1 takes the rest.

        Parameters
        ----------
        x : variable or array
            What is cut.
        begin, size : sequence
            One entry for each axis of `x`: an int, a `Size` or an integer scalar variable.

        Examples
        --------
        >>> sd.slice([[1, 2, 3], [4, 5, 6]], begin=(0, 1), size=(1, -1)).eval().tolist()
        [[2, 3]]
        """
        x, starts, counts = self._variable(x), as_sizes(begin), as_sizes(size)
        if not len(starts) == len(counts) == x.ndim:
            raise ShapeError(f"needs a start and a size for each of {x.ndim} axes")
        triples = zip(x.shape, starts, counts, strict=True)
        counts = [whole - start if count == -1 else count for whole, start, count in triples]
        return self._add(Slice(x, starts, [1] * x.ndim, counts), name)

    def split(
        self,
        x: Operand,
        parts: int | Sequence[Extent | SDVariable],
        axis: int = 0,
        *,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """`x` cut along `axis` into that many equal parts, or into parts of the listed sizes.

        Parameters
        ----------
        x : variable or array
            What is cut.
        parts : int or sequence
            A number that divides the size of the axis, or sizes that add up to it. `np.split` takes
            the positions of the cuts instead.
        axis : int
            The axis to cut.

        Examples
        --------
        >>> [part.eval().tolist() for part in sd.split([1, 2, 3], [1, 2])]
        [[1], [2, 3]]
        """
        x = self._variable(x)
        axis = normalize_axis(axis, x.ndim)
        whole = x.shape[axis]
        if isinstance(parts, int | np.integer):
            if not 1 <= parts <= MAXIMUM_PARTS:
                raise InvalidArgumentError(f"the number of parts must be from 1 to {MAXIMUM_PARTS}")
            counts = [whole // int(parts)] * int(parts)
        else:
            counts = as_sizes(parts)
        *starts, total = accumulate([0, *counts])
        if isinstance(total, int) and isinstance(whole, int) and total != whole:
            raise ShapeError(f"cannot split an axis of size {whole} into {parts} parts")
        # With unknown sizes, the reshape checks in the run that nothing is left over.
        x = reshape(x, with_size(x.shape, axis, total))
        pairs = zip(starts, counts, strict=True)
        return self._all_named([slice_axis(x, axis, start, count) for start, count in pairs], name)

    def unstack(
        self, x: Operand, axis: int = 0, *, name: str | None = None
    ) -> tuple[SDVariable, ...]:
        """The slices of `x` along `axis`, whose size must be known.

        They come as a tuple, and lack that axis. This is the inverse of `stack`.
        """
        x = self._variable(x)
        count = x.shape[normalize_axis(axis, x.ndim)]
        if not isinstance(count, int):
            raise ShapeError(f"the size of axis {axis} must be known, but is {count}")
        parts = self.split(x, count, axis) if count else ()
        return self._all_named([self.squeeze(part, axis) for part in parts], name)

    def reshape(self, x: Operand, shape: ShapeLike, *, name: str | None = None) -> SDVariable:
        """`x` in another shape, which may hold named sizes and one -1.

        The elements keep their row-major order. The -1 in `shape` stands for whatever size is left.

        Examples
        --------
        >>> x = sd.placeholder("x", ("batch", 4, 5))
        >>> sd.reshape(x, (x.shape[0], -1)).shape[1]
        20
        """
        return self._add(views.Reshape(x, shape), name)

    def permute(self, x: Operand, axes: Sequence[int], *, name: str | None = None) -> SDVariable:
        """`x` with its axes in the given order.

        Axis `i` of the result is axis `axes[i]` of `x`, as in `np.transpose`.

        Examples
        --------
        >>> sd.permute(np.ones((2, 3, 4)), (2, 0, 1)).shape
        (4, 2, 3)
        """
        return self._add(views.Permute(x, axes), name)

    def broadcast_to(self, x: Operand, shape: ShapeLike, *, name: str | None = None) -> SDVariable:
        """`x` repeated to fill `shape`."""
        return self._add(views.BroadcastTo(x, shape), name)

    def expand_dims(self, x: Operand, axis: int, *, name: str | None = None) -> SDVariable:
        """`x` with a new axis of size 1.

        `axis` is its position in the result, so -1 puts it last.
        """
        x = self._variable(x)
        axis = normalize_axis(axis, x.ndim + 1)
        return x.reshape((*x.shape[:axis], 1, *x.shape[axis:]), name=name)

    def concat(
        self, parts: Sequence[Operand], axis: int = 0, *, name: str | None = None
    ) -> SDVariable:
        """The parts, joined along an existing axis.

        `parts` is a sequence of variables or arrays, whose shapes may differ on `axis` only.

        Examples
        --------
        >>> sd.concat([np.ones((2, 3)), np.ones((2, 1))], axis=1).shape
        (2, 4)
        """
        return self._add(views.Concat(parts, axis), name)

    def stack(
        self, parts: Sequence[Operand], axis: int = 0, *, name: str | None = None
    ) -> SDVariable:
        """The parts, which have one shape, joined along a new axis.

        `parts` is a sequence of variables or arrays, and `axis` the new axis's position in the
        result.

        Examples
        --------
        >>> sd.stack([[1, 2], [3, 4]], axis=-1).eval().tolist()
        [[1, 3], [2, 4]]
        """
        slices = [self.expand_dims(part, axis) for part in self._variables(*parts)]
        return self.concat(slices, axis, name=name)
