"""Making a frozen model, such as an imported one, ready to train."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from symgraph.core import edits
from symgraph.core.arguments import float_argument
from symgraph.core.dtypes import is_floating
from symgraph.core.errors import InvalidArgumentError, UnknownVariableError, suggestion
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.traversal import topological_order
from symgraph.core.variable import SDVariable, VariableLike, VariableType
from symgraph.ops.elementwise import Cast, cast
from symgraph.ops.fused_batch_norm import FusedBatchNorm
from symgraph.ops.modes import ByMode
from symgraph.ops.normalization import BatchNorm, TrainingBatchNorm
from symgraph.ops.views import Identity, StopGradient
from symgraph.training.batch_normalization import track_statistics


def _stored_behind(variable: SDVariable) -> SDVariable:
    """Frozen graphs read each weight through an identity, and perhaps a cast."""
    while variable.op is not None and type(variable.op) in (Identity, Cast):
        variable = variable.op.arg()
    return variable


def _statistics(op: DynamicCustomOp) -> Sequence[SDVariable]:
    if isinstance(op, BatchNorm):
        return op.inputs[1:3]
    return op.inputs[3:] if isinstance(op, FusedBatchNorm) else ()


def _excluded(graph: Graph, exclude: VariableLike | Sequence[VariableLike]) -> set[SDVariable]:
    found = set()
    for key in [exclude] if isinstance(exclude, str | SDVariable) else exclude:
        if not isinstance(key, str) or graph.has(key):
            found.add(graph[key])
        elif matches := [v for name, v in graph.variables.items() if fnmatchcase(name, key)]:
            found.update(matches)
        else:
            raise UnknownVariableError(
                f"no variable matches {key!r}.{suggestion(key, graph.variables)}"
            )
    return found


def make_trainable(
    graph: Graph, exclude: VariableLike | Sequence[VariableLike]
) -> list[SDVariable]:
    with graph.journal:
        ops = [
            op for op in topological_order(graph.variables.values()) if not op.origin.is_backward
        ]
        fixed = _excluded(graph, exclude) | {
            _stored_behind(v) for op in ops for v in _statistics(op)
        }
        from_inputs = {
            v for v in graph.variables.values() if v.variable_type is VariableType.PLACEHOLDER
        }
        for op in ops:
            if not from_inputs.isdisjoint(op.inputs):
                from_inputs.update(op.outputs)
        # A weight meets the data, as a floating value, before anything stops its gradient.
        meets_data: set[SDVariable] = set()
        for op in reversed(ops):
            outputs = [
                v
                for v in op.outputs
                if is_floating(v.dtype) and (v in from_inputs or v in meets_data)
            ]
            if outputs and type(op) is not StopGradient:
                meets_data.update(v for v in op.inputs if is_floating(v.dtype))
        chosen = [
            v
            for v in graph.variables.values()
            if v.variable_type is VariableType.CONSTANT and v in meets_data and v not in fixed
            and v.ndim and v.array is not None and np.isfinite(v.array).all()
        ]  # fmt: skip
        edits.convert_stored(graph, chosen, VariableType.VARIABLE)
        return chosen


def enable_batch_norm_training(graph: Graph, momentum: float) -> list[SDVariable]:
    if not 0 <= (momentum := float_argument(momentum)) <= 1:
        raise InvalidArgumentError(f"momentum must be in [0, 1], not {momentum}")
    with graph.journal:
        tracked = {update.arg() for update in graph.updates}
        replacements, has_gradients = {}, any(op.origin.is_backward for op in graph.ops())
        for op in graph.ops():
            moving = [*map(_stored_behind, _statistics(op))]
            if not moving or not tracked.isdisjoint(moving) or any(v.array is None for v in moving):
                continue
            if has_gradients:
                edits.require_no_gradient_through(op.output)
            with graph.scoped(f"{op.output.name}/"), graph.deriving(op.origin):
                replacements[op.output] = _following_the_run(op, moving, momentum)
        edits.replace(graph, replacements)
        return list(replacements)


def _following_the_run(
    op: DynamicCustomOp, moving: list[SDVariable], momentum: float
) -> SDVariable:
    x, (mean, variance) = op.arg(), _statistics(op)
    if isinstance(op, FusedBatchNorm):
        affine: Sequence[SDVariable | None] = op.inputs[1:3]
        axes: Sequence[int] = [1 if op.data_format else x.ndim - 1]
    else:
        assert isinstance(op, BatchNorm)
        affine = (op.arg(3) if op.has_gamma else None, op.arg(-1) if op.has_beta else None)
        axes = op.axes
    measuring = TrainingBatchNorm(x, *affine, epsilon=op.epsilon, axis=axes)
    stored = BatchNorm.of(x, mean, variance, *affine, epsilon=op.epsilon, axis=axes)
    modes = [cast(y, op.output.dtype) for y in (measuring.outputVariable(), stored)]
    for state in moving:
        if state.shape != tuple(x.shape[axis] for axis in axes):
            raise InvalidArgumentError(
                f"{state.describe()} must be a vector with one value for each channel"
            )
    edits.convert_stored(x.graph, moving, VariableType.STATE)
    track_statistics(measuring, moving, momentum)
    return ByMode.of(*modes)
