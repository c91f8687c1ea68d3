"""Telling a frozen model's weights from its other constants, by how each meets the data.

Uses are found from the outputs backwards. An op that only moves elements, or that sees no data,
hands the uses of its result on to its inputs, so a weight may be transposed, sliced or scaled.
"""

import enum
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from symgraph.core.builder import private
from symgraph.core.composite import Composite
from symgraph.core.control_flow import ControlFlow, type_of
from symgraph.core.dtypes import Array, is_floating
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.tracing import parameters, replay, topological_order
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.composites.activations import ParametricRelu
from symgraph.ops.composites.attention import DotProductAttention
from symgraph.ops.composites.convolution import ConvolutionBase
from symgraph.ops.composites.einsum import Einsum
from symgraph.ops.composites.elementwise import StraightThrough
from symgraph.ops.composites.fused_batch_norm import FusedBatchNorm
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.composites.normalization import BatchNorm, LayerNorm, Normalization
from symgraph.ops.composites.recurrent import WEIGHTS, Recurrent
from symgraph.ops.composites.softmax import Softmax
from symgraph.ops.control_flow import Loop, Scan
from symgraph.ops.primitives import arithmetic, functions, views
from symgraph.ops.primitives.elementwise import Cast, Where
from symgraph.ops.primitives.indexing import TakeAlong
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.products import Contract, MatMul
from symgraph.ops.primitives.reductions import OverAxes


class Use(enum.Enum):
    """What is done with a value. The text of a doubt is shown to the user."""

    # These suggest a weight, from the most to the least sure.
    PARAMETER = "a layer's parameter"
    LOOKUP = "a table of embeddings"
    FACTOR = "a gain"
    TERM = "a bias"
    CONTENT = "a block of values that joins the data"
    REDUNDANT = "a norm's gain or bias that a second gain follows"

    # These speak against one.
    MEAN = "it is a batch norm's mean"
    VARIANCE = "it is a batch norm's variance"
    SUBTRACTED = "it is subtracted, as a mean is"
    SPREAD = "it is a divisor or under a root, as a variance is"
    POSITIONS = "it gives each position its own factors, as a rotary table or a mask does"
    FREQUENCIES = "it gives the angles of a sine and a cosine"
    STEP = "it scales integers, as the step of a quantisation does"
    OTHER = "an op that has no weights reads it"

    # These only help to judge what comes before.
    SINE = "its sine is taken"
    COSINE = "its cosine is taken"
    SCORES = "its softmax is taken"
    RESCALED = "a gain multiplies it"
    INDIRECT = "it reaches the data only through a summary, such as a norm"


_WEIGHT_USES = {Use.PARAMETER, Use.LOOKUP, Use.FACTOR, Use.TERM, Use.CONTENT, Use.REDUNDANT}
_ANGLES = {Use.SINE, Use.COSINE}
_HINTS = {*_ANGLES, Use.SCORES, Use.RESCALED, Use.INDIRECT}
_DOUBTS = [use for use in Use if use not in _WEIGHT_USES | _HINTS]
_PRODUCTS = (MatMul, Contract, Einsum, ConvolutionBase)
_MOVES = (views.View, views.Pad, views.Concat, Cast, Gather, TakeAlong, ByMode, StraightThrough)
_WITHOUT_SLOPE = (
    views.StopGradient, arithmetic.Round, arithmetic.Floor, arithmetic.Ceil, arithmetic.Sign,
)  # fmt: skip
_QUANTIZED = ("int8", "uint8", "int16", "uint16", "int32")
_MASKING = -1e4  # the mildest value that models add to a score to hide it


def statistic_positions(op: DynamicCustomOp) -> dict[int, Use]:
    """Where a batch norm takes its mean and its variance; nowhere for any other op."""
    if isinstance(op, BatchNorm):
        return {1: Use.MEAN, 2: Use.VARIANCE}
    is_given = isinstance(op, FusedBatchNorm) and not op.is_training
    return {3: Use.MEAN, 4: Use.VARIANCE} if is_given else {}


