"""`ComplexVariable`: a pair of variables, since a graph has no complex dtype."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from symgraph.core.complex_values import TAKE_A_PART
from symgraph.core.dtypes import Array, DType
from symgraph.core.errors import DataTypeError
from symgraph.core.node_maker import NodeMaker
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Feeds, SDVariable

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _method(function: Any) -> Callable[..., Any]:
    def method(self: ComplexVariable, *arguments: Any, **options: Any) -> Any:
        return function(self, *arguments, **options)

    method.__doc__ = (
        f"`np.{function.__name__}` of this value, with that function's other parameters."
    )
    return method


class ComplexVariable(NDArrayOperatorsMixin):
    """Complex numbers in a graph, with an array's operators and usual methods.

    A variable gives one in `np.fft`, and beside a complex number or array. It is no node itself:
    `.real`, `.imag`, `np.abs` and `np.angle` give variables, to run and to differentiate.
    """

    __slots__ = ("_is_imaginary", "imag", "real")
    __pandas_priority__ = SDVariable.__pandas_priority__

    def __init__(self, real: SDVariable, imag: SDVariable, *, is_imaginary: bool = False) -> None:
        """`real` and `imag` have one shape, and are both float32 or both float64.

        `is_imaginary` promises that `real` is 0 wherever `imag` is finite, as it is in `1j * x`.
        """
        self.real, self.imag, self._is_imaginary = real, imag, is_imaginary

    @property
    def sd(self) -> SameDiff:
        """The `SameDiff` that it belongs to."""
        return self.real.sd

    @property
    def dtype(self) -> DType:
        """complex64 or complex128."""
        return np.result_type(self.real.dtype, np.complex64)

    @property
    def shape(self) -> Shape:
        """Each size is an int, or a `Size` if it is known only at run time."""
        return self.real.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.real.ndim

    @property
    def size(self) -> Extent:
        """The number of elements."""
        return self.real.size

    @property
    def T(self) -> ComplexVariable:
        """The value with its axes in reverse order."""
        return self.transpose()

    @property
    def mT(self) -> ComplexVariable:
        """The value with its last two axes exchanged."""
        return self._each(np.matrix_transpose)

    def eval(self, feeds: Feeds | None = None, *, training: bool = False) -> Array:
        """The value as a complex array, computed by the interpreter.

        Parameters
        ----------
        feeds : mapping, optional
            An array for each placeholder that it needs, by name or by variable.
        training : bool
            Whether ops such as dropout and batch norm act as in training.
        """
        parts = self.sd.output(feeds, [self.real, self.imag], training=training)
        result = parts[self.real.name].astype(self.dtype)
        result.imag = parts[self.imag.name]
        return result

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Any:
        """The value in another complex `dtype`. `copy` is as for a variable."""
        return self.__array_function__(np.astype, (), (self, dtype), {})

    def reshape(self, *shape: Any, order: str = "C") -> ComplexVariable:
        """The same elements in another `shape`. `order` is as for a variable."""
        return self._each(lambda part: part.reshape(*shape, order=order))

    def transpose(self, *axes: Any) -> ComplexVariable:
        """The value with its `axes` in another order: by default, reversed."""
        return self._each(lambda part: part.transpose(*axes))

    conj = conjugate = _method(np.conjugate)
    ravel = flatten = _method(np.ravel)
    sum, mean, prod, var, std = map(_method, (np.sum, np.mean, np.prod, np.var, np.std))
    cumsum, cumprod, dot, trace = map(_method, (np.cumsum, np.cumprod, np.dot, np.trace))
    copy, diagonal, repeat, round = map(_method, (np.copy, np.diagonal, np.repeat, np.round))
    squeeze, swapaxes, take = map(_method, (np.squeeze, np.swapaxes, np.take))

    def _each(self, function: Callable[[Any], Any]) -> ComplexVariable:
        journal = self.real.graph.journal
        return journal.run(lambda: ComplexVariable(function(self.real), function(self.imag)))

    def __getitem__(self, key: Any) -> ComplexVariable:
        return self._each(lambda part: part[key])

    def __iter__(self) -> Iterator[ComplexVariable]:
        return map(ComplexVariable, self.real, self.imag)

    def __len__(self) -> int:
        return len(self.real)

    def describe(self) -> str:
        """The names of its parts, its dtype and its shape, as messages show them."""
        sizes = ", ".join(map(str, self.shape))
        return f"{self.real.name!r} + {self.imag.name!r} j: {self.dtype}[{sizes}]"

    def __repr__(self) -> str:
        return f"<ComplexVariable {self.describe()}>"

    def __str__(self) -> str:
        return f"real part:\n{self.real}\nimaginary part:\n{self.imag}"

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a complex variable has no attribute {name!r}: {TAKE_A_PART}")

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise DataTypeError(
            f"{self.describe()} is neither an array nor a real variable: {TAKE_A_PART}. "
            "np.stack joins complex variables"
        )

    def __bool__(self) -> NoReturn:
        raise DataTypeError(
            f"{self.describe()} has no value until the graph runs: use .eval(feeds)"
        )

    __complex__ = __float__ = __bool__

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise DataTypeError(f"{self.describe()} cannot be written into: use np.where or np.stack")

    __hash__ = object.__hash__
    __array_function__, __array_ufunc__ = NodeMaker.__array_function__, NodeMaker.__array_ufunc__
    # `z *= 2` makes a new value, as it does for a variable.
    __iadd__, __isub__ = NDArrayOperatorsMixin.__add__, NDArrayOperatorsMixin.__sub__
    __imul__, __itruediv__ = NDArrayOperatorsMixin.__mul__, NDArrayOperatorsMixin.__truediv__
    __ipow__, __imatmul__ = NDArrayOperatorsMixin.__pow__, NDArrayOperatorsMixin.__matmul__


def parts_of(value: Any) -> list[SDVariable]:
    if isinstance(value, ComplexVariable):
        return [value.real, value.imag]
    return [value] if isinstance(value, SDVariable) else []
