"""Define-then-run tensor graphs with symbolic gradients, run in NumPy or compiled for the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from symgraph import grads as _grads  # noqa: F401  (registers the gradient rules)
from symgraph import ops
from symgraph.compiler.compiled import CompiledFunction
from symgraph.core.composite import Composite
from symgraph.core.errors import (
    AxisError,
    DataTypeError,
    FeedError,
    GradientCheckError,
    GraphError,
    InvalidArgumentError,
    MissingExtraError,
    ModelError,
    NonFiniteError,
    OpContractError,
    OutOfRangeError,
    ShapeError,
    StorageError,
    SymgraphError,
    UnknownVariableError,
    UnsupportedOperationError,
)
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Size
from symgraph.core.variable import SDVariable, VariableType
from symgraph.execution import execute
from symgraph.interop.entry_points import (
    export_onnx,
    import_keras,
    import_onnx,
    import_tensorflow,
    import_torch,
)
from symgraph.ops.composites.losses import LossReduce
from symgraph.runtime.threads import get_threads, set_threads
from symgraph.samediff import SameDiff
from symgraph.transforms.autodiff import control_flow as _loop_grads  # noqa: F401  (and those of loops)
from symgraph.transforms.autodiff import matrix_functions as _matrix_grads  # noqa: F401

if TYPE_CHECKING:
    from symgraph.debug.gradient_check import check_gradients
    from symgraph.training.batch_normalization import BatchNormalization
    from symgraph.training.evaluation import Evaluation
    from symgraph.training.history import History
    from symgraph.training.initializers import (
        Constant,
        Normal,
        TruncatedNormal,
        Uniform,
        VarianceScaling,
    )
    from symgraph.training.listeners import (
        Checkpoint,
        EarlyStopping,
        Listener,
        ProfilingListener,
        ScoreListener,
    )
    from symgraph.training.schedules import (
        CosineSchedule,
        CycleSchedule,
        ExponentialSchedule,
        FixedSchedule,
        InverseSchedule,
        MapSchedule,
        PolySchedule,
        RampSchedule,
        Schedule,
        SigmoidSchedule,
        StepSchedule,
    )
    from symgraph.training.training_step import TrainingStep
    from symgraph.training.updaters import (
        AdaBelief,
        AdaDelta,
        AdaGrad,
        Adam,
        AdaMax,
        AMSGrad,
        Nadam,
        Nesterovs,
        RmsProp,
        Sgd,
        TrainingConfig,
        Updater,
    )

__all__ = [
    "AMSGrad",
    "AdaBelief",
    "AdaDelta",
    "AdaGrad",
    "AdaMax",
    "Adam",
    "AxisError",
    "BatchNormalization",
    "Checkpoint",
    "CompiledFunction",
    "Composite",
    "Constant",
    "CosineSchedule",
    "CycleSchedule",
    "DataTypeError",
    "DynamicCustomOp",
    "EarlyStopping",
    "Evaluation",
    "ExponentialSchedule",
    "FeedError",
    "FixedSchedule",
    "GradientCheckError",
    "GraphError",
    "History",
    "InvalidArgumentError",
    "InverseSchedule",
    "Listener",
    "LossReduce",
    "MapSchedule",
    "MissingExtraError",
    "ModelError",
    "Nadam",
    "Nesterovs",
    "NonFiniteError",
    "Normal",
    "OpContractError",
    "OutOfRangeError",
    "PolySchedule",
    "ProfilingListener",
    "RampSchedule",
    "RmsProp",
    "SDVariable",
    "SameDiff",
    "Schedule",
    "ScoreListener",
    "Sgd",
    "ShapeError",
    "SigmoidSchedule",
    "Size",
    "StepSchedule",
    "StorageError",
    "SymgraphError",
    "TrainingConfig",
    "TrainingStep",
    "TruncatedNormal",
    "Uniform",
    "UnknownVariableError",
    "UnsupportedOperationError",
    "Updater",
    "VariableType",
    "VarianceScaling",
    "check_gradients",
    "execute",
    "export_onnx",
    "get_threads",
    "import_keras",
    "import_onnx",
    "import_tensorflow",
    "import_torch",
    "ops",
    "set_threads",
]

_LOADED_ON_USE = (
    *("training.updaters", "training.schedules", "training.initializers", "training.listeners"),
    *("training.batch_normalization", "training.evaluation", "training.history"),
    *("training.training_step", "debug.gradient_check"),
)

if not TYPE_CHECKING:  # or type checkers would accept any attribute

    def __getattr__(name: str) -> object:
        for module in _LOADED_ON_USE if name in __all__ else ():
            if found := getattr(import_module(f"symgraph.{module}"), name, None):
                return globals().setdefault(name, found)
        raise AttributeError(f"module 'symgraph' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