def statistics(op: DynamicCustomOp) -> list[SDVariable]:
    return [op.arg(position) for position in statistic_positions(op)]


def forward_ops(graph: Graph) -> list[DynamicCustomOp]:
    """The model's own ops, in order, without those of its gradients."""
    read = {variable for op in graph.ops() for variable in op.inputs}
    ends = [v for v in graph.variables.values() if v.op and read.isdisjoint(v.op.outputs)]
    differentiated = set[SDVariable]().union(*(d.of for d in graph.derivations.values()))
    ends += [variable for variable in graph.variables.values() if variable in differentiated]
    return topological_order(ends, graph.derivations)


class Roles:
    """The uses of each stored variable that a gradient could reach."""

    def __init__(self, graph: Graph) -> None:
        self.uses: dict[SDVariable, set[Use]] = defaultdict(set)
        ops = _opened(graph, forward_ops(graph))
        read = (variable for op in ops for variable in op.inputs)
        self.data = {v for v in read if v.variable_type is VariableType.PLACEHOLDER}
        self._readers: dict[SDVariable, list[DynamicCustomOp]] = defaultdict(list)
        for op in ops:
            if isinstance(op, Loop | Recurrent) or not self.data.isdisjoint(op.inputs):
                self.data.update(op.outputs)
            for variable in op.inputs:
                self._readers[variable].append(op)
        for op in reversed(ops):
            outputs = [v for v in op.outputs if is_floating(v.dtype)]
            later = {use for output in outputs for use in self.uses[output]}
            sees_data = not self.data.isdisjoint(outputs)
            if (later or sees_data) and not isinstance(op, _WITHOUT_SLOPE):
                judge = self._with_data if sees_data else _without_data
                for position, variable in enumerate(op.inputs):
                    if is_floating(variable.dtype):
                        self.uses[variable].update(judge(op, position, later))

    def doubt(self, constant: SDVariable) -> str | None:
        """Why this constant may be no weight, or None if it is one."""
        uses, array = self.uses[constant], constant.array
        assert array is not None
        for use in _DOUBTS:
            # In TensorFlow's `x * scale + (beta - mean * scale)`, the gain is subtracted too.
            if use in uses and not (use is Use.SUBTRACTED and Use.FACTOR in uses):
                return use.value
        if uses.isdisjoint(_WEIGHT_USES):
            return Use.INDIRECT.value
        return _doubt_from_values(array, uses)

    def _with_data(self, op: DynamicCustomOp, position: int, later: set[Use]) -> set[Use]:
        variable = op.arg(position)
        if variable in self.data:
            return self._use_of_data(op, position, later)
        if isinstance(op, ControlFlow):  # its body tells how the rest are used
            return {Use.CONTENT} if isinstance(op, Loop) and position < op.carry_count else set()
        if isinstance(op, Recurrent):
            return {Use.PARAMETER if op.roles[position] in WEIGHTS else Use.CONTENT}
        if use := statistic_positions(op).get(position):
            return {use}
        if isinstance(op, (*_PRODUCTS, arithmetic.Multiply)) and later >= _ANGLES:
            return {Use.FREQUENCIES}
        if isinstance(op, (*_PRODUCTS, Normalization, FusedBatchNorm, ParametricRelu)):
            return {Use.PARAMETER}
        if isinstance(op, Gather | TakeAlong):
            return {Use.POSITIONS if later == {Use.POSITIONS} else Use.LOOKUP}
        if isinstance(op, views.Concat | Where | DotProductAttention):
            return {Use.CONTENT}
        if isinstance(op, arithmetic.Multiply):
            return {self._factor(op, position, later)}
        if isinstance(op, arithmetic.Add):
            return {_term(op, position, later)}
        if isinstance(op, arithmetic.Subtract):
            return {Use.SUBTRACTED if position else _term(op, position, later)}
        if isinstance(op, arithmetic.Divide):
            return {Use.SPREAD if position else Use.FACTOR}
        return {Use.OTHER}

    def _use_of_data(self, op: DynamicCustomOp, position: int, later: set[Use]) -> set[Use]:
        """Only the uses that bear on the constants that the data came from."""
        if isinstance(op, Gather | TakeAlong) and Use.RESCALED in later:
            # Factors of picked elements, as in an interpolation, are no gain of their source.
            return later - {Use.RESCALED} | {Use.INDIRECT}
        if isinstance(op, _MOVES):
            return later
        if isinstance(op, functions.Sin | functions.Cos):
            return {Use.SINE if isinstance(op, functions.Sin) else Use.COSINE}
        if isinstance(op, Softmax):
            return {Use.SCORES}
        if isinstance(op, arithmetic.Add) and op.arg(1 - position) not in self.data:
            return later & {Use.RESCALED, Use.SCORES} or {Use.INDIRECT}
        if isinstance(op, arithmetic.Multiply):
            other = op.arg(1 - position)
            if other not in self.data and _varying_axes(other):
                return {Use.RESCALED if _varying_axes(other) == 1 else Use.INDIRECT}
            if _is_whole(other):
                return {Use.STEP}
            # Looked-up rows that multiply features, unlike a mask or other looked-up rows.
            has_features = other in self.data and other.shape[-1:] not in ((), (1,))
            if has_features and not isinstance(_moved_from(other).op, Gather | TakeAlong):
                return {Use.POSITIONS}
        return {Use.INDIRECT}

    def _factor(self, op: DynamicCustomOp, position: int, later: set[Use]) -> Use:
        factor, other = op.arg(position), op.arg(1 - position)
        if _is_whole(other) or (Use.STEP in later and not other.ndim):
            return Use.STEP
        if _varying_axes(factor) > 1:
            return Use.POSITIONS
        if later == {Use.RESCALED} and _is_normalized(other):
            return Use.REDUNDANT
        # In `(x - mean) * a`, a is the inverse spread, unless that or a bias comes next.
        centring = other.op
        is_centred = isinstance(centring, arithmetic.Subtract) and centring.arg(1) not in self.data
        if is_centred and _moved_from(factor).op is None:
            readers = self._readers[op.output]
            if not any(map(_completes_normalization, readers)):
                return Use.SPREAD
        return Use.FACTOR


