"""A variable as SymPy expressions, element by element. A large one is refused at once."""

import math
from dataclasses import replace
from typing import Any

import sympy

from symgraph.core.builder import private
from symgraph.core.dtypes import BOOL, Array
from symgraph.core.errors import ShapeError, UnsupportedOperationError, about
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Instruction, Program, evaluate
from symgraph.core.shapes import is_static
from symgraph.core.tracing import replay, trace
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.composites.random import RandomBits, Sampler
from symgraph.ops.control_flow import Scan
from symgraph.ops.primitives.elementwise import Cast, Elementwise
from symgraph.ops.primitives.linear_algebra import MatrixOp
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.reductions import OverAxes
from symgraph.ops.primitives.views import Concat, Pad, View, reshape, slice_axis
from symgraph.symbolic import atoms, kernels, linear_algebra
from symgraph.symbolic.atoms import known_shape
from symgraph.symbolic.elements import ON_NUMBERS, as_truth
from symgraph.symbolic.textbook import TEXTBOOK
from symgraph.transforms.inline import Inliner, in_mode, pick_mode

MAXIMUM_ELEMENTS = 1024
MAXIMUM_OPS = 5000
MAXIMUM_WORK = 50_000
MAXIMUM_TERMS = 5_000_000


def to_sympy(variable: SDVariable, training: bool) -> Any:
    with about(f"to_sympy of {variable.describe()}"):
        program, leaves = primitives(variable, training)
        try:
            values = [
                kernels.each(as_truth, _leaf(leaf))
                if leaf.dtype == BOOL and leaf is not variable
                else _leaf(leaf)
                for leaf in leaves
            ]
            [result] = evaluate(
                program, values, lambda step, inputs: kernels.apply(step.op, inputs), atoms.numbers
            )
        except RecursionError:
            raise too_large("its formula is nested too deeply for SymPy") from None
    return sympy.Array(list(result.flat), result.shape) if result.ndim else result[()]


def _leaf(leaf: SDVariable) -> Array:
    is_constant = leaf.variable_type is VariableType.CONSTANT
    return atoms.numbers(leaf.value) if is_constant else atoms.symbols(leaf)


def too_large(reason: str) -> UnsupportedOperationError:
    return UnsupportedOperationError(
        f"too large to write element by element: {reason}. Use smaller shapes, or to_latex()"
    )


def element_count(variable: SDVariable) -> int:
    if not is_static(variable.shape):
        raise ShapeError(f"every size must be known, but {variable.describe()} has an unknown one")
    count = math.prod(known_shape(variable))
    if count > MAXIMUM_ELEMENTS:
        raise too_large(f"{variable.describe()} has more than {MAXIMUM_ELEMENTS} elements")
    return count


class _Unroller(Inliner):
    visited = 0

    def visit(self, instruction: Instruction) -> None:
        op = self.node(instruction)
        for variable in (*op.inputs, *op.outputs):
            element_count(variable)
        self.visited += op.length * len(op.bodies[0].instructions) if isinstance(op, Scan) else 1
        if self.visited > MAXIMUM_OPS:
            raise too_large(f"it takes more than {MAXIMUM_OPS} ops")
        if isinstance(op, Scan):
            self.compute(instruction.outputs, _unrolled(op))
        elif type(op) in TEXTBOOK:
            self.compute(instruction.outputs, TEXTBOOK[type(op)](op, self.producer))
        elif type(op) in ON_NUMBERS or isinstance(op, RandomBits | Sampler):
            self.emit(instruction._replace(op=op))
        else:
            super().visit(instruction._replace(op=op))


@private
def primitives(output: SDVariable, training: bool) -> tuple[Program, list[SDVariable]]:
    """The program to apply, and the leaves that are its parameters."""

    def picked(program: Program) -> Program:
        program = pick_mode(output.graph, program, training)
        return program.with_ops(lambda op: op.twin(bodies=tuple(map(picked, op.bodies))))

    element_count(output)
    traced = trace([output], (), in_mode(training))
    program = _Unroller(output.graph, picked(traced.program)).run()
    _check_cost(program)
    used = tuple(number for number in program.parameters if number in program.used)
    return replace(program, parameters=used), [traced.variables[number] for number in used]


def _unrolled(op: Scan) -> list[SDVariable]:
    sd, count = op.sd, op.carry_count
    carries, rows = list(op.inputs[:count]), []
    for step in range(op.length)[:: -1 if op.reverse else 1]:
        others = [
            reshape(slice_axis(x, 0, step, 1), x.shape[1:]) if place in op.sequence_positions else x
            for place, x in enumerate(op.inputs[count:], count)
        ]
        results = replay(sd.graph, op.bodies[0], carries + others)
        rows.append(results[count:] + carries)
        carries = results[:count]
    if not rows:
        return carries + [
            sd.broadcast_to(sd.scalar(0, v.dtype), v.shape) for v in op.outputs[count:]
        ]
    columns = zip(*rows[:: -1 if op.reverse else 1], strict=True)
    return carries + [sd.stack(column) for column in columns]


def _check_cost(program: Program) -> None:
    """Shared terms are written out each time, so a short graph can have an endless formula."""
    terms: dict[int, int] = {}
    work = 0
    for op, inputs, outputs in program.instructions:
        given = [terms.get(number, 1) for number in inputs]
        count = sum(map(element_count, op.outputs))
        moves = isinstance(op, View | Concat | Pad | Cast)
        if isinstance(op, MatrixOp) and type(op) in linear_algebra.METHODS:
            reads, steps = linear_algebra.cost(op)
        else:
            reads = 1 if moves else _reads(op, [*map(element_count, op.inputs)], count)
            steps = count * reads
        length = max(given) if moves else 1 + reads * sum(given)
        terms.update(dict.fromkeys(outputs, length))
        work += steps
        if work > MAXIMUM_WORK:
            raise too_large(f"it takes more than {MAXIMUM_WORK:,} operations on elements")
        if length * count > MAXIMUM_TERMS:
            raise too_large(f"its formulas may have more than {MAXIMUM_TERMS:,} terms")


def _reads(op: DynamicCustomOp, counts: list[int], results: int) -> int:
    """About how many elements of an input go into one result."""
    if isinstance(op, Elementwise | ElementwiseComposite) or not results:
        return 1
    if isinstance(op, MatMul):
        return known_shape(op.arg())[-1]
    if isinstance(op, Contract):
        pairs = zip(op.labels[0], known_shape(op.arg()), strict=True)
        return math.prod(size for letter, size in pairs if letter not in op.labels[2])
    if isinstance(op, OverAxes):
        return counts[0] // results
    if op.is_built_in and isinstance(axis := getattr(op, "axis", None), int):
        return known_shape(op.arg())[axis]
    return max(counts, default=1)
