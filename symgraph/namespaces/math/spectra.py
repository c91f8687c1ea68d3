"""The Fourier transforms of `sd.math`."""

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

        `axis` is one of the others. If `length` is given, it is first cut or zero-padded to that.
        """
        return self._named(fourier(*self._signal(x, length, axis), False, False), name)

    def ifft(
        self, x: Operand, length: Extent | None = None, axis: int = -1, *, name: str | None = None
    ) -> SDVariable:
        """The inverse of `fft`, with `x`, `length` and `axis` as there. Divides by the length."""
        return self._named(fourier(*self._signal(x, length, axis), True, False), name)

    def rfft(
        self, x: Operand, length: Extent | None = None, axis: int = -1, *, name: str | None = None
    ) -> SDVariable:
        """`fft` of a real `x`, cut or padded to `length` on `axis`: bins 0 to `length // 2`."""
        signal = self._signal(self._variable(x)[..., None], length, axis, parts=1)
        return self._named(fourier(*signal, False, True), name)

    def irfft(
        self, x: Operand, length: Extent | None = None, axis: int = -1, *, name: str | None = None
    ) -> SDVariable:
        """The real signal whose `rfft` on `axis` is `x`. `length` defaults to 2 * (bins - 1)."""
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
        """`rfft` of each frame of a real `x` (..., time), as (..., frames, bins, 2).

        A frame of `frame_length` samples starts every `hop` samples for as long as one fits, and
        is multiplied by the vector `window`, if that is given.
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
