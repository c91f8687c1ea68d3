"""Functions of numbers as text, so that an op can hold one among its arguments.

Each step is a JSON list of an elementwise op's name, its inputs and its argument lists. Values are
numbered: first the function's parameters, then the result of each step.
"""

from collections.abc import Sequence

from symgraph.core.errors import InvalidArgumentError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import BUILT_IN_OPS
from symgraph.core.tracing import topological_order
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.composites.losses import WeightedLog
from symgraph.ops.primitives.elementwise import Elementwise
from symgraph.ops.primitives.sources import Scalar
from symgraph.ops.primitives.views import StopGradient, View

POSITIONWISE = (Elementwise, ElementwiseComposite, WeightedLog)


def encoded(
    parameters: Sequence[SDVariable], results: Sequence[SDVariable]
) -> tuple[list[str], list[int]]:
    """The steps between these scalars, with none repeated, and the numbers of the results."""
    import json  # slow to import, and seldom needed

    numbers = {variable: number for number, variable in enumerate(parameters)}
    steps: dict[str, int] = {}
    for op in topological_order(results, parameters):
        inputs = [numbers[variable] for variable in op.inputs]
        if isinstance(op, View) and type(op) is not StopGradient:
            numbers[op.output] = inputs[0]
            continue
        lists = op.iArgs, op.tArgs, op.bArgs, [dtype.name for dtype in op.dArgs], op.sArgs
        step = json.dumps([op.opName, inputs, *lists], separators=(",", ":"))
        numbers[op.output] = steps.setdefault(step, len(parameters) + len(steps))
    return [*steps], [numbers[result] for result in results]


def applied(steps: Sequence[str], arguments: Sequence[SDVariable]) -> list[SDVariable]:
    """All the numbered values, for arguments of any shapes that broadcast."""
    import json  # slow to import, and seldom needed

    values = list(arguments)
    for step in steps:
        name, inputs, *lists = json.loads(step)
        kind = BUILT_IN_OPS[name]
        if not issubclass(kind, (*POSITIONWISE, Scalar, StopGradient)):
            raise InvalidArgumentError(f"{name} is no function of numbers")
        op = object.__new__(kind)
        settings = dict(zip(("iArgs", "tArgs", "bArgs", "dArgs", "sArgs"), lists, strict=True))
        DynamicCustomOp.__init__(op, [values[number] for number in inputs], **settings)
        values += op.join(values[0].graph)
    return values
