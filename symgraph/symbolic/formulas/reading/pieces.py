"""The slice of a polynomial, where it undoes a concatenation or a pad."""

from collections.abc import Sequence

from symgraph.core.sizes import Extent, Shape
from symgraph.symbolic.formulas.algebra.arithmetic import Algebra
from symgraph.symbolic.formulas.algebra.polynomials import (
    Atom,
    Polynomial,
    added,
    scaled,
)

_DEEPEST = 6
_NOT_ELEMENTWISE = {"leaf", "arange", "delta", "inverse", "softmax", "log_softmax"}


def cut_axes(small: Shape, large: Shape) -> list[int]:
    return [axis for axis, size in enumerate(large) if small[axis] != size]


def piece(
    algebra: Algebra, x: Polynomial, axis: int, start: Extent, count: Extent, depth: int = _DEEPEST
) -> Polynomial | None:
    """This slice of `x`, if it only takes back what was concatenated or padded on that axis."""
    terms = []
    for monomial, scale in x.items():
        term = scaled(algebra.product(f for f in monomial if axis not in f[1]), scale)
        for atom, indices, exponent in monomial:
            if axis in indices:
                if not depth or min(indices) < 0 or len(set(indices)) < len(indices):
                    return None
                part = _piece_of_atom(algebra, atom, indices, axis, start, count, depth)
                if part is None:
                    return None
                term = algebra.times(term, algebra.power(part, exponent))
        terms.append(term)
    return added(*terms)


def _piece_of_atom(
    algebra: Algebra,
    atom: Atom,
    indices: Sequence[int],
    axis: int,
    start: Extent,
    count: Extent,
    depth: int,
) -> Polynomial | None:
    if atom.kind == "op":
        call = atom.detail
        places = dict(zip((a for a, n in enumerate(call.shape) if n != 1), indices, strict=True))
        [own], settings = (a for a in places if places[a] == axis), dict(call.settings)
        if call.is_built_in and call.name == "concat" and settings["axis"] == own:
            offset: Extent = 0
        elif call.is_built_in and call.name == "pad" and {*settings["steps"]} == {1}:
            if cut_axes(call.input_shapes[0], call.shape) != [own]:
                return None
            offset = settings["starts"][own]
        else:
            return None
        for part, shape in zip(atom.arguments, call.input_shapes, strict=True):
            if (offset, shape[own]) == (start, count):
                return algebra.renamed(part, places)
            offset += shape[own]
        return None
    if atom.kind in _NOT_ELEMENTWISE:
        return None
    arguments = []
    for argument in atom.arguments:
        inner = algebra.renamed(argument, dict(enumerate(indices)))
        if (found := piece(algebra, inner, axis, start, count, depth - 1)) is None:
            return None
        arguments.append(found)
    if atom.kind in ("group", "bracket"):
        return arguments[0]
    return algebra.function(atom.kind, *arguments, detail=atom.detail)
