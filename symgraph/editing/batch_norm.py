"""Making stored batch norms follow the training flag, and unfusing fused ones."""

from collections.abc import Sequence

from symgraph.core import derivations, edits
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.graph import Graph
from symgraph.core.journal import transaction, without_collection
from symgraph.core.names import INNER_SCOPE
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable, VariableType
from symgraph.editing.roles import Roles, statistic_positions, statistics
from symgraph.ops.composites.fused_batch_norm import FusedBatchNorm
from symgraph.ops.composites.normalization import BatchNorm, TrainingBatchNorm
from symgraph.ops.primitives.elementwise import Cast, cast
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.views import Identity
from symgraph.training.batch_normalization import checked_momentum, track_statistics

_DEFAULT_MOMENTUM = 0.99


def stored_behind(variable: SDVariable) -> SDVariable:
    """Frozen graphs read each weight through an identity, and perhaps a cast."""
    while variable.op is not None and type(variable.op) in (Identity, Cast):
        variable = variable.op.arg()
    return variable


def has_stored_statistics(op: DynamicCustomOp) -> bool:
    given = statistics(op)
    return bool(given) and all(stored_behind(v).array is not None for v in given)


def separate_statistics(graph: Graph, ops: Sequence[DynamicCustomOp]) -> None:
    """Exporters store equal tensors once, so a fresh variance may also be some layer's gain.

    Such a statistic gets a constant of its own, so that either can move without the other.
    """
    if not ops:
        return
    roles = Roles(graph)
    for op in ops:
        inputs = list(op.inputs)
        for position, use in statistic_positions(op).items():
            stored = stored_behind(inputs[position])
            if stored.variable_type is VariableType.CONSTANT and roles.uses[stored] - {use}:
                assert stored.array is not None
                derivations.require_no_gradient_through(op.output)
                with graph.scoped(op.output.name + INNER_SCOPE):
                    own = graph.add_stored(None, VariableType.CONSTANT, stored.array)
                    inputs[position] = cast(own, inputs[position].dtype)
                graph.journal.set_attribute(op, "inputs", tuple(inputs))
                graph.revise()


@transaction
@without_collection
def enable_batch_norm_training(graph: Graph, momentum: float | None) -> list[SDVariable]:
    momentum = None if momentum is None else checked_momentum(momentum)
    tracked = {update.arg() for update in graph.updates}
    ops = [
        op
        for op in graph.ops()
        if has_stored_statistics(op) and tracked.isdisjoint(map(stored_behind, statistics(op)))
    ]
    for op in ops:
        derivations.require_no_gradient_through(op.output)
    follow_the_flag(graph, ops, momentum)
    return [op.output for op in ops]


@transaction
def follow_the_flag(
    graph: Graph,
    ops: Sequence[DynamicCustomOp],
    momentum: float | None = None,
    *,
    unbiased: bool = False,
) -> list[Sequence[DynamicCustomOp]]:
    """Switch these batch norms, and return the updates of each one's mean and variance."""
    separate_statistics(graph, ops)
    replacements, updates = {}, []
    for op in ops:
        own = op.momentum if isinstance(op, BatchNorm) else None
        rate = checked_momentum(
            next(m for m in (momentum, own, _DEFAULT_MOMENTUM) if m is not None)
        )
        with graph.scoped(op.output.name + INNER_SCOPE), graph.deriving(op.origin):
            replacements[op.output] = _by_mode(op, rate, unbiased)
        updates.append(graph.updates[-2:])
    edits.replace(graph, replacements)
    return [*updates]


def _by_mode(op: DynamicCustomOp, momentum: float, unbiased: bool) -> SDVariable:
    x, (mean, variance) = op.arg(), statistics(op)
    moving = [stored_behind(mean), stored_behind(variance)]
    if isinstance(op, FusedBatchNorm):
        affine: Sequence[SDVariable | None] = op.inputs[1:3]
        axes: Sequence[int] = [op.axis]
    else:
        assert isinstance(op, BatchNorm)
        affine = (op.arg(3) if op.has_gamma else None, op.arg(-1) if op.has_beta else None)
        axes = op.axes
    for state in moving:
        if state.shape != tuple(x.shape[axis] for axis in axes):
            raise InvalidArgumentError(
                f"{state.describe()} must be a vector with one value for each channel"
            )
    measuring = TrainingBatchNorm(x, *affine, epsilon=op.epsilon, axis=axes)
    stored = BatchNorm.of(
        x, mean, variance, *affine, epsilon=op.epsilon, axis=axes, momentum=momentum
    )
    modes = [cast(y, op.output.dtype) for y in (measuring.outputVariable(), stored)]
    edits.convert_stored(x.graph, moving, VariableType.STATE)
    track_statistics(measuring, moving, momentum, unbiased)
    return ByMode.of(*modes)


@transaction
def unfuse_batch_norm(graph: Graph) -> None:
    replacements: dict[SDVariable, SDVariable] = {}
    for op in graph.ops():
        if isinstance(op, FusedBatchNorm):
            with graph.scoped(f"{op.output.name}/"), graph.deriving(op.origin):
                replacements.update(zip(op.outputs, op.decompose(*op.inputs), strict=True))
    edits.replace(graph, replacements)
