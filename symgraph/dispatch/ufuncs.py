"""NumPy's ufuncs: an op of their own where there is one, and otherwise a formula."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.dtypes import BOOL, FLOAT16, FLOAT32, DType, as_dtype
from symgraph.core.errors import DataTypeError, ShapeError, UnsupportedOperationError
from symgraph.core.operands import as_variables
from symgraph.core.registry import BUILT_IN_OPS
from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import Operand, SDVariable
from symgraph.dispatch.table import implements
from symgraph.ops.composites.functions import CubeRoot, Hypot, LogAddExp, Truncate
from symgraph.ops.expressions.widening import nonzero
from symgraph.ops.primitives.elementwise import Elementwise, cast
from symgraph.ops.primitives.functions import Log10
from symgraph.ops.primitives.logic import Comparison
from symgraph.ops.primitives.views import broadcast_to, move_axis

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

Formula = Callable[..., Any]


def loop_dtypes(
    ufunc: np.ufunc, inputs: Sequence[SDVariable], dtype: DTypeLike | None = None
) -> tuple[DType, ...]:
    """The dtypes that NumPy would cast the inputs to, then those of its results."""
    given = [x.dtype for x in inputs]
    wanted = None if dtype is None else as_dtype(dtype)
    signature: Any = (None,) * ufunc.nin + (wanted,) * ufunc.nout
    try:
        return ufunc.resolve_dtypes((*given, *[None] * ufunc.nout), signature=signature)
    except TypeError:
        result = "" if wanted is None else f" with a result of {wanted}"
        raise DataTypeError(f"not defined for {' and '.join(map(str, given))}{result}") from None


def register(ufunc: np.ufunc, build: Formula) -> None:
    """Make `build(sd, *operands)` the ufunc's entry, with the options that all ufuncs share."""

    @implements(ufunc)
    def entry(
        sd: SameDiff, *operands: Operand, dtype: DTypeLike | None = None, where: Any = True
    ) -> Any:
        if where is not True:
            raise UnsupportedOperationError("`where=` leaves elements undefined: use np.where")
        if dtype is None:
            return build(sd, *operands)
        inputs = as_variables(sd.graph, operands)
        return build(sd, *map(cast, inputs, loop_dtypes(ufunc, inputs, dtype)))


def typed(ufunc: np.ufunc, formula: Formula, sd: SameDiff, *operands: Operand) -> Any:
    """`formula` in the ufunc's dtypes. Its steps take float32 for float16, to round only once."""
    inputs = as_variables(sd.graph, operands)
    dtypes = loop_dtypes(ufunc, inputs)
    working = [FLOAT32 if dtype == FLOAT16 else dtype for dtype in dtypes]
    result = formula(sd, *map(cast, inputs, working))
    if ufunc.nout == 1:
        return cast(result, dtypes[-1])
    return tuple(map(cast, result, dtypes[ufunc.nin :]))


def register_formulas(formulas: dict[Any, Formula]) -> None:
    for ufunc, formula in formulas.items():
        register(ufunc, partial(typed, ufunc, formula))


def _broadcast(x: SDVariable, y: SDVariable) -> list[SDVariable]:
    # An op finds the shape, since it also records what each run must check about unknown sizes.
    shape = x.eq(y).shape if x.ndim and y.ndim else x.shape or y.shape
    return [broadcast_to(x, shape), broadcast_to(y, shape)]


def _log_add_exp_or_softplus(sd: SameDiff, x: Any, y: Any) -> Any:
    for zero, other in ((x, y), (y, x)):
        is_zero = type(zero) in (int, float) and zero == 0
        if is_zero and other.dtype.kind == "f":
            return sd.nn.softplus(other)
    return typed(np.logaddexp, lambda sd, *terms: LogAddExp.of(*terms), sd, x, y)


def _skipping_nan(sd: SameDiff, x: SDVariable, y: SDVariable, extreme: SDVariable) -> SDVariable:
    return sd.where(sd.math.is_nan(y), x, sd.where(sd.math.is_nan(x), y, extreme))


def _greatest_common_divisor(sd: SameDiff, x: SDVariable, y: SDVariable) -> SDVariable:
    """Euclid's algorithm, in which a pair that has finished stays as it is."""
    divisor, _ = sd.while_loop(
        _broadcast(x, y),
        lambda a, b: sd.any(b),
        lambda a, b: (sd.where(b.eq(0), a, b), a % nonzero(b)),
    )
    return sd.math.abs(divisor)


