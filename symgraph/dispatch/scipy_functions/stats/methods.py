"""The entries for the methods of SciPy's distributions, frozen or not.

All distributions of one number share their methods, so an entry tells them apart by `self`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from symgraph.core.errors import UnsupportedOperationError
from symgraph.dispatch.calls import LISTED_AS, call, held_arguments, owner_spelling
from symgraph.dispatch.functions.arguments import in_dtype
from symgraph.dispatch.scipy_functions.stats.continuous import CONTINUOUS
from symgraph.dispatch.scipy_functions.stats.discrete import DISCRETE
from symgraph.dispatch.scipy_functions.stats.multivariate import MULTIVARIATE
from symgraph.dispatch.scipy_functions.stats.univariate import Continuous, Discrete
from symgraph.dispatch.scipy_functions.stats.values import as_values
from symgraph.dispatch.table import ENTRIES, NEAREST

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

_UNIVARIATE_KINDS = stats.rv_continuous, stats.rv_discrete
_UNIVARIATE: dict[str, Continuous | Discrete] = {**CONTINUOUS, **DISCRETE}
_BY_HAND = "Write the formula with NumPy and scipy.special."
_WAYS = {
    "rvs": "Draw with sd.random, or draw standard values first and then shift and scale them.",
    "fit": "Minimise the sum of -logpdf, or fit to the variable's .eval().",
}

# SciPy's classes of frozen distributions have no public names.
_FROZEN_UNIVARIATE = type(stats.norm()), type(stats.poisson(1))
_FROZEN_MULTIVARIATE: dict[type, tuple[str, Callable[[Any], tuple[Any, ...]]]] = {
    type(stats.multivariate_normal()): ("multivariate_normal", lambda x: (x.mean, x.cov_object)),
    type(stats.dirichlet([1, 1])): ("dirichlet", lambda x: (x.alpha,)),
    type(stats.multinomial(1, [1])): ("multinomial", lambda x: (x.n, x.p)),
}


def _univariate(name: str, method: str) -> Callable[..., Any]:
    """The method of that distribution, with SciPy's names for its arguments."""
    distribution, kind = _UNIVARIATE[name], inspect.Parameter.POSITIONAL_OR_KEYWORD
    is_discrete = isinstance(distribution, Discrete)
    point = "k" if is_discrete else "q" if method == "ppf" else "x"
    shapes = (getattr(stats, name).shapes or "").replace(",", " ").split()
    defaults = {"loc": 0} if is_discrete else {"loc": 0, "scale": 1}
    signature = inspect.Signature(
        [inspect.Parameter(key, kind) for key in (point, *shapes)]
        + [inspect.Parameter(key, kind, default=value) for key, value in defaults.items()]
    )

    def build(sd: SameDiff, /, *arguments: Any, **options: Any) -> Any:
        try:
            bound = signature.bind(*arguments, **options)
        except TypeError as error:
            raise TypeError(
                f"{error}: the call is scipy.stats.{name}.{method}{signature}"
            ) from None
        bound.apply_defaults()
        dtype, values = as_values(sd, *bound.args, in_float64=distribution.cancels)
        return in_dtype(distribution.compute(method, *values), dtype)

    return build


METHODS = MULTIVARIATE | {
    name: {method: _univariate(name, method) for method in distribution.methods()}
    for name, distribution in _UNIVARIATE.items()
}


def _built_in_name(distribution: Any) -> str | None:
    """Freezing copies a distribution, so a built-in one is known by its class and its settings."""
    if not isinstance(distribution, _UNIVARIATE_KINDS):
        return next(
            (n for n in MULTIVARIATE if type(getattr(stats, n)) is type(distribution)), None
        )
    original: Any = getattr(stats, distribution.name, None)
    is_same = type(original) is type(distribution) and all(
        repr(getattr(original, key)) == repr(getattr(distribution, key))
        for key in ("a", "b", "shapes", "badvalue")
    )
    return str(distribution.name) if is_same else None


def _spelling(distribution: Any) -> str:
    name = _built_in_name(distribution)
    return f"scipy.stats.{name}" if name else type(distribution).__qualname__


