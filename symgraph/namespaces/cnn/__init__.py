"""`sd.cnn`."""

from __future__ import annotations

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
        """`x / (bias + alpha * s) ** beta`; `s` sums the squared channels within `radius`.

        Parameters
        ----------
        x : variable or array
            A batch of images, laid out as `data_format` says.
        radius : int
            How many channels on each side count, so `s` has up to `2 * radius + 1` terms.
        bias, alpha, beta : float
            The formula's constants. As in TensorFlow, `alpha` is not divided by the number of
            terms.
        data_format : str
            "NCHW" for `(batch, channels, height, width)`, or "NHWC" for channels last. The result
            has the same layout.
        """
        x, first, _ = read_images(self._variable(x), data_format)
        op = LocalResponseNormalization(x, 1 if first else 3, [radius], bias, alpha, beta)
        return self._add(op, name)
