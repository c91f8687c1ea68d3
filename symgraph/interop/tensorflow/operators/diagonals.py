"""Reading and writing a band of a matrix's diagonals."""

from symgraph.core import sizes
from symgraph.core.errors import ModelError
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.node import TensorFlowNode, imports
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions.bands import Band
from symgraph.ops.expressions.matrices import as_row
from symgraph.ops.primitives.linear_algebra import matrix_shape


def _limits(node: TensorFlowNode, k: SDVariable) -> tuple[int, int]:
    listed = node.integers(k.reshape([-1]))
    if len(listed) not in (1, 2) or listed[0] > listed[-1]:
        raise ModelError(f"k must be one diagonal, or the lowest and the highest, not {listed}")
    return listed[0], listed[-1]


def _band(node: TensorFlowNode, k: SDVariable, rows: Extent, columns: Extent) -> Band:
    lowest, highest = _limits(node, k)
    for offset, size in ((-lowest, rows), (highest, columns)):
        if offset > 0 and sizes.is_never_negative(offset - size):
            raise ModelError(f"the diagonals {lowest} to {highest} are outside {rows} by {columns}")
    align = "LEFT_LEFT"
    if node.kind.endswith("V3"):
        align = node.choice("align", "RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")
    return Band(lowest, highest, rows, columns, align.startswith("RIGHT"), align.endswith("RIGHT"))


def _unpacked(band: Band, diagonals: SDVariable, outside: SDVariable) -> SDVariable:
    packed = as_row(diagonals) if band.lowest == band.highest else diagonals
    batch = outside.shape[:-2] if outside.ndim else packed.shape[:-2]
    packed = expect_shape(packed, (*batch, *band.packed_shape), "the diagonals")
    return band.unpacked(packed, outside)


@imports("MatrixDiagV2", "MatrixDiagV3")
def from_diagonals(
    node: TensorFlowNode,
    diagonals: SDVariable,
    k: SDVariable,
    rows: SDVariable,
    columns: SDVariable,
    padding: SDVariable,
) -> SDVariable:
    """A size of -1 is the least that holds the diagonals. If both are, the matrix is square."""
    (lowest, highest), longest = _limits(node, k), diagonals.shape[-1]
    least = [longest - min(highest, 0), longest + max(lowest, 0)]
    given = [node.target.sizes(size)[0] for size in (rows, columns)]
    if given == [-1, -1]:
        given = [sizes.maximum(*least)] * 2
    shape = [own if size == -1 else size for size, own in zip(given, least, strict=True)]
    return _unpacked(_band(node, k, *shape), diagonals, padding)


@imports("MatrixSetDiagV2", "MatrixSetDiagV3")
def with_diagonals(
    node: TensorFlowNode, x: SDVariable, diagonals: SDVariable, k: SDVariable
) -> SDVariable:
    return _unpacked(_band(node, k, *matrix_shape(x)), diagonals, x)


@imports("MatrixDiagPartV2", "MatrixDiagPartV3")
def diagonals_of(
    node: TensorFlowNode, x: SDVariable, k: SDVariable, padding: SDVariable
) -> SDVariable:
    band = _band(node, k, *matrix_shape(x))
    packed = band.packed(x, padding)
    return packed[..., 0, :] if band.lowest == band.highest else packed
