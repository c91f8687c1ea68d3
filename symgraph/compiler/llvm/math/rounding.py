"""Rounding to whole numbers.

Each is one instruction, except on x86 before SSE4.1, where LLVM calls the C library.
"""

from symgraph.compiler.llvm.values import Value


def floor(x: Value) -> Value:
    return x.intrinsic("floor")


def ceil(x: Value) -> Value:
    return x.intrinsic("ceil")


def round_half_even(x: Value) -> Value:
    # Not llvm.roundeven: many C libraries lack the function that it falls back on.
    return x.intrinsic("rint")
