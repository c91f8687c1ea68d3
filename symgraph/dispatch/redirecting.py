"""`sd.call`: running a user's code so that calls which no protocol of NumPy's sees reach entries.

Nothing in NumPy, SciPy or the user's modules is changed. The code runs as a copy that asks a
`Redirector` what to call.
"""

from __future__ import annotations

import functools
import inspect
import operator
import sys
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.errors import DataTypeError
from symgraph.core.size_formulas import Unknown
from symgraph.core.variable import SDVariable
from symgraph.dispatch.calls import call, has_entry, held_arguments
from symgraph.dispatch.complex_numbers.variable import ComplexVariable
from symgraph.dispatch.functions.arguments import holds_variables, leaves, variable
from symgraph.dispatch.overwriting import Overwrites
from symgraph.dispatch.recompiling import hooked_code, with_code
from symgraph.dispatch.table import NEAREST

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

_LIBRARIES = {"numpy", "scipy", "symgraph", *sys.stdlib_module_names}
_TAKING_FUNCTIONS = (map, functools.reduce)


def _is_symbolic(value: Any) -> bool:
    return any(isinstance(leaf, SDVariable | ComplexVariable | Unknown) for leaf in leaves(value))


def _needs_entry(function: Any, arguments: list[Any]) -> bool:
    """Arithmetic on sizes alone is left to NumPy, so that the result is a size again."""
    if isinstance(function, np.ufunc) or function in (np.prod, np.sum):
        return holds_variables(arguments)
    return _is_symbolic([arguments, *map(held_arguments, arguments[:1])])


def _length(value: Any, /) -> Any:
    is_variable = isinstance(value, SDVariable | ComplexVariable)
    return value.shape[0] if is_variable and value.ndim else len(value)


class Redirector:
    """The hook of the copied functions."""

    def __init__(self, sd: SameDiff) -> None:
        self.sd = sd
        self._overwrites = Overwrites(sd.graph)
        self._codes: dict[tuple[str, CodeType], CodeType | None] = {}

    def run(self, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        result = self.callee(function)(*arguments, **options)
        self._overwrites.check(leaves([*result.values()] if type(result) is dict else result))
        return result

    def callee(self, function: Any) -> Any:
        """What to call in place of `function`."""
        kind = type(function)
        if kind is MethodType:
            if function.__self__ is self.sd:
                return partial(self._passing_functions, function)
            return MethodType(self.callee(function.__func__), function.__self__)
        if kind is partial:
            return partial(self.callee(function.func), *function.args, **function.keywords)
        if kind is BuiltinFunctionType and type(function.__self__) is np.ndarray:
            return partial(self._array_method, function)
        if any(function is other for other in _TAKING_FUNCTIONS):
            return partial(self._passing_functions, function)
        if function is len:
            return _length
        if has_entry(function):
            return partial(self._entry_or_original, function)
        if kind is FunctionType:
            is_scipy = _package(function) == "scipy"
            return partial(self._without_entry, function) if is_scipy else self._copy(function)
        if isinstance(function, type) and function.__module__.startswith("scipy.interpolate"):
            return partial(self._without_entry, function)
        if kind is type and function.__new__ is object.__new__ and _is_users(function.__init__):
            return partial(self._instance, function)
        if type(method := inspect.getattr_static(kind, "__call__", None)) is FunctionType:
            return self.callee(MethodType(method, function))
        return function

    def indexed(self, value: Any) -> Any:
        """What to index in place of `value`."""
        return _Indexed(self.sd, value) if type(value) is np.ndarray else value

    def update(self, name: str, target: Any, operand: Any) -> Any:
        """The new value of an augmented assignment, by the name of its function in `operator`."""
        result = getattr(operator, name)(target, operand)
        self._overwrites.note(target)
        return result

    def _entry_or_original(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        if _needs_entry(function, [*arguments, *options.values()]):
            return self.sd._call_numpy(function, arguments, options)
        return function(*arguments, **options)

    def _without_entry(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        """Some of SciPy's functions need no entry, as they only call NumPy's."""
        try:
            return function(*arguments, **options)
        except DataTypeError:
            # A solver may meet the variable only in what the user's function returns.
            if function not in NEAREST and not _is_symbolic([*arguments, *options.values()]):
                raise
        return call(self.sd, function, arguments, options)  # this refuses it by name

    def _array_method(self, method: Any, /, *arguments: Any, **options: Any) -> Any:
        if method.__name__ in ("dot", "take", "clip") and _is_symbolic(arguments):
            return self.sd._call_numpy(
                getattr(np, method.__name__), (method.__self__, *arguments), options
            )
        return method(*arguments, **options)

    def _passing_functions(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        def passed(value: Any) -> Any:
            is_function = isinstance(value, FunctionType | MethodType | partial)
            return self.callee(value) if is_function else value

        return function(*map(passed, arguments), **{k: passed(v) for k, v in options.items()})

    def _instance(self, kind: type, /, *arguments: Any, **options: Any) -> Any:
        instance: Any = object.__new__(kind)
        self.callee(instance.__init__)(*arguments, **options)
        return instance

    def _copy(self, function: FunctionType) -> Callable[..., Any]:
        if not _is_users(function) or self in function.__code__.co_consts:
            return function
        key = function.__code__.co_filename, function.__code__
        if key not in self._codes:
            self._codes[key] = hooked_code(function, self)
        code = self._codes[key]
        return with_code(function, code) if code else partial(_without_source, function)


def _package(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


def _is_users(function: Any) -> bool:
    return type(function) is FunctionType and _package(function) not in _LIBRARIES


def _without_source(function: FunctionType, /, *arguments: Any, **options: Any) -> Any:
    try:
        return function(*arguments, **options)
    except DataTypeError as error:
        error.add_note(
            f"sd.call ran {function.__qualname__} as a plain call, because its source is missing "
            "or has changed. Define it in a file or a notebook, and import it again after an edit."
        )
        raise


class _Indexed:
    def __init__(self, sd: SameDiff, array: np.ndarray) -> None:
        self.sd, self.array = sd, array

    def __getitem__(self, key: Any) -> Any:
        return (variable(self.sd, self.array) if _is_symbolic(key) else self.array)[key]
