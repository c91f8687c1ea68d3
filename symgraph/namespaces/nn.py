"""`sd.nn`."""

from __future__ import annotations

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
        """`elu`, scaled so that it keeps a mean of 0 and a variance of 1.

        It is `1.0507 * elu(x, alpha=1.6733)`, with both constants at full precision.
        """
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
        """`x` times the normal distribution function, or with `approximate` its tanh form.

        The tanh form is `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))`.
        """
        if not isinstance(approximate, bool):
            raise InvalidArgumentError(f"approximate must be True or False, not {approximate!r}")
        return self._add(activations.TanhGelu(x) if approximate else activations.Gelu(x), name)

    def prelu(
        self, x: Operand, alpha: Operand, axis: int = -1, *, name: str | None = None
    ) -> SDVariable:
        """`leaky_relu` with a trainable slope: a scalar, or one for each position on `axis`.

        It gives `x` above 0, else `alpha * x`. `alpha` is a scalar, or a vector as long as that
        axis.
        """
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
        """`x` plus a vector that holds one value for each position on `axis`.

        `bias` has the shape `(x.shape[axis],)`. For images with their channels first, pass
        `axis=1`.
        """
        x, bias = self._variables(x, bias)
        return self._add(Add(x, per_channel(bias, x, axis, "the bias")), name)

    def linear(
        self, x: Operand, weights: Operand, bias: Operand | None = None, *, name: str | None = None
    ) -> SDVariable:
        """`x @ weights + bias`, for weights shaped `(inputs, outputs)`.

        Parameters
        ----------
        x : variable or array
            `(..., inputs)`. The result is `(..., outputs)`.
        weights : variable or array
            `(inputs, outputs)`, the transpose of PyTorch's.
        bias : variable or array, optional
            `(outputs,)`.

        Examples
        --------
        >>> sd.nn.linear([[1.0, 2.0]], [[1.0], [10.0]], [0.5]).eval().tolist()
        [[21.5]]
        """
        if bias is None:
            return self._add(MatMul(x, weights), name)
        return self.bias_add(self._add(MatMul(x, weights), None), bias, name=name)

    def relu_layer(
        self, x: Operand, weights: Operand, bias: Operand | None = None, *, name: str | None = None
    ) -> SDVariable:
        """`relu` of `linear`.

        Parameters
        ----------
        x : variable or array
            `(..., inputs)`. The result is `(..., outputs)`.
        weights : variable or array
            `(inputs, outputs)`, the transpose of PyTorch's.
        bias : variable or array, optional
            `(outputs,)`.
        """
        return self.relu(self.linear(x, weights, bias), name=name)

    def dropout(
        self, x: Operand, rate: float, *, training: bool | None = None, name: str | None = None
    ) -> SDVariable:
        """In training, zeroes each element with probability `rate` and scales up the others.

        Parameters
        ----------
        x : variable or array
            Floats. Outside training they pass unchanged.
        rate : float
            The probability of dropping an element, not of keeping it. The others are divided by
            `1 - rate`. Each run draws anew.
        training : bool, optional
            Fixes the mode. By default it follows the run: on in `fit` and where a run is given
            `training=True`.

        Examples
        --------
        >>> sd.nn.dropout(np.ones(3), 0.5).eval().tolist()
        [1.0, 1.0, 1.0]
        >>> np.unique(sd.nn.dropout(np.ones(100), 0.5, training=True).eval()).tolist()
        [0.0, 2.0]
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

        Parameters
        ----------
        x : variable or array
            Of any rank.
        widths : int or sequence
            One number, one `(before, after)` pair, or such a pair for each axis.
        mode : str
            "constant" fills with `value`, and "edge" with the outermost element. "reflect" mirrors
            without repeating that element, and "symmetric" repeats it.
        value : float
            The constant.

        Examples
        --------
        >>> sd.nn.pad([1, 2, 3], (2, 0), "reflect").eval().tolist()
        [3, 2, 1, 2, 3]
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

        A query that sees no key gives zeros. A NaN or an infinity in a key or a value reaches only
        the queries that see it, whose whole rows it may make NaN.

        Parameters
        ----------
        queries : variable or array
            `(..., queries, features)`.
        keys : variable or array
            `(..., keys, features)`.
        values : variable or array
            `(..., keys, outputs)`. The result is `(..., queries, outputs)`.
        mask : variable or array, optional
            True where a query may see a key. It has the rank of `(..., queries, keys)`, to which it
            broadcasts.
        causal : bool
            Whether query `i` sees only keys 0 to `i`.
        scale : float, optional
            By default `1 / sqrt(features)`.

        Examples
        --------
        >>> same, values = np.zeros((2, 4)), np.array([[1.0], [3.0]])
        >>> sd.nn.dot_product_attention(same, same, values, causal=True).eval().tolist()
        [[1.0], [2.0]]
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

        Parameters
        ----------
        queries, keys, values : variable or array
            `(..., positions, features)`. For self-attention, all three are the same variable.
        query_weights, key_weights, value_weights : variable or array
            `(features, heads * size)`, with the heads side by side. There are no biases.
        output_weights : variable or array
            `(heads * size, outputs)`. The result is `(..., queries, outputs)`.
        mask : variable or array, optional
            True where a query may see a key: `(..., queries, keys)`, or
            `(..., heads, queries, keys)`. Axes of size 1 broadcast.
        heads : int
            The number of heads.
        causal : bool
            Whether query `i` sees only keys 0 to `i`.
        scale : float, optional
            The factor of the scores; by default `1 / sqrt(size)`.

        Examples
        --------
        >>> x, w = np.ones((2, 5, 8)), np.ones((8, 8))
        >>> sd.nn.multi_head_dot_product_attention(x, x, x, w, w, w, w, heads=2).shape
        (2, 5, 8)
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

        Parameters
        ----------
        x : variable or array
            The mean and the variance, which divides by `n`, are its own.
        gamma, beta : variable or array, optional
            One value for each position on `axis`; by default 1 and 0.
        epsilon : float
            Keeps the divisor away from 0.
        axis : int or sequence of int
            The axes that are normalised.

        Examples
        --------
        >>> sd.nn.layer_norm(np.array([[1.0, 3.0]])).eval().round(3).tolist()
        [[-1.0, 1.0]]
        """
        return self._add(LayerNorm(x, gamma, beta, epsilon=epsilon, axis=axis), name)

    def softmax(
        self, x: Operand, axis: int = -1, *, flatten: bool = False, name: str | None = None
    ) -> SDVariable:
        """Probabilities along `axis` or, with `flatten`, over all axes from it on, as one.

        It is `exp(x) / sum(exp(x))`, computed without overflow. A row that is -inf throughout gives
        zeros.

        Examples
        --------
        >>> sd.nn.softmax([0.0, 0.0, -np.inf]).eval().tolist()
        [0.5, 0.5, 0.0]
        """
        return self._add(Softmax(x, axis, flatten=flatten), name)

    def log_softmax(
        self, x: Operand, axis: int = -1, *, flatten: bool = False, name: str | None = None
    ) -> SDVariable:
        """The logarithm of `softmax`, accurate where that underflows.

        It is `x - log(sum(exp(x)))`, with the sum along `axis` or, with `flatten`, over all axes
        from it on.
        """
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

        This is only the formula. `sg.BatchNormalization` is the layer that keeps running
        statistics.

        Parameters
        ----------
        x : variable or array
            What is normalised.
        mean, variance : variable or array
            One value for each position on `axis`. For the batch's own statistics, pass
            `sd.math.moments` of `x` over the other axes.
        gamma, beta : variable or array, optional
            Shaped like `mean`; by default 1 and 0.
        epsilon : float
            Keeps the divisor away from 0.
        axis : int or sequence of int
            The axes of the channels, which the statistics keep apart.

        Examples
        --------
        >>> x = np.array([[1.0, 10.0], [3.0, 30.0]])
        >>> sd.nn.batch_norm(x, *sd.math.moments(x, 0)).eval().round(2).tolist()
        [[-1.0, -1.0], [1.0, 1.0]]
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

        `y` is `(x - mean) / sqrt(variance + epsilon) * scale + offset`. `sd.unfuse_batch_norm()`
        makes a graph with this op differentiable.

        Parameters
        ----------
        x : variable or array
            A batch of rank 4 or 5, with an axis of channels.
        scale, offset : variable or array
            `(channels,)`.
        mean, variance : variable or array, optional
            `(channels,)`, given in inference only, and then returned as they are.
        data_format : int or constant
            0 for channels last, and 1 for channels on axis 1.
        is_training : int or constant
            With 1, `y` uses the batch's own mean and biased variance. 0 is inference.
        epsilon : float
            Keeps the divisor away from 0.
        dtype : dtype, optional
            That of the results.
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
