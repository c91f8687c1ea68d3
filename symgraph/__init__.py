"""Define-then-run tensor graphs with symbolic gradients, run in NumPy or compiled for the CPU."""

from symgraph import grads as _grads  # noqa: F401  (registers the gradient rules)
from symgraph import ops
from symgraph.autodiff import control_flow as _loop_grads  # noqa: F401  (and those of loops)
from symgraph.core.composite import Composite
from symgraph.core.errors import (
    AxisError,
    DataTypeError,
    FeedError,
    GradientCheckError,
    GraphError,
    InvalidArgumentError,
    OpContractError,
    OutOfRangeError,
    ShapeError,
    SymgraphError,
    UnknownVariableError,
    UnsupportedOperationError,
)
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Size
from symgraph.core.variable import SDVariable, VariableType
from symgraph.debug.gradient_check import check_gradients
from symgraph.execution import execute
from symgraph.ops.losses import LossReduce
from symgraph.runtime.compiled import CompiledFunction
from symgraph.runtime.threads import get_threads, set_threads
from symgraph.samediff import SameDiff
from symgraph.training.batch_normalization import BatchNormalization

__all__ = [
    "AxisError",
    "BatchNormalization",
    "CompiledFunction",
    "Composite",
    "DataTypeError",
    "DynamicCustomOp",
    "FeedError",
    "GradientCheckError",
    "GraphError",
    "InvalidArgumentError",
    "LossReduce",
    "OpContractError",
    "OutOfRangeError",
    "SDVariable",
    "SameDiff",
    "ShapeError",
    "Size",
    "SymgraphError",
    "UnknownVariableError",
    "UnsupportedOperationError",
    "VariableType",
    "check_gradients",
    "execute",
    "get_threads",
    "ops",
    "set_threads",
]