@private
def _opened(graph: Graph, ops: Iterable[DynamicCustomOp]) -> list[DynamicCustomOp]:
    """The ops, with copies of those within loops, branches and users' composites."""
    found: list[DynamicCustomOp] = []
    for op in ops:
        if isinstance(op, Composite) and not op.is_built_in:
            body = op.decomposition(graph, [*map(type_of, op.inputs)])
            results = [+result for result in replay(graph, body, op.inputs)]
            parts = _opened(graph, topological_order(results, op.inputs))
            ends = {y.op: own for y, own in zip(results, op.outputs, strict=True)}
            found += (part.twin(outputs=(ends[part],)) if part in ends else part for part in parts)
            continue
        found.append(op)
        if isinstance(op, ControlFlow):
            types = op.parameter_types()
            arguments = list(op.inputs[len(op.inputs) - len(types) :])
            count = op.carry_count if isinstance(op, Loop) else 0
            arguments[:count] = parameters(graph, types[:count])
            for position in op.sequence_positions if isinstance(op, Scan) else ():
                [step] = parameters(graph, [(np.dtype(np.int64), ())])
                arguments[position] = Gather.of(arguments[position], step, 0)
            for body in op.bodies:
                results = replay(graph, body, arguments)
                found += _opened(graph, topological_order(results, op.inputs))
    return found


