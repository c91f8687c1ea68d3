"""Matrix products and contractions: one iteration space, and two factors' strides over it."""

from collections.abc import Sequence

from symgraph.compiler.ir.expressions import Access, Expression, aligned, converted
from symgraph.compiler.ir.pairs import PairedContract
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.lower.lowering import LazyArray, Lowering, Output, lowers, whole
from symgraph.compiler.lower.rules.elementwise import binary
from symgraph.compiler.lower.rules.reductions import reduced
from symgraph.core.dtypes import DType
from symgraph.core.sizes import Shape
from symgraph.ops.primitives.arithmetic import Add, Multiply
from symgraph.ops.primitives.products import Contract, MatMul


def _is_floating(op: object, dtypes: list[DType]) -> bool:
    return dtypes[-1].kind == "f"


def contract(
    lowering: Lowering,
    space: Shape,
    left: Access,
    right: Access,
    summed: Sequence[int],
    shape: Shape,
) -> Expression:
    """The sum of `left * right` over some axes of `space`."""
    formula = binary(Multiply if left.dtype.kind == "f" else PairedContract, left, right)
    pairs = list(zip(left.strides, right.strides, strict=True))
    has_rows, has_columns = any(a != 0 == b for a, b in pairs), any(a == 0 != b for a, b in pairs)
    if not (has_rows and has_columns) or all(space[axis] == 1 for axis in summed):
        return reduced(
            lowering, LazyArray(space, formula), summed, Add, shape
        )  # no element is used twice
    kept = tuple(1 if axis in summed else size for axis, size in enumerate(space))
    target = lowering.new_access(kept, formula.dtype)
    lowering.write(Statement(space, target, formula, Add, is_product=True))
    return whole(target.buffer, shape)


def factor(lowering: Lowering, number: int, dtype: DType) -> Access:
    """An operand of a product, in memory and in the product's dtype."""
    shape, formula = lowering[number]
    if formula.dtype == dtype:
        return lowering.stored(number)
    return lowering.store(LazyArray(shape, converted(formula, dtype)))


@lowers(MatMul, accepts=_is_floating, needs_memory=(0, 1))
def matmul(lowering: Lowering, op: MatMul, output: Output, *inputs: int) -> Expression:
    shapes = [lowering[number].shape for number in inputs]
    batch = output.shape[: len(output.shape) - sum(len(own) > 1 for own in shapes)]
    rows = shapes[0][-2] if len(shapes[0]) > 1 else 1
    columns = shapes[1][-1] if len(shapes[1]) > 1 else 1
    factors = []
    for is_right, (number, own) in enumerate(zip(inputs, shapes, strict=True)):
        access = factor(lowering, number, output.dtype)
        leading = zip(own[:-2], access.strides, batch[len(batch) - len(own[:-2]) :], strict=False)
        strides = tuple(0 if lowering.broadcasts(size, full) else s for size, s, full in leading)
        strides = aligned(strides, len(batch))
        first, second = aligned(access.strides[-2:], 2)
        if is_right:
            strides += (0, second, first) if len(own) > 1 else (0, 0, second)
        else:
            strides += (first, 0, second)
        factors.append(access._replace(strides=strides))
    space = (*batch, rows, columns, shapes[0][-1])
    return contract(lowering, space, factors[0], factors[1], [len(space) - 1], output.shape)


@lowers(PairedContract, needs_memory=(0, 1))
@lowers(Contract, accepts=_is_floating, needs_memory=(0, 1))
def einstein_sum(lowering: Lowering, op: Contract, output: Output, *inputs: int) -> Expression:
    left, right, result = op.labels
    size = dict(
        zip(left + right, lowering[inputs[0]].shape + lowering[inputs[1]].shape, strict=True)
    )
    letters = [*result, *(letter for letter in left if letter not in result)]
    factors = []
    for number, labels in zip(inputs, (left, right), strict=True):
        access = factor(lowering, number, output.dtype)
        stride = dict(zip(labels, access.strides, strict=True))
        factors.append(access._replace(strides=tuple(stride.get(letter, 0) for letter in letters)))
    space = tuple(size[letter] for letter in letters)
    return contract(
        lowering, space, factors[0], factors[1], range(len(result), len(space)), output.shape
    )
