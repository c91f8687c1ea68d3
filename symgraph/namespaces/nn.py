"""`sd.nn`."""

from __future__ import annotations

from numpy.typing import DTypeLike

from symgraph.core.shapes import Axes
from symgraph.core.variable import Operand, SDVariable, VariableLike
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.activations import Relu, Sigmoid, Softplus
from symgraph.ops.fused_batch_norm import FusedBatchNorm
from symgraph.ops.normalization import BatchNorm
from symgraph.ops.softmax import LogSoftmax, Softmax


class NeuralNetwork(Namespace):
    """Activations, normalisation and other parts of neural networks."""

    def relu(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`max(x, 0)`, with slope 0 at 0."""
        return self._add(Relu(x), name)

    def sigmoid(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`1 / (1 + exp(-x))`."""
        return self._add(Sigmoid(x), name)

    def softplus(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`log(1 + exp(x))`."""
        return self._add(Softplus(x), name)

    def softmax(
        self, x: Operand, axis: int = -1, *, flatten: bool = False, name: str | None = None
    ) -> SDVariable:
        """Probabilities along `axis` or, with `flatten`, over all axes from it on, as one.

        A row that is -inf throughout gives zeros.
        """
        return self._add(Softmax(x, axis, flatten=flatten), name)

    def log_softmax(
        self, x: Operand, axis: int = -1, *, flatten: bool = False, name: str | None = None
    ) -> SDVariable:
        """The logarithm of `softmax`, accurate where that underflows."""
        return self._add(LogSoftmax(x, axis, flatten=flatten), name)

    def batch_norm(
        self,
        x: Operand,
        mean: Operand,
        variance: Operand,
        gamma: Operand | None = None,
        beta: Operand | None = None,
        *,
        epsilon: float = 1e-3,
        axis: Axes = -1,
        name: str | None = None,
    ) -> SDVariable:
        """`(x - mean) / sqrt(variance + epsilon) * gamma + beta`, differentiable in every input.

        The other inputs hold one value for each position on `axis`. For the batch's own
        statistics, pass `sd.math.moments` of `x` over the other axes.
        """
        return self._add(
            BatchNorm(x, mean, variance, gamma, beta, epsilon=epsilon, axis=axis), name
        )

    def fused_batch_norm(
        self,
        x: Operand,
        scale: Operand,
        offset: Operand,
        mean: Operand | None = None,
        variance: Operand | None = None,
        *,
        data_format: int | VariableLike = 0,
        is_training: int | VariableLike = 1,
        epsilon: float = 1e-3,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """ND4J's op: `y`, the mean and the unbiased variance. It has no gradient.

        `data_format` is 0 for channels last and 1 for channels first. `mean` and `variance` are
        given in inference only. `sd.unfuse_batch_norm()` makes a graph with this op differentiable.
        """
        op = FusedBatchNorm(
            self.graph[x] if isinstance(x, str) else x,
            scale,
            offset,
            mean,
            variance,
            data_format=data_format,
            is_training=is_training,
            epsilon=epsilon,
            dtype=dtype,
        )
        return op.join(self.graph, name)
