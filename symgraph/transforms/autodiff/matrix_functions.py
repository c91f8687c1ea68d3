"""The gradient of a function of a symmetric matrix, which needs its scalar function's too."""

from symgraph.core.builder import Builder
from symgraph.core.dtypes import FLOAT64, is_floating
from symgraph.core.registry import Gradients, gradient
from symgraph.core.tracing import parameters
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.matrix_functions import MatrixFunction, in_float64
from symgraph.ops.expressions.scalar_functions import applied, encoded
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import full_like
from symgraph.transforms.autodiff.cotangents import Cotangent
from symgraph.transforms.autodiff.exposure import Exposure
from symgraph.transforms.autodiff.gradients import sweep


@gradient(MatrixFunction)
def matrix_function(op: MatrixFunction, grad: SDVariable) -> Gradients:
    """A derivative, summed against `grad`, is symmetric in that and the directions."""
    count = len(op.inputs) - op.order
    fixed, directions = op.inputs[:count], op.inputs[count:]

    def along(*wanted: SDVariable, by: int | None = None) -> SDVariable:
        steps, results = Builder(grad.graph).run(_derivatives, op, len(wanted), by)
        return MatrixFunction.of([*fixed, *wanted], len(wanted), steps, results)

    by_parameters = [
        grad * along(*directions, by=number) if is_floating(parameter.dtype) else None
        for number, parameter in enumerate(fixed[3:], 1)
    ]
    others = (directions[:i] + directions[i + 1 :] for i in range(op.order))
    by_directions = [op.copy([*fixed, *rest, grad]).outputVariable() for rest in others]
    return [along(*directions, grad), None, None, *by_parameters, *by_directions]


def _derivatives(op: MatrixFunction, order: int, by: int | None) -> tuple[list[str], list[int]]:
    """The steps and results for that many directions, of `f` or its slope `by` a parameter."""
    given = op.inputs[1], *op.inputs[3 : len(op.inputs) - op.order]
    arguments = parameters(op.output.graph, [(in_float64(x).dtype, ()) for x in given])
    function = cast(applied(op.steps, arguments)[op.results[0]], FLOAT64)
    results = [function if by is None else _slope(function, arguments[by])]
    for _ in range(order and order + 1):
        results.append(_slope(results[-1], arguments[0]))
    return encoded(arguments, results)


def _slope(y: SDVariable, x: SDVariable) -> SDVariable:
    found, _ = sweep(y.graph, {x: Exposure.NONE}, [y], [Cotangent(full_like(y, 1))], ())
    return part.value if (part := found[x]) else full_like(x, 0)
