"""Splitting a loss into sums and means over rows, which several batches can add up."""

from collections.abc import Sequence

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64, is_floating
from symgraph.core.errors import GraphError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import is_static, symbols_of
from symgraph.core.tracing import ancestors
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.composites.losses import LossReduce, ReduceLoss
from symgraph.ops.composites.moments import Mean
from symgraph.ops.primitives.arithmetic import Divide, Multiply
from symgraph.ops.primitives.reductions import Sum
from symgraph.ops.primitives.sources import Scalar
from symgraph.training.averaging import InMode, divisor, is_mean
from symgraph.training.data import uncut

_REDUCTIONS = (Sum, Mean, ReduceLoss)


class RowSums:
    """Beyond `terms`, the losses do not depend on the rows of a batch.

    Each term has the mean that it averages as, or None if it adds up. A term with axes is a loss.
    """

    def __init__(self, losses: Sequence[SDVariable], fed: Sequence[SDVariable]) -> None:
        self._view = view = InMode(losses, fed, True)
        columns = {v for v in fed if v.ndim} - uncut(losses[0].graph, fed)
        self._rows = symbols_of(variable.shape[:1] for variable in columns)
        self._varying, self._totals = set(columns), set[SDVariable]()
        self._scaled: dict[SDVariable, DynamicCustomOp] = {}  # rows that a batch's total enters
        self._measured = set[
            SDVariable
        ]()  # the totals that come of values, and not only of a count
        for op in view.ops:
            self._note(op)
        self.terms: dict[SDVariable, SDVariable | None] = {}
        pending, seen = [*map(view.resolve, losses)], set[SDVariable]()
        self.losses = [*pending]
        while pending:
            if (variable := pending.pop()) in seen or variable not in self._varying:
                continue
            seen.add(variable)
            inputs = view.inputs(variable.op) if variable.op else []
            if self._is_from_totals(variable, inputs):
                pending += inputs
            else:
                self.terms[variable] = self._mean_of(variable)

    def _is_from_totals(self, variable: SDVariable, inputs: Sequence[SDVariable]) -> bool:
        """Whether it sees the batch only through scalars, as `sd.shape(x)[0]` does."""
        varying = [v for v in inputs if v in self._varying]
        are_totals = all(not v.ndim or v in self._totals for v in varying)
        return bool(varying) and are_totals and is_static(variable.shape)

    def _counts_rows(self, op: DynamicCustomOp) -> bool:
        arguments = tuple(map(op.output.graph.sizes.resolve, op.iArgs))
        return not self._rows.isdisjoint(symbols_of([arguments]))

    def _note(self, op: DynamicCustomOp) -> None:
        inputs = self._view.inputs(op)
        is_count = not is_static(op.iArgs) and self._counts_rows(op)
        if not is_count and self._varying.isdisjoint(inputs):
            return
        self._varying.update(op.outputs)
        has_total = not self._totals.isdisjoint(inputs)
        is_total = not op.output.ndim and (is_count or type(op) in _REDUCTIONS)
        if is_total := is_total or (has_total and self._is_from_totals(op.output, inputs)):
            self._totals.add(op.output)
            if type(op) in _REDUCTIONS or not self._measured.isdisjoint(inputs):
                self._measured.add(op.output)
        cause = next((self._scaled[v] for v in inputs if v in self._scaled), None)
        is_scaling = type(op) in (Multiply, Divide) and is_floating(op.output.dtype)
        enters_rows = (has_total and is_scaling) or not self._measured.isdisjoint(inputs)
        if cause is not None or (enters_rows and not is_total):
            self._scaled |= dict.fromkeys(op.outputs, cause or op)

    def _mean_of(self, term: SDVariable) -> SDVariable | None:
        if term in self._scaled:
            raise _refusal(self._scaled[term].output, "combines rows with a total of their batch")
        if type(term.op) is Scalar:
            [size] = map(term.graph.sizes.resolve, term.op.iArgs)
            if not _is_proportional(size, self._rows):
                raise _refusal(term, "is no multiple of the number of rows")
            return None
        # In `errors.mean(0).sum()`, it is the inner reduction that takes the rows away.
        reduction, below = None, term
        while not below.ndim or (self._rows and is_static(below.shape)):
            if below.op is None or type(below.op) not in _REDUCTIONS:
                raise _refusal(below, "is no sum or mean over the rows")
            if _has_trained_divisor(below.op):
                raise _refusal(below, "divides by weights that are trained")
            reduction, below = below, self._view.inputs(below.op)[0]
        return reduction if reduction is not None and is_mean(reduction.op) else None

    def weight(self, term: SDVariable) -> SDVariable:
        """How much this batch's value of the term counts."""
        mean = self.terms[term]
        return Scalar.of(1, FLOAT64, term.graph) if mean is None else divisor(mean)


def _has_trained_divisor(op: DynamicCustomOp) -> bool:
    is_weighted = isinstance(op, ReduceLoss) and op.reduction is LossReduce.MEAN_BY_WEIGHT
    sources = ancestors(op.inputs[1:]) if is_weighted else ()
    return any(variable.variable_type is VariableType.VARIABLE for variable in sources)


def _is_proportional(size: sizes.Extent, rows: set[str]) -> bool:
    quotients = (sizes.exact_quotient(size, sizes.symbol(name)) for name in rows)
    return any(q is not None and rows.isdisjoint(sizes.symbols(q)) for q in quotients)


def _refusal(variable: SDVariable, why: str) -> GraphError:
    return GraphError(
        f"batches cannot be accumulated, since {variable.name!r} (defined at {variable.line}) "
        f"{why}. Write the loss as a function of scalar sums and means, or use accumulate=1"
    )
