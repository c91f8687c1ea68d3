"""`sd.cnn`."""

from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.cnn.arguments import read_images
from symgraph.namespaces.cnn.convolution import ConvolutionOps
from symgraph.namespaces.cnn.pooling import PoolingOps
from symgraph.namespaces.cnn.rearranging import RearrangingOps
from symgraph.ops.composites.convolution import LocalResponseNormalization


class Convolutions(ConvolutionOps, PoolingOps, RearrangingOps):
    """Convolution and pooling. Weights are `(*kernel, in / groups, out)` in either data format.

    `stride`, `dilation` and `kernel` are an int, or one for each spatial axis. `padding` is
    "valid", "same" (as in TensorFlow), an int, or for each axis an int or a (before, after) pair.
    """

    def local_response_normalization(
        self,
        x: Operand,
        radius: int = 5,
        *,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> SDVariable:
        """`x / (bias + alpha * s) ** beta`; `s` sums the squared channels within `radius`."""
        x, first, _ = read_images(self._variable(x), data_format)
        op = LocalResponseNormalization(x, 1 if first else 3, [radius], bias, alpha, beta)
        return self._add(op, name)
