"""If, Loop and Scan."""

from collections.abc import Callable
from itertools import islice

from symgraph.core import sizes
from symgraph.core.control_flow import Body
from symgraph.core.dtypes import BOOL, INT64
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.sizes import Shape
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import conditional
from symgraph.interop.onnx.node import OnnxNode, imports
from symgraph.ops import control_flow
from symgraph.ops.primitives.views import Identity, move_axis
from symgraph.samediff import SameDiff


@imports("If")
def branch(node: OnnxNode, condition: SDVariable) -> list[SDVariable]:
    if_true, if_false = node.attribute("then_branch"), node.attribute("else_branch")
    return conditional(node.target, condition, if_true, if_false)


@imports("Loop")
def loop(
    node: OnnxNode,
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
    start += carries
    return _with_steady_shapes(
        sd,
        step,
        len(start),
        lambda steady: control_flow.while_loop(sd.graph, goes_on, steady, start),
        lambda: goes_on(start)[0],
        lambda: start,
    )[2:]


class _UnknownShapes(Exception):
    """Only running a step can tell the shape of a result that is to be stacked."""


def _with_steady_shapes(
    sd: SameDiff,
    step: Body,
    carry_count: int,
    build: Callable[[Body], list[SDVariable]],
    has_steps: Callable[[], SDVariable],
    first_arguments: Callable[[], list[SDVariable]],
) -> list[SDVariable]:
    """`build(step)`, for a step whose sizes may depend on its values, as that of `x[i:i+1]` does.

    Each run checks that they stay the same: a carry keeps its shape, and a stacked result that
    which it has in the first step.
    """
    graph = sd.graph
    stacked_shapes: list[Shape] = []

    def steady(values: list[SDVariable]) -> list[SDVariable]:
        count = len(graph.sizes.sources)
        results = list(step(values))
        own = set(islice(graph.sizes.sources, count, None))
        shapes = [*(value.shape for value in values[:carry_count]), *stacked_shapes]
        for position, result in enumerate(results):
            if any(not own.isdisjoint(sizes.symbols(size)) for size in result.shape):
                if position >= len(shapes):
                    raise _UnknownShapes([(v.dtype, v.ndim) for v in results[carry_count:]])
                results[position] = _held_to(result, shapes[position])
        return results

    try:
        return graph.journal.run(build, steady)
    except _UnknownShapes as error:
        types = error.args[0]
    first = control_flow.if_cond(
        has_steps(),
        lambda _: step(first_arguments())[carry_count:],
        lambda _: [sd.fill((0,) * rank, 0, dtype) for dtype, rank in types],
    )
    stacked_shapes += [result.shape for result in first]
    return build(steady)


def _held_to(value: SDVariable, shape: Shape) -> SDVariable:
    what = "a value of the loop changes shape from step to step"
    if value.ndim != len(shape):
        raise UnsupportedOperationError(what)
    checked = Identity(value.reshape(shape))
    result = checked.outputVariable()
    for pair in zip(value.shape, shape, strict=True):
        checked.require_equal(*pair, what)
    return result


@imports("Scan")
def scan(node: OnnxNode, *inputs: SDVariable) -> list[SDVariable]:
    if node.opset >= 9:
        return _scan(node, list(inputs), "scan_input_directions")
    # Opset 8 has a batch axis in front of everything.
    if node.input(0) is not None:
        raise UnsupportedOperationError("sequence_lens is not implemented")
    batch = inputs[1].shape[0]
    return control_flow.scan(
        node.sd.graph, lambda values: _scan(node, values, "directions"), [], inputs[1:], batch
    )


def _scan(node: OnnxNode, inputs: list[SDVariable], directions: str) -> list[SDVariable]:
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
    carries, length = inputs[:count], sequences[0].shape[0]
    results = _with_steady_shapes(
        sd,
        lambda values: body(*values),
        count,
        lambda steady: control_flow.scan(sd.graph, steady, carries, sequences, length),
        lambda: sd.scalar(length, INT64) > 0,
        lambda: [*carries, *(sequence[0] for sequence in sequences)],
    )
    stacked = layouts(results[count:], "scan_output_axes", "scan_output_directions")
    return results[:count] + [
        move_axis(sd.reverse(y, 0) if reverse else y, 0, axis % y.ndim)
        for y, axis, reverse in stacked
    ]
