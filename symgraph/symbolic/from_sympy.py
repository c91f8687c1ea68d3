"""SymPy expressions as nodes."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import sympy

from symgraph.core.dtypes import BOOL, FLOAT64, floating
from symgraph.core.errors import (
    DataTypeError,
    InvalidArgumentError,
    ShapeError,
    UnsupportedOperationError,
    about,
)
from symgraph.core.graph import Graph
from symgraph.core.journal import transaction
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable, VariableLike
from symgraph.ops.primitives.arithmetic import Add, Floor, Maximum, Minimum, Power, Remainder
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Exp, Log, LogGamma, Polygamma, Sqrt
from symgraph.ops.primitives.linear_algebra import SignedLogDeterminant
from symgraph.ops.primitives.logic import Equal, NotEqual
from symgraph.ops.primitives.views import Identity, broadcast_to, reshape
from symgraph.symbolic.elements import FUNCTIONS, ON_TRUTHS, ORDERINGS
from symgraph.symbolic.matrix_expressions import MatrixTranslator

_ARRAYS = (sympy.MatrixBase, sympy.NDimArray)
_OPS = {form: kind for kind, form in (FUNCTIONS | ORDERINGS | ON_TRUTHS).items()} | {
    sympy.Mod: Remainder,
    sympy.Eq: Equal,
    sympy.Ne: NotEqual,
    sympy.ITE: Where,
    sympy.Add: Add,
    sympy.Max: Maximum,
    sympy.Min: Minimum,
}
_CHAINS = (sympy.Add, sympy.Max, sympy.Min, sympy.And, sympy.Or, sympy.Xor)  # of many operands
_RECIPROCALS = {
    sympy.sec: sympy.cos,
    sympy.csc: sympy.sin,
    sympy.cot: sympy.tan,
    sympy.sech: sympy.cosh,
    sympy.csch: sympy.sinh,
    sympy.coth: sympy.tanh,
}


@transaction
def from_sympy(
    graph: Graph, expression: Any, bindings: Mapping[Any, VariableLike], name: str | None
) -> SDVariable:
    with about("from_sympy"):
        translator = Translator(graph, bindings)
        try:
            result = translator.result(expression)
        except RecursionError:
            raise UnsupportedOperationError("the expression is nested too deeply") from None
        return result if name is None else Identity(result).outputVariable(name)


class Translator:
    """Each subexpression is built once. Numbers stay Python's, so they never widen a dtype."""

    def __init__(self, graph: Graph, bindings: Mapping[Any, VariableLike]) -> None:
        if not isinstance(bindings, Mapping):
            raise DataTypeError("the bindings must be a dict from symbols to variables")
        self.sd = graph.sd
        self.built: dict[Any, Any] = {}
        self.matrices = MatrixTranslator(self)
        for key, given in bindings.items():
            variable = graph[given]
            if isinstance(key, _ARRAYS):
                if key.shape != variable.shape:
                    raise ShapeError(
                        f"symbols of shape {key.shape} do not fit {variable.describe()}"
                    )
                self.built.update({key[i]: variable[i] for i in np.ndindex(*map(int, key.shape))})
            elif isinstance(key, sympy.MatrixSymbol):
                self.built[key] = self.matrices.bind(key, variable)
            elif isinstance(key, sympy.Basic):
                self.built[key] = variable
            else:
                raise DataTypeError(f"{key!r} must be a SymPy symbol, not {type(key).__name__}")
        dtypes = {variable.dtype for variable in self.built.values()} - {BOOL}
        floats = {dtype for dtype in dtypes if dtype.kind == "f"}
        self.dtype = np.result_type(*(floats or dtypes or {graph.dtype}))

    def result(self, expression: Any) -> SDVariable:
        if isinstance(expression, int | float):
            return self.variable(expression)
        if not isinstance(expression, (sympy.Basic, *_ARRAYS)):
            raise DataTypeError(f"expected a SymPy expression, not {type(expression).__name__}")
        if not isinstance(expression, _ARRAYS):
            return self.variable(self.build(expression))
        shape = tuple(map(int, expression.shape))
        entries = [self.variable(self.build(expression[index])) for index in np.ndindex(shape)]
        if not entries:
            return broadcast_to(self.variable(0), shape)
        common = Identity(entries[0]).outputVariable().op
        assert common is not None
        inner = common.broadcast(*(entry.shape for entry in entries))
        stacked = self.sd.stack([broadcast_to(entry, inner) for entry in entries])
        return reshape(stacked, shape + inner)

    def variable(self, value: Any) -> SDVariable:
        if isinstance(value, SDVariable):
            return value
        return self.sd.scalar(
            value, BOOL if type(value) is bool else np.result_type(self.dtype, value)
        )

    def apply(self, kind: Callable[..., DynamicCustomOp], *operands: Any) -> SDVariable:
        values = operands[1:] if kind is Where else operands
        if not any(isinstance(value, SDVariable) for value in values):
            operands = (*operands[:-1], self.variable(operands[-1]))
        return kind(*operands).outputVariable()

    def build(self, term: Any) -> Any:
        if term not in self.built:
            self.built[term] = self.convert(term)
        return self.built[term]

    def condition(self, term: Any) -> SDVariable:
        return cast(self.variable(self.build(term)), BOOL)

    def convert(self, term: Any) -> Any:
        kind = term.func
        if term is sympy.true or term is sympy.false:
            return bool(term)
        if kind in self.matrices.rules:
            return self.matrices.rules[kind](term)
        if term in self.matrices.sizes:
            return self.sd.scalar(self.matrices.sizes[term], self.dtype)
        if term.is_Symbol or kind is sympy.MatrixSymbol:
            alike = any(str(key) == str(term) for key in self.built)
            hint = "; a bound symbol has that name, but other assumptions" if alike else ""
            raise InvalidArgumentError(f"the symbol {str(term)!r} is bound to no variable{hint}")
        if term.is_Integer and abs(term) < 2**63:
            return int(term)
        if term.is_number:
            try:
                return float(term)
            except TypeError:
                raise UnsupportedOperationError(f"{term} is not a real number") from None
        if kind is sympy.log and isinstance(term.args[0], sympy.Determinant):
            # The determinant itself overflows long before its logarithm does.
            sign, logarithm = SignedLogDeterminant(self.build(term.args[0].arg)).outputVariables()
            return Log.of(sign) + logarithm
        if kind in _CHAINS:
            return reduce(partial(self.apply, _OPS[kind]), map(self.build, term.args))
        if kind in _OPS:
            return self.apply(_OPS[kind], *map(self.build, term.args))
        if kind in _RECIPROCALS:
            return 1 / self.apply(_OPS[_RECIPROCALS[kind]], self.build(term.args[0]))
        special: dict[Any, Callable[..., Any]] = {
            sympy.Mul: self.product,
            sympy.Pow: self.power,
            sympy.Piecewise: self.piecewise,
            sympy.Heaviside: self.step,
            sympy.KroneckerDelta: self.delta,
            sympy.gamma: self.gamma,
            sympy.loggamma: self.log_gamma,
            sympy.polygamma: self.polygamma,
            sympy.re: self.real_part,
        }
        if kind not in special:
            raise UnsupportedOperationError(f"SymPy's {kind.__name__} has no op")
        return special[kind](*term.args)

    def product(self, *factors: Any) -> Any:
        """SymPy writes a / b as a * b**-1, which would round twice."""
        above, below = [], []
        for factor in factors:
            is_divisor = factor.is_Pow and factor.exp.is_Number and factor.exp < 0
            if is_divisor and factor not in self.built:
                below.append(self.build(factor.base**-factor.exp))
            elif factor.is_Rational and factor.p in (1, -1) and 1 < factor.q <= 2048:
                above += [-1] * (factor.p < 0)
                below.append(factor.q)
            else:
                above.append(self.build(factor))
        result = reduce(operator.mul, above or [1])
        return result / reduce(operator.mul, below) if below else result

    def power(self, base: Any, exponent: Any) -> Any:
        if exponent is sympy.S.Half:
            return self.apply(Sqrt, self.build(base))
        if exponent.is_Number and exponent < 0:
            return 1 / self.build(base**-exponent)
        return self.apply(Power, self.build(base), self.build(exponent))

    def gamma(self, argument: Any) -> SDVariable:
        """In float64, because the exponential magnifies the rounding of the logarithm."""
        given = self.variable(self.build(argument))
        x = cast(given, FLOAT64)
        whole, size = Floor.of(x), Exp.of(LogGamma.of(x))
        below_zero = Where.of(whole.eq(x), math.nan, size * (1 - 2 * Remainder.of(whole, 2)))
        return cast(Where.of(x < 0, below_zero, size), floating(given.dtype))

    def log_gamma(self, argument: Any) -> SDVariable:
        """Below 0 it is complex, which gives NaN, as a logarithm does."""
        x = self.variable(self.build(argument))
        return Where.of(x < 0, math.nan, LogGamma.of(x))

    def polygamma(self, order: Any, x: Any) -> SDVariable:
        if not order.is_Integer:
            raise UnsupportedOperationError(f"polygamma's order must be an integer, not {order}")
        return Polygamma.of(self.variable(self.build(x)), int(order))

    def real_part(self, term: Any) -> Any:
        """`to_sympy` writes log|gamma| with it, and SymPy keeps it in the derivatives of that."""
        if term.func is sympy.loggamma:
            return self.apply(LogGamma, self.build(term.args[0]))
        if term.func is sympy.polygamma:
            return self.build(term)
        raise UnsupportedOperationError("SymPy's re has no op, except of loggamma and polygamma")

    def step(self, x: Any, at_zero: Any = sympy.S.Half) -> Any:
        return self.piecewise((0, x < 0), (at_zero, sympy.Eq(x, 0)), (1, x > 0))

    def delta(self, first: Any, second: Any) -> Any:
        return self.piecewise((1, sympy.Eq(first, second)), (0, True))

    def piecewise(self, *cases: Any) -> Any:
        result: Any = math.nan  # as in SymPy, where no case holds
        for value, condition in map(sympy.sympify, reversed(cases)):
            if condition is sympy.true:
                result = self.build(value)
            else:
                result = self.apply(Where, self.condition(condition), self.build(value), result)
        return result
