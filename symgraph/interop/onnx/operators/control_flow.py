"""If, Loop and Scan."""

from __future__ import annotations

from symgraph.core.dtypes import BOOL, INT64
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import Node, imports
from symgraph.ops import control_flow
from symgraph.ops.views import move_axis


@imports("If")
def branch(node: Node, condition: SDVariable) -> list[SDVariable]:
    if_true, if_false = node.attribute("then_branch"), node.attribute("else_branch")
    known = node.builder.numbers(condition)
    if known is not None:  # exporters branch on shapes, and then the ranks may differ
        return list(if_true() if known.item() else if_false())
    return control_flow.if_cond(condition, lambda _: if_true(), lambda _: if_false())


@imports("Loop")
def loop(
    node: Node,
    limit: SDVariable | None = None,
    condition: SDVariable | None = None,
    *carries: SDVariable,
) -> list[SDVariable]:
    sd, body = node.sd, node.attribute("body")
    if limit is None and condition is None:
        raise UnsupportedOperationError("a loop with no trip count and no condition never ends")

    def goes_on(values: list[SDVariable]) -> list[SDVariable]:
        count, flag = values[:2]
        if limit is None:
            return [flag]
        is_within = count < limit.reshape(())
        return [is_within if condition is None else is_within & flag]

    def step(values: list[SDVariable]) -> list[SDVariable]:
        flag, *results = body(*values)
        return [values[0] + 1, flag.reshape(values[1].shape), *results]

    start = [sd.scalar(0, INT64), sd.scalar(True, BOOL) if condition is None else condition]
    return control_flow.while_loop(sd.graph, goes_on, step, [*start, *carries])[2:]


@imports("Scan")
def scan(node: Node, *inputs: SDVariable) -> list[SDVariable]:
    if node.opset >= 9:
        return _scan(node, list(inputs), "scan_input_directions")
    # Opset 8 has a batch axis in front of everything.
    if node.input(0) is not None:
        raise UnsupportedOperationError("sequence_lens is not implemented")
    batch = inputs[1].shape[0]
    return control_flow.scan(
        node.sd.graph, lambda values: _scan(node, values, "directions"), [], inputs[1:], batch
    )


def _scan(node: Node, inputs: list[SDVariable], directions: str) -> list[SDVariable]:
    sd, body = node.sd, node.attribute("body")
    count = len(inputs) - node.attribute("num_scan_inputs")

    def layouts(
        values: list[SDVariable], axes: str, reverses: str
    ) -> list[tuple[SDVariable, int, int]]:
        settings = (node.attribute(name, [0] * len(values)) for name in (axes, reverses))
        return list(zip(values, *settings, strict=True))

    sequences = [
        move_axis(sd.reverse(x, axis) if reverse else x, axis % x.ndim, 0)
        for x, axis, reverse in layouts(inputs[count:], "scan_input_axes", directions)
    ]
    results = control_flow.scan(
        sd.graph, lambda values: body(*values), inputs[:count], sequences, sequences[0].shape[0]
    )
    stacked = layouts(results[count:], "scan_output_axes", "scan_output_directions")
    return results[:count] + [
        move_axis(sd.reverse(y, 0) if reverse else y, 0, axis % y.ndim)
        for y, axis, reverse in stacked
    ]
