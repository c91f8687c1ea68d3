"""Elementwise formulas that have no op of their own."""

from functools import reduce

from symgraph.core.operands import as_variables
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.activations import clip
from symgraph.ops.expressions.widening import widened
from symgraph.ops.primitives.arithmetic import Maximum
from symgraph.ops.primitives.elementwise import Where, cast, gate
from symgraph.ops.primitives.logic import IsNaN
from symgraph.ops.primitives.views import broadcast_to


def clip_by_value(x: SDVariable, low: SDVariable, high: SDVariable) -> SDVariable:
    """Like `np.clip`. An element exactly at a limit keeps its gradient."""
    raised = gate((x < low) | IsNaN.of(low), low, x)
    return gate((raised > high) | IsNaN.of(high), high, raised)


def rational_tanh(x: SDVariable) -> SDVariable:
    dtype, [x] = widened(x)
    # Beyond the clip the result no longer changes, and the fourth power would overflow.
    y = clip(x * (2 / 3), -1e5, 1e5)
    size = abs(y)
    factor = 1 + size * (1 + 1.41645 * y * y)
    return cast(1.7159 * y * factor / (1 + size * factor), dtype)


def index_of_largest(terms: list[SDVariable]) -> SDVariable:
    """For each element, which term is the first largest. A NaN counts as the largest."""
    largest = reduce(Maximum.of, terms)
    index = broadcast_to(as_variables(largest.graph, [len(terms) - 1])[0], largest.shape)
    for position, term in reversed(list(enumerate(terms[:-1]))):
        index = Where.of(term.eq(largest) | IsNaN.of(term), position, index)
    return index
