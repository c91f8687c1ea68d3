"""A matrix that multiplies one vector at each step of a loop is first laid out in panels.

Such a step only streams the matrix through the cache. In panels of a few columns, a thread's share
is one straight run, while its strips of the rows may all fall into a few of the cache's sets.
"""

from dataclasses import replace

import numpy as np

from symgraph.compiler.ir.expressions import Access, Apply, Buffer, Storage, nominal
from symgraph.compiler.ir.loops import Body, Cursor
from symgraph.compiler.ir.statements import Statement
from symgraph.compiler.lower.lowering import LazyArray, Lowering, constant_array
from symgraph.core.shapes import is_static
from symgraph.core.sizes import Extent
from symgraph.ops.primitives.arithmetic import Add, Multiply

_PANEL_BYTES = 128  # two cache lines
_SMALLEST_BYTES = 192 << 10  # a smaller matrix stays in cache however it lies
_FEWEST_STEPS = 48  # that repay a copy at each call


def with_panels(lowering: Lowering, body: Body, length: Extent) -> Body:
    """The panels are further arrays of the body."""
    statements, cursors = list(body.statements), list(body.cursors)
    for index, statement in enumerate(statements):
        if not (type(statement) is Statement and (factors := _factors(statement))):
            continue
        (columns, depth), (vector, matrix) = statement.shape, factors
        start, stride, flip = cursors[matrix.buffer.position]
        width = _PANEL_BYTES // matrix.dtype.itemsize
        if stride != 0 or flip != 0 or columns % width:
            continue
        strides, offset = (width, matrix.strides[1], 1), start.offset + matrix.offset
        source = Access(start.buffer, strides, offset, is_whole=False)
        if packed := _packed(lowering, LazyArray((columns // width, depth, width), source), length):
            buffer = Buffer(matrix.dtype, columns * depth, Storage.ARRAY, len(cursors))
            cursors.append(Cursor(packed))
            vector = vector._replace(strides=(0, *vector.strides))
            panels = Access(buffer, (depth * width, 1, width))
            statements[index] = replace(
                statement,
                shape=(columns // width, width, depth),
                target=statement.target._replace(strides=(width, 1, 0)),
                value=Apply(Multiply, matrix.dtype, (vector, panels)),
            )
    return replace(body, statements=statements, cursors=cursors)


def _factors(statement: Statement) -> tuple[Access, Access] | None:
    """The vector and the matrix, if it multiplies one by a large matrix with contiguous rows."""
    is_sum = statement.reducer is Add and not statement.accumulates
    is_large = statement.elements * statement.value.dtype.itemsize >= _SMALLEST_BYTES
    if not (
        is_sum and is_large and is_static(statement.shape) and statement.target.strides == (1, 0)
    ):
        return None
    match statement.value:
        case Apply(
            operation, _, (Access(strides=(0, _)) as vector, Access(strides=(1, _)) as matrix)
        ):
            is_plain = vector.indirect is None and matrix.indirect is None
            if operation is Multiply and is_plain and matrix.buffer.storage is Storage.ARRAY:
                return vector, matrix
    return None


def _packed(lowering: Lowering, panels: LazyArray, length: Extent) -> Access | None:
    """A constant is copied now, and any other matrix before the loop, if that is known to pay."""
    shape, source = panels
    assert isinstance(source, Access)
    contents = source.buffer.contents
    if contents is not None and is_static((source.offset, *source.strides)):
        strides = [nominal(stride) * contents.itemsize for stride in source.strides]
        offset = nominal(source.offset) * contents.itemsize
        view = np.ndarray([*map(nominal, shape)], contents.dtype, contents, offset, strides)
        return lowering.in_memory(constant_array(view))
    return lowering.store(panels) if isinstance(length, int) and length >= _FEWEST_STEPS else None
