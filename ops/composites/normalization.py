"""Differentiable normalisation, and the moving averages of its statistics."""

from collections.abc import Sequence

from symgraph.core import sizes
from symgraph.core.arguments import Argument, OptionalArgument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import FLOAT16, DType, accumulator, floating
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import Axes, as_tuple, normalize_axes
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.moments import Deviations, Moments
from symgraph.ops.primitives.base import unify_shapes
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.sources import scalar_like
from symgraph.ops.primitives.views import reshape


def check_epsilon(epsilon: float) -> None:
    if not 0 <= epsilon < float("inf"):
        raise InvalidArgumentError(f"epsilon must be finite and not negative, not {epsilon}")


def unbiased_variance(biased: SDVariable, x: SDVariable, axes: Sequence[int]) -> SDVariable:
    """Correct the variance of `x` over `axes` by `n / (n - 1)`. That of a single value stays 0."""
    count = sizes.product(x.shape[axis] for axis in axes)
    return biased * (scalar_like(biased, count) / sizes.maximum(count - 1, 1))


class Normalization(Composite):
    """`deviations / sqrt(variance + epsilon) * gamma + beta`. Gamma and beta are the last inputs.

    `axes` are those along which gamma and beta vary: the channel axis, for batch norm.
    """

    axes = Argument[tuple[int, ...]]("iArgs", slice(None))
    epsilon = Argument[float]("tArgs")
    has_gamma = Argument[bool]("bArgs", 0)
    has_beta = Argument[bool]("bArgs", 1)

    def __init__(
        self,
        leading: Sequence[Operand],
        gamma: Operand | None,
        beta: Operand | None,
        epsilon: float,
        axis: Axes,
    ) -> None:
        super().__init__(
            [*leading, *(given for given in (gamma, beta) if given is not None)],
            iArgs=as_tuple(axis),
            tArgs=[epsilon],
            bArgs=[gamma is not None, beta is not None],
        )

    def prepare(self) -> None:
        self.axes = tuple(sorted(normalize_axes(self.axes, self.arg().ndim)))
        check_epsilon(self.epsilon)

    @property
    def other_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis in range(self.arg().ndim) if axis not in self.axes)

    @property
    def dtype(self) -> DType:
        """The dtype of the result, which is float16 for such data whatever the other inputs are."""
        dtypes = [variable.dtype for variable in self.inputs]
        return FLOAT16 if dtypes[0] == FLOAT16 else floating(*dtypes)

    def spread(self, parameter: SDVariable) -> SDVariable:
        """A scalar or per-channel input, checked and shaped to broadcast against x."""
        x = self.arg()
        if parameter.ndim:
            what = f"{parameter.name!r} must have one value for each channel of {x.name!r}"
            kept = [size if axis in self.axes else 1 for axis, size in enumerate(x.shape)]
            plain = [x.shape[axis] for axis in self.axes]
            expected = kept if parameter.ndim == x.ndim else plain
            unify_shapes(self, parameter.shape, tuple(expected), f"{what}, so shape {tuple(plain)}")
            parameter = reshape(parameter, [*map(x.graph.sizes.resolve, kept)])
        return cast(parameter, accumulator(self.dtype))

    def affine(self, inputs: Sequence[SDVariable]) -> tuple[SDVariable | None, SDVariable | None]:
        """Gamma and beta, shaped to broadcast against x."""
        gamma = self.spread(inputs[-1 - self.has_beta]) if self.has_gamma else None
        return gamma, self.spread(inputs[-1]) if self.has_beta else None

    def centre(self, inputs: Sequence[SDVariable]) -> tuple[SDVariable, SDVariable]:
        """The deviations from the mean, and the variance."""
        raise NotImplementedError

    def parts(self, inputs: Sequence[SDVariable]) -> tuple[SDVariable, SDVariable, SDVariable]:
        """The deviations, `1 / sqrt(variance + epsilon)`, and that factor times gamma."""
        gamma, _ = self.affine(inputs)
        deviations, variance = self.centre(inputs)
        inverse = 1 / Sqrt.of(variance + self.epsilon)
        return deviations, inverse, inverse if gamma is None else inverse * gamma

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        deviations, _, scale = self.parts(inputs)
        _, beta = self.affine(inputs)
        y = deviations * scale
        return [cast(y if beta is None else y + beta, self.dtype)]


class BatchNorm(Normalization):
    """Batch norm with a given mean and variance.

    `momentum` changes no result. It is kept for fine-tuning, which turns the mean and variance
    into moving averages.
    """

    opName = "batch_norm"
    momentum = OptionalArgument[float]("tArgs", 1)

    def __init__(
        self,
        x: Operand,
        mean: Operand,
        variance: Operand,
        gamma: Operand | None = None,
        beta: Operand | None = None,
        *,
        epsilon: float = 1e-3,
        axis: Axes = -1,
        momentum: float | None = None,
    ) -> None:
        super().__init__([x, mean, variance], gamma, beta, epsilon, axis)
        if momentum is not None:
            self.addTArgument(momentum)

    def centre(self, inputs: Sequence[SDVariable]) -> tuple[SDVariable, SDVariable]:
        x, mean, variance = inputs[:3]
        return cast(x, accumulator(self.dtype)) - self.spread(mean), self.spread(variance)


class SelfNormalization(Normalization):
    """Measures the mean and biased variance of `x` itself, over `reduced_axes`."""

    def __init__(
        self,
        x: Operand,
        gamma: Operand | None = None,
        beta: Operand | None = None,
        *,
        epsilon: float = 1e-3,
        axis: Axes = -1,
    ) -> None:
        super().__init__([x], gamma, beta, epsilon, axis)

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        return self.axes

    def centre(self, inputs: Sequence[SDVariable]) -> tuple[SDVariable, SDVariable]:
        x = cast(inputs[0], accumulator(self.dtype))
        _, variance = Moments(x, self.reduced_axes, keepdims=True).outputVariables()
        return Deviations.of(x, self.reduced_axes), variance


class LayerNorm(SelfNormalization):
    """Normalises each sample over `axes`, along which gamma and beta vary too."""

    opName = "layer_norm"


class TrainingBatchNorm(SelfNormalization):
    """Batch norm with the statistics of the batch, taken over all axes but the channels."""

    opName = "training_batch_norm"

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        return self.other_axes


class MovingAverage(Composite):
    """The next value of `state`. Only runs that compute `trigger`, the layer's output, store it."""

    opName = "moving_average"
    momentum = Argument[float]("tArgs")

    def __init__(self, state: Operand, batch: Operand, trigger: Operand, momentum: float) -> None:
        super().__init__([state, batch, trigger], tArgs=[momentum])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        state, batch, trigger = inputs
        moved = cast(state - (state - batch) * (1 - self.momentum), state.dtype)
        # An empty batch has no statistics; its NaNs would stay in the average for good.
        is_measured = scalar_like(state, sizes.product(trigger.shape)) > 0
        return [Where.of(is_measured, moved, state)]
