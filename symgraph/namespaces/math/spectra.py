"""The Fourier transforms of `sd.math`."""

from __future__ import annotations

from symgraph.core.arguments import integer_argument
from symgraph.core.shapes import normalize_axis
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions.spectra import fourier, short_time_fourier


class SpectrumOps(Namespace):
    """A complex array has a last axis of 2, for its parts, which `axis` does not count."""

    def fft(
        self, x: Operand, length: Extent | None = None, axis: int = -1, *, name: str | None = None
    ) -> SDVariable:
        """The Fourier transform of `x`, whose last axis has real and imaginary parts.

        Parameters
        ----------
        x : (..., 2)
            The complex signal. Bin k is `sum(x[t] * exp(-2j * pi * k * t / length))`.
        length : int, optional
            The signal is first cut or zero-padded to this length.
        axis : int
            The axis to transform, not counting that of the parts.
        """
        return self._named(fourier(*self._signal(x, length, axis), False, False), name)

    def ifft(
        self, x: Operand, length: Extent | None = None, axis: int = -1, *, name: str | None = None
    ) -> SDVariable:
        """The inverse of `fft`. It divides by the length.

        Parameters
        ----------
        x : (..., 2)
            The complex spectrum.
        length : int, optional
            The spectrum is first cut or zero-padded to this length.
        axis : int
            The axis to transform, not counting that of the parts.
        """
        return self._named(fourier(*self._signal(x, length, axis), True, False), name)

    def rfft(
        self, x: Operand, length: Extent | None = None, axis: int = -1, *, name: str | None = None
    ) -> SDVariable:
        """`fft` of a real `x`, cut or padded to `length` on `axis`: bins 0 to `length // 2`.

        Parameters
        ----------
        x : (..., time)
            The real signal. The result gains a last axis of 2, for its parts.
        length : int, optional
            The signal is first cut or zero-padded to this length.
        axis : int
            The axis to transform.

        Examples
        --------
        >>> sd.math.rfft([1.0, 2.0, 3.0, 4.0]).eval().tolist()
        [[10.0, 0.0], [-2.0, 2.0], [-2.0, 0.0]]
        """
        signal = self._signal(self._variable(x)[..., None], length, axis, parts=1)
        return self._named(fourier(*signal, False, True), name)

    def irfft(
        self, x: Operand, length: Extent | None = None, axis: int = -1, *, name: str | None = None
    ) -> SDVariable:
        """The real signal whose `rfft` on `axis` is `x`. `length` defaults to 2 * (bins - 1).

        Parameters
        ----------
        x : (..., bins, 2)
            Half of a spectrum. The result has no axis for parts.
        length : int, optional
            The length of the result, which must be given if it is odd.
        axis : int
            The axis to transform, not counting that of the parts.
        """
        return self._named(fourier(*self._signal(x, length, axis), True, True)[..., 0], name)

    def stft(
        self,
        x: Operand,
        frame_length: Extent,
        hop: Extent,
        window: Operand | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`rfft` of each frame that fits in a real `x`, as (..., frames, bins, 2).

        Parameters
        ----------
        x : (..., time)
            The real signal, which is not padded.
        frame_length : int
            The samples in a frame, which has `frame_length // 2 + 1` bins.
        hop : int
            The samples from the start of one frame to that of the next.
        window : (frame_length,), optional
            The factors by which each frame is multiplied.
        """
        signal, length, _ = self._signal(self._variable(x)[..., None], frame_length, -1, parts=1)
        taper = None if window is None else self._variable(window)
        y = short_time_fourier(signal, integer_argument(length), integer_argument(hop), taper, True)
        return self._named(y, name)

    def _signal(
        self, x: Operand, length: Extent | None, axis: int, parts: int = 2
    ) -> tuple[SDVariable, Extent | None, int]:
        x, length = self._variable(x), None if length is None else integer_argument(length)
        x = expect_shape(x, (*x.shape[:-1], parts), "a complex array")
        return x, length, normalize_axis(axis, x.ndim - 1)
