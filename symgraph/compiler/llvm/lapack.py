"""Calling SciPy's LAPACK from generated code."""

import ctypes
import sys
from functools import cache
from importlib import machinery, util
from pathlib import Path
from typing import Any

from symgraph.compiler.llvm.values import INT32, POINTER, Type, Value

LARGE_ORDER = 1024
"""From matrices of this order on, BLAS's own threads gain more than they cost."""
_MODULE = "scipy.linalg.cython_lapack"
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def lapack_capsules() -> Any:
    """The function pointers that SciPy publishes for Cython, by name.

    The module is loaded without its package, whose import takes longer than most compiling does.
    """
    import scipy

    if "scipy.linalg" in sys.modules:
        return __import__(_MODULE, fromlist=["__pyx_capi__"]).__pyx_capi__
    spec = machinery.PathFinder.find_spec(_MODULE, [str(Path(scipy.__file__).with_name("linalg"))])
    assert spec is not None and spec.loader is not None
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(_MODULE, None)  # so that a later import binds it to its package as usual
    return module.__pyx_capi__


def call_lapack(name: str, element: Type, *arguments: Value | str) -> Value:
    """Call the routine for this element type, such as `dpotrf` for "potrf", and give its `info`.

    Letters and integers are passed by reference, as Fortran wants.
    """
    function = next(item.function for item in arguments if isinstance(item, Value))
    capsule = lapack_capsules()[{32: "s", 64: "d"}[element.bits] + name]
    address = _capsule_pointer(capsule, _capsule_name(capsule))

    def reference(item: Value | str) -> Value:
        if isinstance(item, str):
            item = function.constant(ord(item), Type("u", 8))
        elif item.type == POINTER:
            return item
        else:
            item = item.convert(INT32)
        slot = function.allocate(item.type)
        slot.store(item)
        return slot

    info = function.allocate(INT32)
    function.call(
        function.constant(address).convert(POINTER), None, *map(reference, arguments), info
    )
    return info.load(INT32)
