"""Products and other ops on matrices."""

from symgraph.core import sizes
from symgraph.core.dtypes import INT32, INT64
from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.node import OPERATORS, TensorFlowNode, imports, imports_methods
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions.matrices import lower_part, transposed
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.linear_algebra import SignedLogDeterminant

imports_methods("linalg", MatrixDiag="diag", MatrixDiagPart="diag_part", MatrixSetDiag="set_diag")
imports_methods("linalg", Cross="cross", MatrixDeterminant="matrix_determinant")

OPERATORS.update(
    Einsum=lambda node, *operands: node.sd.einsum(node.attribute("equation"), *operands),
    MatrixInverse=lambda node, x: node.sd.linalg.matrix_inverse(_oriented(node, x, "adjoint")),
    Diag=lambda node, x: node.sd.linalg.diag(x.reshape([-1])).reshape([*x.shape, *x.shape]),
)


def _oriented(node: TensorFlowNode, x: SDVariable, attribute: str) -> SDVariable:
    return transposed(x) if node.attribute(attribute, False) else x


@imports("MatMul")
def matmul(node: TensorFlowNode, x: SDVariable, y: SDVariable) -> SDVariable:
    return _oriented(node, x, "transpose_a") @ _oriented(node, y, "transpose_b")


@imports("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(node: TensorFlowNode, x: SDVariable, y: SDVariable) -> SDVariable:
    x, y = (cast(factor, node.attribute("Tout", factor.dtype)) for factor in (x, y))
    return _oriented(node, x, "adj_x") @ _oriented(node, y, "adj_y")


@imports("MatrixSolve")
def solve(node: TensorFlowNode, matrix: SDVariable, right: SDVariable) -> SDVariable:
    return node.sd.linalg.solve(_oriented(node, matrix, "adjoint"), right)


@imports("MatrixTriangularSolve")
def triangular_solve(node: TensorFlowNode, matrix: SDVariable, right: SDVariable) -> SDVariable:
    lower = node.attribute("lower", True) != node.attribute("adjoint", False)
    return node.sd.linalg.triangular_solve(_oriented(node, matrix, "adjoint"), right, lower=lower)


@imports("Cholesky")
def cholesky(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    """TensorFlow reads only the lower triangle."""
    linalg = node.sd.linalg
    return linalg.cholesky(linalg.matrix_band_part(x, -1, 0) + linalg.triu(transposed(x), 1))


@imports("MatrixBandPart")
def band_part(
    node: TensorFlowNode, x: SDVariable, lower: SDVariable, upper: SDVariable
) -> SDVariable:
    below, above = (max(node.integer(count), -1) for count in (lower, upper))
    return node.sd.linalg.matrix_band_part(x, below, above)


@imports("DiagPart")
def tensor_diagonal(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    half = x.shape[: x.ndim // 2]
    x = expect_shape(x, half * 2, "the input")
    return node.sd.linalg.diag_part(x.reshape([sizes.product(half)] * 2)).reshape(half)


@imports("Svd")
def singular_values(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    """Only the values: the signs of the vectors would differ from TensorFlow's."""
    node.attribute("compute_uv", True)
    node.attribute("full_matrices", False)
    return node.sd.linalg.svd(x)[1]


@imports("LogMatrixDeterminant")
def signed_log_determinant(node: TensorFlowNode, x: SDVariable) -> list[SDVariable]:
    return SignedLogDeterminant(x).outputVariables()


@imports("Lu")
def packed_triangles(node: TensorFlowNode, x: SDVariable) -> list[SDVariable]:
    """Both triangles in one matrix, and the row of `x` that each of its rows stands for."""
    permutation, lower, upper = node.sd.linalg.lu(x)
    rows = (cast(permutation, INT64) * node.sd.range(x.shape[-1])[:, None]).sum(-2)
    return [lower_part(lower, -1) + upper, cast(rows, node.attribute("output_idx_type", INT32))]
