"""Each op in index notation. An op without a rule becomes an atom, and prints as a function."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.composite import Composite
from symgraph.core.control_flow import ControlFlow
from symgraph.core.dtypes import DType
from symgraph.core.graph import Graph
from symgraph.core.program import Instruction, Program, TensorType, evaluate
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.composites.functions import NamedFunction
from symgraph.ops.composites.gathering import OneHot
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.ops.primitives.indexing import ScatterReduce
from symgraph.ops.primitives.reductions import OverAxes
from symgraph.symbolic.formulas.algebra.arithmetic import Algebra
from symgraph.symbolic.formulas.algebra.polynomials import (
    ONE,
    Polynomial,
    Tensor,
    added,
    constant,
    free_sizes,
    is_total,
    only_factor,
    scaled,
    single,
)
from symgraph.symbolic.formulas.reading import integers
from symgraph.symbolic.formulas.reading.arguments import shown_arguments
from symgraph.symbolic.formulas.reading.calls import Call
from symgraph.symbolic.formulas.reading.constants import recognised
from symgraph.symbolic.formulas.reading.elementwise import UNCHANGED, ElementwiseRules
from symgraph.symbolic.formulas.reading.moves import MoveRules

# These composites are plain algebra, so their decompositions read better than their names.
_SPELLED_OUT = {"reduce_loss", "batch_norm", "training_batch_norm", "layer_norm", "norm2", "einsum"}
_SPELLED_OUT |= {"squared_error", "l2_loss", "absolute_difference", "weighted_losses"}
_SPELLED_OUT |= {"matrix_function"}
_MOVES = {"slice", "pad", "concat", "roll"}
_KEPT_WHOLE = {"log_sum_exp", "random_bits", "roll"}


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
        self.elementwise = ElementwiseRules(algebra, is_for_running=is_for_running)
        self.moves = MoveRules(self)
        self.has_modes = False
        self.blocks: list[Tensor] = []
        """An output of each loop and branch, in order."""

    def extent(self, size: Extent) -> Extent:
        """Sizes that are broadcast against each other are assumed to be equal."""
        size = self.graph.sizes.resolve(size)
        if isinstance(size, Size) and size.function == "broadcast":
            first, *others = map(self.extent, size.operands)
            for other in others:
                self._assume_equal(first, other)
            return first
        return size

    def _assume_equal(self, first: Extent, second: Extent) -> None:
        if isinstance(first, int):
            first, second = second, first
        if first != second and (second, first) not in self.equal_sizes:
            self.equal_sizes[first, second] = None

    def shape(self, shape: Shape) -> Shape:
        return tuple(map(self.extent, shape))

    def whole(self, kind: str, shape: Shape, *arguments: Polynomial, detail: Any) -> Tensor:
        axes = _long_axes(shape)
        atom = self.algebra.atom(kind, tuple(shape[axis] for axis in axes), arguments, detail)
        is_leaf = kind == "leaf"
        if self.graph.variables[detail].dtype.kind == "b" if is_leaf else detail.is_boolean:
            atom.is_indicator = atom.is_total = True
        elif (
            not is_leaf and not self.is_for_running and detail.is_built_in and detail.name in _MOVES
        ):
            atom.is_total = all(map(is_total, arguments)) and "fill" not in dict(detail.settings)
        return Tensor(single(atom, axes), shape)

    def number(self, value: Any) -> Polynomial:
        # A coefficient past int64 prints as a float, which would round a uint64.
        is_wide = isinstance(value, int) and value >= 2**63
        if isinstance(value, float) and not self.is_for_running and len(repr(value)) > 15:
            may_use_pi = "pi" not in self.graph.variables
            if known := recognised(self.algebra, value, may_use_pi=may_use_pi):
                return known
        if math.isfinite(value) and not is_wide:
            return constant(rational(value))
        magnitude = single(self.algebra.atom("number", (), (), str(abs(value))))
        return scaled(magnitude, -1 if value < 0 else 1)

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
            if op.opName == "exceptional" and not self.is_for_running:
                return [Tensor({}, shapes[0])]
            if op.opName == "moments":
                return self._moments(op, exact[0], shapes[0])
            polynomial: Polynomial | None
            if isinstance(op, Elementwise) or op.opName == "by_mode":
                operands = [self._broadcast(x, shapes[0]) for x in exact]
                self.has_modes |= op.opName == "by_mode"
                polynomial = self.moves.triangle(op.opName, operands, shapes[0])
                if polynomial is None:
                    types = [*dtypes, dtype]
                    polynomial = self.elementwise.lower(op, operands, types, is_ours=is_ours)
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
            has_form |= isinstance(op, NamedFunction)
            if is_spelled_out or (self.is_for_running and not has_form):
                return self._decomposed(op, inputs, given)
            if op.is_built_in and isinstance(op, ElementwiseComposite):
                operands = [self._broadcast(x, shapes[0]) for x in inputs]
                return [Tensor(self.elementwise.function(op, operands), shapes[0])]
        return self.opaque(op, inputs, shapes, *([t[0] for t in ts] for ts in (given, results)))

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

    def opaque(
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
            self._assume_equal(shape[axis + shift], x.shape[axis])
        return self.algebra.renamed(x.polynomial, {i: i + shift for i in range(len(x.shape))})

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
            case name if name in UNCHANGED:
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
            case "slice" | "pad" | "roll" | "cumsum" if not self.is_for_running:
                return self.moves.lower(op, inputs[0], shape)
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
                return self.elementwise.function(op, [x])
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
        # A weight's gradient flattens the batch axes of both factors, only to sum over them.
        x, y = _unflattened(left, (1, 0)), _unflattened(right, (0, 1))
        if x and y and x.shape[:-1] == y.shape[:-1]:
            *axes, last = range(len(x.shape))
            return self._contracted([x, y], [[*axes, last], [*axes, last + 1]], [last, last + 1])
        rank, first, second = len(shape), len(left.shape), len(right.shape)
        batch = rank - (first > 1) - (second > 1)
        rows = [*range(batch - max(first - 2, 0), batch), *[batch] * (first > 1), rank]
        columns = [*range(batch - max(second - 2, 0), batch), rank, *[rank - 1] * (second > 1)]
        return self._contracted([left, right], [rows, columns], range(rank))

    def _contracted(
        self, inputs: Sequence[Tensor], labels: Sequence[Sequence[Any]], result: Sequence[Any]
    ) -> Polynomial:
        places = {label: axis for axis, label in enumerate(result)}
        product, found = ONE, dict[int, Extent]()
        for (x, shape), own in zip(inputs, labels, strict=True):
            names = {axis: places.setdefault(label, len(places)) for axis, label in enumerate(own)}
            for axis in _long_axes(shape):
                self._assume_equal(found.setdefault(names[axis], shape[axis]), shape[axis])
            product = self.algebra.times(product, self.algebra.renamed(x, names))
        over = {index: size for index, size in found.items() if index >= len(result)}
        return self.algebra.summed(product, over)


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size != 1]


def _unflattened(matrix: Tensor, order: tuple[int, int]) -> Tensor | None:
    """The tensor whose leading axes were merged to make this matrix, with its axes in `order`."""
    factor = only_factor(matrix.polynomial)
    if len(matrix.shape) != 2 or not factor or factor[0].kind != "op" or factor[1:] != (order, 1):
        return None
    atom, call = factor[0], factor[0].detail
    if not call.is_built_in or call.name != "reshape" or len(call.shape) != 2:
        return None
    [before] = call.input_shapes
    return Tensor(atom.arguments[0], before) if before[-1] == call.shape[1] else None


def _over(axes: Sequence[int], shape: Shape) -> dict[int, Extent]:
    return {axis: shape[axis] for axis in axes if shape[axis] != 1}


def _unguarded(size: Size) -> Extent:
    """`max(1, n)` only guards the mean of an empty batch."""
    if size.function == "max" and len(size.operands) == 2 and 1 in size.operands:
        return sizes.product(size.operands)
    return size