def _methods(distribution: Any) -> dict[str, Callable[..., Any]]:
    name = _built_in_name(distribution)
    if name is None or name not in METHODS:
        way = f"docs/numpy.md lists SciPy's own that do. {_BY_HAND}"
        raise UnsupportedOperationError(f"this distribution does not take variables. {way}")
    return METHODS[name]


def _method(method: str, sd: SameDiff, self: Any, /, *arguments: Any, **options: Any) -> Any:
    methods = _methods(self)
    if method not in methods:
        raise UnsupportedOperationError(
            f"of this distribution's methods, only {', '.join(methods)} take variables. {_BY_HAND}"
        )
    # Fixed values outside the support are computed too, and then masked.
    with np.errstate(all="ignore"):
        return methods[method](sd, *arguments, **options)


def _frozen_method(method: str, sd: SameDiff, self: Any, /, *point: Any, **named: Any) -> Any:
    if type(self) in _FROZEN_UNIVARIATE:
        distribution, arguments, options = self.dist, self.args, self.kwds
    elif type(self) in _FROZEN_MULTIVARIATE:
        name, parameters = _FROZEN_MULTIVARIATE[type(self)]
        distribution, arguments, options = getattr(stats, name), parameters(self), {}
    else:
        distribution, arguments, options = self, (), {}  # a subclass, which is refused
    return _method(method, sd, distribution, _point(*point, **named), *arguments, **options)


def _point(*given: Any, **named: Any) -> Any:
    if len(given) + len(named) != 1 or not named.keys() <= {"x", "k", "q"}:
        raise TypeError("the method of a frozen distribution takes only the point")
    return [*given, *named.values()][0]


class Frozen:
    """A distribution together with parameters, some of which are variables."""

    def __init__(self, sd: SameDiff, dist: Any, /, *args: Any, **kwds: Any) -> None:
        _methods(dist)
        kwds.pop("seed", None)  # nothing is drawn
        self.sd, self.dist, self.args, self.kwds = sd, dist, args, kwds

    def __getattr__(self, name: str) -> Any:
        function = None if name[0] == "_" else getattr(type(self.dist), name, None)
        if not inspect.isfunction(function):
            raise AttributeError(f"a distribution with variables for parameters has no {name!r}")
        return partial(self._call, function)

    def _call(self, function: Any, /, *point: Any, **named: Any) -> Any:
        point = (_point(*point, **named),) if function in ENTRIES else point
        return call(self.sd, function, (self.dist, *point, *self.args), self.kwds)


def _register(name: str) -> None:
    kind = type(getattr(stats, name))
    for freeze in (kind.__call__, getattr(kind, "freeze", kind.__call__)):
        ENTRIES[freeze], LISTED_AS[freeze] = Frozen, []
    frozen_kinds = (key for key, (own, _) in _FROZEN_MULTIVARIATE.items() if own == name)
    frozen_kind = next(frozen_kinds, _FROZEN_UNIVARIATE[name in DISCRETE])
    for method in METHODS[name]:
        function, frozen = getattr(kind, method), getattr(frozen_kind, method)
        ENTRIES[function] = partial(_method, method)
        ENTRIES[frozen], LISTED_AS[frozen] = partial(_frozen_method, method), []
        LISTED_AS.setdefault(function, []).append(f"scipy.stats.{name}.{method}")


for _name in METHODS:
    _register(_name)
for _kind in _UNIVARIATE_KINDS:
    owner_spelling.register(_kind, _spelling)
for _kind in _FROZEN_UNIVARIATE:
    owner_spelling.register(_kind, lambda frozen: _spelling(frozen.dist))
    held_arguments.register(_kind, lambda frozen: [*frozen.args, *frozen.kwds.values()])
for _kind, (_name, _) in _FROZEN_MULTIVARIATE.items():
    owner_spelling.register(_kind, lambda frozen, name=_name: f"scipy.stats.{name}")
for _distribution in vars(stats).values():
    for _key, _way in _WAYS.items():
        if inspect.isfunction(_function := getattr(type(_distribution), _key, None)):
            NEAREST[_function] = _way
