"""The casts that generated code needs, since the algebra's numbers never wrap around."""

from collections.abc import Sequence
from typing import Any

from symgraph.core.dtypes import INT64, DType
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.symbolic.formulas.algebra.arithmetic import Algebra
from symgraph.symbolic.formulas.algebra.polynomials import Polynomial, Tensor, atoms_of, only_factor

_OVERFLOWING = {"add", "subtract", "multiply", "negative", "square", "power", "abs", "not"}
_OVERFLOWING |= {"left_shift", "matmul", "contract"}
_SUMS = {"reduce_sum", "matmul", "contract"}


def promoted(
    algebra: Algebra, op: Any, inputs: Sequence[Tensor], dtypes: Sequence[DType], result: DType
) -> list[Tensor]:
    """The inputs, with integers cast to the result's dtype, as the op does before it computes."""
    is_promoting = result.kind == "f" or isinstance(op, Elementwise) or op.opName in _SUMS
    if not is_promoting or result.kind == "b":
        return list(inputs)
    return [
        x._replace(polynomial=cast(algebra, x.polynomial, result))
        if op.opName == "bit_count"
        or (dtype.kind in "iu" and dtype != result and not _is_count(x.polynomial, result))
        else x
        for x, dtype in zip(inputs, dtypes, strict=True)
    ]


def wrapped(algebra: Algebra, op: Any, value: Polynomial, dtype: DType) -> Polynomial:
    """The op's result. Only int64 is wide enough to be rearranged as if it never overflowed."""
    is_narrow = dtype.kind in "iu" and dtype != INT64
    return cast(algebra, value, dtype) if is_narrow and op.opName in _OVERFLOWING else value


def _is_count(value: Polynomial, dtype: DType) -> bool:
    """Whether it is made of sizes, positions and conditions, which NumPy holds widely enough."""
    atoms = atoms_of(value)
    is_small = all(atom.is_indicator or atom.kind in ("size", "arange") for atom in atoms)
    return is_small and (dtype.kind != "u" or not atoms)


def cast(algebra: Algebra, value: Polynomial, dtype: DType) -> Polynomial:
    detail, factor = (("dtype", dtype),), only_factor(value)
    if factor and (factor[0].kind, factor[0].detail, factor[2]) == ("cast", detail, 1):
        return value
    return algebra.function("cast", value, detail=detail)
