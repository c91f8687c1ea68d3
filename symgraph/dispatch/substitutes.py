"""What `sd.call` runs in place of functions that treat a variable as any Python object.

In them, a variable acts as the array or number that it stands for.
"""

import copy
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from symgraph.core.size_formulas import model_of
from symgraph.dispatch.complex_numbers.variable import parts_of


def _model(value: Any) -> Any:
    if parts_of(value):
        return np.zeros((1,) * value.ndim, value.dtype)[()]
    return model_of(value)


def _length(value: Any, /) -> Any:
    return value.shape[0] if parts_of(value) and value.ndim else len(_model(value))


def _isinstance(value: Any, kinds: Any, /) -> bool:
    return isinstance(value, kinds) or isinstance(_model(value), kinds)


def _hasattr(value: Any, name: str, /) -> bool:
    return hasattr(_model(value) if name in ("__len__", "__iter__") else value, name)


def _type(value: Any, /, *rest: Any, **options: Any) -> Any:
    if not rest:
        return type(_model(value))
    bases, members = rest
    module = sys._getframe(1).f_globals["__name__"]  # `type` would take this module's
    return type(value, bases, {"__module__": module, **members}, **options)


def _copied(function: Any, value: Any, /, *rest: Any, **options: Any) -> Any:
    return value.copy() if parts_of(value) else function(value, *rest, **options)


def _converted(kind: type, /, *values: Any) -> Any:
    if not (values and parts_of(values[0])):
        return kind(*values)
    return values[0] if values[0].dtype == kind else values[0].astype(kind)


# By identity, since what a user calls may not be hashable.
SUBSTITUTES: dict[int, Callable[..., Any]] = {
    **{id(kind): partial(_converted, kind) for kind in (np.float32, np.float64, np.complex128)},
    **{id(function): partial(_copied, function) for function in (copy.copy, copy.deepcopy)},
    id(type): _type,
    id(len): _length,
    id(isinstance): _isinstance,
    id(hasattr): _hasattr,
    id(np.isscalar): lambda element: np.isscalar(_model(element)),
    id(np.iterable): lambda y: np.iterable(_model(y)),
}
