"""Forward mode: the tangents of outputs, from those of inputs.

A gradient is linear in its seed, so differentiating it by the seed transposes it. Plain ops thus
need no second set of rules. Only control flow has its own: it carries the tangents along, and keeps
no history. A tangent is held as a `Cotangent`, whose mask tells which elements can be other than 0.
"""

from collections.abc import Collection, Mapping, Sequence

from symgraph.core.composite import Composite
from symgraph.core.control_flow import record, type_of
from symgraph.core.dtypes import is_floating
from symgraph.core.graph import Graph
from symgraph.core.op import DynamicCustomOp
from symgraph.core.program import Program
from symgraph.core.tracing import replay, trace
from symgraph.core.variable import SDVariable
from symgraph.ops.control_flow import IfCond, Loop
from symgraph.ops.primitives.views import full_like
from symgraph.transforms.autodiff.cotangents import Cotangent, total
from symgraph.transforms.autodiff.exposure import Exposure
from symgraph.transforms.autodiff.gradients import sweep
from symgraph.transforms.autodiff.packing import Packing, record_branches
from symgraph.transforms.autodiff.reach import gradient_path
from symgraph.transforms.autodiff.sweep import Cotangents


def push_forward(
    graph: Graph,
    outputs: Sequence[SDVariable],
    tangents: Mapping[SDVariable, Cotangent],
    leaves: Collection[SDVariable] = (),
    bypassed: set[SDVariable] | None = None,
) -> Cotangents:
    """The tangent of each output, or None if it has none.

    The variables that a stabler formula skips are added to `bypassed`.
    """
    program, variables, numbers = trace(outputs, leaves)
    path, values = gradient_path(program, (numbers[v] for v in tangents if v in numbers))
    known, stops = dict(tangents), [*leaves]

    def reach(targets: Sequence[SDVariable]) -> Cotangents:
        """The tangents of these variables, which no further loop separates from those known."""
        wanted = [v for v in dict.fromkeys(targets) if numbers[v] in values]
        found = _transposed(graph, wanted, known, stops, set() if bypassed is None else bypassed)
        return [*map(found.get, targets)]

    for _, _, made in path:
        op = variables[made[0]].op
        if op is not None and _holds_control_flow(op):
            pushed = _through(op, reach(op.inputs), [number in values for number in made])
            for output, tangent in zip(op.outputs, pushed, strict=True):
                if tangent is not None and output not in leaves:
                    known[output] = total([known[output], tangent]) if output in known else tangent
            stops += (output for output in op.outputs if output not in leaves)
    return reach(outputs)


def _transposed(
    graph: Graph,
    outputs: Sequence[SDVariable],
    tangents: Mapping[SDVariable, Cotangent],
    leaves: Collection[SDVariable],
    bypassed: set[SDVariable],
) -> dict[SDVariable, Cotangent | None]:
    seeds = [+full_like(output, 1) for output in outputs]
    wrt = dict.fromkeys(tangents, Exposure.NONE)
    pulled, skipped = sweep(graph, wrt, outputs, [*map(Cotangent, seeds)], leaves)
    bypassed.update(*skipped.values())
    linear = [(+part.value, tangents[x]) for x, part in pulled.items() if part is not None]
    masked = dict.fromkeys(seeds, Exposure.SINGULAR)  # what follows may need every mask
    pushed, _ = sweep(
        graph, masked, [y for y, _ in linear], [t for _, t in linear], [*seeds, *leaves]
    )
    return {output: pushed[seed] for output, seed in zip(outputs, seeds, strict=True)}


def _holds_control_flow(op: DynamicCustomOp) -> bool:
    if not isinstance(op, Composite) or op.has_own_gradient:
        return bool(op.bodies)
    parts = op.decomposition(op.output.graph, [*map(type_of, op.inputs)]).instructions
    return any(_holds_control_flow(part) for part, _, _ in parts)


