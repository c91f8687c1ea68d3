"""The first two derivatives of each elementwise op, against SymPy's."""

import numpy as np
import pytest
import sympy

from symgraph.core.registry import GRADIENT_RULES
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.primitives.elementwise import Cast, Elementwise, Where

a, b = sympy.symbols("a b", real=True)
NAMED = "sqrt exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc"
FORMULAS = {name: getattr(sympy, name)(a) for name in NAMED.split()} | {
    "add": a + b,
    "subtract": a - b,
    "multiply": a * b,
    "divide": a / b,
    "power": a**b,
    "atan2": sympy.atan2(a, b),
    "negative": -a,
    "lgamma": sympy.loggamma(a),
    "polygamma": sympy.polygamma(0, a),
    "truncated_remainder": sympy.Piecewise((a, a < b), (a - b, True)),  # for -b < a < 2b
    "xlogy": a * sympy.log(b),
    "log_ndtr": sympy.log(sympy.erfc(-a / sympy.sqrt(2)) / 2),
    "inverse_mills_ratio": sympy.log(sympy.erfc(-a / sympy.sqrt(2))).diff(a),
    "ndtri": sympy.sqrt(2) * sympy.erfinv(2 * a - 1),
    "betaln": sympy.loggamma(a) + sympy.loggamma(b) - sympy.loggamma(a + b),
    "polygamma_difference": sympy.polygamma(0, a + b) - sympy.polygamma(0, a),
    "i0e": sympy.besseli(0, a) * sympy.exp(-a),  # for a > 0
    "i1e": sympy.besseli(1, a) * sympy.exp(-a),
    "log2": sympy.log(a, 2),
    "log10": sympy.log(a, 10),
    "cbrt": sympy.cbrt(a),
    "hypot": sympy.sqrt(a**2 + b**2),
    "logaddexp": sympy.log(sympy.exp(a) + sympy.exp(b)),
    "gamma": sympy.gamma(a),
    "beta": sympy.gamma(a) * sympy.gamma(b) / sympy.gamma(a + b),
    "ndtr": sympy.erfc(-a / sympy.sqrt(2)) / 2,
    "erfinv": sympy.erfinv(a),
    "erfcinv": sympy.erfinv(1 - a),
    "square": a**2,
    "softsign": sympy.Piecewise((a / (1 + a), a > 0), (a / (1 - a), True)),
    "expm1": sympy.exp(a) - 1,
    "log1p": sympy.log(1 + a),
    "sigmoid": 1 / (1 + sympy.exp(-a)),
    "softplus": sympy.log(1 + sympy.exp(a)),
    "abs": sympy.Piecewise((a, a > 0), (-a, True)),
    "relu": sympy.Piecewise((a, a > 0), (0, True)),
    "maximum": sympy.Piecewise((a, a > b), (b, True)),
    "minimum": sympy.Piecewise((a, a < b), (b, True)),
    "remainder": sympy.Piecewise((a + b, a < 0), (a, a < b), (a - b, True)),  # for -b < a < 2b
}
STEPS = {"sign": [a], "floor": [a], "ceil": [a], "round": [a], "floor_divide": [a, b]}
POSITIVE = dict.fromkeys(["sqrt", "log", "power", "acosh", "lgamma", "polygamma"], (1.2, 2.5, 7.0))
POSITIVE |= dict.fromkeys(
    ["ndtri", "betaln", "polygamma_difference", "i0e", "i1e"], (0.2, 0.4, 0.9)
)
POSITIVE |= dict.fromkeys(["log2", "log10", "cbrt", "beta", "erfcinv"], (0.2, 0.4, 1.7))
KINDS = [
    kind
    for kind in GRADIENT_RULES
    if issubclass(kind, Elementwise | ElementwiseComposite) and kind not in (Cast, Where)
]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.opName)
def test_derivatives(sd, run, kind):
    name = kind.opName
    formula = sympy.Integer(0) if name in STEPS else FORMULAS[name]
    symbols = STEPS.get(name) or sorted(formula.free_symbols, key=str)
    points = {a: POSITIVE.get(name, (-0.4, 0.3, 0.9)), b: (0.7, 0.6, 0.8)}
    inputs = {symbol: sd.var(str(symbol), np.array(points[symbol])) for symbol in symbols}
    y, expected = kind.of(*inputs.values()), {}
    for first in symbols:
        slope = sd.grad(inputs[first], of=y.sum())
        expected[slope] = sympy.diff(formula, first)
        for second in symbols:
            expected[sd.grad(inputs[second], of=slope.sum())] = sympy.diff(formula, first, second)
    results = run(sd, {}, list(expected))
    for variable, derivative in expected.items():
        values = [
            float(derivative.subs({a: x, b: y})) for x, y in zip(*points.values(), strict=True)
        ]
        np.testing.assert_allclose(results[variable.name], values, rtol=1e-12, atol=1e-15)
