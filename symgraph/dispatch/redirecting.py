"""`sd.call`: running a user's code so that calls which no protocol of NumPy's sees reach entries.

Nothing in NumPy, SciPy or the user's modules is changed. The code runs as a copy that asks a
`Redirector` what to call.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import operator
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.errors import DataTypeError, SymgraphError, UnsupportedOperationError
from symgraph.dispatch.calls import call, has_entry, held_arguments
from symgraph.dispatch.functions.arguments import holds_variables, leaves
from symgraph.dispatch.overwriting import Overwrites, is_symbolic
from symgraph.dispatch.recompiling import OPERATORS, hooked_code, with_code
from symgraph.dispatch.substitutes import SUBSTITUTES
from symgraph.dispatch.table import NEAREST
from symgraph.dispatch.views import VIEWING_METHODS, viewed
from symgraph.dispatch.writing import Writes

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

_LIBRARIES = {"numpy", "scipy", "symgraph", *sys.stdlib_module_names}
_TAKING_FUNCTIONS = (map, functools.reduce, itertools.accumulate)
_UPDATES = {getattr(operator, name) for name in OPERATORS.values()}
_JOINS = {id(np.r_): np.hstack, id(np.c_): np.column_stack}


def _needs_entry(function: Any, arguments: list[Any]) -> bool:
    """Arithmetic on sizes alone is left to NumPy, so that the result is a size again."""
    if isinstance(function, np.ufunc) or function in (np.prod, np.sum):
        return holds_variables(arguments)
    return is_symbolic([arguments, *map(held_arguments, arguments[:1])])


def _starts_threads(method: MethodType) -> bool:
    is_pool = type(method.__self__).__name__ in ("ThreadPoolExecutor", "ThreadPool")
    return is_pool or method.__func__ is threading.Thread.start


class Redirector(Writes):
    """The hook of the copied functions."""

    def __init__(self, sd: SameDiff) -> None:
        super().__init__(sd)
        self._codes: dict[tuple[str, CodeType], CodeType | None] = {}
        self._error: SymgraphError | None = None

    def run(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        """Call a function, or the body of a loop, and check what it would have overwritten."""
        outer = self.overwrites
        if outer.builder is not self.sd.graph.builder:
            self.overwrites = Overwrites(self.sd.graph)
        try:
            result = self.callee(function)(*arguments, **options)
            if self._error:
                raise self._error
            self.finish()
            self.overwrites.check(leaves([*result.values()] if type(result) is dict else result))
        except DataTypeError as error:
            if "sd.call" in error.args[0] and not hasattr(error, "__notes__"):
                error.add_note("This ran under sd.call, which does not reach that use.")
            raise
        finally:
            self.overwrites = outer
        return result

    def caught(self) -> None:
        """Code that was written for NumPy's errors must not hide a refusal."""
        if isinstance(error := sys.exception(), SymgraphError):
            self._error = error
            raise error

    def matched(self, subject: Any) -> Any:
        if is_symbolic(subject):
            raise DataTypeError("`match` cannot look into a variable or size: use isinstance")
        return subject

    def update(self, name: str, target: Any, operand: Any) -> Any:
        method = getattr(type(target), f"__{name}__", None)
        if not _is_users(method):
            return super().update(name, target, operand)
        result = self.callee(method)(target, operand)
        return getattr(operator, name[1:])(target, operand) if result is NotImplemented else result

    def callee(self, function: Any) -> Any:
        """What to call in place of `function`."""
        kind = type(function)
        if kind is MethodType:
            if function.__self__ is self.sd:
                return partial(self._passing_functions, function)
            if function.__func__ in VIEWING_METHODS:
                return partial(self._viewing_method, function)
            if _starts_threads(function):
                raise UnsupportedOperationError(
                    "sd.call holds the graph's lock, so another thread would wait for it forever: "
                    "use a plain loop"
                )
            return MethodType(self.callee(function.__func__), function.__self__)
        if kind is partial:
            return partial(self.callee(function.func), *function.args, **function.keywords)
        if kind is BuiltinFunctionType and type(function.__self__) is np.ndarray:
            return partial(self._array_method, function)
        if any(function is other for other in _TAKING_FUNCTIONS):
            return partial(self._passing_functions, function)
        if id(function) in SUBSTITUTES:
            return SUBSTITUTES[id(function)]
        if function is np.fill_diagonal:
            return self.fill_diagonal
        if kind is BuiltinFunctionType and function in _UPDATES:
            return partial(self.update, function.__name__)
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
        if id(value) in _JOINS:
            return _Indexed(partial(_joined, value))
        return _Indexed(partial(self.read, value)) if type(value) is np.ndarray else value

    def _entry_or_original(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        if function in (max, min) and len(arguments) == 1 and isinstance(arguments[0], Iterator):
            arguments = ([*arguments[0]],)
        if not _needs_entry(function, [*arguments, *options.values()]):
            return function(*arguments, **options)
        if function is np.apply_along_axis and arguments:
            arguments = (partial(self._on_row, arguments[0]), *arguments[1:])
        result = self.sd._call_numpy(function, arguments, options)
        self.note_views(viewed(function, arguments, options, result))
        return result

    def _viewing_method(self, method: MethodType, /, *arguments: Any, **options: Any) -> Any:
        result = method(*arguments, **options)
        self.note_views(viewed(method.__func__, (method.__self__,), options, result))
        return result

    def _on_row(self, function: Any, row: Any, /, *arguments: Any, **options: Any) -> Any:
        """The row is a view in NumPy. Returning it too has a write into it refused."""
        return self.run(lambda: (self.callee(function)(row, *arguments, **options), row))[0]

    def _without_entry(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        """Some of SciPy's functions need no entry, as they only call NumPy's."""
        try:
            return function(*arguments, **options)
        except DataTypeError:
            # A solver may meet the variable only in what the user's function returns.
            if function not in NEAREST and not is_symbolic([*arguments, *options.values()]):
                raise
        return call(self.sd, function, arguments, options)  # this refuses it by name

    def _array_method(self, method: Any, /, *arguments: Any, **options: Any) -> Any:
        if method.__name__ in ("dot", "take", "clip") and is_symbolic(arguments):
            return self.sd._call_numpy(
                getattr(np, method.__name__), (method.__self__, *arguments), options
            )
        return method(*arguments, **options)

    def _passing_functions(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        def passed(value: Any) -> Any:
            if function in _TAKING_FUNCTIONS:
                return self.callee(value) if callable(value) else value
            is_function = isinstance(value, FunctionType | MethodType | partial)
            return functools.wraps(value)(partial(self.run, value)) if is_function else value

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


def _joined(joiner: Any, key: Any) -> Any:
    """`np.r_[key]` or `np.c_[key]`."""
    parts = key if isinstance(key, tuple) else (key,)
    if not holds_variables(parts) or any(isinstance(part, slice | str) for part in parts):
        return joiner[key]
    return _JOINS[id(joiner)](parts)  # type: ignore[operator]


class _Indexed:
    def __init__(self, read: Callable[[Any], Any]) -> None:
        self.read = read

    def __getitem__(self, key: Any) -> Any:
        return self.read(key)
