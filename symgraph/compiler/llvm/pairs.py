"""Pairs of 16-bit integers, each held in one of 32 bits. x86 multiplies two in one instruction."""

from symgraph.compiler.llvm.values import INT32, Type, Value


def dot(x: Value, y: Value) -> Value:
    """The sum of the two products in each lane, in the form that LLVM knows as `pmaddwd`."""
    count = 2 * x.type.lanes
    left, right = (pairs.reinterpret(Type("i", 16, count)).convert(INT32) for pairs in (x, y))
    products = left * right
    return products.shuffle(range(0, count, 2)) + products.shuffle(range(1, count, 2))


def add_product(x: Value, y: Value, total: Value) -> Value:
    """A step of a matrix product, whose elements are floats or else pairs."""
    return x.multiply_add(y, total) if x.type.kind == "f" else total + dot(x, y)
