"""Sums over the eigenvectors of a matrix that are really a function of that matrix.

However it is spelled, such a sum is `sum_k v[i, k] * f(w[k]) * v[j, k]`, times factors that lack
`k`. So each axis gets a letter, as in an Einstein sum, and the product is taken apart along `k`.
Where a factor adds up terms with eigenvectors in them, as a tangent does, it is multiplied out.
"""

import functools
import string
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from symgraph.core.dtypes import FLOAT64, is_floating
from symgraph.core.op import DynamicCustomOp
from symgraph.core.tracing import parameters
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.einsum import Einsum, parse_equation
from symgraph.ops.composites.elementwise import StraightThrough
from symgraph.ops.composites.losses import WeightedLog
from symgraph.ops.composites.matrix_functions import MatrixFunction, in_float64
from symgraph.ops.composites.moments import Deviations, Mean
from symgraph.ops.composites.softmax import LogSoftmax, LogSumExp, Softmax
from symgraph.ops.expressions.matrices import as_row
from symgraph.ops.expressions.scalar_functions import POSITIONWISE, encoded
from symgraph.ops.primitives.arithmetic import (
    Add,
    Divide,
    Multiply,
    Negative,
    Power,
    Square,
    Subtract,
)
from symgraph.ops.primitives.elementwise import Cast, Where, cast
from symgraph.ops.primitives.functions import Exp
from symgraph.ops.primitives.linear_algebra import Eigh
from symgraph.ops.primitives.logic import Equal
from symgraph.ops.primitives.products import Contract, MatMul, product_labels
from symgraph.ops.primitives.reductions import Sum
from symgraph.ops.primitives.sources import Arange, Scalar, literal_value, scalar_like
from symgraph.ops.primitives.views import (
    BroadcastTo,
    Identity,
    Permute,
    Reshape,
    broadcast_to,
    permute,
    reshape,
)
from symgraph.transforms.stabilise.matching import Matcher
from symgraph.transforms.stabilise.norms import squared

SUMS = (MatMul, Contract, Einsum, Sum, Mean)
_MOVES = (Identity, Permute, Reshape)
_LINEAR = (*SUMS, *_MOVES, Add, Subtract, Multiply, WeightedLog, Divide, Negative, Where, Cast)
_MOST_OPS = 200  # keeps each search short, and its recursion shallow
_MOST_PRODUCTS = 16
_UNIT = "1"
"""The letter of an axis of size 1."""


class _NoMatchError(Exception):
    pass


class Term(NamedTuple):
    value: SDVariable
    letters: str

    @classmethod
    def of(cls, x: SDVariable, letters: str) -> "Term":
        """With the last of the letters, as in broadcasting."""
        pairs = zip(x.shape, letters[len(letters) - x.ndim :], strict=True)
        return cls(x, "".join(_UNIT if size == 1 else letter for size, letter in pairs))

    def arranged(self, letters: str) -> SDVariable:
        """With these axes, of size 1 where it has none."""
        own = self.letters.replace(_UNIT, "")
        if len(set(own)) < len(own):
            raise _NoMatchError
        sizes = dict(zip(self.letters, self.value.shape, strict=True))
        x = reshape(self.value, [sizes[letter] for letter in own])
        x = permute(x, [own.index(letter) for letter in letters if letter in own])
        return reshape(x, [sizes.get(letter, 1) for letter in letters])


Scaling: TypeAlias = tuple[Callable[[SDVariable, SDVariable], SDVariable], Term]
"""How a term joins the product: as a factor, a divisor or a condition."""


def function_of_matrix(op: DynamicCustomOp, match: Matcher) -> SDVariable | None:
    """Its gradient divides by no gap between eigenvalues, unlike that of the eigenvectors."""
    if not match.is_differentiated(op.output):
        return None
    for position in range(len(_summed_letters(op))):
        match.opened.clear()
        try:
            return _multiplied_out(op, position, match)
        except _NoMatchError:
            continue
    return None


def _multiplied_out(op: DynamicCustomOp, position: int, match: Matcher) -> SDVariable:
    """The total over all ways to take one side of each addition that holds eigenvectors."""
    products, pending, has_vectors = list[SDVariable](), [list[int]()], False
    while pending:
        if len(products) == _MOST_PRODUCTS:
            raise _NoMatchError
        search = _Search(match, given := pending.pop())
        products.append(search.rewritten(op, position))
        pending += ([*search.sides[:fork], 1] for fork in range(len(given), len(search.sides)))
        has_vectors |= bool(search.vectors)
    if not has_vectors:
        raise _NoMatchError
    return functools.reduce(Add.of, products)


