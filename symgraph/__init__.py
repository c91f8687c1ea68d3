"""Define-then-run tensor graphs with symbolic gradients, run in NumPy or compiled for the CPU."""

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
from symgraph.debug.gradient_check import check_gradients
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
from symgraph.transforms.autodiff import control_flow as _loop_grads  # noqa: F401  (and those of loops)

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
