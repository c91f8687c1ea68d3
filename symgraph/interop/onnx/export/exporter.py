"""A graph's outputs as an ONNX file, written from the primitives of their plan."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import onnx
from onnx import helper, numpy_helper

from symgraph.core import sizes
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
    _require_fits(sum(variable.value.nbytes for variable in plan.stored))
    node, writer = NodeWriter(graph.variables), ProgramWriter()
    arguments = [OnnxValue(v.name, v.dtype) for v in (*plan.fed, *plan.stored)]
    results = writer.write(node, plan.program, arguments)
    problems = [*writer.problems]
    if plan.written:
        problems = ["random numbers: a file would repeat one draw, so feed them instead"]
        problems += [problem for problem in writer.problems if "random_bits" not in problem]
    if problems:
        listed = "".join(f"\n  {problem}" for problem in problems)
        raise UnsupportedOperationError(f"these cannot be exported to ONNX:{listed}")
    for output, result in zip(outputs, results, strict=True):
        if output not in plan.fed and output not in plan.stored:
            node.add("Identity", [result], [OnnxValue(output.name, output.dtype)])
    main = helper.make_graph(
        node.nodes,
        "symgraph",
        [_declared(variable) for variable in placeholders if variable in plan.fed],
        [*map(_declared, outputs)],
        [numpy_helper.from_array(variable.value, variable.name) for variable in plan.stored],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    version = helper.find_min_ir_version_for(opsets)
    model = helper.make_model(
        main, opset_imports=opsets, ir_version=version, producer_name="symgraph"
    )
    _require_fits(model.ByteSize())
    replace_file(path, [model.SerializeToString()])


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
