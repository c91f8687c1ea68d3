"""The methods of a variable that reduce its axes, or accumulate along one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.mistakes import explaining_arguments
from symgraph.core.node_maker import NodeMaker
from symgraph.core.shapes import Axes

if TYPE_CHECKING:
    from symgraph.core.variable import Operand, SDVariable

_KINDS_OF_DTYPE = type, np.dtype, str


class ReductionMethods(NodeMaker):
    """A base of `SDVariable`."""

    __slots__ = ()

    def _reduce(
        self, function: Any, axis: Axes, keepdims: Any, name: str | None, **options: Any
    ) -> SDVariable:
        """Without options, one op. NumPy's second argument is the dtype, which no flag can be."""
        if options.get("dtype", False) is None and isinstance(keepdims, _KINDS_OF_DTYPE):
            keepdims, options["dtype"] = False, keepdims
        for value in options.values():
            if value is not None:
                return self._numpy(function, name, axis, keepdims=keepdims, **options)
        return self._apply(f"reduce_{function.__name__}", self, axis, keepdims, name=name)

    @explaining_arguments
    def sum(
        self,
        axis: Axes = None,
        keepdims: bool | DTypeLike = False,
        *,
        dtype: DTypeLike | None = None,
        initial: Operand | None = None,
        where: Operand | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """The sum.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        keepdims : bool
            Whether each reduced axis stays, with size 1. A dtype here is `dtype`, as in NumPy.
        dtype : dtype, optional
            The dtype to compute and return in.
        initial : number, optional
            One more element, which every result takes in.
        where : SDVariable or array_like of bool, optional
            Which elements count. It broadcasts.
        name : str, optional
            The result's name in the graph.
        """
        return self._reduce(np.sum, axis, keepdims, name, dtype=dtype, initial=initial, where=where)

    @explaining_arguments
    def mean(
        self,
        axis: Axes = None,
        keepdims: bool | DTypeLike = False,
        *,
        dtype: DTypeLike | None = None,
        where: Operand | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """The mean.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        keepdims : bool
            Whether each reduced axis stays, with size 1. A dtype here is `dtype`, as in NumPy.
        dtype : dtype, optional
            The dtype to compute and return in.
        where : SDVariable or array_like of bool, optional
            Which elements count. It broadcasts.
        name : str, optional
            The result's name in the graph.
        """
        return self._reduce(np.mean, axis, keepdims, name, dtype=dtype, where=where)

    @explaining_arguments
    def prod(
        self,
        axis: Axes = None,
        keepdims: bool | DTypeLike = False,
        *,
        dtype: DTypeLike | None = None,
        initial: Operand | None = None,
        where: Operand | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """The product.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        keepdims : bool
            Whether each reduced axis stays, with size 1. A dtype here is `dtype`, as in NumPy.
        dtype : dtype, optional
            The dtype to compute and return in.
        initial : number, optional
            One more element, which every result takes in.
        where : SDVariable or array_like of bool, optional
            Which elements count. It broadcasts.
        name : str, optional
            The result's name in the graph.
        """
        return self._reduce(
            np.prod, axis, keepdims, name, dtype=dtype, initial=initial, where=where
        )

    @explaining_arguments
    def max(
        self,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        initial: Operand | None = None,
        where: Operand | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """The largest element. Ties share the gradient equally.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        keepdims : bool
            Whether each reduced axis stays, with size 1.
        initial : number, optional
            One more element, which every result takes in.
        where : SDVariable or array_like of bool, optional
            Which elements count. It broadcasts, and needs `initial`.
        name : str, optional
            The result's name in the graph.
        """
        return self._reduce(np.max, axis, keepdims, name, initial=initial, where=where)

    @explaining_arguments
    def min(
        self,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        initial: Operand | None = None,
        where: Operand | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """The smallest element. Ties share the gradient equally.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        keepdims : bool
            Whether each reduced axis stays, with size 1.
        initial : number, optional
            One more element, which every result takes in.
        where : SDVariable or array_like of bool, optional
            Which elements count. It broadcasts, and needs `initial`.
        name : str, optional
            The result's name in the graph.
        """
        return self._reduce(np.min, axis, keepdims, name, initial=initial, where=where)

    @explaining_arguments
    def var(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: int = 0,
        keepdims: bool = False,
        where: Operand | None = None,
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
        where : SDVariable or array_like of bool, optional
            Which elements count. It broadcasts.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(
            np.var, name, axis, dtype=dtype, ddof=ddof, keepdims=keepdims, where=where
        )

    @explaining_arguments
    def std(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: int = 0,
        keepdims: bool = False,
        where: Operand | None = None,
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
        where : SDVariable or array_like of bool, optional
            Which elements count. It broadcasts.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(
            np.std, name, axis, dtype=dtype, ddof=ddof, keepdims=keepdims, where=where
        )

    @explaining_arguments
    def any(
        self,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        where: Operand | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """Whether any element is not zero.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        keepdims : bool
            Whether each reduced axis stays, with size 1.
        where : SDVariable or array_like of bool, optional
            Which elements count. It broadcasts.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.any, name, axis, keepdims=keepdims, where=where)

    @explaining_arguments
    def all(
        self,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        where: Operand | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """Whether no element is zero.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to reduce; all of them by default.
        keepdims : bool
            Whether each reduced axis stays, with size 1.
        where : SDVariable or array_like of bool, optional
            Which elements count. It broadcasts.
        name : str, optional
            The result's name in the graph.
        """
        return self._numpy(np.all, name, axis, keepdims=keepdims, where=where)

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
