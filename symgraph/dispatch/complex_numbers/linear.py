"""The two general rules: for functions that are linear, and for products."""

from __future__ import annotations

import inspect
import itertools
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.complex_values import is_complex
from symgraph.dispatch.complex_numbers.parts import (
    RULES,
    as_complex,
    is_imaginary,
    joined,
    part,
    part_dtype,
    split,
)
from symgraph.dispatch.complex_numbers.variable import ComplexVariable
from symgraph.dispatch.table import ENTRIES

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

# The parameters that a function is linear in, taken together. Most have only their first.
_LINEAR: dict[Any, tuple[str, ...]] = {
    **dict.fromkeys(
        [
            *(np.mean, np.cumsum, np.trace, np.linalg.trace, np.gradient, np.trapezoid),
            *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.broadcast_to, np.copy),
            *(np.transpose, np.swapaxes, np.moveaxis, np.matrix_transpose),
            *(np.linalg.matrix_transpose, np.lib.stride_tricks.sliding_window_view),
            *(np.flip, np.flipud, np.fliplr, np.rot90, np.roll, np.tile, np.repeat),
            *(np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack, np.block),
            *(
                np.split,
                np.array_split,
                np.hsplit,
                np.vsplit,
                np.dsplit,
                np.resize,
                np.take,
                np.take_along_axis,
            ),
            *(np.diag, np.diagflat, np.diagonal, np.linalg.diagonal, np.triu, np.tril, np.delete),
            *(np.fft.fftshift, np.fft.ifftshift, np.polyder, np.astype),
            *(np.zeros_like, np.empty_like, np.array, np.asarray, np.asanyarray),
            *(np.round, np.around, np.nan_to_num),  # not linear, but NumPy treats each part alone
        ],
        (),
    ),
    np.full: ("fill_value",),
    np.polyadd: ("a1", "a2"),
    np.polysub: ("a1", "a2"),
    np.sum: ("a", "initial"),
    np.where: ("x", "y"),
    np.select: ("choicelist", "default"),
    np.append: ("arr", "values"),
    np.pad: ("array", "constant_values"),
    np.diff: ("a", "prepend", "append"),
    np.linspace: ("start", "stop"),
    np.interp: ("fp", "left", "right"),
}


def _linear(function: Any, sd: SameDiff, *arguments: Any, **options: Any) -> Any:
    """A linear function acts on each part alone."""
    entry = ENTRIES[function]
    bound = inspect.signature(entry).bind(sd, *arguments, **options)
    names = _LINEAR[function] or list(bound.arguments)[1:2]
    given = {name: bound.arguments[name] for name in names if name in bound.arguments}
    if bound.arguments.get("dtype") is not None:
        bound.arguments["dtype"] = part_dtype(bound.arguments["dtype"])
    results = []
    for which in ("real", "imag"):
        bound.arguments.update({name: part(value, which) for name, value in given.items()})
        results.append(entry(*bound.args, **bound.kwargs))
    return joined(*results)


def _expanded(product: Any, factors: list[list[Any]]) -> ComplexVariable:
    """A product of sums, multiplied out: a term with k imaginary parts has the factor i ** k."""
    terms: tuple[list[Any], list[Any]] = [], []
    for choice in itertools.product(*map(enumerate, factors)):
        power = sum(is_imaginary for is_imaginary, _ in choice)
        terms[power % 2].append((power % 4 > 1, product(*(x for _, x in choice))))
    # Each first term is positive: it has no imaginary factor, or one.
    real, imag = (
        reduce(lambda total, term: total - term[1] if term[0] else total + term[1], rest, first[1])
        for first, *rest in terms
    )
    return ComplexVariable(real, imag)


def _contraction(function: Any, sd: SameDiff, a: Any, b: Any, *rest: Any, **options: Any) -> Any:
    """A real factor halves the work."""
    a = np.conjugate(a) if function in _CONJUGATING_FIRST and is_complex(a) else a
    b = np.conjugate(b) if function is np.correlate and is_complex(b) else b
    return _expanded(lambda x, y: ENTRIES[function](sd, x, y, *rest, **options), split(sd, a, b))


def _elementwise_product(function: Any, sd: SameDiff, a: Any, b: Any) -> ComplexVariable:
    """All four products, as in NumPy, so that zeros get the same signs."""
    product = _expanded(function, [[z.real, z.imag] for z in as_complex(sd, a, b)])
    has_one_part = any(is_imaginary(x) and not is_complex(y) for x, y in ((a, b), (b, a)))
    return ComplexVariable(product.real, product.imag, is_imaginary=has_one_part)


def _einsum(
    sd: SameDiff, subscripts: Any, *operands: Any, dtype: Any = None, **options: Any
) -> Any:
    if dtype is not None:
        operands = tuple(z.astype(dtype) for z in as_complex(sd, *operands))
    product = partial(ENTRIES[np.einsum], sd, subscripts, **options)
    return _expanded(product, split(sd, *operands))


_CONJUGATING_FIRST = (np.vdot, np.vecdot, np.linalg.vecdot)
_CONTRACTIONS = (
    *(np.matmul, np.linalg.matmul, np.dot, np.inner, np.tensordot, np.linalg.tensordot),
    *(np.cross, np.linalg.cross, np.convolve, np.correlate, *_CONJUGATING_FIRST),
)
_ELEMENTWISE_PRODUCTS = (np.multiply, np.multiply.outer, np.outer, np.linalg.outer, np.kron)

RULES.update({function: partial(_linear, function) for function in _LINEAR})
RULES.update({function: partial(_contraction, function) for function in _CONTRACTIONS})
RULES.update(
    {function: partial(_elementwise_product, function) for function in _ELEMENTWISE_PRODUCTS}
)
RULES[np.einsum] = _einsum
RULES[np.linalg.multi_dot] = lambda sd, arrays: reduce(np.matmul, as_complex(sd, *arrays))
