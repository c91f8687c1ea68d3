"""The rules for ops that work element by element, on operands that are already broadcast."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from symgraph.core.dtypes import DType
from symgraph.symbolic.formulas.algebra.arithmetic import HALF, OPPOSITES, Algebra
from symgraph.symbolic.formulas.algebra.polynomials import (
    ONE,
    Polynomial,
    added,
    atoms_of,
    constant,
    free_sizes,
    is_total,
    lowest_index,
    only_factor,
    scaled,
    single,
)
from symgraph.symbolic.formulas.reading import integers
from symgraph.symbolic.formulas.reading.arguments import shown_arguments

UNCHANGED = {"identity", "stop_gradient", "expect_shape", "check_range"}
UNCHANGED |= {"check_length", "check_row", "check_segment"}
_SMALLEST, _LARGEST = Fraction(1, 2**130), 2**130
_GUARDS: Mapping[str, Polynomial] = {"is_finite": ONE, "is_infinite": {}, "is_nan": {}}
_EXACT: Mapping[str, Any] = {"maximum": max, "minimum": min, "floor": math.floor, "ceil": math.ceil}


class ElementwiseRules:
    def __init__(self, algebra: Algebra, *, is_for_running: bool) -> None:
        self.algebra, self.is_for_running = algebra, is_for_running

    def lower(
        self, op: Any, operands: list[Polynomial], dtypes: Sequence[DType], *, is_ours: bool
    ) -> Polynomial:
        """`dtypes` has that of each operand, then that of the result."""
        is_logical = dtypes[-1].kind == "b"
        if op.opName == "cast":
            return self._cast(op, operands[0], dtypes[0], is_ours)
        result = self._result(op, operands, is_logical, is_ours)
        if any(map(_is_extreme, (result, *operands))):
            return self._result(op, [*map(self._bracketed, operands)], is_logical, is_ours)
        return result

    def _cast(self, op: Any, x: Polynomial, source: DType, is_ours: bool) -> Polynomial:
        if op.dtype.kind == "b" and source.kind != "b":
            return self.algebra.function("not_equal", x, {})
        if not self.is_for_running and op.dtype == "int64" and _is_whole_number(x):
            return x
        if source.kind == op.dtype.kind == "f":
            # A reader does without it, but code would round or overflow differently.
            is_kept = self.is_for_running and not is_ours and source != op.dtype
        else:
            is_exact = source.kind == "b" or (source.kind, op.dtype) == ("i", "int64")
            is_kept = op.dtype.kind != "f" and not is_exact
        return integers.cast(self.algebra, x, op.dtype) if is_kept else x

    def function(self, op: Any, operands: Sequence[Polynomial]) -> Polynomial:
        settings = tuple(shown_arguments(op).items()) or None
        return self.algebra.function(op.opName, *operands, detail=settings)

    def _result(
        self, op: Any, operands: list[Polynomial], is_logical: bool, is_ours: bool
    ) -> Polynomial:
        algebra, name, x, y = self.algebra, op.opName, operands[0], operands[-1]
        if name in UNCHANGED or (
            name == "check_index" and (op.is_label or not self.is_for_running)
        ):
            return x
        if name in OPPOSITES and op.is_guard:
            return {}
        if name in _GUARDS and (is_ours or set(x) <= {()}):
            return _GUARDS[name]
        match name:
            case "or" | "add" if is_logical:
                if not x or not y or ONE in (x, y):
                    return ONE if ONE in (x, y) else x or y
                return x if x == y else algebra.function("or", x, y)
            case "add" | "subtract":
                total = added(x, scaled(y, 1 if name == "add" else -1))
                if not is_ours and len(total) < 4:
                    algebra.multiple(total)  # A user's difference keeps its direction.
                return total
            case "negative":
                return scaled(x, -1)
            case "multiply" | "and" if is_logical or name == "multiply":
                return algebra.elementwise(x, y)
            case "divide" if set(y) == {()}:
                return scaled(x, 1 / y[()])
            case "divide":
                return algebra.times(x, algebra.power(y, -1))
            case "square" | "sqrt":
                return algebra.power(x, 2 if name == "square" else HALF)
            case "power" if set(y) <= {()}:
                return algebra.power(x, y.get((), 0))
            case "not" if is_logical:
                return algebra.negation(x)
            case "xor" if is_logical:
                return algebra.function("not_equal", x, y)
            case "abs" | "floor" | "ceil" if _is_condition(x):
                return x
            case "and" | "or" | "not":
                return algebra.function(f"bitwise_{name}", *operands)
            case "where":
                return self.where(*operands, is_gate=bool(op.is_gate))
            case "by_mode":
                return y if self.is_for_running or x == y else algebra.function(name, x, y)
            case "sigmoid" if x and max(x.values()) < 0:
                return added(ONE, scaled(algebra.function(name, scaled(x, -1)), -1))
            case "log" if inside := self._arguments(x, "exp"):
                return inside[0]
            case "cosh" if not self.is_for_running and (inside := self._arguments(x, "asinh")):
                return algebra.power(added(algebra.power(inside[0], 2), ONE), HALF)
            case "polygamma_difference" if not self.is_for_running:
                detail = (("order", op.order),) if op.order else None
                high, low = (
                    algebra.function("polygamma", z, detail=detail) for z in (added(x, y), x)
                )
                return added(high, scaled(low, -1))
            case "greater" if (raised := self._arguments(x, "maximum")) and _is_below(raised[1], y):
                return algebra.function(name, raised[0], y)
            case "equal" | "not_equal" if is_ours and not y and _is_root(x):
                # It guards the division by a norm, without which the formula is not defined.
                return constant(int(name == "not_equal"))
            case "equal" | "not_equal" if delta := self._delta(added(x, scaled(y, -1))):
                return delta if name == "equal" else algebra.negation(delta)
        if name in _EXACT and all(set(operand) <= {()} for operand in operands) and not is_logical:
            return constant(_EXACT[name](*(operand.get((), Fraction(0)) for operand in operands)))
        if name in OPPOSITES and set(x) | set(y) <= {()}:
            return constant(int(op.ufunc(float(x.get((), 0)), float(y.get((), 0)))))
        return self.function(op, operands)

    def _arguments(self, x: Polynomial, kind: str) -> list[Polynomial]:
        """Those of the function of this kind, if `x` is nothing else."""
        factor = only_factor(x)
        if not factor or (factor[0].kind, factor[2]) != (kind, 1) or min((0, *factor[1])) < 0:
            return []
        places = dict(enumerate(factor[1]))
        return [self.algebra.renamed(part, places) for part in factor[0].arguments]

    def _bracketed(self, x: Polynomial) -> Polynomial:
        return x if set(x) <= {()} else self.algebra.function("bracket", x)

    def _delta(self, difference: Polynomial) -> Polynomial | None:
        """The identity matrix, if this is the position on one axis minus that on another."""
        free = free_sizes(difference)
        if len(free) == len(difference) == 2 and len(set(free.values())) == 1:
            first, second = (self.algebra.positions(*item) for item in free.items())
            if added(first, scaled(second, -1)) in (difference, scaled(difference, -1)):
                return single(self.algebra.atom("delta", tuple(free.values())), free)
        return None

    def where(
        self, condition: Polynomial, chosen: Polynomial, other: Polynomial, *, is_gate: bool
    ) -> Polynomial:
        algebra = self.algebra
        if condition in ({}, ONE) or chosen == other:
            return chosen if condition else other
        if not self.is_for_running and (clipped := self._clipped(condition, chosen, other)):
            return clipped
        if not chosen:
            condition, chosen, other = algebra.negation(condition), other, chosen
        chosen = self._given(condition, chosen)
        # A product with 0 would not hide a NaN, as `where` does.
        is_diagonal = (factor := only_factor(condition)) and factor[0].kind == "delta"
        is_finite = all(atom.kind != "number" for m in chosen for atom, _, _ in m)
        if not other and is_finite and (is_gate or is_diagonal or is_total(chosen)):
            return algebra.elementwise(condition, chosen)
        return algebra.function("where", condition, chosen, other)

    def _clipped(
        self, condition: Polynomial, limit: Polynomial, x: Polynomial
    ) -> Polynomial | None:
        """The choice as a maximum or a clip, if it holds `x` to a limit that is a number."""
        if not set(limit) <= {()}:
            return None
        if self._arguments(condition, "less") == [x, limit]:
            return self.algebra.function("maximum", x, limit)
        raised = self._arguments(x, "maximum")
        if (
            raised
            and _is_below(raised[1], limit)
            and self._arguments(condition, "greater") == [raised[0], limit]
        ):
            return self.algebra.function("clip", *raised, limit)
        return None

    def _given(self, condition: Polynomial, x: Polynomial) -> Polynomial:
        """`x` where the condition holds, without the factors and choices that repeat it."""
        if not _is_condition(condition):
            return x
        [known], terms = condition, []
        for monomial, scale in x.items():
            rest = [factor for factor in monomial if factor not in known]
            term = (
                self.algebra.product(rest) if len(rest) < len(monomial) else {monomial: Fraction(1)}
            )
            if (choice := self._arguments(term, "where")) and _is_condition(choice[0]):
                term = choice[1] if {*next(iter(choice[0]))} <= {*known} else term
            terms.append(scaled(term, scale))
        return added(*terms)


def _is_whole_number(x: Polynomial) -> bool:
    return set(x) <= {()} and all(n.denominator == 1 and abs(n) < 2**53 for n in x.values())


def _is_below(low: Polynomial, high: Polynomial) -> bool:
    return {*low, *high} <= {()} and low.get((), 0) <= high.get((), 0)


def _is_extreme(x: Polynomial) -> bool:
    """Whether its numbers must stay apart from others, as a float might not hold the result."""
    return any(
        not _SMALLEST < abs(scale) < _LARGEST
        or any(not -(2**52) < e < 2**52 for _, _, e in monomial)
        for monomial, scale in x.items()
    )


def _is_condition(x: Polynomial) -> bool:
    """Whether it is a product of indicators, and so 0 or 1."""
    is_product = [*x.values()] == [1] and not any(map(lowest_index, x))
    return is_product and all(atom.is_indicator for atom in atoms_of(x))


def _is_root(x: Polynomial) -> bool:
    return (factor := only_factor(x)) is not None and factor[2] == HALF
