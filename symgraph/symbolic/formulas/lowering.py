"""Each op in index notation. An op without a rule becomes an atom, and prints as a function."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from symgraph.core import sizes
from symgraph.core.composite import Composite
from symgraph.core.control_flow import ControlFlow
from symgraph.core.dtypes import DType
from symgraph.core.graph import Graph
from symgraph.core.program import Instruction, Program, TensorType, evaluate
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.composites.gathering import OneHot
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.ops.primitives.indexing import ScatterReduce
from symgraph.ops.primitives.reductions import OverAxes
from symgraph.symbolic.formulas import integers
from symgraph.symbolic.formulas.algebra import HALF, OPPOSITES, Algebra
from symgraph.symbolic.formulas.arguments import shown_arguments
from symgraph.symbolic.formulas.polynomials import (
    ONE,
    Polynomial,
    Tensor,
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

# These composites are plain algebra, so their decompositions read better than their names.
_SPELLED_OUT = {"reduce_loss", "batch_norm", "training_batch_norm", "layer_norm", "norm2", "einsum"}
_SPELLED_OUT |= {"squared_error", "l2_loss", "absolute_difference", "weighted_losses"}
_KEPT_WHOLE = {"log_sum_exp", "random_bits"}
_UNCHANGED = {"identity", "stop_gradient", "expect_shape", "check_range"}
_UNCHANGED |= {"check_length", "check_row", "check_segment"}
_SMALLEST, _LARGEST = Fraction(1, 2**130), 2**130
_GUARDS: Mapping[str, Polynomial] = {"is_finite": ONE, "is_infinite": {}, "is_nan": {}}


class Call(NamedTuple):
    """What an atom of the kind `op` stands for."""

    name: str
    settings: tuple[tuple[str, Any], ...]
    input_shapes: tuple[Shape, ...]
    shape: Shape
    output: int | None
    """Which of its outputs, if it has several."""
    is_boolean: bool
    is_built_in: bool = True
    dtypes: tuple[DType, ...] = ()
    """Those of its inputs, if the formula is for running."""


def rational(value: float) -> Fraction:
    """The number as it was probably meant: 0.1 as a tenth, and 0.333... as a third."""
    if isinstance(value, int):
        return Fraction(value)
    near = Fraction(value).limit_denominator(1000)
    return near if float(near) == value else Fraction(repr(value))


class Lowering:
    """With `is_for_running`, composites without a NumPy form are decomposed, in inference mode."""

    def __init__(self, graph: Graph, algebra: Algebra, *, is_for_running: bool) -> None:
        self.graph, self.algebra, self.is_for_running = graph, algebra, is_for_running
        self.equal_sizes: dict[tuple[Extent, Extent], None] = {}
        self.has_modes = False
        self.blocks: list[Tensor] = []
        """An output of each loop and branch, in order."""

    def extent(self, size: Extent) -> Extent:
        """Sizes that are broadcast against each other are assumed to be equal."""
        size = self.graph.sizes.resolve(size)
        if isinstance(size, Size) and size.function == "broadcast":
            first, *others = map(self.extent, size.operands)
            self.equal_sizes.update({(first, other): None for other in others if other != first})
            return first
        return size

    def shape(self, shape: Shape) -> Shape:
        return tuple(map(self.extent, shape))

    def whole(self, kind: str, shape: Shape, *arguments: Polynomial, detail: Any) -> Tensor:
        axes = _long_axes(shape)
        atom = self.algebra.atom(kind, tuple(shape[axis] for axis in axes), arguments, detail)
        is_leaf = kind == "leaf"
        if self.graph.variables[detail].dtype.kind == "b" if is_leaf else detail.is_boolean:
            atom.is_indicator = atom.is_total = True
        return Tensor(single(atom, axes), shape)

    def number(self, value: Any) -> Polynomial:
        if math.isfinite(value):
            return constant(rational(value))
        infinity = single(self.algebra.atom("number", (), (), str(abs(value))))
        return scaled(infinity, -1 if value < 0 else 1)

    def lower(
        self,
        op: Any,
        inputs: Sequence[Tensor],
        given: Sequence[TensorType],
        results: Sequence[TensorType],
        *,
        is_ours: bool,
    ) -> list[Tensor]:
        """The op's outputs. If it `is_ours` and not the user's, a test for NaN is only a guard."""
        shapes = [self.shape(shape) for _, shape in results]
        if op.is_built_in:
            dtypes, dtype, exact = [own for own, _ in given], results[0][0], inputs
            if self.is_for_running:
                exact = integers.promoted(self.algebra, op, inputs, dtypes, dtype)
            if op.opName == "moments":
                return self._moments(op, exact[0], shapes[0])
            polynomial: Polynomial | None
            if isinstance(op, Elementwise) or op.opName == "by_mode":
                operands = [self._broadcast(x, shapes[0]) for x in exact]
                kinds = "".join(own.kind for own in (*dtypes, dtype))
                polynomial = self._elementwise(op, operands, kinds, is_ours)
                if any(map(_is_extreme, (polynomial, *operands))):
                    operands = list(map(self._bracketed, operands))
                    polynomial = self._elementwise(op, operands, kinds, is_ours)
            else:
                polynomial = self._structural(op, exact, shapes[0], is_ours)
            if polynomial is not None:
                if dtype.kind == "b" and op.opName in ("matmul", "contract"):
                    polynomial = self.algebra.function("not_equal", polynomial, {})
                elif self.is_for_running:
                    polynomial = integers.wrapped(self.algebra, op, polynomial, dtype)
                return [Tensor(polynomial, shapes[0])]
        if isinstance(op, Composite):
            is_spelled_out = op.is_built_in and op.opName in _SPELLED_OUT
            is_one_hot = isinstance(op, OneHot) and op.axis == len(shapes[0]) - 1
            # A draw stays whole, to be refused if the formula turns out to need it.
            has_form = op.is_built_in and (is_one_hot or op.opName in _KEPT_WHOLE)
            if is_spelled_out or (self.is_for_running and not has_form):
                return self._decomposed(op, inputs, given)
            if op.is_built_in and isinstance(op, ElementwiseComposite):
                operands = [self._broadcast(x, shapes[0]) for x in inputs]
                return [Tensor(self._function(op, operands), shapes[0])]
        return self._opaque(op, inputs, shapes, *([t[0] for t in ts] for ts in (given, results)))

    def _decomposed(
        self, op: Composite, inputs: Sequence[Tensor], given: Sequence[TensorType]
    ) -> list[Tensor]:
        program = op.decomposition(self.graph, list(given))
        return self.evaluated(program, inputs, is_ours=op.is_built_in)

    def evaluated(
        self, program: Program, inputs: Sequence[Tensor], *, is_ours: bool
    ) -> list[Tensor]:
        def apply(step: Instruction, values: list[Tensor]) -> list[Tensor]:
            types = program.types(step.inputs), program.types(step.outputs)
            return self.lower(step.op, values, *types, is_ours=is_ours)

        def table(array: Any) -> Tensor:
            if array.size == 1:
                return Tensor(self.number(array.item()), array.shape)
            values = tuple(array.ravel().tolist())
            settings = (("values", values), ("shape", array.shape))
            call = Call("array", settings, (), array.shape, None, array.dtype.kind == "b")
            return self.whole("op", array.shape, detail=call)

        return evaluate(program, inputs, apply, table)

    def _opaque(
        self,
        op: Any,
        inputs: Sequence[Tensor],
        shapes: list[Shape],
        given: list[DType],
        results: list[DType],
    ) -> list[Tensor]:
        name, settings = op.opName, shown_arguments(op)
        if self.is_for_running and isinstance(op, ScatterReduce) and op.ufunc is not np.add:
            name = "scatter_reduce"
            settings |= {"by": op.ufunc.__name__, "initial": op.neutral(given[0])}
        if op.is_built_in and name == "pad" and op.fill and results[0].kind != "f":
            settings["fill"] = op.fill_as(results[0]).item()
        if isinstance(op, ControlFlow):  # `Simplifier` reads its bodies.
            settings = {"op": op, "shapes": tuple(shapes)}
        outputs = []
        for position, shape in enumerate(shapes):
            own = shape
            if op.is_built_in and isinstance(op, OverAxes) and op.keepdims:
                own = tuple(size for axis, size in enumerate(shape) if axis not in op.axes)
            call = Call(
                name,
                tuple(settings.items()),
                tuple(x.shape for x in inputs),
                own,
                position if len(shapes) > 1 else None,
                results[position].kind == "b",
                op.is_built_in,
                tuple(given) if self.is_for_running else (),
            )
            outputs.append(self.whole("op", shape, *(x.polynomial for x in inputs), detail=call))
        self.blocks += outputs[: isinstance(op, ControlFlow)]
        return outputs

    def _broadcast(self, x: Tensor, shape: Shape) -> Polynomial:
        shift = len(shape) - len(x.shape)
        for axis in _long_axes(x.shape):
            if x.shape[axis] != shape[axis + shift]:
                self.equal_sizes[shape[axis + shift], x.shape[axis]] = None
        return self.algebra.renamed(x.polynomial, {i: i + shift for i in range(len(x.shape))})

    def _function(self, op: Any, operands: Sequence[Polynomial]) -> Polynomial:
        settings = tuple(shown_arguments(op).items()) or None
        return self.algebra.function(op.opName, *operands, detail=settings)

    def _elementwise(
        self, op: Any, operands: list[Polynomial], kinds: str, is_ours: bool
    ) -> Polynomial:
        """`kinds` has NumPy's letter for the dtype of each operand, then of the result."""
        algebra, name, x, y = self.algebra, op.opName, operands[0], operands[-1]
        is_logical = kinds[-1] == "b"
        if name in _UNCHANGED or (
            name == "check_index" and (op.is_label or not self.is_for_running)
        ):
            return x
        if is_ours and name in _GUARDS:
            return _GUARDS[name]
        match name:
            case "or" | "add" if is_logical:
                if not x or not y or ONE in (x, y):
                    return ONE if ONE in (x, y) else x or y
                return x if x == y else algebra.function("or", x, y)
            case "add" | "subtract":
                total = added(x, scaled(y, 1 if name == "add" else -1))
                if not is_ours and len(total) < 4:
                    algebra.sign(total)  # A user's difference keeps its direction.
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
            case "abs" | "floor" | "ceil" if all(a.is_indicator for a in atoms_of(x)) and [
                *x.values()
            ] == [1]:
                if not any(map(lowest_index, x)):
                    return x
            case "and" | "or" | "not":
                return algebra.function(f"bitwise_{name}", *operands)
            case "cast" if is_logical and kinds[0] != "b":
                return algebra.function("not_equal", x, {})
            case "cast" if (
                kinds[1] == "f" or kinds[0] == "b" or (kinds[0], op.dtype) == ("i", "int64")
            ):
                return x
            case "cast" if (inner := only_factor(x)) and inner[0].detail == (("dtype", op.dtype),):
                if (inner[0].kind, inner[2]) == ("cast", 1):
                    return x
            case "where":
                return self._where(*operands, is_gate=bool(op.is_gate))
            case "by_mode":
                self.has_modes = True
                return y if self.is_for_running or x == y else algebra.function(name, x, y)
            case "sigmoid" if x and max(x.values()) < 0:
                return added(ONE, scaled(algebra.function(name, scaled(x, -1)), -1))
            case "log" if (inner := only_factor(x)) and inner[0].kind == "exp" and inner[2] == 1:
                if min(inner[1], default=0) >= 0:
                    return algebra.renamed(inner[0].arguments[0], dict(enumerate(inner[1])))
            case "equal" | "not_equal" if is_ours and not y and _is_root(x):
                # It guards the division by a norm, without which the formula is not defined.
                return constant(int(name == "not_equal"))
            case "equal" | "not_equal" if delta := self._delta(added(x, scaled(y, -1))):
                return delta if name == "equal" else algebra.negation(delta)
        if name in OPPOSITES and set(x) | set(y) <= {()}:
            return constant(int(op.ufunc(float(x.get((), 0)), float(y.get((), 0)))))
        return self._function(op, operands)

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

    def _where(
        self, condition: Polynomial, chosen: Polynomial, other: Polynomial, *, is_gate: bool
    ) -> Polynomial:
        algebra = self.algebra
        if condition in ({}, ONE) or chosen == other:
            return chosen if condition else other
        if not chosen:
            condition, chosen, other = algebra.negation(condition), other, chosen
        # A product with 0 would not hide a NaN, as `where` does.
        is_diagonal = (factor := only_factor(condition)) and factor[0].kind == "delta"
        is_finite = all(atom.kind != "number" for m in chosen for atom, _, _ in m)
        if not other and is_finite and (is_gate or is_diagonal or is_total(chosen)):
            return algebra.elementwise(condition, chosen)
        return algebra.function("where", condition, chosen, other)

    def _structural(
        self, op: Any, inputs: Sequence[Tensor], shape: Shape, is_ours: bool
    ) -> Polynomial | None:
        algebra = self.algebra
        if op.opName == "scalar":
            if isinstance(op.value, Size):
                return algebra.size(self.extent(_unguarded(op.value) if is_ours else op.value))
            return self.number(op.value if op.dtype.kind == "f" else int(op.exec()[0]))
        if op.opName == "arange":
            return algebra.positions(0, shape[0])
        if not inputs:
            return None
        x, before = inputs[0]
        match op.opName:
            case name if name in _UNCHANGED:
                return x
            case "broadcast_to" | "unbroadcast":
                return self._broadcast(inputs[0], shape)
            case "permute":
                return algebra.renamed(x, {old: new for new, old in enumerate(op.axes)})
            case "reshape":
                old, new = _long_axes(before), _long_axes(shape)
                if [before[axis] for axis in old] == [shape[axis] for axis in new]:
                    return algebra.renamed(x, dict(zip(old, new, strict=True)))
                return None if free_sizes(x) else x
            case "slice" | "pad" if before == shape and {*op.steps} <= {1} and {*op.starts} <= {0}:
                return x
            case "reduce_sum" | "reduce_mean":
                reduce = algebra.summed if op.opName == "reduce_sum" else algebra.mean
                return self._reduced(op, reduce(x, _over(op.axes, before)), before)
            case "any" | "all" if not free_sizes(x).keys() & op.axes and is_ours:
                return self._reduced(op, x, before)
            case "any" if is_ours and (factor := only_factor(x)) and factor[0].kind == "delta":
                return ONE
            case "deviations":
                return self._deviations(x, _over(op.axes, before))
            case "softmax" | "log_softmax" if len(op.axes) == 1 and before[op.axis] != 1:
                if op.opName == "softmax":
                    return single(*algebra.softmax(x, op.axis, before[op.axis]))
                return algebra.function(op.opName, x, algebra.positions(op.axis, before[op.axis]))
            case "softplus":
                return self._function(op, [x])
            case "matmul":
                return self._matmul(inputs[0], inputs[1], shape)
            case "contract":
                *labels, result = op.labels
                return self._contracted(inputs, labels, result)
            case "matrix_inverse" | "inverse_or_nan":
                return self._inverse(inputs[0])
            case "solve":
                return self._matmul(Tensor(self._inverse(inputs[0]), before), inputs[1], shape)
            case "cofactors" if len(before) == 2 and len(inputs) == 1:
                call = Call("matrix_determinant", (), (before,), (), None, False)
                inverse = algebra.renamed(self._inverse(inputs[0]), {0: 1, 1: 0})
                return algebra.times(self.whole("op", (), x, detail=call).polynomial, inverse)
        return None

    def _reduced(self, op: OverAxes, polynomial: Polynomial, before: Shape) -> Polynomial:
        kept = [axis for axis in range(len(before)) if op.keepdims or axis not in op.axes]
        return self.algebra.renamed(polynomial, {old: new for new, old in enumerate(kept)})

    def _deviations(self, x: Polynomial, over: Mapping[int, Extent]) -> Polynomial:
        x = self.algebra.whole(x)
        return added(x, scaled(self.algebra.mean(x, over), -1))

    def _moments(self, op: OverAxes, x: Tensor, shape: Shape) -> list[Tensor]:
        algebra, over = self.algebra, _over(op.axes, x.shape)
        squares = algebra.power(self._deviations(x.polynomial, over), 2)
        means = (algebra.mean(part, over) for part in (algebra.whole(x.polynomial), squares))
        return [Tensor(self._reduced(op, mean, x.shape), shape) for mean in means]

    def _inverse(self, matrix: Tensor) -> Polynomial:
        x, shape = matrix
        if shape[-1] == 1:
            return self.algebra.power(x, -1)
        if len(shape) == len(free_sizes(x)) == 2:
            # The inverse of a transpose is the transpose of the inverse, as for any function.
            return self.algebra.function("inverse", self.algebra.grouped(x))
        call = Call("matrix_inverse", (), (shape,), shape, None, False)
        return self.whole("op", shape, x, detail=call).polynomial

    def _matmul(self, left: Tensor, right: Tensor, shape: Shape) -> Polynomial:
        rank, first, second = len(shape), len(left.shape), len(right.shape)
        batch = rank - (first > 1) - (second > 1)
        rows = [*range(batch - max(first - 2, 0), batch), *[batch] * (first > 1), rank]
        columns = [*range(batch - max(second - 2, 0), batch), rank, *[rank - 1] * (second > 1)]
        return self._contracted([left, right], [rows, columns], range(rank))

    def _contracted(
        self, inputs: Sequence[Tensor], labels: Sequence[Sequence[Any]], result: Sequence[Any]
    ) -> Polynomial:
        places = {label: axis for axis, label in enumerate(result)}
        product, over = ONE, dict[int, Extent]()
        for (x, shape), own in zip(inputs, labels, strict=True):
            names = {axis: places.setdefault(label, len(places)) for axis, label in enumerate(own)}
            over |= {names[a]: shape[a] for a in _long_axes(shape) if names[a] >= len(result)}
            product = self.algebra.times(product, self.algebra.renamed(x, names))
        return self.algebra.summed(product, over)


def _is_extreme(x: Polynomial) -> bool:
    """Whether its numbers must stay apart from others, as a float might not hold the result."""
    return any(
        not _SMALLEST < abs(scale) < _LARGEST
        or any(not -(2**52) < e < 2**52 for _, _, e in monomial)
        for monomial, scale in x.items()
    )


def _is_root(x: Polynomial) -> bool:
    return (factor := only_factor(x)) is not None and factor[2] == HALF


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size != 1]


def _over(axes: Sequence[int], shape: Shape) -> dict[int, Extent]:
    return {axis: shape[axis] for axis in axes if shape[axis] != 1}


def _unguarded(size: Size) -> Extent:
    """`max(1, n)` only guards the mean of an empty batch."""
    if size.function == "max" and len(size.operands) == 2 and 1 in size.operands:
        return sizes.product(size.operands)
    return size