def _equation(op: Any) -> Sequence[str]:
    """The letters of each input of a sum, and then those of its output."""
    if type(op) is Einsum:
        inputs, output = parse_equation(op.equation, [x.ndim for x in op.inputs])
        return [*inputs, output]
    if type(op) in (MatMul, Contract):
        return product_labels(op)
    own = string.ascii_letters[: op.arg().ndim]
    gone = _UNIT if op.keepdims else ""
    return own, "".join(gone if axis in op.axes else letter for axis, letter in enumerate(own))


def _summed_letters(op: DynamicCustomOp) -> list[str]:
    *inputs, output = _equation(op)
    return [letter for letter in dict.fromkeys("".join(inputs)) if letter not in output]


class _Search:
    """Takes one sum apart, or raises `_NoMatchError`."""

    def __init__(self, match: Matcher, sides: Sequence[int]) -> None:
        self.planned, self.sides = iter(sides), list[int]()
        """Which side to take at each addition, and which were taken. Past the plan, the first."""
        self.match, self.budget, self.unused = match, _MOST_OPS, list(string.ascii_letters)
        self.summed, self.same, self.diagonals = "", dict[str, str](), 0
        self.vectors: list[Term] = []
        self.scalings: list[Scaling] = []
        self.others: list[Term] = []
        self.scalars: dict[Term, SDVariable] = {}
        """What stands in the scalar function for each term that it has read."""
        self.parameters: dict[Term, SDVariable] = {}

    def rewritten(self, op: Any, position: int) -> SDVariable:
        output = Term.of(op.output, "".join(self._letter() for _ in op.output.shape))
        terms, renamed = self._operands(op, output.letters)
        self.summed = renamed[_summed_letters(op)[position]]
        # A diagonal matrix can join the summed axis to one of a factor that was put aside.
        while any(map(self._has_sum, terms)):
            self.others = []
            for term in terms:
                self._take_apart(term)
            terms = self.others
        kept = self._renamed(output).letters
        core = self._plain() if self.sides and not self.vectors else self._paired(kept)
        terms = [*map(self._renamed, terms), core]
        letters = [term.letters.replace(_UNIT, "") for term in terms]
        operands = [reshape(x, [size for size in x.shape if size != 1]) for x, _ in terms]
        result = Einsum.of(f"{','.join(letters)}->{kept.replace(_UNIT, '')}", *operands)
        return reshape(result / op.count if type(op) is Mean else result, op.output.shape)

    def _plain(self) -> Term:
        """The product of the scalings, for a side of an addition that has no eigenvectors."""
        if self.diagonals:
            raise _NoMatchError
        letters = "".join(dict.fromkeys("".join(term.letters for _, term in self.scalings)))
        letters = letters.replace(_UNIT, "")
        first = next(term.value for join, term in self.scalings if join not in _CONDITIONS)
        product = scalar_like(first, 1)
        for join, term in sorted(self.scalings, key=_is_condition):
            product = join(product, term.arranged(letters))
        return Term(product, letters)

    def _paired(self, kept: str) -> Term:
        if len(self.vectors) != 2:
            raise _NoMatchError
        (vectors, first), (other, second) = map(self._renamed, self.vectors)
        batch, rows = first[:-2], first[-2] + second[-2]
        is_paired = vectors is other and second[:-2] == batch
        if (
            not is_paired
            or {first[-1], second[-1]} != {self.summed}
            or self.summed in batch + rows + kept
        ):
            raise _NoMatchError
        return self._matrix(vectors, batch, rows, kept)

    def _letter(self) -> str:
        if not self.unused:
            raise _NoMatchError
        return self.unused.pop()

    def _renamed(self, term: Term) -> Term:
        return Term(term.value, "".join(self.same.get(letter, letter) for letter in term.letters))

    def _operands(self, op: DynamicCustomOp, letters: str) -> tuple[list[Term], dict[str, str]]:
        """The inputs of a sum whose output has these letters, and what became of its own."""
        *inputs, output = _equation(op)
        renamed = dict(zip(output, letters, strict=True))
        renamed |= {letter: self._letter() for letter in _summed_letters(op)}
        pairs = zip(op.inputs, inputs, strict=True)
        return [Term.of(x, "".join(renamed[c] for c in own)) for x, own in pairs], renamed

    def _opened(self, x: SDVariable) -> Any:
        self.budget -= 1
        op = self.match.producer(x, type(self.match.peek(x)))  # type: ignore[type-var]
        if op is None or not op.is_built_in or self.budget < 0:
            raise _NoMatchError
        return op

    def _has_sum(self, term: Term) -> bool:
        return self.summed in self._renamed(term).letters

    # The product

    def _take_apart(self, term: Term) -> None:
        """Sort the factors of a term into the eigenvectors, their scalings and the others."""
        if not self._has_sum(term):
            return self.others.append(term)
        found, scalings, others = self._progress(), self.scalings, self.others
        self.scalings, self.others = [*scalings], [*others]
        for factor in self._factors(term):
            self._take_apart(factor)
        if self._progress() == found:  # then it stays as it was written
            self.scalings, self.others = [*scalings, (Multiply.of, term)], others

    def _progress(self) -> tuple[int, int, int]:
        return len(self.vectors), self.diagonals, len(self.sides)

    def _factors(self, term: Term) -> list[Term]:
        """Those that need taking apart in turn. It notes the rest."""
        x, letters = term
        op = self._opened(x)
        if type(op) is Eigh and x is op.outputs[1]:
            self.vectors.append(term)
        elif (moved := _before_move(op, letters)) is not None:
            return [moved]
        elif type(op) in SUMS and type(op) is not Mean:
            return self._operands(op, letters)[0]
        elif type(op) in (Square, Power) and squared(op, self.match) is not None:
            return [Term.of(op.arg(), letters)] * 2
        elif type(op) in (Multiply, WeightedLog) or (type(op) is Cast and is_floating(x.dtype)):
            return [Term.of(given, letters) for given in op.inputs[:2]]
        elif type(op) is Negative:
            return [Term.of(op.arg(), letters), Term(scalar_like(x, -1), "")]
        elif type(op) is Divide:
            if self._has_sum(divisor := Term.of(op.arg(1), letters)):
                self.scalings.append((Divide.of, divisor))
            else:
                self.others.append(divisor._replace(value=1 / cast(divisor.value, x.dtype)))
            return [Term.of(op.arg(), letters)]
        elif type(op) is Where and self.match.is_literal(op.arg(2), 0):
            if self._is_diagonal(op):
                self._join_letters(*letters[-2:])
            else:
                self.scalings.append((_only_where, Term.of(op.arg(), letters)))
            return [Term.of(op.arg(1), letters)]
        elif type(op) is Where and self.match.is_literal(op.arg(1), 0):
            self.scalings.append((_except_where, Term.of(op.arg(), letters)))
            return [Term.of(op.arg(2), letters)]
        elif type(op) in (Add, Subtract, Where) and self._holds_vectors(x):
            return self._one_side(op, letters)
        return []

    def _one_side(self, op: DynamicCustomOp, letters: str) -> list[Term]:
        self.sides.append(side := next(self.planned, 0))
        x, shape = op.inputs[side - 2], op.output.shape
        if type(op) is Where:
            self.scalings.append((_CONDITIONS[side], Term.of(op.arg(), letters)))
        elif type(op) is Subtract and side:
            self.others.append(Term(scalar_like(op.output, -1), ""))
        if not self._holds_vectors(x):
            x = broadcast_to(cast(x, op.output.dtype), shape)
            self.scalings.append((Multiply.of, Term.of(x, letters)))
            return []
        if x.shape != shape:
            raise _NoMatchError
        return [Term.of(x, letters)]

    def _holds_vectors(self, x: SDVariable) -> bool:
        """Whether eigenvectors are a factor of `x`, or of one of its terms."""
        seen, pending = {x}, [x]
        while pending and len(seen) < _MOST_OPS:
            op = self.match.peek(x := pending.pop())
            if type(op) is Eigh and x is op.outputs[1]:
                return True
            if op and type(op) in _LINEAR and x.ndim:
                pending += (given for given in op.inputs if given not in seen)
                seen.update(op.inputs)
        return False

    def _is_diagonal(self, op: Where) -> bool:
        """Whether it is what `diagonal_matrix` builds."""
        peek, kinds = self.match.peek, (Equal, Subtract, Reshape, Arange, Arange)
        test = peek(op.arg())
        offsets = test and type(test) is Equal and peek(test.arg())
        if not (test and offsets) or type(offsets) is not Subtract:
            return False
        column = peek(offsets.arg(1))
        ranges = peek(offsets.arg()), column and column.inputs and peek(column.arg())
        is_offsets = tuple(map(type, (test, offsets, column, *ranges))) == kinds
        size = offsets.arg().shape
        is_square = is_offsets and offsets.arg(1).shape == (*size, 1)
        return is_square and literal_value(peek(test.arg(1))) == 0

    def _join_letters(self, *letters: str) -> None:
        """The two axes of a diagonal matrix are one."""
        found = {self.same.get(letter, letter) for letter in letters}
        if self.summed not in found:
            raise _NoMatchError
        self.same |= dict.fromkeys(found, self.summed)
        self.diagonals += 1

    # The function of the eigenvalues

    def _matrix(self, vectors: SDVariable, batch: str, rows: str, kept: str) -> Term:
        eigh: Any = self.match.peek(vectors)
        if not self.match.is_differentiated(eigh.output):
            raise _NoMatchError
        [point] = parameters(vectors.graph, [(FLOAT64, ())])
        self.scalars[Term(eigh.output, batch + self.summed)] = point
        scalings = [(join, self._renamed(term)) for join, term in self.scalings]
        function = scalar_like(point, 1)
        for join, term in sorted(scalings, key=_is_condition):
            function = join(function, self._scalar(term))
        own = dict.fromkeys("".join(term.letters for _, term in scalings))
        extra = "".join(letter for letter in own if letter not in batch + self.summed + _UNIT)
        # A matrix for each of many parameters must not outgrow the result that was asked for.
        if extra and not (set(extra).isdisjoint(rows) and set(extra + rows) <= set(kept)):
            raise _NoMatchError
        leading = extra + batch.replace(_UNIT, "")
        inputs = [
            Term(eigh.arg(), batch + "<>").arranged(leading + "<>"),
            as_row(Term(eigh.output, batch + ">").arranged(leading + ">")),
            Term(vectors, batch + "<>").arranged(leading + "<>"),
            *(term.arranged(leading + "<>") for term in self.parameters),
        ]
        result = MatrixFunction.of(
            inputs, 0, *encoded([point, *self.parameters.values()], [function])
        )
        for join, term in scalings:
            if join in _CONDITIONS:  # a matrix that is left out whole may hold NaN
                test = term.arranged(leading + "<" + self.summed)
                is_used = (test if join is _only_where else ~test).any(-1, keepdims=True)
                result = _only_where(result, is_used)
        term = Term.of(result, leading + rows)
        if not set(leading) <= set(term.letters):
            raise _NoMatchError
        return term

    def _scalar(self, term: Term) -> SDVariable:
        """The term as a function of one eigenvalue, and of parameters that are the same for all."""
        if term in self.scalars:
            self._opened(term.value)
            return self.scalars[term]
        x, letters = term
        op: Any = self.match.peek(x)
        if literal_value(op) is not None and self.match.producer(x, Scalar):
            return op.copy().join(x.graph)[0]  # type: ignore[no-any-return]
        if self.summed not in letters:
            if term not in self.parameters:
                [self.parameters[term]] = parameters(x.graph, [(in_float64(x).dtype, ())])
            return self.parameters[term]
        op = self._opened(x)
        if (moved := _before_move(op, letters)) is not None:
            result = self._scalar(moved)
        elif type(op) is BroadcastTo or (type(op) is Cast and is_floating(x.dtype)):
            result = self._scalar(Term.of(op.arg(), letters))
            result = cast(result, FLOAT64) if is_floating(x.dtype) else result
        elif type(op) in (Softmax, LogSoftmax) and op.axes == (letters.index(self.summed),):
            total = LogSumExp.of(cast(op.arg(), FLOAT64), op.axes, keepdims=True)
            result = self._scalar(Term(op.arg(), letters)) - self._scalar(Term.of(total, letters))
            result = Exp.of(result) if type(op) is Softmax else result
        elif type(op) is Deviations and op.axes == (letters.index(self.summed),):
            mean = Mean.of(cast(op.arg(), FLOAT64), op.axes, keepdims=True)
            result = self._scalar(Term(op.arg(), letters)) - self._scalar(Term.of(mean, letters))
        elif type(op) is MatMul and op.arg().shape[-1] == 1:  # as in the gradient of `w @ w`
            result = Multiply.of(*map(self._scalar, self._operands(op, letters)[0]))
        elif isinstance(op, POSITIONWISE) and type(op) is not StraightThrough:
            inputs = [self._scalar(Term.of(given, letters)) for given in op.inputs]
            result = op.copy(inputs).outputVariable()
        else:
            raise _NoMatchError
        self.scalars[term] = result
        return result


def _before_move(op: Any, letters: str) -> Term | None:
    """The input of an op that only reorders axes, or adds or drops some of size 1."""
    if type(op) not in _MOVES:
        return None
    x = op.arg()
    if type(op) is Permute:
        return Term(x, "".join(letters[op.axes.index(axis)] for axis in range(x.ndim)))
    if [size for size in x.shape if size != 1] != [size for size in op.output.shape if size != 1]:
        return None
    long = iter(letters.replace(_UNIT, ""))
    return Term(x, "".join(_UNIT if size == 1 else next(long) for size in x.shape))


def _only_where(x: SDVariable, condition: SDVariable) -> SDVariable:
    return Where.of(condition, x, scalar_like(x, 0))


def _except_where(x: SDVariable, condition: SDVariable) -> SDVariable:
    return Where.of(condition, scalar_like(x, 0), x)


_CONDITIONS = _only_where, _except_where


def _is_condition(scaling: Scaling) -> bool:
    return scaling[0] in _CONDITIONS
