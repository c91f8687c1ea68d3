"""The interpolation of `sd.math`."""

from __future__ import annotations

from symgraph.core.errors import ShapeError
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.piecewise_linear import PiecewiseLinear


class InterpolationOps(Namespace):
    """Functions that are given by a table."""

    def interp(
        self,
        x: Operand,
        xp: Operand,
        fp: Operand,
        left: Operand | None = None,
        right: Operand | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The straight lines through the points `(xp, fp)`, read at `x`, as in `np.interp`.

        It has gradients by every operand. At a point of `xp` they are those of the line to its
        right, or for the last point, to its left.

        Parameters
        ----------
        x : any shape
            Where to read. The result has this shape, and the operands' common floating dtype.
        xp : (n,)
            At least one position, in ascending order, or the run raises. A repeat makes a jump.
        fp : (n,)
            The value at each position.
        left, right : scalar, optional
            The results below `xp[0]` and above `xp[-1]`; by default `fp[0]` and `fp[-1]`.

        Examples
        --------
        >>> x = sd.var("x", [-1.0, 0.5, 2.0])
        >>> sd.math.interp(x, [0.0, 1.0, 3.0], [0.0, 10.0, 20.0]).eval().tolist()
        [0.0, 5.0, 15.0]
        """
        x, xp, fp = self._variables(x, xp, fp)
        if fp.ndim != 1 or fp.shape[0] == 0:
            raise ShapeError("fp must be a vector of at least one value")
        limits = fp[0] if left is None else left, fp[-1] if right is None else right
        return self._add(PiecewiseLinear(x, xp, fp, *limits), name)
