"""Gradients of loops and branches: the same kind of op, around the gradient of the body."""

from collections.abc import Sequence

from symgraph.core import derivations
from symgraph.core.control_flow import ControlFlow
from symgraph.core.dtypes import INT64, is_floating
from symgraph.core.graph import Graph
from symgraph.core.program import Program
from symgraph.core.registry import Gradients, gradient, register_in
from symgraph.core.tracing import replay, topological_order
from symgraph.core.variable import SDVariable
from symgraph.ops.control_flow import IfCond, Loop, Scan, While, scan
from symgraph.ops.primitives.sources import Scalar
from symgraph.transforms.autodiff import masks
from symgraph.transforms.autodiff.cotangents import Cotangent, total
from symgraph.transforms.autodiff.exposure import Exposure, is_singular
from symgraph.transforms.autodiff.gradients import sweep
from symgraph.transforms.autodiff.packing import Packing, record_branches
from symgraph.transforms.autodiff.sweep import BODY_RULES, Cotangents

Exposures = Sequence[Exposure | None]


def _beyond(exposure: Exposure) -> Exposure:
    """As at a product, a gate's mask leaves a body only towards a singular op."""
    return Exposure.PRODUCT if exposure is Exposure.ELEMENTWISE else exposure


def pull_back(
    graph: Graph,
    body: Program,
    arguments: Sequence[SDVariable],
    wanted: dict[int, Exposure],
    seeds: dict[int, Cotangent],
) -> dict[int, Cotangent]:
    """Replay `body`, and give the cotangents at the `wanted` positions for its seeded results."""
    # Copies keep the arguments apart, should one be given twice or depend on another.
    arguments = [+variable for variable in arguments]
    results = replay(graph, body, arguments)
    wrt = {arguments[position]: _beyond(level) for position, level in wanted.items()}
    found, _ = sweep(graph, wrt, [results[p] for p in seeds], [*seeds.values()], arguments)
    return {
        position: found[x] or Cotangent.nothing(x).reduced_to(wrt[x])
        for position, x in zip(wanted, wrt, strict=True)
    }


@register_in(BODY_RULES, Scan, While)
def loop_gradients(op: Loop, arriving: Cotangents, exposures: Exposures) -> Cotangents:
    """A scan the other way, which computes each step again from the carries that it received."""
    count, body, packing = op.carry_count, op.bodies[-1], Packing()
    first_history, sequences, length = len(op.outputs) - count, op.sequence_positions, op.steps
    reverse = isinstance(op, Scan) and op.reverse
    is_steep = is_singular(op) or Exposure.SINGULAR in exposures
    carried = [position for position in range(count) if is_floating(op.arg(position).dtype)]
    wanted = dict.fromkeys(carried, Exposure.SINGULAR if is_steep else Exposure.PRODUCT)
    wanted |= {p: level for p, level in enumerate(exposures) if p >= count and level is not None}
    sliced = [position for position in wanted if position in sequences]
    captured = [position for position in wanted if position >= sequences.stop]
    stacked = {p: part for p, part in enumerate(arriving) if p >= count and part}
    starts = {p: arriving[p] or Cotangent.nothing(op.arg(p)) for p in carried}

    def step(parameters: list[SDVariable]) -> list[SDVariable]:
        given = iter(parameters)
        seeds = {position: packing.unpack(position, given) for position in carried}
        totals = {position: packing.unpack(position, given) for position in captured}
        arguments = [next(given) for _ in range(sequences.stop)] + [*op.inputs[sequences.stop :]]
        rows = {position: packing.unpack(("row", position), given) for position in stacked}
        seeds |= {position: row for position, row in rows.items() if position < first_history}
        found = pull_back(op.output.graph, body, arguments, wanted, seeds)
        for position in carried:
            if first_history + position in rows:
                found[position] = total([found[position], rows[first_history + position]])
        for position, part in totals.items():
            if part.mask is None:  # this announces the step's mask, if it has one
                packing.pack(position, found[position])
            found[position] = total([found[position], part])
        results = [v for p in (*carried, *captured, *sliced) for v in packing.pack(p, found[p])]
        # A last carry that nothing uses starts with a mask, which most bodies never look at.
        read = {v for inner in topological_order(results, arguments) for v in inner.inputs}
        read.update(results)
        for position in carried:
            mask = seeds[position].mask
            if mask is not None and mask not in read and found[position].mask is None:
                starts[position] = Cotangent(starts[position].cleaned().value)
                del packing.axes[position]
                packing.is_settled = False
        packing.require_settled()
        return results

    def build() -> Cotangents:
        carries = [v for p in carried for v in packing.pack(p, starts[p], is_announced=True)]
        for position in captured:
            zeros = Cotangent.nothing(op.arg(position))
            carries += packing.pack(position, zeros) if position in packing.axes else [zeros.value]
        inputs = [*op.outputs[first_history:], *(op.arg(position) for position in sequences)]
        for position, part in stacked.items():
            if part.mask is not None:
                packing.axes["row", position] = {0}
            inputs += packing.pack(("row", position), part, is_announced=True)
        results = iter(scan(op.output.graph, step, carries, inputs, length, reverse=not reverse))
        found = {p: packing.unpack(p, results) for p in (*carried, *captured, *sliced)}
        for position in captured:
            if wanted[position] and found[position].mask is None:
                has_run = masks.unless_everywhere(Scalar.of(length, INT64, op.output.graph) > 0)
                found[position] = Cotangent(found[position].value, has_run, has_run)
        return [*map(found.get, range(len(op.inputs)))]

    return packing.settled(build)


@register_in(BODY_RULES, IfCond)
def branch_gradients(op: IfCond, arriving: Cotangents, exposures: Exposures) -> Cotangents:
    (predicate, *captures), graph = op.inputs, op.output.graph
    wanted = {p: level for p, level in enumerate(exposures[1:]) if level is not None}
    seeds = {position: part for position, part in enumerate(arriving) if part}
    if not wanted:
        return [None] * len(op.inputs)
    bodies, packing = record_branches(
        graph,
        lambda branch: pull_back(graph, branch, captures, wanted, seeds),
        op.bodies,
        [*wanted],
    )
    outputs = IfCond(predicate, bodies).outputVariables()
    derivations.note(outputs[0], bodies.derivations)
    results = iter(outputs)
    found = {position: packing.unpack(position, results) for position in wanted}
    return [None, *map(found.get, range(len(captures)))]


@gradient(*BODY_RULES)
def for_every_input(op: ControlFlow, *grads: SDVariable | None) -> Gradients:
    arriving = [None if grad is None else Cotangent(grad) for grad in grads]
    exposures = [Exposure.NONE if is_floating(x.dtype) else None for x in op.inputs]
    return [part and part.value for part in BODY_RULES[type(op)](op, arriving, exposures)]
