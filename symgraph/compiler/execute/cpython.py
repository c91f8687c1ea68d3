"""The entry shim: all that generated code knows about CPython and NumPy.

Asking NumPy for one array's address takes longer than a small graph runs. So a call passes a tuple
of arrays, and the shim reads the addresses out of the objects. All other code sees plain pointers.
"""

import ctypes
import sys

import numpy as np

from symgraph.compiler.execute.dispatch import ARENA
from symgraph.compiler.ir.calls import CHECK_SIGNALS, ERROR, SPENT, THREAD_STATE, fail
from symgraph.compiler.llvm.function import IRFunction
from symgraph.compiler.llvm.values import INT32, INT64, POINTER, Type, Value
from symgraph.core.errors import UnsupportedOperationError

# Offsets in bytes. A tuple's length and an array's data pointer follow the header of every object.
_TUPLE_LENGTH = _ARRAY_DATA = object.__basicsize__
_TUPLE_ITEMS = tuple.__basicsize__

# CPython's portable threads and locks: the parameters and the result of each C function.
_THREAD_API: dict[str, tuple[list[Type], Type | None]] = {
    "start_new_thread": ([POINTER, POINTER], INT64),
    "allocate_lock": ([], POINTER),
    "acquire_lock_timed": ([POINTER, INT64, INT32], INT32),
    "release_lock": ([POINTER], None),
}


def _check_layout() -> None:
    """Read a known tuple as the shim would, and refuse to go on if anything is elsewhere."""

    def word(owner: object, offset: int) -> int:
        return ctypes.c_int64.from_address(id(owner) + offset).value

    array = np.empty(2)[1:]
    probe = (array, None, None)
    if (
        sys.implementation.name != "cpython"
        or word(probe, _TUPLE_LENGTH) != len(probe)
        or word(probe, _TUPLE_ITEMS) != id(array)
        or word(array, _ARRAY_DATA) != array.ctypes.data
    ):
        raise UnsupportedOperationError(
            f"compiled code cannot run on this Python with NumPy {np.__version__}: tuples and "
            "arrays are not laid out as in 64-bit CPython; the interpreter, as in sd.output, can"
        )


def _call_python(function: IRFunction, name: str, result: Type | None, *operands: Value) -> Value:
    address = ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value
    return function.call(function.constant(address or 0).convert(POINTER), result, *operands)


def _check_signals() -> IRFunction:
    """Runs Python's signal handlers. If one raises, the run stops with that exception pending."""
    function = IRFunction([POINTER])
    [status] = function.parameters
    status.store(function.constant(0), SPENT)
    with function.when(status.load(INT64, ERROR).eq(0)):
        _call_python(function, "PyEval_RestoreThread", None, status.load(POINTER, THREAD_STATE))
        with function.when(_call_python(function, "PyErr_CheckSignals", INT32).neq(0)):
            fail(status)
        _call_python(function, "PyEval_SaveThread", POINTER)
    return function


def _enter() -> IRFunction:
    """`enter(table, arrays, pool)` lists the arrays' addresses in the first, and calls `run`."""
    function = IRFunction([POINTER] * 3, INT64)
    table, arrays, pool = function.parameters

    def data(position: Value | int) -> Value:
        return arrays.offset(_TUPLE_ITEMS).load(POINTER, position).offset(_ARRAY_DATA).load(POINTER)

    arena = data(0)
    with function.loop(0, arrays.offset(_TUPLE_LENGTH).load(INT64)) as position:
        arena.store(data(position), ARENA + position)
    arena.store(Value(function, POINTER, "@check_signals"), CHECK_SIGNALS)
    arena.store(state := _call_python(function, "PyEval_SaveThread", POINTER), THREAD_STATE)
    failed = function.call("run", INT64, table, arena, pool)
    _call_python(function, "PyEval_RestoreThread", None, state)
    function.return_value(failed)
    return function


def shim_functions() -> dict[str, IRFunction]:
    """`enter`, `check_signals`, and a forwarder to each C function of `_THREAD_API`."""
    _check_layout()
    functions = {"enter": _enter(), "check_signals": _check_signals()}
    for name, (parameters, result) in _THREAD_API.items():
        function = functions[name] = IRFunction(parameters, result)
        value = _call_python(function, f"PyThread_{name}", result, *function.parameters)
        if result:
            function.return_value(value)
    return functions
