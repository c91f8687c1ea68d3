"""The special functions of `sd.math` that likelihoods need, under SciPy's names."""

from __future__ import annotations

from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.primitives.bessel import I0e, I1e
from symgraph.ops.primitives.beta import BetaLn
from symgraph.ops.primitives.scans import LogCumSumExp
from symgraph.ops.primitives.special import LogNdtr, Ndtri, XLogY


class SpecialOps(Namespace):
    """Values and gradients stay accurate in the tails, where the plain formulas fail."""

    def xlogy(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x * log(y)`, but 0 where `x` is 0, unless `y` is NaN.

        The slope by `y` is `x / y`, and 0 where both are 0. That by `x` is always `log(y)`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The weights and the arguments of the logarithm.

        Examples
        --------
        >>> sd.math.xlogy([0.0, 2.0], [0.0, 1.0]).eval().tolist()
        [0.0, 0.0]
        """
        return self._add(XLogY(x, y), name)

    def log_ndtr(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The logarithm of the probability that a standard normal variable is below `x`.

        Examples
        --------
        >>> round(float(sd.math.log_ndtr(-40.0).eval()), 2)
        -804.61
        """
        return self._add(LogNdtr(x), name)

    def ndtri(self, p: Operand, *, name: str | None = None) -> SDVariable:
        """The standard normal quantile of the probability `p`; NaN outside 0 to 1.

        Examples
        --------
        >>> round(float(sd.math.ndtri(0.975).eval()), 2)
        1.96
        """
        return self._add(Ndtri(p), name)

    def betaln(self, a: Operand, b: Operand, *, name: str | None = None) -> SDVariable:
        """`lgamma(a) + lgamma(b) - lgamma(a + b)`, accurate for huge arguments too.

        Parameters
        ----------
        a, b : shapes that broadcast together
            The arguments of the beta function.

        Examples
        --------
        >>> round(float(sd.math.betaln(1e30, 1.0).eval()), 2)
        -69.08
        """
        return self._add(BetaLn(a, b), name)

    def i0e(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The modified Bessel function of order 0, times `exp(-abs(x))`. Its slope at 0 is 0."""
        return self._add(I0e(x), name)

    def i1e(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The modified Bessel function of order 1, times `exp(-abs(x))`."""
        return self._add(I1e(x), name)

    def logcumsumexp(
        self,
        x: Operand,
        axis: int = 0,
        *,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """`log(cumsum(exp(x)))` without overflow, in the shape of `x`.

        Parameters
        ----------
        x : any shape with an axis
            The terms. One of -inf adds nothing and has slope 0. Those of +inf share the gradient
            of the results that they enter.
        axis : int
            The axis along which the sum runs.
        exclusive : bool
            Whether each term is left out of its own result. The first result is then -inf.
        reverse : bool
            Whether the sum runs from the end.

        Examples
        --------
        >>> sd.math.logcumsumexp([-np.inf, -1000.0, 1000.0]).eval().tolist()
        [-inf, -1000.0, 1000.0]
        """
        return self._add(LogCumSumExp(x, axis, exclusive, reverse), name)
