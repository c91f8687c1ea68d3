"""Changing nodes that are already in a graph. Each edit is whole or undone, and outdates plans."""

import dataclasses
import graphlib
from collections.abc import Mapping, Sequence

from symgraph.core import derivations, removal
from symgraph.core.builder import Builder
from symgraph.core.control_flow import ControlFlow
from symgraph.core.dtypes import Array, DType, convert, is_floating
from symgraph.core.errors import DataTypeError, GraphError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.journal import transaction
from symgraph.core.op import DynamicCustomOp
from symgraph.core.tracing import ancestors, topological_order
from symgraph.core.variable import SDVariable, VariableType


@transaction
def rename(variable: SDVariable, name: str) -> None:
    graph = variable.graph
    if not isinstance(name, str):
        raise GraphError(f"a name must be text, not a {type(name).__name__}")
    if graph.variables.get(name, variable) is not variable:
        raise graph.name_clash(name)
    graph.journal.remove_item(graph.variables, variable.name)
    graph.journal.set_attribute(variable, "_name", name)
    graph.journal.set_item(graph.variables, name, variable)
    graph.revise()


@transaction
def replace(graph: Graph, replacements: Mapping[SDVariable, SDVariable]) -> None:
    """Compute each key as a copy of its value. It keeps its name, its users and its identity."""
    _refuse_cycles(replacements)
    for old, new in map(graph.select, replacements.items()):
        if (old.dtype, old.ndim) != (new.dtype, new.ndim):
            error = ShapeError if old.dtype == new.dtype else DataTypeError
            raise error(f"cannot replace {old.describe()} by {new.describe()}")
        copy = Builder(graph).run(new.__pos__).op
        assert copy is not None
        for sizes in zip(old.shape, new.shape, strict=True):
            graph.sizes.hand_over(old, *sizes)
            copy.unify(*sizes, f"cannot replace {old.describe()} by {new.describe()}")
        copy.outputs = (old,)
        _detach(old, VariableType.ARRAY, None)
        graph.journal.set_attribute(old, "_op", copy)


def _refuse_cycles(replacements: Mapping[SDVariable, SDVariable]) -> None:
    """Before the edit, since no walk of the graph would end after it."""
    ops = topological_order(replacements.values(), replacements)
    needs = {y: op.inputs for op in ops for y in op.outputs} | {
        o: (n,) for o, n in replacements.items()
    }
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        old = next(variable for variable in error.args[1] if variable in replacements)
        raise GraphError(f"the edit would make {old.name!r} depend on itself") from None


def _detach(variable: SDVariable, variable_type: VariableType, array: Array | None) -> None:
    """Make `variable` a leaf. An op with other outputs gets an unnamed one in its place."""
    graph, op = variable.graph, variable.op
    if variable_type is not VariableType.CONSTANT:
        graph.require_not_folded([variable], "replaced or trained")
    if op is not None:
        derivations.require_not_bypassed(graph, [variable], None, "replaced")
    if op is not None and len(op.outputs) > 1:
        spare = SDVariable(
            graph,
            variable.name,
            VariableType.ARRAY,
            variable.dtype,
            variable.shape,
            variable.line,
            op,
        )
        spare.builder = Builder.closed()
        outputs = tuple(spare if output is variable else output for output in op.outputs)
        graph.journal.set_attribute(op, "outputs", outputs)
    for name, value in (("_op", None), ("_variable_type", variable_type), ("array", array)):
        graph.journal.set_attribute(variable, name, value)
    if variable_type is not VariableType.STATE:
        kept = tuple(update for update in graph.updates if update.inputs[0] is not variable)
        graph.journal.set_attribute(graph, "updates", kept)
    graph.revise()


@transaction
def convert_stored(
    graph: Graph, variables: Sequence[SDVariable], variable_type: VariableType
) -> None:
    """Change stored variables between trained, fixed and state."""
    for variable in variables:
        if variable.array is None:
            kind = variable.variable_type.value
            raise GraphError(f"{variable.name!r} is {kind}, so it has no stored value to convert")
        if variable_type is VariableType.VARIABLE and not is_floating(variable.dtype):
            raise DataTypeError(f"{variable.describe()} cannot be trained: it is not floating")
    for variable in variables:
        _detach(variable, variable_type, variable.array)


