"""Changing nodes that are already in a graph. Each edit is whole or undone, and outdates plans."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from symgraph.core import derivations
from symgraph.core.dtypes import Array, DType, convert, is_floating
from symgraph.core.errors import DataTypeError, GraphError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.subgraph import ControlFlow, retyped_arguments
from symgraph.core.traversal import GraphView, topological_order
from symgraph.core.variable import SDVariable, VariableType


def rename(variable: SDVariable, name: str) -> None:
    graph = variable.graph
    if not isinstance(name, str):
        raise GraphError(f"a name must be text, not a {type(name).__name__}")
    with graph.journal:
        if graph.variables.get(name, variable) is not variable:
            raise graph.name_clash(name)
        graph.journal.remove_item(graph.variables, variable.name)
        graph.journal.set_attribute(variable, "_name", name)
        graph.journal.set_item(graph.variables, name, variable)
        graph.revise()


def replace(graph: Graph, replacements: Mapping[SDVariable, SDVariable]) -> None:
    """Compute each key as a copy of its value. It keeps its name, its users and its identity."""
    with graph.journal:
        for old, new in map(graph.select, replacements.items()):
            if (old.dtype, old.ndim) != (new.dtype, new.ndim):
                error = ShapeError if old.dtype == new.dtype else DataTypeError
                raise error(f"cannot replace {old.describe()} by {new.describe()}")
            with graph.scratch():
                copy = (+new).op
            assert copy is not None
            for sizes in zip(old.shape, new.shape, strict=True):
                graph.sizes.hand_over(old, *sizes)
                copy.unify(*sizes, f"cannot replace {old.describe()} by {new.describe()}")
            copy.outputs = (old,)
            _detach(old, VariableType.ARRAY, None)
            graph.journal.set_attribute(old, "_op", copy)
        _refuse_cycles(replacements)


def _refuse_cycles(changed: Iterable[SDVariable]) -> None:
    done: set[DynamicCustomOp] = set()
    for op in topological_order(changed):
        for variable in op.inputs:
            if variable.op is not None and variable.op not in done:
                raise GraphError(f"the edit would make {variable.name!r} depend on itself")
        done.add(op)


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
        outputs = tuple(spare if output is variable else output for output in op.outputs)
        graph.journal.set_attribute(op, "outputs", outputs)
    for name, value in (("_op", None), ("_variable_type", variable_type), ("array", array)):
        graph.journal.set_attribute(variable, name, value)
    if variable_type is not VariableType.STATE:
        kept = tuple(update for update in graph.updates if update.inputs[0] is not variable)
        graph.journal.set_attribute(graph, "updates", kept)
    graph.revise()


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
    with graph.journal:
        for variable in variables:
            _detach(variable, variable_type, variable.array)


def keep_between(graph: Graph, inputs: Sequence[SDVariable], outputs: Sequence[SDVariable]) -> None:
    """Make `inputs` placeholders, and drop all that `outputs` and their layers do not need."""
    with graph.journal:
        for variable in inputs:
            _detach(variable, VariableType.PLACEHOLDER, None)
        running = set(topological_order(outputs))
        roots = [*outputs, *(op.output for op in graph.updates if op.inputs[-1].op in running)]
        needed = {*inputs, *roots}
        for op in topological_order(roots):
            needed.update(op.inputs, op.outputs)
        unfed = [
            v.name
            for v in needed
            if v.variable_type is VariableType.PLACEHOLDER and v not in inputs
        ]
        if unfed:
            raise GraphError(
                f"the outputs also need {', '.join(map(repr, sorted(unfed)))}: add to the inputs"
            )
        graph.remove(set(graph.variables.values()) - needed)


def retype(graph: Graph, dtype: DType) -> None:
    """Make every floating variable `dtype`, and infer all that depends on them again."""
    journal = graph.journal
    with journal:
        for variable in graph.variables.values():
            if variable.op is None and is_floating(variable.dtype):
                journal.set_attribute(variable, "_dtype", dtype)
                if variable.array is not None:
                    array = convert(variable.array, dtype, repr(variable.name))
                    journal.set_attribute(variable, "array", array)
        for op in topological_order(graph.variables.values()):
            journal.set_attribute(op, "dArgs", retyped_arguments(op, dtype))
            if isinstance(op, ControlFlow):
                journal.set_attribute(
                    op, "subgraphs", tuple(s.retyped(dtype) for s in op.subgraphs)
                )
            twin = op.copy(op.inputs)
            with journal.trial(), op.blamed():
                inferred = [output.dtype for output in twin.join(graph)]
            for output, output_dtype in zip(op.outputs, inferred, strict=True):
                journal.set_attribute(output, "_dtype", output_dtype)
        graph.revise()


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
        twins[variable].array = variable.array  # never written into, so it can be shared
        return twins[variable]

    with source.journal:
        ops: dict[DynamicCustomOp, DynamicCustomOp] = {}
        for variable in source.variables.values():
            if variable.op is None:
                twin(variable)
        for op in GraphView().order(source.variables.values()):
            copy = ops[op] = op.copy()
            copy.graph, copy.inputs = target, tuple(twins[variable] for variable in op.inputs)
            copy.outputs = tuple(twin(output, copy) for output in op.outputs)
        for copy in ops.values():
            if copy.origin.source is not None:
                copy.origin = copy.origin._replace(source=ops.get(copy.origin.source))
        target.variables = {name: twins[variable] for name, variable in source.variables.items()}
        target.random = source.random
        target.generator = None if source.generator is None else twins[source.generator]
        target.losses = tuple(twins[loss] for loss in source.losses)
        target.updates = tuple(ops[update] for update in source.updates)
        target.folded = {twins[v]: None for v in source.folded if v in twins}
        target.derivations = {
            twins[gradient]: derivation.mapped(lambda part: (twins[v] for v in part if v in twins))
            for gradient, derivation in source.derivations.items()
        }
        target.sizes.unified.update(source.sizes.unified)
        for symbol, origin in source.sizes.sources.items():
            target.sizes.sources[symbol] = None if origin is None else twins.get(origin)