def _one_op(op: Any, sd: SameDiff, *operands: Operand) -> Any:
    return op(*operands).join(sd.graph)[0]


def _compare(op: Any, sd: SameDiff, left: Any, right: Operand) -> Any:
    # A NumPy scalar left of `<` arrives as an array without axes, and must still adapt.
    is_scalar = type(left) is np.ndarray and not left.ndim
    return _one_op(op, sd, left[()] if is_scalar else left, right)


for _op in BUILT_IN_OPS.values():
    if issubclass(_op, Elementwise) and _op.ufunc is not None:
        register(_op.ufunc, partial(_compare if issubclass(_op, Comparison) else _one_op, _op))

register(np.matmul, lambda sd, x, y: sd.matmul(x, y))
register(np.logaddexp, _log_add_exp_or_softplus)
register(np.divmod, lambda sd, x, y: (sd.math.floor_div(x, y), sd.math.floor_mod(x, y)))
register(np.logical_and, lambda sd, x, y: sd.math.and_(x, y))
register(np.logical_or, lambda sd, x, y: sd.math.or_(x, y))
register(np.logical_xor, lambda sd, x, y: sd.math.xor(x, y))
register(np.logical_not, lambda sd, x: ~cast(x, BOOL))

_LOG_2 = math.log(2)
FORMULAS: dict[Any, Formula] = {
    np.positive: lambda sd, x: +x,
    np.conjugate: lambda sd, x: +x,
    np.fabs: lambda sd, x: abs(x),
    np.reciprocal: lambda sd, x: 1 / x,
    np.float_power: lambda sd, x, y: x**y,
    np.cbrt: lambda sd, x: CubeRoot.of(x),
    np.exp2: lambda sd, x: 2**x,
    np.log10: lambda sd, x: Log10.of(x),
    np.logaddexp2: lambda sd, x, y: LogAddExp.of(x * _LOG_2, y * _LOG_2) / _LOG_2,
    np.hypot: lambda sd, x, y: Hypot.of(x, y),
    np.deg2rad: lambda sd, x: x * (math.pi / 180),
    np.radians: lambda sd, x: x * (math.pi / 180),
    np.rad2deg: lambda sd, x: x * (180 / math.pi),
    np.degrees: lambda sd, x: x * (180 / math.pi),
    np.trunc: lambda sd, x: Truncate.of(x) if x.dtype.kind == "f" else +x,
    np.modf: lambda sd, x: (
        sd.math.mod(sd.where(sd.math.is_infinite(x), sd.math.sign(x), x), 1),
        Truncate.of(x),
    ),
    np.heaviside: lambda sd, x, middle: sd.where(x.eq(0), middle, sd.math.max(sd.math.sign(x), 0)),
    np.fmax: lambda sd, x, y: _skipping_nan(sd, x, y, sd.math.max(x, y)),
    np.fmin: lambda sd, x, y: _skipping_nan(sd, x, y, sd.math.min(x, y)),
    np.gcd: _greatest_common_divisor,
    np.lcm: lambda sd, x, y: abs(x) // nonzero(_greatest_common_divisor(sd, x, y)) * abs(y),
    np.bitwise_count: lambda sd, x: sd.bitwise.bits_hamming_distance(abs(x), 0, ()),
}
register_formulas(FORMULAS)


@implements(np.vecdot)
def vecdot(
    sd: SameDiff, x1: Operand, x2: Operand, *, axis: int = -1, keepdims: bool = False
) -> SDVariable:
    x, y = (
        move_axis(item, normalize_axis(axis, item.ndim), item.ndim - 1)
        for item in as_variables(sd.graph, [x1, x2])
    )
    result = (
        x @ y
        if y.ndim == 1
        else sd.squeeze(sd.expand_dims(x, -2) @ sd.expand_dims(y, -1), (-2, -1))
    )
    return sd.expand_dims(result, axis) if keepdims else result


def _require_matrix(sd: SameDiff, operand: Operand) -> SDVariable:
    [matrix] = as_variables(sd.graph, [operand])
    if matrix.ndim < 2:
        raise ShapeError(f"the matrix needs at least two axes, not {matrix.ndim}")
    return matrix


# NumPy has these from release 2.2.
if hasattr(np, "matvec"):
    register(
        np.matvec, lambda sd, a, x: sd.squeeze(_require_matrix(sd, a) @ sd.expand_dims(x, -1), -1)
    )
    register(
        np.vecmat, lambda sd, x, a: sd.squeeze(sd.expand_dims(x, -2) @ _require_matrix(sd, a), -2)
    )
