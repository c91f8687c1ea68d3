"""`sd.nn`."""

from numpy.typing import DTypeLike

from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import Axes
from symgraph.core.variable import Operand, SDVariable, VariableLike
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites import activations, random
from symgraph.ops.composites.activations import Softplus
from symgraph.ops.composites.attention import DotProductAttention, merge_heads, split_heads
from symgraph.ops.composites.expectations import per_channel
from symgraph.ops.composites.fused_batch_norm import FusedBatchNorm
from symgraph.ops.composites.normalization import BatchNorm, LayerNorm
from symgraph.ops.composites.softmax import LogSoftmax, Softmax
from symgraph.ops.expressions import padding
from symgraph.ops.primitives.arithmetic import Add
from symgraph.ops.primitives.functions import Relu, Sigmoid
from symgraph.ops.primitives.products import MatMul
from symgraph.ops.primitives.views import Concat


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

    def elu(self, x: Operand, alpha: float = 1.0, *, name: str | None = None) -> SDVariable:
        """`x` above 0, else `alpha * (exp(x) - 1)`."""
        return self._add(activations.Elu(x, alpha), name)

    def selu(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
        return self._add(activations.Selu(x), name)

    def leaky_relu(self, x: Operand, alpha: float = 0.01, *, name: str | None = None) -> SDVariable:
        """`x` above 0, else `alpha * x`."""
        return self._add(activations.LeakyRelu(x, alpha), name)

    def relu6(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x` clipped to [0, 6], with slope 0 at both limits."""
        return self._add(activations.Relu6(x), name)

    def hard_tanh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x` clipped to [-1, 1], with slope 0 at both limits."""
        return self._add(activations.HardTanh(x), name)

    def hard_sigmoid(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x / 6 + 1 / 2`, clipped to [0, 1]."""
        return self._add(activations.HardSigmoid(x), name)

    def log_sigmoid(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The logarithm of `sigmoid`, accurate where that underflows."""
        return self._add(activations.LogSigmoid(x), name)

    def softsign(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x / (1 + abs(x))`."""
        return self._add(activations.Softsign(x), name)

    def swish(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x * sigmoid(x)`, also known as SiLU."""
        return self._add(activations.Swish(x), name)

    def gelu(self, x: Operand, *, approximate: bool = False, name: str | None = None) -> SDVariable:
        """`x` times the normal distribution function, or with `approximate` its tanh form."""
        if not isinstance(approximate, bool):
            raise InvalidArgumentError(f"approximate must be True or False, not {approximate!r}")
        return self._add(activations.TanhGelu(x) if approximate else activations.Gelu(x), name)

    def prelu(
        self, x: Operand, alpha: Operand, axis: int = -1, *, name: str | None = None
    ) -> SDVariable:
        """`leaky_relu` with a trainable slope: a scalar, or one for each position on `axis`."""
        x, alpha = self._variables(x, alpha)
        if alpha.ndim:
            alpha = per_channel(alpha, x, axis, "alpha")
        return self._add(activations.ParametricRelu(x, alpha), name)

    def c_relu(self, x: Operand, axis: int = -1, *, name: str | None = None) -> SDVariable:
        """`relu(x)` and `relu(-x)`, joined along `axis`."""
        x = self._variable(x)
        return self._add(Concat([Relu.of(x), Relu.of(-x)], axis), name)

    def bias_add(
        self, x: Operand, bias: Operand, axis: int = -1, *, name: str | None = None
    ) -> SDVariable:
        """`x` plus a vector that holds one value for each position on `axis`."""
        x, bias = self._variables(x, bias)
        return self._add(Add(x, per_channel(bias, x, axis, "the bias")), name)

    def linear(
        self, x: Operand, weights: Operand, bias: Operand | None = None, *, name: str | None = None
    ) -> SDVariable:
        """`x @ weights + bias`, for weights shaped `(inputs, outputs)`."""
        if bias is None:
            return self._add(MatMul(x, weights), name)
        return self.bias_add(self._add(MatMul(x, weights), None), bias, name=name)

    def relu_layer(
        self, x: Operand, weights: Operand, bias: Operand | None = None, *, name: str | None = None
    ) -> SDVariable:
        """`relu` of `linear`."""
        return self.relu(self.linear(x, weights, bias), name=name)

    def dropout(
        self, x: Operand, rate: float, *, training: bool | None = None, name: str | None = None
    ) -> SDVariable:
        """In training, zeroes each element with probability `rate` and scales up the others.

        `training` fixes the mode; None follows the run.
        """
        return self._named(random.dropout(self._variable(x), rate, training), name)

    def pad(
        self,
        x: Operand,
        widths: padding.Widths,
        mode: str = "constant",
        *,
        value: float = 0.0,
        name: str | None = None,
    ) -> SDVariable:
        """Like `np.pad`, in the modes "constant", "reflect", "symmetric" and "edge".

        `widths` is one number, one `(before, after)` pair, or such a pair for each axis.
        """
        return self._named(padding.pad(self._variable(x), widths, mode, value), name)

    def dot_product_attention(
        self,
        queries: Operand,
        keys: Operand,
        values: Operand,
        mask: Operand | None = None,
        *,
        causal: bool = False,
        scale: float | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """`softmax(queries @ keys.T * scale) @ values`, each shaped `(..., positions, features)`.

        `scale` defaults to `1 / sqrt(features)`. `mask` is True where a query may see a key, and
        has the rank of `(..., queries, keys)`, to which it broadcasts. With `causal`, query i sees
        only keys 0 to i. A query that sees no key gives zeros. A NaN or an infinity in a key
        or a value reaches only the queries that see it, whose whole rows it may make NaN.
        """
        return self._add(DotProductAttention(queries, keys, values, mask, causal, scale), name)

    def multi_head_dot_product_attention(
        self,
        queries: Operand,
        keys: Operand,
        values: Operand,
        query_weights: Operand,
        key_weights: Operand,
        value_weights: Operand,
        output_weights: Operand,
        mask: Operand | None = None,
        *,
        heads: int,
        causal: bool = False,
        scale: float | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """`dot_product_attention` of projections, in several heads whose results are projected.

        The first three weights are `(features, heads * size)`, and the last `(heads * size,
        outputs)`. `mask` is `(..., queries, keys)`, or `(..., heads, queries, keys)`.
        """
        if not isinstance(heads, int) or heads < 1:
            raise InvalidArgumentError(f"heads must be a positive integer, not {heads!r}")
        pairs = (queries, query_weights), (keys, key_weights), (values, value_weights)
        queries, keys, values = (split_heads(self.linear(*pair), heads) for pair in pairs)
        if mask is not None:
            mask = self._variable(mask)
            if mask.ndim == queries.ndim - 1:
                mask = mask.reshape((*mask.shape[:-2], 1, *mask.shape[-2:]))
        mixed = self.dot_product_attention(queries, keys, values, mask, causal=causal, scale=scale)
        return self.linear(merge_heads(mixed), output_weights, name=name)

    def layer_norm(
        self,
        x: Operand,
        gamma: Operand | None = None,
        beta: Operand | None = None,
        *,
        epsilon: float = 1e-5,
        axis: Axes = -1,
        name: str | None = None,
    ) -> SDVariable:
        """`(x - mean) / sqrt(variance + epsilon) * gamma + beta`, with statistics over `axis`.

        `gamma` and `beta` hold one value for each position on `axis`.
        """
        return self._add(LayerNorm(x, gamma, beta, epsilon=epsilon, axis=axis), name)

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
        op = BatchNorm(x, mean, variance, gamma, beta, epsilon=epsilon, axis=axis)
        return self._add(op, name)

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
