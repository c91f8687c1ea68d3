"""The methods of `ndarray` that a variable has, but for the reductions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.complex_values import is_complex_dtype
from symgraph.core.mistakes import explaining_arguments
from symgraph.core.node_maker import NodeMaker
from symgraph.core.shapes import Axes, ShapeLike
from symgraph.core.sizes import Size

if TYPE_CHECKING:
    from symgraph.core.variable import Operand, SDVariable


class ArrayMethods(NodeMaker):
    """A base of `SDVariable`. Options after the leading ones are keywords."""

    __slots__ = ()

    @explaining_arguments
    def reshape(
        self, shape: ShapeLike, *more: int | str | Size, order: str = "C", name: str | None = None
    ) -> SDVariable:
        """The same elements in another shape.

        Parameters
        ----------
        shape, *more : a sequence of sizes, or the sizes one by one
            Each is an int, a size's name or a `Size`. One may be -1, for whatever is left.
        order : {"C", "F"}
            Whether the last axis or the first runs fastest.
        name : str, optional
            The result's name in the graph.
        """
        whole = (shape, *more) if more else shape
        if order != "C":
            return self._numpy(np.reshape, name, whole, order=order)
        return self._apply("reshape", self, whole, name=name)

    @explaining_arguments
    def permute(self, axes: Sequence[int], *, name: str | None = None) -> SDVariable:
        """The variable with its axes in another order.

        Parameters
        ----------
        axes : sequence of int
            The old axis at each new position.
        name : str, optional
            The result's name in the graph.
        """
        return self._apply("permute", self, axes, name=name)

    @property
    def T(self) -> SDVariable:
        """The variable with its axes in reverse order."""
        return self.permute(range(cast("SDVariable", self).ndim)[::-1])

    @property
    def mT(self) -> SDVariable:
        """The variable with its last two axes exchanged."""
        return self.swapaxes(-2, -1)

    @property
    def real(self) -> SDVariable:
        """The variable itself, since every dtype is real."""
        return cast("SDVariable", self)

    @property
    def imag(self) -> SDVariable:
        """Zeros of its shape and dtype, since every dtype is real."""
        return self._numpy(np.imag, None)

    def copy(self, *, name: str | None = None) -> SDVariable:
        """A new node with this one's value. Gradients pass through it.

        Parameters
        ----------
        name : str, optional
            The result's name in the graph.
        """
        return self._apply("identity", self, name=name)

    @explaining_arguments
    def astype(self, dtype: DTypeLike, *, copy: bool = True, name: str | None = None) -> SDVariable:
        """NumPy's spelling of `cast_to`. A complex dtype gives a pair of variables.

        Parameters
        ----------
        dtype : dtype
            Bool, an integer or a float type. A float becomes an integer by rounding towards 0.
        copy : bool
            The value is the same. Without a copy, `sd.call` takes an unchanged dtype for a view.
        name : str, optional
            The result's name in the graph.
        """
        if is_complex_dtype(dtype):
            return self._numpy(np.astype, name, np.dtype(dtype))
        return self.cast_to(dtype, name=name)

    def cast_to(self, dtype: DTypeLike, *, name: str | None = None) -> SDVariable:
        """The elements as another dtype.

        Parameters
        ----------
        dtype : dtype
            Bool, an integer or a float type. A float becomes an integer by rounding towards 0.
        name : str, optional
            The result's name in the graph.
        """
        return self._apply("cast", self, dtype, name=name)

    @explaining_arguments
    def argsort(
        self,
        axis: int | None = -1,
        kind: str | None = None,
        *,
        stable: bool | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """The positions that put the elements in order, as int64.

        Parameters
        ----------
        axis : int or None
            The axis to sort along. None flattens the variable first.
        kind, stable : optional
            NumPy's choice of algorithm. The sort is stable whichever is named.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.argsort, name, axis, kind=kind, stable=stable)

    @explaining_arguments
    def searchsorted(
        self, v: Operand, side: str = "left", *, name: str | None = None
    ) -> SDVariable:
        """Where values would go in this sorted vector, as int64.

        Parameters
        ----------
        v : SDVariable or array_like
            The values.
        side : {"left", "right"}
            Whether a value goes before or after the elements that equal it.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.searchsorted, name, v, side)

    def nonzero(self) -> tuple[SDVariable, ...]:
        """The positions of the elements that are not zero: a vector for each axis."""
        return cast("tuple[SDVariable, ...]", np.nonzero(cast(Any, self)))

    @explaining_arguments
    def dot(self, other: Operand, *, name: str | None = None) -> SDVariable:
        """The product of vectors or matrices, as `np.dot` gives it.

        Parameters
        ----------
        other : SDVariable or array_like
            The right factor.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.dot, name, other)

    @explaining_arguments
    def clip(
        self, min: Operand | None = None, max: Operand | None = None, *, name: str | None = None
    ) -> SDVariable:
        """The elements, held between two limits.

        Parameters
        ----------
        min, max : SDVariable or array_like, optional
            The limits, which broadcast. None leaves that side open.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.clip, name, min, max)

    @explaining_arguments
    def round(self, decimals: int = 0, *, name: str | None = None) -> SDVariable:
        """The elements rounded, with halves going to even.

        Parameters
        ----------
        decimals : int
            How many decimal places to keep.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.round, name, decimals)

    @explaining_arguments
    def ravel(self, order: str = "C", *, name: str | None = None) -> SDVariable:
        """The elements as a vector.

        Parameters
        ----------
        order : {"C", "F"}
            Whether the last axis or the first runs fastest.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.ravel, name, order)

    @explaining_arguments
    def flatten(self, order: str = "C", *, name: str | None = None) -> SDVariable:
        """The elements as a new vector.

        Parameters
        ----------
        order : {"C", "F"}
            Whether the last axis or the first runs fastest.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(lambda x: x.ravel(order).copy(), name)

    @explaining_arguments
    def squeeze(self, axis: Axes = None, *, name: str | None = None) -> SDVariable:
        """The variable without axes of size 1.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to drop; by default all those of size 1.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.squeeze, name, axis)

    @explaining_arguments
    def swapaxes(self, axis1: int, axis2: int, *, name: str | None = None) -> SDVariable:
        """The variable with two axes exchanged.

        Parameters
        ----------
        axis1, axis2 : int
            The two axes.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.swapaxes, name, axis1, axis2)

    @explaining_arguments
    def transpose(self, *axes: Any, name: str | None = None) -> SDVariable:
        """The variable with its axes in another order.

        Parameters
        ----------
        *axes : int, or one sequence of int
            The old axis at each new position. By default the order is reversed.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(
            np.transpose,
            name,
            (
                axes[0]
                if len(axes) == 1 and not isinstance(axes[0], int | np.integer)
                else axes or None
            ),
        )

    @explaining_arguments
    def repeat(
        self, repeats: Any, axis: int | None = None, *, name: str | None = None
    ) -> SDVariable:
        """Each element several times in a row.

        Parameters
        ----------
        repeats : int or sequence of int
            How many times, for all elements or for each.
        axis : int, optional
            The axis to work along; by default the variable is flattened first.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.repeat, name, repeats, axis)

    @explaining_arguments
    def take(
        self,
        indices: Operand,
        axis: int | None = None,
        *,
        mode: str = "raise",
        name: str | None = None,
    ) -> SDVariable:
        """The slices at some positions of an axis.

        Parameters
        ----------
        indices : SDVariable or array_like of int
            The positions.
        axis : int, optional
            The axis to work along; by default the variable is flattened first.
        mode : {"raise", "wrap", "clip"}
            Whether a position out of range is an error, wraps around, or moves to the nearer end.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.take, name, indices, axis, mode=mode)

    @explaining_arguments
    def diagonal(
        self, offset: int = 0, axis1: int = 0, axis2: int = 1, *, name: str | None = None
    ) -> SDVariable:
        """A diagonal, on a new last axis.

        Parameters
        ----------
        offset : int
            Which diagonal, counted upwards from the main one.
        axis1, axis2 : int
            The axes of the rows and of the columns.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.diagonal, name, offset, axis1, axis2)

    @explaining_arguments
    def trace(
        self, offset: int = 0, axis1: int = 0, axis2: int = 1, *, name: str | None = None
    ) -> SDVariable:
        """The sum of a diagonal.

        Parameters
        ----------
        offset : int
            Which diagonal, counted upwards from the main one.
        axis1, axis2 : int
            The axes of the rows and of the columns.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.trace, name, offset, axis1, axis2)

    @explaining_arguments
    def conj(self, *, name: str | None = None) -> SDVariable:
        """The complex conjugate, which for real numbers is the same values.

        Parameters
        ----------
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.conjugate, name)

    conjugate = conj
