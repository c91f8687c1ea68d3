"""The methods of `ndarray` that a variable has by calling NumPy's function of that name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.mistakes import explaining_arguments
from symgraph.core.shapes import Axes

if TYPE_CHECKING:
    from symgraph.core.variable import Operand, SDVariable


class ArrayMethods:
    """A base of `SDVariable`. Options after the leading ones are keywords."""

    __slots__ = ()

    def _numpy(
        self: Any, function: Any, name: str | None, *arguments: Any, **options: Any
    ) -> SDVariable:
        """An option that is None is left to NumPy's default."""
        given = {key: value for key, value in options.items() if value is not None}
        result: SDVariable = self.graph.journal.run(
            lambda: self.sd._named(function(self, *arguments, **given), name)
        )
        return result

    @explaining_arguments
    def var(
        self,
        axis: Axes = None,
        *,
        dtype: DTypeLike | None = None,
        ddof: int = 0,
        keepdims: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """The variance: the mean squared distance from the mean.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        dtype : dtype, optional
            The dtype to compute and return in.
        ddof : int
            The divisor is the number of elements less `ddof`.
        keepdims : bool
            Whether each reduced axis stays, with size 1.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.var, name, axis, dtype=dtype, ddof=ddof, keepdims=keepdims)

    @explaining_arguments
    def std(
        self,
        axis: Axes = None,
        *,
        dtype: DTypeLike | None = None,
        ddof: int = 0,
        keepdims: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """The standard deviation: the square root of `var`.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        dtype : dtype, optional
            The dtype to compute and return in.
        ddof : int
            The divisor is the number of elements less `ddof`.
        keepdims : bool
            Whether each reduced axis stays, with size 1.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.std, name, axis, dtype=dtype, ddof=ddof, keepdims=keepdims)

    @explaining_arguments
    def any(
        self, axis: Axes = None, *, keepdims: bool = False, name: str | None = None
    ) -> SDVariable:
        """Whether any element is not zero.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        keepdims : bool
            Whether each reduced axis stays, with size 1.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.any, name, axis, keepdims=keepdims)

    @explaining_arguments
    def all(
        self, axis: Axes = None, *, keepdims: bool = False, name: str | None = None
    ) -> SDVariable:
        """Whether no element is zero.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        keepdims : bool
            Whether each reduced axis stays, with size 1.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.all, name, axis, keepdims=keepdims)

    @explaining_arguments
    def argmax(
        self, axis: int | None = None, *, keepdims: bool = False, name: str | None = None
    ) -> SDVariable:
        """The position of the first largest element, as int64.

        Parameters
        ----------
        axis : int, optional
            The axis to work along; by default the variable is flattened first.
        keepdims : bool
            Whether each reduced axis stays, with size 1.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.argmax, name, axis, keepdims=keepdims)

    @explaining_arguments
    def argmin(
        self, axis: int | None = None, *, keepdims: bool = False, name: str | None = None
    ) -> SDVariable:
        """The position of the first smallest element, as int64.

        Parameters
        ----------
        axis : int, optional
            The axis to work along; by default the variable is flattened first.
        keepdims : bool
            Whether each reduced axis stays, with size 1.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.argmin, name, axis, keepdims=keepdims)

    @explaining_arguments
    def cumsum(
        self, axis: int | None = None, dtype: DTypeLike | None = None, *, name: str | None = None
    ) -> SDVariable:
        """The running sum.

        Parameters
        ----------
        axis : int, optional
            The axis to work along; by default the variable is flattened first.
        dtype : dtype, optional
            The dtype to compute and return in.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.cumsum, name, axis, dtype=dtype)

    @explaining_arguments
    def cumprod(
        self, axis: int | None = None, dtype: DTypeLike | None = None, *, name: str | None = None
    ) -> SDVariable:
        """The running product.

        Parameters
        ----------
        axis : int, optional
            The axis to work along; by default the variable is flattened first.
        dtype : dtype, optional
            The dtype to compute and return in.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.cumprod, name, axis, dtype=dtype)

    @explaining_arguments
    def argsort(
        self, axis: int | None = -1, kind: str | None = None, *, name: str | None = None
    ) -> SDVariable:
        """The positions that put the elements in order, as int64.

        Parameters
        ----------
        axis : int or None
            The axis to sort along. None flattens the variable first.
        kind : str, optional
            NumPy's choice of algorithm. The sort is stable whichever is named.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.argsort, name, axis, kind=kind)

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
        self, indices: Operand, axis: int | None = None, *, name: str | None = None
    ) -> SDVariable:
        """The slices at some positions of an axis.

        Parameters
        ----------
        indices : SDVariable or array_like of int
            The positions. One that is out of range is an error.
        axis : int, optional
            The axis to work along; by default the variable is flattened first.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.take, name, indices, axis)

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
