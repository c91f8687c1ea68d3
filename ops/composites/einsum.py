"""Einstein sums of any number of operands."""

import math
import string
from itertools import combinations

import numpy as np

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import INT64
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.products import Contract
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import Permute, broadcast_to, permute, reshape

Term = tuple[SDVariable, str]  # a variable, and a letter for each of its axes


class Einsum(Composite):
    opName = "einsum"
    equation = Argument[str]("sArgs")

    def __init__(self, equation: str, *operands: Operand) -> None:
        super().__init__(operands, sArgs=[equation])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        labels, result = parse_equation(self.equation, [x.ndim for x in inputs])
        dtype = np.result_type(*(x.dtype for x in inputs))
        terms = [_diagonal(cast(x, dtype), own) for x, own in zip(inputs, labels, strict=True)]
        terms = _broadcast(terms)
        terms = [_summed(term, result + _letters(terms, {i})) for i, term in enumerate(terms)]
        while len(terms) > 1:
            pair = min(combinations(range(len(terms)), 2), key=lambda pair: _cost(terms, pair))
            (left, first), (right, second) = (terms[i] for i in pair)
            needed = result + _letters(terms, set(pair))
            kept = "".join(c for c in dict.fromkeys(first + second) if c in needed)
            kept = result if len(terms) == 2 else kept
            terms = [term for i, term in enumerate(terms) if i not in pair]
            terms.append((Contract.of(left, right, first, second, kept), kept))
        x, own = terms[0]
        return [Permute.of(x, [own.index(letter) for letter in result])]


def parse_equation(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with unused letters in place of `...`."""
    left, arrow, result = equation.replace(" ", "").replace("...", "…").partition("->")
    parts = left.split(",")
    if len(parts) != len(ranks):
        raise InvalidArgumentError(f"{equation!r} names {len(parts)} operands, not {len(ranks)}")
    if any(set(part.replace("…", "", 1)) - set(string.ascii_letters) for part in (*parts, result)):
        raise InvalidArgumentError(f"a term of {equation!r} is not letters and at most one ...")
    extra = [rank - len(part.replace("…", "")) for part, rank in zip(parts, ranks, strict=True)]
    for position, (part, count) in enumerate(zip(parts, extra, strict=True)):
        if count < 0 or (count and "…" not in part):
            raise ShapeError(f"{equation!r} does not fit the rank of operand {position}")
    spare = "".join(c for c in string.ascii_letters if c not in equation)[: max(extra)]
    if len(spare) < max(extra):
        raise InvalidArgumentError("more than 52 different axes")
    if not arrow:
        result = "…" + "".join(c for c in sorted(left) if c.isalpha() and left.count(c) == 1)
    if spare and "…" not in result:
        raise InvalidArgumentError(f"the result of {equation!r} needs ... too")
    if len(set(result)) < len(result) or set(result) - {"…", *left}:
        raise InvalidArgumentError(f"the result of {equation!r} repeats a letter or has a new one")
    labels = [
        part.replace("…", spare[len(spare) - count :])
        for part, count in zip(parts, extra, strict=True)
    ]
    return labels, result.replace("…", spare)


def _diagonal(x: SDVariable, labels: str) -> Term:
    """Takes the diagonal for each repeated letter, so that every letter occurs once."""
    for letter in dict.fromkeys(labels):
        while labels.count(letter) > 1:
            pair = [labels.index(letter), labels.rindex(letter)]
            square = with_size(x.shape, pair[1], x.shape[pair[0]])
            x = expect_shape(x, square, f"an operand that has {letter!r} twice")
            size = x.shape[pair[0]]
            others = [axis for axis in range(x.ndim) if axis not in pair]
            flat = reshape(
                permute(x, others + pair), (*(x.shape[axis] for axis in others), size * size)
            )
            x = Gather.of(flat, Arange.of(size, INT64, x.graph) * (size + 1), -1)
            labels = "".join(labels[axis] for axis in others) + letter
    return x, labels


def _broadcast(terms: list[Term]) -> list[Term]:
    """Makes the sizes of each letter agree: drops axes of size 1, and broadcasts unknown ones."""
    found: dict[str, list[Extent]] = {}
    for x, labels in terms:
        for letter, size in zip(labels, x.shape, strict=True):
            found.setdefault(letter, []).append(size)
    full: dict[str, Extent] = {}
    for letter, group in found.items():
        known: list[Extent] = [*{size for size in group if isinstance(size, int)} - {1}]
        if len(known) > 1:
            raise ShapeError(f"the sizes of {letter!r} differ: {group}")
        full[letter] = known[0] if known else sizes.broadcast(*group)
    results = []
    for x, labels in terms:
        kept = {
            c: size for c, size in zip(labels, x.shape, strict=True) if size != 1 or full[c] == 1
        }
        spread = broadcast_to(reshape(x, [*kept.values()]), tuple(full[c] for c in kept))
        results.append((spread, "".join(kept)))
    return results


def _letters(terms: list[Term], skipped: set[int]) -> str:
    return "".join(labels for i, (_, labels) in enumerate(terms) if i not in skipped)


def _summed(term: Term, needed: str) -> Term:
    x, labels = term
    axes = [axis for axis, letter in enumerate(labels) if letter not in needed]
    return cast(x.sum(axes), x.dtype) if axes else x, "".join(c for c in labels if c in needed)


def _cost(terms: list[Term], pair: tuple[int, int]) -> tuple[bool, int]:
    """Outer products come last, and the others by their work. An unknown size counts as 128."""
    (left, first), (right, second) = (terms[i] for i in pair)
    extents = dict(zip(first + second, left.shape + right.shape, strict=True)).values()
    work = math.prod(size if isinstance(size, int) else 128 for size in extents)
    return set(first).isdisjoint(second), work
