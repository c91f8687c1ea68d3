"""The ops that are methods of `sd` itself."""

from __future__ import annotations

from numpy.typing import DTypeLike

from symgraph.core.operands import with_default_dtype
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.base.filling import FillingOps
from symgraph.namespaces.base.indexing import IndexingOps
from symgraph.namespaces.base.reductions import ReductionOps
from symgraph.namespaces.base.segments import SegmentOps
from symgraph.namespaces.base.shaping import ShapingOps
from symgraph.namespaces.base.sorting import SortingOps
from symgraph.ops.composites.einsum import Einsum
from symgraph.ops.primitives import views
from symgraph.ops.primitives.elementwise import Cast, Where
from symgraph.ops.primitives.products import MatMul


class BaseOps(FillingOps, IndexingOps, ReductionOps, SegmentOps, ShapingOps, SortingOps):
    """Products, casts and choices, beside the subjects that have a module of their own."""

    def identity(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x` under another name."""
        return self._add(views.Identity(x), name)

    def stop_gradient(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x`, treated as a constant by differentiation."""
        return self._add(views.StopGradient(x), name)

    def matmul(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x @ y`: leading axes broadcast, as in NumPy.

        `x` is `(..., m, k)`, `y` is `(..., k, n)` and the result `(..., m, n)`. A vector counts as
        a row on the left and as a column on the right, and the result lacks that axis.

        Examples
        --------
        >>> sd.matmul(np.ones((5, 2, 3)), np.ones((3, 4))).shape
        (5, 2, 4)
        """
        return self._add(MatMul(x, y), name)

    def einsum(self, equation: str, *operands: Operand, name: str | None = None) -> SDVariable:
        """An Einstein sum such as "ij,jk->ik", by NumPy's rules, taken two operands at a time.

        Parameters
        ----------
        equation : str
            A letter for each axis of each operand, and after "->" for those of the result. The
            other letters are summed over. "..." stands for axes that broadcast.
        *operands : variables or arrays
            One for each term before the arrow.

        Examples
        --------
        >>> sd.einsum("bi,bj->bij", np.ones((5, 2)), np.ones((5, 3))).shape
        (5, 2, 3)
        """
        return self._add(Einsum(equation, *operands), name)

    def where(
        self, condition: Operand, a: Operand, b: Operand, *, name: str | None = None
    ) -> SDVariable:
        """`a` where `condition` holds, else `b`. NaNs of the other branch reach no gradient.

        Parameters
        ----------
        condition : variable or array
            Of dtype bool.
        a, b : variable, array or number
            They broadcast with `condition`. Both are computed; `if_cond` runs one branch only.

        Examples
        --------
        >>> x = sd.var("x", np.array([-1.0, 4.0]))
        >>> y = sd.where(x > 0, sd.math.sqrt(x), 0)
        >>> sd.grad(x, of=y.sum()).eval().tolist()
        [0.0, 0.25]
        """
        return self._add(Where(condition, *with_default_dtype(self.graph, a, b)), name)

    def cast_to(self, x: Operand, dtype: DTypeLike, *, name: str | None = None) -> SDVariable:
        """`x` as another dtype.

        `dtype` is a NumPy dtype or its name, such as "int32". A float becomes an integer by
        rounding towards zero.
        """
        return self._add(Cast(x, dtype), name)
