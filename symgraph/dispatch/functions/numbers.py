"""Python's functions of single numbers, which only `sd.call` reaches."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import floating
from symgraph.core.errors import ShapeError
from symgraph.core.sizes import Size
from symgraph.core.variable import SDVariable
from symgraph.dispatch.table import implements

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _number(x: Any) -> Any:
    if isinstance(x, SDVariable) and x.ndim:
        raise ShapeError(f"this takes single numbers, but {x.describe()} has axes: use NumPy's")
    return x


@implements(float)
def _float(sd: SameDiff, x: Any) -> Any:
    is_variable = isinstance(_number(x), SDVariable)
    return x.astype(floating(x.dtype)) if is_variable else x * 1.0


@implements(math.log)
def _log(sd: SameDiff, x: Any, base: Any = None) -> Any:
    return np.log(_number(x)) if base is None else np.log(_number(x)) / np.log(_number(base))


def _by_ufunc(module: str, name: str, sd: SameDiff, *operands: Any) -> Any:
    ufunc = getattr(importlib.import_module(module), name)
    return ufunc(*(_float(sd, x) for x in operands))


_IN_NUMPY = """acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh degrees exp exp2 expm1
fabs fmod isfinite isinf isnan log10 log1p log2 pow radians sin sinh sqrt tan tanh"""
_UFUNCS = {name: ("numpy", name) for name in _IN_NUMPY.split()}
for _name, _other in {"erf": "erf", "erfc": "erfc", "gamma": "gamma", "lgamma": "gammaln"}.items():
    _UFUNCS[_name] = "scipy.special", _other
for _name, _source in _UFUNCS.items():
    implements(getattr(math, _name))(functools.partial(_by_ufunc, *_source))


@implements(math.hypot)
def _hypot(sd: SameDiff, *sides: Any) -> Any:
    return functools.reduce(np.hypot, map(_number, sides)) if sides[1:] else abs(_float(sd, *sides))


def _extreme(ufunc: np.ufunc, of_sizes: Callable[..., Any], sd: SameDiff, *values: Any) -> Any:
    if len(values) == 1 and isinstance(values[0], SDVariable) and values[0].ndim == 1:
        return ufunc.reduce(values[0])
    items = [*map(_number, values[0] if len(values) == 1 else values)]
    return functools.reduce(
        of_sizes if all(isinstance(x, int | Size) for x in items) else ufunc, items
    )


implements(max)(functools.partial(_extreme, np.maximum, sizes.maximum))
implements(min)(functools.partial(_extreme, np.minimum, sizes.minimum))
