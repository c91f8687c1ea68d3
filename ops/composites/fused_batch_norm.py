"""ND4J's `FusedBatchNorm`. In inference it also checks its inputs as the tract library does."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import errors
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import (
    FLOAT16,
    FLOAT32,
    DType,
    accumulator,
    as_dtype,
    is_floating,
    require_kind,
)
from symgraph.core.errors import DataTypeError, InvalidArgumentError, ShapeError
from symgraph.core.variable import Operand, SDVariable, VariableLike, VariableType
from symgraph.ops.composites.moments import Moments
from symgraph.ops.composites.normalization import BatchNorm, TrainingBatchNorm, unbiased_variance
from symgraph.ops.primitives.base import unify_shapes
from symgraph.ops.primitives.elementwise import cast

NHWC, NCHW = 0, 1


def _flag(value: int | VariableLike, x: Operand, what: str) -> int:
    number: Any = value
    if isinstance(x, SDVariable) and (isinstance(value, SDVariable) or x.graph.has(value)):
        value = x.graph[number]
    if isinstance(value, SDVariable):
        if value.variable_type is not VariableType.CONSTANT or value.value.size != 1:
            raise InvalidArgumentError(f"{what} must be a constant scalar, and {value!r} is not")
        number = value.value.item()
    if np.ndim(number) != 0 or number not in (0, 1):
        raise InvalidArgumentError(f"{what} must be 0 or 1, not {number!r}")
    return int(number)


class FusedBatchNorm(Composite):
    """Gives `y`, the mean and the variance. It has no gradient.

    In training, `y` uses the biased variance of the batch and the unbiased one is returned. In
    inference, the given statistics are used and returned. A second `dArgs` entry gives the two
    statistics a dtype of their own.
    """

    opName = "fused_batch_norm"
    tensorflowNames = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
    has_rounding_errors = True
    data_format = Argument[int]("iArgs", 0)
    is_training = Argument[int]("iArgs", 1)
    epsilon = Argument[float]("tArgs")

    def __init__(
        self,
        x: Operand,
        scale: Operand,
        offset: Operand,
        mean: Operand | None = None,
        variance: Operand | None = None,
        *,
        data_format: int | VariableLike = NHWC,
        is_training: int | VariableLike = 1,
        epsilon: float = 1e-3,
        dtype: DTypeLike | None = None,
        statistics_dtype: DTypeLike | None = None,
    ) -> None:
        """`sd.nn.fused_batch_norm` as an op.

        `x`, `scale`, `offset`, `mean`, `variance`, `data_format`, `is_training`, `epsilon` and
        `dtype` are as there. With `dtype`, `statistics_dtype` may give the last two results
        another.
        """
        if dtype is None and statistics_dtype is not None:
            raise InvalidArgumentError("fused_batch_norm's statistics_dtype needs a dtype too")
        super().__init__(
            [x, scale, offset, *(given for given in (mean, variance) if given is not None)],
            iArgs=[
                _flag(data_format, x, "fused_batch_norm's data_format (0 for NHWC, 1 for NCHW)"),
                _flag(is_training, x, "fused_batch_norm's is_training"),
            ],
            tArgs=[epsilon],
            dArgs=[given for given in (dtype, statistics_dtype) if given is not None],
        )
        self._check_input_count()

    @property
    def axis(self) -> int:
        """The channel axis."""
        return 1 if self.data_format == NCHW else self.arg().ndim - 1

    def _check_input_count(self) -> None:
        count = len(self.args())
        if self.is_training and count != 3:
            raise InvalidArgumentError(
                "fused_batch_norm takes no mean or variance in training mode, where it measures "
                "them: leave them out, or pass is_training=0"
            )
        if not self.is_training and count != 5:
            raise InvalidArgumentError("fused_batch_norm needs a mean and a variance in inference")

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        if len(dtypes) != len(self.args()):
            raise DataTypeError(f"expected {len(self.args())} input dtypes, but got {len(dtypes)}")
        data = as_dtype(dtypes[0])
        chosen = self.dArgs or [data if is_floating(data) else FLOAT32]
        return [chosen[0], chosen[-1], chosen[-1]]

    def prepare(self) -> None:
        self._check_input_count()
        x, *vectors = self.inputs
        if x.ndim not in (4, 5):
            raise ShapeError(f"x must have rank 4 or 5, not {x.ndim}: sd.nn.batch_norm takes any")
        for vector in vectors:
            what = f"{vector.name!r} must be a vector with one value for each channel of {x.name!r}"
            unify_shapes(self, vector.shape, (x.shape[self.axis],), what)
        for dtype in self.dArgs:
            require_kind(dtype, "f", "the output dtype")
        if not self.is_training:
            dtype = vectors[0].dtype
            is_mixed = (x.dtype, dtype) == (FLOAT16, FLOAT32)
            fits_x = x.dtype == dtype or not is_floating(x.dtype) or is_mixed
            if not (fits_x and is_floating(dtype) and all(v.dtype == dtype for v in vectors)):
                raise DataTypeError("in inference, all five inputs must have one floating dtype")

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x, scale, offset, *given = inputs
        dtypes = self.calculateOutputDataTypes([variable.dtype for variable in inputs])
        x, axis = cast(x, accumulator(x.dtype, dtypes[0])), self.axis
        if self.is_training:
            others = [other for other in range(x.ndim) if other != axis]
            y = TrainingBatchNorm.of(x, scale, offset, epsilon=self.epsilon, axis=axis)
            mean, biased = Moments(x, others).outputVariables()
            given = [mean, unbiased_variance(biased, x, others)]
        else:
            y = BatchNorm.of(x, given[0], given[1], scale, offset, epsilon=self.epsilon, axis=axis)
        return list(map(cast, [y, *given], dtypes))

    def doDiff(self, grads: Sequence[Any]) -> NoReturn:
        raise errors.UnsupportedOperationError(
            "Automatic differentiation is not implemented for fused_batch_norm. Build the graph "
            "with sd.nn.batch_norm instead, or call sd.unfuse_batch_norm() first"
        )
