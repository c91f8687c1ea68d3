"""Floating arithmetic on unknown sizes, such as `1 / n` and `np.sqrt(n)`.

A size belongs to no graph, so the result is only noted. It gets its nodes when an op takes it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from symgraph.core.errors import DataTypeError


class Unknown:
    """What a size and a formula over sizes share."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if not all(isinstance(x, Unknown | int | float | np.generic | np.ndarray) for x in inputs):
            return NotImplemented
        if method == "__call__" and not options and ufunc.nout == 1:
            with np.errstate(all="ignore"):
                model = np.asarray(ufunc(*map(model_of, inputs)))
            if model.dtype.kind == "f":
                return SizeFormula(ufunc, inputs, model if model.ndim else 1.0)
        # Whole numbers stay sizes, through their own operators.
        objects = (np.array(x, object) if isinstance(x, Unknown) else x for x in inputs)
        return getattr(ufunc, method)(*objects, **options)

    def _formula(self, ufunc: np.ufunc, *inputs: Any) -> Any:
        return self.__array_ufunc__(ufunc, "__call__", *inputs)

    def __truediv__(self, other: Any) -> Any:
        return self._formula(np.divide, self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._formula(np.divide, other, self)

    def __pow__(self, other: Any) -> Any:
        return self._formula(np.power, self * 1.0, other)  # type: ignore[operator]

    def __rpow__(self, other: Any) -> Any:
        return self._formula(np.power, other, self * 1.0)  # type: ignore[operator]

    def _refuse(self) -> NoReturn:
        raise DataTypeError(
            f"{self} has no value until the graph runs. Ops and NumPy's ufuncs accept it, and so "
            "do np.zeros, np.arange and `math` in a function that sd.call runs. Python's loops and "
            "branches need a known size: give the placeholder one, or use sd.scan and sd.if_cond"
        )

    def _order(self, other: object) -> Any:
        return self._refuse() if isinstance(other, Unknown | int | float) else NotImplemented

    if not TYPE_CHECKING:  # or type checkers would accept a size wherever an integer is needed
        __index__ = _refuse
        __lt__ = __le__ = __gt__ = __ge__ = _order


def model_of(value: Any) -> Any:
    """A value of the same shape that promotes in the same way."""
    if isinstance(value, SizeFormula):
        return value.model
    return 1 if isinstance(value, Unknown) else value


class SizeFormula(Unknown):
    """`ufunc(*operands)`. As an operand, a scalar one adapts as a Python float does."""

    def __init__(self, ufunc: np.ufunc, operands: tuple[Any, ...], model: Any) -> None:
        self.ufunc, self.model = ufunc, model
        self.operands = [x.copy() if isinstance(x, np.ndarray) else x for x in operands]

    def __repr__(self) -> str:
        return f"{self.ufunc.__name__}({', '.join(map(str, self.operands))})"

    def __bool__(self) -> NoReturn:
        self._refuse()

    def __eq__(self, other: object) -> NoReturn:
        self._refuse()

    __hash__ = object.__hash__

    def __add__(self, other: Any) -> Any:
        return self._formula(np.add, self, other)

    def __mul__(self, other: Any) -> Any:
        return self._formula(np.multiply, self, other)

    def __radd__(self, other: Any) -> Any:
        return self._formula(np.add, other, self)

    def __rmul__(self, other: Any) -> Any:
        return self._formula(np.multiply, other, self)

    def __sub__(self, other: Any) -> Any:
        return self._formula(np.subtract, self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._formula(np.subtract, other, self)

    def __neg__(self) -> Any:
        return self._formula(np.negative, self)