@transaction
def keep_between(graph: Graph, inputs: Sequence[SDVariable], outputs: Sequence[SDVariable]) -> None:
    """Make `inputs` placeholders, and drop all that `outputs` and their layers do not need."""
    for variable in inputs:
        _detach(variable, VariableType.PLACEHOLDER, None)
    running = set(topological_order(outputs))
    roots = [*outputs, *(op.output for op in graph.updates if op.inputs[-1].op in running)]
    used = ancestors(outputs).difference(inputs)
    roots += [r for v, r in graph.regularizers.items() if v in used and isinstance(r, SDVariable)]
    needed = {*inputs, *roots}
    for op in topological_order(roots):
        needed.update(op.inputs, op.outputs)
    unfed = [
        v.name for v in needed if v.variable_type is VariableType.PLACEHOLDER and v not in inputs
    ]
    if unfed:
        raise GraphError(
            f"the outputs also need {', '.join(map(repr, sorted(unfed)))}: add to the inputs"
        )
    removal.remove(graph, set(graph.variables.values()) - needed)


@transaction
def retype(graph: Graph, dtype: DType) -> None:
    """Make `dtype` that of every floating variable and the default, and infer the rest again."""
    change = graph.journal.set_attribute
    change(graph, "dtype", dtype)

    def retyped(op: DynamicCustomOp) -> DynamicCustomOp:
        dtypes = [dtype if is_floating(given) else given for given in op.dArgs]
        # A body without types is recorded again when its op is inferred.
        bodies = tuple(dataclasses.replace(body.with_ops(retyped), dtypes=()) for body in op.bodies)
        return op.twin(dArgs=dtypes, bodies=bodies)

    for variable in graph.variables.values():
        if variable.op is None and is_floating(variable.dtype):
            change(variable, "_dtype", dtype)
            if variable.array is not None:
                change(variable, "array", convert(variable.array, dtype, repr(variable.name)))
    for op in graph.ops():
        twin = retyped(op)
        change(op, "dArgs", twin.dArgs)
        change(op, "bodies", twin.bodies)
    removal.infer_again(graph)


def copy_into(source: Graph, target: Graph) -> None:
    """Fill the empty graph `target` with an independent copy of `source`."""
    twins: dict[SDVariable, SDVariable] = {}

    def twin(variable: SDVariable, op: DynamicCustomOp | None = None) -> SDVariable:
        twins[variable] = SDVariable(
            target,
            variable.name,
            variable.variable_type,
            variable.dtype,
            variable.shape,
            variable.line,
            op,
        )
        twins[variable].array = variable.array  # a shared array is never written into
        return twins[variable]

    with source.journal.lock:
        ops: dict[DynamicCustomOp, DynamicCustomOp] = {}
        for variable in source.variables.values():
            if variable.op is None:
                twin(variable)
        for op in topological_order(source.variables.values()):
            copy = ops[op] = op.twin(graph=target, inputs=tuple(twins[v] for v in op.inputs))
            copy.outputs = tuple(twin(output, copy) for output in op.outputs)
        for copy in ops.values():
            if copy.origin.source is not None:
                copy.origin = copy.origin._replace(source=ops.get(copy.origin.source))
        target.variables = {name: twins[variable] for name, variable in source.variables.items()}
        target.random, target.dtype = source.random, source.dtype
        target.generator = None if source.generator is None else twins[source.generator]
        target.losses = tuple(twins[loss] for loss in source.losses)
        target.updates = tuple(ops[update] for update in source.updates)
        target.folded = {twins[v]: None for v in source.folded if v in twins}
        target.stated_weights = {
            twins[v]: w for v, w in source.stated_weights.items() if v in twins
        }
        target.regularizers = {
            twins[v]: r if isinstance(r, str) else twins[r] for v, r in source.regularizers.items()
        }
        target.derivations = {
            twins[gradient]: derivation.mapped(lambda part: (twins[v] for v in part if v in twins))
            for gradient, derivation in source.derivations.items()
        }
        target.sizes.unified.update(source.sizes.unified)
        for symbol, origin in source.sizes.sources.items():
            target.sizes.sources[symbol] = None if origin is None else twins.get(origin)
        for copy in ops.values():  # or their nodes would keep the source graph alive
            if isinstance(copy, ControlFlow):
                copy.bodies = tuple(target.journal.run(copy.recorded_again, b) for b in copy.bodies)