def _through(op: DynamicCustomOp, tangents: Cotangents, is_wanted: Sequence[bool]) -> Cotangents:
    if isinstance(op, Loop):
        return _through_loop(op, tangents, is_wanted)
    if isinstance(op, IfCond):
        return _through_branches(op, tangents, is_wanted)
    assert isinstance(op, Composite)
    body = op.decomposition(op.output.graph, [*map(type_of, op.inputs)])
    return _through_body(op.output.graph, body, op.inputs, tangents)[1]


def _through_body(
    graph: Graph, body: Program, arguments: Sequence[SDVariable], tangents: Cotangents
) -> tuple[list[SDVariable], Cotangents]:
    """Replay `body`, and give its results and their tangents."""
    # Copies keep the arguments apart, should one be given twice or depend on another.
    arguments = [+variable for variable in arguments]
    results = replay(graph, body, arguments)
    given = {x: tangent for x, tangent in zip(arguments, tangents, strict=True) if tangent}
    return results, push_forward(graph, results, given, arguments)


def _through_loop(op: Loop, tangents: Cotangents, is_wanted: Sequence[bool]) -> Cotangents:
    graph, count, packing = op.output.graph, op.carry_count, Packing()
    first_history, first_capture = len(op.outputs) - count, op.sequence_positions.stop
    carried = [position for position in range(count) if is_floating(op.arg(position).dtype)]
    sliced = {p: tangent for p in op.sequence_positions if (tangent := tangents[p])}
    stacked = [position for position in range(count, len(op.outputs)) if is_wanted[position]]
    captures = op.inputs[first_capture:]

    def step(parameters: list[SDVariable]) -> list[SDVariable]:
        given = iter(parameters)
        arguments = [next(given) for _ in range(count)]
        found = {position: packing.unpack(position, given) for position in carried}
        arguments += [next(given) for _ in op.sequence_positions]
        found |= {position: packing.unpack(("row", position), given) for position in sliced}
        received = [*map(found.get, range(first_capture)), *tangents[first_capture:]]
        results, pushed = _through_body(graph, op.bodies[-1], [*arguments, *captures], received)
        values, pushed = results + arguments[:count], [*pushed, *received[:count]]
        for p in (*carried, *stacked):
            tangent = pushed[p] or Cotangent.nothing(values[p])
            results += packing.pack(p, tangent, is_announced=p >= count)
        packing.require_settled()
        return results[:count] + results[first_history:]

    def test(parameters: list[SDVariable]) -> list[SDVariable]:
        return replay(graph, op.bodies[0], [*parameters[:count], *captures])

    def build() -> Cotangents:
        carries, sequences = [*op.inputs[:count]], [*op.inputs[count:first_capture]]
        for position in carried:
            start = tangents[position] or Cotangent.nothing(op.arg(position))
            carries += packing.pack(position, start, is_announced=True)
        for position, tangent in sliced.items():
            if tangent.mask is not None:
                packing.axes["row", position] = {0}
            sequences += packing.pack(("row", position), tangent, is_announced=True)
        types = [*map(type_of, carries), *((v.dtype, v.shape[1:]) for v in sequences)]
        bodies = record(graph, types, [test, step][-len(op.bodies) :])
        results = iter(op.like(bodies, carries, sequences)[count:])
        found = {position: packing.unpack(position, results) for position in (*carried, *stacked)}
        return [*map(found.get, range(len(op.outputs)))]

    return packing.settled(build)


def _through_branches(op: IfCond, tangents: Cotangents, is_wanted: Sequence[bool]) -> Cotangents:
    graph, (predicate, *captures) = op.output.graph, op.inputs
    wanted = [position for position, flag in enumerate(is_wanted) if flag]

    def forward(branch: Program) -> dict[int, Cotangent]:
        results, pushed = _through_body(graph, branch, captures, tangents[1:])
        return {p: pushed[p] or Cotangent.nothing(results[p]) for p in wanted}

    bodies, packing = record_branches(graph, forward, op.bodies, wanted)
    # Where the branches differ in size, a tangent has the size of its value.
    shapes = [shape for p in wanted for shape in packing.shapes(p, op.outputs[p].shape)]
    results = iter(IfCond(predicate, bodies).join(graph, like=shapes))
    found = {position: packing.unpack(position, results) for position in wanted}
    return [*map(found.get, range(len(op.outputs)))]
