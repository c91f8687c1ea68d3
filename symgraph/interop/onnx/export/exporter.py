"""A graph's outputs as an ONNX file, written from the primitives of their plan."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import onnx
from onnx import helper, numpy_helper

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, INT64
from symgraph.core.errors import FeedError, InvalidArgumentError, UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable, VariableType
from symgraph.interop.onnx.export.layers import stays_whole
from symgraph.interop.onnx.export.nodes import NodeWriter, OnnxValue, element_type
from symgraph.interop.onnx.export.programs import ProgramWriter
from symgraph.samediff import SameDiff
from symgraph.storage.temporary import FilePath, replace_file
from symgraph.transforms.planning import Plan, make_plan

OPSET = 18
MAXIMUM_BYTES = 2**31 - 1
"""Protocol buffers hold no more."""


def export_model(sd: SameDiff, path: FilePath, outputs: Sequence[SDVariable]) -> None:
    """Write what `outputs` need, in inference mode. On any error, `path` stays as it was."""
    if not outputs:
        raise InvalidArgumentError("export_onnx needs at least one output")
    graph, outputs = sd.graph, list(dict.fromkeys(outputs))
    placeholders = [
        v for v in graph.variables.values() if v.variable_type is VariableType.PLACEHOLDER
    ]
    plan = _leanest_plan(graph, placeholders, outputs)
    stored = [variable for variable in plan.stored if variable not in plan.written]
    _require_fits(sum(variable.value.nbytes for variable in stored))
    node, writer = NodeWriter(graph.variables), ProgramWriter()
    arguments = [OnnxValue(v.name, v.dtype) for v in (*plan.fed, *plan.stored)]
    for state in plan.written:
        _draw_state(node, OnnxValue(state.name, state.dtype))
    program = (
        plan.program.pruned(plan.program.results[: len(outputs)]) if plan.written else plan.program
    )
    results = writer.write(node, program, arguments)
    if writer.problems:
        listed = "".join(f"\n  {problem}" for problem in writer.problems)
        raise UnsupportedOperationError(f"these cannot be exported to ONNX:{listed}")
    for output, result in zip(outputs, results, strict=True):
        if output not in plan.fed and output not in plan.stored:
            node.add("Identity", [result], [OnnxValue(output.name, output.dtype)])
    main = helper.make_graph(
        node.nodes,
        "symgraph",
        [_declared(variable) for variable in placeholders if variable in plan.fed],
        [*map(_declared, outputs)],
        [numpy_helper.from_array(variable.value, variable.name) for variable in stored],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    version = helper.find_min_ir_version_for(opsets)
    model = helper.make_model(
        main, opset_imports=opsets, ir_version=version, producer_name="symgraph"
    )
    _require_fits(model.ByteSize())
    replace_file(path, [model.SerializeToString()])


def _draw_state(node: NodeWriter, state: OnnxValue) -> None:
    """A file keeps nothing between runs, so the runtime draws the generator's state for each.

    All else follows from that as it does here, so a gradient sees the same draws as its value.
    """
    parts = node("RandomUniform", dtype=FLOAT32, shape=[4], high=65536.0)
    whole = node.cast(parts, INT64)
    terms = [node("Mul", node("Gather", whole, node.constant(i)), 65536**i) for i in range(4)]
    node.add("Cast", [node.fold("Add", terms)], [state], to=element_type(state.dtype))


def _leanest_plan(graph: Graph, placeholders: list[SDVariable], outputs: list[SDVariable]) -> Plan:
    """Leaves out placeholders, such as labels, that would only tell a size that an op finds."""
    # Unfolded, constants keep their names. A runtime folds them when it loads the file.
    plan_for = partial(
        make_plan,
        graph,
        outputs=outputs,
        fold=False,
        hoists=False,
        keep=lambda step: stays_whole(step.op),
    )
    plan, table = plan_for(placeholders), graph.sizes
    pairs = zip(plan.fed, plan.program.parameters, strict=False)
    read = {variable for variable, number in pairs if number in plan.program.used}
    found = {
        str(table.resolve(sizes.symbol(s)))
        for s, v in table.sources.items()
        if getattr(v, "op", None)
    }
    spare = {v for v in placeholders if v not in read and any(str(n) in found for n in v.shape)}
    if spare.isdisjoint(plan.fed):
        return plan
    # If the op reads one of those placeholders itself, they are inputs after all.
    with suppress(FeedError):
        plan = plan_for([variable for variable in placeholders if variable not in spare])
    return plan


def _require_fits(size: int) -> None:
    if size > MAXIMUM_BYTES:
        raise UnsupportedOperationError(
            f"an ONNX file holds at most 2 GB, and this model needs {size:,} bytes"
        )


def _dimension(size: Extent) -> int | str:
    return size if isinstance(size, int) else size.text.strip("'") or str(size)


def _declared(variable: SDVariable) -> onnx.ValueInfoProto:
    shape = [*map(_dimension, variable.shape)]
    return helper.make_tensor_value_info(variable.name, element_type(variable.dtype), shape)
