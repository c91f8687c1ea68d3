"""Reading variables. A variable's handle is imported as the constant that holds its value."""

from typing import Any

import numpy as np

from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.node import OPERATORS, TensorFlowNode, imports

OPERATORS.update(
    ReadVariableOp=lambda node, x: x,
    VariableShape=lambda node, x: OPERATORS["Shape"](node, x),
    ResourceGatherNd=lambda node, x, indices: OPERATORS["GatherNd"](node, x, indices),
)


@imports("ResourceGather")
def gather(node: TensorFlowNode, table: SDVariable, indices: SDVariable) -> Any:
    axis = node.target.constant(np.array(node.attribute("batch_dims", 0)))
    return OPERATORS["GatherV2"](node, table, indices, axis)
