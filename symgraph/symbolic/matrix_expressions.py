"""SymPy's matrix expressions, such as `Trace(A.I * B)`, as ops on whole matrices."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any

import sympy
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symgraph.core.errors import ShapeError, UnsupportedOperationError
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions import matrices
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.linear_algebra import Determinant, MatrixInverse
from symgraph.ops.primitives.views import broadcast_to

if TYPE_CHECKING:
    from symgraph.symbolic.from_sympy import Translator


class MatrixTranslator:
    """Every matrix has rank 2, and every scalar inside a matrix expression has rank 0."""

    def __init__(self, outer: "Translator") -> None:
        self.outer = outer
        self.sizes: dict[Any, Extent] = {}
        build = outer.build
        self.rules: dict[type, Callable[[Any], Any]] = {
            sympy.MatAdd: lambda term: reduce(operator.add, map(build, term.args)),
            sympy.HadamardProduct: lambda term: reduce(operator.mul, map(build, term.args)),
            sympy.HadamardPower: lambda term: operator.pow(*map(self.operand, term.args)),
            sympy.MatMul: self.product,
            sympy.MatPow: self.power,
            sympy.Inverse: self.power,
            sympy.Transpose: lambda term: matrices.transposed(build(term.arg)),
            sympy.Adjoint: lambda term: matrices.transposed(build(term.arg)),
            sympy.Determinant: lambda term: Determinant.of(build(term.arg)),
            sympy.Trace: lambda term: matrices.diagonal(build(term.arg)).sum(),
            sympy.Identity: self.identity,
            sympy.ZeroMatrix: lambda term: broadcast_to(outer.variable(0), self.shape(term)),
            sympy.OneMatrix: lambda term: broadcast_to(outer.variable(1), self.shape(term)),
            sympy.ImmutableMatrix: self.explicit,
            MatrixElement: lambda term: build(term.parent)[self.whole(term.i), self.whole(term.j)],
            ElementwiseApplyFunction: self.elementwise,
        }

    def bind(self, symbol: Any, variable: SDVariable) -> SDVariable:
        """The variable as the symbol's matrix. A size that is a new symbol is taken from it."""
        if variable.ndim == 1 and symbol.cols == 1:
            variable = matrices.as_column(variable)
        if variable.ndim != 2:
            raise ShapeError(f"{symbol} of shape {symbol.shape} does not fit {variable.describe()}")
        for size, extent in zip(symbol.shape, variable.shape, strict=True):
            if size.is_Symbol:
                self.sizes.setdefault(size, extent)
        return expect_shape(variable, self.shape(symbol), f"the matrix for {symbol}")

    def shape(self, term: Any) -> tuple[Extent, ...]:
        return tuple(self.sizes[s] if s in self.sizes else self.whole(s) for s in term.shape)

    def whole(self, term: Any) -> int:
        if not term.is_Integer:
            raise UnsupportedOperationError(
                f"a matrix's size, index or power must be a known integer, not {term}"
            )
        return int(term)

    def operand(self, term: Any) -> Any:
        value = self.outer.build(term)
        if not term.is_Matrix and isinstance(value, SDVariable) and value.ndim:
            raise ShapeError(
                f"{term} must be a scalar inside a matrix expression, not of shape {value.shape}"
            )
        return value

    def explicit(self, term: Any) -> SDVariable:
        for entry in term:
            self.operand(entry)
        return self.outer.result(term)

    def identity(self, term: Any) -> SDVariable:
        offsets = matrices.offsets(self.outer.sd.graph, *self.shape(term))
        return cast(offsets.eq(0), self.outer.dtype)

    def product(self, term: Any) -> Any:
        factors = [self.outer.build(factor) for factor in term.args if factor.is_Matrix]
        scales = [self.operand(factor) for factor in term.args if not factor.is_Matrix]
        return reduce(operator.mul, scales, reduce(operator.matmul, factors))

    def power(self, term: Any) -> Any:
        """By repeated squaring."""
        base, exponent = self.outer.build(term.base), self.whole(term.exp)
        if not exponent:
            return self.identity(term)
        result = base = MatrixInverse.of(base) if exponent < 0 else base
        for bit in f"{abs(exponent):b}"[1:]:
            result = result @ result @ base if bit == "1" else result @ result
        return result

    def elementwise(self, term: Any) -> SDVariable:
        element, matrix = sympy.Dummy(), self.outer.build(term.expr)
        for symbol in term.function.free_symbols:
            self.operand(symbol)
        self.outer.built[element] = matrix
        return broadcast_to(self.outer.result(term.function(element)), matrix.shape)