def _without_data(op: DynamicCustomOp, position: int, later: set[Use]) -> set[Use]:
    if isinstance(op, views.BroadcastTo | Where):  # a fill is no parameter, wherever it goes
        return {Use.CONTENT if use in _WEIGHT_USES else use for use in later}
    if isinstance(op, _MOVES) or later == {Use.INDIRECT}:
        return later
    if isinstance(op, OverAxes) or (isinstance(op, _PRODUCTS) and not _varying_axes(op.output)):
        return {Use.INDIRECT}
    if isinstance(op, functions.Sin | functions.Cos):
        return {Use.FREQUENCIES}
    if isinstance(op, functions.Sqrt | arithmetic.Power) or (
        position and isinstance(op, arithmetic.Divide)
    ):
        return {Use.SPREAD}
    if isinstance(op, arithmetic.Multiply) and _is_whole(op.arg(1 - position)):
        return {Use.STEP}
    if isinstance(op, arithmetic.Negative) or (position and isinstance(op, arithmetic.Subtract)):
        return {Use.SUBTRACTED}
    return later


def _moved_from(variable: SDVariable) -> SDVariable:
    while isinstance(variable.op, views.View | Cast):
        variable = variable.op.arg()
    return variable


def _varying_axes(variable: SDVariable) -> int:
    return sum(size != 1 for size in variable.shape)


def _is_whole(variable: SDVariable) -> bool:
    """Whether these floats are quantised numbers, or sums of their products."""
    op = variable.op
    for operand in op.inputs[:2] if isinstance(op, _PRODUCTS) else [variable]:
        while isinstance(operand.op, arithmetic.Subtract | StraightThrough | views.View):
            operand = operand.op.arg()
        if not isinstance(operand.op, Cast) or operand.op.arg().dtype.name not in _QUANTIZED:
            return False
    return True


def _is_normalized(variable: SDVariable) -> bool:
    """Whether this is a layer norm's result, at most multiplied since."""
    if isinstance(variable.op, arithmetic.Multiply):
        variable = variable.op.arg()
    return isinstance(_moved_from(variable).op, LayerNorm)


def _term(op: DynamicCustomOp, position: int, later: set[Use]) -> Use:
    term, other = op.arg(position), _moved_from(op.arg(1 - position))
    if _varying_axes(term) > 1 or (Use.SCORES in later and term.ndim > 2):
        return Use.CONTENT
    if later == {Use.RESCALED} and _is_normalized(other):
        return Use.REDUNDANT
    # The bias of a layer with one unit has one element, which elsewhere is a mere number.
    is_unit = term.shape == other.shape[-1:] == (1,) and isinstance(other.op, _PRODUCTS)
    return Use.PARAMETER if is_unit else Use.TERM


def _completes_normalization(op: DynamicCustomOp) -> bool:
    if isinstance(op, arithmetic.Multiply):
        return all(_moved_from(factor).op is not None for factor in op.inputs)
    return isinstance(op, arithmetic.Add | arithmetic.Divide)


def _doubt_from_values(array: Array, uses: set[Use]) -> str | None:
    """Where the use fits a weight and a fixed table alike, the values may still tell."""
    if not array.size:
        return "it is empty"
    low, high = float(array.min()), float(array.max())
    if not np.isfinite([low, high]).all() or (low <= _MASKING and Use.PARAMETER not in uses):
        return "it holds an infinite or huge value, as a mask does"
    if Use.PARAMETER in uses:
        return None
    if array.size == 1:
        return "it is a single number"
    is_flat = bool(((array == low) | (array == high)).all())
    if is_flat and (uses & _WEIGHT_USES == {Use.CONTENT}):
        return "it holds only one or two values, as a mask or a fill does"
    # PyTorch writes a group norm as an instance norm with ones and zeros, then the real gain.
    if low == high and uses & _WEIGHT_USES == {Use.REDUNDANT}:
        return "it changes nothing, and a second gain follows"
    if is_flat and (low, high) == (0, 1) and Use.FACTOR in uses:
        return "it holds only zeros and ones, as a mask does"
    if array.ndim > 1 and not is_flat and low >= -1 and high == 1:
        first = array.reshape(-1, array.shape[-1])[0]
        if np.isin(first, (0, 1)).all() and first.any():
            return "it starts as a table of sines and cosines does"
    return None
