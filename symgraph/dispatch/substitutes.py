"""Under `sd.call`, a variable answers questions about its type as the array it stands for would."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symgraph.core.size_formulas import Unknown, model_of
from symgraph.core.variable import SDVariable
from symgraph.dispatch.complex_numbers.variable import ComplexVariable


def _model(value: Any) -> Any:
    if isinstance(value, SDVariable | ComplexVariable):
        return np.zeros((1,) * value.ndim, value.dtype)[()]
    return model_of(value) if isinstance(value, Unknown) else value


def _length(value: Any, /) -> Any:
    is_variable = isinstance(value, SDVariable | ComplexVariable)
    return value.shape[0] if is_variable and value.ndim else len(_model(value))


def _isinstance(value: Any, kinds: Any, /) -> bool:
    return isinstance(value, kinds) or isinstance(_model(value), kinds)


def _hasattr(value: Any, name: str, /) -> bool:
    return hasattr(_model(value) if name in ("__len__", "__iter__") else value, name)


# By identity, since what a user calls may not be hashable.
ANSWERS: dict[int, Callable[..., Any]] = {
    id(len): _length,
    id(isinstance): _isinstance,
    id(hasattr): _hasattr,
    id(np.isscalar): lambda element: np.isscalar(_model(element)),
    id(np.iterable): lambda y: np.iterable(_model(y)),
}
